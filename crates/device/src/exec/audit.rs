//! Runs a cluster under the checker's eye.

use std::rc::Rc;

use warplift_check::{Fault, Kind, Turn};
use warplift_events::check::{Effect, Event, Warp};
use warplift_lower::{BadAccess, FaultKind, Host, Scratch, SystemCall, Thread};
use warplift_texture::Texture;

use super::block::{Block, BlockFault};
use super::cluster::{Cluster, Outcome};

struct Audited<'a> {
    host: &'a dyn Host,
    turn: &'a Turn<'a>,
}

impl Host for Audited<'_> {
    fn system_call(
        &self,
        call: SystemCall,
        args: &[u64],
        thread: Thread,
    ) -> Result<u64, FaultKind> {
        self.turn.serve(thread.index);
        self.host.system_call(call, args, thread)
    }

    fn texture(&self, handle: u32) -> Option<Rc<Texture>> {
        self.host.texture(handle)
    }

    fn check(&self, warp: Warp, event: &Event<'_>) -> u32 {
        self.turn.observe(warp, event)
    }
}

impl Cluster {
    /// Does what [`run`](Self::run) does, and also fails if all clusters turn out to poll for ever.
    pub fn run_audited(
        &mut self,
        scratch: &mut Scratch,
        host: &dyn Host,
        turn: Turn<'_>,
    ) -> Result<Outcome, Box<BlockFault>> {
        let outcome = self.run(scratch, &Audited { host, turn: &turn }, Some(&turn));
        match &outcome {
            Ok(Outcome::Finished) => {}
            Ok(Outcome::Suspended) => {
                let waiters: Option<Vec<_>> = self.blocks().flat_map(Block::waiters).collect();
                let first = waiters
                    .as_ref()
                    .and_then(|all| all.iter().min_by_key(|it| it.wait.cause).copied());
                if turn.suspend(waiters)
                    && let Some(first) = first
                {
                    let block = self.blocks().nth(first.rank as usize).expect("it has that rank");
                    return Err(block.endless_wait(first));
                }
            }
            Err(fault) if fault.fault.kind == FaultKind::Deadlock => {
                turn.deadlock(self.blocks().flat_map(Block::waiters).flatten().collect());
            }
            Err(fault) => turn.fail(self.bad_access(fault)),
        }
        outcome
    }

    fn bad_access(
        &mut self,
        BlockFault { block, first_thread, fault }: &BlockFault,
    ) -> Option<Fault> {
        let BadAccess { space, address, bytes, writes } = fault.access?;
        Some(Fault {
            kind: match fault.kind {
                FaultKind::MisalignedAddress => Kind::Misaligned,
                _ => Kind::OutOfBounds,
            },
            rank: self.blocks().position(|it| it.index() == *block)? as u32,
            thread: first_thread + fault.lane,
            location: fault.location,
            space,
            address,
            bytes,
            effect: if writes { Effect::Store } else { Effect::Load },
        })
    }
}

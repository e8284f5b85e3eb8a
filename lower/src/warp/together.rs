//! Runs a whole block's warps without returning from generated code between them.
//!
//! A warp that exits or reaches a `__syncthreads()` parks: it notes in its frame where it will
//! resume, and the code goes on with the frame that this one links to.

use std::ops::Deref;
use std::sync::Arc;

use super::{State, Warp, context};
use crate::codegen::{Entry, Exit, Resume};
use crate::frame::Header;
use crate::lanes::WARP_SIZE;
use crate::{Code, Host, Scratch, Tier};

/// The warps of a thread block.
pub struct Warps {
    all: Vec<Warp>,
    block_index_offsets: [u32; 3],
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Each has a state of its own.
    Apart,
    /// So has each, but none has run since they were started.
    Started,
    /// They have never left the code in which they started, and are still parked there.
    Exited,
    /// The same, and ready for another block. In most kernels they stay linked from first to last.
    Rewound([u32; 3]),
}

impl Warps {
    /// They must be bound and started before they run.
    pub fn new(code: &Arc<Code>, tier: Tier) -> Warps {
        let all = (0..code.warps()).map(|number| Warp::new(code.clone(), number, tier)).collect();
        Warps { all, block_index_offsets: code.block_index_offsets, phase: Phase::Apart }
    }

    /// Does [`Warp::start`] for each.
    #[inline]
    pub fn start(&mut self, block: [u32; 3]) {
        if self.phase == Phase::Exited {
            self.all.iter_mut().for_each(|warp| warp.rewind(self.block_index_offsets, block));
            self.phase = Phase::Rewound(block);
        } else {
            self.all.iter_mut().for_each(|warp| warp.start(block));
            self.phase = Phase::Started;
        }
    }

    /// For work on one at a time.
    #[inline]
    pub fn apart(&mut self) -> &mut [Warp] {
        if let Phase::Rewound(block) = std::mem::replace(&mut self.phase, Phase::Apart) {
            self.all.iter_mut().for_each(|warp| warp.start(block));
        }
        &mut self.all
    }

    /// Runs them all, for as long as they only exit or meet at `__syncthreads()`.
    ///
    /// This is the quick way through most kernels. It tells whether all have exited; if not,
    /// [`Warp::run`] carries on with each. No warp may be waiting at a barrier.
    pub fn run_together(&mut self, scratch: &mut Scratch, host: &dyn Host) -> bool {
        let (warps, phase) = (&mut self.all[..], std::mem::replace(&mut self.phase, Phase::Apart));
        if !matches!(phase, Phase::Rewound(_)) {
            link(warps, false);
        }
        let mut is_untouched = phase != Phase::Apart;
        loop {
            let has_detours = run_round(warps, scratch, host);
            if has_detours && warps.iter().any(|warp| matches!(warp.runner.state, State::Held)) {
                warps.iter_mut().for_each(|warp| warp.runner.state = warp.unparked());
                return false;
            }
            is_untouched &= !has_detours;
            if !warps.iter_mut().any(|warp| matches!(warp.unparked(), State::Synced(..))) {
                self.phase = if is_untouched { Phase::Exited } else { Phase::Apart };
                return true;
            }
            if has_detours {
                link(warps, true);
            }
        }
    }
}

impl Deref for Warps {
    type Target = [Warp];

    fn deref(&self) -> &[Warp] {
        &self.all
    }
}

impl Warp {
    /// Its state, in the terms of a warp that runs alone.
    #[inline(always)]
    fn unparked(&mut self) -> State {
        match self.runner.state {
            State::Parked(version) => State::at_rest(version, self.frame.header()),
            state => state,
        }
    }

    /// Parks it if it is ready to run compiled code, and gives that code.
    #[inline(always)]
    fn park(&mut self, have_met: bool) -> Option<Entry> {
        let (version, resume) = match self.runner.state {
            State::Compiled(version, point) => (version, Resume::at(point)),
            State::Synced(version, block) if have_met => (version, Resume::after(block)),
            State::Parked(version) => return self.runner.entries[version as usize],
            _ => return None,
        };
        let entry = self.runner.entries[version as usize]?;
        (self.frame.header().resume, self.runner.state) = (resume, State::Parked(version));
        Some(entry)
    }
}

/// Links each warp to the next, if both are parked in the same code.
#[inline(always)]
fn link(warps: &mut [Warp], have_met: bool) {
    let (mut next_entry, mut next_frame) = (None, 0);
    for warp in warps.iter_mut().rev() {
        let entry = warp.park(have_met);
        let header: &mut Header = warp.frame.header();
        header.next = if entry.is_some() && entry == next_entry { next_frame } else { 0 };
        (next_entry, next_frame) = (entry, warp.frame.bytes().as_mut_ptr() as u64);
    }
}

/// Gives every warp a turn, and tells whether any needed more than the code that it was parked in.
#[inline(always)]
fn run_round(warps: &mut [Warp], scratch: &mut Scratch, host: &dyn Host) -> bool {
    let mut warps = warps.iter_mut();
    let Some((mut frame, memory, mut runner)) = warps.next().map(Warp::parts) else { return false };
    let (mut cx, mut has_detours) = (context(memory, scratch, host), false);
    loop {
        cx.turn_to(frame, runner.first_thread);
        match runner.state {
            State::Exited => {}
            State::Parked(version) => {
                let entry = runner.entries[version as usize].expect("it is parked in that code");
                let resume = cx.registers.header().resume;
                // SAFETY: the frame and all that it links to were made for this code, and are bound.
                let (exit, last_thread) = unsafe { entry.resume(&mut cx, resume) };
                let passed = (last_thread - runner.first_thread.index) as usize / WARP_SIZE;
                if let Some(last) = passed.checked_sub(1).and_then(|others| warps.nth(others)) {
                    (frame, _, runner) = last.parts();
                    cx.follow(frame);
                }
                if exit != Exit::Parked {
                    cx.registers.header().next = 0;
                    runner.leave_compiled(&mut cx, version, exit);
                    runner.run_on(&mut cx);
                    has_detours = true;
                }
            }
            _ => {
                runner.run_on(&mut cx);
                has_detours = true;
            }
        }
        let Some(next) = warps.next() else { return has_detours };
        (frame, _, runner) = next.parts();
    }
}

//! The clusters that the model has seated, and the running of one of their warps at its request.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use warplift_events::{Cue, Event, Execution, Halted, Pause, Sink, WarpId};
use warplift_ir::BlockId;
use warplift_lower::{Code, FaultKind, Host, SystemCall, Thread};
use warplift_texture::Texture;

use super::trace::Trace;
use crate::exec::block::BlockFault;
use crate::exec::cluster::{Cluster, Outcome};
use crate::exec::grid::grid_workspace;
use crate::exec::machine::Services;
use crate::exec::{KernelFault, Launch, Machine, report};
use crate::memory::DeviceScratch;

pub(super) struct Residents {
    pub code: Arc<Code>,
    /// In each seat, a cluster and its number in the grid.
    seats: Vec<(Cluster, u64)>,
    workspace: Option<DeviceScratch>,
}

impl Residents {
    pub fn new(launch: &Launch, machine: &Machine) -> Result<Residents, KernelFault> {
        let code = launch.kernel.code(launch.block);
        let allocate = || grid_workspace(machine).ok_or_else(|| out_of_memory(launch));
        let workspace = code.needs_grid_workspace().then(allocate).transpose()?;
        Ok(Residents { code, seats: Vec::new(), workspace })
    }
}

fn out_of_memory(launch: &Launch) -> KernelFault {
    report::of_launch(launch, FaultKind::OutOfMemory)
}

/// One thread's turn at a timed launch.
pub(super) struct Shift<'a> {
    pub residents: &'a mut Residents,
    pub launch: &'a Launch,
    pub machine: &'a Machine,
    pub services: Services<'a>,
    pub scratch: &'a mut warplift_lower::Scratch,
    pub trace: Option<&'a mut Trace>,
    pub clock_rate: f64,
    pub fault: Option<KernelFault>,
}

impl Shift<'_> {
    fn halt(&mut self, fault: KernelFault) -> Halted {
        self.fault = Some(fault);
        Halted
    }

    fn halt_in_thread(&mut self, fault: &BlockFault) -> Halted {
        self.halt(report::of_thread(self.launch, fault, &self.services.failed_assertions()))
    }
}

impl Execution for Shift<'_> {
    fn start(&mut self, seat: u32, number: u64) -> Result<(), Halted> {
        let Residents { code, seats, workspace } = &mut *self.residents;
        if seat as usize == seats.len() {
            let Some(mut cluster) = Cluster::new(code, self.launch, self.machine) else {
                return Err(self.halt(out_of_memory(self.launch)));
            };
            cluster.bind(
                self.launch,
                self.machine,
                workspace.as_ref().map_or(0, DeviceScratch::address),
            );
            seats.push((cluster, number));
        }
        let (cluster, seated) = &mut seats[seat as usize];
        cluster.start(report::coordinates(number, self.launch.grid_in_clusters()));
        *seated = number;
        Ok(())
    }

    fn resume(&mut self, warp: WarpId, cycle: u64, sink: &mut dyn Sink) -> Result<Pause, Halted> {
        let (cluster, number) = &mut self.residents.seats[warp.seat as usize];
        let mut traced = None;
        let sink: &mut dyn Sink = match &mut self.trace {
            Some(trace) => traced.insert(trace.tee(sink, *number, warp, cycle)),
            None => sink,
        };
        let time = Some((cycle, self.clock_rate));
        let host = TimedHost { services: &self.services, sink: RefCell::new(sink), time };
        let pause = cluster.step(warp.rank as usize, warp.warp as usize, self.scratch, &host);
        pause.map_err(|fault| self.halt_in_thread(&fault))
    }

    fn run(&mut self, seat: u32, sink: &mut dyn Sink) -> Result<(), Halted> {
        let (cluster, _) = &mut self.residents.seats[seat as usize];
        let host = TimedHost { services: &self.services, sink: RefCell::new(sink), time: None };
        loop {
            match cluster.run(self.scratch, &host, None) {
                Ok(Outcome::Suspended) => {}
                Ok(Outcome::Finished) => return Ok(()),
                Err(fault) => return Err(self.halt_in_thread(&fault)),
            }
        }
    }
}

/// The machine, with a simulated clock and a place for events.
struct TimedHost<'a> {
    services: &'a Services<'a>,
    sink: RefCell<&'a mut dyn Sink>,
    /// The cycle and the rate of cycles. A warp that runs in no time has none, and waits at no gate.
    time: Option<(u64, f64)>,
}

impl Host for TimedHost<'_> {
    fn system_call(
        &self,
        call: SystemCall,
        args: &[u64],
        thread: Thread,
    ) -> Result<u64, FaultKind> {
        self.services.system_call(call, args, thread)
    }

    fn texture(&self, handle: u32) -> Option<Rc<Texture>> {
        self.services.texture(handle)
    }

    fn enter(&self, block: BlockId, lanes: u32, is_gate: bool) -> Cue {
        let cue = self.sink.borrow_mut().enter(block, lanes);
        if is_gate && self.time.is_some() { Cue::Pause } else { cue }
    }

    fn record(&self, event: Event<'_>) {
        self.sink.borrow_mut().record(event);
    }

    fn clock(&self) -> Option<(u64, u64)> {
        self.time.map(|(cycle, rate)| (cycle, (cycle as f64 * 1e9 / rate) as u64))
    }
}

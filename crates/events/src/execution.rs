//! A launch whose warps run only when they are asked to.

use crate::Sink;

/// A resident warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WarpId {
    /// The place that its cluster has been given. Without clusters, each block is one.
    pub seat: u32,
    /// Its block's number in the cluster.
    pub rank: u32,
    /// Its number in the block.
    pub warp: u32,
}

/// Why a warp stopped giving events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It has come to a block and has not yet run it: the sink is full, or the block starts with
    /// an instruction whose moment matters, such as an atomic, a barrier or a clock read.
    Before,
    /// It has run every block that it has come to, and can go on.
    After,
    /// It has arrived at a barrier, and cannot go on until an event releases it.
    Blocked,
    /// It has ended.
    Exited,
}

/// The launch cannot go on. Its [`Execution`] knows why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halted;

/// The source of a launch's events. What it gives must depend only on the calls made to it.
pub trait Execution {
    /// Starts a cluster of the grid in a seat that is new, or whose warps have all exited.
    /// New seats are numbered from zero, in order.
    fn start(&mut self, seat: u32, cluster: u64) -> Result<(), Halted>;

    /// Runs a warp, to which the time is `cycle`, until its next pause.
    fn resume(&mut self, warp: WarpId, cycle: u64, sink: &mut dyn Sink) -> Result<Pause, Halted>;

    /// Runs a seat's cluster from start to end, in no time, with its warps' events in any order.
    /// It must not wait for any other.
    fn run(&mut self, seat: u32, sink: &mut dyn Sink) -> Result<(), Halted>;
}

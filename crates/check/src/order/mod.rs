//! The happens-before order: among streams, and among the threads of a launch.
//!
//! Every access leaves a [`Stamp`], and a [`View`] says whether a thread is ordered after one.
//! Nearly all are settled by a few integers: the tasks that ended before this one began, the
//! block's latest barrier, and the warp's. A [`Clock`] holds the rest, such as what a flag, a lock
//! or an `mbarrier` has passed on.

mod block;
mod clock;
mod cluster;
mod stamp;
mod streams;
mod tasks;
mod view;

pub(crate) use clock::Clock;
pub(crate) use cluster::{Cluster, Flags};
pub(crate) use stamp::{Actor, Stamp, Strength};
pub(crate) use streams::Streams;
pub use streams::{Moment, Stream, StreamOrdering};
pub use tasks::TaskId;
pub(crate) use tasks::{Outlook, Tasks, Work};
pub(crate) use view::View;

//! The order among streams and the host, which is settled as work is queued.

use rustc_hash::FxHashMap;

use super::Clock;
use super::clock::Row;
use crate::WARP_SIZE;
use crate::report::Stack;

/// A stream, or one node's branch of a graph that runs in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    /// Tells its context from all others.
    pub context: u64,
    /// Tells it from the others of its context.
    pub id: u64,
    /// How it relates to those.
    pub ordering: StreamOrdering,
}

/// What a [`Stream`] waits for, besides its own earlier work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamOrdering {
    /// The blocking streams.
    Legacy,
    /// The legacy stream.
    Blocking,
    /// Nothing.
    NonBlocking,
    /// Every stream of every context.
    Exclusive,
    /// Nothing, and it does not count as part of the stream until that waits for it.
    Branch(u32),
}

/// A task's place in its stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tick {
    stream: u32,
    count: u32,
}

impl Tick {
    pub fn stream(self) -> u32 {
        self.stream
    }

    fn place(self) -> (Row, usize) {
        (Row::of_streams(self.stream as usize / WARP_SIZE), self.stream as usize % WARP_SIZE)
    }

    pub fn is_in(self, clock: &Clock) -> bool {
        let (row, column) = self.place();
        self.count < clock.time(row, column)
    }
}

/// A task's place in its stream, with all the tasks that come before it.
#[derive(Clone, Debug, Default)]
pub struct Moment {
    pub(crate) tick: Tick,
    /// Includes the task itself.
    pub(crate) clock: Clock,
    /// The call that queued it.
    pub(crate) stack: Stack,
}

#[derive(Default)]
struct Context {
    legacy: Clock,
    blocking: Clock,
    all: Clock,
}

#[derive(Default)]
pub(crate) struct Streams {
    /// What any host thread has waited for. Their own synchronisation is unseen, so it is assumed.
    host: Clock,
    contexts: FxHashMap<u64, Context>,
    latest: FxHashMap<Stream, Moment>,
}

impl Streams {
    pub fn submit<'a>(
        &mut self,
        stream: Stream,
        after: impl Iterator<Item = &'a Moment>,
    ) -> Moment {
        let mut clock = self.awaited_by(stream);
        clock.join(&self.host);
        after.for_each(|moment| clock.join(&moment.clock));
        let first = Tick { stream: self.latest.len() as u32, count: 0 };
        let tick = self.latest.get(&stream).map_or(first, |latest| latest.tick);
        let tick = Tick { count: tick.count + 1, ..tick };
        let (row, column) = tick.place();
        clock.join(&Clock::of_one(row, column, tick.count + 1));

        let context = self.contexts.entry(stream.context).or_default();
        context.all.join(&clock);
        match stream.ordering {
            StreamOrdering::Legacy => context.legacy = clock.clone(),
            StreamOrdering::Blocking => context.blocking.join(&clock),
            _ => {}
        }
        let moment = Moment { tick, clock, stack: Stack::capture() };
        self.latest.insert(stream, moment.clone());
        moment
    }

    fn awaited_by(&self, stream: Stream) -> Clock {
        let mut clock = self.latest.get(&stream).map(|it| it.clock.clone()).unwrap_or_default();
        match (stream.ordering, self.contexts.get(&stream.context)) {
            (StreamOrdering::Legacy, Some(context)) => clock.join(&context.blocking),
            (StreamOrdering::Blocking, Some(context)) => clock.join(&context.legacy),
            (StreamOrdering::Exclusive, _) => {
                self.contexts.values().for_each(|it| clock.join(&it.all))
            }
            _ => {}
        }
        clock
    }

    pub fn reach(&mut self, moment: &Moment) {
        self.host.join(&moment.clock);
    }

    pub fn reach_end_of_stream(&mut self, stream: Stream) {
        self.host.join(&self.awaited_by(stream));
    }

    pub fn reach_end_of_context(&mut self, context: u64) {
        self.host.join(&self.contexts.entry(context).or_default().all);
    }
}

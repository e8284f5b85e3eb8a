//! Work that is described now and done later, in parts that any number of threads can share.

use crate::Cost;

/// The memory that routines may touch.
///
/// # Safety
///
/// What `contains` accepts must stay readable and writable while a routine runs.
pub unsafe trait Reach {
    /// Whether all of `bytes` bytes at `address` may be touched.
    fn contains(&self, address: u64, bytes: u64) -> bool;
}

/// An operand that is misaligned, or not all within reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAddress(pub u64);

pub(crate) type Result<T = ()> = std::result::Result<T, BadAddress>;

type Body = dyn Fn(&dyn Reach, usize) -> Result + Send + Sync;

/// One call's work. Its parts are fixed by its sizes, so no result depends on who runs which.
pub struct Routine {
    parts: usize,
    cost: Cost,
    body: Box<Body>,
}

impl Routine {
    pub(crate) fn new(
        parts: usize,
        cost: Cost,
        body: impl Fn(&dyn Reach, usize) -> Result + Send + Sync + 'static,
    ) -> Routine {
        Routine { parts, cost, body: Box::new(body) }
    }

    /// How many parts it has. None means that there is nothing to do.
    pub fn parts(&self) -> usize {
        self.parts
    }

    /// What it would ask of a GPU.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// Does one part. Parts may run in any order, and at once.
    pub fn run(&self, memory: &dyn Reach, part: usize) -> Result {
        (self.body)(memory, part)
    }
}

/// A matrix, or a batch of them, cut into tiles.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub size: [usize; 2],
    pub tile: [usize; 2],
}

/// One part of a [`Tiling`].
pub(crate) struct Tile {
    pub item: usize,
    pub rows: std::ops::Range<usize>,
    pub columns: std::ops::Range<usize>,
}

impl Tiling {
    fn counts(self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(self.tile[axis].max(1)))
    }

    pub fn parts(self, batch: usize) -> usize {
        self.counts().into_iter().fold(batch, usize::saturating_mul)
    }

    pub fn tile(self, part: usize) -> Tile {
        let [down, across] = self.counts();
        let span = |axis: usize, number: usize| {
            number * self.tile[axis]..self.size[axis].min((number + 1) * self.tile[axis])
        };
        let (rows, columns) = (span(0, part % down), span(1, part / down % across));
        Tile { item: part / down / across, rows, columns }
    }
}

impl Tile {
    /// Each row and column, a column at a time.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.columns.clone().flat_map(|column| self.rows.clone().map(move |row| (row, column)))
    }
}

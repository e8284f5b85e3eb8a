//! Where the events go that the model does not see.

use warplift_events::{Cue, Event, Sink};
use warplift_ir::{BlockId, Space};

use super::Sampler;
use crate::access::{Access, Sectors};
use crate::footprint::Footprints;
use crate::memory::Memory;
use crate::program::{Program, Usage};

/// What a line that is new to L2 costs of a sampler's warmth, besides the one for any access.
const NEW_LINE_COST: u64 = 2;

/// Counts blocks, and for a while puts accesses through L2, so that the model finds it as it would be.
pub(crate) struct Bypass<'a> {
    pub sampler: &'a mut Sampler,
    memory: &'a mut Memory,
    multiprocessor: usize,
    /// The last that was entered.
    block: Option<BlockId>,
}

impl<'a> Bypass<'a> {
    pub fn new(sampler: &'a mut Sampler, memory: &'a mut Memory, multiprocessor: usize) -> Self {
        Bypass { sampler, memory, multiprocessor, block: None }
    }

    #[inline]
    pub fn enter(&mut self, block: BlockId, lanes: u32) -> Cue {
        self.block = Some(block);
        self.sampler.skipped[block.index()].add(lanes);
        self.sampler.effort += 1;
        if self.sampler.warmth == 0 { Cue::Hush } else { Cue::Tell }
    }

    #[inline]
    pub fn note(&mut self, event: Event<'_>, program: &Program, footprints: &mut Footprints) {
        match event {
            _ if self.sampler.warmth == 0 => {}
            Event::Access { instruction, space: Space::Global, lanes, addresses } => {
                // A warp that goes on in a block that it announced earlier loses that one's accesses.
                let site =
                    self.block.and_then(|it| *program.block(it).sites.get(instruction as usize)?);
                let Some(site) = site else { return };
                let writes = matches!(
                    site.usage,
                    Usage::Write { .. } | Usage::Rows { writes: true } | Usage::Atomic(_)
                );
                let (footprint, first) =
                    footprints.of(Access { site, lanes, addresses }, Space::Global);
                for it in footprint.lines(first) {
                    self.warm(Sectors { line: it.line, mask: it.mask }, writes);
                }
            }
            Event::Span { address, bytes, writes } => {
                Sectors::of_span(address, bytes).for_each(|sectors| self.warm(sectors, writes));
            }
            _ => {}
        }
    }

    fn warm(&mut self, sectors: Sectors, writes: bool) {
        let cost = 1 + NEW_LINE_COST * self.memory.warm(sectors, self.multiprocessor, writes);
        self.sampler.warmth = self.sampler.warmth.saturating_sub(cost);
    }
}

/// Takes all the events of a cluster that is left out.
pub(crate) struct Unseen<'a> {
    pub bypass: Bypass<'a>,
    pub program: &'a Program,
    pub footprints: &'a mut Footprints,
}

impl Sink for Unseen<'_> {
    fn enter(&mut self, block: BlockId, lanes: u32) -> Cue {
        self.bypass.enter(block, lanes)
    }

    fn record(&mut self, event: Event<'_>) {
        self.bypass.note(event, self.program, self.footprints);
    }
}

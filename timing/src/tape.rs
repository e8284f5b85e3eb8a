//! The events of one warp that the model has yet to use, in a compact form.

use std::ops::Range;

use safe_arch::prefetch_t0;
use warplift_events::{Cue, Event, Pause, Sink};
use warplift_ir::BlockId;

use crate::access::{Access, LINE_BYTES, Sectors, Step};
use crate::footprint::Footprints;
use crate::program::{Origin, Program, Site, Usage};
use crate::sample::{Bypass, Trip};
use crate::tally::Tally;

/// A warp pauses when it is this far ahead of the model, which bounds memory.
const MAX_VISITS: usize = 12;
const MAX_STEPS: usize = 160;

/// Stands for the last block while events go past the tape. It follows every other.
const ELSEWHERE: BlockId = BlockId(u32::MAX - 1);

/// One pass through a region.
#[derive(Clone, Copy, Default)]
pub(crate) struct Visit {
    pub region: u32,
    pub lanes: u32,
    first_record: u32,
    first_step: u32,
}

pub(crate) struct Tape {
    /// Those before `current` have been used.
    visits: Vec<Visit>,
    current: usize,
    /// A copy of that one, which spares the host a miss in its cache.
    visit: Visit,
    /// The steps of each instruction, counted from the first of its visit.
    records: Vec<Range<u32>>,
    steps: Vec<Step>,
    last_block: BlockId,
    pub pause: Pause,
    trip: Trip,
}

impl Default for Tape {
    fn default() -> Tape {
        let (visits, visit, records, steps, trip) = Default::default();
        Tape {
            visits,
            current: 0,
            visit,
            records,
            steps,
            last_block: BlockId(0),
            pause: Pause::After,
            trip,
        }
    }
}

impl Tape {
    pub fn restart(&mut self) {
        (self.current, self.pause, self.trip) = (self.visits.len(), Pause::After, Trip::default());
    }

    /// Asks the host to bring in what is likely to be used next.
    #[inline]
    pub fn prefetch(&self) {
        let records = self.records.iter().skip(self.visit.first_record as usize);
        let steps = self.steps.iter().skip(self.visit.first_step as usize);
        self.ahead().iter().take(1).for_each(prefetch_t0);
        records.step_by(8).take(3).for_each(prefetch_t0);
        steps.step_by(8).take(5).for_each(prefetch_t0);
    }

    /// The current visit, and those after it.
    #[inline]
    pub fn ahead(&self) -> &[Visit] {
        &self.visits[self.current..]
    }

    /// There must be one after those.
    pub fn skip(&mut self, visits: usize) {
        self.current += visits;
        self.visit = self.visits[self.current];
    }

    pub fn can_grow(&self) -> bool {
        matches!(self.pause, Pause::Before | Pause::After)
    }

    /// Whether the warp has run an operation's block, or gone round it.
    #[inline]
    pub fn has_passed(&self, origin: Origin) -> bool {
        let next_block = self.last_block.0 + u32::from(self.pause != Pause::Before);
        self.ahead().len() > usize::from(origin.trip) + 1
            || origin.block < next_block
            || !self.can_grow()
    }

    /// Empty if no lane ran the instruction.
    #[inline]
    pub fn steps(&self, origin: Origin) -> &[Step] {
        let Visit { first_record, first_step, .. } = match origin.trip {
            0 => self.visit,
            trip => self.ahead()[usize::from(trip)],
        };
        let Range { start, end } = self.records[first_record as usize + usize::from(origin.record)];
        &self.steps[(first_step + start) as usize..(first_step + end) as usize]
    }

    /// Adds steps to a record, which must be empty or the last that was added to.
    fn append(&mut self, record: u16, add: impl FnOnce(&mut Vec<Step>)) {
        let visit = self.visits.last().expect("a block is announced before its instructions");
        let start = self.steps.len() as u32 - visit.first_step;
        add(&mut self.steps);
        let record = &mut self.records[visit.first_record as usize + usize::from(record)];
        let start = if Range::is_empty(record) { start } else { record.start };
        *record = start..self.steps.len() as u32 - visit.first_step;
    }

    fn drop_used(&mut self) {
        if self.current == 0 {
            return;
        }
        let all = (self.records.len() as u32, self.steps.len() as u32);
        let (records, steps) =
            self.ahead().first().map_or(all, |it| (it.first_record, it.first_step));
        self.visits.drain(..std::mem::take(&mut self.current));
        self.records.drain(..records as usize);
        self.steps.drain(..steps as usize);
        (self.visit.first_record, self.visit.first_step) = (0, 0);
        for visit in &mut self.visits {
            (visit.first_record, visit.first_step) =
                (visit.first_record - records, visit.first_step - steps);
        }
    }
}

/// Writes a warp's events on its tape, for one run.
pub(crate) struct Recorder<'a> {
    tape: &'a mut Tape,
    program: &'a Program,
    tally: &'a mut Tally,
    footprints: &'a mut Footprints,
    /// Where the trips of loops that are left out go.
    bypass: Option<Bypass<'a>>,
    local_line: u32,
    /// The record of the bulk copy or look-up in progress, and the first step of a look-up.
    copy: Option<u16>,
    first_texel: Option<usize>,
    /// The warps that this run has released, by the rank of their block.
    pub releases: smallvec::SmallVec<[(u32, u32); 2]>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        tape: &'a mut Tape,
        program: &'a Program,
        tally: &'a mut Tally,
        footprints: &'a mut Footprints,
        bypass: Option<Bypass<'a>>,
        local_line: u32,
    ) -> Self {
        tape.drop_used();
        Recorder {
            tape,
            program,
            tally,
            footprints,
            bypass,
            local_line,
            copy: None,
            first_texel: None,
            releases: Default::default(),
        }
    }

    fn site(&self, instruction: u32) -> Option<Site> {
        self.program.block(self.tape.last_block).sites[instruction as usize]
    }
}

impl Sink for Recorder<'_> {
    fn enter(&mut self, block: BlockId, lanes: u32) -> Cue {
        let (tape, info) = (&mut *self.tape, self.program.block(block));
        if let Some(bypass) = &mut self.bypass
            && tape.trip.enter(block, info.role, bypass.sampler)
        {
            tape.last_block = ELSEWHERE;
            return bypass.enter(block, lanes);
        }
        self.tally.visits[block.index()].add(lanes);
        if tape.visits.last().is_none_or(|it| it.region != info.region) || block <= tape.last_block
        {
            let (first_record, first_step) = (tape.records.len() as u32, tape.steps.len() as u32);
            tape.visits.push(Visit { region: info.region, lanes, first_record, first_step });
            let records = self.program.regions[info.region as usize].records;
            tape.records.extend((0..records).map(|_| 0..0));
        }
        tape.last_block = block;
        let is_full = tape.visits.len() >= MAX_VISITS || tape.steps.len() >= MAX_STEPS;
        if is_full { Cue::Pause } else { Cue::Tell }
    }

    fn record(&mut self, event: Event<'_>) {
        match event {
            Event::Release { rank, warps } => self.releases.push((rank, warps)),
            _ if self.tape.last_block == ELSEWHERE => {
                if let Some(bypass) = &mut self.bypass {
                    bypass.note(event, self.program, self.footprints);
                }
            }
            Event::Access { instruction, space, lanes, addresses } => {
                let (Some(site), local_line) = (self.site(instruction), self.local_line) else {
                    return;
                };
                let access = Access { site, lanes, addresses };
                let first = self.program.block(self.tape.last_block).first_instruction;
                let counters = &mut self.tally.accesses[(first + instruction) as usize];
                self.tape.append(site.record, |steps| {
                    access.digest(space, local_line, steps, self.footprints, counters)
                });
            }
            Event::Copy { instruction } => {
                let Some(site) = self.site(instruction) else { return };
                self.copy = Some(site.record);
                self.first_texel = (site.usage == Usage::Read).then_some(self.tape.steps.len());
                if self.first_texel.is_some() {
                    self.tape.append(site.record, |steps| steps.push(Step::Lookup { passes: 1 }));
                }
            }
            Event::Span { address, bytes, writes } => {
                let Some(record) = self.copy else { return };
                let (lines, first_texel) = (Sectors::of_span(address, bytes), self.first_texel);
                self.tape.append(record, |steps| {
                    for Sectors { line, mask } in lines {
                        match (first_texel, writes) {
                            (Some(first), _) => add_texel(steps, first, line, mask),
                            (_, true) => steps.push(Step::Write {
                                line,
                                mask,
                                bytes: 32,
                                stays_in_l1: false,
                            }),
                            (_, false) => steps.push(Step::Read { line, mask, uses_l1: false }),
                        }
                    }
                });
            }
            Event::Signal { mbarrier, bytes } => {
                let Some(record) = self.copy else { return };
                let lines = u64::from(bytes).div_ceil(LINE_BYTES) as u16;
                self.tape.append(record, |steps| {
                    steps.push(Step::Signal { object: mbarrier as u32, lines })
                });
            }
            Event::Sleep { instruction, nanoseconds } => {
                let Some(site) = self.site(instruction) else { return };
                self.tape.append(site.record, |steps| steps.push(Step::Sleep { nanoseconds }));
            }
        }
    }
}

/// Adds sectors to the reads of one look-up, which has one for each line.
fn add_texel(steps: &mut Vec<Step>, first: usize, line: u32, sectors: u8) {
    match steps[first..]
        .iter_mut()
        .rfind(|it| matches!(it, Step::Read { line: other, .. } if *other == line))
    {
        Some(Step::Read { mask, .. }) => *mask |= sectors,
        _ => steps.push(Step::Read { line, mask: sectors, uses_l1: true }),
    }
}

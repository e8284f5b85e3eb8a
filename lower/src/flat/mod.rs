//! A kernel and everything that it calls, as one control-flow graph.
//!
//! The flat form has no guards, calls, symbols, special registers or many-way branches. Those
//! become two-way branches, constants and preset registers, so the rest of the crate handles one
//! kind of divergence, and lanes at different call depths are just lanes in different blocks.

mod awaits;
mod builder;
mod check;
mod code;
mod components;
mod export;
mod fields;
mod layout;
mod link;
mod liveness;
mod order;
mod params;
mod reach;
mod simplify;
mod split;
mod stack;
mod translate;

pub(crate) use check::{Probe, Subject};
pub(crate) use code::{Action, Block, End, Inst, Loop, Preset, Source, Width, may_alias};
pub(crate) use layout::{MemoryLayout, RESERVED_SHARED_BYTES};
pub(crate) use liveness::{Liveness, predecessors};

use warplift_events::check::Instruction;
use warplift_ir::{BlockId, Diagnostic, FunctionId, Reg};

use crate::{Image, Watch};

/// A kernel ready for analysis.
pub(crate) struct Flat {
    /// The blocks in scheduling order: among a warp's lanes, those at the earliest block run first.
    pub blocks: Vec<Block>,
    pub widths: Vec<Width>,
    /// Registers that are filled before a warp starts, and never written.
    pub presets: Vec<(Reg, Preset)>,
    pub liveness: Liveness,
    pub memory: MemoryLayout,
    pub watch: Option<Watch>,
    /// In a checked kernel, the instructions that have probes.
    pub sites: Vec<Instruction>,
}

impl Flat {
    pub fn new(
        image: &Image,
        kernel: FunctionId,
        stack_limit: u32,
        watch: Option<Watch>,
    ) -> Result<Flat, Diagnostic> {
        let graph = reach::run(&*image.program, kernel)?;
        let memory = layout::run(image, &graph, stack_limit, watch)?;
        let mut registers = builder::Registers::default();
        let stack = stack::Stack::new(&memory, &mut registers);
        let routines = translate::run(image, &graph, &memory, stack, watch, &mut registers)?;
        let mut blocks = link::run(&graph, &routines, &memory, stack, &mut registers);
        // A watcher must see the instructions as they were written.
        if watch.is_none() {
            fields::run(&mut blocks, &mut registers);
        }
        simplify::run(&mut blocks);
        awaits::run(&mut blocks);
        let is_checked = watch == Some(Watch::Check);
        let sites = if is_checked { check::run(&mut blocks, &mut registers) } else { Vec::new() };
        split::run(&mut blocks, watch);
        let blocks = order::run(blocks);

        let liveness = Liveness::new(&blocks);
        let builder::Registers { widths, mut presets } = registers;
        presets.retain(|(reg, _)| liveness.at_start(BlockId(0)).binary_search(reg).is_ok());
        Ok(Flat { blocks, widths, presets, liveness, memory, watch, sites })
    }

    pub fn is_timed(&self) -> bool {
        self.watch == Some(Watch::Timing)
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    /// The blocks of the loop that `head` heads.
    pub fn loop_blocks(&self, head: BlockId) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (head.index()..head.index() + self.block(head).loop_length).map(BlockId::new)
    }

    /// Whether a block is in a loop that may be waiting for another thread.
    pub fn is_in_polling_loop(&self, id: BlockId) -> bool {
        self.blocks[..=id.index()].iter().enumerate().rev().any(|(head, block)| {
            block.heads == Some(Loop::Polling) && id.index() < head + block.loop_length
        })
    }

    pub fn width(&self, reg: Reg) -> Width {
        self.widths[reg.index()]
    }

    pub fn is_preset(&self, reg: Reg) -> bool {
        self.presets.iter().any(|&(preset, _)| preset == reg)
    }
}

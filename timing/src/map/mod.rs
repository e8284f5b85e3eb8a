//! Does to PTX roughly what NVIDIA's assembler would, since a GPU runs only the result.
//!
//! `facts` classes the registers, `regions` turns short branches into predicates, `select` makes
//! a `graph` of machine-like operations for each region, `schedule` orders it, and `encode` works
//! out its stalls and scoreboard entries.

mod arithmetic;
mod class;
mod encode;
mod facts;
mod flops;
mod graph;
mod loops;
mod memory;
mod regions;
mod schedule;
mod select;

use warplift_events::Listing;
use warplift_gpu::timing::Timing;
use warplift_ir::{Access, Block, BlockId, Instruction, Op, Space};

use crate::program::{BlockInfo, LINE_INSTRUCTIONS, Program, Region, UNROLLED_TRIPS};
use encode::Encoder;
use facts::Facts;
use graph::Graph;
use select::Selector;

/// The stack pointer and others that the assembler keeps to itself.
const RESERVED_REGISTERS: u32 = 6;

/// The assembler uses up registers to hoist loads, as far as the next count that costs a warp.
const REGISTER_STEPS: [u32; 11] = [32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255];

/// The most operations in a loop that the assembler unrolls.
const MAX_UNROLLED: usize = 48;

/// The most instructions in a loop that is taken to be polling.
const MAX_POLLING: usize = 96;

pub(crate) fn run(listing: &Listing, timing: &Timing, register_limit: u32) -> Program {
    let facts = Facts::new(listing);
    let extents = regions::find(listing, &facts);
    let (loops, mut instructions) = (loops::outermost(listing), 0);
    let roles = loops::roles(listing, &loops);
    let mut blocks: Vec<BlockInfo> = (extents.iter().zip(0..))
        .flat_map(|(extent, region)| extent.blocks.clone().map(move |block| (region, block)))
        .map(|(region, block)| {
            let (block, role, first_instruction) =
                (&listing.blocks[block], roles[block], instructions);
            instructions += block.instructions.len() as u32;
            let sites = vec![None; block.instructions.len()];
            BlockInfo { region, first_instruction, flops: flops::of(block), role, sites }
        })
        .collect();
    let graphs = extents.iter().map(|extent| {
        let mut select =
            |trips| Selector::new(listing, &facts, timing, extent, &mut blocks).run(trips);
        let graph = select(1);
        let unrolls = extent.is_counted_loop && graph.length() <= MAX_UNROLLED;
        (graph, unrolls.then(|| select(UNROLLED_TRIPS)))
    });
    let graphs: Vec<(Graph, Option<Graph>)> = graphs.collect();

    let pressure = |(graph, _): &(Graph, _)| schedule::run(graph, timing, 0).pressure;
    let least = graphs.iter().map(pressure).max().unwrap_or(0) + RESERVED_REGISTERS;
    let step = REGISTER_STEPS.into_iter().find(|&step| step >= least + least / 8);
    let target = step.unwrap_or(u32::MAX).min(register_limit);

    let mut encoder = Encoder::new(timing, graphs.iter().map(|(graph, _)| graph));
    let (mut ops, mut locations, mut pressure, mut length) = (Vec::new(), Vec::new(), 0, 0);
    let mut emit = |graph: &Graph, address: u32| {
        let schedule = schedule::run(graph, timing, target.saturating_sub(RESERVED_REGISTERS));
        pressure = schedule.pressure.max(pressure);
        let first = ops.len() as u32;
        for (mut op, at) in encoder.run(graph, &schedule.order).into_iter().zip(address..) {
            if at == address || at.is_multiple_of(LINE_INSTRUCTIONS) {
                op.fetch = 1 + at / LINE_INSTRUCTIONS;
            }
            ops.push(op);
        }
        locations.extend(schedule.order.iter().map(|&node| graph.nodes[node].location));
        first..ops.len() as u32
    };
    let region = |((graph, unrolled), extent): (&(Graph, Option<Graph>), &regions::Extent)| {
        let ops = emit(graph, length);
        let unrolled = unrolled.as_ref().map_or(0..0, |graph| emit(graph, length));
        length += ops.len().max(unrolled.len()) as u32;
        let first_block = BlockId::new(extent.blocks.start);
        Region { ops, unrolled, records: graph.records, first_block, branches: graph.branches }
    };
    Program {
        regions: graphs.iter().zip(&extents).map(region).collect(),
        ops,
        locations,
        length,
        blocks,
        slots: encoder.slots(),
        registers: (pressure + RESERVED_REGISTERS).max(16).min(target),
        skippable: loops::skippable(listing, &loops),
        may_wait_for_blocks: (extents.iter().filter_map(|it| it.enclosing_loop.clone()))
            .any(|blocks| may_poll(&listing.blocks[blocks])),
    }
}

/// Whether a loop does little but look at memory that other blocks can write.
fn may_poll(blocks: &[Block]) -> bool {
    let instructions = || blocks.iter().flat_map(|block| &block.instructions);
    let looks = |instruction: &Instruction| match instruction.op {
        Op::Load(access) | Op::Atomic(_, access) => {
            access.ordering.is_strong()
                && access.space != Space::Shared
                && !instruction.dests.is_empty()
        }
        _ => false,
    };
    instructions().nth(MAX_POLLING).is_none()
        && instructions().any(looks)
        && !instructions().any(|it| matches!(it.op, Op::Store(Access { space: Space::Global, .. })))
}

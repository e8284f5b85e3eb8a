//! Rewrites each function of the IR as flat code, leaving its calls for the linker.

mod asynchronous;
mod calls;
mod clear;
mod cluster;
mod memory;
mod operands;

use rustc_hash::FxHashMap;
use warplift_ir::{
    self as ir, BlockId, Body, Compute, Diagnostic, DiagnosticKind, Guard, Instruction, Location,
    Op, Reg, Relation, Terminator, Type, VariableId,
};

use super::builder::{Builder, Registers, narrow};
use super::layout::{FunctionLayout, MemoryLayout, alloca_align};
use super::params::Words;
use super::reach::CallGraph;
use super::stack::Stack;
use super::{Action, Block, End, Source, Width};
use crate::{FaultKind, Image, Watch};

/// One function as flat code. Blocks that call or return are ended by the linker.
pub(super) struct Routine {
    pub blocks: Vec<Block>,
    pub params: Vec<Reg>,
    pub results: Vec<Reg>,
    pub calls: Vec<CallSite>,
    /// The block from which the function returns.
    pub exit: BlockId,
    /// The register that holds the start of a recursive function's stack frame.
    pub frame: Reg,
}

/// A call to one function, made at the end of `block`.
pub(super) struct CallSite {
    pub block: BlockId,
    pub next: BlockId,
    /// A node of the call graph.
    pub callee: usize,
    pub args: Vec<Reg>,
    pub results: Vec<Reg>,
    pub location: Location,
}

pub(super) fn run(
    image: &Image,
    graph: &CallGraph,
    memory: &MemoryLayout,
    stack: Stack,
    watch: Option<Watch>,
    registers: &mut Registers,
) -> Result<Vec<Routine>, Diagnostic> {
    let has_ranked_addresses = cluster::is_addressed(graph);
    let routine = |(node, layout): (&super::reach::Node, _)| {
        let regs = node.body.registers.iter().map(|r| registers.fresh(Width::of(r.ty))).collect();
        let translator = Translator {
            image,
            graph,
            memory,
            has_ranked_addresses,
            stack,
            watch,
            layout,
            body: &node.body,
            regs,
            words: FxHashMap::default(),
            frame: registers.fresh(Width::Narrow),
            calls: Vec::new(),
            b: Builder::new(registers),
        };
        translator.routine(node.id)
    };
    graph.nodes.iter().zip(&memory.functions).map(routine).collect()
}

struct Translator<'a> {
    image: &'a Image,
    graph: &'a CallGraph,
    memory: &'a MemoryLayout,
    /// Whether a shared address holds the rank of its block.
    has_ranked_addresses: bool,
    stack: Stack,
    watch: Option<Watch>,
    layout: &'a FunctionLayout,
    body: &'a Body,
    /// The flat register for each of the body's.
    regs: Vec<Reg>,
    words: FxHashMap<VariableId, Words>,
    frame: Reg,
    calls: Vec<CallSite>,
    b: Builder<'a>,
}

impl Translator<'_> {
    fn routine(mut self, function: ir::FunctionId) -> Result<Routine, Diagnostic> {
        let (body, is_kernel) = (self.body, function == self.graph.nodes[0].id);
        let labels: Vec<BlockId> = body.blocks.iter().map(|_| self.b.new_block()).collect();
        let exit = self.b.new_block();
        let params = if is_kernel { Vec::new() } else { self.receive_params() };
        let top_at_entry = alloca_align(body).map(|_| self.b.temporary(self.stack.top.into()));
        self.b.end(End::Jump(labels.first().copied().unwrap_or(exit)));
        for (index, (block, &label)) in body.blocks.iter().zip(&labels).enumerate() {
            self.b.current = label;
            if self.watch == Some(Watch::Timing) {
                self.b.push(Action::Tally { function, block: BlockId::new(index) }, &[], &[]);
            }
            self.instructions(&block.instructions)?;
            self.terminator(block, &labels, exit);
        }
        self.b.current = exit;
        if let Some(top) = top_at_entry {
            self.b.copy(self.stack.top, top);
        }
        let results = self.collect_results();
        let Translator { b, calls, frame, .. } = self;
        Ok(Routine { blocks: b.blocks, params, results, calls, exit, frame })
    }

    fn terminator(&mut self, block: &ir::Block, labels: &[BlockId], exit: BlockId) {
        self.b.location = block.location;
        let label = |id: &BlockId| labels[id.index()];
        match &block.terminator {
            Terminator::Jump(next) => self.b.end(End::Jump(label(next))),
            Terminator::Branch { guard, taken, otherwise } => {
                self.branch(*guard, label(taken), label(otherwise));
            }
            Terminator::Switch { index, targets } => {
                let index = self.source(*index, Type::U32);
                let count = narrow(targets.len() as u64);
                let is_outside = self.b.compare(Relation::Ge, Type::U32, index, count);
                let fault = self.fault_block(FaultKind::InvalidPc);
                self.b.branch_off(is_outside, fault);
                if !targets.is_empty() {
                    self.b.switch(index, 0, &targets.iter().map(label).collect::<Vec<_>>());
                }
            }
            Terminator::Return => self.b.end(End::Jump(exit)),
            Terminator::Exit => self.b.end(End::Exit),
        }
    }

    fn branch(&mut self, guard: Guard, holds: BlockId, fails: BlockId) {
        let (taken, otherwise) = if guard.negated { (fails, holds) } else { (holds, fails) };
        self.b.end(End::Branch { predicate: self.reg(guard.predicate), taken, otherwise });
    }

    fn fault_block(&mut self, kind: FaultKind) -> BlockId {
        let block = self.b.new_block();
        self.b.blocks[block.index()].end = End::Fault(kind, self.b.location);
        block
    }

    /// Translates a block's instructions. A run of them under one guard is branched around,
    /// unless it is all arithmetic, whose results are cheaper to select.
    fn instructions(&mut self, instructions: &[Instruction]) -> Result<(), Diagnostic> {
        let same_guard = |a: &Instruction, b: &Instruction| {
            a.guard == b.guard && a.guard.is_none_or(|guard| !a.dests.contains(&guard.predicate))
        };
        for run in instructions.chunk_by(same_guard) {
            match run[0].guard {
                None => run.iter().try_for_each(|instruction| self.instruction(instruction))?,
                Some(guard) if run.iter().all(|i| matches!(i.op, Op::Compute(_))) => {
                    run.iter().try_for_each(|instruction| self.selected(instruction, guard))?;
                }
                Some(guard) => {
                    let (inside, after) = (self.b.new_block(), self.b.new_block());
                    self.branch(guard, inside, after);
                    self.b.current = inside;
                    run.iter().try_for_each(|instruction| self.instruction(instruction))?;
                    self.b.end(End::Jump(after));
                    self.b.current = after;
                }
            }
        }
        Ok(())
    }

    fn selected(&mut self, instruction: &Instruction, guard: Guard) -> Result<(), Diagnostic> {
        let dests = self.dests(instruction);
        let predicate = self.b.temporary(self.reg(guard.predicate).into());
        let old: Vec<Source> = dests.iter().map(|&dest| self.b.temporary(dest.into())).collect();
        self.instruction(instruction)?;
        for (&dest, old) in dests.iter().zip(old) {
            let (a, b) = if guard.negated { (old, dest.into()) } else { (dest.into(), old) };
            let select = Compute::Select(self.b.registers.width(old).ty());
            self.b.push(Action::Compute(select), &[dest], &[a, b, predicate]);
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        self.b.location = instruction.location;
        match &instruction.op {
            Op::Compute(op) => self.compute(*op, instruction)?,
            Op::Load(access) => self.load(*access, instruction)?,
            Op::Store(access) => self.store(*access, instruction)?,
            Op::Clear(word) => self.clear(*word, instruction),
            Op::Atomic(op, access) => self.atomic(*op, *access, instruction)?,
            Op::ToGeneric(space, ty) => self.rebase(ir::IntOp::Add, *space, *ty, instruction),
            Op::FromGeneric(space, ty) => self.rebase(ir::IntOp::Sub, *space, *ty, instruction),
            Op::IsSpace(space) => self.is_space(*space, instruction),
            Op::Matrix(op) => self.matrix(*op, instruction),
            Op::MapToBlock => self.map_to_block(instruction),
            Op::BlockOfAddress => self.block_of_address(instruction),
            Op::Copy(op) => self.copy(*op, instruction),
            Op::Mbarrier(op) => self.plain(Action::Mbarrier(*op), instruction),
            Op::Texture(op) => self.plain(Action::Texture(*op), instruction),
            Op::Call(call) => self.call(call, instruction)?,
            Op::Stack(op, ty) => self.use_stack(*op, *ty, instruction),
            Op::Barrier(barrier) => self.plain(Action::Barrier(*barrier), instruction),
            Op::Collective(op) => self.plain(Action::Collective(*op), instruction),
            Op::Fence(scope) => self.plain(Action::Fence(*scope), instruction),
            Op::ActiveMask => self.plain(Action::ActiveMask, instruction),
            Op::Group(op) if self.watch.is_some() => self.plain(Action::Group(*op), instruction),
            Op::Sleep if self.watch.is_some() => self.plain(Action::Sleep, instruction),
            // The manual allows a sleep of no time at all.
            Op::Sleep => self.b.push(Action::Sleep, &[], &[]),
            Op::Trap => {
                self.b.end(End::Fault(FaultKind::Trap, instruction.location));
                self.b.current = self.b.new_block();
            }
            Op::Group(_) | Op::Hint => {}
            Op::Refused(reason) => return Err(self.error(DiagnosticKind::Unsupported, &**reason)),
        }
        Ok(())
    }

    /// An instruction whose operands need no conversion, and whose constants fit any width.
    fn plain(&mut self, action: Action, instruction: &Instruction) {
        let sources: Vec<Source> =
            instruction.sources.iter().map(|&operand| self.source(operand, Type::B64)).collect();
        self.b.push(action, &self.dests(instruction), &sources);
    }

    fn error(&self, kind: DiagnosticKind, message: impl Into<String>) -> Diagnostic {
        self.image.program.diagnose(kind, self.b.location, message.into())
    }
}

//! Joins a kernel's functions into one graph.
//!
//! A call is a jump. A small function gets a copy for each call, which is inlining; any other has
//! one copy, which returns by a search on a per-lane ticket. A recursive call first pushes the
//! caller's live registers on the thread's stack in local memory.

use rustc_hash::FxHashMap;
use warplift_ir::{BlockId, IntOp, Reg, Type};

use super::builder::{Builder, Registers, narrow};
use super::layout::MemoryLayout;
use super::reach::CallGraph;
use super::stack::Stack;
use super::translate::{CallSite, Routine};
use super::{Action, Block, End, Inst, Liveness, Source, Width};

/// The most instructions, with those of its own inlined callees, of a function that is copied.
const INLINE_LIMIT: usize = 200;

/// A larger one is copied too, if all its copies have no more instructions than this.
const COPIES_LIMIT: usize = 2000;

/// One copy of a routine.
struct Instance {
    routine: usize,
    first_block: u32,
    regs: FxHashMap<Reg, Reg>,
    /// Which of `returns` each lane goes back to.
    ticket: Reg,
    returns: Vec<BlockId>,
}

impl Instance {
    fn block(&self, id: BlockId) -> BlockId {
        BlockId(self.first_block + id.0)
    }
}

struct Linker<'a> {
    graph: &'a CallGraph,
    routines: &'a [Routine],
    memory: &'a MemoryLayout,
    instances: Vec<Instance>,
    stack: Stack,
    b: Builder<'a>,
}

pub(super) fn run(
    graph: &CallGraph,
    routines: &[Routine],
    memory: &MemoryLayout,
    stack: Stack,
    registers: &mut Registers,
) -> Vec<Block> {
    let is_inlined = choose_inlined(graph, routines);
    let live_after: Vec<Option<Liveness>> = (graph.nodes.iter().zip(routines))
        .map(|(node, routine)| node.cycle.map(|_| liveness_with_calls(routine)))
        .collect();
    let b = Builder::new(registers);
    let mut linker = Linker { graph, routines, memory, instances: Vec::new(), stack, b };
    linker.b.copy(stack.top, narrow(memory.local_bytes.into()));
    linker.instantiate(0);
    linker.b.end(End::Jump(linker.instances[0].block(BlockId(0))));

    let mut only_copies = FxHashMap::default();
    let mut caller = 0;
    while let Some(routine) = linker.instances.get(caller).map(|instance| instance.routine) {
        for site in &routines[routine].calls {
            let callee = if is_inlined[site.callee] {
                linker.instantiate(site.callee)
            } else {
                *only_copies.entry(site.callee).or_insert_with(|| linker.instantiate(site.callee))
            };
            let may_reenter = graph.nodes[routine].cycle == graph.nodes[site.callee].cycle;
            linker.call(caller, callee, site, live_after[routine].as_ref().filter(|_| may_reenter));
        }
        caller += 1;
    }
    for instance in &linker.instances[1..] {
        linker.b.current = instance.block(routines[instance.routine].exit);
        linker.b.switch(instance.ticket.into(), 0, &instance.returns);
    }
    linker.b.blocks
}

fn choose_inlined(graph: &CallGraph, routines: &[Routine]) -> Vec<bool> {
    let mut callers = vec![0; routines.len()];
    routines.iter().flat_map(|routine| &routine.calls).for_each(|site| callers[site.callee] += 1);
    let mut inlined_size = vec![None; routines.len()];
    for &node in graph.callers_first.iter().rev() {
        let own = routines[node].blocks.iter().map(|block| block.insts.len() + 1);
        let callees = routines[node].calls.iter().filter_map(|site| inlined_size[site.callee]);
        let size: usize = own.chain(callees).sum();
        let is_cheap_to_copy =
            size <= INLINE_LIMIT || size * callers[node] <= COPIES_LIMIT || callers[node] == 1;
        if graph.nodes[node].cycle.is_none() && is_cheap_to_copy {
            inlined_size[node] = Some(size);
        }
    }
    inlined_size.iter().map(Option::is_some).collect()
}

/// The liveness of a routine alone, in which a call reads its arguments and writes its results.
fn liveness_with_calls(routine: &Routine) -> Liveness {
    let mut blocks = routine.blocks.clone();
    let mut mention = |block: BlockId, dests: &[Reg], sources: &[Reg]| {
        let (dests, sources) = (dests.into(), sources.iter().map(|&reg| reg.into()).collect());
        let location = Default::default();
        // Liveness looks only at operands, so any action serves.
        blocks[block.index()].insts.push(Inst { action: Action::Sleep, dests, sources, location });
    };
    routine.calls.iter().for_each(|site| mention(site.block, &site.results, &site.args));
    mention(routine.exit, &[], &routine.results);
    Liveness::new(&blocks)
}

impl Linker<'_> {
    /// The registers that are the same in every function.
    fn common_regs(&self) -> impl Iterator<Item = Reg> {
        self.b.registers.presets.iter().map(|&(reg, _)| reg).chain([self.stack.top])
    }

    fn instantiate(&mut self, routine: usize) -> usize {
        let instance = self.instances.len();
        self.instances.push(Instance {
            routine,
            first_block: BlockId::new(self.b.blocks.len()).0,
            regs: self.common_regs().map(|reg| (reg, reg)).collect(),
            ticket: self.b.registers.fresh(Width::Narrow),
            returns: Vec::new(),
        });
        for mut block in self.routines[routine].blocks.iter().cloned() {
            for inst in &mut block.insts {
                inst.dests.iter_mut().for_each(|dest| *dest = self.rename(instance, *dest));
                for source in &mut inst.sources {
                    if let Source::Reg(reg) = source {
                        *reg = self.rename(instance, *reg);
                    }
                }
            }
            if let End::Branch { predicate, .. } = &mut block.end {
                *predicate = self.rename(instance, *predicate);
            }
            block.end.retarget(|id| self.instances[instance].block(id));
            self.b.blocks.push(block);
        }
        instance
    }

    fn rename(&mut self, instance: usize, reg: Reg) -> Reg {
        let registers = &mut *self.b.registers;
        let fresh = || registers.fresh(registers.width(reg.into()));
        *self.instances[instance].regs.entry(reg).or_insert_with(fresh)
    }

    /// Links a call. `liveness` is the caller's, if the callee can overwrite its registers.
    fn call(&mut self, caller: usize, callee: usize, site: &CallSite, liveness: Option<&Liveness>) {
        let routine = &self.routines[site.callee];
        self.b.current = self.instances[caller].block(site.block);
        self.b.location = site.location;

        let mut saved = Vec::new();
        if let Some(liveness) = liveness {
            let live =
                liveness.at_start(site.next).iter().filter(|reg| !site.results.contains(reg));
            saved.extend(live.map(|&reg| self.rename(caller, reg)));
            saved.retain(|&reg| self.common_regs().all(|common| common != reg));
            saved.push(self.instances[caller].ticket);
        }
        let (save_slots, saved_bytes) = self.save_slots(saved);
        let pushed =
            saved_bytes + self.stack.padded(self.memory.functions[site.callee].frame_bytes);
        let uses_stack = self.graph.nodes[site.callee].cycle.is_some();

        let args = self.read_all(caller, &site.args);
        if uses_stack {
            let base = self.stack.push(&mut self.b, pushed);
            save_slots.iter().for_each(|&(reg, offset)| self.b.spill(reg, base, offset));
            let frame = self.b.int(IntOp::Add, Type::U32, &[base, narrow(saved_bytes)]);
            self.write_all(callee, &[routine.frame], &[frame]);
        }
        self.write_all(callee, &routine.params, &args);
        let back = self.b.new_block();
        let target = &mut self.instances[callee];
        self.b.copy(target.ticket, narrow(target.returns.len() as u64));
        target.returns.push(back);
        self.b.end(End::Jump(target.block(BlockId(0))));

        self.b.current = back;
        let results = self.read_all(callee, &routine.results);
        if uses_stack {
            let base = self.stack.pop(&mut self.b, pushed);
            save_slots.iter().for_each(|&(reg, offset)| self.b.reload(reg, base, offset));
        }
        self.write_all(caller, &site.results, &results);
        self.b.end(End::Jump(self.instances[caller].block(site.next)));
    }

    /// Packs registers for the stack: the offset of each, and their padded size.
    fn save_slots(&self, regs: Vec<Reg>) -> (Vec<(Reg, i64)>, u64) {
        let is_wide = |reg: &Reg| self.b.registers.width((*reg).into()) == Width::Wide;
        let (wide, others): (Vec<Reg>, Vec<Reg>) = regs.into_iter().partition(is_wide);
        let middle = 8 * wide.len() as i64;
        let bytes = self.stack.padded(middle as u64 + 4 * others.len() as u64);
        let others = others.into_iter().zip((middle..).step_by(4));
        (wide.into_iter().zip((0..).step_by(8)).chain(others).collect(), bytes)
    }

    /// Copies registers aside, since in a recursive call they are also the ones written.
    fn read_all(&mut self, instance: usize, regs: &[Reg]) -> Vec<Source> {
        let copy = |&reg| {
            let reg = self.rename(instance, reg);
            self.b.temporary(reg.into())
        };
        regs.iter().map(copy).collect()
    }

    fn write_all(&mut self, instance: usize, regs: &[Reg], values: &[Source]) {
        for (&reg, &value) in regs.iter().zip(values) {
            let reg = self.rename(instance, reg);
            self.b.copy(reg, value);
        }
    }
}

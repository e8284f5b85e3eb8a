//! Finds the functions that a kernel can reach, and which of them are recursive.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplift_ir::{
    Body, Call, Callee, Diagnostic, FunctionId, FunctionKind, Instruction, Op, Operand, Program,
    Slot, Symbol,
};

use super::components::strongly_connected;
use super::params::{Words, passed_bytes};

/// The call graph of one kernel, which is its first node.
pub(super) struct CallGraph {
    pub nodes: Vec<Node>,
    /// The nodes, each before its callees unless they are recursive.
    pub callers_first: Vec<usize>,
    positions: FxHashMap<FunctionId, usize>,
    /// The functions whose address is taken, found only if some call is indirect.
    pointed_to: Option<BTreeSet<FunctionId>>,
}

pub(super) struct Node {
    pub id: FunctionId,
    pub body: Arc<Body>,
    /// A node for each possible target of each call.
    pub callees: Vec<usize>,
    /// The same number for functions that can call one another, if this one can call itself.
    pub cycle: Option<usize>,
}

pub(super) fn run(program: &dyn Program, kernel: FunctionId) -> Result<CallGraph, Diagnostic> {
    let mut graph = CallGraph {
        nodes: Vec::new(),
        callers_first: Vec::new(),
        positions: FxHashMap::default(),
        pointed_to: None,
    };
    graph.add(program, kernel)?;
    let mut next = 0;
    while let Some(body) = graph.nodes.get(next).map(|node| node.body.clone()) {
        for instruction in instructions(&body) {
            let Op::Call(call) = &instruction.op else { continue };
            if call.callee == Callee::Indirect {
                graph.pointed_to.get_or_insert_with(|| pointed_to(program));
            }
            for target in graph.targets(program, &body, call) {
                let callee = graph.add(program, target)?;
                graph.nodes[next].callees.push(callee);
            }
        }
        next += 1;
    }

    let components = strongly_connected([0], |node| graph.nodes[node].callees.iter().copied());
    for (number, component) in components.iter().enumerate() {
        for &member in component {
            let node = &mut graph.nodes[member];
            node.cycle = (component.len() > 1 || node.callees.contains(&member)).then_some(number);
        }
    }
    graph.callers_first = components.concat();
    Ok(graph)
}

impl CallGraph {
    pub fn position(&self, function: FunctionId) -> usize {
        self.positions[&function]
    }

    /// The defined functions that a call in `caller` may reach.
    pub fn targets(&self, program: &dyn Program, caller: &Body, call: &Call) -> Vec<FunctionId> {
        let function = |id: FunctionId| &program.module().functions[id.index()];
        let words = |bytes| Words::widths(bytes).collect::<Vec<_>>();
        let fits = |slots: &[Slot], declared: &[warplift_ir::Variable]| {
            let passed = slots.iter().map(|&slot| words(slot_bytes(caller, slot)));
            passed.eq(declared.iter().map(|variable| words(passed_bytes(variable))))
        };
        let mut targets = match call.callee {
            Callee::Direct(id) => vec![id],
            Callee::Indirect => (self.pointed_to.iter().flatten().copied())
                .filter(|&id| function(id).kind == FunctionKind::Device)
                .filter(|&id| fits(&call.args, &function(id).params))
                .filter(|&id| fits(&call.results, &function(id).results))
                .collect(),
        };
        targets.retain(|&id| function(id).is_defined);
        targets
    }

    fn add(&mut self, program: &dyn Program, id: FunctionId) -> Result<usize, Diagnostic> {
        if let Some(&position) = self.positions.get(&id) {
            return Ok(position);
        }
        self.nodes.push(Node { id, body: program.body(id)?, callees: Vec::new(), cycle: None });
        self.positions.insert(id, self.nodes.len() - 1);
        Ok(self.nodes.len() - 1)
    }
}

fn slot_bytes(body: &Body, slot: Slot) -> u64 {
    match slot {
        Slot::Reg(reg) => body.registers[reg.index()].ty.bytes().into(),
        Slot::Variable(variable) => body.variables[variable.index()].size,
    }
}

/// The functions named by any initialiser or instruction of the module.
///
/// A body that does not parse never runs, so no pointer can come from it.
fn pointed_to(program: &dyn Program) -> BTreeSet<FunctionId> {
    let module = program.module();
    let relocations = module.globals.iter().flat_map(|global| &global.initializer.relocations);
    let mut named: Vec<Symbol> = relocations.map(|relocation| relocation.symbol).collect();
    for (index, _) in module.functions.iter().enumerate().filter(|(_, f)| f.is_defined) {
        if let Ok(body) = program.body(FunctionId::new(index)) {
            named.extend(symbols(&body));
        }
    }
    let function = |symbol| if let Symbol::Function(id) = symbol { Some(id) } else { None };
    named.into_iter().filter_map(function).collect()
}

pub(super) fn instructions(body: &Body) -> impl Iterator<Item = &Instruction> {
    body.blocks.iter().flat_map(|block| &block.instructions)
}

/// Every mention of a symbol's address.
pub(super) fn symbols(body: &Body) -> impl Iterator<Item = Symbol> {
    instructions(body).flat_map(|instruction| &instruction.sources).filter_map(|operand| {
        if let Operand::Address(symbol, _) = operand { Some(*symbol) } else { None }
    })
}

//! What a kernel and its callees do that bears on replaying them.

use std::collections::BTreeSet;

use warplift_ir::{
    Access, Callee, Compute, CopyOp, FunctionId, FunctionKind, Instruction, MatrixOp, Op, Operand,
    Program, Space, Special, Symbol, Type,
};

use crate::replay::Float;

/// Something that a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// A call through a pointer.
    IndirectCall,
    /// Any function of the device runtime, such as a launch.
    DeviceRuntime,
    /// `malloc` or `free`.
    Heap,
    /// A texture or a surface.
    Texture,
    /// A copy by a tensor map.
    TensorMap,
    /// An atomic operation, whose result depends on the order of threads.
    Atomic,
    /// A clock, or the number of a launch or of a multiprocessor.
    Circumstances,
}

/// What was found in all the code that some functions can reach.
#[derive(Default)]
pub struct Survey {
    features: BTreeSet<Feature>,
    /// The functions whose address is taken.
    pointed_to: BTreeSet<FunctionId>,
    computed: BTreeSet<Float>,
    /// The formats that its stores to global memory could have.
    storable: BTreeSet<Float>,
}

impl Survey {
    /// Of the kernel called `name`.
    pub fn of_kernel(program: &dyn Program, name: &str) -> Survey {
        let named = program.module().kernels().filter(|(_, kernel)| kernel.name == name);
        Survey::of(program, named.map(|(id, _)| id).collect())
    }

    /// The device functions to which any variable or kernel of a module may hold a pointer.
    pub fn pointer_targets(program: &dyn Program) -> Vec<FunctionId> {
        let module = program.module();
        let survey = Survey::of(program, module.kernels().map(|(id, _)| id).collect());
        let mut targets = survey.pointed_to;
        targets.extend(named_by_variables(program));
        targets.retain(|id| {
            let function = &module.functions[id.index()];
            function.kind == FunctionKind::Device && function.is_defined
        });
        targets.into_iter().collect()
    }

    /// Whether the code uses `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// The formats in which it may store results of floating-point arithmetic.
    pub(crate) fn floats(&self) -> Vec<Float> {
        self.computed.intersection(&self.storable).copied().collect()
    }

    fn of(program: &dyn Program, mut pending: Vec<FunctionId>) -> Survey {
        let (mut survey, mut seen) = (Survey::default(), BTreeSet::new());
        let functions = &program.module().functions;
        while let Some(id) = pending.pop() {
            let function = &functions[id.index()];
            if !seen.insert(id) {
                continue;
            }
            if !function.is_defined {
                survey.features.extend(feature_of_supplied(&function.name));
                continue;
            }
            // A body that does not parse never runs.
            let Ok(body) = program.body(id) else { continue };
            let called_by_pointer = survey.has(Feature::IndirectCall);
            for instruction in body.blocks.iter().flat_map(|block| &block.instructions) {
                survey.add(instruction, &mut pending);
            }
            if survey.has(Feature::IndirectCall) && !called_by_pointer {
                let all = (0..).map(FunctionId).zip(functions);
                let callable =
                    all.filter(|(_, it)| it.kind == FunctionKind::Device && it.is_defined);
                pending.extend(callable.map(|(id, _)| id));
            }
        }
        survey
    }

    fn add(&mut self, instruction: &Instruction, pending: &mut Vec<FunctionId>) {
        for source in &instruction.sources {
            match *source {
                Operand::Address(Symbol::Function(id), _) => {
                    self.pointed_to.insert(id);
                    pending.push(id);
                }
                Operand::Special(special) if varies_between_runs(special) => {
                    self.features.insert(Feature::Circumstances);
                }
                _ => {}
            }
        }
        match &instruction.op {
            Op::Call(call) => match call.callee {
                Callee::Direct(id) => pending.push(id),
                Callee::Indirect => _ = self.features.insert(Feature::IndirectCall),
            },
            Op::Compute(Compute::Float(_, mode)) => self.computed.extend(Float::of(mode.ty)),
            Op::Compute(Compute::Convert(it)) => {
                self.computed.extend(Float::of(it.to));
                let widens = (it.from, it.to) == (Type::F32, Type::F64);
                self.computed.extend(widens.then_some(Float::Widened));
            }
            Op::Store(access) => self.add_store(access),
            Op::Atomic(_, access) => {
                self.features.insert(Feature::Atomic);
                self.computed.extend(Float::of(access.ty));
                self.add_store(access);
            }
            Op::Matrix(MatrixOp::Store(_)) => self.storable.extend(Float::ALL),
            Op::Matrix(MatrixOp::Multiply(product) | MatrixOp::MultiplyShared { product, .. }) => {
                self.computed.extend(Float::of_matrix(product.d));
            }
            Op::Copy(CopyOp::Small { .. }) => {}
            Op::Copy(copy) => {
                self.features
                    .extend(matches!(copy, CopyOp::Tensor(_)).then_some(Feature::TensorMap));
                self.storable.extend(Float::ALL);
            }
            Op::Texture(_) => _ = self.features.insert(Feature::Texture),
            _ => {}
        }
    }

    /// Compilers often store a float, or several, as plain bits.
    fn add_store(&mut self, access: &Access) {
        if matches!(access.space, Space::Global | Space::Generic) {
            let fits = |float: &Float| match Float::of(access.ty) {
                Some(Float::F64) => float.bytes() == 8,
                Some(stated) => stated == *float,
                None => float.bytes() <= access.bytes() as usize,
            };
            self.storable.extend(Float::ALL.into_iter().filter(fits));
        }
    }
}

fn varies_between_runs(special: Special) -> bool {
    special.is_timer() || matches!(special, Special::GridId | Special::SmId | Special::WarpId)
}

/// What a call stands for, of a function that the device supplies.
fn feature_of_supplied(name: &str) -> Option<Feature> {
    match name {
        "malloc" | "free" | "__cuda_syscall_aligned_malloc" => Some(Feature::Heap),
        _ if name.starts_with("cuda") || name.starts_with("__cudaCDP") => {
            Some(Feature::DeviceRuntime)
        }
        _ => None,
    }
}

fn named_by_variables(program: &dyn Program) -> impl Iterator<Item = FunctionId> {
    let relocations = program.module().globals.iter().flat_map(|it| &it.initializer.relocations);
    relocations.filter_map(|it| if let Symbol::Function(id) = it.symbol { Some(id) } else { None })
}

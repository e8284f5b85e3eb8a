//! The machine operations for PTX's arithmetic: some fold into their users, some expand.
//!
//! The expansions have the lengths, pipelines and latencies that the microbenchmarks show.

use warplift_ir::{
    Compute, Conversion, FloatMode, FloatOp, Instruction, IntOp, Operand, ProductPart, Rounding,
    Type,
};

use super::class::Class::{self, *};
use super::graph::{Form, Producer, Value, union};
use super::select::Selector;
use crate::program::Effect;

/// Operations that each wait for the one before, and others that only take their turns.
struct Recipe {
    chain: &'static [Class],
    beside: &'static [Class],
}

const fn chain(chain: &'static [Class]) -> Recipe {
    Recipe { chain, beside: &[] }
}

// A correctly rounded result has a test and a branch for rare operands, and then a join.
const DIVIDE_F32: Recipe = Recipe {
    chain: &[Special, Fp32, Fp32, Fp32, Fp32, Fp32, Branch, Branch],
    beside: &[Special, Uniform],
};
const RECIPROCAL_F32: Recipe = Recipe {
    chain: &[Either, Integer, Integer, Branch, Special, Fp32, Fp32, Fp32, Branch, Branch],
    beside: &[],
};
const ROOT_F32: Recipe = Recipe {
    chain: &[Special, Fp32, Fp32, Fp32, Branch, Branch],
    beside: &[Either, Integer, Fp32, Uniform],
};
const DIVIDE_F64: Recipe = Recipe {
    chain: &[
        Special, Fp64, Fp64, Fp64, Fp64, Fp64, Fp64, Fp64, Fp64, Fp32, Integer, Branch, Branch,
    ],
    beside: &[Either, Integer, Uniform],
};
const ROOT_F64: Recipe = Recipe {
    chain: &[Special, Fp64, Fp64, Fp64, Fp64, Fp64, Fp64, Fp64, Branch, Branch],
    beside: &[Fp64, Either, Either, Either, Either, Integer, Integer, Uniform],
};

/// The part of an integer division that depends on the divisor alone.
const RECIPROCAL_32: Recipe = Recipe {
    chain: &[Special, Special, Either, Special, Either, Multiply, WideMultiply],
    beside: &[Either, Either],
};
const DIVIDE_32: Recipe = Recipe {
    chain: &[WideMultiply, Either, Multiply, Integer, Vote, Integer, Vote, Either],
    beside: &[Integer],
};
const STEP_64: Recipe = Recipe {
    chain: &[WideMultiply, Multiply, WideMultiply, Either, WideMultiply, Either, Integer, Either],
    beside: &[WideMultiply, WideMultiply, Multiply, Either, Either, Integer, Integer],
};

impl Selector<'_> {
    pub(super) fn compute(&mut self, op: Compute, it: &Instruction, sources: &[Value]) -> Value {
        if matches!(op, Compute::Float(_, FloatMode { ty: Type::F64, .. })) {
            // An instruction has room for only the upper half of a constant.
            let is_long =
                |source: &&Operand| self.facts.of(**source).bits.is_some_and(|it| it as u32 != 0);
            for _ in 0..2 * it.sources.iter().filter(is_long).count() {
                self.root(Uniform, Effect::None, Value::new());
            }
        }
        let first = self.graph.nodes.len();
        let result = match op {
            Compute::Move(_) | Compute::Unpack(Type::B64) | Compute::Pack(Type::B64) => {
                union(sources)
            }
            Compute::Pack(_) | Compute::Unpack(_) => {
                self.formed(Integer, Form::Sign, union(sources))
            }
            Compute::Select(ty) => self.halves(Integer, ty, union(sources)),
            Compute::Compare(comparison) => self.compare(comparison.ty, sources),
            Compute::Classify(..) => self.node(Integer, union(sources)),
            Compute::Int(op, ty) => self.integer(op, ty, it, sources),
            Compute::Float(op, mode) => self.float(op, mode, it, sources),
            Compute::Convert(conversion) => self.convert(conversion, union(sources)),
        };
        let is_uniform = self.facts.of(Operand::Reg(it.dests[0])).is_uniform;
        for node in &mut self.graph.nodes[first..] {
            if is_uniform && matches!(node.class, Integer | Either | Multiply | WideMultiply) {
                node.class = Uniform;
            }
        }
        result
    }

    fn formed(&mut self, class: Class, form: Form, inputs: Value) -> Value {
        let value = self.node(class, inputs);
        self.last().form = form;
        value
    }

    /// One operation, or two for the halves of a 64-bit type.
    fn halves(&mut self, class: Class, ty: Type, inputs: Value) -> Value {
        if ty.bits() == 64 {
            self.root(class, Effect::None, inputs.clone());
        }
        self.node(class, inputs)
    }

    fn expand(&mut self, recipe: &Recipe, inputs: Value) -> Value {
        recipe.beside.iter().for_each(|&class| _ = self.root(class, Effect::None, inputs.clone()));
        let mut value = inputs;
        for &class in recipe.chain {
            value = match class {
                Branch => {
                    self.wall(Branch, Effect::None, value.clone());
                    value
                }
                _ => self.node(class, value),
            };
        }
        value
    }

    /// What a value was made from, if one node of one of these forms made it.
    pub(super) fn unfold(&self, value: &Value, forms: &[Form]) -> Option<Value> {
        let [Producer::Node(node)] = value[..] else { return None };
        let node = &self.graph.nodes[node];
        forms.contains(&node.form).then(|| node.inputs.clone())
    }

    fn through(&self, sources: &[Value], forms: &[Form]) -> Value {
        let unfold = |value: &Value| self.unfold(value, forms).unwrap_or_else(|| value.clone());
        union(&sources.iter().map(unfold).collect::<Vec<_>>())
    }

    /// The inputs of an instruction that takes over the work of a source which nothing else reads.
    fn absorb(&self, it: &Instruction, sources: &[Value], forms: &[Form]) -> Option<Value> {
        let is_private = |at: &usize| {
            it.sources[*at].reg().is_some_and(|reg| self.facts.mentions(reg).reads == 1)
        };
        (0..sources.len()).filter(is_private).find_map(|at| self.absorb_at(at, sources, forms))
    }

    fn absorb_at(&self, at: usize, sources: &[Value], forms: &[Form]) -> Option<Value> {
        let mut sources = sources.to_vec();
        sources[at] = self.unfold(&sources[at], forms)?;
        Some(self.through(&sources, &[Form::Sign]))
    }

    fn compare(&mut self, ty: Type, sources: &[Value]) -> Value {
        let inputs = self.through(sources, if ty.is_float() { &[Form::Sign] } else { &[] });
        match ty {
            Type::F64 => self.formed(Fp64, Form::Comparison, inputs),
            _ if ty.bits() == 64 => {
                let low = self.node(Integer, inputs);
                self.formed(Integer, Form::Comparison, low)
            }
            _ => self.formed(Integer, Form::Comparison, inputs),
        }
    }

    fn integer(&mut self, op: IntOp, ty: Type, it: &Instruction, sources: &[Value]) -> Value {
        use IntOp::*;
        let (all, is_wide) = (union(sources), ty.bits() == 64);
        let constant = it.sources.get(1).and_then(|&source| self.facts.of(source).bits);
        let widened = self.unfold(&sources[0], &[Form::Widened]);
        match op {
            Add | Sub => self.add(ty, it, sources, constant.is_some()),
            Mul(ProductPart::Wide) if ty.bits() == 32 => {
                self.formed(WideMultiply, Form::WideScaled, all)
            }
            Shl | Mul(ProductPart::Low)
                if is_wide && constant.is_some() && (op == Shl || widened.is_some()) =>
            {
                self.formed(WideMultiply, Form::WideScaled, widened.unwrap_or(all))
            }
            Mul(ProductPart::High) | Mad(ProductPart::High) if is_wide => {
                self.expand(&STEP_64, all)
            }
            Mul(_) | Mad(_) if is_wide => self.expand(
                &Recipe { chain: &[Multiply, Multiply, Either], beside: &[WideMultiply] },
                all,
            ),
            Mul(ProductPart::High) | Mad(ProductPart::High | ProductPart::Wide) => {
                self.node(WideMultiply, all)
            }
            Mul(_) => self.formed(Multiply, Form::Scaled, all),
            Shl if constant.is_some() => self.formed(Either, Form::Scaled, all),
            Mad(_) | Mul24(_) | Mad24(_) | Dot4 { .. } | Dot2 { .. } => self.node(Multiply, all),
            Neg | Not if !is_wide => self.formed(Either, Form::Sign, all),
            And | Or | Xor if !is_wide => {
                let forms = if ty == Type::Pred { [Form::Comparison] } else { [Form::Logic] };
                match self.absorb(it, sources, &forms) {
                    Some(inputs) => self.node(Integer, inputs),
                    None => self.formed(Integer, Form::Logic, self.through(sources, &[Form::Sign])),
                }
            }
            Div | Rem => self.divide(ty, it, sources, constant),
            PopCount | Reverse | FindHighest { .. } => self.halves(Special, ty, all),
            LeadingZeros => self.expand(&chain(&[Special, Either]), all),
            Min | Max | Abs if is_wide => {
                self.expand(&Recipe { chain: &[Integer; 3], beside: &[Integer] }, all)
            }
            Extract | Insert => self.expand(&chain(&[Integer, Integer]), all),
            _ => self.halves(Integer, ty, all),
        }
    }

    fn add(&mut self, ty: Type, it: &Instruction, sources: &[Value], is_offset: bool) -> Value {
        let absorb_any = |forms| (0..2).find_map(|at| self.absorb_at(at, sources, forms));
        if is_offset {
            let base = self.unfold(&sources[0], &[Form::Offset]);
            let inputs = base.unwrap_or_else(|| sources[0].clone());
            if ty.bits() < 64 {
                return self
                    .fused_add(it, sources, &[Form::Sum])
                    .unwrap_or_else(|| self.formed(Either, Form::Offset, inputs));
            }
            // Its two halves stand as one node, so that an access can fold them both away.
            return self.formed(WideMultiply, Form::Offset, inputs);
        }
        if ty.bits() == 64 {
            return match absorb_any(&[Form::WideScaled, Form::Widened]) {
                Some(inputs) => self.node(WideMultiply, inputs),
                None => self.halves(Either, ty, union(sources)),
            };
        }
        self.fused_add(it, sources, &[Form::Sum, Form::Offset])
            .unwrap_or_else(|| self.formed(Either, Form::Sum, self.through(sources, &[Form::Sign])))
    }

    /// Both pipelines can scale and add, but only one adds three numbers.
    fn fused_add(&mut self, it: &Instruction, sources: &[Value], sums: &[Form]) -> Option<Value> {
        let scaled = self.absorb(it, sources, &[Form::Scaled]).map(|inputs| (Either, inputs));
        let (class, inputs) =
            scaled.or_else(|| Some((Integer, self.absorb(it, sources, sums)?)))?;
        Some(self.node(class, inputs))
    }

    fn divide(&mut self, ty: Type, it: &Instruction, sources: &[Value], by: Option<u64>) -> Value {
        let all = union(sources);
        if ty.bits() == 64 {
            let start = self.expand(&chain(&[Branch, Special, Special, Either, Special]), all);
            let steps = if by.is_some() { 1 } else { 5 };
            return (0..steps).fold(start, |value, _| self.expand(&STEP_64, value));
        }
        if by.is_some() {
            return self.expand(&chain(&[WideMultiply, Integer, Multiply]), all);
        }
        let divisor = it.sources[1].reg().map(|reg| self.facts.mentions(reg));
        let is_hoisted = self.extent.enclosing_loop.as_ref().is_some_and(|blocks| {
            divisor.is_none_or(|it| it.writes == 1 && !blocks.contains(&it.home))
        });
        let reciprocal = match self.reciprocals.get(&sources[1]) {
            _ if is_hoisted => Value::new(),
            Some(known) => known.clone(),
            None => self.expand(&RECIPROCAL_32, sources[1].clone()),
        };
        self.reciprocals.insert(sources[1].clone(), reciprocal.clone());
        let quotient = self.expand(&DIVIDE_32, union([&all, &reciprocal]));
        match ty.is_signed() {
            true => {
                self.expand(&Recipe { chain: &[Integer, Either], beside: &[Integer; 3] }, quotient)
            }
            false => quotient,
        }
    }

    fn float(
        &mut self,
        op: FloatOp,
        mode: FloatMode,
        it: &Instruction,
        sources: &[Value],
    ) -> Value {
        use FloatOp::*;
        let inputs = self.through(sources, &[Form::Sign]);
        let class = match mode.ty {
            Type::F32 => Fp32,
            Type::F64 => Fp64,
            _ => Fp16,
        };
        // Without `.ftz`, a subnormal operand is scaled up first and the result scaled back.
        let scales = class == Fp32 && !mode.flushes;
        let recipe = match (op, class) {
            (Neg | Abs, _) => return self.formed(class, Form::Sign, inputs),
            (Mul, _) => return self.formed(class, Form::Product, inputs),
            (Add | Sub, _) => {
                let fused = self.absorb(it, sources, &[Form::Product]);
                return self.node(class, fused.unwrap_or(inputs));
            }
            (Fma, _) => return self.node(class, inputs),
            (Min(_) | Max(_), Fp64) => {
                Recipe { chain: &[Fp64, Integer], beside: &[Integer, Either] }
            }
            (Min(_) | Max(_) | CopySign, _) => chain(&[Integer]),
            (Div | Rcp, Fp64) => DIVIDE_F64,
            (Sqrt | Rsqrt, Fp64) => ROOT_F64,
            (Div, _) => DIVIDE_F32,
            (Rcp, _) => RECIPROCAL_F32,
            (Sqrt, _) => ROOT_F32,
            (DivApprox, _) if scales => {
                Recipe { chain: &[Vote, Fp32, Special, Fp32], beside: &[Fp32] }
            }
            (DivApprox, _) => chain(&[Special, Fp32]),
            (Sin | Cos, _) => chain(&[Fp32, Special]),
            (Exp2, _) if scales => chain(&[Integer, Fp32, Special, Fp32]),
            (Rsqrt | RcpApprox | Log2, _) if scales => chain(&[Vote, Fp32, Special, Fp32]),
            (Rsqrt | RcpApprox | Log2 | Exp2 | Tanh, _) => chain(&[Special]),
        };
        self.expand(&recipe, inputs)
    }

    fn convert(&mut self, conversion: Conversion, inputs: Value) -> Value {
        let Conversion { to, from, rounding, to_whole, .. } = conversion;
        let class = match (from.is_integer(), to.is_integer()) {
            (true, true) if to.bits() == 64 && from.bits() < 64 => {
                return self.formed(Either, Form::Widened, inputs);
            }
            (true, true) if to.bits() <= from.bits() && to.bits() >= 32 => return inputs,
            (true, true) => return self.formed(Integer, Form::Sign, inputs),
            (true, false) if (from.bits(), to, rounding) == (32, Type::F32, Rounding::Nearest) => {
                Integer
            }
            (false, false) if to_whole || from == Type::F64 || to == Type::F64 => Special,
            (false, false) if from == to || from == Type::F16 => Fp32,
            (false, false) => Integer,
            _ => Special,
        };
        let inputs = self.through(&[inputs], &[Form::Sign]);
        self.node(class, inputs)
    }
}

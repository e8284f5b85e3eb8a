//! Makes an instruction from its PTX spelling, so that cases can be written as text.

use warplift_ir::*;

/// The instruction that `name` spells, such as `fma.rm.ftz.f32`.
pub fn compute(name: &str) -> Option<Compute> {
    let words = Words::new(name);
    let ty = *words.types.first()?;
    Some(match words.opcode {
        "cvt" => Compute::Convert(Conversion {
            to: ty,
            from: *words.types.get(1)?,
            rounding: words.rounding(),
            to_whole: ["rni", "rzi", "rmi", "rpi"].iter().any(|word| words.has(word)),
            flushes: words.has("ftz"),
            clamp: words.clamp(),
            stays_finite: words.has("satfinite"),
        }),
        "setp" => {
            use Relation::*;
            let all = [Eq, Ne, Lt, Le, Gt, Ge, Equ, Neu, Ltu, Leu, Gtu, Geu, Num, Nan];
            Compute::Compare(Comparison {
                relation: words.pick(&all)?,
                ty,
                flushes: words.has("ftz"),
            })
        }
        "testp" => {
            use FloatClass::*;
            let all = [Finite, Infinite, Number, NotANumber, Normal, Subnormal];
            Compute::Classify(words.pick(&all)?, ty)
        }
        _ if ty.is_float() => {
            let (rounding, clamp) = (words.rounding(), words.clamp());
            let mode = FloatMode { ty, rounding, flushes: words.has("ftz"), clamp };
            Compute::Float(words.float_op()?, mode)
        }
        _ => Compute::Int(words.int_op()?, ty),
    })
}

/// The update that `name` spells, such as `atom.shared.add.f32`.
pub fn atomic(name: &str) -> Option<(AtomicOp, Type, Space)> {
    use AtomicOp::*;
    let words = Words::new(name);
    let op = words.pick(&[Add, Min, Max, Inc, Dec, And, Or, Xor, Exch, Cas])?;
    let space = words.pick(&[Space::Global, Space::Shared])?;
    (words.opcode == "atom").then_some((op, *words.types.first()?, space))
}

struct Words<'a> {
    opcode: &'a str,
    modifiers: Vec<&'a str>,
    types: Vec<Type>,
}

fn named<T: Copy + std::fmt::Debug>(word: &str, choices: &[T]) -> Option<T> {
    choices.iter().copied().find(|choice| format!("{choice:?}").eq_ignore_ascii_case(word))
}

impl<'a> Words<'a> {
    fn new(name: &'a str) -> Words<'a> {
        use Type::*;
        let all = [
            B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, U16x2, S16x2, F16, F16x2, BF16,
            BF16x2, TF32, F32, F64, E4M3x2, E5M2x2,
        ];
        let mut modifiers: Vec<_> = name.split('.').collect();
        let opcode = modifiers.remove(0);
        let types = modifiers.iter().filter_map(|word| named(word, &all)).collect();
        Words { opcode, modifiers, types }
    }

    fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    fn pick<T: Copy + std::fmt::Debug>(&self, choices: &[T]) -> Option<T> {
        self.modifiers.iter().find_map(|word| named(word, choices))
    }

    fn rounding(&self) -> Rounding {
        match self.modifiers[0] {
            "rna" => Rounding::NearestAway,
            "rz" | "rzi" => Rounding::Zero,
            "rm" | "rmi" => Rounding::Down,
            "rp" | "rpi" => Rounding::Up,
            _ => Rounding::Nearest,
        }
    }

    fn clamp(&self) -> Clamp {
        match (self.has("sat"), self.has("relu")) {
            (true, _) => Clamp::Saturate,
            (_, true) => Clamp::Relu,
            _ => Clamp::None,
        }
    }

    fn float_op(&self) -> Option<FloatOp> {
        use FloatOp::*;
        let extremum =
            Extremum { propagates_nan: self.has("NaN"), xor_sign_abs: self.has("xorsign") };
        Some(match self.opcode {
            "div" if self.has("approx") => DivApprox,
            "rcp" if self.has("approx") => RcpApprox,
            "mad" => Fma,
            "lg2" => Log2,
            "ex2" => Exp2,
            "min" => Min(extremum),
            "max" => Max(extremum),
            opcode => named(
                opcode,
                &[Add, Sub, Mul, Fma, Div, Rcp, Sqrt, Rsqrt, Sin, Cos, Tanh, Abs, Neg, CopySign],
            )?,
        })
    }

    fn int_op(&self) -> Option<IntOp> {
        use IntOp::*;
        use PermuteMode::*;
        let (high, clamp) = (self.has("hi"), self.has("clamp"));
        let part = if high { ProductPart::High } else { ProductPart::Low };
        let signed_b = self.types.get(1) == Some(&Type::S32);
        Some(match self.opcode {
            "add" if self.has("sat") => AddSaturating,
            "sub" if self.has("sat") => SubSaturating,
            "mad" if self.has("sat") => MadHighSaturating,
            "mad24" if self.has("sat") => Mad24HighSaturating,
            "min" if self.has("relu") => MinRelu,
            "max" if self.has("relu") => MaxRelu,
            "mul" => Mul(part),
            "mad" => Mad(part),
            "mul24" => Mul24(part),
            "mad24" => Mad24(part),
            "dp4a" => Dot4 { signed_b },
            "dp2a" => Dot2 { signed_b, high },
            "popc" => PopCount,
            "clz" => LeadingZeros,
            "brev" => Reverse,
            "bfind" => FindHighest { as_shift: self.has("shiftamt") },
            "fns" => FindNth,
            "bfe" => Extract,
            "bfi" => Insert,
            "bmsk" => BitMask { clamp },
            "szext" => Extend { clamp },
            "prmt" => Permute(self.pick(&[F4e, B4e, Rc8, Ecl, Ecr, Rc16])),
            opcode => named(opcode, &[Add, Div, Rem, Min, Max, Sad])?,
        })
    }
}

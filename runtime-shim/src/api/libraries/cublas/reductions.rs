//! Level 1's functions that give one number.

use std::sync::OnceLock;

use warplift_blas::{Answer, Reduction};

use super::operands::PointerMode;
use super::prelude::*;

impl Blas {
    /// Gives a result of this call's element type. One for the host is waited for.
    fn reduce(self, reduction: Reduction, x: Matrix, result: Out<u8>) -> Result {
        ensure(!result.is_null(), "the place for the result is null")?;
        if self.pointer_mode == PointerMode::DEVICE {
            return self.submit(blas::reduce(reduction, x, Answer::Stored(self.cell(result))));
        }
        let answer = Arc::new(OnceLock::new());
        self.submit(blas::reduce(reduction, x, Answer::Returned(answer.clone())))?;
        self.call.stream(self.stream)?.synchronize()?;
        self.write_host(result, *answer.get().expect("the routine has run"))
    }

    /// The norm or the absolute sum, whichever the function's name says.
    fn measure(self, x: Matrix, result: Out<u8>) -> Result {
        let is_norm = self.call.name.contains("rm2");
        self.reduce(if is_norm { Reduction::Norm } else { Reduction::AbsoluteSum }, x, result)
    }

    fn locate(self, x: Matrix, result: Out<u8>) -> Result {
        let name = self.call.name;
        let reduction =
            if name.contains("amax") { Reduction::Largest } else { Reduction::Smallest };
        let index = if name.ends_with("_64") { Element::I64 } else { Element::I32 };
        self.of(index).reduce(reduction, x, result)
    }

    fn dot(self, x: Matrix, y: Matrix, result: Out<u8>) -> Result {
        let x = if self.call.name.contains("otc") { x.conjugated() } else { x };
        self.reduce(Reduction::Dot(y), x, result)
    }
}

#[stand_in("cublas{Sdot,Ddot,Cdotu,Zdotu,Cdotc,Zdotc}_v2{,_64}")]
fn dot(blas: Blas, n: Int, x: Operand, y: Operand, result: Out<u8>) -> Result {
    blas.dot(blas.sequence(x, n), blas.sequence(y, n), result)
}

#[stand_in("cublasDot{,c}Ex{,_64}")]
fn dot_typed(blas: Blas, n: Int, [x, y]: [TypedOperand; 2], out: Out<u8>, of: DataType) -> Result {
    blas.of(of.get()?).dot(blas.typed_sequence(x, n)?, blas.typed_sequence(y, n)?, out)
}

#[stand_in("cublas{S,D,Sc,Dz}{nrm2,asum}_v2{,_64}")]
fn measure(blas: Blas, n: Int, x: Operand, result: Out<u8>) -> Result {
    blas.real().measure(blas.forward_sequence(x, n), result)
}

#[stand_in("cublas{Nrm2,Asum}Ex{,_64}")]
fn measure_typed(blas: Blas, n: Int, x: TypedOperand, out: Out<u8>, of: DataType) -> Result {
    blas.of(of.get()?).measure(blas.typed_forward_sequence(x, n)?, out)
}

#[stand_in("cublasI{s,d,c,z}{amax,amin}_v2{,_64}")]
fn locate(blas: Blas, n: Int, x: Operand, result: Out<u8>) -> Result {
    blas.locate(blas.forward_sequence(x, n), result)
}

#[stand_in("cublasI{amax,amin}Ex{,_64}")]
fn locate_typed(blas: Blas, n: Int, x: TypedOperand, result: Out<u8>) -> Result {
    blas.locate(blas.typed_forward_sequence(x, n)?, result)
}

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
            let answer = Answer::Stored(self.sequence(result.as_input().address(), 1, 1));
            return self.submit(blas::reduce(reduction, x, answer));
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
fn dot(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    result: Out<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.dot(blas.sequence(x, n, incx), blas.sequence(y, n, incy), result)
}

#[stand_in("cublasDot{,c}Ex{,_64}")]
fn dot_typed(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    x_type: DataType,
    incx: Int,
    y: Address,
    y_type: DataType,
    incy: Int,
    result: Out<u8>,
    result_type: DataType,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let x = blas.of(x_type.get()?).sequence(x, n, incx);
    let y = blas.of(y_type.get()?).sequence(y, n, incy);
    blas.of(result_type.get()?).dot(x, y, result)
}

#[stand_in("cublas{S,D,Sc,Dz}{nrm2,asum}_v2{,_64}")]
fn measure(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    result: Out<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.real().measure(blas.forward_sequence(x, n, incx), result)
}

#[stand_in("cublas{Nrm2,Asum}Ex{,_64}")]
fn measure_typed(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    x_type: DataType,
    incx: Int,
    result: Out<u8>,
    result_type: DataType,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let x = blas.of(x_type.get()?).forward_sequence(x, n, incx);
    blas.of(result_type.get()?).measure(x, result)
}

#[stand_in("cublasI{s,d,c,z}{amax,amin}_v2{,_64}")]
fn locate(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    result: Out<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.locate(blas.forward_sequence(x, n, incx), result)
}

#[stand_in("cublasI{amax,amin}Ex{,_64}")]
fn locate_typed(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    x_type: DataType,
    incx: Int,
    result: Out<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.locate(blas.of(x_type.get()?).forward_sequence(x, n, incx), result)
}

//! The correctly rounded `.f32` and `.f64` instructions, in every direction.
//!
//! The host's own instructions do the work, under a control word that is set and restored inside
//! one block of assembly. Its flush-to-zero is the H100's `.ftz`: both flush a result that is
//! below the smallest normal after rounding with an unbounded exponent.

use std::arch::asm;

use warplift_ir::{Clamp, FloatMode, FloatOp, Rounding};

use super::element::{Element, Single};
use crate::lanes::{
    Function, LaneFunction, Lanes, LanesMut, WARP_SIZE, Word, host_is_supported, in_words,
};

pub(super) fn single(op: FloatOp, mode: FloatMode) -> Option<Function> {
    let repeated: Repeated<u32> = match op {
        FloatOp::Add => repeated!("vaddps ymm0, ymm1, ymm0"),
        FloatOp::Sub => repeated!("vsubps ymm0, ymm0, ymm1"),
        FloatOp::Mul => repeated!("vmulps ymm0, ymm1, ymm0"),
        FloatOp::Fma => repeated!("vfmadd213ps ymm0, ymm1, ymm2"),
        FloatOp::Div => repeated!("vdivps ymm0, ymm0, ymm1"),
        FloatOp::Rcp | FloatOp::RcpApprox => repeated!("vdivps ymm0, ymm1, ymm0"),
        FloatOp::Sqrt => repeated!("vsqrtps ymm0, ymm0"),
        _ => return None,
    };
    let finish: Finish<u32> = finish_singles;
    Rounded::boxed(op, mode, repeated, 1f32.to_bits(), Some(finish))
}

/// Of two NaNs, an H100's `add` and `mul` keep the second and the host's keep the first.
pub(super) fn double(op: FloatOp, mode: FloatMode) -> Option<Function> {
    let repeated: Repeated<u64> = match op {
        FloatOp::Add => repeated!("vaddpd ymm0, ymm1, ymm0"),
        FloatOp::Sub => repeated!("vsubpd ymm0, ymm0, ymm1"),
        FloatOp::Mul => repeated!("vmulpd ymm0, ymm1, ymm0"),
        FloatOp::Fma => repeated!("vfmadd213pd ymm0, ymm1, ymm2"),
        FloatOp::Div => repeated!("vdivpd ymm0, ymm0, ymm1"),
        FloatOp::Rcp => repeated!("vdivpd ymm0, ymm1, ymm0"),
        FloatOp::Sqrt => repeated!("vsqrtpd ymm0, ymm0"),
        _ => return None,
    };
    Rounded::boxed(op, mode, repeated, 1f64.to_bits(), None)
}

/// A value of the host's MXCSR register that masks every exception.
#[derive(Clone, Copy)]
struct Control(u32);

impl Control {
    const MASK_EXCEPTIONS: u32 = 0x1f80;
    /// An instruction that has to raise a flag is many times slower on some hosts.
    const RAISED_FLAGS: u32 = 0x3f;
    const FLUSH_OPERANDS_AND_RESULTS: u32 = 0x8040;

    fn new(mode: FloatMode) -> Option<Control> {
        let direction = match mode.rounding {
            Rounding::Nearest => 0,
            Rounding::Down => 1,
            Rounding::Up => 2,
            Rounding::Zero => 3,
            Rounding::NearestAway => return None,
        };
        let flush = if mode.flushes { Self::FLUSH_OPERANDS_AND_RESULTS } else { 0 };
        Some(Control(Self::MASK_EXCEPTIONS | Self::RAISED_FLAGS | direction << 13 | flush))
    }
}

/// Runs one instruction on each vector of three sources. Unsafe on a host without AVX2 and FMA.
type Repeated<W> = unsafe fn(Control, [&[W]; 3], &mut [W]);

/// Applies the rules that the host's instructions lack. Unsafe on a host without AVX2.
type Finish<W> = unsafe fn(&mut [W], Clamp);

const VECTOR_BYTES: usize = 32;

/// Makes a [`Repeated`] of an instruction on `ymm0` to `ymm2` that leaves its result in `ymm0`.
macro_rules! repeated {
    ($instruction:literal) => {{
        #[target_feature(enable = "avx2,fma")]
        fn run<W: Word>(control: Control, sources: [&[W]; 3], results: &mut [W]) {
            let bytes = size_of_val(results);
            assert!(bytes > 0 && bytes.is_multiple_of(VECTOR_BYTES));
            assert!(sources.iter().all(|source| source.len() == results.len()));
            let mut saved = 0u32;
            // SAFETY: the loop stays within the slices, which hold the same whole number of
            // vectors. MXCSR is restored before any Rust runs.
            unsafe {
                asm!(
                    "vstmxcsr [{saved}]",
                    "vldmxcsr [{control}]",
                    "2:",
                    "vmovups ymm0, [{first} + rax]",
                    "vmovups ymm1, [{second} + rax]",
                    "vmovups ymm2, [{third} + rax]",
                    $instruction,
                    "vmovups [{results} + rax], ymm0",
                    "sub rax, {step}",
                    "jae 2b",
                    "vldmxcsr [{saved}]",
                    "vzeroupper",
                    saved = in(reg) &raw mut saved,
                    control = in(reg) &raw const control.0,
                    first = in(reg) sources[0].as_ptr(),
                    second = in(reg) sources[1].as_ptr(),
                    third = in(reg) sources[2].as_ptr(),
                    results = in(reg) results.as_mut_ptr(),
                                        step = const VECTOR_BYTES,
                    inout("rax") bytes - VECTOR_BYTES => _,
                    clobber_abi("C"),
                    options(nostack),
                );
            }
        }
        run
    }};
}
use repeated;

#[target_feature(enable = "avx2")]
fn finish_singles(results: &mut [u32], clamp: Clamp) {
    for result in results {
        *result = Single::write(f32::from_bits(*result), false, clamp);
    }
}

struct Rounded<W> {
    repeated: Repeated<W>,
    control: Control,
    finish: Option<Finish<W>>,
    clamp: Clamp,
    arity: usize,
    /// Stands in for the operands past `arity`, which makes it the dividend of `rcp`.
    ones: [W; WARP_SIZE],
}

impl<W: Word> Rounded<W> {
    fn boxed(
        op: FloatOp,
        mode: FloatMode,
        repeated: Repeated<W>,
        one: W,
        finish: Option<Finish<W>>,
    ) -> Option<Function> {
        let arity = super::arity(op);
        let (control, ones) = (Control::new(mode)?, [one; WARP_SIZE]);
        let rounded = Rounded { repeated, control, finish, clamp: mode.clamp, arity, ones };
        host_is_supported().then(|| Box::new(rounded) as Function)
    }

    fn run(&self, sources: [&[W]; 3], results: &mut [W]) {
        // SAFETY: `boxed` checked the host's features.
        unsafe { (self.repeated)(self.control, sources, results) };
        if let Some(finish) = self.finish {
            // SAFETY: as above.
            unsafe { finish(results, self.clamp) };
        }
    }
}

impl<W: Word> LaneFunction for Rounded<W> {
    fn one(&self, sources: &[u64]) -> u64 {
        const LANES: usize = VECTOR_BYTES / size_of::<u32>();
        let mut columns = [[self.ones[0]; LANES]; 3];
        for (column, &source) in columns.iter_mut().zip(&sources[..self.arity]) {
            *column = [W::truncate(source); LANES];
        }
        let mut results = [W::default(); LANES];
        self.run(columns.each_ref().map(|column| &column[..]), &mut results);
        results[0].into()
    }

    fn warp(&self, sources: &[Lanes<'_>], result: LanesMut<'_>) {
        let ones = &self.ones[..];
        match self.arity {
            1 => in_words(sources, result, |[a], results| self.run([a, ones, ones], results)),
            2 => in_words(sources, result, |[a, b], results| self.run([a, b, ones], results)),
            _ => in_words(sources, result, |[a, b, c], results| self.run([a, b, c], results)),
        }
    }
}

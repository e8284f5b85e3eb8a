//! Fetches ahead for the warps that will run next.
//!
//! A warp that touches a dense row of memory is usually followed, a few warps or blocks later, by
//! one that touches the next. The processor cannot see that pattern through the warps in between.

use std::arch::naked_asm;

use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::function::Function;

const LINE_BYTES: i64 = 64;

/// How many rows ahead to fetch, counting a row as at least a line.
const DISTANCE: i64 = 4;

/// Cranelift has no prefetch instruction. This touches no register, so a call to it saves none.
#[unsafe(naked)]
extern "C" fn prefetch<const LINES: i64>(row: u64) {
    naked_asm!(
        ".set line, 0",
        ".rept {lines}",
        "prefetcht0 [rdi + {ahead} + {line_bytes} * line]",
        ".set line, line + 1",
        ".endr",
        "ret",
        lines = const LINES,
        ahead = const DISTANCE * LINES * LINE_BYTES,
        line_bytes = const LINE_BYTES,
    )
}

/// Emits a prefetch beyond a row of `bytes` bytes, if that is a size that a warp reads whole.
pub(super) fn beyond(f: &mut Function<'_>, row: Value, bytes: i64) {
    let routine: extern "C" fn(u64) = match bytes {
        32 | 64 => prefetch::<1>,
        128 => prefetch::<2>,
        256 => prefetch::<4>,
        512 => prefetch::<8>,
        _ => return,
    };
    let routine = f.b.ins().iconst(types::I64, routine as usize as i64);
    f.b.ins().call_indirect(f.gentle_signature, routine, &[row]);
}

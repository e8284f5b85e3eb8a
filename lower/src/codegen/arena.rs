//! Checks that global addresses lie in mapped pages.
//!
//! A frame's header remembers the run of pages that its warp last looked up, and nearly every
//! address is in that. Any other goes to a function that keeps every register, so that the rare
//! path costs the usual one nothing.

use std::mem::offset_of;
use std::sync::LazyLock;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, Signature, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::Draft;
use super::function::{CHECKED, Function};
use super::native::{CompileError, Native, isa};
use crate::PAGE_BYTES;
use crate::frame::{Header, Place};

/// What a recent run leaves out at its end, so that a span as long as this needs only one test.
const MARGIN_BYTES: i64 = 4096;

/// Addresses from which [`MARGIN_BYTES`] are legal to touch.
#[derive(Clone, Copy)]
pub(super) struct RecentRun {
    pub start: Value,
    pub bytes: Value,
}

impl RecentRun {
    pub fn load(f: &mut Function<'_>) -> RecentRun {
        let start = f.field(offset_of!(Header, recent_start));
        RecentRun { start, bytes: f.field(offset_of!(Header, recent_bytes)) }
    }

    /// Goes to `refusal` unless `length` bytes at `first` are mapped.
    pub fn guard(self, f: &mut Function<'_>, first: Value, length: i64, refusal: ir::Block) {
        let (doubt, checked) = (f.b.create_block(), f.b.create_block());
        let distance = f.b.ins().isub(first, self.start);
        let last = (length > MARGIN_BYTES).then(|| f.add_constant(distance, length - MARGIN_BYTES));
        for distance in [distance].into_iter().chain(last) {
            let is_beyond = f.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, distance, self.bytes);
            f.branch_off(is_beyond, doubt);
        }
        f.b.ins().jump(checked, &[]);
        f.b.switch_to_block(doubt);
        look_up(f, first, length, checked, refusal);
        f.b.switch_to_block(checked);
    }
}

/// Ends a cold block, by going to `checked` if `length` bytes at `first` are mapped.
pub(super) fn look_up(
    f: &mut Function<'_>,
    first: Value,
    length: i64,
    checked: ir::Block,
    refusal: ir::Block,
) {
    f.b.set_cold_block(f.b.current_block().expect("it is in a block"));
    let callee = f.b.ins().iconst(types::I64, f.look_up_address as i64);
    let length = f.b.ins().iconst(types::I64, length);
    f.b.ins().call_indirect(f.look_up_signature, callee, &[f.frame, first, length]);
    let is_mapped = f.load(types::I32, Place::Frame(offset_of!(Header, is_mapped) as u32));
    f.b.ins().brif(is_mapped, checked, &[], refusal, &[]);
}

/// The look-up takes a frame, an address and a length. Its convention has no results, so it answers
/// in the header.
pub(super) fn signature() -> Signature {
    let mut signature = Signature::new(CallConv::PreserveAll);
    signature.params.extend([AbiParam::new(types::I64); 3]);
    signature
}

/// The address of the function that looks a span up in the memory map.
pub(super) fn look_up_function() -> Result<usize, CompileError> {
    static FUNCTION: LazyLock<Result<Native, CompileError>> = LazyLock::new(compile_look_up);
    FUNCTION.as_ref().map(Native::address).map_err(Clone::clone)
}

fn compile_look_up() -> Result<Native, CompileError> {
    let mut function = ir::Function::with_name_signature(Default::default(), signature());
    let mut context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut function, &mut context);
    let block = b.create_block();
    b.append_block_params_for_function_params(block);
    b.switch_to_block(block);
    let &[frame, first, length] = b.block_params(block) else { unreachable!() };
    let [arena, last_page, starts, ends] = [
        offset_of!(Header, arena_start),
        offset_of!(Header, last_page),
        offset_of!(Header, run_starts),
        offset_of!(Header, run_ends),
    ]
    .map(|field| b.ins().load(types::I64, CHECKED, frame, field as i32));

    let offset = b.ins().isub(first, arena);
    let page = b.ins().ushr_imm_u(offset, i64::from(PAGE_BYTES.ilog2()));
    let page = b.ins().umin(page, last_page);
    let entry = b.ins().ishl_imm_u(page, 3);
    let [end, start] = [ends, starts].map(|table| {
        let entry = b.ins().iadd(table, entry);
        b.ins().load(types::I64, CHECKED, entry, 0)
    });
    let (is_in_run, room) =
        (b.ins().icmp(IntCC::UnsignedLessThan, offset, end), b.ins().isub(end, offset));
    let fits = b.ins().icmp(IntCC::UnsignedLessThanOrEqual, length, room);
    let is_mapped = b.ins().band(is_in_run, fits);
    let is_mapped = b.ins().uextend(types::I32, is_mapped);

    // An unmapped page has an end of zero, and leaves the recent run empty.
    let (bytes, none) = (b.ins().isub(end, start), b.ins().iconst(types::I64, 0));
    let bytes = b.ins().iadd_imm_s(bytes, -MARGIN_BYTES);
    for (value, field) in [
        (is_mapped, offset_of!(Header, is_mapped)),
        (b.ins().iadd(arena, start), offset_of!(Header, recent_start)),
        (b.ins().smax(bytes, none), offset_of!(Header, recent_bytes)),
    ] {
        b.ins().store(CHECKED, value, frame, field as i32);
    }
    b.ins().return_(&[]);
    b.seal_all_blocks();
    b.finalize(isa()?.frontend_config());
    Draft { function, routines: Vec::new(), referenced: Vec::new() }.finish()
}

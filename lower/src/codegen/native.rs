//! Finished machine code, and how it is entered and left.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use parking_lot::Mutex;
use warplift_ir::BlockId;

use super::Draft;
use super::vector::Routine;
use crate::analysis::Point;
use crate::helpers::Context;

const ROUTINE_ALIGNMENT: u64 = 32;

#[derive(Clone, Debug, thiserror::Error)]
#[error("Cranelift refused the generated code: {0}")]
pub(crate) struct CompileError(String);

pub(super) fn refused(error: impl std::fmt::Debug) -> CompileError {
    CompileError(format!("{error:?}"))
}

/// Why generated code returned. The lanes that were running are in the frame's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// A step or a solo region has run.
    Done,
    /// Every lane has exited or is at a `__syncthreads()`, as the header's `resume` says.
    Parked,
    /// With every lane at a block that is any other barrier.
    Barrier(BlockId),
    /// At the end of a block whose branch divides a converged warp.
    Split(BlockId),
    /// At the start of a loop's head, with no budget left.
    Tired(BlockId),
    /// At the start of a loop's head, with so few lanes that they should run solo.
    Sparse(BlockId),
    /// At the start of a block whose assumptions do not hold, unless a helper has set a fault.
    Refused(BlockId),
    /// At the end of a block that ends in a fault.
    Fault(BlockId),
    /// At the start of a block that a timing model is not ready for.
    Paused(BlockId),
}

impl Exit {
    const TAG_BITS: u32 = 4;

    pub(super) fn encode(self) -> u32 {
        let (tag, block) = match self {
            Exit::Done => (0, BlockId(0)),
            Exit::Barrier(block) => (1, block),
            Exit::Split(block) => (2, block),
            Exit::Tired(block) => (3, block),
            Exit::Refused(block) => (4, block),
            Exit::Fault(block) => (5, block),
            Exit::Sparse(block) => (6, block),
            Exit::Parked => (7, BlockId(0)),
            Exit::Paused(block) => (8, block),
        };
        block.0 << Self::TAG_BITS | tag
    }

    #[inline(always)]
    fn decode(code: u32) -> Exit {
        let block = BlockId(code >> Self::TAG_BITS);
        match code % (1 << Self::TAG_BITS) {
            0 => Exit::Done,
            7 => Exit::Parked,
            tag => Self::decode_rare(tag, block),
        }
    }

    /// Apart, so that the common exits are two comparisons and not a jump table.
    #[cold]
    #[inline(never)]
    fn decode_rare(tag: u32, block: BlockId) -> Exit {
        match tag {
            1 => Exit::Barrier(block),
            2 => Exit::Split(block),
            3 => Exit::Tired(block),
            4 => Exit::Refused(block),
            5 => Exit::Fault(block),
            6 => Exit::Sparse(block),
            _ => Exit::Paused(block),
        }
    }
}

/// A position in a function's table of entries.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Resume(pub(super) u32);

impl Resume {
    /// Past the table's end, where a warp only parks again.
    pub const EXITED: Resume = Resume(u32::MAX);

    #[inline(always)]
    pub fn at(point: Point) -> Resume {
        match point {
            Point::Start(block) => Resume(2 * block.0),
            Point::End(block) => Resume::after(block),
        }
    }

    #[inline(always)]
    pub fn after(block: BlockId) -> Resume {
        Resume(2 * block.0 + 1)
    }

    #[inline(always)]
    pub fn block(self) -> Option<BlockId> {
        (self != Resume::EXITED).then_some(BlockId(self.0 / 2))
    }
}

type Address = unsafe extern "C" fn(*mut u8, *mut u8, *mut Context<'_>, Resume) -> u64;

/// The signature of generated code: frame, scratch, context and entry index, giving an exit below
/// the first thread of the warp that made it.
pub(super) fn signature() -> Signature {
    let mut signature = Signature::new(CallConv::SystemV);
    signature.params.extend([types::I64, types::I64, types::I64, types::I32].map(AbiParam::new));
    signature.returns.push(AbiParam::new(types::I64));
    signature
}

pub(super) fn isa() -> Result<OwnedTargetIsa, CompileError> {
    static ISA: LazyLock<Result<OwnedTargetIsa, CompileError>> = LazyLock::new(|| {
        let mut flags = settings::builder();
        let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
        // The optimiser takes longer than it saves.
        for (name, value) in
            [("opt_level", "none"), ("unwind_info", "false"), ("enable_verifier", verifies)]
        {
            flags.set(name, value).map_err(refused)?;
        }
        cranelift_native::builder()
            .map_err(refused)?
            .finish(settings::Flags::new(flags))
            .map_err(refused)
    });
    ISA.clone()
}

/// A compiled function, with the helpers and tables whose addresses it holds.
pub(crate) struct Native {
    entry: Entry,
    module: ManuallyDrop<Mutex<JITModule>>,
    _referenced: Vec<Box<dyn Any + Send + Sync>>,
}

impl Native {
    pub(super) fn new(
        Draft { function, routines, mut referenced }: Draft,
    ) -> Result<Native, CompileError> {
        let mut module = JITModule::new(JITBuilder::with_isa(isa()?, default_libcall_names()));
        // They are declared first and in order, so each gets the number by which it is called.
        for Routine { code, constants } in routines {
            let id = module.declare_anonymous_function(&Signature::new(CallConv::SystemV));
            module
                .define_function_bytes(id.map_err(refused)?, ROUTINE_ALIGNMENT, &code, &[])
                .map_err(refused)?;
            referenced.push(Box::new(constants));
        }
        let id = module.declare_anonymous_function(&function.signature).map_err(refused)?;
        let mut context = cranelift_codegen::Context::for_function(function);
        module.define_function(id, &mut context).map_err(refused)?;
        module.finalize_definitions().map_err(refused)?;
        // SAFETY: any function that Rust enters has the `signature()` that `Address` describes.
        let entry =
            unsafe { std::mem::transmute::<*const u8, Address>(module.get_finalized_function(id)) };
        Ok(Native {
            entry: Entry(entry),
            module: ManuallyDrop::new(Mutex::new(module)),
            _referenced: referenced,
        })
    }

    pub(super) fn address(&self) -> usize {
        self.entry.0 as usize
    }

    pub(crate) fn entry(&self) -> Entry {
        self.entry
    }
}

/// The way into a [`Native`].
#[derive(Clone, Copy)]
pub(crate) struct Entry(Address);

impl Entry {
    /// Runs the code from `point`.
    ///
    /// # Safety
    ///
    /// The code must not have been dropped. The context's frame must have the layout that it was
    /// compiled for, and a header bound to the context's memory map. So must any that it links to.
    #[inline(always)]
    pub(crate) unsafe fn run(self, cx: &mut Context<'_>, point: Point) -> Exit {
        // SAFETY: the caller's promise.
        unsafe { self.resume(cx, Resume::at(point)).0 }
    }

    /// Also gives the first thread of the last warp that ran.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[inline(always)]
    pub(crate) unsafe fn resume(self, cx: &mut Context<'_>, at: Resume) -> (Exit, u32) {
        let (frame, scratch) = (cx.registers.frame.as_mut_ptr(), cx.registers.scratch.as_mut_ptr());
        // SAFETY: the code keeps to those frames, the scratch memory and checked device addresses.
        let code = unsafe { self.0(frame, scratch, cx, at) };
        (Exit::decode(code as u32), (code >> 32) as u32)
    }
}

impl PartialEq for Entry {
    #[inline(always)]
    fn eq(&self, other: &Entry) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        // SAFETY: no one runs an entry of dropped code, and the module is not used again.
        unsafe { ManuallyDrop::take(&mut self.module).into_inner().free_memory() };
    }
}

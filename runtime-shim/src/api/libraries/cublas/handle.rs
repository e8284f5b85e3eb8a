//! Handles and their settings.

use parking_lot::Mutex;
use warplift_blas::Routine;
use warplift_device::Id;

use super::super::super::stream::StreamHandle;
use super::operands::PointerMode;
use super::prelude::*;

pub(super) type BlasHandle = Handle<Arc<Mutex<Settings>>>;

pub(super) static HANDLES: Table<Arc<Mutex<Settings>>> = Table::new();

/// The low bits of `cublasMath_t` choose one mode, and the rest are flags.
const MATH_MODE_BITS: u32 = 7;
const TF32_MATH: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    stream: StreamHandle,
    pointer_mode: PointerMode,
    math_mode: u32,
    atomics_mode: u32,
    multiprocessors: i32,
}

/// A call with its handle's settings.
#[derive(Clone, Copy)]
pub(super) struct Blas {
    pub call: Call,
    pub stream: StreamHandle,
    pub pointer_mode: PointerMode,
    pub allows_tf32: bool,
    /// The type of the operands, which the function's name gives unless an argument does.
    pub element: Element,
}

impl Blas {
    pub fn open(call: Call, handle: BlasHandle) -> Result<Blas> {
        let Settings { stream, pointer_mode, math_mode, .. } = *HANDLES.get(handle)?.lock();
        let element = match call.name.trim_start_matches("cublas").as_bytes() {
            [b'D', b'z', ..] | [b'Z', ..] | [b'I', b'z', ..] => Element::C64,
            [b'S', b'c', b'n' | b'a', b'r' | b's', ..] | [b'C', ..] | [b'I', b'c', ..] => {
                Element::C32
            }
            [b'D', ..] | [b'I', b'd', ..] => Element::F64,
            [b'H', ..] => Element::F16,
            _ => Element::F32,
        };
        let allows_tf32 = math_mode & MATH_MODE_BITS == TF32_MATH;
        Ok(Blas { call, stream, pointer_mode, allows_tf32, element })
    }

    /// The same, for operands of another type.
    pub fn of(self, element: Element) -> Blas {
        Blas { element, ..self }
    }

    /// The same, for real operands of the same precision.
    pub fn real(self) -> Blas {
        self.of(self.element.real())
    }

    pub fn submit(self, routine: Routine) -> Result {
        super::submit(self.call, self.stream, routine)
    }

    pub fn multiply(self, product: Product) -> Result {
        self.submit(Product { allows_tf32: self.allows_tf32, ..product }.into_routine())
    }
}

fn change(handle: BlasHandle, change: impl FnOnce(&mut Settings)) -> Result {
    HANDLES.get(handle).map(|settings| change(&mut settings.lock()))
}

fn settings(handle: BlasHandle) -> Result<Settings> {
    Ok(*HANDLES.get(handle)?.lock())
}

/// A handle of cuBLAS serves cuBLASLt too, and PyTorch relies on that.
#[stand_in("cublasCreate_v2", "cublasLtCreate")]
fn create(call: Call, out: Out<BlasHandle>) -> Result {
    call.context()?;
    let settings = Settings {
        stream: Handle::NULL,
        pointer_mode: PointerMode::HOST,
        math_mode: 0,
        atomics_mode: 0,
        multiprocessors: 0,
    };
    out.set_with(|| Ok(HANDLES.insert(Id::fresh(), Arc::new(Mutex::new(settings)))))
}

#[stand_in("cublasDestroy_v2", "cublasLtDestroy")]
fn destroy(_: Call, handle: BlasHandle) -> Result {
    HANDLES.remove(handle).map(drop)
}

#[stand_in("cublasSetStream_v2")]
fn set_stream(_: Call, handle: BlasHandle, stream: StreamHandle) -> Result {
    change(handle, |settings| settings.stream = stream)
}

#[stand_in("cublasGetStream_v2")]
fn stream(_: Call, handle: BlasHandle, out: Out<StreamHandle>) -> Result {
    out.set(settings(handle)?.stream)
}

#[stand_in("cublasSetPointerMode_v2")]
fn set_pointer_mode(_: Call, handle: BlasHandle, mode: PointerMode) -> Result {
    ensure([PointerMode::HOST, PointerMode::DEVICE].contains(&mode), "there is no such mode")?;
    change(handle, |settings| settings.pointer_mode = mode)
}

#[stand_in("cublasGetPointerMode_v2")]
fn pointer_mode(_: Call, handle: BlasHandle, out: Out<PointerMode>) -> Result {
    out.set(settings(handle)?.pointer_mode)
}

#[stand_in("cublasSetMathMode")]
fn set_math_mode(_: Call, handle: BlasHandle, mode: u32) -> Result {
    known_flags(mode, 0x1f)?;
    change(handle, |settings| settings.math_mode = mode)
}

#[stand_in("cublasGetMathMode")]
fn math_mode(_: Call, handle: BlasHandle, out: Out<u32>) -> Result {
    out.set(settings(handle)?.math_mode)
}

#[stand_in("cublasSetAtomicsMode")]
fn set_atomics_mode(_: Call, handle: BlasHandle, mode: u32) -> Result {
    known_flags(mode, 1)?;
    change(handle, |settings| settings.atomics_mode = mode)
}

#[stand_in("cublasGetAtomicsMode")]
fn atomics_mode(_: Call, handle: BlasHandle, out: Out<u32>) -> Result {
    out.set(settings(handle)?.atomics_mode)
}

#[stand_in("cublasSetSmCountTarget")]
fn set_multiprocessors(_: Call, handle: BlasHandle, count: i32) -> Result {
    size(count.into())?;
    change(handle, |settings| settings.multiprocessors = count)
}

#[stand_in("cublasGetSmCountTarget")]
fn multiprocessors(_: Call, handle: BlasHandle, out: Out<i32>) -> Result {
    out.set(settings(handle)?.multiprocessors)
}

/// No routine here needs a workspace.
#[stand_in("cublasSetWorkspace_v2")]
fn set_workspace(_: Call, handle: BlasHandle, workspace: Address) -> Result {
    settings(handle)?;
    ensure(workspace.0.is_multiple_of(256), "the workspace is not aligned to 256 bytes")
}

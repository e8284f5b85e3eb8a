//! A kernel of a loaded module.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use warplift_ir::{Diagnostic, DiagnosticKind, Function, FunctionId, Program};

use crate::codegen::CompileError;
use crate::flat::Flat;
use crate::{Code, Stage};

/// A module whose variables have been given device memory.
pub struct Image {
    /// Its declarations and code.
    pub program: Arc<dyn Program>,
    /// For each global: the address of a `.global`, or the offset in the bank of a `.const`.
    pub addresses: Vec<u64>,
    /// Where the `.const` variables lie.
    pub constant_bank: Range<u64>,
}

/// The value of a pointer to a function. It is no address: no load can read it.
pub fn function_address(function: FunctionId) -> u64 {
    (u64::from(function.0) + 1) << 8
}

fn is_x86_64_v3() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("f16c")
}

/// A kernel in which everything is supported, with its code for each block size used so far.
pub struct Kernel {
    image: Arc<Image>,
    entry: FunctionId,
    flat: Arc<Flat>,
    codes: Mutex<Vec<Arc<Code>>>,
}

impl Kernel {
    /// Parses all that a kernel can reach. Nothing is compiled until a warp needs it.
    pub fn new(image: Arc<Image>, entry: FunctionId) -> Result<Kernel, Diagnostic> {
        if !is_x86_64_v3() {
            let location = image.program.module().functions[entry.index()].location;
            let message = "warplift needs a processor with AVX2, FMA, BMI2 and F16C (x86-64-v3)";
            return Err(image.program.diagnose(
                DiagnosticKind::Unsupported,
                location,
                message.into(),
            ));
        }
        let flat = Arc::new(Flat::new(&image, entry)?);
        Ok(Kernel { image, entry, flat, codes: Mutex::default() })
    }

    /// The module that holds it.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// Its declaration.
    pub fn function(&self) -> &Function {
        &self.image.program.module().functions[self.entry.index()]
    }

    /// The size of its `.shared` variables and those of its callees.
    pub fn static_shared_bytes(&self) -> u32 {
        self.flat.memory.static_shared_bytes
    }

    /// The size of a thread's `.local` variables, without any stack for recursion.
    pub fn local_bytes(&self) -> u32 {
        self.flat.memory.local_bytes
    }

    /// Its code for blocks of a size, which must have 1 to 1,024 threads.
    pub fn code(&self, block: [u32; 3]) -> Arc<Code> {
        let mut codes = self.codes.lock();
        codes.iter().find(|code| code.block() == block).cloned().unwrap_or_else(|| {
            codes.push_mut(Arc::new(Code::new(self.flat.clone(), block))).clone()
        })
    }

    /// Compiles both whole versions for blocks of a size now, instead of on first use.
    pub fn compile(&self, block: [u32; 3]) -> Result<(), Diagnostic> {
        self.code(block).compile().map_err(|error| self.diagnose(error))
    }

    /// Its text at a stage of compilation for blocks of a size.
    pub fn listing(&self, block: [u32; 3], stage: Stage) -> Result<String, Diagnostic> {
        self.code(block).listing(stage).map_err(|error| self.diagnose(&error))
    }

    /// How many instructions its IR has, with its callees'.
    pub fn instructions(&self) -> usize {
        self.flat.blocks.iter().map(|block| block.insts.len()).sum()
    }

    fn diagnose(&self, error: &CompileError) -> Diagnostic {
        let location = self.function().location;
        self.image.program.diagnose(DiagnosticKind::Unsupported, location, error.to_string())
    }
}

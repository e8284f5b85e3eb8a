//! A kernel of a loaded module.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use warplift_events::Listing;
use warplift_events::check::{Outline, Variable};
use warplift_ir::{Diagnostic, DiagnosticKind, Function, FunctionId, Program};

use crate::codegen::CompileError;
use crate::flat::{Action, Flat, RESERVED_SHARED_BYTES};
use crate::{Code, Stage, SystemCall, Watch};

/// `cudaLimitStackSize`, until a program sets it.
const DEFAULT_STACK_LIMIT: u32 = 1024;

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
///
/// The high half tells modules apart, whose constant banks start at least 512 bytes apart.
pub fn function_address(constant_bank: &Range<u64>, function: FunctionId) -> u64 {
    1 << 63 | constant_bank.start >> 9 << 32 | (u64::from(function.0) + 1) << 4
}

fn is_x86_64_v3() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("f16c")
}

/// The inverse of [`function_address`]. The module need not have such a function.
pub fn function_at(constant_bank: &Range<u64>, address: u64) -> Option<FunctionId> {
    let function = FunctionId((address as u32 >> 4).checked_sub(1)?);
    (function_address(constant_bank, function) == address).then_some(function)
}

/// A kernel in which everything is supported, with its code for each block size used so far.
pub struct Kernel {
    image: Arc<Image>,
    entry: FunctionId,
    flat: Arc<Flat>,
    codes: Mutex<Vec<Arc<Code>>>,
    calls_runtime: bool,
    stack_limit: u32,
    /// The same kernel for the latest larger limit.
    deeper: Mutex<Option<Arc<Kernel>>>,
    /// The copies of it that report what they do.
    watched: Mutex<Vec<Arc<Kernel>>>,
    listing: OnceLock<Arc<Listing>>,
    outline: OnceLock<Arc<Outline>>,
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
        Kernel::flatten(image, entry, DEFAULT_STACK_LIMIT, None)
    }

    fn flatten(
        image: Arc<Image>,
        entry: FunctionId,
        stack_limit: u32,
        watch: Option<Watch>,
    ) -> Result<Kernel, Diagnostic> {
        let flat = Arc::new(Flat::new(&image, entry, stack_limit, watch)?);
        let calls_runtime = (flat.blocks.iter().flat_map(|block| &block.insts))
            .any(|inst| matches!(inst.action, Action::System(SystemCall::Runtime(_))));
        let (codes, deeper, watched, listing, outline) = Default::default();
        Ok(Kernel {
            image,
            entry,
            flat,
            codes,
            calls_runtime,
            stack_limit,
            deeper,
            watched,
            listing,
            outline,
        })
    }

    /// The kernel with room for all that fits in a GPU's stack of `limit` bytes a thread.
    pub fn with_stack(self: &Arc<Self>, limit: u32) -> Result<Arc<Kernel>, Diagnostic> {
        if limit <= self.stack_limit || !self.flat.memory.has_stack() {
            return Ok(self.clone());
        }
        let mut deeper = self.deeper.lock();
        let kernel = match deeper.take().filter(|kernel| kernel.stack_limit == limit) {
            Some(kernel) => kernel,
            None => {
                Arc::new(Kernel::flatten(self.image.clone(), self.entry, limit, self.flat.watch)?)
            }
        };
        Ok(deeper.insert(kernel).clone())
    }

    /// A copy of the kernel that reports what it does.
    pub fn watched(&self, watch: Watch) -> Result<Arc<Kernel>, Diagnostic> {
        let mut copies = self.watched.lock();
        if let Some(copy) = copies.iter().find(|copy| copy.flat.watch == Some(watch)) {
            return Ok(copy.clone());
        }
        let copy = Kernel::flatten(self.image.clone(), self.entry, self.stack_limit, Some(watch))?;
        Ok(copies.push_mut(Arc::new(copy)).clone())
    }

    /// The blocks and instructions to which its events refer.
    pub fn event_listing(&self) -> &Arc<Listing> {
        self.listing.get_or_init(|| Arc::new(self.flat.export(&*self.image.program)))
    }

    /// The instructions and variables to which its events refer, if it is checked.
    pub fn outline(&self) -> &Arc<Outline> {
        self.outline.get_or_init(|| {
            let memory = &self.flat.memory;
            let range = memory.local_bytes.into()..memory.thread_bytes.into();
            let stack = memory.has_stack().then(|| Variable { name: "stack".to_owned(), range });
            Arc::new(Outline {
                name: self.function().name.clone(),
                program: self.image.program.clone(),
                sites: self.flat.sites.clone(),
                reserved_shared_bytes: RESERVED_SHARED_BYTES.into(),
                shared: memory.gaps.shared.clone(),
                dynamic_shared_start: memory.dynamic_shared_start.into(),
                local: memory.gaps.local.iter().cloned().chain(stack).collect(),
            })
        })
    }

    /// Whether it makes any [`RuntimeCall`](crate::RuntimeCall).
    pub fn calls_runtime(&self) -> bool {
        self.calls_runtime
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

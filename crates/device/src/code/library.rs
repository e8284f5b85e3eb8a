//! Code that belongs to no context.

use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_gpu::Gpu;
use warplift_ir::FunctionId;

use super::function::Settings;
use super::variables::ManagedVariables;
use crate::{Code, Context, DeviceId, Error, Function, Id, Result};

type Loader = Box<dyn Fn(&Gpu) -> Result<Code> + Send + Sync>;

/// Code that each context loads for itself when it first uses it.
pub struct Library {
    id: Id,
    loader: Loader,
    contents: OnceLock<Result<Contents>>,
    /// What is set for each kernel in every context of a device.
    settings: Mutex<FxHashMap<(FunctionId, DeviceId), Arc<Settings>>>,
    pub(super) managed: ManagedVariables,
}

pub(super) struct Contents {
    pub code: Code,
    pub kernels: Arc<FxHashMap<String, FunctionId>>,
}

impl Library {
    /// A library of code that is already read.
    pub fn new(code: Code) -> Arc<Library> {
        Library::deferred(move |_| Ok(code.clone()))
    }

    /// A library whose code is read on first use. Until then it needs no device.
    pub fn deferred(loader: impl Fn(&Gpu) -> Result<Code> + Send + Sync + 'static) -> Arc<Library> {
        Arc::new(Library {
            id: Id::fresh(),
            loader: Box::new(loader),
            contents: OnceLock::new(),
            settings: Mutex::default(),
            managed: ManagedVariables::default(),
        })
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The names of its kernels, in the order of the PTX.
    pub fn kernel_names(&self, gpu: &Gpu) -> Result<Vec<CString>> {
        let kernels = self.contents(gpu)?.code.program.module().kernels();
        Ok(kernels.map(|(_, kernel)| c_name(&kernel.name)).collect())
    }

    /// Fails unless it has a kernel of this name.
    pub fn check_has_kernel(&self, gpu: &Gpu, name: &CStr) -> Result<()> {
        let name = name.to_string_lossy();
        let is_there = self.contents(gpu)?.kernels.contains_key(&*name);
        if is_there { Ok(()) } else { Err(Error::NotFound(name.into_owned())) }
    }

    pub(crate) fn code(&self, gpu: &Gpu) -> Result<&Code> {
        Ok(&self.contents(gpu)?.code)
    }

    pub(super) fn contents(&self, gpu: &Gpu) -> Result<&Contents> {
        let contents = self.contents.get_or_init(|| {
            let code = (self.loader)(gpu)?;
            let kernels =
                code.program.module().kernels().map(|(id, kernel)| (kernel.name.clone(), id));
            Ok(Contents { kernels: Arc::new(kernels.collect()), code })
        });
        contents.as_ref().map_err(Error::clone)
    }

    pub(super) fn settings(&self, kernel: FunctionId, device: DeviceId) -> Arc<Settings> {
        self.settings.lock().entry((kernel, device)).or_default().clone()
    }
}

pub(super) fn c_name(name: &str) -> CString {
    CString::new(name).expect("a PTX identifier has no NUL")
}

/// The name of a kernel in a library, which stands for that kernel in whichever context is used.
pub struct LibraryKernel {
    id: Id,
    library: Arc<Library>,
    name: CString,
    /// The function that it stood for last, which spares most launches two look-ups.
    latest: Mutex<Weak<Function>>,
}

impl LibraryKernel {
    /// Names a kernel, without reading the library to see whether it is there.
    pub fn new(library: Arc<Library>, name: &CStr) -> Arc<LibraryKernel> {
        let (id, name) = (Id::fresh(), name.to_owned());
        Arc::new(LibraryKernel { id, library, name, latest: Mutex::default() })
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its library.
    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    /// Its name in the PTX.
    pub fn name(&self) -> &CStr {
        &self.name
    }

    /// The kernel in `context`.
    pub fn function(&self, context: &Context) -> Result<Arc<Function>> {
        let mut latest = self.latest.lock();
        if let Some(function) = latest.upgrade().filter(|last| last.context() == context.id()) {
            return Ok(function);
        }
        let function = context.module(&self.library)?.function(&self.name)?;
        *latest = Arc::downgrade(&function);
        Ok(function)
    }
}

//! Loaded code, and launches.

use std::ffi::CString;
use std::fmt::{self, Debug};
use std::sync::Arc;

use bytemuck::Pod;
use warplift_device::{
    self as device, Code, Function, KernelLaunch, Library, Scope, Setting, Shape, Work,
};

use crate::session::Session;
use crate::{Buffer, Error};

/// PTX that is loaded on a [`Gpu`](crate::Gpu), with its own copy of its variables.
pub struct Module {
    module: Arc<device::Module>,
    names: Vec<CString>,
    session: Arc<Session>,
}

impl Module {
    pub(crate) fn load(session: &Arc<Session>, image: &[u8]) -> device::Result<Module> {
        let library = Library::new(Code::read(session.gpu(), "the module", image)?);
        let (names, module) =
            (library.kernel_names(session.gpu())?, session.context.module(&library)?);
        Ok(Module { module, names, session: session.clone() })
    }

    /// The kernel of this name in the PTX, which is mangled unless it was declared `extern "C"`.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let found = self.names.iter().find(|known| known.as_bytes() == name.as_bytes());
        let found = found.ok_or_else(|| {
            Error::new(format_args!("the module has no kernel {name:?}, only {:?}", self.names))
        })?;
        let function = self.module.function(found).map_err(Error::of_device)?;
        function.load().map_err(Error::of_device)?;
        Ok(Kernel { function, shared_bytes: 0, session: self.session.clone() })
    }
}

impl Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Module").field(&self.names).finish()
    }
}

/// One kernel of a [`Module`].
pub struct Kernel {
    function: Arc<Function>,
    shared_bytes: u32,
    session: Arc<Session>,
}

impl Kernel {
    /// Gives each of its blocks this much dynamic shared memory, up to all that the GPU allows.
    pub fn with_shared_bytes(self, shared_bytes: u32) -> Kernel {
        Kernel { shared_bytes, ..self }
    }

    /// Runs it to its end. `grid` counts blocks and `block` threads, in one to three dimensions.
    pub fn launch<const G: usize, const B: usize>(
        &self,
        grid: [u32; G],
        block: [u32; B],
        arguments: &[&dyn Argument],
    ) -> Result<(), Error> {
        let shape = Shape::new(sides(grid), sides(block), self.shared_bytes.into());
        let launch = self.params(arguments).and_then(|params| self.prepare(shape, params));
        let launch = launch.map_err(|reason| {
            Error::new(format_args!("cannot launch {:?}: {reason}", self.function.name()))
        })?;
        self.session.finish(Work::Kernel(launch)).map_err(Error::of_device)
    }

    fn prepare(&self, shape: Shape, params: Vec<u8>) -> Result<KernelLaunch, String> {
        let (gpu, setting) = (self.session.gpu(), Setting::MaxDynamicSharedBytes);
        let allowed =
            self.function.get(gpu, Scope::Function, setting).map_err(|it| it.to_string())?;
        let wanted = self.shared_bytes.try_into().unwrap_or(i32::MAX);
        if wanted > allowed && self.function.set(gpu, Scope::Function, setting, wanted).is_err() {
            return Err(format!("{} bytes of shared memory do not fit", self.shared_bytes));
        }
        KernelLaunch::new(gpu, self.function.clone(), shape, params).map_err(|it| it.to_string())
    }

    /// Lays the arguments out as the kernel's declaration says.
    fn params(&self, arguments: &[&dyn Argument]) -> Result<Vec<u8>, String> {
        let declaration = self.function.declaration();
        let (wanted, given) = (declaration.params.len(), arguments.len());
        if wanted != given {
            return Err(format!("it has {wanted} parameters, and was given {given} arguments"));
        }
        let mut params = Vec::new();
        for (index, (argument, range)) in
            arguments.iter().zip(declaration.param_ranges()).enumerate()
        {
            let bytes = argument.bytes();
            let (wanted, given) = (range.end - range.start, bytes.len() as u64);
            if wanted != given {
                return Err(format!(
                    "parameter {index} has {wanted} bytes, and its argument {given}"
                ));
            }
            params.resize(range.start as usize, 0);
            params.extend(bytes);
        }
        Ok(params)
    }
}

impl Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.function.name()).finish()
    }
}

fn sides<const N: usize>(given: [u32; N]) -> [u32; 3] {
    const { assert!(1 <= N && N <= 3, "a grid or a block has one to three sides") };
    std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1))
}

/// What a kernel can be given: a [`Buffer`] for a pointer, or any [`Pod`] value of the right size.
pub trait Argument: sealed::Bytes {}

impl<T: Pod> Argument for T {}
impl<T: Pod> Argument for Buffer<T> {}

mod sealed {
    use super::{Buffer, Pod};

    pub trait Bytes {
        fn bytes(&self) -> Vec<u8>;
    }

    impl<T: Pod> Bytes for T {
        fn bytes(&self) -> Vec<u8> {
            bytemuck::bytes_of(self).to_vec()
        }
    }

    impl<T: Pod> Bytes for Buffer<T> {
        fn bytes(&self) -> Vec<u8> {
            self.address().bytes()
        }
    }
}

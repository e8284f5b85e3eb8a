//! Where all else comes from.

use std::fmt::{self, Debug};
use std::sync::Arc;

use bytemuck::Pod;
use warplift_gpu::DEFAULT_GPU;

use crate::session::Session;
use crate::{Buffer, Error, Module};

/// A GPU with memory of its own, which no other one's kernels can reach or spoil.
///
/// It lasts until it and all that came from it are dropped. Once one of its kernels has faulted,
/// every use of it gives that fault, as on hardware.
pub struct Gpu {
    session: Arc<Session>,
}

impl Gpu {
    /// An H100.
    pub fn new() -> Result<Gpu, Error> {
        Gpu::named(DEFAULT_GPU)
    }

    /// One of the models that `warplift gpus` lists, such as `"a100"`.
    pub fn named(name: &str) -> Result<Gpu, Error> {
        let all = warplift_gpu::Gpu::built_in();
        let gpu = all.iter().find(|gpu| gpu.provenance.source == name).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|gpu| &*gpu.provenance.source).collect();
            Error::new(format_args!("there is no GPU called {name:?}, only {}", names.join(", ")))
        })?;
        Ok(Gpu { session: Arc::new(Session::start(gpu).map_err(Error::of_device)?) })
    }

    /// Checks and loads PTX, as text or in a fat binary. A kernel is compiled when it first runs.
    pub fn load(&self, ptx: impl AsRef<[u8]>) -> Result<Module, Error> {
        Module::load(&self.session, ptx.as_ref()).map_err(Error::of_device)
    }

    /// Copies `values` to new device memory.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>, Error> {
        Buffer::upload(&self.session, values).map_err(Error::of_device)
    }
}

impl Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.session.gpu().name).finish()
    }
}

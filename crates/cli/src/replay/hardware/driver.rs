//! What a replay asks of NVIDIA's driver. Every type here is that of `cuda.h`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use warplift_capture::Launch;
use warplift_ir::Function;

use crate::driver::{self, Handle, call};
use crate::replay::SHIM_ENTRY;

const NOT_FOUND: c_int = 500;

/// `CUmemLocation` of the first device.
const ON_DEVICE: [u32; 2] = [1, 0];

/// `CUmemAllocationProp`.
#[repr(C)]
struct Properties {
    kind: u32,
    sharing: u32,
    location: [u32; 2],
    rest: [u64; 2],
}

/// `CUlaunchAttribute`.
#[repr(C)]
struct Attribute {
    id: u64,
    value: [u32; 16],
}

/// `CUlaunchConfig`.
#[repr(C)]
struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// The first GPU.
pub(super) struct Driver(&'static Library);

impl Driver {
    pub fn open() -> Result<Driver> {
        // SAFETY: the driver is made to be loaded so. It starts threads, so it is never unloaded.
        let library = unsafe { Library::new("libcuda.so.1") };
        let library = Box::leak(Box::new(library.context("cannot load NVIDIA's driver")?));
        // SAFETY: the symbol is not used.
        let is_ours = unsafe { library.get::<*const ()>(SHIM_ENTRY) }.is_ok();
        ensure!(!is_ours, "the driver here is warplift's; leave `warplift run` or `warplift env`");
        driver::start(library).map(|()| Driver(library))
    }

    pub fn name(&self) -> Result<String> {
        driver::device_name(self.0)
    }

    /// Reserves exactly these addresses, for as long as the process lasts.
    pub fn reserve(&self, wanted: u64, bytes: u64) -> Result<()> {
        let mut granted = 0;
        // SAFETY: the result is written to the variable.
        unsafe {
            call!(self.0, cuMemAddressReserve(
                &mut granted => *mut u64, bytes => u64, 0 => u64, wanted => u64, 0 => u64
            ));
            if granted != wanted {
                call!(self.0, cuMemAddressFree(granted => u64, bytes => u64));
                bail!("the driver does not grant the address {wanted:#x}");
            }
        }
        Ok(())
    }

    /// Puts memory of the device at addresses that are reserved.
    pub fn map(&self, pages: &Range<u64>) -> Result<()> {
        const PINNED: u32 = 1;
        const READ_WRITE: u32 = 3;
        let (wanted, bytes) = (pages.start, pages.end - pages.start);
        let properties = Properties { kind: PINNED, sharing: 0, location: ON_DEVICE, rest: [0; 2] };
        let (access, mut memory) = ([ON_DEVICE[0], ON_DEVICE[1], READ_WRITE], 0);
        // SAFETY: `access` has the layout of `CUmemAccessDesc`.
        unsafe {
            call!(self.0, cuMemCreate(
                &mut memory => *mut u64, bytes => u64, &properties => *const Properties, 0 => u64
            ));
            call!(self.0, cuMemMap(wanted => u64, bytes => u64, 0 => u64, memory => u64, 0 => u64));
            call!(self.0, cuMemRelease(memory => u64));
            call!(self.0, cuMemSetAccess(
                wanted => u64, bytes => u64, access.as_ptr() => *const u32, 1 => u64
            ));
        }
        Ok(())
    }

    pub fn unmap(&self, pages: &Range<u64>) -> Result<()> {
        let (start, bytes) = (pages.start, pages.end - pages.start);
        // SAFETY: it does not touch the host's memory.
        unsafe { call!(self.0, cuMemUnmap(start => u64, bytes => u64)) };
        Ok(())
    }

    pub fn read(&self, from: u64, bytes: &mut [u8]) -> Result<()> {
        let (to, length) = (bytes.as_mut_ptr(), bytes.len());
        // SAFETY: the host's side is one slice.
        unsafe { call!(self.0, cuMemcpyDtoH_v2(to => *mut u8, from => u64, length => usize)) };
        Ok(())
    }

    pub fn write(&self, to: u64, bytes: &[u8]) -> Result<()> {
        let (from, length) = (bytes.as_ptr(), bytes.len());
        // SAFETY: the host's side is one slice.
        unsafe { call!(self.0, cuMemcpyHtoD_v2(to => u64, from => *const u8, length => usize)) };
        Ok(())
    }

    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        // SAFETY: both sides are the device's.
        unsafe { call!(self.0, cuMemcpyDtoD_v2(to => u64, from => u64, bytes => u64)) };
        Ok(())
    }

    /// Compiles and links pieces of PTX. The module lasts as long as the process.
    pub fn load(&self, units: &[CString]) -> Result<Handle> {
        const ERROR_LOG_AND_ITS_SIZE: [u32; 2] = [5, 6];
        const PTX: u32 = 1;
        let mut log = vec![0u8; 4096];
        let mut values = [log.as_mut_ptr() as u64, log.len() as u64 - 1];
        let (options, values) = (ERROR_LOG_AND_ITS_SIZE.as_ptr(), values.as_mut_ptr());
        let (mut link, mut image, mut bytes, mut module) = (null_mut(), null(), 0, null_mut());
        // SAFETY: the options, the log and the texts outlive the link, and the image its loading.
        let mut load = || unsafe {
            if let [only] = units {
                call!(self.0, cuModuleLoadDataEx(
                    &mut module => *mut Handle, only.as_ptr() => *const c_char,
                    2 => u32, options => *const u32, values => *mut u64
                ));
                return Ok(module);
            }
            call!(self.0, cuLinkCreate_v2(
                2 => u32, options => *const u32, values => *mut u64, &mut link => *mut Handle
            ));
            for unit in units {
                call!(self.0, cuLinkAddData_v2(
                    link => Handle, PTX => u32, unit.as_ptr() => *const c_char,
                    unit.count_bytes() + 1 => usize, c"unit".as_ptr() => *const c_char,
                    0 => u32, null() => *const u32, null_mut() => *mut u64
                ));
            }
            call!(self.0, cuLinkComplete(
                link => Handle, &mut image => *mut *const c_void, &mut bytes => *mut usize
            ));
            call!(self.0, cuModuleLoadData(&mut module => *mut Handle, image => *const c_void));
            call!(self.0, cuLinkDestroy(link => Handle));
            anyhow::Ok(module)
        };
        let module = load();
        let log = CStr::from_bytes_until_nul(&log)?.to_string_lossy();
        module.map_err(|error| anyhow::anyhow!("{error} {}", log.trim()))
    }

    /// Where a variable is, unless the compiler has dropped it or keeps it private.
    pub fn variable(&self, module: Handle, name: &str) -> Result<Option<u64>> {
        type Find = unsafe extern "C" fn(*mut u64, *mut usize, Handle, *const c_char) -> c_int;
        const FUNCTION: &str = "cuModuleGetGlobal_v2";
        let (name, mut address, mut bytes) = (CString::new(name)?, 0, 0);
        // SAFETY: the results are written to the two variables.
        match unsafe {
            self.0.get::<Find>(FUNCTION)?(&mut address, &mut bytes, module, name.as_ptr())
        } {
            NOT_FOUND => Ok(None),
            status => driver::check(self.0, FUNCTION, status).map(|()| Some(address)),
        }
    }

    /// Queues a launch, with these bytes as its parameters.
    pub fn launch(
        &self,
        module: Handle,
        kernel: &Function,
        launch: &Launch,
        parameters: &[u8],
    ) -> Result<()> {
        const STACK_LIMIT: u32 = 0;
        const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
        const SHARED_CARVEOUT: u32 = 9;
        const LARGE_CLUSTERS: u32 = 14;
        const COOPERATIVE: u64 = 2;
        const CLUSTER_SIZE: u64 = 4;
        let Launch { grid, block, cluster, dynamic_shared_bytes: shared_bytes, .. } = *launch;
        let settings = [
            Some((MAX_DYNAMIC_SHARED_BYTES, shared_bytes.cast_signed())),
            Some((SHARED_CARVEOUT, launch.shared_carveout)),
            cluster.map(|_| (LARGE_CLUSTERS, 1)),
        ];
        let attribute = |id, words: &[u32]| Attribute {
            id,
            value: std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)),
        };
        let mut attributes = Vec::from_iter(cluster.map(|it| attribute(CLUSTER_SIZE, &it)));
        attributes.extend(launch.is_cooperative.then(|| attribute(COOPERATIVE, &[1])));
        let (attribute_count, attributes) = (attributes.len() as u32, attributes.as_ptr());
        let configuration = Configuration {
            grid,
            block,
            shared_bytes,
            stream: null_mut(),
            attributes,
            attribute_count,
        };
        // The driver's own layout differs for a parameter that is aligned to more than 16 bytes.
        ensure!(
            parameters.len() as u64 == kernel.param_bytes(),
            "its parameters have the wrong size"
        );
        let starts = kernel.param_ranges().map(|range| parameters[range.start as usize..].as_ptr());
        let starts: Vec<*const u8> = starts.collect();
        let (name, mut function) = (CString::new(&*launch.kernel)?, null_mut());
        // SAFETY: all that is pointed to outlives the calls, and each parameter has its size.
        unsafe {
            call!(self.0, cuCtxSetLimit(STACK_LIMIT => u32, launch.limits.stack_bytes => u64));
            call!(self.0, cuModuleGetFunction(
                &mut function => *mut Handle, module => Handle, name.as_ptr() => *const c_char
            ));
            for (setting, value) in settings.into_iter().flatten() {
                call!(self.0, cuFuncSetAttribute(function => Handle, setting => u32, value => i32));
            }
            call!(self.0, cuLaunchKernelEx(
                &configuration => *const Configuration, function => Handle,
                starts.as_ptr() => *const *const u8, null() => *const Handle
            ));
        }
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it has no parameters.
        unsafe { call!(self.0, cuCtxSynchronize()) };
        Ok(())
    }
}

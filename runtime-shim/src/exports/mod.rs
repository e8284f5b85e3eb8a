//! The list of every entry point, which the linker gathers from where each is defined.

#[cfg(test)]
mod coverage;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use linkme::distributed_slice;

/// One exported symbol.
pub(crate) struct EntryPoint {
    pub name: &'static str,
    pub function: *const (),
    #[cfg(test)]
    pub module: &'static str,
}

// SAFETY: the pointer is only ever handed out as a number.
unsafe impl Sync for EntryPoint {}

/// The entry points that do their work.
#[distributed_slice]
pub(crate) static IMPLEMENTED: [EntryPoint];

/// The entry points that only say that they are not supported.
#[distributed_slice]
pub(crate) static UNSUPPORTED: [EntryPoint];

/// The functions of NVIDIA's libraries that we supply.
#[distributed_slice]
pub(crate) static STAND_INS: [EntryPoint];

/// Adds an exported function to one of the lists.
macro_rules! list {
    ($function:ident, $list:ident) => {
        const _: () = {
            #[linkme::distributed_slice($crate::exports::$list)]
            static ENTRY: $crate::exports::EntryPoint = $crate::exports::EntryPoint {
                name: stringify!($function),
                function: $function as *const (),
                #[cfg(test)]
                module: module_path!(),
            };
        };
    };
}
pub(crate) use list;

/// A function whose signature changed between CUDA 12 and 13 is defined twice, with `_cuda12` and
/// `_cuda13` in its name. This gives both the plain name, under the symbol version that each
/// release's programs ask for.
macro_rules! changed_in_13 {
    ($($name:ident $(+ $suffix:ident)?),* $(,)?) => {
        $(
            changed_in_13!(@both $name, "");
            $(changed_in_13!(@both $name, stringify!($suffix));)?
        )*
    };
    (@both $name:ident, $suffix:expr) => {
        changed_in_13!(@one $name, $suffix, "_cuda12", "@libcudart.so.12");
        changed_in_13!(@one $name, $suffix, "_cuda13", "@@libcudart.so.13");
    };
    (@one $name:ident, $suffix:expr, $release:literal, $version:literal) => {
        // Only the shared library is linked with the versions' definitions.
        #[cfg(not(test))]
        std::arch::global_asm!(concat!(
            ".globl \"", stringify!($name), $suffix, $version, "\"\n",
            ".type \"", stringify!($name), $suffix, $version, "\", @function\n",
            "\"", stringify!($name), $suffix, $version, "\": jmp ",
            stringify!($name), $release, $suffix,
        ));
    };
}

changed_in_13! {
    cudaGraphAddDependencies,
    cudaGraphAddNode,
    cudaGraphGetEdges,
    cudaGraphNodeGetDependencies,
    cudaGraphNodeGetDependentNodes,
    cudaGraphRemoveDependencies,
    cudaMemAdvise,
    cudaMemcpyBatchAsync + _ptsz,
    cudaMemPrefetchAsync + _ptsz,
    cudaStreamGetCaptureInfo + _ptsz,
    cudaStreamUpdateCaptureDependencies + _ptsz,
}

/// The address of what `name` means to a program that CUDA 13 built.
pub(crate) fn address_of(name: &str) -> Option<usize> {
    address_in_release(13, name)
}

/// The address of what `name` means to a program that CUDA 12 or 13 built.
pub(crate) fn address_in_release(release: u32, name: &str) -> Option<usize> {
    static BY_NAME: LazyLock<BTreeMap<&str, usize>> = LazyLock::new(|| {
        let entries = IMPLEMENTED.iter().chain(UNSUPPORTED.iter());
        entries.map(|entry| (entry.name, entry.function as usize)).collect()
    });
    let (stem, suffix) = name.split_at(name.find("_ptsz").unwrap_or(name.len()));
    BY_NAME.get(name).or_else(|| BY_NAME.get(&*format!("{stem}_cuda{release}{suffix}"))).copied()
}

//! What we know of frameworks and of NVIDIA's libraries, by the names of their files.

use std::path::Path;

use warplift_fatbin::Fatbin;
use warplift_gpu::Gpu;

use super::loaded::{LoadedObject, Snapshot, stem_of};
use super::symbols;
use crate::console::warn;

/// What takes the PTX of a framework that was built for the latest GPUs.
const LATEST_GPU: &str = "rtx5090";
const LATEST_ARCHITECTURE: u32 = 120;

const PYTORCH: &str = "libtorch_cuda";

/// The libraries that have no stand-in, by how the names of their files begin.
const MISSING: [(&str, &str); 13] = [
    ("libcudnn", "cuDNN"),
    ("libcudss", "cuDSS"),
    ("libcufft", "cuFFT"),
    ("libcufile", "cuFile"),
    ("libcurand", "cuRAND"),
    ("libcusolver", "cuSOLVER"),
    ("libcusparseLt", "cuSPARSELt"),
    ("libcusparse", "cuSPARSE"),
    ("libcutensor", "cuTENSOR"),
    ("libnccl", "NCCL"),
    ("libnpp", "NPP"),
    ("libnvinfer", "TensorRT"),
    ("libnvjpeg", "nvJPEG"),
];

/// The name of the library of NVIDIA's that `object` is, if we lack it.
pub(super) fn missing_library(object: &LoadedObject) -> Option<&'static str> {
    let stem = object.stem();
    MISSING.iter().find(|(start, _)| stem.starts_with(start)).map(|&(_, name)| name)
}

/// The GPU that a loaded framework needs, if its PTX is too new for the default. Says so.
///
/// PyTorch decides before CuPy, because it picks its kernels by the device that it is told of.
pub(crate) fn gpu_for_frameworks() -> Option<&'static str> {
    let objects = Snapshot::take().objects;
    let is_pytorch: fn(&LoadedObject) -> bool = |object| object.stem() == PYTORCH;
    let is_cupy: fn(&LoadedObject) -> bool = |object| object.is_under("cupy");
    for (framework, is_its) in [("PyTorch", is_pytorch), ("CuPy", is_cupy)] {
        for file in objects.iter().filter(|object| is_its(object)).filter_map(LoadedObject::open) {
            let first = symbols::section(&file, ".nv_fatbin").map(Fatbin::parse);
            let Some(Ok(first)) = first else { continue };
            if first.check_has_ptx_for(Gpu::h100().architecture()).is_ok() {
                return None;
            }
            if has_any_ptx(&first) {
                warn(&format_args!(
                    "running as --gpu {LATEST_GPU}, because this {framework}'s kernels are PTX \
                     for that GPU"
                ));
                return Some(LATEST_GPU);
            }
        }
    }
    None
}

/// What to say if `images`, from the file at `path`, are kernels of a PyTorch that has no PTX.
pub(crate) fn pytorch_without_ptx(path: &str, images: &[&[u8]]) -> Option<&'static str> {
    let is_bare = |image: &&[u8]| Fatbin::parse(image).is_ok_and(|it| !has_any_ptx(&it));
    (stem_of(Path::new(path)).starts_with(PYTORCH) && images.iter().all(is_bare)).then_some(
        "this PyTorch has no PTX, so its own kernels cannot run; the builds on PyPI have none. \
         Install conda-forge's: CONDA_OVERRIDE_CUDA=12.9 conda create -n torch -c conda-forge \
         'pytorch=2.5.1=cuda126*'",
    )
}

fn has_any_ptx(fatbin: &Fatbin) -> bool {
    [Gpu::h100().architecture(), LATEST_ARCHITECTURE]
        .into_iter()
        .any(|architecture| fatbin.check_has_ptx_for(architecture).is_ok())
}

//! The variables that Python's CUDA packages need.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::environment::{Variable, list};
use crate::shim::{Shim, cache_folder};

/// What compiles or tunes kernels and keeps the result. Ours is PTX where a GPU's is machine code,
/// and was tuned on a processor, so neither may find the other's.
const CACHES: [(&str, &str); 5] = [
    ("CUPY_CACHE_DIR", "cupy"),
    ("NUMBA_CACHE_DIR", "numba"),
    ("PYTORCH_KERNEL_CACHE_PATH", "pytorch"),
    ("TORCHINDUCTOR_CACHE_DIR", "inductor"),
    ("TRITON_CACHE_DIR", "triton"),
];

/// The last part of the path of each of those caches.
const OWN_FOLDER: &str = "warplift";

pub fn variables(shim: &Shim) -> Result<Vec<Variable>> {
    let theirs = list("PYTHONPATH", b":").into_iter().filter(|path| !Shim::is_python_folder(path));
    let mut variables = vec![
        ("PYTHONPATH", env::join_paths([shim.python_folder()].into_iter().chain(theirs))?),
        ("TRITON_LIBCUDA_PATH", shim.folder().into()),
        // Spares NVRTC the making of machine code.
        ("CUPY_COMPILE_WITH_PTX", "1".into()),
    ];
    // A cubin keeps its PTX only as line information. Some releases take any value for "yes".
    if env::var_os("TRITON_DISABLE_LINE_INFO").is_some() {
        variables.push(("TRITON_DISABLE_LINE_INFO", "".into()));
    }
    for (name, client) in CACHES {
        let folder = match env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from) {
            Some(chosen) if chosen.ends_with(OWN_FOLDER) => chosen,
            Some(chosen) => chosen.join(OWN_FOLDER),
            None => {
                let folder = cache_folder()?.join(client).join(OWN_FOLDER);
                // PyTorch does not make the folder that it is given.
                fs::create_dir_all(&folder)
                    .with_context(|| format!("cannot create {}", folder.display()))?;
                folder
            }
        };
        variables.push((name, folder.into()));
    }
    Ok(variables)
}

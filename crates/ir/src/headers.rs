//! Tells the headers of CUDA and of the system from a program's own files.

const FOLDERS: &[&str] =
    &["c++/", "cccl/", "cooperative_groups", "crt/", "cub/", "cuda/", "nv/", "thrust/"];

/// How the names of the toolkit's other headers that have code in them start.
const STEMS: &[&str] = &[
    "cuda_awbarrier",
    "cuda_bf16",
    "cuda_device_runtime",
    "cuda_fp",
    "cuda_pipeline",
    "cuda_runtime",
    "curand",
    "device_atomic_functions",
    "device_double_functions",
    "device_functions",
    "sm_",
    "surface_",
    "texture_",
    "vector_functions",
];

/// Whether a path is of such a header, whose lines mean less to a user than the line that called it.
pub fn is_system_header(path: &str) -> bool {
    // NVRTC names the headers that it carries with no folder at all.
    let name = path.rsplit_once("/include/").map_or(path, |(_, name)| name);
    let is_header = name.ends_with(".h") || name.ends_with(".hpp");
    path.starts_with("/usr/include/")
        || (name != path && FOLDERS.iter().any(|folder| name.starts_with(folder)))
        || (is_header && STEMS.iter().any(|stem| name.starts_with(stem)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_toolkit_and_the_system_have_system_headers() {
        for (path, expected) in [
            ("/usr/local/cuda/targets/x86_64-linux/include/sm_60_atomic_functions.hpp", true),
            ("/opt/cuda/include/cccl/cuda/std/atomic", true),
            ("/usr/include/c++/12/vector", true),
            ("cuda_fp16.hpp", true),
            ("/home/me/cuda/include/cuda_helpers.h", false),
            ("/home/me/thrust/sm_test.cu", false),
            ("cuda/main.cu", false),
        ] {
            assert_eq!(is_system_header(path), expected, "{path}");
        }
    }
}

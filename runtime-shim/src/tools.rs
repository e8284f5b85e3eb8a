//! What other tools need, to work with the shim preloaded into them.

use std::ffi::{CStr, CString, c_char, c_int};
use std::slice;

use warplift_options::{Given, read_gpu};

/// AddressSanitizer asks for this, and would otherwise refuse to start unless it is loaded first.
/// That protects its `malloc` from being displaced, which the shim does not do.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// glibc gives a constructor the very array that `main` will get.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *mut *const c_char) = name_native_architecture;

const ARCHITECTURE_OPTIONS: [&str; 2] = ["-arch", "--gpu-architecture"];

/// Makes nvcc's `-arch=native` say `-arch=sm_90`, or whatever the GPU is. The first embeds only
/// machine code, and the second PTX as well.
unsafe extern "C" fn name_native_architecture(count: c_int, arguments: *mut *const c_char) {
    if count < 1 {
        return;
    }
    // SAFETY: the loader passes `count` pointers to strings, and no other thread uses them yet.
    let arguments = unsafe { slice::from_raw_parts_mut(arguments, count as usize) };
    // SAFETY: as above.
    let text = |argument| unsafe { CStr::from_ptr(argument) }.to_str().unwrap_or_default();
    if text(arguments[0]).rsplit('/').next() != Some("nvcc") {
        return;
    }
    for index in 1..arguments.len() {
        if let Some(option) = before_native(text(arguments[index - 1]), text(arguments[index]))
            && let Ok(gpu) = read_gpu(&Given::from_environment())
            && let Ok(named) = CString::new(format!("{option}sm_{}", gpu.architecture()))
        {
            arguments[index] = named.into_raw();
        }
    }
}

/// What `argument` has before the word, if it gives `native` as the architecture.
fn before_native<'a>(previous: &str, argument: &'a str) -> Option<&'a str> {
    let start = argument.strip_suffix("native")?;
    let option = if start.is_empty() { previous } else { start.strip_suffix('=')? };
    ARCHITECTURE_OPTIONS.contains(&option).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nvccs_own_option_is_taken_for_the_architecture() {
        for (previous, argument, expected) in [
            ("a.cu", "-arch=native", Some("-arch=")),
            ("a.cu", "--gpu-architecture=native", Some("--gpu-architecture=")),
            ("-arch", "native", Some("")),
            ("-Xcompiler", "-march=native", None),
            ("-o", "native", None),
        ] {
            assert_eq!(before_native(previous, argument), expected, "{argument}");
        }
    }
}

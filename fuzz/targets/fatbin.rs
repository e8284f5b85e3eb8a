//! Any file gives an error, or fat binaries whose PTX keeps within the limit on its size.

#![no_main]

use libfuzzer_sys::fuzz_target;
use warplift_fatbin::{MAX_BYTES, find, has_stripped_runtime, total_size};

fuzz_target!(|file: &[u8]| {
    has_stripped_runtime(file);
    let Ok(units) = find(file) else { return };
    for fatbin in units.whole.iter().chain(&units.relocatable) {
        assert_eq!(total_size(fatbin.bytes()), Ok(fatbin.bytes().len()));
        for architecture in [90, 120] {
            if let Ok(text) = fatbin.ptx_for(architecture) {
                assert!(text.len() as u64 <= MAX_BYTES && text.last() != Some(&0));
            }
        }
        drop(fatbin.machine_code_kernels());
    }
});

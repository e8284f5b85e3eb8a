//! Misused textures and surfaces. Their results are checked by the programs in `features/`.

use crate::support::{Finish, build, run};

#[test]
fn a_misused_object_is_an_error_that_names_its_cause() {
    for (misuse, status, cause) in [
        ("null", 700, "0x0 is not a live texture or surface object"),
        ("unknown", 700, "0xdeadbeef is not a live"),
        ("destroyed", 700, "is not a live"),
        ("unallocated", 700, "smaller than its description"),
        ("surface-as-texture", 700, "was given a surface object"),
        ("texture-as-surface", 700, "was given a texture object"),
        ("outside", 700, "is outside the surface"),
        ("misaligned", 716, "is not aligned"),
        ("anisotropic", 801, "set maxAnisotropy to 1"),
    ] {
        let outcome = run(build("texture_misuse.cu", "")).arg(misuse).finish();
        outcome.prints(&format!("{status} 0\n")).says_once(cause);
    }
}

#[test]
fn an_object_outlives_the_kernels_that_were_launched_before_it_was_destroyed() {
    run(build("texture_misuse.cu", "")).arg("destroyed-in-flight").finish().succeeds_with("0 42\n");
}

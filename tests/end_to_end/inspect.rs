//! `warplift inspect`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{
    Finish, LIBRARY, NO_PTX, Outcome, altered, build, command, damage_ptx, scratch, warplift,
};

fn inspect(file: &Path, options: &[&str]) -> Outcome {
    warplift(["inspect"]).arg(file).args(options).finish()
}

#[track_caller]
fn check_lists_squares(file: &Path) {
    let expected = format!("ok     squares(int*)\n{}: 1 of 1 kernel can run\n", file.display());
    inspect(file, &[]).succeeds_with(&expected);
    inspect(file, &["--compile"]).succeeds_with(&expected);
}

#[test]
fn kernels_are_found_in_every_kind_of_file() {
    for flags in
        ["", "-cudart shared", "-rdc=true", "-rdc=true -c", "-c", "-ptx", "-fatbin", LIBRARY]
    {
        check_lists_squares(&build("squares.cu", flags));
    }
    let folder = scratch();
    let archive = folder.path().join("libsquares.a");
    command("ar").arg("rc").arg(&archive).arg(build("squares.cu", "-c")).finish().has_status(0);
    check_lists_squares(&archive);
}

#[test]
fn json_tells_which_kernels_can_run() {
    let program = build("unsupported.cu", "-arch=sm_90");
    let outcome = inspect(&program, &["--json"]);
    let mut report: Value = serde_json::from_str(&outcome.has_status(1).stdout).unwrap();
    let kernels = report["kernels"].as_array_mut().unwrap();
    kernels.sort_by_key(|kernel| kernel["name"].to_string());
    let problem = kernels[1]["problem"].take();
    assert!(problem.as_str().unwrap().contains("multimem.st"), "{problem}");

    let kernels = json!([
        {"name": "_Z5plainPi", "demangled": "plain(int*)", "can_run": true, "problem": null},
        {"name": "_Z6exoticPi", "demangled": "exotic(int*)", "can_run": false, "problem": null},
    ]);
    assert_eq!(report, json!({"version": 1, "file": program, "kernels": kernels, "problems": []}));
}

#[test]
fn a_kernel_with_no_ptx_is_named_with_the_flag_that_mends_it() {
    inspect(&build("squares.cu", NO_PTX), &[])
        .has_status(1)
        .prints_part("fails  squares(int*)\n")
        .prints_part("-gencode arch=compute_90,code=compute_90");
}

#[test]
fn what_is_wrong_with_a_whole_file_is_reported() {
    let folder = scratch();
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    for (file, message) in [
        (build("squares.cu", "-Xlinker --strip-all"), "-cudart shared"),
        (altered(&build("squares.cu", ""), folder.path(), damage_ptx), "damaged"),
        (altered(&build("fault.cu", ""), folder.path(), |bytes| bytes.truncate(5000)), "damaged"),
        (write("bad.ptx", ".version 9.0\n.target sm_90\n.entry {"), "bad.ptx:3:"),
        (write("new.ptx", ".version 9.0\n.target sm_120\n.address_size 64\n"), "sm_120"),
        (write("script", "#!/bin/sh\n"), "not an ELF"),
        (write("empty", ""), "not an ELF"),
        ("/bin/sh".into(), "no kernels found"),
    ] {
        inspect(&file, &[]).has_status(1).prints_part(message);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    inspect(Path::new("absent"), &[]).has_status(1).says("cannot read absent: No such file");
    inspect(Path::new("/"), &[]).has_status(1).says("cannot read /: not a regular file");
}

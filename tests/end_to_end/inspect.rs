//! `warplift inspect`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{
    Finish, LIBRARY, NO_PTX, Outcome, WARPLIFT, altered, build, command, damage_ptx, fixture,
    scratch, warplift,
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
    let cause = report["causes"][0]["cause"].take();
    assert!(problem.as_str().unwrap().contains(cause.as_str().unwrap()), "{cause}");
    let expected = json!({
        "version": 1, "file": program, "kernels_in_file": 2, "kernels": kernels,
        "causes": [{"cause": null, "kernels": 1}], "problems": [],
    });
    assert_eq!(report, expected);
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

#[test]
fn failures_are_counted_by_cause() {
    inspect(&fixture("many_kernels.ptx"), &["--compile"])
        .has_status(1)
        .prints_part("Failures by cause:\n     2 ")
        .prints_part("`multimem.st.u32`; see docs/ptx.md\n     1 ")
        .prints_part("3 of 6 kernels can run\n");
}

#[test]
fn a_sample_depends_on_its_seed_alone() {
    let sample = |seed: &str| {
        let options = ["--json", "--sample", "3", "--seed", seed];
        let outcome = inspect(&fixture("many_kernels.ptx"), &options);
        let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(report["kernels_in_file"], 6);
        report["kernels"].as_array().unwrap().clone()
    };
    assert_eq!((sample("1").len(), sample("1")), (3, sample("1")));
    assert!(["2", "3", "4"].iter().any(|seed| sample(seed) != sample("1")));
}

#[test]
fn a_chosen_kernel_is_dumped_at_each_stage() {
    let file = fixture("many_kernels.ptx");
    for (stage, part) in
        [("ir", "0x1234 ; line 12"), ("clif", "br_table"), ("asm", "%rbp"), ("asm", "00001234")]
    {
        inspect(&file, &["--dump", stage, "--kernel", "^ma"])
            .has_status(0)
            .prints_part(part)
            .prints_part("1 of 1 chosen from 6 kernels can run");
    }
    inspect(&file, &["--kernel", "absent"]).has_status(1).prints_part("no kernel has such a name");
}

#[test]
fn progress_is_shown_on_a_terminal() {
    let mut on_terminal = command("python3");
    on_terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", WARPLIFT, "inspect"]);
    on_terminal.arg(fixture("many_kernels.ptx")).env("TERM", "xterm");
    on_terminal.finish().prints_part("0/6 kernels");
}

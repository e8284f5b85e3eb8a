//! Faulty kernels, and programs that warplift cannot run.

use std::fs;

use crate::support::{
    FAILED, Finish, NO_PTX, WARPLIFT, altered, build, command, damage_ptx, fixture, position,
    preloaded, run, scratch,
};

/// The number of the first line that holds `part`.
fn line_of(text: &str, part: &str) -> usize {
    text.lines().position(|line| line.contains(part)).expect("the line is there") + 1
}

#[test]
fn a_bad_address_gives_the_hardware_error_and_spares_the_host() {
    for (kind, error) in [
        ("host", "cudaErrorIllegalAddress"),
        ("null", "cudaErrorIllegalAddress"),
        ("freed", "cudaErrorIllegalAddress"),
        ("misaligned", "cudaErrorMisalignedAddress"),
    ] {
        let outcome = run(build("fault.cu", "")).arg(kind).finish();
        outcome.has_status(0).prints_part(&format!("{error} canary 1 "));
        let address = outcome.stdout.split_whitespace().last().unwrap();
        outcome.says("stray_store").says("block (2, 0, 0)").says("thread (5, 0, 0)").says(address);
    }
}

#[test]
fn a_fault_names_its_ptx_line_and_its_source_line() {
    let flags = "-lineinfo --compress-mode=none";
    let program = build("fault.cu", flags);
    // Lines count from the start of the embedded text, which nvcc has rid of its comments.
    let bytes = fs::read(&program).unwrap();
    let version = position(&bytes, b".version 9.0");
    let start = bytes[..version].iter().rposition(|&byte| byte == 0).unwrap() + 1;
    let ptx_line = line_of(&String::from_utf8_lossy(&bytes[start..]), "st.global");
    let source = fs::read_to_string(fixture("fault.cu")).unwrap();

    run(program)
        .arg("host")
        .finish()
        .says(&format!("PTX line {ptx_line} "))
        .says("st.global")
        .says(&format!("fault.cu:{}", line_of(&source, "the faulting line")));
}

#[test]
fn a_program_with_no_ptx_is_named_with_the_flag_that_mends_it() {
    let program = build("squares.cu", NO_PTX);
    run(&program)
        .finish()
        .has_status(FAILED)
        .prints("launch 209 sum 0\n")
        .says(&program.canonicalize().unwrap().display().to_string())
        .says_once("-gencode arch=compute_90,code=compute_90");
}

#[test]
fn a_stripped_cudart_is_named_with_the_flag_that_mends_it() {
    // `strip -x` leaves a symbol table, with only the unused entry points in it.
    for flag in ["-s", "-x"] {
        let folder = scratch();
        let stripped = folder.path().join("stripped");
        let mut strip = command("strip");
        strip
            .arg(flag)
            .arg(build("squares.cu", ""))
            .arg("-o")
            .arg(&stripped)
            .finish()
            .has_status(0);
        run(&stripped)
            .finish()
            .has_status(FAILED)
            .prints_part("sum 0")
            .says_once(&stripped.canonicalize().unwrap().display().to_string())
            .says_once("-cudart shared");
    }
}

#[test]
fn a_failure_replaces_only_a_successful_status() {
    let program = build("squares.cu", NO_PTX);
    for (how, own, expected) in [
        ("exit", "0", FAILED),
        ("exit", "256", FAILED),
        ("exit", "3", 3),
        ("_exit", "0", FAILED),
        ("_exit", "3", 3),
    ] {
        run(&program).args([how, own]).finish().has_status(expected);
        preloaded(&program).args([how, own]).finish().has_status(expected);
    }
}

#[test]
fn a_replaced_status_loses_no_output() {
    preloaded(build("squares.cu", NO_PTX)).finish().has_status(FAILED).prints("launch 209 sum 0\n");
}

#[test]
fn a_failure_in_a_child_fails_the_run_though_the_script_ignores_it() {
    let program = build("squares.cu", NO_PTX);
    for script in [r#""$0"; true"#, r#""$1" run -- "$0"; true"#] {
        let mut command = run("sh");
        command.args(["-c", script]).arg(&program).arg(WARPLIFT);
        command.finish().has_status(FAILED);
    }
}

#[test]
fn an_unsupported_instruction_fails_only_its_kernel() {
    let program = build("unsupported.cu", "-arch=sm_90");
    run(&program).arg("plain").finish().succeeds_with("plain ran 42\n");
    run(&program)
        .args(["exotic", "exotic", "plain"])
        .finish()
        .has_status(FAILED)
        .prints("exotic refused 0\nexotic refused 0\nplain ran 42\n")
        .says("multimem.st.relaxed.sys.global.u32");
}

/// Breaks the store in `squares.cu`'s PTX, and keeps its length.
fn break_store(bytes: &mut Vec<u8>) {
    let store = position(bytes, b"st.global");
    bytes.splice(store..store + 9, *b"st ]]]]]]");
}

#[test]
fn malformed_ptx_gives_an_error_with_its_line() {
    let folder = scratch();
    let module = altered(&build("squares.cu", "-ptx"), folder.path(), break_store);
    let line = line_of(&fs::read_to_string(&module).unwrap(), "]]]");
    run(build("loads_module.cu", "-lcuda"))
        .arg(module)
        .finish()
        .has_status(1)
        .prints("CUDA_ERROR_INVALID_PTX\n")
        .says(&format!(":{line}:"))
        .says("st ]]]");
}

#[test]
fn malformed_ptx_inside_a_program_fails_the_launch() {
    let folder = scratch();
    let program = altered(&build("squares.cu", "--compress-mode=none"), folder.path(), break_store);
    run(program).finish().has_status(FAILED).prints("launch 218 sum 0\n").says("st ]]]");
}

#[test]
fn a_damaged_fat_binary_gives_an_error() {
    let folder = scratch();
    let module = altered(&build("squares.cu", "-fatbin"), folder.path(), damage_ptx);
    let mut loader = run(build("loads_module.cu", "-lcuda"));
    loader.arg(module).finish().has_status(1).prints("CUDA_ERROR_INVALID_IMAGE\n").says("damaged");

    let program = altered(&build("squares.cu", ""), folder.path(), damage_ptx);
    run(program).finish().has_status(FAILED).prints("launch 200 sum 0\n").says("damaged");
}

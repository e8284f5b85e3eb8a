//! Each way in which a program can reach CUDA ends in warplift.

use crate::support::{
    FAILED, Finish, LIBRARY, SQUARES, build, command, fixture, run, scratch, toolkit,
};

#[test]
fn programs_run_however_they_were_compiled_and_linked() {
    for flags in [
        "",
        "-cudart shared",
        "-arch=sm_90a",
        "-Xcompiler -no-pie",
        "-Xcompiler -pg",
        "-Xlinker --gc-sections",
        "-Xlinker --strip-debug",
        "-Xlinker --strip-all -cudart shared",
        "--default-stream per-thread",
        "--compress-mode=speed",
        "--compress-mode=none",
    ] {
        let program = build("squares.cu", flags);
        // A profiled program leaves a file where it runs.
        run(program).current_dir(scratch().path()).finish().succeeds_with(SQUARES);
    }
}

#[test]
fn a_driver_program_links_with_lcuda_and_loads_ptx_or_a_fat_binary() {
    for form in ["-ptx", "-fatbin"] {
        let module = build("squares.cu", form);
        run(build("loads_module.cu", "-lcuda")).arg(module).finish().succeeds_with(SQUARES);
    }
}

#[test]
fn a_linked_library_with_a_static_cudart_is_taken_over() {
    let folder = scratch();
    let program = folder.path().join("program");
    let mut gcc = command("gcc");
    gcc.arg(fixture("calls_library.c")).arg(build("squares.cu", LIBRARY)).arg("-o").arg(&program);
    gcc.finish().has_status(0);
    run(program).finish().succeeds_with(SQUARES);
}

#[test]
fn a_library_is_taken_over_each_time_it_is_opened() {
    let (program, library) = (build("opens_library.c", "-ldl"), build("squares.cu", LIBRARY));
    run(program).arg(library).finish().succeeds_with(&SQUARES.repeat(2));
}

#[test]
fn a_cudart_opened_by_its_path_is_taken_over() {
    let script = "import ctypes, sys
count = ctypes.c_int()
print(ctypes.CDLL(sys.argv[1]).cudaGetDeviceCount(ctypes.byref(count)), count.value)";
    let cudart = toolkit().join("lib/libcudart.so.13");
    run("python3").args(["-c", script]).arg(cudart).finish().succeeds_with("0 1\n");
}

#[test]
fn every_library_name_leads_to_the_shim() {
    let script = "import ctypes
for name in 'libcuda.so', 'libcuda.so.1', 'libcudart.so.12', 'libcudart.so.13':
    print(ctypes.cast(ctypes.CDLL(name).cudaMalloc, ctypes.c_void_p).value)";
    let outcome = run("python3").args(["-c", script]).finish();
    let first = outcome.stdout.lines().next().unwrap_or("an address");
    outcome.succeeds_with(&format!("{first}\n").repeat(4));
}

#[test]
fn a_stripped_library_is_reported_on_use_and_not_on_load() {
    let program = build("opens_library.c", "-ldl");
    let library = build("squares.cu", &format!("{LIBRARY} -Xlinker --strip-all"));
    run(&program).arg(&library).arg("unused").finish().succeeds_with("");
    let name = library.canonicalize().unwrap().display().to_string();
    run(&program).arg(&library).finish().has_status(FAILED).says_once(&name);
}

#[test]
fn a_function_of_a_later_runtime_is_refused_by_name() {
    run(build("later_runtime.c", "-cudart none"))
        .finish()
        .has_status(FAILED)
        .prints("801\n")
        .says_once("cudaInventedLater");
}

#[test]
fn the_runtime_of_cuda_11_is_refused_by_name() {
    let program = build("old_runtime.c", "-cudart none");
    run(program)
        .finish()
        .has_status(FAILED)
        .prints("801\n")
        .says_once("old_runtime holds the runtime of CUDA 11");
}

#[test]
fn a_program_that_makes_no_cuda_call_gains_no_thread() {
    run("grep").args(["Threads", "/proc/self/status"]).finish().succeeds_with("Threads:\t1\n");
}

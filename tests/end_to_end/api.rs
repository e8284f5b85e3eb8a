//! What the API's transcripts cannot hold: exits, forks, misuse that crashes a real driver, and
//! warplift's own behaviour.

use std::process::Command;

use crate::support::{Finish, build, command, run, tests_folder, toolkit};

fn scene(name: &str) -> Command {
    let mut command = run(build("scenes.cu", "-arch=sm_90 -cudart shared -lcuda"));
    command.arg(name);
    command
}

#[test]
fn work_in_flight_at_exit_is_still_heard() {
    scene("exit-before-print").finish().succeeds_with("from the kernel\n");
    scene("exit-before-fault").finish().has_status(0).says_once("illegal address in kernel add");
}

#[test]
fn an_endless_kernel_does_not_hold_up_the_exit() {
    for name in ["exit-while-polling", "exit-while-computing"] {
        scene(name).finish().has_status(0).says_once("exited with work still running");
    }
}

#[test]
fn a_static_destructor_can_launch() {
    scene("launch-in-destructor").finish().succeeds_with("late cudaSuccess\nsum 42\n");
}

#[test]
fn a_polling_kernel_lets_another_stream_have_the_only_thread() {
    let mut scene = scene("streams-wait-for-each-other");
    scene.env("WARPLIFT_THREADS", "1").finish().succeeds_with("both cudaSuccess\n");
}

#[test]
fn a_child_forked_after_the_first_call_is_refused_and_the_parent_carries_on() {
    scene("fork-after-use")
        .finish()
        .has_status(0)
        .prints("child cudaErrorInitializationError\nparent cudaSuccess\nsum 4096\n")
        .says_once("forked");
}

#[test]
fn stale_and_foreign_handles_are_errors() {
    let labels = ["event as stream", "wild stream", "destroyed stream", "event after reset"];
    let expected = labels.map(|label| format!("{label} cudaErrorInvalidResourceHandle\n"));
    scene("stale-handles").finish().succeeds_with(&expected.concat());
}

#[test]
fn callbacks_and_inner_graphs_refuse_misuse_as_a_gpu_does() {
    scene("callbacks").finish().succeeds_with(
        "wait in a host function cudaErrorNotPermitted\n\
         captured callback cudaErrorStreamCaptureUnsupported\n\
         end of capture cudaErrorStreamCaptureInvalidated\n\
         destroy a node's graph cudaErrorInvalidValue\n",
    );
}

#[test]
fn virtual_memory_needs_no_context() {
    scene("mapping-with-no-context").finish().succeeds_with("0\n");
}

#[test]
fn a_pointer_is_imported_only_through_its_own_pool() {
    scene("pointer-of-another-pool").finish().succeeds_with("import cudaErrorInvalidValue\n");
}

#[test]
fn the_launch_calls_of_old_toolkits_work() {
    scene("old-launch")
        .finish()
        .succeeds_with("unconfigured cudaErrorMissingConfiguration\nlaunch cudaSuccess\nsum 30\n");
}

#[test]
fn a_module_is_looked_for_along_the_jit_path() {
    let folders = format!("/nowhere:{}/api/ptx/", tests_folder().display());
    scene("load-by-name").env("PTX_JIT_PATH", folders).finish().succeeds_with("load 0\n");
    let missed = scene("load-by-name").env("PTX_JIT_PATH", "/nowhere").finish();
    missed.prints("load 301\n").says("/nowhere/counter.ptx");
}

#[test]
fn an_unsupported_function_names_itself_once() {
    scene("unsupported-twice")
        .finish()
        .prints(&"interop cudaErrorNotSupported\n".repeat(2))
        .says_once("cudaGraphicsUnregisterResource");
}

#[test]
fn an_unsupported_way_to_launch_fails_the_run() {
    let script =
        "import ctypes; ctypes.CDLL('libcuda.so.1').cuLaunchCooperativeKernelMultiDevice()";
    let outcome = run("python3").args(["-c", script]).finish();
    outcome.has_status(crate::support::FAILED).says("does not support cuLaunchCooperative");
}

#[test]
fn the_log_shows_calls_with_their_arguments_and_launches_with_their_shapes() {
    let logged = scene("old-launch").env("WARPLIFT_LOG", "trace").finish();
    logged
        .says("cudaMallocManaged(out: 0x")
        .says("launch _Z3addPii<<<[2, 1, 1], [3, 1, 1], 0>>>(u64 0x")
        .says(", u32 5)");
}

#[test]
fn every_function_of_nvidias_runtime_is_exported() {
    const LIST_MISSING: &str = "import ctypes, sys; shim = ctypes.CDLL('libcuda.so.1'); \
                                print([name for name in sys.argv[1:] if not hasattr(shim, name)])";
    let symbols = command("nm").arg("-D").arg(toolkit().join("lib/libcudart.so.13")).finish();
    let functions =
        symbols.stdout.lines().filter_map(|line| line.split(" T ").nth(1)?.split('@').next());
    let functions: Vec<_> = functions.collect();
    assert!(functions.contains(&"cudaMalloc"));
    run("python3").args(["-c", LIST_MISSING]).args(functions).finish().succeeds_with("[]\n");
}

//! Python's CUDA packages, and NVIDIA's libraries. `tests/clients/run.sh` runs the longer suites.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{
    FAILED, Finish, SQUARES, WARPLIFT, build, command, run, scratch, tests_folder, toolkit,
    warplift,
};
use crate::timed::with_stats;

/// A Python with the packages of `quick.txt`. The first call in a new target folder fetches them.
fn python() -> &'static Path {
    static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("clients");
        if !home.join("bin/pip").exists() {
            command("python3").args(["-m", "venv"]).arg(&home).finish().has_status(0);
        }
        let mut pip = command(home.join("bin/pip"));
        pip.args(["install", "--quiet", "--no-compile", "--no-cache-dir", "--requirement"]);
        pip.arg(tests_folder().join("clients/quick.txt")).finish().has_status(0);
        home.join("bin/python")
    });
    &PYTHON
}

/// The folder with the `include` and `lib` of NVIDIA's packages.
fn nvidia_packages() -> PathBuf {
    let find = "import nvidia.cu13 as it; print(it.__path__[0])";
    command(python()).args(["-c", find]).finish().has_status(0).stdout.trim().into()
}

fn run_python(code: &str) -> Command {
    let mut command = run(python());
    command.args(["-c", code]);
    command
}

#[track_caller]
fn check_script(name: &str, cases: usize) {
    run(python())
        .arg(tests_folder().join("clients").join(name))
        .env("PYTHONPYCACHEPREFIX", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pyc"))
        .finish()
        .has_status(0)
        .prints_part(&format!("\n{cases} passed, 0 failed\n"));
}

#[test]
fn cupy_agrees_with_numpy() {
    check_script("cupy_ops.py", 13);
}

#[test]
fn numba_kernels_agree_with_numpy() {
    check_script("numba_kernels.py", 5);
}

#[test]
fn nvrtcs_ptx_and_cubins_run() {
    check_script("cuda_python_nvrtc.py", 3);
}

#[test]
fn the_runtimes_bindings_nvml_nvjitlink_and_numbas_grid_barrier_work() {
    check_script("routes.py", 9);
}

#[test]
fn programs_linked_against_cublas_print_their_transcripts() {
    let packages = nvidia_packages();
    let [include, lib] = ["include", "lib"].map(|it| packages.join(it).display().to_string());
    let flags = [
        &format!("-I{include}"),
        &format!("-L{lib}"),
        &format!("-Xlinker=-rpath={lib}"),
        "-l:libcublas.so.13",
        "-l:libcublasLt.so.13",
    ];
    command("python3")
        .arg(tests_folder().join("tools/transcripts.py"))
        .arg(tests_folder().join("libraries"))
        .args(["--timeout=300", "--with", &shlex::try_join([WARPLIFT, "run", "--"]).unwrap()])
        .arg(format!("--nvcc-flags={}", shlex::try_join(flags).unwrap()))
        .env("NVCC", toolkit().join("bin/nvcc"))
        .finish()
        .has_status(0)
        .prints("2 passed, 0 failed\n");
}

/// Python that opens cuBLAS by its path, and makes a `handle` and a device buffer `x`.
fn with_cublas(code: &str) -> String {
    let library = nvidia_packages().join("lib/libcublas.so.13");
    format!(
        "from ctypes import *\n\
         blas, cuda, handle, x = CDLL({library:?}), CDLL('libcuda.so.1'), c_void_p(), c_void_p()\n\
         blas.cublasCreate_v2(byref(handle)), cuda.cudaMalloc(byref(x), c_size_t(4096))\n\
         two = byref(c_float(2))\n{code}"
    )
}

#[test]
fn a_function_of_cublas_that_has_no_stand_in_is_named() {
    run_python(&with_cublas("print(blas.cublasSrotmg_v2(handle))"))
        .finish()
        .has_status(FAILED)
        .prints("15\n")
        .says_once("does not support cublasSrotmg_v2");
}

#[test]
fn no_attribute_of_cublaslt_is_accepted_and_then_ignored() {
    let library = nvidia_packages().join("lib/libcublasLt.so.13");
    let code = format!(
        "lt, matmul, layout = CDLL({library:?}), c_void_p(), c_void_p()\n\
         def check(kind, it, attribute, value):\n \
           lt.cublasLtMatmulDescCreate(byref(matmul), 68, 0)\n \
           lt.cublasLtMatrixLayoutCreate(byref(layout), 0, *[c_int64(4)] * 3)\n \
           lt[f'cublasLt{{kind}}SetAttribute'](it, attribute, byref(value), c_size_t(sizeof(value)))\n \
           print(lt.cublasLtMatmulAlgoCheck(handle, matmul, *[layout] * 4, None, (c_char * 96)()))\n\
         check('MatmulDesc', matmul, 7, c_int(2)) # ReLU\n\
         check('MatmulDesc', matmul, 7, c_int(128)) # an auxiliary matrix with no activation\n\
         check('MatmulDesc', matmul, 17, x) # a scale for f32\n\
         check('MatrixLayout', layout, 8, c_int(2)) # a grouped batch"
    );
    let outcome = run_python(&with_cublas(&code)).finish();
    outcome.has_status(FAILED).prints("0\n7\n15\n15\n");
    outcome.says("a scale for a matrix of F32").says("grouped batches");
}

#[test]
fn an_operand_outside_device_memory_faults_as_in_a_kernel() {
    let code =
        "blas.cublasSscal_v2(handle, 1 << 24, two, x, 1); print(cuda.cudaDeviceSynchronize())";
    run_python(&with_cublas(code)).finish().prints("700\n").says("illegal address in cublasSscal");
}

#[test]
fn a_timed_run_counts_a_librarys_call_as_an_estimate() {
    let code = with_cublas("blas.cublasSscal_v2(handle, 1024, two, x, 1)");
    let outcome = warplift(["run", "--timing", "--"]).arg(python()).args(["-c", &code]).finish();
    outcome.has_status(0).says("cublasSscal_v2").says("~ marks an estimate");
}

#[test]
fn a_librarys_call_that_is_not_chosen_takes_no_time() {
    let code = with_cublas("for _ in range(2): blas.cublasSscal_v2(handle, 1024, two, x, 1)");
    let [first, second] = ["--launches=0", "--launches=1"].map(|choice| {
        let mut run = warplift(["run", choice, "--"]);
        run.arg(python()).args(["-c", &code]);
        with_stats(run).1["launches"][0]["end_seconds"].as_f64().unwrap()
    });
    assert_eq!(first, second);
}

#[test]
fn a_library_that_has_no_stand_in_is_named() {
    let library = toolkit().join("lib/libcurand.so.10");
    let code = format!(
        "from ctypes import *\n\
         rand, generator = CDLL({library:?}), c_void_p()\n\
         print(bool(rand.curandCreateGenerator(byref(generator), 100) \
                    or rand.curandGenerateSeeds(generator)))"
    );
    let outcome = run("python3").args(["-c", &code]).finish();
    outcome.has_status(FAILED).prints("True\n").says_once("called into cuRAND");
}

#[test]
fn a_cubin_runs_only_if_it_has_kept_its_ptx() {
    let load =
        |flags| run(build("loads_module.cu", "-lcuda")).arg(build("squares.cu", flags)).finish();
    load("-cubin -arch=sm_90 -lineinfo").succeeds_with(SQUARES);
    load("-cubin -arch=sm_90").says("-lineinfo");
}

#[test]
fn the_clients_caches_are_apart_from_a_gpus_however_deeply_runs_nest() {
    let mut nested = run(WARPLIFT);
    nested.args(["run", "--", "printenv", "CUPY_CACHE_DIR"]).env("CUPY_CACHE_DIR", "/my cache");
    nested.finish().succeeds_with("/my cache/warplift\n");
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let folder = scratch();
    fs::write(folder.path().join("sitecustomize.py"), "print('mine')").unwrap();
    let mut python = run("python3");
    python.args(["-c", "pass"]).env("PYTHONPATH", folder.path()).finish().succeeds_with("mine\n");
}

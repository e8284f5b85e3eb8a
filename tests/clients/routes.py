"""cuda.bindings' runtime and NVML, each kind of input to nvJitLink, and Numba's grid barrier."""

import os

import numpy as np
from cases import run_cases
from cuda import core
from cuda.bindings import nvjitlink, nvml, runtime
from cuda_python_nvrtc import call
from numba import cuda

KERNEL = """
extern __device__ int triple(int);
extern "C" __global__ void triples(int *values) { values[threadIdx.x] = triple(threadIdx.x); }
"""
FUNCTION = "__device__ int triple(int x) { return 3 * x; }"


def read(address, count):
    values = np.zeros(count, np.int32)
    direction = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
    call(runtime.cudaMemcpy, values.ctypes.data, address, values.nbytes, direction)
    return values.tolist()


def runtime_api():
    address = call(runtime.cudaMalloc, 8)
    call(runtime.cudaMemset, address, 1, 8)
    assert read(address, 2) == [0x01010101] * 2
    call(runtime.cudaFree, address)
    assert runtime.cudaSetDevice(7) == (runtime.cudaError_t.cudaErrorInvalidDevice,)
    runtime.cudaGetLastError()


def nvml_agrees_with_cuda():
    properties = call(runtime.cudaGetDeviceProperties, 0)
    nvml.init_v2()
    assert nvml.device_get_count_v2() == call(runtime.cudaGetDeviceCount)
    device = nvml.device_get_handle_by_index_v2(0)
    assert nvml.device_get_name(device) == properties.name.decode()
    assert nvml.device_get_cuda_compute_capability(device) == (properties.major, properties.minor)
    assert nvml.device_get_memory_info_v2(device).total == properties.totalGlobalMem
    uuid = nvml.device_get_uuid(device)
    assert bytes.fromhex(uuid.removeprefix("GPU-").replace("-", "")) == properties.uuid.bytes
    assert nvml.device_get_handle_by_uuid(uuid) == device


def nvml_leaves_a_child_free_to_use_cuda():
    nvml.init_v2()
    nvml.device_get_name(nvml.device_get_handle_by_index_v2(0))
    if os.fork() == 0:
        os._exit(int(runtime.cudaFree(0)[0]))
    assert os.wait()[1] == 0


def link(*sources):
    """Compiles each (source, kind), and links them."""
    device = core.Device(0)
    device.set_current()
    arch = f"sm_{device.arch}"

    def compiled(source, kind):
        options = core.ProgramOptions(
            arch=arch, relocatable_device_code=True, link_time_optimization=kind == "ltoir" or None
        )
        return core.Program(source, "c++", options).compile(kind)

    optimizes = any(kind == "ltoir" for _, kind in sources) or None
    options = core.LinkerOptions(arch=arch, link_time_optimization=optimizes)
    return core.Linker(*(compiled(*source) for source in sources), options=options).link("cubin")


def links(kernel_kind, function_kind):
    kernel = link((KERNEL, kernel_kind), (FUNCTION, function_kind)).get_kernel("triples")
    address = call(runtime.cudaMalloc, 16)
    stream = core.Device(0).create_stream()
    core.launch(stream, core.LaunchConfig(grid=1, block=4), kernel, address)
    stream.sync()
    assert read(address, 4) == [0, 3, 6, 9]


def an_undefined_function_is_named():
    try:
        link((KERNEL, "ptx"))
    except nvjitlink.nvJitLinkError as error:
        assert "triple" in str(error), error
    else:
        raise AssertionError("the link succeeded")


@cuda.jit
def pass_round(rows):
    grid = cuda.cg.this_grid()
    x, y = cuda.grid(2)
    for step in range(1, len(rows)):
        rows[step, x, y] = rows[step - 1, -1 - x, -1 - y] + 1
        grid.sync()


def numba_syncs_a_grid():
    rows = np.zeros((5, 40, 12), np.int32)
    rows[0] = np.arange(480).reshape(40, 12)
    on_device = cuda.to_device(rows)
    pass_round[(5, 2), (8, 6)](on_device)
    for step in range(1, len(rows)):
        rows[step] = rows[step - 1, ::-1, ::-1] + 1
    np.testing.assert_array_equal(on_device.copy_to_host(), rows)


CASES = {
    # First, while this process has not used CUDA.
    "nvml_then_fork": nvml_leaves_a_child_free_to_use_cuda,
    "runtime_api": runtime_api,
    "nvml": nvml_agrees_with_cuda,
    "link_ptx": lambda: links("ptx", "ptx"),
    "link_cubins": lambda: links("cubin", "cubin"),
    "link_lto": lambda: links("ltoir", "ltoir"),
    "link_lto_and_ptx": lambda: links("ltoir", "ptx"),
    "link_undefined": an_undefined_function_is_named,
    "numba_grid_sync": numba_syncs_a_grid,
}

if __name__ == "__main__":
    run_cases(CASES)

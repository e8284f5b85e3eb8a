"""cuda-python: kernels compiled by NVRTC and run through the driver API, checked against NumPy.

The cases differ in what they hand to the driver: PTX, a cubin, or PTX through cuda.core.
"""

import ctypes

import numpy as np
from cases import run_cases
from cuda.bindings import driver, nvrtc

SOURCE = r"""
__device__ int offset;
extern "C" __global__ void block_sums(const int *values, int *sums, int count) {
    extern __shared__ int partial[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    partial[threadIdx.x] = i < count ? values[i] : 0;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0] + offset;
}
"""
BLOCKS, THREADS = 8, 128
VALUES = np.random.default_rng(0).integers(-999, 999, 1000, dtype=np.int32)
SUMS = np.add.reduceat(VALUES, np.arange(0, VALUES.size, THREADS))


def call(function, *arguments):
    status, *results = function(*arguments)
    if int(status) != 0:
        raise RuntimeError(f"{function.__name__} returned {status!r}")
    return results[0] if len(results) == 1 else results


def open_device():
    """Makes device 0's primary context current and returns its architecture, such as "80"."""
    call(driver.cuInit, 0)
    device = call(driver.cuDeviceGet, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, device))
    attribute = driver.CUdevice_attribute
    major = call(
        driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device
    )
    minor = call(
        driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device
    )
    return f"{major}{minor}"


def compile_source(target, get_size, get_image):
    program = call(nvrtc.nvrtcCreateProgram, SOURCE.encode(), b"block_sums.cu", 0, [], [])
    call(nvrtc.nvrtcCompileProgram, program, 1, [f"--gpu-architecture={target}".encode()])
    image = bytes(call(get_size, program))
    call(get_image, program, image)
    return image


def check(launch, expected):
    """Copies the input in, calls launch(values, sums) with the device addresses and checks the output."""
    got = np.zeros(BLOCKS, np.int32)
    values, sums = call(driver.cuMemAlloc, VALUES.nbytes), call(driver.cuMemAlloc, got.nbytes)
    call(driver.cuMemcpyHtoD, values, VALUES.ctypes.data, VALUES.nbytes)
    call(driver.cuCtxSynchronize)
    launch(int(values), int(sums))
    call(driver.cuCtxSynchronize)
    call(driver.cuMemcpyDtoH, got.ctypes.data, sums, got.nbytes)
    call(driver.cuMemFree, values)
    call(driver.cuMemFree, sums)
    np.testing.assert_array_equal(got, expected)


def run_module(image):
    module = call(driver.cuModuleLoadData, image)
    kernel = call(driver.cuModuleGetFunction, module, b"block_sums")
    address, _ = call(driver.cuModuleGetGlobal, module, b"offset")
    call(driver.cuMemsetD32, address, 7, 1)

    def launch(values, sums):
        arguments = (values, sums, VALUES.size), (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
        call(
            driver.cuLaunchKernel, kernel, BLOCKS, 1, 1, THREADS, 1, 1, 4 * THREADS, 0, arguments, 0
        )

    check(launch, SUMS + 7)
    call(driver.cuModuleUnload, module)


def driver_ptx():
    run_module(compile_source(f"compute_{open_device()}", nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX))


def driver_cubin():
    run_module(compile_source(f"sm_{open_device()}", nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN))


def core_ptx():
    from cuda import core

    device = core.Device(0)
    device.set_current()
    options = core.ProgramOptions(arch=f"compute_{device.arch}")
    code = core.Program(SOURCE, code_type="c++", options=options).compile("ptx")
    kernel = code.get_kernel("block_sums")
    stream = device.create_stream()
    config = core.LaunchConfig(grid=BLOCKS, block=THREADS, shmem_size=4 * THREADS)
    check(
        lambda values, sums: core.launch(
            stream, config, kernel, values, sums, np.int32(VALUES.size)
        ),
        SUMS,
    )


CASES = {f.__name__: f for f in (driver_ptx, driver_cubin, core_ptx)}


if __name__ == "__main__":
    run_cases(CASES)

"""Runs one kernel through whichever libcuda.so.1 the dynamic loader finds."""

import ctypes
import hashlib
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass

PTX_HEADER = ".version 9.0\n.target sm_90\n.address_size 64\n"
BUFFER_BYTES = 256 * 1024
POISON = b"\xa5"
GUARD = POISON * 256
JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE, JIT_OPTIMIZATION_LEVEL = 5, 6, 7

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Launch:
    """A module whose kernel is k(input, output, work, *params). The output starts as POISON."""

    ptx: str
    grid: Dim3
    block: Dim3
    input: bytes
    output_size: int
    params: tuple[bytes, ...] = ()
    dynamic_shared: int = 0

    def fingerprint(self) -> str:
        """Ties a recorded result to the exact case that produced it."""
        shape = (self.grid, self.block, self.output_size, self.dynamic_shared)
        parts = [self.ptx.encode(), repr(shape).encode(), self.input, *self.params]
        return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


class DriverError(Exception):
    """A call failed, and the context may be unusable from here on."""


class ModuleRejected(DriverError):
    """The PTX did not load. The context is still good."""


class Driver:
    def __init__(self) -> None:
        try:
            self._lib = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(str(error)) from error
        device, context = c_int(), c_void_p()
        self._call("cuInit", c_uint(0))
        self._call("cuDeviceGet", byref(device), c_int(0))
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxSetCurrent", context)
        self._buffers = [c_uint64() for _ in range(3)]
        for buffer in self._buffers:
            self._call("cuMemAlloc_v2", byref(buffer), c_size_t(BUFFER_BYTES))

    def close(self) -> None:
        for buffer in self._buffers:
            self._call("cuMemFree_v2", buffer)

    def run(self, launch: Launch, *, optimise: bool = True) -> bytes:
        """Loads the module, launches its kernel, and returns the output buffer."""
        module, kernel = self._load(launch.ptx, optimise), c_void_p()
        self._call("cuModuleGetFunction", byref(kernel), module, b"k")
        source, target, _ = self._buffers
        blank = POISON * launch.output_size + GUARD
        self._call("cuMemcpyHtoD_v2", source, launch.input, c_size_t(len(launch.input)))
        self._call("cuMemcpyHtoD_v2", target, blank, c_size_t(len(blank)))

        values = [*self._buffers, *(ctypes.create_string_buffer(p, len(p)) for p in launch.params)]
        pointers = (c_void_p * len(values))(*(ctypes.addressof(value) for value in values))
        sizes = map(c_uint, (*launch.grid, *launch.block, launch.dynamic_shared))
        self._call("cuLaunchKernel", kernel, *sizes, None, pointers, None)
        self._call("cuCtxSynchronize")

        result = ctypes.create_string_buffer(len(blank))
        self._call("cuMemcpyDtoH_v2", result, target, c_size_t(len(blank)))
        self._call("cuModuleUnload", module)
        if not result.raw.endswith(GUARD):
            raise DriverError("the guard bytes after the output buffer did not come back intact")
        return result.raw[: launch.output_size]

    def _load(self, ptx: str, optimise: bool) -> c_void_p:
        module, log = c_void_p(), ctypes.create_string_buffer(2048)
        options = {JIT_ERROR_LOG_BUFFER: ctypes.addressof(log), JIT_ERROR_LOG_BUFFER_SIZE: len(log)}
        if not optimise:
            options[JIT_OPTIMIZATION_LEVEL] = 0
        keys = (c_int * len(options))(*options)
        values = (c_void_p * len(options))(*options.values())
        try:
            if optimise and not hasattr(self._lib, "cuModuleLoadDataEx"):
                self._call("cuModuleLoadData", byref(module), ptx.encode())
            else:
                self._call(
                    "cuModuleLoadDataEx", byref(module), ptx.encode(), len(keys), keys, values
                )
        except DriverError as error:
            raise ModuleRejected(f"{error} {log.value.decode(errors='replace')}".strip()) from error
        return module

    def _call(self, name: str, *args: object) -> None:
        if not hasattr(self._lib, name):
            raise DriverError(f"libcuda.so.1 does not export {name}")
        status = getattr(self._lib, name)(*args)
        if status != 0:
            raise DriverError(f"{name} returned {status}")

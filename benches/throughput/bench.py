#!/usr/bin/env python3
"""Throughput yardstick: the ten kernels of kernels.inc, through CUDA's driver API or PoCL.

  bench.py --cuda                    kernels.ptx through libcuda.so.1
  bench.py --opencl                  kernels.inc through PoCL
  bench.py --compare "warplift run --"
                                     both in turn; the last line is the geometric mean of
                                     PoCL time / our time (above 1: we are faster)

A run is a kernel's launches and one synchronise; copies are not timed. Outputs are reset before
every run and checked after it. "first" is the first run, compilation included (PoCL's cache is
off); "warm" is the best of the later ones. Any wrong result makes the exit status 1.

The yardstick is PoCL 7.1. Older versions are much slower, so quote a ratio with the
version. Install conda-forge's pocl-cpu=7.1 into DIR and Debian's ocl-icd-libopencl1, then set
OCL_ICD_VENDORS=DIR/etc/OpenCL/vendors.
On an H100, one run of all ten is 345 million warp instructions.
"""

import argparse
import array
import ctypes as C
import hashlib
import itertools
import json
import math
import os
import shlex
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

HERE = Path(__file__).resolve().parent

Dim2 = tuple[int, int]
Workload = tuple[Dim2, Dim2, int, list[int | float | bytes]]
Checksum = int | list[list[float]]
Handle = C.c_uint64 | C.c_void_p
Argument = C.c_int | C.c_float | Handle


class Measurement(TypedDict):
    first_s: float
    warm_s: float
    ok: bool
    checksum: Checksum


# Float inputs are small multiples of 1/16, so every sum is exact in any order, fused or not, and
# an output is checked by its CRC-32. Only nbody rounds: it is checked by weighted sums.
RECORDED: dict[str, Checksum] = {
    "saxpy": 405667043,
    "sgemm_tiled": 2364973115,
    "sgemm_blocked": 1655524309,
    "stencil": 381674846,
    "reduce": 2895397664,
    "nbody": [
        [235227.2, 7542961.2],
        [5273.8, 7600369.0],
        [-63827.8, 7548418.6],
        [-48752.1, 7501222.5],
        [280549.6, 7552836.9],
        [-236509.1, 7629809.4],
        [-114704.7, 7593647.1],
    ],
    "mandelbrot": 2156651161,
    "spmv": 1375351122,
    "histogram": 3358783444,
    "hash": 3928547296,
}
TOLERANCE = 1e-5  # of the sum of magnitudes

WARM_BUDGET_S = 1.0  # a kernel gets no further warm run once its warm runs have taken this long


# ---------------------------------------------------------------- workloads


def noise(seed: str, n: int) -> bytes:
    return hashlib.shake_128(seed.encode()).digest(n)


def floats(seed: str, n: int) -> bytes:
    """n floats, multiples of 1/16 in [-2, 2)."""
    packed = [struct.pack("<f", (b % 64 - 32) / 16) for b in range(256)]
    raw, out = noise(seed, n), bytearray(4 * n)
    for byte in (2, 3):
        out[byte::4] = raw.translate(bytes(p[byte] for p in packed))
    return bytes(out)


class Out(bytes):
    """The buffer a kernel writes, holding what it starts each run with."""


def poison(words: int) -> Out:
    return Out(b"\xff" * (4 * words))


def blocks(n: int, size: int) -> int:
    return (n + size - 1) // size


# Each workload returns (grid, block, launches a run, arguments).


def saxpy() -> Workload:
    n = 4_000_037
    return (4000, 1), (256, 1), 32, [n, 0.5, floats("x", n), Out(floats("y", n))]


def sgemm_tiled() -> Workload:
    n = 592
    return (
        (n // 16, n // 16),
        (16, 16),
        1,
        [n, floats("a", n * n), floats("b", n * n), poison(n * n)],
    )


def sgemm_blocked() -> Workload:
    n = 640
    return (
        (n // 64, n // 64),
        (256, 1),
        1,
        [n, floats("a", n * n), floats("b", n * n), poison(n * n)],
    )


def stencil() -> Workload:
    w, h = 2000, 1500
    return (blocks(w, 32), blocks(h, 8)), (32, 8), 20, [w, h, floats("s", w * h), poison(w * h)]


def reduce() -> Workload:
    n = 4_000_037
    return (blocks(n, 256), 1), (256, 1), 4, [n, floats("r", n), poison(blocks(n, 256))]


def nbody() -> Workload:
    n = 6000
    v = array.array("f", (u / 32768 - 1 for u in array.array("H", noise("n", 8 * n))))
    v[3::4] = array.array("f", (1.5 + m for m in v[3::4]))
    return (blocks(n, 128), 1), (128, 1), 1, [n, v.tobytes(), poison(3 * n)]


def mandelbrot() -> Workload:
    w, h = 1024, 768
    return (w // 16, h // 16), (16, 16), 1, [w, h, 256, 3 / 1024, poison(w * h)]


def spmv() -> Workload:
    rows = 1 << 17
    # Fifteen rows in sixteen have 1 to 20 entries, the others 24 to 84.
    lengths = (1 + b % 20 if b < 240 else 24 + 4 * (b - 240) for b in noise("len", rows))
    start = array.array("i", itertools.accumulate(lengths, initial=0))
    nnz = start[-1]
    col = bytearray(noise("col", 4 * nnz))
    col[2::4] = col[2::4].translate(bytes(b & 1 for b in range(256)))
    col[3::4] = bytes(nnz)
    args: list[int | float | bytes] = [
        rows,
        start.tobytes(),
        bytes(col),
        floats("val", nnz),
        floats("x", rows),
        poison(rows),
    ]
    return (rows // 128, 1), (128, 1), 32, args


def histogram() -> Workload:
    n = 8_000_009
    return (1000, 1), (256, 1), 3, [n, noise("h", n), Out(bytes(4 * 256))]


def hash_() -> Workload:
    n = 500_009
    return (blocks(n, 256), 1), (256, 1), 1, [n, 64, noise("k", 4 * n), poison(n)]


WORKLOADS = {
    f.__name__.rstrip("_"): f
    for f in (
        saxpy,
        sgemm_tiled,
        sgemm_blocked,
        stencil,
        reduce,
        nbody,
        mandelbrot,
        spmv,
        histogram,
        hash_,
    )
}


def checksum(name: str, data: bytes) -> Checksum:
    if name != "nbody":
        return zlib.crc32(data)
    v = array.array("f", data)
    weighted = [x * (1 + i % 11 / 11) for i, x in enumerate(v)]
    parts = [weighted[k::7] for k in range(7)]
    return [[round(sum(p), 1), round(sum(map(abs, p)), 1)] for p in parts]


def matches(got: Checksum, want: Checksum | None) -> bool:
    if not isinstance(got, list) or not isinstance(want, list):
        return got == want
    return all(
        abs(g - w) <= TOLERANCE * pair[1]
        for ours, pair in zip(got, want)
        for g, w in zip(ours, pair)
    )


# ---------------------------------------------------------------- back ends


def library(name: str) -> C.CDLL:
    try:
        return C.CDLL(name)
    except OSError as error:
        sys.exit(f"bench.py: {error}")


def source(name: str) -> bytes:
    return (HERE / name).read_bytes()


def scalar(value: float) -> Argument:
    return C.c_int(value) if isinstance(value, int) else C.c_float(value)


class Cuda:
    def __init__(self) -> None:
        self.lib = library("libcuda.so.1")
        device, context, name = C.c_int(), C.c_void_p(), C.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", C.byref(device), 0)
        self.call("cuDeviceGetName", name, 256, device)
        self.call("cuDevicePrimaryCtxRetain", C.byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.device = name.value.decode()

    def call(self, function: str, *args: object) -> None:
        status = getattr(self.lib, function)(*args)
        if status:
            sys.exit(f"bench.py: {function} returned {status}")

    def load(self) -> None:
        self.module = C.c_void_p()
        self.call("cuModuleLoadData", C.byref(self.module), source("kernels.ptx"))

    def alloc(self, size: int) -> Handle:
        pointer = C.c_uint64()
        self.call("cuMemAlloc_v2", C.byref(pointer), C.c_size_t(size))
        return pointer

    def free(self, buffer: Handle) -> None:
        self.call("cuMemFree_v2", buffer)

    def write(self, buffer: Handle, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", buffer, data, C.c_size_t(len(data)))
        self.sync()

    def read(self, buffer: Handle, size: int) -> bytes:
        data = C.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, buffer, C.c_size_t(size))
        return data.raw

    def launcher(
        self, name: str, grid: Dim2, block: Dim2, args: list[Argument]
    ) -> Callable[[], None]:
        function = C.c_void_p()
        self.call("cuModuleGetFunction", C.byref(function), self.module, name.encode())
        params = (C.c_void_p * len(args))(*map(C.addressof, args))
        return lambda: self.call(
            "cuLaunchKernel", function, *grid, 1, *block, 1, 0, None, params, None
        )

    def sync(self) -> None:
        self.call("cuCtxSynchronize")


class OpenCl:
    PLATFORM_VERSION, DEVICE_NAME, TYPE_CPU, READ_WRITE, BUILD_LOG = 0x901, 0x102B, 2, 1, 0x1183

    def __init__(self) -> None:
        self.cache = tempfile.TemporaryDirectory()
        os.environ.update(POCL_CACHE_DIR=self.cache.name, POCL_KERNEL_CACHE="0")
        self.lib = library("libOpenCL.so.1")
        platforms, count = (C.c_void_p * 16)(), C.c_uint()
        self.lib.clGetPlatformIDs(16, platforms, C.byref(count))
        for platform in map(C.c_void_p, platforms[: count.value]):
            version = self.text("clGetPlatformInfo", platform, self.PLATFORM_VERSION)
            if "pocl" in version.lower():
                break
        else:
            sys.exit("bench.py: no PoCL platform; --help says how to install one")
        self.id = C.c_void_p()
        self.call("clGetDeviceIDs", platform, C.c_uint64(self.TYPE_CPU), 1, C.byref(self.id), None)
        self.context = self.create("clCreateContext", None, 1, C.byref(self.id), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, self.id, C.c_uint64(0))
        self.device = (
            " ".join(version.split()[2:4])
            + ", "
            + self.text("clGetDeviceInfo", self.id, self.DEVICE_NAME)
        )

    def call(self, function: str, *args: object) -> None:
        status = getattr(self.lib, function)(*args)
        if status:
            sys.exit(f"bench.py: {function} returned {status}")

    def create(self, function: str, *args: object) -> C.c_void_p:
        status, f = C.c_int(), getattr(self.lib, function)
        f.restype = C.c_void_p
        handle = f(*args, C.byref(status))
        if status.value:
            sys.exit(f"bench.py: {function} returned {status.value}")
        return C.c_void_p(handle)

    def text(self, function: str, *args: object) -> str:
        data = C.create_string_buffer(1 << 16)
        self.call(function, *args, C.c_size_t(len(data)), data, None)
        return data.value.decode()

    def load(self) -> None:
        text = C.c_char_p(source("kernels.inc"))
        self.program = self.create(
            "clCreateProgramWithSource", self.context, 1, C.byref(text), None
        )
        if self.lib.clBuildProgram(self.program, 1, C.byref(self.id), b"", None, None):
            sys.exit(self.text("clGetProgramBuildInfo", self.program, self.id, self.BUILD_LOG))

    def alloc(self, size: int) -> Handle:
        return self.create(
            "clCreateBuffer", self.context, C.c_uint64(self.READ_WRITE), C.c_size_t(size), None
        )

    def free(self, buffer: Handle) -> None:
        self.call("clReleaseMemObject", buffer)

    def copy(self, function: str, buffer: Handle, data: bytes | C.Array[C.c_char]) -> None:
        self.call(
            function,
            self.queue,
            buffer,
            1,
            C.c_size_t(0),
            C.c_size_t(len(data)),
            data,
            0,
            None,
            None,
        )

    def write(self, buffer: Handle, data: bytes) -> None:
        self.copy("clEnqueueWriteBuffer", buffer, data)

    def read(self, buffer: Handle, size: int) -> bytes:
        data = C.create_string_buffer(size)
        self.copy("clEnqueueReadBuffer", buffer, data)
        return data.raw

    def launcher(
        self, name: str, grid: Dim2, block: Dim2, args: list[Argument]
    ) -> Callable[[], None]:
        kernel = self.create("clCreateKernel", self.program, name.encode())
        for index, arg in enumerate(args):
            self.call("clSetKernelArg", kernel, index, C.c_size_t(C.sizeof(arg)), C.byref(arg))
        total = (C.c_size_t * 2)(grid[0] * block[0], grid[1] * block[1])
        local = (C.c_size_t * 2)(*block)
        return lambda: self.call(
            "clEnqueueNDRangeKernel", self.queue, kernel, 2, None, total, local, 0, None, None
        )

    def sync(self) -> None:
        self.call("clFinish", self.queue)


# ---------------------------------------------------------------- measuring


def measure(api: Cuda | OpenCl, name: str, runs: int, clock: Callable[[], float]) -> Measurement:
    grid, block, launches, values = WORKLOADS[name]()
    args: list[Argument] = []
    buffers: list[Handle] = []
    for value in values:
        if not isinstance(value, bytes):
            args.append(scalar(value))
            continue
        buffer = api.alloc(len(value))
        args.append(buffer)
        buffers.append(buffer)
        if isinstance(value, Out):
            out, initial = buffer, bytes(value)
        else:
            api.write(buffer, value)

    times: list[float] = []
    ok, launch = True, None
    while len(times) <= runs and sum(times[1:]) < WARM_BUDGET_S:
        api.write(out, initial)
        begin = clock()
        launch = launch or api.launcher(name, grid, block, args)
        for _ in range(launches):
            launch()
        api.sync()
        times.append(clock() - begin)
        got = checksum(name, api.read(out, len(initial)))
        ok = ok and matches(got, RECORDED.get(name))
    for buffer in buffers:
        api.free(buffer)
    return {"first_s": times[0], "warm_s": min(times[1:]), "ok": ok, "checksum": got}


def run_one_side(options: argparse.Namespace) -> int:
    api = Cuda() if options.cuda else OpenCl()
    clock = time.process_time if options.clock == "cpu" else time.perf_counter
    begin = clock()
    api.load()
    load = clock() - begin
    kernels = {name: measure(api, name, options.runs, clock) for name in options.only}
    if options.record:
        print("RECORDED: dict[str, Checksum] = {")
        for name, k in kernels.items():
            print(f'    "{name}": {k["checksum"]},')
        print("}")
        return 0
    if options.json:
        print(
            json.dumps(
                {
                    "device": api.device,
                    "threads": options.threads,
                    "clock": options.clock,
                    "load_s": load,
                    "kernels": kernels,
                }
            )
        )
    else:
        print(f"{api.device}; {options.clock} clock; module load {load * 1e3:.1f} ms")
        print(f"{'kernel':<14}{'first ms':>10}{'warm ms':>10}  result")
        for name, k in kernels.items():
            print(
                f"{name:<14}{k['first_s'] * 1e3:>10.2f}{k['warm_s'] * 1e3:>10.2f}  {'ok' if k['ok'] else 'WRONG'}"
            )
    return 0 if all(k["ok"] for k in kernels.values()) else 1


def child(prefix: list[str], side: str, options: argparse.Namespace) -> dict[str, Any]:
    command = prefix + [
        sys.executable,
        os.path.abspath(__file__),
        side,
        "--json",
        "--threads",
        str(options.threads),
        "--runs",
        str(options.runs),
        "--clock",
        options.clock,
        "--only",
        ",".join(options.only),
    ]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except OSError as error:
        sys.exit(f"bench.py: {error}")
    reports = [line for line in done.stdout.splitlines() if line.startswith('{"device"')]
    if not reports:
        sys.exit(f"bench.py: the {side} side gave no report (exit status {done.returncode})")
    report: dict[str, Any] = json.loads(reports[-1])
    wrong = [name for name, k in report["kernels"].items() if not k["ok"]]
    if wrong:
        sys.exit(f"bench.py: wrong results on the {side} side: {', '.join(wrong)}")
    if done.returncode:
        sys.exit(f"bench.py: the {side} side ended with exit status {done.returncode}")
    return report


def compare(options: argparse.Namespace) -> int:
    ours = child(shlex.split(options.compare), "--cuda", options)
    pocl = child([], "--opencl", options)
    ratios = {
        name: pocl["kernels"][name]["warm_s"] / ours["kernels"][name]["warm_s"]
        for name in options.only
    }
    mean = math.exp(sum(map(math.log, ratios.values())) / len(ratios))
    if options.json:
        print(json.dumps({"ours": ours, "pocl": pocl, "ratios": ratios, "geomean": mean}))
        return 0
    print(
        f"ours: {ours['device']}\nPoCL: {pocl['device']}\n{options.threads} thread(s), {options.clock} clock, ms"
    )
    print(
        f"{'kernel':<14}{'our first':>11}{'our warm':>11}{'PoCL first':>11}{'PoCL warm':>11}{'PoCL/ours':>11}"
    )
    print(
        f"{'(module load)':<14}{ours['load_s'] * 1e3:>11.1f}{'':>11}{pocl['load_s'] * 1e3:>11.1f}"
    )
    for name, ratio in ratios.items():
        cells = [
            side["kernels"][name][key] * 1e3
            for side in (ours, pocl)
            for key in ("first_s", "warm_s")
        ]
        print(f"{name:<14}" + "".join(f"{c:>11.1f}" for c in cells) + f"{ratio:>11.2f}")
    print(f"geometric mean of PoCL time / our time: {mean:.3f}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--cuda", action="store_true")
    mode.add_argument("--opencl", action="store_true")
    mode.add_argument(
        "--compare", metavar="PREFIX", help="the command that the --cuda side runs under"
    )
    parser.add_argument(
        "--threads", type=int, default=1, help="worker threads of either side (default 1)"
    )
    parser.add_argument("--runs", type=int, default=5, help="most warm runs a kernel (default 5)")
    parser.add_argument(
        "--clock",
        choices=("wall", "cpu"),
        default="wall",
        help="cpu: the process's CPU time, steadier on a busy machine with --threads 1",
    )
    parser.add_argument(
        "--only", type=lambda s: s.split(","), default=list(WORKLOADS), metavar="A,B"
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--record", action="store_true", help="print a new RECORDED table for this file"
    )
    options = parser.parse_args()
    if options.threads < 1 or options.runs < 1:
        parser.error("--threads and --runs must be at least 1")
    if not set(options.only) <= set(WORKLOADS):
        parser.error("--only takes names from: " + ", ".join(WORKLOADS))
    for variable in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "WARPLIFT_THREADS"):
        os.environ[variable] = str(options.threads)
    return run_one_side(options) if options.compare is None else compare(options)


if __name__ == "__main__":
    sys.exit(main())

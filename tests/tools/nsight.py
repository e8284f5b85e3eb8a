"""Profile programs with Nsight Compute, one launch at a time and with caches flushed before each.

Starting the profiler takes longer than most programs do. So they are built as libraries, and this
file, run as a script under the profiler, calls each one's `main` in turn.
"""

from __future__ import annotations

import csv
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from recordings import Row

LIBRARY_FLAGS = "-shared -Xcompiler -fPIC"
NCU = (
    "ncu --clock-control none --cache-control all "
    "--csv --page raw --print-units base --print-kernel-base mangled"
)
# These fit in one pass, so each launch runs once.
TIME = {
    "cycles": "gpc__cycles_elapsed.max",
    "active_cycles": "sm__cycles_active.avg",
    "duration_ns": "gpu__time_duration.sum",
    "sm_hz": "gpc__cycles_elapsed.avg.per_second",
    "warp_instructions": "smsp__inst_executed.sum",
    "thread_instructions": "smsp__thread_inst_executed.sum",
}
COUNTERS = {
    "registers": "launch__registers_per_thread",
    "static_shared_bytes": "launch__shared_mem_per_block_static",
    "dynamic_shared_bytes": "launch__shared_mem_per_block_dynamic",
    "shared_config_bytes": "launch__shared_mem_config_size",
    "l1_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1_load_hit_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum",
    "l2_read_sectors": "lts__t_sectors_op_read.sum",
    "l2_write_sectors": "lts__t_sectors_op_write.sum",
    "l2_hit_rate_pct": "lts__t_sector_hit_rate.pct",
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "shared_bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "achieved_occupancy_pct": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "l2_read_sectors_from_sm": "lts__t_sectors_srcunit_tex_op_read.sum",
    "l2_write_sectors_from_sm": "lts__t_sectors_srcunit_tex_op_write.sum",
}


@dataclass(frozen=True)
class Profile:
    """One run of one program."""

    launches: list[Row]
    stdout: str
    stderr: str


def launch_of(row: Row, metrics: dict[str, str]) -> Row:
    return {
        "kernel": row["Kernel Name"],
        "grid": "x".join(re.findall(r"\d+", row["Grid Size"])),
        "block": "x".join(re.findall(r"\d+", row["Block Size"])),
        **{column: row[metric].replace(",", "") for column, metric in metrics.items()},
    }


def profile(libraries: list[Path], size: str, metrics: dict[str, str]) -> list[Profile]:
    """Run each program once. Neighbours in the list must not share a kernel's name."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "log"
        options = ["--metrics", ",".join(metrics.values()), "--log-file", str(log)]
        host = [sys.executable, __file__, scratch, size, *map(str, libraries)]
        done = subprocess.run([*NCU.split(), *options, *host], check=False)
        lines = log.read_text().splitlines()
        if done.returncode:
            errors = [f"{path.stem}: {path.read_text()}" for path in log.parent.glob("*.stderr")]
            sys.exit("\n".join(["profiling failed", *lines[-6:], *errors]))
        _units, *rows = csv.DictReader(line for line in lines if line.startswith('"'))
        profiles = []
        for library in libraries:
            image, launches = library.read_bytes(), []
            while rows and rows[0]["Kernel Name"].encode() in image:
                launches.append(launch_of(rows.pop(0), metrics))
            stdout, stderr = (path.read_text() for path in stream_files(log.parent, library))
            profiles.append(Profile(launches, stdout, stderr))
    if rows:
        sys.exit(f"no program holds the kernel {rows[0]['Kernel Name']}")
    return profiles


def stream_files(folder: Path, library: Path) -> list[Path]:
    return [folder / f"{library.name}.{stream}" for stream in ("stdout", "stderr")]


def call_mains(folder: str, size: str, *libraries: str) -> None:
    for library in map(Path, libraries):
        for descriptor, path in enumerate(stream_files(Path(folder), library), 1):
            with open(path, "w") as file:
                os.dup2(file.fileno(), descriptor)
        argv = (ctypes.c_char_p * 3)(library.name.encode(), size.encode(), None)
        if status := ctypes.CDLL(str(library)).main(2, argv):
            sys.exit(status)
        ctypes.CDLL(None).fflush(None)


if __name__ == "__main__":
    call_mains(*sys.argv[1:])

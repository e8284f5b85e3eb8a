#!/bin/sh
# Builds and tests a project with CMake, ctest and pytest, all under `warplift run`.
# Needs warplift on PATH, with its toolkit installed. Fetches CMake and pytest with pip.
set -eu
fixtures=$(cd "$(dirname "$0")/fixtures" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m pip install --quiet --target tools cmake==3.31.6 pytest==8.3.5
export PATH="$work/tools/cmake/data/bin:$PATH" PYTHONPATH="$work/tools"

cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.24)
project(squares LANGUAGES CXX CUDA)
enable_testing()
foreach(name whole separable)
  add_executable(\${name} $fixtures/squares.cu)
  add_test(NAME \${name} COMMAND \${name})
  set_tests_properties(\${name} PROPERTIES PASS_REGULAR_EXPRESSION "launch 0 sum 10416")
endforeach()
set_target_properties(separable PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
END
warplift run -- cmake -B build -DCMAKE_CUDA_ARCHITECTURES=native
warplift run -- cmake --build build
warplift run -- ctest --test-dir build --output-on-failure --no-tests=error

cat >test_squares.py <<END
import ctypes
import subprocess

def test_a_child_runs_its_kernel():
    assert subprocess.check_output("build/whole") == b"launch 0 sum 10416\n"

def test_the_runner_itself_sees_the_device():
    count = ctypes.c_int()
    assert ctypes.CDLL("libcudart.so.13").cudaGetDeviceCount(ctypes.byref(count)) == 0
    assert count.value == 1
END
warplift run -- python3 -m pytest --quiet test_squares.py

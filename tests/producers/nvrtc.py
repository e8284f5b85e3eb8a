"""Print the PTX that an NVRTC library makes. Usage: nvrtc.py LIBRARY SOURCE [OPTION...]"""

import ctypes
import sys
from pathlib import Path

library, source, *options = sys.argv[1:]
nvrtc, program, size = ctypes.CDLL(library), ctypes.c_void_p(), ctypes.c_size_t()
text = Path(source).read_bytes()
assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, source.encode(), 0, None, None) == 0
words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
assert nvrtc.nvrtcCompileProgram(program, len(options), words) == 0
assert nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size)) == 0
ptx = ctypes.create_string_buffer(size.value)
assert nvrtc.nvrtcGetPTX(program, ptx) == 0
print(ptx.value.decode(), end="")

"""NVRTC itself, for tests of what generated CUDA source compiles to. It needs no GPU."""

import contextlib
import ctypes

import pytest


def find_library():
    for name in "libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so":
        with contextlib.suppress(OSError):
            return ctypes.CDLL(name)
    return None


library = find_library()
needs_nvrtc = pytest.mark.skipif(library is None, reason="NVRTC is not installed")


def read(program, output):
    size = ctypes.c_size_t()
    getattr(library, f"nvrtcGet{output}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(library, f"nvrtcGet{output}")(program, text)
    return text.value.decode()


def compile_source(source, architecture):
    """The PTX, and a log with the assembler's account of each kernel's registers and spills."""
    options = [f"--gpu-architecture={architecture}".encode(), b"--fmad=false", b"--ptxas-options=-v"]
    program = ctypes.c_void_p()
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None)
    status = library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    ptx, log = read(program, "PTX"), read(program, "ProgramLog")
    library.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log
    return ptx, log

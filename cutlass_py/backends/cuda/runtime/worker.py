"""A script that compiles one kernel. It imports next to nothing, and so starts in milliseconds."""

import ctypes
import marshal
import os
import sys


def compile_cubin(
    library: str, file: bytes, text: bytes, headers: dict[bytes, bytes], options: list[bytes]
) -> bytes:
    """With the NVRTC at the path `library`. The process exits if that fails."""
    folder = os.path.dirname(library)
    for name in os.listdir(folder):
        if "nvrtc-builtins" in name and ".alt" not in name and not name.endswith(".a"):
            ctypes.CDLL(os.path.join(folder, name))  # NVRTC opens it by name, which may not find it.
    nvrtc, program, size = ctypes.CDLL(library), ctypes.c_void_p(), ctypes.c_size_t()
    count, contents, names = len(headers), _strings(*headers.values()), _strings(*headers)
    _check(nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, file, count, contents, names))
    _check(nvrtc.nvrtcCompileProgram(program, len(options), _strings(*options)))
    _check(nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)))
    _check(nvrtc.nvrtcGetCUBIN(program, cubin := ctypes.create_string_buffer(size.value)))
    return cubin.raw


def _strings(*strings: bytes) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(strings))(*strings)


def _check(status: int) -> None:
    if status:
        sys.exit(status)


if __name__ == "__main__":
    sys.stdout.buffer.write(compile_cubin(*marshal.loads(sys.stdin.buffer.read())))

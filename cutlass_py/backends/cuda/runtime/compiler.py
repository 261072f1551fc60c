"""Compiles ``kernels/`` to cubins with NVRTC, which needs no GPU or driver."""

from __future__ import annotations

import functools
import hashlib
import marshal
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ..common.kernel import Source
from . import cache
from .install import INSTALL_HINT, import_cuda

# One from each of the two packages of headers; the first holds the version.
_TOOLKIT_FILES = ("cuda_runtime_api.h", "crt/mma.h")

_compiling = threading.Lock()


class Compiled(NamedTuple):
    cubin: bytes
    log: str

    @property
    def spilled_bytes(self) -> int:
        """Bytes a thread that live in local memory: spills, and arrays that could not be registers."""
        return max(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill stores)", self.log)), default=0)


def kernels_folder() -> Path:
    """Inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[3]
    return package / "kernels" if (package / "kernels").is_dir() else package.parent / "kernels"


def nvrtc_version() -> tuple[int, int]:
    _, major, minor = _nvrtc().nvrtcVersion()
    return major, minor


def cubin(source: Source) -> bytes:
    """The cubin of `source`, from the disk cache if it is there."""
    key = cache_key(source)
    if (stored := cache.read(key)) is not None:
        return stored
    # NVRTC cannot be interrupted, but a wait for it can. No thread can start once Python is exiting.
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():
        return _compile_and_keep(source, key)
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(_compile_and_keep, source, key).result()
    finally:
        pool.shutdown(wait=False)


def cubins(sources: Iterable[Source]) -> list[bytes]:
    """`cubin` of each, on all cores."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(pool.map(cubin, sources))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C should not wait for the rest.


def _compile_and_keep(source: Source, key: str) -> bytes:
    compiled = _compile(source)
    cache.write(key, compiled)
    return compiled


def _compile(source: Source) -> bytes:
    """NVRTC parses one program at a time, so a compile that finds another under way goes to a new process."""
    if not _compiling.acquire(blocking=False):
        return _compile_apart(source) or compile_source(source).cubin
    try:
        return compile_source(source).cubin
    finally:
        _compiling.release()


def _compile_apart(source: Source) -> bytes | None:
    """None if it fails in any way. A compile in this process then succeeds, or says what is wrong."""
    if not Path(sys.executable or "").name.startswith("python"):  # An application may embed Python.
        return None
    command = sys.executable, "-I", "-S", Path(__file__).with_name("worker.py")
    try:
        job = marshal.dumps((_library_path(), *_program(source)))
        output = subprocess.run(command, input=job, capture_output=True, check=True).stdout
    except (ImportError, OSError, RuntimeError, subprocess.CalledProcessError):
        return None
    return output if output.startswith(b"\x7fELF") else None


def cache_key(source: Source) -> str:
    """Covers every file that is included, every generated line and option, and the compiler's version."""
    toolkit = _toolkit_digest() if source.cuda_headers else ""
    parts = (source, _options(source), nvrtc_version(), _files_digest(source), toolkit)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def compile_source(source: Source) -> Compiled:
    """Compile, without the cache. The log has the assembler's resource report."""
    nvrtc = _nvrtc()
    file, text, headers, options = _program(source)
    _, program = nvrtc.nvrtcCreateProgram(text, file, len(headers), [*headers.values()], [*headers])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = _output(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        report = log.rstrip(b"\0").decode(errors="replace")
        if status and "--gpu-architecture" in report:
            raise RuntimeError(
                f"NVRTC {'.'.join(map(str, nvrtc_version()))} cannot compile for {source.architecture}; "
                f"install one that knows this GPU, which from sm_100 on means 12.8 or later"
            )
        if status:
            raise RuntimeError(f"NVRTC could not compile {source.file} for {source.architecture}:\n{report}")
        return Compiled(_output(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), report)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _program(source: Source) -> tuple[bytes, bytes, dict[bytes, bytes], list[bytes]]:
    """Its name, text, headers and options. Files go from memory, so what is compiled is what was hashed."""
    headers = {name.encode(): text for name, text in _files().items()}
    headers[b"problem.cuh"], file = source.header.encode(), source.file.encode()
    folders = _toolkit_includes() if source.cuda_headers else []
    options = [*_options(source), *(f"-I{folder}" for folder in folders)]
    return file, headers.pop(file) + source.checks.encode(), headers, [x.encode() for x in options]


def _nvrtc() -> Any:
    return import_cuda("cuda.bindings.nvrtc")


@functools.cache
def _library_path() -> str | None:
    """Of the NVRTC that this process has loaded."""
    path: str | None = import_cuda("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc").abs_path
    return path


def _options(source: Source) -> tuple[str, ...]:
    # Leaving out the built-in declarations of textures and the device runtime shortens every compile.
    minimal = () if source.cuda_headers else ("-minimal",)
    return f"-arch={source.architecture}", "-std=c++17", "-default-device", "--ptxas-options=-v", *minimal


def _output(program: Any, get_size: Any, get: Any) -> bytes:
    buffer = bytearray(get_size(program)[1])
    get(program, buffer)
    return bytes(buffer)


@functools.cache
def _files() -> dict[str, bytes]:
    folder = kernels_folder()
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".cu", ".cuh"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _files_digest(source: Source) -> str:
    """Of the source's file and those that it or the generated header includes, however indirectly."""
    files, digest = _files(), hashlib.sha256()
    names = [source.file, *_includes(source.header.encode())]
    for name in names:
        digest.update(files.get(name, b""))
        names += [included for included in _includes(files.get(name, b"")) if included not in names]
    return digest.hexdigest()


def _includes(text: bytes) -> list[str]:
    """The files of ``kernels/`` that `text` may include; by base name, to be safe with relative paths."""
    wanted = {name.decode() for name in re.findall(rb'#\s*include\s*["<](?:[^">]*/)?([^">]+)', text)}
    return [name for name in _files() if name.rpartition("/")[2] in wanted]


@functools.cache
def _toolkit_includes() -> list[Path]:
    """The wheels' folders, then a system toolkit's: the wheels that PyTorch brings lack ``crt``."""
    find = import_cuda("cuda.pathfinder").find_nvidia_header_directory
    toolkit = os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    folders = [Path(folder) for folder in (find("cudart"), find("nvcc"), Path(toolkit, "include")) if folder]
    if missing := [
        name for name in _TOOLKIT_FILES if not any((folder / name).is_file() for folder in folders)
    ]:
        raise RuntimeError(
            f"this kernel includes CUDA's headers, but {missing[0]} was not found: {INSTALL_HINT}"
        )
    return folders


@functools.cache
def _toolkit_digest() -> str:
    paths = (folder / name for folder in _toolkit_includes() for name in _TOOLKIT_FILES)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()

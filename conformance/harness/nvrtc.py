"""C++ constant expressions, evaluated by NVRTC with no GPU."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"


def our_values(prelude: str, expressions: Iterable[str]) -> list[int]:
    """The value of each integer expression, after a `prelude` that includes headers from ``kernels/``."""
    return list(_evaluate(prelude, tuple(expressions), KERNELS))


def upstream_values(prelude: str, expressions: Iterable[str]) -> list[int]:
    """The value of each integer expression, after a `prelude` that includes NVIDIA's CUTLASS 4.2 headers."""
    headers = _package_folder("cutlass_library", "the nvidia-cutlass wheel") / "source" / "include"
    return list(_evaluate(prelude, tuple(expressions), headers))


def _package_folder(package: str, description: str) -> Path:
    found = importlib.util.find_spec(package)
    if found is None or not found.submodule_search_locations:
        pytest.skip(f"needs {description}")
    return Path(found.submodule_search_locations[0])


@contextlib.contextmanager
def _system_includes() -> Iterator[list[Path]]:
    """The CUDA runtime's headers, and the libcu++ that CuPy bundles."""
    runtime = Path(pytest.importorskip("cuda.pathfinder").find_nvidia_header_directory("cudart"))
    libcudacxx = _package_folder("cupy", "CuPy") / "_core/include/cupy/_cccl/libcudacxx"
    with tempfile.TemporaryDirectory() as aliases:
        # Under CUDA 13, CUTLASS includes libcu++ as <cccl/cuda/std/...>.
        Path(aliases, "cccl").symlink_to(libcudacxx)
        yield [runtime, libcudacxx, Path(aliases)]


@functools.cache
def _evaluate(prelude: str, expressions: tuple[str, ...], headers: Path) -> tuple[int, ...]:
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    # PTX drops an array's trailing zeros, so a sentinel ends it.
    entries = "".join(f"  static_cast<long long>({expression}),\n" for expression in expressions)
    source = f"{prelude}\n__device__ long long probed_values[] = {{\n{entries}  1}};\n"
    options = [b"--std=c++17", b"--gpu-architecture=compute_90a", b"--device-as-default-execution-space"]

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"probe.cu", 0, [], [])
    try:
        with _system_includes() as folders:
            options += [f"-I{folder}".encode() for folder in (headers, *folders)]
            (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if failed:
            log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
            nvrtc.nvrtcGetProgramLog(program, log)
            pytest.fail(f"the probe does not compile:\n{log.decode()[:6000]}", pytrace=False)
        ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
        nvrtc.nvrtcGetPTX(program, ptx)
    finally:
        nvrtc.nvrtcDestroyProgram(program)

    array = re.search(rb"\.b8 probed_values\[\d+\] = \{([^}]*)\}", ptx)
    if array is None:
        pytest.fail("the probe's expressions are not all constant", pytrace=False)
    data = bytes(int(byte) for byte in array[1].split(b","))
    return tuple(
        int.from_bytes(data[8 * i : 8 * i + 8], "little", signed=True) for i in range(len(expressions))
    )

"""C++ constant expressions, evaluated by NVRTC with no GPU."""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"


class ProbeError(Exception):
    """A probe does not compile, or its expressions are not constant."""


def our_values(prelude: str, expressions: Iterable[str], standard: str = "c++17") -> list[int]:
    """The value of each integer expression, after a `prelude` that includes headers from ``kernels/``."""
    return list(_evaluate(prelude, tuple(expressions), KERNELS, standard))


def upstream_values(prelude: str, expressions: Iterable[str]) -> list[int]:
    """The value of each integer expression, after a `prelude` that includes NVIDIA's CUTLASS 4.2 headers."""
    wheel = importlib.util.find_spec("cutlass_library")
    if wheel is None or not wheel.submodule_search_locations:
        pytest.skip("needs the nvidia-cutlass wheel")
    headers = Path(wheel.submodule_search_locations[0], "source", "include")
    return list(_evaluate(prelude, tuple(expressions), headers, "c++17"))


@functools.cache
def _evaluate(prelude: str, expressions: tuple[str, ...], headers: Path, standard: str) -> tuple[int, ...]:
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    # PTX leaves out an array's trailing zeros, so the array ends with a nonzero sentinel.
    entries = "".join(f"  static_cast<long long>({expression}),\n" for expression in expressions)
    source = f"{prelude}\n__device__ long long probed_values[] = {{\n{entries}  1}};\n"
    options = [
        f"--std={standard}".encode(),
        b"--gpu-architecture=compute_90a",
        b"--device-as-default-execution-space",
    ]
    runtime, cccl = map(
        pytest.importorskip("cuda.pathfinder").find_nvidia_header_directory, ("cudart", "cccl")
    )
    # CUTLASS includes <cccl/...>, and CCCL may come from another installation than the runtime.
    folders = headers, runtime, cccl, cccl and Path(cccl).parent
    options += [f"-I{folder}".encode() for folder in folders if folder]

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"probe.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
            nvrtc.nvrtcGetProgramLog(program, log)
            raise ProbeError(f"the probe does not compile:\n{log.decode()[:6000]}")
        ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
        nvrtc.nvrtcGetPTX(program, ptx)
    finally:
        nvrtc.nvrtcDestroyProgram(program)

    array = re.search(rb"\.b8 probed_values\[\d+\] = \{([^}]*)\}", ptx)
    if array is None:
        raise ProbeError("the probe's expressions are not all constant")
    data = bytes(int(byte) for byte in array[1].split(b","))
    return tuple(
        int.from_bytes(data[8 * i : 8 * i + 8], "little", signed=True) for i in range(len(expressions))
    )

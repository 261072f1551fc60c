"""C++ constant expressions, evaluated by NVRTC with no GPU."""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"


def our_values(prelude: str, expressions: Iterable[str]) -> list[int]:
    """The value of each integer expression, after a `prelude` that includes headers from ``kernels/``."""
    return list(_evaluate(prelude, tuple(expressions), KERNELS))


def upstream_values(prelude: str, expressions: Iterable[str]) -> list[int]:
    """The value of each integer expression, after a `prelude` that includes NVIDIA's CUTLASS 4.2 headers."""
    wheel = importlib.util.find_spec("cutlass_library")
    if wheel is None or not wheel.submodule_search_locations:
        pytest.skip("needs the nvidia-cutlass wheel")
    headers = Path(wheel.submodule_search_locations[0], "source", "include")
    return list(_evaluate(prelude, tuple(expressions), headers))


@functools.cache
def _evaluate(prelude: str, expressions: tuple[str, ...], headers: Path) -> tuple[int, ...]:
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    # PTX drops an array's trailing zeros, so a sentinel ends it.
    entries = "".join(f"  static_cast<long long>({expression}),\n" for expression in expressions)
    source = f"{prelude}\n__device__ long long probed_values[] = {{\n{entries}  1}};\n"
    options = [b"--std=c++17", b"--gpu-architecture=compute_90a", b"--device-as-default-execution-space"]
    toolkit = map(pytest.importorskip("cuda.pathfinder").find_nvidia_header_directory, ("cudart", "cccl"))
    options += [f"-I{folder}".encode() for folder in (headers, *toolkit) if folder]

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"probe.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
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

"""One kernel of each kind compiles with the NVRTC that is installed. `nox -s nvrtc` tries each version."""

import dataclasses
from importlib import metadata

import pytest

from conformance.support.problems import compile_route, packed_problem
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.common.kernel import Source
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.backends.expression import ACCUMULATOR, Epilogue, apply, linear, source
from cutlass_py.backends.problem import KernelConfig, Mnk, Operand

pytest.importorskip("cuda.bindings.nvrtc")


def test_the_nvrtc_in_use_is_that_of_the_bindings():
    assert compiler.nvrtc_version()[0] == int(metadata.version("cuda-bindings").partition(".")[0])


@pytest.mark.parametrize(
    ("family", "capability", "problem"),
    [
        ("wgmma", 90, (1, 4095, 4095, 4095, "bf16", "NT", "bias_gelu")),  # It is packed first.
        ("wgmma", 90, (1, 128, 128, 65536, "e4m3")),  # Its K is split.
        ("mma", 75, (8, 512, 512, 512, "f16")),
        ("mma", 120, (8, 512, 512, 512, "s8")),
        ("simt", 80, (1, 40, 200, 200, "c64")),
        ("small", 100, (100_000, 4, 4, 4, "f64")),
    ],
)
def test_a_family_compiles(family, capability, problem):
    if capability >= 100 and compiler.nvrtc_version() < (12, 8):
        pytest.skip("this NVRTC is older than the GPU")
    problem, gpu = packed_problem(*problem), TYPICAL_GPUS[capability]
    config = next(config for _, config in selection.ranked(problem, gpu) if config.family == family)
    kernels = compile_route(problem, config, gpu)
    assert kernels and all(kernel.cubin.startswith(b"\x7fELF") for kernel in kernels.values())


@pytest.mark.parametrize(("type", "m"), [("bf16", 16), ("bf16", 4096), ("f32", 512), ("f64", 512)])
def test_a_scale_in_memory_and_erf_compile(type, m):
    plain = packed_problem(1, m, 4096, 4096, type)
    epilogue = Epilogue(apply("erf", linear(alpha=source(0))), plain.accumulator)
    fused = dataclasses.replace(plain, sources=(Operand(plain.accumulator, (0,) * 4),), epilogue=epilogue)
    kernels = compile_route(fused, selection.choose(fused, TYPICAL_GPUS[90]))
    assert kernels and all(kernel.cubin.startswith(b"\x7fELF") for kernel in kernels.values())


def test_an_nvrtc_older_than_the_gpu_is_named():
    with pytest.raises(RuntimeError, match=r"NVRTC 1\d\.\d+ cannot compile for sm_990"):
        compiler.compile_source(Source("simt/simt.cu", "", "sm_990"))


def test_a_kernel_that_needs_the_toolkits_headers_compiles():
    config = KernelConfig("wmma", Mnk(64, 64, 32), Mnk(32, 32, 32), Mnk(16, 16, 16), 2)
    (kernel,) = compile_route(packed_problem(1, 256, 256, 256, "f16"), config).values()
    assert kernel.cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize("type", ["f16", "f32", "f64"])
def test_long_functions_are_not_copied_for_each_output(type):
    """Compile time follows the size of the code."""
    plain = packed_problem(1, 4096, 4096, 4096, type)
    waves = apply("add", apply("sin", ACCUMULATOR), apply("cos", ACCUMULATOR))
    expression = apply("power", waves, apply("tan", ACCUMULATOR))
    fused = dataclasses.replace(plain, epilogue=Epilogue(expression, plain.accumulator))
    config = selection.choose(plain, TYPICAL_GPUS[90])
    (without,), (kernel,) = (compile_route(problem, config).values() for problem in (plain, fused))
    assert len(kernel.cubin) < 2.5 * len(without.cubin)
    assert "serialized" not in kernel.log

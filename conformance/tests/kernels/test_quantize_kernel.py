"""The kernel behind `quantize`."""

import ml_dtypes
import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import TORCH_CUDA, Layout, Placed, on
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.planning.quantize import quantizing
from cutlass_py.backends.cuda.planning.step import Scratch
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.backends.problem import WHOLE, Operand, UnsupportedError
from cutlass_py.core import elements as e


def steps(m, n, block, element=e.bfloat16_t, codes=e.float_e4m3_t):
    x, values = (Operand(each, (0, 0, n, 1)) for each in (element, codes if codes.bits == 8 else e.uint8_t))
    return quantizing(m, n, (1, 1), x, values, Operand(e.float32, (0, 0, n, 1)), block, codes, Scratch(0))


@pytest.mark.parametrize(
    ("capability", "block", "element", "codes", "launches"),
    [
        (75, (3, 5), e.float32, e.float_e5m2_t, 1),
        (80, (WHOLE, WHOLE), e.half_t, e.uint4b_t, 2),
        (89, (128, 128), e.float32, e.int8_t, 1),
        (90, (1, 128), e.bfloat16_t, e.float_e4m3_t, 1),
        (90, (WHOLE, 1), e.bfloat16_t, e.int8_t, 1),
        (75, (32, 1), e.float32, e.float_e4m3_t, 1),
        (90, (1, WHOLE), e.bfloat16_t, e.float_e4m3_t, 1),
    ],
)
def test_it_compiles_without_spills(capability, block, element, codes, launches):
    kernels = [step.kernel(TYPICAL_GPUS[capability]) for step in steps(4096, 28672, block, element, codes)]
    assert len(kernels) == launches
    (source,) = {kernel.source for kernel in kernels}
    assert compiler.compile_source(source).spilled_bytes == 0


def test_more_blocks_than_a_kernel_can_number_are_refused():
    with pytest.raises(UnsupportedError, match="4294967296 blocks of 1 by 1"):
        steps(1 << 16, 1 << 16, (1, 1))


def hard_values(shape, dtype):
    """Each row has its own magnitude, from subnormal to nearly the largest. Many quotients are near ties."""
    rng, info = np.random.default_rng(0), ml_dtypes.finfo(dtype)
    magnitudes = 2.0 ** rng.uniform(info.minexp - info.nmant, min(info.maxexp, 128) - 1, (*shape[:-1], 1))
    values = rng.uniform(-1, 1, shape) * 2.0 ** -rng.integers(0, 20, shape)
    values[..., 1::3, :] = rng.integers(-254, 255, shape)[..., 1::3, :] / 254
    values[..., 2::3, :] = rng.integers(-448, 449, shape)[..., 2::3, :] / 448
    return (values * magnitudes).astype(dtype)


@on(TORCH_CUDA)
@pytest.mark.parametrize(
    ("shape", "source", "codes", "block", "layout"),
    [
        ((900, 1000), "bfloat16", "float8_e4m3fn", (1, 128), Layout()),
        ((900, 1000), "float32", "float8_e5m2", (1, 128), Layout()),
        ((900, 1000), "float32", "float8_e4m3fn", (1, None), Layout()),
        ((900, 1000), "float32", "int8", (1, None), Layout()),
        ((2, 300, 200), "float16", "uint4", (128, 128), Layout()),
        ((40, 30000), "bfloat16", "int8", (1, None), Layout()),
        ((40, 70001), "float16", "uint8", (1, None), Layout(offset=1)),
        ((3, 1500, 800), "float32", "int8", (None, 750), Layout()),
        ((2200, 2000), "float32", "float8_e4m3fn", (None, None), Layout()),
        ((2, 3, 37, 50), "bfloat16", "float8_e4m3fn", (3, 5), Layout("H", 1, step=2, offset=1)),
        ((100, 50), "float16", "int4", (32, 1), Layout()),
        ((2, 300, 200), "bfloat16", "float8_e5m2", (128, 1), Layout()),
        ((1100, 77), "float32", "int8", (None, 1), Layout(offset=1)),
    ],
)
def test_a_gpu_gives_the_bits_of_a_cpu(library, shape, source, codes, block, layout):
    finite = hard_values(shape, source)
    special = finite.copy()
    special[..., 0, 3], special[..., -1, -1], special[..., 5, 7] = np.nan, np.inf, -np.inf
    special[..., 4, :] = -0.0
    for x in finite, special:
        expected, actual = (cutlass.quantize(y, codes, block) for y in (x, Placed(library, x, layout).array))
        np.testing.assert_array_equal(library.download(actual.scale), expected.scale)
        np.testing.assert_array_equal(library.download(actual.values).view("u1"), expected.values.view("u1"))

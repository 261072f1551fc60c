"""The kernel behind `quantize`."""

import pytest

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

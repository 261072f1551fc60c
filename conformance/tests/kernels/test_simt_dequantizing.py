"""The `simt` kernels that dequantize factors as they load them."""

from dataclasses import replace

import pytest

from conformance.support.composites import Codes, Composite, planned, verify
from conformance.support.libraries import CUPY, NUMPY, Layout, on
from conformance.support.products import choosing
from cutlass_py.backends.problem import KernelConfig, Mnk

SIMT = KernelConfig("simt", Mnk(32, 64, 16), Mnk(16, 32, 16), Mnk(1, 1, 1), 3)
INT4, ENDS = Codes("u4", (24, 1), "f16", "u8", is_flipped=True), (0, 40, 41, 41, 69)
ODD = {name: Layout("T", offset=1) for name in ("a", "b", "table")}
CASES = {
    "float32 by int4": Composite(70, 75, 100, "f32", INT4),
    "int4 along N": Composite(5, 75, 100, "f16", Codes("s4", (7, 5), zero=-1.5), batches=((2, 1), (3,))),
    "int4 on the left": Composite(75, 33, 100, Codes("s4", (1, 32)), "f32", bias="one"),
    "both, at odd strides": Composite(37, 70, 50, Codes("u8", (3, 7), "bf16", "s32"), INT4, layouts=ODD),
    "fp8 by 32": Composite(37, 70, 96, Codes("e4m3", (1, 32)), Codes("e5m2", (32, 1)), whole=False),
    "a gate that ends inside a block": Composite(9, 20, 50, b=Codes("s8", (16, 16)), gate="halves"),
    "a gate that ends inside a square": Composite(9, 20, 50, b=INT4, gate="halves"),
    "groups of rows": Composite(75, 40, 70, "f32", INT4, ends=ENDS),
    "groups of K": Composite(24, 40, 70, Codes("s8", (1, 16)), Codes("s8", (9, 1)), ends=ENDS, divides="k"),
}


@on(NUMPY, CUPY)
@pytest.mark.parametrize("name", CASES)
def test_any_quantized_factor(library, name):
    case = CASES[name]
    for config in SIMT, replace(SIMT, transposed=not case.ends, split_k=1 if case.ends else 2):
        with choosing(lambda problem, gpu, config=config: config):
            verify(library, case, planned)

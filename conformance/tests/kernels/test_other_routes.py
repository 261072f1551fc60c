"""Grouped, quantized and gated products by the routes of older GPUs, run on whichever GPU is here."""

import pytest

from conformance.support.composites import Codes, Composite, planned, verify
from conformance.support.libraries import TORCH_CUDA, Layout, on
from conformance.support.products import choosing
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.planning.selection import choose

ODD = Layout("T", 1, offset=1)
ENDS = (20, 20, 53, 66)
INT4 = Codes("u4", (32, 1), "f16", "u8", is_flipped=True)
FP8_BLOCKS = Codes("e4m3", (1, 128)), Codes("e5m2", (128, 128), is_flipped=True)
NARROW_SCALES = Codes("e4m3", (1, 128), "f16"), Codes("e4m3", (128, 128), "bf16", is_flipped=True)
INT8_ROWS = Codes("s8", (1, None)), Codes("s8", (None, 1), is_flipped=True)
GATED = {"activation": "silu", "bias": "one", "gate": "halves"}

CASES = {
    "int8 rows, gated": (75, Composite(70, 40, 208, *INT8_ROWS, **GATED)),
    "int4 whose halves share squares": (75, Composite(5, 24, 72, "f16", INT4, **GATED, whole=False)),
    "int4 with K split": (80, Composite(3, 32, 4096, b=Codes("s4", (128, 1)))),
    "grouped fp8 blocks": (89, Composite(70, 144, 208, *FP8_BLOCKS, ends=ENDS, out_type="f32", whole=False)),
    "grouped fp8 rows": (
        89,
        Composite(70, 40, 64, Codes("e4m3", (1, None)), Codes("e4m3", (None, 1)), ends=ENDS),
    ),
    "grouped and gated int8 weights": (80, Composite(70, 24, 64, b=INT8_ROWS[1], ends=ENDS, **GATED)),
    "scales and groups along K": (80, Composite(24, 40, 70, Codes("s8", (1, 16)), ends=ENDS, divides="k")),
    "a gate that writes columns": (
        80,
        Composite(37, 19, 50, batches=((2,), ()), gate="pair", layouts={"out": ODD, "b": ODD}),
    ),
    "int8 by fp8": (75, Composite(37, 24, 56, INT8_ROWS[0], Codes("e5m2", (None, None)))),
    "groups with no K": (75, Composite(70, 24, 0, b=INT4, ends=ENDS, **GATED)),
    "16-bit block scales": (90, Composite(70, 256, 384, *NARROW_SCALES, ends=ENDS, **GATED)),
    # TMA can address none of these factors.
    "packed groups": (90, Composite(70, 40, 50, ends=ENDS, layouts={"a": ODD, "b": ODD}, **GATED)),
    "packed groups along K": (90, Composite(24, 40, 70, ends=ENDS, divides="k", layouts={"b": ODD})),
    "packed fp8 blocks": (90, Composite(70, 144, 208, *FP8_BLOCKS, ends=ENDS, layouts={"a": ODD, "b": ODD})),
    "packed int8 rows": (90, Composite(70, 144, 200, *INT8_ROWS, layouts={"a": ODD})),
    "packed int8 weights": (90, Composite(5, 144, 200, b=INT8_ROWS[1], layouts={"a": ODD, "b": ODD})),
}


def as_on(gpu):
    """A `run` for `verify` that takes the kernel which `gpu` would."""

    def run(a, b, *offsets, **options):
        with choosing(lambda problem, _: choose(problem, gpu)):
            planned(a, b, *offsets, **options)

    return run


@on(TORCH_CUDA)
@pytest.mark.parametrize("name", CASES)
def test_every_element_is_right(library, name):
    capability, case = CASES[name]
    verify(library, case, None if capability == 90 else as_on(TYPICAL_GPUS[capability]))

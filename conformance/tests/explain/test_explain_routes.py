"""What `explain` says of the steps around a grouped, quantized or gated product."""

from functools import partial

import numpy as np
import pytest

import cutlass_py as cutlass
from cutlass_py.explain import explain

X, W = np.ones((256, 512), cutlass.bfloat16_t), np.ones((1024, 512), cutlass.bfloat16_t).T


def quantized(x, block):
    return cutlass.quantize(x, cutlass.float_e4m3_t, block)


@pytest.mark.parametrize(
    ("blocks", "gated", "capability", "phrases"),
    [
        (((1, None), (None, 1)), False, 90, ["multiply the sums in the epilogue"]),
        (((1, 128), (128, 128)), False, 90, ["applies their scales itself"]),
        (((1, 128), (128, 128)), False, 89, ["applies their scales itself"]),
        ((None, (32, 1)), True, 80, ["2 factors must first be converted to bfloat16_t", "runs twice"]),
        ((None, None), True, 90, ["both halves of the gate"]),
    ],
)
def test_it_names_the_steps_that_run_and_no_others(blocks, gated, capability, phrases):
    a, b = (quantized(x, block) if block else x for x, block in zip((X, W), blocks, strict=True))
    reasons = explain(cutlass.MatmulPlan(a, b, gated=gated), compute_capability=capability).reasons
    told = [
        reason for reason in reasons if any(word in reason for word in ("cales", "codes", "gate", "copied"))
    ]
    assert len(told) == len(phrases), reasons
    assert all(phrase in reason for phrase, reason in zip(phrases, told, strict=True)), reasons


def test_a_grouped_product_has_as_many_tiles_as_its_worst_offsets_give():
    w, offsets = np.stack([W] * 3), np.zeros(3, np.int32)
    result = explain(partial(cutlass.grouped_matmul, X, w, offsets=offsets), compute_capability=80)
    rows, columns, _ = result.tile
    most = sum(-(-size // rows) for size in (1, 1, len(X) - 2)) * (W.shape[1] // columns)
    assert "256 x 1024 x 512 in 3 groups" in str(result)
    assert f"at most {most} tiles" in " ".join(str(result).split())
    assert any("from the offsets" in reason for reason in result.reasons)

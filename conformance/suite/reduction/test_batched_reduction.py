"""The batched reduction of CUTLASS 1.x. No release that has it can compile it, so NumPy is the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_member
from conformance.harness.host import Probe
from cutlass_py import Pointer, Shape, float32, float64, half_t, int8_t, int32_t, int64_t
from cutlass_py.gemm import LinearScaling
from cutlass_py.reduction import BatchedReduction, BatchedReductionTraits, DefaultBlockSwizzle

PROBE = Probe("reduction_swizzle", ["swizzle(12, 80, 192, 96)"], header="reduction")
TRAITS, KERNEL = "reduction::BatchedReductionTraits", "reduction::BatchedReduction"


class Backwards(DefaultBlockSwizzle):
    def swizzle(self, block):
        return super().swizzle((2 - block[0], 0, 0))


GIVEN = {
    "ScalarA": int8_t,
    "ScalarC": half_t,
    "ScalarD": int32_t,
    "ScalarAlphaBeta": float64,
    "ScalarAccum": float32,
    "ReductionSize": 5,
    "OutputTile": Shape(1, 1, 384),
    "SubTile": Shape(1, 1, 192),
    "ThreadShape": Shape(1, 1, 3),
    "Index": int64_t,
    "BlockSwizzle": Backwards,
    "maxInReg": 15,
    "maxOutReg": 7,
    "Functor": LinearScaling(float64),
}


def problem(Traits, m, n, padding=0):
    """Parameters for ``2 * sum(A) - 3 * C``, the padded D that they refer to, and what it should become."""
    random = np.random.default_rng(m)
    A = random.integers(-9, 9, (Traits.ReductionSize, n + padding, m + padding)).astype(Traits.ScalarA.dtype)
    C = random.integers(-9, 9, (n, m + 2 * padding)).astype(Traits.ScalarC.dtype)
    D = np.full((n, m + 3 * padding), 999, Traits.ScalarD.dtype)
    expected = D.copy()
    expected[:, :m] = 2 * A[:, :n, :m].sum(axis=0, dtype=np.float64) - 3 * C[:, :m]
    params = Traits.Params()
    assert params.initialize(m, n, 2, -3, A[0].size, A, A.shape[2], C, C.shape[1], D, D.shape[1]) == 0
    return params, D, expected


@pytest.mark.spec(
    "reduction::DefaultBlockSwizzle",
    members="__init__ swizzle get_grid_layout get_threadblock_offset",
    oracle="headers",
)
def test_swizzle():
    ours, theirs = DefaultBlockSwizzle(), PROBE["swizzle(12, 80, 192, 96)"]
    assert ours.get_grid_layout((1, 12, 80), (1, 1, 192)) == tuple(theirs["grid"])
    for x, (index, offset) in enumerate(
        zip(theirs["indices"].reshape(-1, 3), theirs["offsets"].reshape(-1, 3), strict=True)
    ):
        assert ours.swizzle((x, 1, 2)) == tuple(index)
        assert ours.get_threadblock_offset((1, 1, 96), (x, 1, 2)) == tuple(offset)


@each_member(TRAITS, kinds="typedef constant", oracle="spec")
def test_traits(member):
    Traits = BatchedReductionTraits(**GIVEN)
    derived = {
        "This_": Traits,
        "KernelClass": BatchedReduction(Traits),
        "ThreadShapeMultiple2": False,
        "kThreads": 64,
    }
    assert getattr(Traits, member) == (GIVEN | derived)[member]


@each_member(KERNEL, kinds="typedef", oracle="spec")
def test_kernel_typedefs(member):
    Traits = BatchedReductionTraits(*[float32] * 3, float64, float32)
    expected = {
        "This_": Traits.KernelClass,
        "Traits": Traits,
        "Params": Traits.Params,
        "Functor": LinearScaling(float64),
    }
    assert getattr(BatchedReduction(Traits), member) == expected[member]
    assert (Traits.OutputTile.kW, Traits.SubTile.kW, Traits.kThreads, Traits.ThreadShapeMultiple2) == (
        128,
        64,
        32,
        True,
    )


@each_member(f"{TRAITS}::Params", kinds="attribute", oracle="spec")
def test_initialize_sets_each_field(member):
    Traits = BatchedReductionTraits(**GIVEN)
    A, C, D = (np.zeros(4, each.dtype) for each in (int8_t, half_t, int32_t))
    params = Traits.Params()
    params.initialize(11, 12, 0.5, 0.25, 13, A, 14, C, 15, D, 16)
    expected = {"problem_size": (1, 12, 11), "alpha": 0.5, "beta": 0.25, "reduction_stride": 13}
    expected |= {"d_a": Pointer(A), "lda": 14, "d_c": Pointer(C), "ldc": 15, "d_d": Pointer(D), "ldd": 16}
    assert getattr(params, member) == expected.get(member, Traits.Functor.Params(0.5, 0.25))


@pytest.mark.spec(f"{TRAITS}::Params::initialize", f"{TRAITS}::Params", oracle="numpy")
@pytest.mark.spec(f"{KERNEL}::launch", oracle="numpy", deviation="batched-reduction-follows-strides")
@settings(max_examples=20)
@given(
    types=st.sampled_from(
        [
            (half_t, half_t, half_t, float32, float32),
            (int8_t, float32, int32_t, int32_t, int32_t),
            (half_t,) * 5,
        ]
    ),
    size=st.integers(1, 6),
    own=st.integers(1, 4),
    steps=st.integers(1, 3),
    blocks=st.integers(1, 3),
    n=st.sampled_from([1, 2, 32]),
    padding=st.integers(0, 2),
)
def test_launch(types, size, own, steps, blocks, n, padding):
    tiles = (Shape(1, 1, width) for width in (32 * own * steps, 32 * own, own))
    Traits = BatchedReductionTraits(*types, size, *tiles)
    params, D, expected = problem(Traits, 32 * own * steps * blocks // n, n, padding)
    assert Traits.KernelClass.launch(params) == 0
    assert np.array_equal(D, expected)


@pytest.mark.spec(KERNEL, members="__init__ params functor", oracle="numpy")
@pytest.mark.spec(f"{KERNEL}::run", oracle="numpy", deviation="batched-reduction-follows-strides")
def test_blocks_take_subtiles_in_turn():
    Traits = BatchedReductionTraits(**GIVEN)
    params, D, expected = problem(Traits, 192, 6, padding=1)
    kernel = BatchedReduction(Traits)(params)
    assert kernel.params is params and (kernel.functor.alpha, kernel.functor.beta) == (2, -3)
    kernel.run((0, 0, 0))  # The swizzle makes it the last of three.
    assert np.array_equal(D[2::3], expected[2::3]) and (np.delete(D, [2, 5], axis=0) == 999).all()


@pytest.mark.spec(f"{KERNEL}::functor_caller", oracle="numpy")
@pytest.mark.parametrize("in_pairs", [False, True])
def test_the_functor_computes_in_the_type_of_its_factors(in_pairs):
    Traits = BatchedReductionTraits(half_t, half_t, half_t, float32, half_t)
    params = Traits.Params()
    params.functorParams = 4, -4
    sums, old, output = np.array([[[30000, 1], [2, 3]], [[20000, 7], [5, 1]], [[0, 0], [0, 0]]], np.float16)
    Traits.KernelClass(params).functor_caller(in_pairs, sums, old, output)
    np.testing.assert_array_equal(output, 4 * sums.astype(np.float64) - 4 * old.astype(np.float64))


@pytest.mark.parametrize(
    ("field", "value", "error", "message"),
    [
        ("problem_size", (1, 4, 65), ValueError, "whole number of tiles"),
        ("problem_size", (2, 2, 64), ValueError, r"must be \(1, n, m\)"),
        ("problem_size", (1, 6, 64), IndexError, "would reach element"),
        ("ldd", 63, ValueError, "shorter than a column"),
        ("d_c", None, ValueError, "null"),
    ],
)
def test_bad_input_writes_nothing(field, value, error, message):
    Traits = BatchedReductionTraits(*[float32] * 5, 2)
    params, D, _ = problem(Traits, 64, 4)
    setattr(params, field, value)
    with pytest.raises(error, match=message):
        Traits.KernelClass.launch(params)
    assert (D == 999).all()


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"OutputTile": Shape(1, 1, 200)}, "whole number of SubTile"),
        ({"OutputTile": Shape(1, 2, 192)}, r"must be Shape\(1, 1, width\)"),
        ({"ThreadShape": Shape(1, 1, 4)}, "whole warps"),
        ({"ReductionSize": 6}, "maxInReg"),
        ({"maxOutReg": 2}, "maxOutReg"),
        ({"ScalarA": np.complex64}, "must be real"),
    ],
)
def test_refusals(change, rule):
    with pytest.raises(ValueError, match=rule):
        BatchedReductionTraits(**GIVEN | change)

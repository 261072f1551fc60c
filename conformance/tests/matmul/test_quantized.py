"""`Quantized` factors in `matmul` and in plans."""

import copy
import pickle

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import CODE_TYPES, Codes, Composite, planned, quantized, spread, verify
from conformance.support.libraries import (
    CUPY,
    NUMPY,
    TORCH_CPU,
    TORCH_CUDA,
    Layout,
    on,
    on_every_library,
    poisoned,
)
from conformance.support.memory import with_peak_bytes
from conformance.support.products import assert_equal, whole_values

ODD = {name: Layout("T", 1, step=2, offset=1, reversed_axis=-1) for name in ("a", "b", "table")}
BY_ROW = Codes("s8", (1, None))
EXTRAS = {"bias": "one", "alpha": -2, "beta": 3, "has_array_scales": True, "has_epilogue": True}
CASES = {
    "fp8 by row": Composite(
        70, 144, 208, Codes("e4m3", (1, None)), Codes("e4m3", (None, 1), is_flipped=True)
    ),
    "fp8 by block": Composite(
        70, 144, 208, Codes("e4m3", (1, 128)), Codes("e4m3", (128, 128), is_flipped=True), whole=False
    ),
    "int8 by tensor": Composite(70, 144, 208, *[Codes("s8", (None, None))] * 2, bias="one", out_type="f32"),
    "int4": Composite(3, 144, 256, b=Codes("u4", (128, 1), "bf16", "u8", is_flipped=True), whole=False),
    "int8 weights": Composite(3, 144, 256, "f16", Codes("s8", (None, 1), is_flipped=True)),
    "int4, every argument": Composite(19, 144, 256, b=Codes("s4", (64, 1), is_flipped=True), **EXTRAS),
    "int8, every argument": Composite(
        70, 144, 208, BY_ROW, Codes("s8", (None, 1), is_flipped=True), **EXTRAS
    ),
    "int4 on the left": Composite(37, 5, 50, Codes("s4", (1, 32)), "f32"),
    "any blocks": Composite(
        37, 19, 50, Codes("u8", (3, 7), "f16", 2.5), Codes("u4", (48, 5), zero="s32"), layouts=ODD
    ),
    "a batch as rows": Composite(3, 16, 32, BY_ROW, "f32", ((2, 2), ())),
    "a batch of single rows": Composite(1, 16, 32, Codes("s8", (None, None)), "f32", ((4,), ())),
    "a batch that blocks divide": Composite(3, 16, 32, Codes("s8", (2, None)), "f32", ((4,), ())),
    "three batch axes": Composite(3, 5, 20, "f32", Codes("s4", (8, 1)), ((2, 1, 2), (2, 1))),
    "no K": Composite(3, 8, 0, b=Codes("s4", (None, 1)), bias="one"),
}


@on_every_library
@pytest.mark.parametrize("name", CASES)
def test_every_element_is_right(library, name):
    verify(library, CASES[name])
    verify(library, CASES[name], planned)


def test_blocks_of_the_cpus_own_may_start_inside_a_scales():
    verify(NUMPY, Composite(2, 1030, 1100, "f32", Codes("u4", (48, 7), zero="u8"), gate="halves"))


@on_every_library
def test_a_partial_block_of_k_has_its_own_scale(library):
    a = quantized(library, np.ones((4, 192)), "e4m3", [[1, 4]] * 4, (1, 128))
    b = quantized(library, np.ones((16, 192)), "e4m3", [[1, 1]], (128, 128))
    assert_equal(library, cutlass.matmul(a, b.T), np.full((4, 16), 384))


@on_every_library
def test_zero_points_may_be_the_least_and_the_greatest_code(library):
    zero = library.array([[0, 15]], "uint8")
    b = quantized(library, np.full((128, 2), 3), "u4", [[0.5, 0.5]], (128, 1), zero=zero)
    assert_equal(library, cutlass.matmul(library.array(np.ones((1, 128)), "float16"), b), [[192, -768]])


@on_every_library
@pytest.mark.parametrize("type", CODE_TYPES)
@pytest.mark.parametrize("block", [(4, 1), (3, None), (None, 2)])
def test_it_gives_back_its_parts_and_its_elements(library, type, block):
    rng, counts = (
        np.random.default_rng(0),
        [-(-n // (side or n)) for n, side in zip((10, 5), block, strict=True)],
    )
    codes = rng.integers(-8 * (type[0] != "u"), 8, (2, 10, 5))
    scale, zero = rng.integers(1, 9, (2, *counts)), rng.integers(0, 5, counts)
    q = quantized(library, codes, type, scale, block, zero=library.array(zero, "int8"))
    elements = (codes - spread(zero, block, (10, 5))) * spread(scale, block, (10, 5))
    assert (q.shape, q.block, q.dtype.dtype.name) == ((2, 10, 5), block, CODE_TYPES[type])
    assert (q.mT.shape, q.mT.block) == ((2, 5, 10), block[::-1])
    assert_equal(library, q.dequantize(), elements)
    assert_equal(library, q.mT.dequantize(), elements.mT)
    assert_equal(library, q.mT.scale, scale.mT)
    assert_equal(library, q.mT.mT.zero, zero)
    if type[0] != "e":
        assert_equal(library, copy.deepcopy(q).values, codes)
    with pytest.raises(ValueError, match="mT transposes each"):
        _ = q.T


@pytest.mark.parametrize(
    ("partner", "result"),
    [("float16", "float16"), ("float32", "float32"), ("int8", "bfloat16"), (None, "bfloat16")],
)
def test_the_result_has_the_plain_factors_type(partner, result):
    q = quantized(NUMPY, np.ones((2, 2)), "s8", 0.5, (None, None))
    other = np.ones((2, 2), partner) if partner else q
    assert cutlass.matmul(other, q).dtype == cutlass.matmul(q, other).dtype == result


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_numpys_scalars_and_subclasses():
    codes, scale = np.int8([[1, 2], [3, 4]]), np.float32([[1, 2], [3, 4]])
    assert_equal(NUMPY, cutlass.Quantized(codes, scale.max(), (None, None)).dequantize(), 4 * codes)
    assert_equal(NUMPY, cutlass.Quantized(np.matrix(codes), np.matrix(scale), (1, 1)).dequantize(), codes**2)
    with pytest.raises(TypeError, match="values is a masked array"):
        cutlass.Quantized(np.ma.masked_equal(codes, 2), scale, (1, 1), dtype="int4")


@on_every_library
def test_new_rows_and_new_scales_are_read_afresh(library):
    codes, scale, b = whole_values((40, 16), (40, 2), (16, 8))
    right = library.array(b)
    for rows in 9, 12, 1, 40, 9:
        for block, table in (
            ((1, 8), scale[:rows]),
            ((None, 8), scale[:1]),
            ((16, 8), scale[: -(-rows // 16)]),
        ):
            a = quantized(library, codes[:rows], "s8", table, block)
            expected = codes[:rows] * spread(table, block, (rows, 16)) @ b
            assert_equal(library, cutlass.matmul(a, right), expected)
            a.scale[...] *= 2
            assert_equal(library, cutlass.matmul(a, right), 2 * expected)


@on_every_library
def test_out_may_overlap_the_scales_at_any_number_of_rows(library):
    codes, scale, b = whole_values((1100, 8), (1100, 1), (8, 1))
    for rows, start in (4, 2), (1100, 1000):
        memory = library.array(np.vstack([scale[:rows], np.zeros((rows, 1))]), "float32")
        a = cutlass.Quantized(library.array(codes[:rows], "int8"), memory[:rows], (1, None))
        out = cutlass.matmul(a, library.array(b), out=memory[start : start + rows])
        assert_equal(library, out, (codes * scale @ b)[:rows])


def test_a_cpu_dequantizes_a_block_at_a_time():
    q = cutlass.Quantized(
        np.ones((4096, 4096), "int8"), np.ones((32, 4096), "float32"), (128, 1), dtype="int4"
    )
    y, peak = with_peak_bytes(cutlass.matmul, np.ones(4096, "float32"), q)
    assert (y == 4096).all() and peak < 4 * 4096**2 / 2


@on_every_library
def test_bad_parts_are_named(library):
    def ones(*shape, dtype="float32"):
        return library.array(np.ones(shape), dtype)

    codes = ones(4, 6, dtype="int8")
    for changes, error, words in [
        ({"values": ones(4, 6)}, TypeError, "values has type float32"),
        ({"values": codes[0]}, ValueError, "values must have at least two axes"),
        ({"values": [[1]]}, TypeError, "values must be a NumPy, CuPy or PyTorch array"),
        ({"scale": ones(2, 4)}, ValueError, r"scale has shape \(2, 4\), .* need \(4, 2\)"),
        ({"scale": ones(4, 1)}, ValueError, "scale has shape"),
        ({"scale": ones(4), "block": (1, None)}, ValueError, "scale has shape"),
        ({"scale": ones(1, 4, 2)}, ValueError, "scale has shape"),
        ({"scale": ones()}, ValueError, "scale has shape"),
        ({"scale": ones(4, 2, dtype="float64")}, TypeError, "scale has type float64"),
        ({"scale": 0.5}, TypeError, "scale must be an array"),
        ({"zero": ones(4, 1)}, ValueError, "zero has shape"),
        ({"zero": ones(4, 2, dtype="int64")}, TypeError, "zero has type int64"),
        ({"zero": "8"}, TypeError, "zero must be a number or an array"),
        ({"zero": np.nan}, ValueError, "zero must be a real number"),
        ({"block": 4}, TypeError, "block must be a pair"),
        ({"block": (1, 4.0)}, TypeError, "block must be a pair"),
        ({"block": (0, 4)}, ValueError, "block must be a pair"),
        ({"dtype": cutlass.uint8_t}, TypeError, "dtype is uint8, which values of type int8 cannot hold"),
        ({"dtype": cutlass.int4b_t, "values": 8 * codes}, ValueError, "values holds 8, but int4 codes"),
        ({"dtype": cutlass.uint4b_t, "values": -codes}, ValueError, "values holds -1, but uint4 codes"),
    ]:
        with pytest.raises(error, match=words):
            cutlass.Quantized(**{"values": codes, "scale": ones(4, 2), "block": (1, 4)} | changes)


@on_every_library
def test_bad_products_are_named(library):
    q, out = (
        quantized(library, np.ones((4, 6)), "s8", np.ones((1, 6)), (None, 1)),
        poisoned(library, (2, 6), "float32"),
    )
    a = library.array(np.ones((2, 4)), "float32")
    for changes, error, words in [
        ({"a": library.array(np.ones((2, 4)))}, TypeError, "a has type float64, but beside a Quantized"),
        ({"b": q.T}, ValueError, "a's 4 columns do not match b's 6 rows"),
        ({"tf32": True}, TypeError, "tf32=True"),
        ({"batch_invariant": True}, ValueError, "batch_invariant=True takes no Quantized factor"),
        ({"bias": q}, TypeError, "bias must be .* not Quantized"),
    ]:
        with pytest.raises(error, match=words):
            cutlass.matmul(**{"a": a, "b": q} | changes, out=out.array)
    assert out.is_untouched()


@on(CUPY, TORCH_CUDA)
def test_scales_on_another_device_are_named(library):
    codes, scale = library.array(np.ones((4, 6)), "int8"), np.ones((1, 6), "float32")
    with pytest.raises(TypeError, match="scale must be an array of"):
        cutlass.Quantized(codes, scale, (None, 1))
    with pytest.raises(ValueError, match="a is on the CPU, but b is on GPU 0"):
        cutlass.matmul(np.ones(4, "float32"), cutlass.Quantized(codes, library.array(scale), (None, 1)))
    if library is TORCH_CUDA:
        with pytest.raises(ValueError, match="values is on cuda:0, but scale is on cpu"):
            cutlass.Quantized(codes, TORCH_CPU.array(scale), (None, 1))


@on(TORCH_CPU)
def test_scales_that_were_resized_since_are_named(library):
    q = quantized(library, np.ones((4, 6)), "s8", np.ones((1, 6)), (None, 1))
    cutlass.matmul(a := library.module.ones(2, 4), q)
    q.scale.resize_(1, 3)
    with pytest.raises(ValueError, match=r"b.scale has shape \(1, 3\)"):
        cutlass.matmul(a, q)


@on(NUMPY, TORCH_CPU)
def test_a_plan_takes_only_what_is_coded_as_planned(library):
    def codes(type="s8", block=(None, 1), scale=((2,) * 4,), **options):
        return quantized(library, np.ones((4, 4)), type, scale, block, **options)

    a = library.array(np.ones((2, 4)), "float32")
    plan = pickle.loads(pickle.dumps(cutlass.MatmulPlan(a, codes())))
    assert_equal(library, plan(a, codes(scale=[[1, 2, 3, 4]])), [[4, 8, 12, 16]] * 2)
    for other in codes("u8"), codes(block=(4, 1)), codes(zero=1), codes().T, codes().values:
        with pytest.raises(ValueError, match=r"b is .* but was planned as a Quantized of int8"):
            plan(a, other)

"""`grouped_matmul`: its two forms, its offsets, and what it refuses."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import Codes, Composite, verify
from conformance.support.libraries import (
    NUMPY,
    TORCH_CPU,
    Layout,
    on,
    on_every_library,
    on_gpu_libraries,
    poisoned,
)
from conformance.support.products import assert_equal, whole_values

ENDS = (0, 70, 71, 71, 203)
WGRAD = {"a": Layout("T", multiple=16)}
ODD = {name: Layout("T", 1, step=2, offset=1) for name in ("a", "b", "bias", "offsets", "out")}

CASES = {
    "rows": Composite(210, 136, 72, ends=ENDS),
    "rows, fused": Composite(210, 136, 72, ends=ENDS, offsets="int64", bias="one", activation="sigmoid"),
    "rows, gated": Composite(210, 72, 72, ends=ENDS, gate="halves", bias="one", activation="relu"),
    "rows, any strides": Composite(210, 37, 19, "f32", "f32", ends=ENDS, bias="one", layouts=ODD),
    "rows, invariant": Composite(80, 24, 72, ends=(9, 9, 77), batch_invariant=True, whole=False),
    "rows, fp8": Composite(
        210, 256, 256, Codes("e4m3", (1, 128)), Codes("e4m3", (128, 128), is_flipped=True), ends=ENDS
    ),
    "rows, int4": Composite(210, 64, 256, b=Codes("s4", (128, 1), is_flipped=True), ends=ENDS),
    "depth": Composite(72, 136, 210, ends=ENDS, divides="k", layouts=WGRAD),
    "depth, any strides": Composite(
        19, 37, 210, "f32", "f32", ends=ENDS, divides="k", bias="one", layouts=ODD
    ),
    "no K": Composite(9, 8, 0, "f32", "f32", ends=(2, 7), bias="one"),
    "no rows": Composite(0, 8, 8, ends=(0, 0)),
    "no groups": Composite(9, 8, 8, ends=()),
    "no groups of K": Composite(9, 8, 8, ends=(), divides="k"),
}


@on_every_library
@pytest.mark.parametrize("name", CASES)
def test_every_element_is_right(library, name):
    verify(library, CASES[name])


@on_every_library
def test_an_empty_group_of_k_gives_zeros(library):
    ones, offsets = library.array(np.ones((48, 16)), "bfloat16"), library.array([16, 16, 48, 48], "int32")
    library.array(np.full((4, 16, 16), np.nan), "bfloat16")  # Leaves NaNs in the pool.
    expected = np.array([16, 0, 32, 0])[:, None, None] * np.ones((16, 16))
    assert_equal(library, cutlass.grouped_matmul(ones.T, ones, offsets), expected)


@on_every_library
def test_rows_past_the_last_offset_count_for_nothing(library):
    rows = np.arange(48)[:, None] * np.ones(16)
    x, offsets = library.array(np.where(rows < 32, 1, np.nan), "bfloat16"), library.array([16, 32], "int32")
    w = library.array(np.ones((2, 16, 16)), "bfloat16")
    assert_equal(library, cutlass.grouped_matmul(x, w, offsets), np.where(rows < 32, 16, 0))
    assert_equal(library, cutlass.grouped_matmul(x.T, x, offsets), np.full((2, 16, 16), 16))


@on_gpu_libraries
@pytest.mark.parametrize("ends", [(90, 20, 150), (-5, 40, 999), (2**40, -(2**40), 3)])
def test_a_kernel_clamps_its_offsets(library, ends):
    fields = {"ends": ends, "offsets": "int64" if ends[0] > 2**31 else "int32"}
    verify(library, Composite(210, 136, 72, **fields))
    verify(library, Composite(72, 136, 210, divides="k", layouts=WGRAD, **fields))


@on(NUMPY, TORCH_CPU)
@pytest.mark.parametrize("batch_invariant", [False, True])
@pytest.mark.parametrize(("ends", "words"), [((3, 2), "fall"), ((-1, 2), "fall"), ((2, 7), "x has 6 rows")])
def test_a_cpu_refuses_bad_offsets_before_it_writes(library, ends, words, batch_invariant):
    x, w = map(library.array, whole_values((6, 4), (2, 4, 5)))
    options = {"out": (out := poisoned(library, (6, 5), "float32")).array, "batch_invariant": batch_invariant}
    with pytest.raises(ValueError, match=words):
        cutlass.grouped_matmul(x, w, library.array(ends, "int32"), **options)
    assert out.is_untouched()


@on_every_library
def test_new_rows_and_new_offsets_are_read_afresh(library):
    x, w, bias = whole_values((40, 8), (2, 8, 8), (2, 8))
    arrays = {"w": library.array(w), "bias": library.array(bias)}
    for rows, cut in (9, 4), (9, 7), (33, 30), (1, 0), (2, 1):
        offsets = library.array([cut, rows], "int32")
        expected = np.vstack([x[:cut] @ w[0] + bias[0], x[cut:rows] @ w[1] + bias[1]])
        assert_equal(
            library, cutlass.grouped_matmul(library.array(x[:rows]), offsets=offsets, **arrays), expected
        )
    with pytest.raises(ValueError, match="x must have two axes"):
        cutlass.grouped_matmul(library.array(x).reshape(4, 10, 8), offsets=offsets, **arrays)


@on_every_library
@pytest.mark.parametrize("victim", ["x", "w", "bias", "offsets"])
def test_out_may_overlap_any_input(library, victim):
    x, w, bias = whole_values((8, 8), (2, 8, 8), (2, 8))
    values = {"x": x, "w": w, "bias": bias, "offsets": np.array([3, 6], "int32")}
    memory = library.array(np.zeros(256), "float32")
    arrays = {name: library.array(each) for name, each in values.items()}
    shared = memory[56:].view(arrays[victim].dtype)[: values[victim].size].reshape(values[victim].shape)
    shared[...] = arrays[victim]
    out = cutlass.grouped_matmul(**arrays | {victim: shared}, out=memory[:64].reshape(8, 8))
    assert_equal(library, out, np.vstack([x[:3] @ w[0] + bias[0], x[3:6] @ w[1] + bias[1], np.zeros((2, 8))]))


@on_every_library
@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"x": (2, 6, 4)}, ValueError, "x must have two axes"),
        ({"w": (1, 2, 4, 5)}, ValueError, "w two or three"),
        ({"w": (2, 3, 5)}, ValueError, "x's 4 columns do not match w's 3 rows"),
        ({"w": np.ones((2, 4, 5), "float16")}, TypeError, "x and w must have one type"),
        ({"w": (3, 4, 5)}, ValueError, "offsets has shape .* 3 matrices of w"),
        ({"offsets": np.ones((1, 2), "int32")}, ValueError, "offsets has shape"),
        ({"offsets": (2,)}, TypeError, "offsets has type float32"),
        ({"offsets": [2, 4]}, TypeError, "offsets must be a NumPy, CuPy or PyTorch array, not list"),
        ({"offsets": None}, TypeError, "offsets must be"),
        ({"bias": (5,)}, ValueError, r"bias has shape \(5,\), but must be \(2, 5\)"),
        ({"bias": (6, 5)}, ValueError, "a row for each group"),
        ({"w": (4, 5)}, ValueError, r"out has shape \(6, 5\), but the result has shape \(2, 6, 5\)"),
        ({"w": (4, 10), "gated": True}, ValueError, "gated=True is for groups of rows"),
        ({"w": (4, 5), "batch_invariant": True}, ValueError, "batch_invariant=True is for groups of rows"),
    ],
)
def test_bad_arguments_are_named(library, changes, error, words):
    out = poisoned(library, (6, 5), "float32")
    arguments = {"x": (6, 4), "w": (2, 4, 5), "offsets": np.array([2, 4], "int32")} | changes
    for name, value in arguments.items():
        if isinstance(value, tuple | np.ndarray):
            arguments[name] = library.array(np.ones(value, "float32") if isinstance(value, tuple) else value)
    with pytest.raises(error, match=words):
        cutlass.grouped_matmul(**arguments, out=out.array)
    assert out.is_untouched()


@on_gpu_libraries
def test_offsets_must_be_on_the_gpu(library):
    x, w = map(library.array, whole_values((6, 4), (2, 4, 5)))
    with pytest.raises(ValueError, match="x is on GPU 0, but offsets is on the CPU"):
        cutlass.grouped_matmul(x, w, np.array([2, 4], "int32"))

"""`MatmulPlan`: what it keeps, what it refuses, and its copies."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import (
    NUMPY,
    TORCH_CPU,
    TORCH_CUDA,
    Layout,
    Placed,
    on,
    on_each_device,
    on_every_library,
    poisoned,
)
from conformance.support.products import assert_equal, check, product, whole_values
from cutlass_py.linalg import _calls


@on_every_library
def test_plan_keeps_options_and_scalars_but_takes_new_arrays(library):
    shapes = (2, 40, 24), (2, 24, 48), (40, 48), (48,)
    *blanks, blank_bias = (library.array(np.zeros(shape), "float32") for shape in shapes)
    plan = cutlass.MatmulPlan(*blanks, alpha=2, beta=-3, bias=blank_bias, activation="relu")

    a, b, c, bias = whole_values(*shapes)
    d = plan(*map(library.array, (a, b, c)), bias=library.array(bias))
    other = plan(*blanks, bias=blank_bias)

    assert_equal(library, d, np.maximum(2 * a @ b - 3 * c + bias, 0))
    assert_equal(library, other, np.zeros((2, 40, 48)))


@on_each_device
def test_planning_writes_nothing_and_keeps_no_array(library):
    a, b = map(library.array, whole_values((40, 24), (24, 48)))
    out = poisoned(library, (40, 48), "float32")
    plan = cutlass.MatmulPlan(a, b, out=out.array)
    assert out.is_untouched()

    plan(a, b, out=out.array)
    references = [weakref.ref(array) for array in (a, b, out.array)]
    del a, b, out
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@on_every_library
@pytest.mark.parametrize("change", ["shape", "strides", "type", "missing", "extra"])
def test_plan_refuses_other_arrays(library, change):
    a, b, bias = map(library.array, whole_values((24, 24), (24, 24), (24,)))
    out = poisoned(library, (24, 24), "float32")
    plan = cutlass.MatmulPlan(a, b, bias=bias, out=out.array)
    name, array = {
        "shape": ("a", a[:20]),
        "strides": ("b", b.T),
        "type": ("bias", library.array(np.ones(24), "int32")),
        "missing": ("bias", None),
        "extra": ("c", a),
    }[change]
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        plan(**{"a": a, "b": b, "bias": bias, "out": out.array} | {name: array})
    assert out.is_untouched()


@on_each_device
def test_plan_is_right_on_arrays_of_another_alignment_or_that_overlap(library):
    a, b = whole_values((264, 264), (264, 264), dtype="float16")
    plan = cutlass.MatmulPlan(library.array(a), library.array(b), out=library.array(a))
    shifted = Placed(library, a, Layout(offset=1))
    plan(shifted.array, library.array(b), out=shifted.array)
    np.testing.assert_array_equal(shifted.read(), a.astype(float) @ b)


@on_each_device
def test_threads_may_share_a_plan(library):
    ones = library.array(np.ones((264, 264)), "float16")
    plan = cutlass.MatmulPlan(ones, ones)

    def work(scale):
        a = library.array(np.full((264, 264), scale), "float16")
        return [plan(a, ones) for _ in range(25)]

    with ThreadPoolExecutor(4) as pool:
        for scale, results in enumerate(pool.map(work, range(4))):
            assert all((library.download(d) == 264 * scale).all() for d in results)


@on_each_device
def test_description_says_what_runs(library):
    a, b = map(library.array, whole_values((512, 256), (256, 512), dtype="float16"))
    description = cutlass.MatmulPlan(a, b, out_dtype=np.float32).description
    types = cutlass.library.NumericTypeID
    assert (description.A.element, description.C.element) == (types.kF16, types.kF32)
    assert ("cpu" in description.name) != library.on_gpu


@on(NUMPY, TORCH_CPU)
def test_plan_refuses_a_gradient_or_read_only_out_that_comes_later(library):
    a, out = (library.array(np.ones((8, 8)), "float32") for _ in range(2))
    plan = cutlass.MatmulPlan(a, a, out=out)
    out.setflags(write=False) if library is NUMPY else out.requires_grad_()
    with pytest.raises(ValueError, match=r"\bout\b"):
        plan(a, a, out=out)


@on(TORCH_CPU, TORCH_CUDA)
def test_plan_takes_lazily_conjugated_tensors(library):
    values = np.arange(12).reshape(3, 4) * (1 - 2j) + 1j
    z, expected = library.array(values, "complex64"), values @ values.conj().T
    for planned in z.mH, z.mT:
        plan = cutlass.MatmulPlan(z, planned)
        for _ in range(2):
            np.testing.assert_array_equal(library.download(plan(z, z.mH)), expected)
            np.testing.assert_array_equal(library.download(plan(z, z.mT)), values @ values.T)
    out = library.array(np.zeros((3, 3)), "complex64")
    plan(z, z.mH, out=out.conj())
    np.testing.assert_array_equal(library.download(out), expected.conj())


@on_each_device
def test_autotuned_plan_is_right_and_its_choice_is_kept(library, cache_folder):

    def tuned(a, b, out):
        plan = cutlass.MatmulPlan(a, b, out=out)
        plan.autotune()
        plan(a, b, out=out)
        assert cutlass.MatmulPlan(a, b, out=out).description == plan.description

    check(library, product(2, 136, 264, 200, "f16", "NTN", whole=True), tuned)
    assert (cache_folder / "tuning.json").exists() == library.on_gpu


def test_a_plan_forgets_the_oldest_of_many_output_layouts(monkeypatch):
    monkeypatch.setattr(_calls, "MAX_CACHED_CALLS", 16)
    a, b = whole_values((4, 8), (8, 4))
    plan = cutlass.MatmulPlan(a, b)
    for width in [*range(4, 100), 4]:
        np.testing.assert_array_equal(plan(a, b, out=np.empty((4, width), a.dtype)[:, :4]), a @ b)
        assert len(plan._calls.known) <= 16


@on_every_library
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"]
)
def test_a_duplicate_of_a_used_plan(library, duplicate):
    values = whole_values((8, 16), (16, 24), (24,))
    a, b, bias = map(library.array, values)
    plan = cutlass.MatmulPlan(a, b, alpha=2, bias=bias)
    plan(a, b, bias=bias)
    assert_equal(library, duplicate(plan)(a, b, bias=bias), 2 * values[0] @ values[1] + values[2])


@on_every_library
@pytest.mark.parametrize("sizes", [(0, 8, 8), (8, 0, 8), (8, 8, 0)], ids=str)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_tuning_an_empty_product(library, sizes, dtype):
    m, n, k = sizes
    a, b = (library.array(np.ones(shape), dtype) for shape in [(m, k), (k, n)])
    plan = cutlass.MatmulPlan(a, b)
    plan.autotune()
    assert_equal(library, plan(a, b), np.zeros((m, n)))

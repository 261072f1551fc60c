"""Plans can be copied and pickled, and tuned when there is nothing to multiply."""

import copy
import pickle

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import on_every_library
from conformance.support.products import assert_equal, whole_values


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

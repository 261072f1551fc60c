"""What `batch_invariant=True` costs on a GPU, and how fast its model runs on one core."""

import functools
import statistics

import numpy as np
import pytest

import cutlass_py as cutlass

from .problems import suite
from .timing import medians, sample_on_gpu, sample_on_host


@pytest.mark.parametrize("group", ["large", "batched"])
def test_cost(gpu, result, group):
    from .contenders import check, input_sets, ours

    invariant, ratios = functools.partial(cutlass.matmul, batch_invariant=True), {}
    for row in (row for row in suite() if row.group == group):
        contenders, sets = {"default": ours(row), "invariant": ours(row, invariant)}, input_sets(row)
        check(row, contenders, sets[0])
        times = medians(sample_on_gpu(contenders, sets, rounds=15))
        ratios[row.name] = times["invariant"] / times["default"]
    result.update(name=f"batch_invariant on the {group} rows", unit="of the default's time", at_most=1.03)
    result.update(value=statistics.geometric_mean(ratios.values()), ratios=ratios)


@pytest.mark.parametrize("type", ["float16", "bfloat16", "tf32", "float8_e4m3fn", "int8"])
def test_model(gpu, result, type):
    """It takes `gpu` only so that the part's results are all from one machine."""
    values = np.random.default_rng(0).normal(0, 8, (2, 256, 256))
    a, b = values.astype(np.float32).astype("float32" if type == "tf32" else type)
    model = {"model": lambda _: cutlass.reference.matmul(a, b, tf32=type == "tf32")}
    microseconds = medians(sample_on_host(model, [None], rounds=3))["model"]
    result.update(name=f"reference.matmul, {type}", unit="million multiply-adds a second", at_least=100)
    result["value"] = 256**3 / microseconds

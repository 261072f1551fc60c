"""Gathered factors and scattered outputs, whose indices only the device reads."""

import numpy as np
import pytest

from conformance.support import plans
from conformance.support.libraries import CUPY, NUMPY, Layout, Placed
from conformance.support.products import whole_values
from cutlass_py.backends.problem import Encoding, KernelConfig, Mnk

LINES, EXTENTS = 90, {"a": "mk", "b": "kn", "d": "mn", "source0": "mn"}


def picked(values, indices, axis):
    """With zeros for an index that is out of range."""
    padded = np.insert(values, LINES, 0, axis)
    return padded.take(np.where((indices >= 0) & (indices < LINES), indices, LINES), axis)


@pytest.mark.parametrize("library", [NUMPY, pytest.param(CUPY, marks=pytest.mark.gpu)], ids=str)
@pytest.mark.parametrize(
    ("axes", "options"),
    [((0, 1, 0), {}), ((1, 0, 1), {"transposed": True, "split_k": 2})],
    ids=["mnm", "kkn"],
)
@pytest.mark.parametrize("sizes", [(70, 45, 67), (1, 1, 67)], ids=str)
def test_indices_pick_lines_and_never_leave_the_arrays(library, axes, options, sizes):
    rng, extents = np.random.default_rng(0), dict(zip("mnk", sizes, strict=True))
    values, arrays, encodings, indices, seen = {}, {}, {}, {}, {}
    for name, axis in zip(EXTENTS, (*axes, axes[2]), strict=True):
        shape = [extents[x] for x in EXTENTS[name]]
        chosen = indices.setdefault("d" if name == "source0" else name, rng.permutation(LINES)[: shape[axis]])
        chosen[3:6] = (-1, LINES, 1 << 30)[: len(chosen[3:6])]
        shape[axis] = LINES
        values[name] = whole_values(shape, dtype="float16" if name in "ab" else "float32")[0] + len(name) // 2
        arrays[name] = Placed(library, values[name], Layout("NT"[axis]))
        encodings[name] = Encoding(indexed=(0, LINES) if axis else (LINES, 0))
        seen[name] = picked(values[name], chosen, axis).astype(np.float64)

    results, wanted = seen["a"] @ seen["b"] + seen["source0"], values["d"].copy()
    for line, target in enumerate(indices["d"]):
        if 0 <= target < LINES:
            wanted.swapaxes(0, axes[2])[target] = results.take(line, axes[2])

    problem = plans.problem_of(sizes, arrays, "float32", encodings)
    arrays |= {f"{name}_indices": Placed(library, each.astype(np.int32)) for name, each in indices.items()}
    config = KernelConfig("mma", Mnk(64, 64, 32), Mnk(32, 32, 32), Mnk(16, 8, 16), 3, **options)
    np.testing.assert_array_equal(plans.run(problem, config, arrays), wanted)

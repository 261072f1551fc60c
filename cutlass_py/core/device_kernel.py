"""The launch of a kernel that is modelled on NumPy arrays."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence
from typing import Any

from .named_coords import dim3
from .overloads import integer


def Kernel(Operator: Any, params: Any, grid: Sequence[int] | None = None) -> None:
    """Run every block of a kernel, such as a `gemm.kernel.Gemm`: ``Kernel<Operator><<<grid, ...>>>(params)``.

    Blocks run one after another, x fastest, each with shared memory of its own. The package's kernels check
    the whole problem before the first block writes anything.

    Args:
        Operator: The kernel's type. An object is called with `params`, a ``SharedStorage()`` and the
            keyword ``block``; and with ``grid``, if it has that parameter.
        params: Its ``Params``.
        grid: Blocks along x, y and z; by default, what its swizzle makes of ``params.grid_tiled_shape``.
    """
    kernel = Operator()
    if check := getattr(kernel, "_check_launch", None):
        check(params)
    if grid is None:
        if not hasattr(Operator, "ThreadblockSwizzle"):
            raise TypeError("grid must be given, since the kernel has no ThreadblockSwizzle")
        grid = Operator.ThreadblockSwizzle().get_grid_shape(params.grid_tiled_shape)
    grid = triple(grid, "grid")
    launch = {"grid": grid} if "grid" in inspect.signature(kernel).parameters else {}
    for z, y, x in itertools.product(*map(range, reversed(grid))):
        kernel(params, Operator.SharedStorage(), block=dim3(x, y, z), **launch)


def triple(value: Any, name: str) -> dim3:
    """The argument `name`: the size of a grid, or the index of a block."""
    if not isinstance(value, Sequence) or len(value) != 3:
        raise TypeError(f"{name} must be a dim3 or (x, y, z), not {value!r}")
    found = dim3(*(integer(each, name) for each in value))
    if min(found) < 0:
        raise ValueError(f"{name} must not be negative, but is {tuple(found)}")
    return found

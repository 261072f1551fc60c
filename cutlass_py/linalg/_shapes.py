"""`numpy.matmul`'s shape rules, and the reduction of any number of batch axes to a kernel's two."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from ..core.arrays import View

MAX_JOINED = 1 << 30
"""The longest axis that is made of several. Kernels index an axis with 32 bits."""


class Axis(NamedTuple):
    extent: int
    strides: dict[str, int]
    """In each operand, by its name in a `Problem`."""


class Geometry(NamedTuple):
    loops: list[Axis]
    """Batch axes beyond a kernel's two, each index of which is one launch."""
    outer: Axis
    inner: Axis
    rows: Axis
    columns: Axis
    depth: Axis

    def of(self, name: str) -> tuple[Axis, Axis]:
        """The axes down and across the operand `name`. A factor's tables lie as it does."""
        down, across = self.depth if name[0] == "b" else self.rows, self.columns
        return down, self.depth if name[0] == "a" else across


def result_shape(a: View, b: View, names: str = "ab") -> tuple[int, ...]:
    for name, operand in zip(names, (a, b), strict=True):
        if not operand.shape:
            raise ValueError(f"{name} must have at least one axis, but is a scalar")
    k_of_b, (left, right) = b.shape[max(len(b.shape) - 2, 0)], tuple(names)
    if a.shape[-1] != k_of_b:
        raise ValueError(
            f"{left} has shape {a.shape} and {right} has shape {b.shape}: "
            f"{left}'s {a.shape[-1]} columns do not match {right}'s {k_of_b} rows"
        )
    # NumPy's broadcast_shapes would fix a compiler's symbolic sizes.
    pairs = [*itertools.zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1)][::-1]
    if any(x != 1 and y not in (1, x) for x, y in pairs):
        raise ValueError(
            f"a has shape {a.shape} and b has shape {b.shape}: their batch axes do not broadcast"
        )
    batch = (y if x == 1 else x for x, y in pairs)
    return (*batch, *a.shape[-2:-1], *(b.shape[-1:] if len(b.shape) > 1 else ()))


def broadcast_strides(
    array: View, shape: tuple[int, ...], name: str, whose: str = "the result's"
) -> tuple[int, ...]:
    added = len(shape) - len(array.shape)
    if added < 0 or any(
        extent not in (1, wanted) for extent, wanted in zip(array.shape, shape[added:], strict=True)
    ):
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to {whose} {shape}")
    return (0,) * added + tuple(
        stride * (extent > 1) for extent, stride in zip(array.shape, array.strides, strict=True)
    )


def geometry(operands: Mapping[str, View], joins_rows: bool = True, joins_columns: bool = True) -> Geometry:
    """The axes of a product of `operands`, named as in a `Problem`. Each has the shape of `a`, `b` or `d`."""
    lefts, rights = ({name: x for name, x in operands.items() if name[0] == side} for side in "ab")
    outputs = {name: x for name, x in operands.items() if name[0] not in "ab"}
    a, b, shape = operands["a"], operands["b"], operands["d"].shape
    axes = [Axis(n, {name: x.strides[i] for name, x in outputs.items()}) for i, n in enumerate(shape)]
    absent = Axis(1, dict.fromkeys((*lefts, *rights, *outputs), 0))

    def along(factors: Mapping[str, View], position: int) -> dict[str, int]:
        return {name: x.strides[position] for name, x in factors.items()}

    def take(steps: dict[str, int]) -> Axis:
        extent, strides = axes.pop()
        return Axis(extent, absent.strides | steps | strides)

    def batch_steps(position: int) -> dict[str, int]:
        factors = (lefts | rights).items()
        return along(
            {n: x for n, x in factors if -position <= len(x.shape) and x.shape[position] > 1}, position
        )

    columns = take(along(rights, -1)) if len(b.shape) > 1 else absent
    rows = take(along(lefts, -2)) if len(a.shape) > 1 else absent
    depth = Axis(a.shape[-1], absent.strides | along(lefts, -1) | along(rights, max(len(b.shape) - 2, 0)))
    batches = [take(batch_steps(-3 - i)) for i in range(len(axes))]

    kept: list[Axis] = []
    for axis in sorted(
        (axis for axis in batches if axis.extent != 1), key=lambda axis: abs(axis.strides["d"])
    ):
        # Where a batch shares B, it may be more rows of one product; likewise for A and columns.
        if joins_rows and not any(map(axis.strides.get, rights)) and (joined := _join(axis, rows)):
            rows = joined
        elif joins_columns and not any(map(axis.strides.get, lefts)) and (joined := _join(axis, columns)):
            columns = joined
        elif kept and (joined := _join(axis, kept[-1])):
            kept[-1] = joined
        else:
            kept.append(axis)
    loops = []
    while len(kept) > 2:
        loops.append(min(kept, key=lambda axis: (axis.extent, *axis.strides.values())))
        kept.remove(loops[-1])
    inner, outer = (*kept, absent, absent)[:2]
    return Geometry(loops, outer, inner, rows, columns, depth)


def _join(outer: Axis, inner: Axis) -> Axis | None:
    """The two axes as one, if every array steps through them evenly."""
    if inner.extent == 1:
        return outer
    extent = outer.extent * inner.extent
    is_even = outer.strides == {name: inner.extent * stride for name, stride in inner.strides.items()}
    return Axis(extent, inner.strides) if is_even and extent <= MAX_JOINED else None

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


def result_shape(a: View, b: View) -> tuple[int, ...]:
    for name, operand in (("a", a), ("b", b)):
        if not operand.shape:
            raise ValueError(f"{name} must have at least one axis, but is a scalar")
    k_of_b = b.shape[max(len(b.shape) - 2, 0)]
    if a.shape[-1] != k_of_b:
        raise ValueError(
            f"a has shape {a.shape} and b has shape {b.shape}: "
            f"a's {a.shape[-1]} columns do not match b's {k_of_b} rows"
        )
    # NumPy's broadcast_shapes would fix a compiler's symbolic sizes.
    pairs = [*itertools.zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1)][::-1]
    if any(x != 1 and y not in (1, x) for x, y in pairs):
        raise ValueError(
            f"a has shape {a.shape} and b has shape {b.shape}: their batch axes do not broadcast"
        )
    batch = (y if x == 1 else x for x, y in pairs)
    return (*batch, *a.shape[-2:-1], *(b.shape[-1:] if len(b.shape) > 1 else ()))


def broadcast_strides(array: View, shape: tuple[int, ...], name: str) -> tuple[int, ...]:
    added = len(shape) - len(array.shape)
    if added < 0 or any(
        extent not in (1, wanted) for extent, wanted in zip(array.shape, shape[added:], strict=True)
    ):
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to the result's {shape}")
    return (0,) * added + tuple(
        stride * (extent > 1) for extent, stride in zip(array.shape, array.strides, strict=True)
    )


def geometry(a: View, b: View, shape: tuple[int, ...], outputs: Mapping[str, tuple[int, ...]]) -> Geometry:
    """The axes of a product of result `shape`, along which D and each source have the strides `outputs`."""
    axes = [Axis(extent, {name: x[i] for name, x in outputs.items()}) for i, extent in enumerate(shape)]
    absent = Axis(1, dict.fromkeys(("a", "b", *outputs), 0))

    def take(stride_a: int, stride_b: int) -> Axis:
        extent, strides = axes.pop()
        return Axis(extent, {"a": stride_a, "b": stride_b, **strides})

    def batch_stride(operand: View, position: int) -> int:
        return (
            operand.strides[position]
            if -position <= len(operand.shape) and operand.shape[position] > 1
            else 0
        )

    columns = take(0, b.strides[-1]) if len(b.shape) > 1 else absent
    rows = take(a.strides[-2], 0) if len(a.shape) > 1 else absent
    depth = Axis(a.shape[-1], absent.strides | {"a": a.strides[-1], "b": b.strides[max(len(b.shape) - 2, 0)]})
    batches = [take(batch_stride(a, -3 - i), batch_stride(b, -3 - i)) for i in range(len(axes))]

    kept: list[Axis] = []
    for axis in sorted(
        (axis for axis in batches if axis.extent != 1), key=lambda axis: abs(axis.strides["d"])
    ):
        # Where a batch shares B, it may be more rows of one product; likewise for A and columns.
        if not axis.strides["b"] and (joined := _join(axis, rows)):
            rows = joined
        elif not axis.strides["a"] and (joined := _join(axis, columns)):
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

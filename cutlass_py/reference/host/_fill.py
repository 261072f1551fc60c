"""Functions that write every element of a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import Values
from ...core.overloads import integer
from ...core.tensor_ref import TensorRef
from ...core.tensor_view import TensorView
from ._cells import Cells, cast
from ._random import fractions


def TensorFill(dst: TensorView, val: Any = 0) -> None:
    """Set every element to `val`."""
    Cells.of(dst, "dst").write(val)


def TensorFillDiagonal(dst: TensorView, diag: Any = 1, other: Any = 0) -> None:
    """Set the elements whose coordinates are all equal to `diag`, and the rest to `other`."""
    cells = Cells.of(dst, "dst")
    cells.write(np.where(_diagonal(cells), cast(diag, cells.element), cast(other, cells.element)))


def TensorFillIdentity(dst: TensorView) -> None:
    """Set the diagonal to 1, and the rest to 0."""
    TensorFillDiagonal(dst)


def TensorUpdateDiagonal(dst: TensorView, val: Any = 1) -> None:
    """Set the diagonal to `val`, and leave the rest."""
    cells = Cells.of(dst, "dst")
    cells.write(val, _diagonal(cells))


def TensorUpdateOffDiagonal(dst: TensorView, other: Any = 1) -> None:
    """Set all but the diagonal to `other`."""
    cells = Cells.of(dst, "dst")
    cells.write(other, ~_diagonal(cells))


def TensorFillLinear(dst: TensorView, v: Any, s: Any = 0) -> None:
    """Set each element to `s` plus the dot product of `v` and its coordinate, in the element's arithmetic."""
    cells = Cells.of(dst, "dst")
    if len(v) != len(cells.shape):
        raise ValueError(f"v must have a step for each of dst's {len(cells.shape)} axes, but has {len(v)}")
    total = cast(s, cells.element)
    coords: Any = np.indices(cells.shape, sparse=True)
    with np.errstate(over="ignore", invalid="ignore"):
        for index, step in zip(coords, v, strict=True):
            total = total + cast(index, cells.element) * cast(step, cells.element)
    cells.write(total)


def TensorFillSequential(dst: TensorView, s: Any = 0) -> None:
    """Count up from `s`, along the first axis fastest."""
    shape = Cells.of(dst, "dst").shape
    TensorFillLinear(dst, [math.prod(shape[:axis]) for axis in range(len(shape))], s)


def BlockFillSequential(ptr: Any, capacity: int, v: Any = 1, s: Any = 0) -> None:
    """Set `capacity` elements in a row, the first to `s` and each other to the one before it plus `v`."""
    cells = Cells.block(ptr, capacity)
    steps = np.where(np.arange(capacity) == 0, cast(s, cells.element), cast(v, cells.element))
    with np.errstate(over="ignore"):
        cells.write(np.cumsum(steps, dtype=np.int64 if cells.element.is_integer else steps.dtype))


def TensorFillRandomUniform(
    dst: TensorView, seed: int, max: float = 1, min: float = 0, bits: int = -1
) -> None:
    """Fill with numbers from `min` to `max`: those that C++ draws for `seed` on Linux.

    Unless `bits` is negative, each is truncated to that many bits after the point, so 0 gives whole numbers.
    """
    _fill_randomly(Cells.of(dst, "dst"), _uniform(seed, max, min), bits)


def BlockFillRandomUniform(
    ptr: Any, capacity: int, seed: int, max: float = 1, min: float = 0, bits: int = -1
) -> None:
    """`TensorFillRandomUniform` of `capacity` elements in a row."""
    _fill_randomly(Cells.block(ptr, capacity), _uniform(seed, max, min), bits)


def TensorFillRandomGaussian(
    dst: TensorView, seed: int, mean: float = 0, stddev: float = 1, bits: int = -1
) -> None:
    """Fill with normally distributed numbers. `seed` and `bits` are as for `TensorFillRandomUniform`."""
    _fill_randomly(Cells.of(dst, "dst"), _gaussian(seed, mean, stddev), bits)


def BlockFillRandomGaussian(
    ptr: Any, capacity: int, seed: int, mean: float = 0, stddev: float = 1, bits: int = -1
) -> None:
    """`TensorFillRandomGaussian` of `capacity` elements in a row."""
    _fill_randomly(Cells.block(ptr, capacity), _gaussian(seed, mean, stddev), bits)


def TensorCopy(dst: TensorRef, src: TensorRef, transform: Callable[[Any], Any] | None = None) -> None:
    """Copy the elements that both have, whatever their types and layouts. One of the two must be a view.

    `transform` is called on each element of `src`, and gives what is written.
    """
    if not (extents := [x.extent() for x in (dst, src) if isinstance(x, TensorView)]):
        raise TypeError("dst or src must be a TensorView, to give the extent")
    shared = [min(sizes) for sizes in zip(*extents, strict=True)]
    target, values = Cells.of(dst, "dst", shared), Cells.of(src, "src", shared).read()
    target.write(np.reshape([*map(transform, values.flat)], values.shape) if transform else values)


def _diagonal(cells: Cells) -> Values:
    mask = np.zeros(cells.shape, bool)
    mask[(np.arange(min(cells.shape)),) * mask.ndim] = True
    return mask


def _uniform(seed: int, most: float, least: float) -> Callable[[int], Values]:
    return lambda count: least + (most - least) * fractions(integer(seed, "seed"), count)


def _gaussian(seed: int, mean: float, stddev: float) -> Callable[[int], Values]:
    def draw(count: int) -> Any:
        first, second = fractions(integer(seed, "seed"), 2 * count).reshape(count, 2).T
        return mean + stddev * (np.sqrt(-2 * np.log(first)) * np.cos(2 * np.pi * second))

    return draw


def _fill_randomly(cells: Cells, draw: Callable[[int], Values], bits: int) -> None:
    """Elements are drawn with the last axis fastest, and a real part before its imaginary one."""
    is_complex = cells.element.kind == "complex"
    values = draw(math.prod(cells.shape) * (1 + is_complex))
    if integer(bits, "bits") >= 0:
        values = np.trunc(values * 2.0**bits) / 2.0**bits + 0.0  # C++ goes by an integer, which has no -0.
    cells.write((values.view(np.complex128) if is_complex else values).reshape(cells.shape))

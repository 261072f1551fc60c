"""What `matmul` requires of a call's arrays, and what it learns from them."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.arrays.memory import Region, overlaps_itself
from ..core.arrays import CPU, View, device_name
from ._recipe import Recipe
from ._shapes import broadcast_strides, result_shape
from ._types import Types, resolve_types


class Kind(NamedTuple):
    """What is the same at any number of rows."""

    types: Types
    tensors: dict[int, str]
    """The names of the arrays that are PyTorch's, by position."""
    is_hidden: bool
    """Whether the call has tensors, yet could not be shown to PyTorch as an operator."""
    bounds: list[tuple[int, int]]
    """Those of `b` and of each source."""


def check(recipe: Recipe, inputs: dict[str, View], out: View | None) -> Kind:
    a, b, *extras = inputs.values()
    arrays = {**inputs, "out": out} if out else inputs
    _check_placement(arrays)
    sources = dict(zip(recipe.names[: recipe.source_count], extras, strict=False))
    types, shape = resolve_types(recipe, a, b, sources, out), result_shape(a, b)
    for name in recipe.names:
        broadcast_strides(inputs[name], shape, name)
    if out:
        _check_out(out, shape)
    tensors = {i: name for i, (name, x) in enumerate(arrays.items()) if x.library == "torch"}
    is_hidden = 0 < len(tensors) < len(arrays)
    return Kind(types, tensors, is_hidden, [bounds(x) for x in (b, *sources.values())])


def bounds(array: View) -> tuple[int, int]:
    """`Region.bounds`, from the array's address."""
    return Region(0, array.shape, array.strides, array.element.size).bounds()


def region(array: View, address: int) -> Region:
    strides = tuple(stride * (extent > 1) for extent, stride in zip(array.shape, array.strides, strict=True))
    return Region(address, array.shape, strides, array.element.size)


def _check_placement(arrays: dict[str, View]) -> None:
    device = arrays["a"].device
    for name, array in arrays.items():
        if array.device != device:
            raise ValueError(
                f"a is on {device_name(device)}, but {name} is on {device_name(array.device)}; "
                f"move them to one device"
            )
        if device != CPU and array.address % array.element.size:
            raise ValueError(
                f"{name} is at {array.address:#x}, which misaligns its {array.element.size}-byte elements"
            )


def _check_out(out: View, shape: tuple[int, ...]) -> None:
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.writable:
        raise ValueError("out is read-only")
    if overlaps_itself(region(out, out.address)):
        raise ValueError(
            f"out overlaps itself: it has shape {out.shape} and strides of {out.strides} elements"
        )

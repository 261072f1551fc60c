"""What `matmul` requires of a call's arrays, and what it learns from them."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.arrays.memory import Region, overlaps_itself
from ..core.arrays import CPU, View, device_name
from ._parts import Parts
from ._recipe import Recipe
from ._types import Types, product_types, resolve_types


class Kind(NamedTuple):
    """What is the same at any number of rows."""

    types: Types
    tensors: dict[int, str]
    """The names of the arrays that are PyTorch's, by position."""
    is_hidden: bool
    """Whether the call has tensors, yet could not be shown to PyTorch as an operator."""
    bounds: list[tuple[int, int]]
    """Those of each input after `a`, which are empty if it is not read."""


def check(recipe: Recipe, inputs: dict[str, View], out: View | None) -> tuple[Kind, Parts]:
    arrays = {**inputs, "out": out} if out else inputs
    check_placement(arrays)
    parts = Parts(recipe, inputs)
    product_types(recipe, parts.a.element, parts.b.element)  # Wrong types are named before wrong shapes.
    shape, sources = parts.shape, {name: part.view for name, part in parts.sources.items()}
    types = resolve_types(recipe, parts.a, parts.b, sources, out)
    _check_form(parts)
    if out:
        _check_out(out, shape)
    tensors = {i: name for i, (name, x) in enumerate(arrays.items()) if x.library == "torch"}
    is_hidden = 0 < len(tensors) < len(arrays)
    spans = [(0, 0) if name == "c" and name not in sources else bounds(x) for name, x in inputs.items()]
    return Kind(types, tensors, is_hidden, spans[1:]), parts


def bounds(array: View) -> tuple[int, int]:
    """`Region.bounds`, from the array's address."""
    return Region(0, array.shape, array.strides, array.element.size).bounds()


def region(array: View, address: int) -> Region:
    strides = tuple(stride * (extent > 1) for extent, stride in zip(array.shape, array.strides, strict=True))
    return Region(address, array.shape, strides, array.element.size)


def check_placement(arrays: dict[str, View]) -> None:
    first = next(iter(arrays))
    device = arrays[first].device
    for name, array in arrays.items():
        if array.device != device:
            raise ValueError(
                f"{first} is on {device_name(device)}, but {name} is on {device_name(array.device)}; "
                f"move them to one device"
            )
        if device != CPU and array.address % array.element.size:
            raise ValueError(
                f"{name} is at {array.address:#x}, which misaligns its {array.element.size}-byte elements"
            )


def _check_form(parts: Parts) -> None:
    if parts.divides == "k" and parts.form.gate:
        raise ValueError("gated=True is for groups of rows, where w has three axes, but w has two")
    if parts.recipe.batch_invariant and parts.form.is_quantized:
        raise ValueError("batch_invariant=True takes no Quantized factor: its kernels round in several ways")
    if parts.recipe.batch_invariant and parts.divides == "k":
        raise ValueError(
            "batch_invariant=True is for groups of rows, where w has three axes; "
            "with two, the order of a group's sum depends on where the group starts"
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

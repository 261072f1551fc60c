"""Finds a `Problem`'s operands in a call's arrays, and checks that their shapes agree."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..backends import packing
from ..backends.problem import source_name
from ..core.arrays import View, packed_strides
from ..core.elements import element_type, int32_t, int64_t
from ..core.integers import round_up
from ._forms import ORDINARY, PACKED_TYPES, Coding, check_table
from ._recipe import Recipe
from ._shapes import broadcast_strides, result_shape


class Part(NamedTuple):
    """An operand: the call's array `name`, or the half of it that starts `offset` bytes later."""

    view: View
    name: str
    offset: int = 0

    def moved(self, offset: int, shape: tuple[int, ...]) -> Part:
        return Part(self.view._replace(address=self.view.address + offset, shape=shape), self.name, offset)


class Factor(NamedTuple):
    codes: Part
    tables: dict[str, Part]
    """Any "scale" and "zero". They have the factor's shape, and strides that step from block to block."""
    block: tuple[int | None, ...] = (1, 1)
    zero: float | None = 0
    shift: int = 0
    """`Scale.shift`, along the columns."""

    def may_join(self, axis: int) -> bool:
        """Whether a batch axis may lengthen its rows (`axis` 0) or its columns (1)."""
        return self.block[axis] in (1, None) and self.codes.view.element.bits != 4


class Parts:
    def __init__(self, recipe: Recipe, inputs: dict[str, View]) -> None:
        self.recipe, self._inputs, self.form = recipe, inputs, recipe.form or ORDINARY
        a, b = recipe.arguments[:2]
        self.factors = {"a": self._factor(a, self.form.a), "b": self._factor(b, self.form.b)}
        """By their names in a `Problem`."""
        if self.form.gate == "pair":
            self.factors["b_up"] = self._factor(f"{b}[1]", self.form.up)
            _check_pair(self.factors["b"], self.factors["b_up"], b)
        elif self.form.gate:
            self.factors["b"], self.factors["b_up"] = _halves(self.factors["b"])
        self.a, self.b = self.factors["a"].codes.view, self.factors["b"].codes.view
        self.divides = "" if not self.form.is_grouped else "k" if len(self.b.shape) == 2 else "m"
        """The axis that is in groups, if one is."""

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """The result's."""
        return self.space[1:] if self.divides == "m" else self.space

    @functools.cached_property
    def space(self) -> tuple[int, ...]:
        """The result's shape, were each group a matrix of its own."""
        if not self.divides:
            return result_shape(self.a, self.b)
        x, w, offsets = self.a.shape, self.b.shape, self._inputs["offsets"]
        if len(x) != 2 or len(w) not in (2, 3):
            raise ValueError(f"x must have two axes, and w two or three, but they have shapes {x} and {w}")
        if offsets.element not in (int32_t, int64_t):
            raise TypeError(f"offsets has type {offsets.element.dtype}, but must be int32 or int64")
        if len(offsets.shape) != 1 or w[:-2] not in ((), offsets.shape):
            count = f"{w[0]} matrices of w" if w[:-2] else "groups"
            raise ValueError(
                f"offsets has shape {offsets.shape}, but must have one end for each of the {count}"
            )
        return (*offsets.shape, *result_shape(self.a, self.b, "xw")[-2:])

    @functools.cached_property
    def sources(self) -> dict[str, Part]:
        """What the epilogue reads, in the order of its slots, broadcast to `space`."""
        read = self.recipe.names[: self.recipe.source_count]
        if "c" in self.recipe.names and "c" not in read:
            self._addends("c")  # It is checked, though beta is 0.
        halves = {name: self._addends(name) for name in read}
        ups = {f"{name}[1]": parts[1] for name, parts in halves.items() if len(parts) > 1}
        return {name: parts[0] for name, parts in halves.items()} | ups

    def operands(self) -> dict[str, Part]:
        """All that is read, by its name in a `Problem`."""
        named = {name: factor.codes for name, factor in self.factors.items()}
        named |= {source_name(slot): part for slot, part in enumerate(self.sources.values())}
        for name, factor in self.factors.items():
            named |= {f"{name}_{table}": part for table, part in factor.tables.items()}
        return named | {"offsets": Part(self._inputs["offsets"], "offsets")} if self.divides else named

    def _factor(self, name: str, coding: Coding | None) -> Factor:
        codes = self._inputs[name]
        if coding is None:
            return Factor(Part(codes, name), {})
        codes, block, tables = _decoded(codes, coding, name), (coding.block_rows, coding.block_columns), {}
        for kind in ("scale", "zero")[: 1 + (coding.zero is None)]:
            table = self._inputs[label := f"{name}.{kind}"]
            check_table(label, table.element.dtype.name, table.shape, codes.shape, block)
            steps = [
                stride * (extent != 1) for extent, stride in zip(table.shape, table.strides, strict=True)
            ]
            steps = [0] * (len(codes.shape) - len(steps)) + steps
            tables[kind] = Part(table._replace(shape=codes.shape, strides=tuple(steps)), label)
        if not coding.is_transposed:
            return Factor(Part(codes, name), tables, block, coding.zero)
        tables = {kind: Part(_transposed(part.view), part.name) for kind, part in tables.items()}
        return Factor(Part(_transposed(codes), name), tables, block[::-1], coding.zero)

    def _addends(self, name: str) -> list[Part]:
        """The array `name`, broadcast; or if a gated product adds it to its sums, its two halves."""
        if not (self.form.gate and name in ("c", "bias")):
            return [self._broadcast(name, self.space)]
        if f"{name}[1]" in self._inputs:
            return [self._broadcast(name, self.space), self._broadcast(f"{name}[1]", self.space)]
        width = self.space[-1]
        whole = self._broadcast(name, (*self.space[:-1], 2 * width), "the gate's and up's")
        step = whole.view.strides[-1] * whole.view.element.size
        return [whole.moved(0, self.space), whole.moved(width * step, self.space)]

    def _broadcast(self, name: str, shape: tuple[int, ...], whose: str = "the result's") -> Part:
        array = self._inputs[name]
        if self.divides:
            if array.shape != (wanted := (shape[0], shape[-1])):
                raise ValueError(
                    f"{name} has shape {array.shape}, but must be {wanted}: a row for each group"
                )
            array = array._replace(shape=(shape[0], 1, shape[-1]), strides=(array.strides[0], *array.strides))
        return Part(array._replace(shape=shape, strides=broadcast_strides(array, shape, name, whose)), name)


def _decoded(stored: View, coding: Coding, name: str) -> View:
    """With the type of its codes; and if they are packed, with their shape, and strides that count them."""
    element, held = element_type(coding.dtype), stored.element
    if len(stored.shape) < 2 or not (held is element or (held.is_integer and held.bits == 8)):
        raise TypeError(f"{name} no longer holds matrices of {coding.dtype}, but {held.dtype} {stored.shape}")
    if coding.dtype not in PACKED_TYPES:
        return stored._replace(element=element)
    depth = round_up(coding.columns, packing.DEPTH)
    matrix = round_up(coding.rows, packing.ROWS), depth // 2
    if stored.shape[-2:] != matrix or (
        0 not in stored.shape and stored.strides[-2:] != packed_strides(matrix)
    ):
        raise ValueError(f"{name} no longer holds its packed codes, but has shape {stored.shape}")
    strides = (*(2 * stride for stride in stored.strides[:-2]), depth, 1)
    return stored._replace(
        shape=(*stored.shape[:-2], coding.rows, coding.columns), strides=strides, element=element
    )


def _transposed(array: View) -> View:
    (*batch, rows, columns), (*steps, down, across) = array.shape, array.strides
    return array._replace(shape=(*batch, columns, rows), strides=(*steps, across, down))


def _halves(whole: Factor) -> tuple[Factor, Factor]:
    """The gate's columns, and the up's."""
    codes, side = whole.codes.view, whole.block[1]
    if len(codes.shape) < 2 or codes.shape[-1] % 2:
        raise ValueError(
            f"with gated=True, {whole.codes.name} must have an even number of columns, the gate's and then "
            f"the up's, but has shape {codes.shape}"
        )
    width = codes.shape[-1] // 2
    shape, (row, column) = (*codes.shape[:-1], width), codes.strides[-2:]

    def half(offset: int, blocks: int, shift: int) -> Factor:
        tables = {
            kind: part.moved(blocks * part.view.strides[-1] * part.view.element.size, shape)
            for kind, part in whole.tables.items()
        }
        return whole._replace(codes=whole.codes.moved(offset, shape), tables=tables, shift=shift)

    # A compiler's symbolic width has no `divmod`.
    blocks, shift = (width // side, width % side) if side and whole.tables else (0, 0)
    if codes.element.bits != 4:
        return half(0, 0, 0), half(width * column * codes.element.size, blocks, shift)
    if shift or width % packing.ROWS:  # No address starts this half.
        return half(0, 0, 0), half(0, 0, width)
    start = packing.position(0, width, row) if column == 1 else packing.position(width, 0, column)
    return half(0, 0, 0), half(start // 2, blocks, 0)


def _check_pair(gate: Factor, up: Factor, name: str) -> None:
    def facts(factor: Factor) -> dict[str, object]:
        codes, tables = factor.codes.view, factor.tables
        types = {f"type of {kind}": part.view.element.dtype for kind, part in tables.items()}
        zero = "an array" if factor.zero is None else factor.zero
        named = {"class": "Quantized" if tables else "an array", "type": codes.element.dtype}
        return {**named, "shape": codes.shape, "block": factor.block, "zero": zero, **types}

    for (fact, first), second in zip(facts(gate).items(), facts(up).values(), strict=False):
        if first != second:
            error = TypeError if fact.startswith(("class", "type")) else ValueError
            raise error(f"{name}'s gate and up must agree in {fact}, but have {first} and {second}")
    if len(shape := gate.codes.view.shape) < 2:
        raise ValueError(f"with gated=True, {name}'s gate and up must be matrices, but have shape {shape}")

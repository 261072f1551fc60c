"""Matrices that no NumPy view can describe: sub-byte, interleaved, conjugated, planar or indexed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.blocked_layouts import reordered_column
from ..arrays.memory import Region
from ..problem import PLAIN, Operand
from .arithmetic import Values


def is_encoded(operand: Operand) -> bool:
    return operand.element.bits < 8 or operand.encoding != PLAIN


class EncodedMatrices:
    """A batch of them, read and written by slices. Sub-byte elements fill a byte from its low bits up."""

    indices: Values
    """Of the rows or columns, if the operand is `Encoding.indexed`."""

    def __init__(self, address: int, operand: Operand) -> None:
        self._address, self._operand = address, operand

    def __getitem__(self, index: tuple[slice, ...]) -> Values:
        element, encoding = self._operand.element, self._operand.encoding
        offsets, exists = self._offsets(index)
        if element.bits < 8:
            memory, byte, shift = self._bits(offsets)
            values = (memory[byte] >> shift & (1 << element.bits) - 1).astype(np.int8)
            if element.kind == "int":
                values -= values >> (element.bits - 1) << element.bits
            return np.asarray(values * exists).astype(element.dtype)
        values = np.empty(offsets.shape, element.dtype)
        for part, where in self._planes(values, offsets):
            memory, cells = self._cells(where, part.dtype)
            part[...] = memory[cells]
        if exists is not True:
            values[~exists] = 0
        return values.conj() if encoding.conjugate else values

    def __setitem__(self, index: tuple[slice, ...], values: Values) -> None:
        bits, (offsets, exists) = self._operand.element.bits, self._offsets(index)
        if exists is not True:
            offsets, values = offsets[exists], values[exists]
            if not offsets.size:
                return
        if bits < 8:
            mask = np.uint8((1 << bits) - 1)
            memory, byte, shift = self._bits(offsets)
            # Unbuffered, since several elements share a byte.
            np.bitwise_and.at(memory, byte, ~(mask << shift))
            np.bitwise_or.at(memory, byte, (values.astype(np.int8).view(np.uint8) & mask) << shift)
            return
        for part, where in self._planes(values, offsets):
            memory, cells = self._cells(where, part.dtype)
            memory[cells] = part

    def _offsets(self, index: tuple[slice, ...]) -> tuple[Any, Any]:
        """Each element's, and whether its index is in range: an array, or True for all."""
        axes, exists = [*np.ix_(*(np.arange(part.start, part.stop) for part in index))], None
        for axis, count in enumerate(self._operand.encoding.indexed, 2):
            if count:
                picked = self.indices[axes[axis]].astype(np.int64)
                axes[axis] = picked.clip(0, count - 1)
                exists = axes[axis] == picked
        if self._operand.encoding.reordered:
            axes[3] = reordered_column(axes[3], self._operand.encoding.groups[0])
        steps = zip(axes, (1, 1, *self._operand.encoding.groups), self._operand.strides, strict=True)
        offsets: Any = sum(axis // group * stride + axis % group for axis, group, stride in steps)
        return offsets, True if exists is None else np.broadcast_to(exists, offsets.shape)

    def _planes(self, values: Values, offsets: Values) -> list[tuple[Values, Values]]:
        imaginary = self._operand.encoding.imaginary
        if imaginary is None:
            return [(values, offsets)]
        return [(values.real, offsets), (values.imag, offsets + imaginary)]

    def _cells(self, offsets: Values, dtype: np.dtype[Any]) -> tuple[Values, Values]:
        """The memory that `offsets` span, and their indices in it."""
        first, size = int(offsets.min()), dtype.itemsize
        span = Region(self._address + first * size, [int(offsets.max()) - first + 1], [1], size)
        return span.as_array(dtype), offsets - first

    def _bits(self, offsets: Values) -> tuple[Values, Values, Values]:
        bits = offsets * self._operand.element.bits
        return *self._cells(bits >> 3, np.dtype(np.uint8)), (bits & 7).astype(np.uint8)

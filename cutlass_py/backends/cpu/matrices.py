"""An operand's elements, a block at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.integers import ceil_div
from .. import packing
from ..arrays.memory import Region
from ..problem import Operand, Scale
from .arithmetic import Values
from .encoded import EncodedMatrices, is_encoded


class Batch:
    """A block of it keeps its broadcast batch axes at extent 1."""

    def __init__(self, address: int, operand: Operand, shape: tuple[int, ...]) -> None:
        self.operand = operand
        self.elements: Any
        if operand.is_packed:
            self.elements = _PackedMatrices(address, operand)
        elif is_encoded(operand):
            self.elements = EncodedMatrices(address, operand)
        else:
            region = Region(address, shape, operand.strides, operand.element.size)
            self.elements = region.as_array(operand.element.dtype)

    def __getitem__(self, block: tuple[slice, ...]) -> Values:
        steps = zip(block[:2], self.operand.strides, strict=False)
        batch = (part if stride else slice(0, 1) for part, stride in steps)
        return self.elements[(*batch, *block[2:])]  # type: ignore[no-any-return]


def dequantized(batches: Mapping[str, Batch], name: str, block: tuple[slice, ...]) -> Values:
    """A block of the factor `name`. If it has scales, they are applied in float32."""
    codes, scale = batches[name][block], batches[name].operand.scale
    if scale is None:
        return codes
    values = codes.astype(np.float32)
    if isinstance(scale.zero, Operand):
        values = values - _spread(batches[f"{name}_zero"], scale, block)
    elif scale.zero:
        values -= np.float32(scale.zero)
    return values * _spread(batches[f"{name}_scale"], scale, block)


def _spread(table: Batch, scale: Scale, block: tuple[slice, ...]) -> Values:
    """`table`'s entries, such that they broadcast against a `block` of its factor."""
    picks = [
        np.arange(part.start + shift, part.stop + shift) // side
        for part, shift, side in zip(block[2:], scale.shift, scale.block, strict=True)
    ]
    entries = table[(*block[:2], *(slice(pick[0], pick[-1] + 1) for pick in picks))].astype(np.float32)
    for axis, pick in enumerate(picks, 2):
        if entries.shape[axis] not in (1, len(pick)):
            entries = entries.take(pick - pick[0], axis)
    return entries


class _PackedMatrices:
    """4-bit codes in the private order, read by slices."""

    def __init__(self, address: int, operand: Operand) -> None:
        self._address, self._is_transposed = address, operand.strides[3] != 1
        self._operand = operand.transposed() if self._is_transposed else operand

    def __getitem__(self, index: tuple[slice, ...]) -> Values:
        operand = self._operand
        assert operand.scale
        *batch, rows, depth = (*index[:2], index[3], index[2]) if self._is_transposed else index
        top, left = rows.start + operand.scale.shift[0], depth.start + operand.scale.shift[1]
        height, width = rows.stop - rows.start, depth.stop - depth.start
        # The whole squares that the block touches.
        down, across, (outer, inner, pitch, _) = top % packing.ROWS, left % packing.DEPTH, operand.strides
        strips, squares = ceil_div(down + height, packing.ROWS), ceil_div(across + width, packing.DEPTH)
        first = batch[0].start * outer + batch[1].start * inner
        first += packing.position(top - down, left - across, pitch)
        counts = [part.stop - part.start for part in batch]
        shape = (*counts, strips, squares * packing.ROWS * packing.DEPTH // 2)
        strides = outer // 2, inner // 2, packing.ROWS * pitch // 2, 1
        packed = Region(self._address + first // 2, shape, strides, 1).as_array(np.int8)
        room = np.empty((*counts, strips * packing.ROWS, squares * packing.DEPTH), np.int8)
        codes: Values = packing.unpack(packed, room)[..., down : down + height, across : across + width]
        if operand.element.kind == "int":
            codes ^= 8
            codes -= 8
        return codes.swapaxes(2, 3) if self._is_transposed else codes

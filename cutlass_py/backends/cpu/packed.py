"""Matrices whose elements are narrower than a byte."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..memory import Region
from ..problem import Operand


class PackedMatrices:
    """A strided batch of sub-byte elements, low bits first, read and written by slices."""

    def __init__(self, address: int, shape: tuple[int, ...], operand: Operand) -> None:
        self._shape, self._operand = shape, operand
        low, high = Region(0, shape, operand.strides, operand.element.bits).bounds()
        self._first_bit = low % 8 - low
        self._bytes = Region(address + low // 8, [-(-high // 8) - low // 8], [1], 1).as_array(np.uint8)

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray[Any, Any]:
        element = self._operand.element
        byte, shift = self._locate(index)
        values = (self._bytes[byte] >> shift & (1 << element.bits) - 1).astype(np.int8)
        if element.kind == "int":
            values -= values >> (element.bits - 1) << element.bits
        return values.astype(element.dtype)  # type: ignore[no-any-return]

    def __setitem__(self, index: tuple[slice, ...], values: np.ndarray[Any, Any]) -> None:
        mask = np.uint8((1 << self._operand.element.bits) - 1)
        byte, shift = self._locate(index)
        # Unbuffered, since several elements share a byte.
        np.bitwise_and.at(self._bytes, byte, ~(mask << shift))
        np.bitwise_or.at(self._bytes, byte, (values.astype(np.int8).view(np.uint8) & mask) << shift)

    def _locate(self, index: tuple[slice, ...]) -> tuple[Any, Any]:
        axes = np.ix_(
            *(np.arange(*part.indices(extent)) for part, extent in zip(index, self._shape, strict=True))
        )
        offsets: Any = sum(axis * stride for axis, stride in zip(axes, self._operand.strides, strict=True))
        bits = self._first_bit + offsets * self._operand.element.bits
        return bits >> 3, (bits & 7).astype(np.uint8)

"""Reads and writes a whole tensor at once, through its layout."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np

from ...core.arrays import CPU, Values
from ...core.elements import ElementType, tfloat32_t, uint1b_t
from ...core.overloads import integer
from ...core.pointer import Pointer, as_pointer
from ...core.tensor_ref import TensorRef
from ...core.tensor_view import TensorView


class Cells:
    """Some elements of an array on the host. All are known to exist, so a write is never left half done."""

    def __init__(self, pointer: Pointer | None, offsets: Values, element: ElementType, name: str) -> None:
        if offsets.size:
            if pointer is None:
                raise ValueError(f"{name} is null")
            if pointer._memory.device != CPU:
                raise ValueError(f"{name} is on a GPU, but must be on the host; see HostTensor's sync_host")
        self.element, self.shape = element, offsets.shape
        self._pointer, self._offsets = pointer, offsets

    @classmethod
    def of(cls, tensor: Any, name: str, extent: Iterable[int] | None = None) -> Cells:
        """Those of a `TensorView`, or of any `TensorRef` within `extent`."""
        kind = TensorView if extent is None else TensorRef
        if not isinstance(tensor, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, not {type(tensor).__name__}")
        shape = tuple(tensor.extent() if extent is None else extent)
        coords: Any = np.indices(shape, sparse=True)
        offsets = np.broadcast_to(tensor.offset(coords), shape)
        return cls(tensor._pointer, offsets, tensor.Element, name)

    @classmethod
    def block(cls, ptr: Any, capacity: int) -> Cells:
        if (pointer := as_pointer(ptr, None, "ptr")) is None:
            raise ValueError("ptr is null")
        return cls(pointer, np.arange(integer(capacity, "capacity")), pointer.element, "ptr")

    def read(self) -> Values:
        if self._pointer is None or not self._offsets.size:
            return np.zeros(self.shape, self.element.dtype)
        values: Values = self._pointer[self._offsets]
        return (
            (values.view(np.uint32) & 0xFFFFE000).view(np.float32) if self.element is tfloat32_t else values
        )

    def write(self, values: Any, where: Any = True) -> None:
        """Set each, or those `where` it is true, to its own of `values` as `cast` converts that."""
        values, where = (np.broadcast_to(x, self.shape) for x in (cast(values, self.element), where))
        if self._pointer is not None:
            self._pointer[self._offsets[where]] = values[where]


def cast(values: Any, element: ElementType) -> Values:
    """C++'s ``Element(x)``: an integer truncates and wraps, and a narrow float goes by way of ``float``."""
    array: Values = np.asarray(values)
    if array.dtype == element.dtype and element is not tfloat32_t:
        return array
    if not np.can_cast(array.dtype, np.complex128 if element.kind == "complex" else np.float64):
        raise TypeError(f"{array.dtype} does not convert to {element}")
    with np.errstate(over="ignore", invalid="ignore"):
        if element.is_integer:
            array = array if array.dtype.kind in "iu" else array.astype(np.float64).astype(np.int64)
            array = array & 1 if element is uint1b_t else array
        elif element.bits < 32 or element is tfloat32_t:
            array = array.astype(np.float32)
            if element.bits == 8:
                most = float(ml_dtypes.finfo(element.dtype).max)
                array = np.clip(array, -most, most)
            elif element is tfloat32_t:  # Ties round away from zero.
                rounded = np.asarray(array.view(np.uint32) + np.uint32(0x1000) & np.uint32(0xFFFFE000))
                array = np.where(np.isfinite(array), rounded.view(np.float32), array)
        return np.asarray(array).astype(element.dtype)

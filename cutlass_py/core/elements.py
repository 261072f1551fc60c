"""Element types, under their C++ names."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class ElementType:
    """The type of a matrix element. Call it to make a scalar, or pass it to NumPy as a dtype."""

    name: str
    """Its name in this package."""
    short_name: str
    """Its name in kernel names and on the command line."""
    kind: Literal["float", "int", "uint", "complex"]
    """What its values are."""
    bits: int
    """The width of one element in memory."""
    dtype: np.dtype[Any]
    """The NumPy type that holds one value. Sub-byte types take a byte each here, but not in memory."""

    @property
    def is_integer(self) -> bool:
        """Whether it is a signed or unsigned integer."""
        return self.kind in ("int", "uint")

    @functools.cached_property
    def size(self) -> int:
        """Bytes of one value of `dtype`."""
        return self.dtype.itemsize

    def __call__(self, value: Any = 0) -> Any:
        return self.dtype.type(value)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


half_t = ElementType("half_t", "f16", "float", 16, np.dtype(np.float16))
bfloat16_t = ElementType("bfloat16_t", "bf16", "float", 16, np.dtype(ml_dtypes.bfloat16))
float32 = ElementType("float32", "f32", "float", 32, np.dtype(np.float32))
float64 = ElementType("float64", "f64", "float", 64, np.dtype(np.float64))
tfloat32_t = ElementType("tfloat32_t", "tf32", "float", 32, np.dtype(np.float32))
float_e4m3_t = ElementType("float_e4m3_t", "fe4m3", "float", 8, np.dtype(ml_dtypes.float8_e4m3fn))
float_e5m2_t = ElementType("float_e5m2_t", "fe5m2", "float", 8, np.dtype(ml_dtypes.float8_e5m2))
complex64 = ElementType("complex64", "cf32", "complex", 64, np.dtype(np.complex64))
complex128 = ElementType("complex128", "cf64", "complex", 128, np.dtype(np.complex128))
int4b_t = ElementType("int4b_t", "s4", "int", 4, np.dtype(ml_dtypes.int4))
int8_t = ElementType("int8_t", "s8", "int", 8, np.dtype(np.int8))
int16_t = ElementType("int16_t", "s16", "int", 16, np.dtype(np.int16))
int32_t = ElementType("int32_t", "s32", "int", 32, np.dtype(np.int32))
int64_t = ElementType("int64_t", "s64", "int", 64, np.dtype(np.int64))
uint1b_t = ElementType("uint1b_t", "b1", "uint", 1, np.dtype(np.bool_))
uint4b_t = ElementType("uint4b_t", "u4", "uint", 4, np.dtype(ml_dtypes.uint4))
uint8_t = ElementType("uint8_t", "u8", "uint", 8, np.dtype(np.uint8))
uint16_t = ElementType("uint16_t", "u16", "uint", 16, np.dtype(np.uint16))
uint32_t = ElementType("uint32_t", "u32", "uint", 32, np.dtype(np.uint32))
uint64_t = ElementType("uint64_t", "u64", "uint", 64, np.dtype(np.uint64))

ELEMENT_TYPES = tuple(value for value in globals().values() if isinstance(value, ElementType))

# tf32 is stored as float32, so that dtype must map to float32 and not to tfloat32_t.
_BY_DTYPE_NAME = {element.dtype.name: element for element in ELEMENT_TYPES if element is not tfloat32_t}


def element_type(value: object) -> ElementType:
    """The element type that `value` stands for: itself, or a NumPy, ml_dtypes or PyTorch dtype."""
    if isinstance(value, ElementType):
        return value
    name = None
    if type(value).__module__ == "torch":
        name = str(value).removeprefix("torch.")
    elif isinstance(value, np.dtype | str | type) or hasattr(value, "dtype"):
        try:
            name = np.dtype(value).name
        except (TypeError, ValueError):
            name = None
    if name not in _BY_DTYPE_NAME:
        raise TypeError(f"{value!r} is not a supported element type")
    return _BY_DTYPE_NAME[name]

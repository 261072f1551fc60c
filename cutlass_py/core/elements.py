"""Element types, under their C++ names."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Literal, overload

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


@dataclass(frozen=True, eq=False, repr=False, init=False)
class HalfType(ElementType):
    """The 16-bit float of IEEE 754. Call it to make a scalar, which is NumPy's, or pass it as a dtype."""

    def bitcast(self, x: Any) -> Any:
        """The half whose 16 bits are the integer `x`, or those of an array of integers."""
        bits = np.asarray(x)
        if bits.dtype.kind not in "iu":
            raise TypeError(f"x must be an integer, not {x!r}")
        if (bits != bits.astype(np.uint16)).any():
            raise OverflowError(f"x must be from 0 to 0xffff, but is {x}")
        return bits.astype(np.uint16).view(self.dtype)[()]

    @overload
    def convert(self, flt: Any) -> Any: ...
    @overload
    def convert(self, n: Any) -> Any: ...
    @overload
    def convert(self, x: Any) -> Any: ...
    def convert(self, *args: Any, **kwargs: Any) -> Any:
        """A half as a ``float32``, and any other real number as the nearest half. It takes arrays too."""
        given = [*args, *(kwargs.pop(name) for name in ("flt", "n", "x") if name in kwargs)]
        if kwargs or len(given) != 1 or not np.can_cast(np.asarray(given[0]).dtype, np.float64):
            raise TypeError("convert takes one real number, or an array of them: flt, n or x")
        values = np.asarray(given[0])
        with np.errstate(over="ignore"):
            return values.astype(np.float32 if values.dtype == self.dtype else self.dtype)[()]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class SubbyteType(ElementType):
    """An integer type narrower than a byte. Call it to make a scalar, or pass it to NumPy as a dtype."""

    @property
    def kBits(self) -> int:
        """The width of a value."""
        return self.bits

    @property
    def kSigned(self) -> bool:
        """Whether the top bit is a sign, in two's complement."""
        return self.kind == "int"

    @property
    def T(self) -> ElementType:
        """The 32-bit type that a value widens to."""
        return int32_t if self.kSigned else uint32_t

    @property
    def Storage(self) -> ElementType:
        """The byte that holds a lone value."""
        return uint8_t

    @property
    def kMask(self) -> int:
        """The bits of that byte which the value takes."""
        return (1 << self.bits) - 1


half_t = HalfType("half_t", "f16", "float", 16, np.dtype(np.float16))
bfloat16_t = ElementType("bfloat16_t", "bf16", "float", 16, np.dtype(ml_dtypes.bfloat16))
float32 = ElementType("float32", "f32", "float", 32, np.dtype(np.float32))
float64 = ElementType("float64", "f64", "float", 64, np.dtype(np.float64))
tfloat32_t = ElementType("tfloat32_t", "tf32", "float", 32, np.dtype(np.float32))
float_e4m3_t = ElementType("float_e4m3_t", "fe4m3", "float", 8, np.dtype(ml_dtypes.float8_e4m3fn))
float_e5m2_t = ElementType("float_e5m2_t", "fe5m2", "float", 8, np.dtype(ml_dtypes.float8_e5m2))
complex64 = ElementType("complex64", "cf32", "complex", 64, np.dtype(np.complex64))
complex128 = ElementType("complex128", "cf64", "complex", 128, np.dtype(np.complex128))
int4b_t = SubbyteType("int4b_t", "s4", "int", 4, np.dtype(ml_dtypes.int4))
int8_t = ElementType("int8_t", "s8", "int", 8, np.dtype(np.int8))
int16_t = ElementType("int16_t", "s16", "int", 16, np.dtype(np.int16))
int32_t = ElementType("int32_t", "s32", "int", 32, np.dtype(np.int32))
int64_t = ElementType("int64_t", "s64", "int", 64, np.dtype(np.int64))
uint1b_t = SubbyteType("uint1b_t", "b1", "uint", 1, np.dtype(np.bool_))
uint4b_t = SubbyteType("uint4b_t", "u4", "uint", 4, np.dtype(ml_dtypes.uint4))
uint8_t = ElementType("uint8_t", "u8", "uint", 8, np.dtype(np.uint8))
uint16_t = ElementType("uint16_t", "u16", "uint", 16, np.dtype(np.uint16))
uint32_t = ElementType("uint32_t", "u32", "uint", 32, np.dtype(np.uint32))
uint64_t = ElementType("uint64_t", "u64", "uint", 64, np.dtype(np.uint64))

ELEMENT_TYPES = tuple(value for value in globals().values() if isinstance(value, ElementType))

# tf32 is stored as float32, so that dtype must map to float32 and not to tfloat32_t.
_BY_DTYPE_NAME = {element.dtype.name: element for element in ELEMENT_TYPES if element is not tfloat32_t}


def integer_subbyte(Bits: int, Signed: bool = True) -> SubbyteType:
    """The integer type of `Bits` bits: ``int4b_t``, ``uint4b_t`` or ``uint1b_t``."""
    for element in (int4b_t, uint4b_t, uint1b_t):
        if (element.kBits, element.kSigned) == (Bits, Signed):
            return element
    raise ValueError(f"a sub-byte integer has 4 bits, or 1 and no sign, but Bits = {Bits}, Signed = {Signed}")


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

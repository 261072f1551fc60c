"""The few array operations that NumPy, CuPy and PyTorch spell differently. ``torch.compile`` traces them."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np

from ...core.arrays import library_of
from ...core.elements import ELEMENT_TYPES, ElementType

_NAMES = {element.name: element.dtype.name for element in ELEMENT_TYPES}


def type_name(dtype: Any) -> str:
    """NumPy's name for a type of this package's, NumPy's or PyTorch's."""
    if isinstance(dtype, ElementType):
        return _NAMES[dtype.name]
    if isinstance(dtype, getattr(sys.modules.get("torch"), "dtype", ())):
        return str(dtype).removeprefix("torch.")
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        raise TypeError(f"dtype must be an element type, not {dtype!r}") from None


def beside(array: Any) -> Any:
    """A context in which new arrays are on `array`'s device. CuPy would put them on its current one."""
    return array.device if library_of(array) == "cupy" else contextlib.nullcontext()


def is_lazy(array: Any) -> bool:
    """Whether it is a tensor that is conjugated or negated only as PyTorch reads it."""
    return library_of(array) == "torch" and bool(array.is_conj() or array.is_neg())


def resolved(array: Any) -> Any:
    """`array`, or if it `is_lazy`, a copy that holds its values."""
    return array.resolve_conj().resolve_neg() if is_lazy(array) else array


def zeros(like: Any, shape: tuple[int, ...]) -> Any:
    """A packed array of `like`'s library and type."""
    if (library := library_of(like)) == "torch":
        return like.new_zeros(shape)
    return sys.modules[str(library)].zeros(shape, like.dtype)


def converted(array: Any, dtype: str) -> Any:
    if library_of(array) == "torch":
        return array.to(getattr(sys.modules["torch"], dtype))
    return array.astype(dtype, copy=False)


def decoded(codes: Any, dtype: str) -> Any:
    """`codes` of `dtype`, as float32. CuPy has no fp8, so holds those as their bits."""
    if library_of(codes) == "cupy" and dtype.startswith("float8"):
        numbers = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
        return sys.modules["cupy"].asarray(numbers)[codes]
    return converted(codes, "float32")


def repeated(array: Any, count: int, axis: int) -> Any:
    """With each element `count` times in a row along `axis`."""
    return (array.repeat_interleave if library_of(array) == "torch" else array.repeat)(count, axis)

"""Reads a DLPack capsule. NumPy's reader lacks bfloat16 and fp8, and CuPy's fp8 and the read-only flag."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from ...core.elements import ElementType, element_type

HOST, CUDA, PINNED, MANAGED = 1, 2, 3, 13
"""Values of ``DLDeviceType``."""

_VERSION = 1, 1
_READ_ONLY, _IS_COPIED = 1, 2
_TYPE_NAMES = {
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    5: "complex{}",
    6: "bool",
    10: "float8_e4m3fn",
    12: "float8_e5m2",
}


class _Tensor(ctypes.Structure):
    """``DLTensor``, with which a ``DLManagedTensor`` starts."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    """``DLManagedTensorVersioned``."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exported(NamedTuple):
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In elements; None if it is packed."""
    element: ElementType
    writable: bool
    capsule: object
    """It is never marked as used, so it releases the memory when it is dropped."""


def export(array: Any, stream: int | None) -> Exported:
    """The memory of `array`, whose pending writes come before any work put on `stream` from now on."""
    # The protocol forbids 0, and calls the legacy default stream 1.
    options = {} if stream is None else {"stream": stream or 1}
    try:
        capsule = array.__dlpack__(**options, max_version=_VERSION, copy=False)
    except TypeError:  # A producer from before version 1.
        capsule = array.__dlpack__(**options)

    name = _name_of(capsule)
    if name == b"dltensor_versioned":
        managed = _Versioned.from_address(_pointer_of(capsule, name))
        if managed.version[0] != _VERSION[0]:
            raise BufferError(f"it has DLPack version {managed.version[0]}, but only 0 and 1 are known")
        tensor, writable = managed.tensor, not managed.flags & (_READ_ONLY | _IS_COPIED)
    elif name == b"dltensor":
        # It cannot say whether it may be written, so as in NumPy it may not.
        tensor, writable = _Tensor.from_address(_pointer_of(capsule, name)), False
    else:
        raise BufferError(f"it gave a capsule named {name!r}")

    if tensor.code not in _TYPE_NAMES or tensor.lanes != 1 or tensor.bits < 8:
        raise TypeError(
            f"its type has DLPack code {tensor.code}, {tensor.bits} bits and {tensor.lanes} lanes"
        )
    element = element_type(_TYPE_NAMES[tensor.code].format(tensor.bits))
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else None
    return Exported(tensor.data + tensor.byte_offset, shape, strides, element, writable, capsule)

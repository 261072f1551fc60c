"""Where an array's elements lie, whichever library owns it. Imports none of them but NumPy."""

from __future__ import annotations

import functools
import math
import operator
import sys
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np

from .elements import ElementType, element_type

CPU = -1
"""The device number of host memory. GPUs have their CUDA ordinals."""

LibraryName = Literal["numpy", "cupy", "torch"]
Values = np.ndarray[Any, Any]


class NotPlainError(ValueError):
    """A tensor's values are not simply those in its memory, so only PyTorch's dispatcher can read it."""


class View(NamedTuple):
    """An array's memory. It stays valid for as long as `array` lives."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""
    element: ElementType
    device: int
    writable: bool
    library: LibraryName
    array: Any


def device_name(device: int) -> str:
    return "the CPU" if device == CPU else f"GPU {device}"


def library_of(array: object) -> LibraryName | None:
    """The library that `array` belongs to, or None if it is not an array."""
    if isinstance(array, np.ndarray):
        return "numpy"
    # A library that nobody imported cannot have made the array.
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return "torch"
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return "cupy"
    return None


def is_foreign(array: object) -> bool:
    """Whether `array` is of another library, which lends its memory by DLPack or the CUDA Array Interface."""
    if array is None or library_of(array):
        return False
    return hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__")


def is_array(value: object) -> bool:
    return library_of(value) is not None or is_foreign(value)


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def view(array: Any, name: str) -> View:
    """Describe `array`, which errors call `name`. Nothing is copied."""
    library = library_of(array)
    if library is None:
        if isinstance(array, View):
            return array
        found = f"a {array.dtype} scalar" if isinstance(array, np.generic) else type(array).__name__
        raise TypeError(f"{name} must be a NumPy, CuPy or PyTorch array, not {found}")
    if library == "torch" and defines_functions_only(type(array)):
        # Most such classes only carry labels, so their memory is right.
        warnings.warn(_may_not_hold_values(array, name), stacklevel=2)
        array = without_subclass(array)
    element = element_of(array, name)
    if library == "torch":
        # Under `torch.jit.trace` the sizes are tensors.
        device, shape = _tensor_device(array, name), tuple(map(int, array.shape))
        return View(array.data_ptr(), shape, array.stride(), element, device, True, library, array)

    if not has_whole_elements(array):
        raise ValueError(
            f"{name} must have native byte order and strides of whole elements, "
            f"but has type {array.dtype.str} and strides of {array.strides} bytes"
        )
    strides = tuple(stride // element.size for stride in array.strides)
    if library == "cupy":
        return View(array.data.ptr, array.shape, strides, element, array.device.id, True, library, array)
    check_unmasked(array, name)
    return View(array.ctypes.data, array.shape, strides, element, CPU, array.flags.writeable, library, array)


def element_of(array: Any, name: str) -> ElementType:
    try:
        return _element_of(array.dtype)
    except TypeError:
        raise TypeError(f"{name} has the unsupported type {array.dtype}") from None


def mark_written(memory: View) -> None:
    """So that autograd notices if a tensor which it saved is overwritten."""
    if memory.library == "torch":
        sys.modules["torch"].autograd.graph.increment_version(memory.array)


def has_whole_elements(array: Any) -> bool:
    """Whether a NumPy or CuPy array can be addressed by element; a field of a record array may not be."""
    size = array.itemsize
    steps = zip(array.shape, array.strides, strict=True)
    return bool(array.dtype.isnative) and all(extent <= 1 or stride % size == 0 for extent, stride in steps)


def check_unmasked(array: Any, name: str) -> None:
    if isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored; pass {name}.filled(...)")


def check_no_gradient(tensor: Any, name: str) -> None:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} requires a gradient, which this call would not record; "
            f"pass {name}.detach(), or call under torch.no_grad()"
        )


def defines_operators(kind: Any) -> bool:
    """Whether a subclass of ``torch.Tensor`` has its own ``__torch_dispatch__`` or ``__torch_function__``."""
    torch = sys.modules["torch"]
    function = getattr(kind.__torch_function__, "__func__", kind.__torch_function__)
    usual = torch.Tensor.__torch_function__.__func__, torch.nn.Parameter.__torch_function__
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or function not in usual


def defines_functions_only(kind: Any) -> bool:
    """Whether `kind` is a class of tensors with its own ``__torch_function__``, but plain below that."""
    plain: Any = getattr(sys.modules.get("torch"), "Tensor", ())
    if kind is plain or not issubclass(kind, plain):
        return False
    return kind.__torch_dispatch__ is plain.__torch_dispatch__ and defines_operators(kind)


def without_subclass(tensor: Any) -> Any:
    plain = sys.modules["torch"].Tensor
    return plain.as_subclass(tensor, plain)


def check_memory(tensor: Any, name: str) -> None:
    """There must be storage behind every element. A view of none has its offset for an address."""
    try:
        address, offset, size = tensor.data_ptr(), tensor.storage_offset(), tensor.itemsize
        strides = tensor.stride()
        last = offset + sum(map(operator.mul, tensor.shape, strides)) - sum(strides)
        is_stored = address != offset * size and last * size < tensor.untyped_storage().nbytes()
    except RuntimeError:  # The wrappers of `torch.func` have no storage to ask.
        raise NotPlainError(f"{name} has no memory of its own, as under a transform of torch.func") from None
    if not is_stored and tensor.numel():
        raise NotPlainError(f"{name} is a {type(tensor).__name__} that has no memory of its own")


_element_of = functools.cache(element_type)


def _may_not_hold_values(tensor: Any, name: str) -> str:
    return (
        f"{name} is a {type(tensor).__name__}, which defines its own operators, so the memory that this call "
        f"reads may not hold its values; if it does, pass {name}.as_subclass(torch.Tensor), and if not, "
        f"call matmul without an epilogue function"
    )


def _tensor_device(tensor: Any, name: str) -> int:
    torch = sys.modules["torch"]
    check_no_gradient(tensor, name)
    if defines_operators(type(tensor)):
        raise NotPlainError(_may_not_hold_values(tensor, name))
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one")
    if tensor.is_conj() or tensor.is_neg():
        raise NotPlainError(
            f"{name} is a lazily conjugated or negated view; pass {name}.resolve_conj().resolve_neg()"
        )
    if not (tensor.is_cuda or tensor.is_cpu):
        error = NotPlainError if tensor.is_meta else ValueError
        raise error(f"{name} is on the device {tensor.device}, but only the CPU and CUDA are supported")
    check_memory(tensor, name)
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(f"{name} has a tangent, which this call would drop; pass {name}.detach()")
    return int(tensor.get_device())

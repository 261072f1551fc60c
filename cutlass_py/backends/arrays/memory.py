"""Whether strided arrays share memory. Only addresses are used, so the arrays may be on any device."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from .torch_internals import has_loaded_compiler

_Arguments = ParamSpec("_Arguments")

# Exact overlap is NP-hard. Real layouts take a few steps; one that takes more counts as overlapping.
_MAX_WORK = 100_000


class Region(NamedTuple):
    """The elements at ``address + size * dot(index, strides)``."""

    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    size: int
    """Bytes of one element."""

    def bounds(self) -> tuple[int, int]:
        """The address of the lowest byte, and of the one after the highest."""
        if 0 in self.shape:
            return self.address, self.address
        low = high = 0
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        return self.address + low * self.size, self.address + (high + 1) * self.size

    def as_array(self, dtype: Any = None) -> np.ndarray[Any, Any]:
        """A NumPy view of the region, whose elements may be touched only if it is host memory."""
        interface = {
            "version": 3,
            # NumPy refuses a null address, which an empty array may have.
            "data": (self.address or self.size, False),
            "shape": tuple(self.shape),
            "strides": tuple(stride * self.size for stride in self.strides),
            "typestr": f"|V{self.size}",
        }
        array = np.asarray(SimpleNamespace(__array_interface__=interface))
        return array if dtype is None else array.view(dtype)


def _uncompiled(function: Callable[_Arguments, bool]) -> Callable[_Arguments, bool]:
    """``torch.compile`` reads the NumPy arrays that it meets, and these may have no host memory."""
    hidden = functools.cache(lambda: sys.modules["torch"].compiler.disable(function))

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> bool:
        may_be_compiling = "torch" in sys.modules and has_loaded_compiler(sys.modules["torch"])
        return (hidden() if may_be_compiling else function)(*arguments, **options)

    return call


@_uncompiled
def clobbers(output: Region, read: Region, is_source: bool) -> bool:
    """Whether writing `output` may change an element of `read` before it is read.

    An epilogue reads each element of a source just before it writes the same one, so a source may be the
    output itself. To be seen as that, both must have zero strides on their axes of extent 1.
    """
    return not (is_source and read == output) and _share_memory(output.as_array(), read.as_array())


@_uncompiled
def overlaps_itself(region: Region) -> bool:
    """Whether two of its indices name one element."""
    array = region.as_array()
    # Two such indices first differ on some axis, and shifting both puts one of them at 0 there.
    while array.ndim and array.size:
        if _share_memory(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def _share_memory(first: np.ndarray[Any, Any], second: np.ndarray[Any, Any]) -> bool:
    try:
        return bool(np.shares_memory(first, second, max_work=_MAX_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True

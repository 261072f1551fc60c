"""``cutlass::transform::thread``: rearranging the elements that one thread holds."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ..core.elements import element_type, int8_t
from ..core.instantiation import at_least, of_kind
from ..core.shapes import Array
from ..core.template import Object, TypeValue, static_assert
from ..core.threads import fragment
from ..layout import PitchLinearShape

__all__ = ["Transpose"]


class _Transpose(Object):
    _type: ClassVar[Transpose]

    def transform(self, dst: Any, src: Any) -> None:
        """Fill `dst` with the blocks of `src`, each transposed. They may be the same array."""
        kind, threads = self._type.Fragment, np.shape(src)[:-1][:1]
        source, target = fragment(src, kind, threads, "src"), fragment(dst, kind, threads, "dst", writes=True)
        target[...] = source.reshape(-1, 4, 4).swapaxes(1, 2).reshape(source.shape)


class Transpose(TypeValue[_Transpose]):
    """Transposes each 4 x 4 block of bytes in a fragment.

    A block is 4 registers. Afterwards register i holds byte i of each, which is how ``dp4a`` wants an operand
    that was loaded across K.

    Args:
        ElementCount: Elements in the fragment, a multiple of 16.
        TransposeShape: A block. Only ``PitchLinearShape(4, 4)`` is defined.
        Element: The element type. Only `int8_t` is defined.
    """

    _object = _Transpose

    def __init__(self, ElementCount: int, TransposeShape: PitchLinearShape, Element: Any) -> None:
        (count,), element = at_least(1, ElementCount=ElementCount), element_type(Element)
        block = of_kind(TransposeShape, PitchLinearShape, "TransposeShape")
        static_assert(block == PitchLinearShape(4, 4), "TransposeShape must be 4 x 4", TransposeShape=block)
        static_assert(element == int8_t, "Element must be int8_t", Element=element)
        static_assert(count % 16 == 0, "ElementCount must be a multiple of 16", ElementCount=count)
        self._arguments = count, block, element
        self.kElementCount = count
        """Elements in a fragment."""
        self.TransposeShape = block
        """The block that is transposed."""
        self.Element = element
        """The type of an element."""
        self.Fragment = Array(element, count)
        """One thread's blocks, one after another."""

"""A thread's registers in CUTLASS 1.x, and the transformer that copies them."""

from __future__ import annotations

import math
from typing import Any, ClassVar, overload

import numpy as np

from ...backends import twins
from ...core.instantiation import at_least, of_kind, whole_element
from ...core.overloads import bind, integer
from ...core.template import Object, TypeValue


class Fragment(TypeValue[Any]):
    """The type of the scalars that one thread holds in registers.

    One Python call acts for a whole block, so a fragment is an array of shape ``(threads, kElements)``.
    """

    _namespace = ""

    def __init__(self, Element: Any, kElements: int) -> None:
        element, (count,) = whole_element(Element, "Element"), at_least(1, kElements=kElements)
        self._arguments = element, count
        self.Element = element
        """The type of each scalar."""
        self.kElements = count
        """Scalars that one thread holds."""

    def __call__(self, threads: int | None = None) -> np.ndarray[Any, Any]:
        """Zeros, with a row for each of `threads`; or one thread's, with no such axis."""
        return np.zeros(
            (self.kElements,) if threads is None else (threads, self.kElements), self.Element.dtype
        )


class _Copy(Object):
    _type: ClassVar[Copy]

    def __init__(self) -> None:
        """Make a transformer. It has no state."""

    @overload
    def transform(self, src: Any, dst: Any) -> None: ...
    @overload
    def transform(self, src: Any, offset: int, dst: Any) -> None: ...
    def transform(self, *args: Any, **kwargs: Any) -> None:
        """Copy `src` into `dst`, for one thread or for each row of threads.

        With `offset`, `src` may be longer than a fragment, and the copy starts at that scalar. That is
        how the epilogue picks one pass's share out of all the accumulators.
        """
        given = bind("transform", (["src", "dst"], ["src", "offset", "dst"]), args, kwargs)
        fragment, offset = self._type.OutputFragment, integer(given.get("offset", 0), "offset")
        src = twins.registers(given["src"], "src", fragment.Element, None, writes=False)
        *threads, length = src.shape
        dst = twins.registers(
            given["dst"], "dst", fragment.Element, (*threads, fragment.kElements), writes=True
        )
        if "offset" not in given and length != fragment.kElements:
            raise ValueError(
                f"without an offset, src must have {fragment.kElements} scalars a thread, not {length}"
            )
        if not 0 <= offset <= length - fragment.kElements:
            raise IndexError(
                f"{fragment.kElements} scalars from offset {offset} are not all among src's {length}"
            )

        if memory := twins.gpu_memory(self, src=src, dst=dst):
            types, arguments = (
                (self._type, Fragment(fragment.Element, length)),
                (src.address, offset, dst.address),
            )
            twins.launch(memory, "Transform", types, arguments, blocks=math.prod(threads))
        else:
            twins.values(dst)[...] = twins.values(src)[..., offset : offset + fragment.kElements]


class Copy(TypeValue[_Copy]):
    """The transformer that changes nothing.

    The epilogue passes each fragment through a transformer on its way between memory and the functor, so
    that other GEMMs can convert or rearrange it there. With one type throughout, this one serves.
    """

    _namespace, _object = "", _Copy

    def __init__(self, Fragment: _Fragment) -> None:
        self._arguments = (of_kind(Fragment, _Fragment, "Fragment"),)
        self.InputFragment = Fragment
        """The registers that it reads."""
        self.OutputFragment = Fragment
        """The registers that it writes: the same type."""


_Fragment = Fragment

"""The one way from a recipe and its arrays to a result, for `matmul`, plans and PyTorch's operator."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..backends.arrays.identity import Recognizer, identify, recognizer
from ..backends.arrays.libraries import check_unwatched
from ..backends.foreign import Loan
from ..core.arrays import has_whole_elements, is_foreign
from ._call import Call
from ._copies import native_copy
from ._options import Options
from ._recipe import Recipe, bind
from ._rows import holds_at_any_rows, without_rows
from ._scalars import Scalar

MAX_CACHED_CALLS = 8192

_Entry = TypeVar("_Entry")


class Calls:
    """Checked and planned calls, kept under their arrays' layouts."""

    takes_irregular_arrays = True
    """Whether byte-swapped NumPy arrays, and fields of record arrays, are served by way of copies."""
    takes_any_rows = True
    """Whether a call may be derived from one that has another number of rows."""

    def __init__(self) -> None:
        self.known: dict[Hashable, Call] = {}
        self.latest: dict[Hashable, tuple[Recognizer, Call]] = {}
        """For each `key` given to `run`, the last call on PyTorch tensors, and a quick test for a repeat."""
        self._by_rows: dict[Hashable, Call] = {}
        """Calls to derive others from, under their layouts `without_rows`."""

    def run(
        self,
        recipe: Recipe,
        scalars: Sequence[Scalar],
        arrays: tuple[Any, ...],
        out: Any,
        stream: Any,
        key: Hashable = None,
    ) -> Any:
        """`arrays` end with `out`, if it is given."""
        layouts, addresses = identify(arrays)
        call = self.known.get((recipe, layouts))
        if call is None:
            rowless = without_rows(recipe, layouts, out is not None)
            if like := self._by_rows.get((recipe, rowless)):
                call, key = like.with_rows_of(arrays), None  # It may never come again, so no quick test yet.
            elif self.takes_irregular_arrays and any(map(_is_irregular, arrays)):
                return self._run_on_copies(recipe, scalars, arrays, out, stream)
            elif any(map(is_foreign, arrays)):
                loan = Loan(arrays, recipe.arguments, out, stream)
                return loan.settle(self.run(recipe, scalars, loan.arrays, loan.out, stream))
            else:
                call = self.make(recipe, arrays, out)
                if rowless and self.takes_any_rows and holds_at_any_rows(recipe, call.inputs, call.out):
                    _remember(self._by_rows, (recipe, rowless), call)
            _remember(self.known, (recipe, layouts), call)
        if call.is_hidden:
            for i, name in call.tensors.items():
                check_unwatched(arrays[i], name)
        elif key and (recognize := recognizer(arrays, addresses)):
            _remember(self.latest, key, (recognize, call))
        return call.run(addresses, out, scalars, stream, arrays)

    def make(self, recipe: Recipe, arrays: tuple[Any, ...], out: Any) -> Call:
        return Call.of_arrays(recipe, arrays, out)

    def clear(self) -> None:
        """Choose kernels afresh from now on."""
        self.known.clear()
        self.latest.clear()
        self._by_rows.clear()

    def _run_on_copies(
        self, recipe: Recipe, scalars: Sequence[Scalar], arrays: tuple[Any, ...], out: Any, stream: Any
    ) -> Any:
        copies = tuple(native_copy(x) if _is_irregular(x) else x for x in arrays)
        if not _is_irregular(out):
            return self.run(recipe, scalars, copies, out, stream)
        copies[-1].flags.writeable = out.flags.writeable
        out[...] = self.run(recipe, scalars, copies, copies[-1], stream)
        return out


CALLS = Calls()
"""`matmul`'s. Each plan has its own."""


def run(a: Any, b: Any, options: Options) -> Any:
    """`matmul`, unseen by PyTorch."""
    return CALLS.run(*bind(a, b, options), options.out, options.stream)


def _remember(cache: dict[Hashable, _Entry], key: Hashable, entry: _Entry) -> None:
    if len(cache) >= MAX_CACHED_CALLS:
        for oldest in list(cache)[: MAX_CACHED_CALLS // 4]:
            cache.pop(oldest, None)
    cache[key] = entry


def _is_irregular(array: Any) -> bool:
    return isinstance(array, np.ndarray) and not has_whole_elements(array)

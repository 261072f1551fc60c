"""Gives a module one of our classes as well as its own, so that it stays an instance of what it was."""

from __future__ import annotations

import functools
from typing import Any

from torch import nn


def extend(module: nn.Module, ours: type) -> None:
    """Put the methods of `ours` before `module`'s own."""
    if not isinstance(module, ours):
        kind = type(module)
        module.__class__ = ours if issubclass(ours, kind) else joined(ours, *parts_of(kind))


def parts_of(kind: type) -> tuple[type, ...]:
    """What `joined` makes `kind` from. Unlike `kind`, they can be pickled."""
    return tuple(vars(kind).get("_parts", [kind]))


@functools.cache
def joined(*parts: Any) -> Any:
    """One class with the methods of `parts`, of which the first prevails."""
    if len(parts) == 1:
        return parts[0]

    def reduce(self: nn.Module, protocol: int) -> Any:
        """Pickle finds a class by its name, which this one shares with the last of its parts."""
        return _blank, parts, self.__getstate__()

    members = {"_parts": parts, "__init__": parts[-1].__init__, "__reduce_ex__": reduce}
    return type(parts[-1].__name__, parts, members)


def _blank(*parts: type) -> object:
    """Pickles name this function."""
    return object.__new__(joined(*parts))

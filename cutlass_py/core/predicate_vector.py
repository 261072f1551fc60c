"""A thread's flags that say which of its accesses are in bounds."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self, overload

from .elements import uint32_t
from .instantiation import at_least
from .integers import ceil_div
from .overloads import bind, integer
from .struct import NestedType
from .template import Object, TypeValue, static_assert


class Predicates(Object):
    _type: ClassVar[PredicateVector]
    _bits: int
    """Bit `i` is predicate `i`."""

    def __init__(self, value: bool = True) -> None:
        """Every predicate is `value`."""
        self._bits = (1 << self._type.kPredicates) - 1 if value else 0

    def fill(self, value: bool = True) -> None:
        """Set every predicate to `value`."""
        Predicates.__init__(self, value)

    def clear(self) -> None:
        """Make every predicate false."""
        self.fill(False)

    def enable(self) -> None:
        """Make every predicate true."""
        self.fill(True)

    def __getitem__(self, idx: int) -> bool:
        """Predicate number `idx`, as `at` gives it."""
        return self.at(idx)

    def at(self, idx: int) -> bool:
        """Predicate number `idx`."""
        return bool(self._bits & self._bit(idx))

    def set(self, idx: int, value: bool = True) -> None:
        """Set predicate number `idx` to `value`."""
        self._bits = self._bits | self._bit(idx) if value else self._bits & ~self._bit(idx)

    def __iand__(self, predicates: Predicates) -> Self:
        """Keep a predicate true only if its match is too."""
        self._bits &= self._type._checked(predicates, "the other vector")._bits
        return self

    def __ior__(self, predicates: Predicates) -> Self:
        """Make a predicate true if its match is."""
        self._bits |= self._type._checked(predicates, "the other vector")._bits
        return self

    def is_zero(self) -> bool:
        """Whether every predicate is false."""
        return not self._bits

    def begin(self) -> Cursor:
        """An iterator at the first predicate."""
        return self._type.Iterator(self)

    def end(self) -> Cursor:
        """An iterator one past the last predicate."""
        return self._type.Iterator(self, self._type.kPredicates)

    def const_begin(self) -> ConstCursor:
        """`begin`, for reading only."""
        return self._type.ConstIterator(self)

    def const_end(self) -> ConstCursor:
        """`end`, for reading only."""
        return self._type.ConstIterator(self, self._type.kPredicates)

    def __repr__(self) -> str:
        return f"<{self._type}: {''.join('01'[self.at(idx)] for idx in range(self._type.kPredicates))}>"

    def _bit(self, idx: int) -> int:
        if not 0 <= integer(idx, "idx") < self._type.kPredicates:
            raise IndexError(f"idx is {idx}, but there are {self._type.kPredicates} predicates")
        return 1 << int(idx)


class ConstCursor(Object):
    _vector: Predicates
    _index: int

    @overload
    def __init__(self, it: ConstCursor) -> None: ...
    @overload
    def __init__(self, vec: Predicates, start: int = 0) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """A copy of the iterator `it`, or an iterator at predicate `start` of `vec`."""
        first, *start = bind("the iterator", (["vec"], ["it"], ["vec", "start"]), args, kwargs).values()
        if isinstance(first, self._type) and not start:
            vars(self).update(vars(first))
        else:
            self._vector = self._type._owner._checked(first, "vec")
            self._index = integer(start[0], "start") if start else 0

    def increment(self) -> Self:
        """Move to the next predicate."""
        return self.__iadd__(1)

    def decrement(self) -> Self:
        """Move to the previous predicate."""
        return self.__isub__(1)

    def __iadd__(self, offset: int) -> Self:
        """Move `offset` predicates on."""
        self._index += integer(offset, "offset")
        return self

    def __isub__(self, offset: int) -> Self:
        """Move `offset` predicates back."""
        self._index -= integer(offset, "offset")
        return self

    def __add__(self, offset: int) -> Self:
        """An iterator `offset` predicates further on."""
        return copy.copy(self).__iadd__(offset)

    def __sub__(self, offset: int) -> Self:
        """An iterator `offset` predicates further back."""
        return copy.copy(self).__isub__(offset)

    def __eq__(self, it: object) -> bool:
        """Whether both are at the same position, even if in different vectors."""
        return self._index == it._index if isinstance(it, ConstCursor) else NotImplemented

    def __ne__(self, it: object) -> bool:
        """Whether they are at different positions."""
        return self._index != it._index if isinstance(it, ConstCursor) else NotImplemented

    def get(self) -> bool:
        """The predicate that it is at."""
        return self._vector.at(self._index)

    def at(self) -> bool:
        """The same as `get`."""
        return self.get()


class Cursor(ConstCursor):
    def set(self, value: bool = True) -> None:
        """Set the predicate that it is at to `value`."""
        self._vector.set(self._index, value)


class AlwaysTrue(Object):
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, it: Cursor) -> None: ...
    @overload
    def __init__(self, vec: Predicates) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """It ignores the iterator or vector that it stands in for."""
        bind("TrivialIterator", ([], ["it"], ["vec"]), args, kwargs)

    def increment(self) -> Self:
        """Do nothing."""
        return self

    def get(self) -> bool:
        """True."""
        return True


class Iterator(NestedType[Cursor]):
    """Reads and writes a vector's predicates in turn."""

    _object = Cursor


class ConstIterator(NestedType[ConstCursor]):
    """Reads a vector's predicates in turn."""

    _object = ConstCursor


class TrivialIterator(NestedType[AlwaysTrue]):
    """Stands in for an iterator where no access needs a guard: every predicate is true."""

    _object = AlwaysTrue


class PredicateVector(TypeValue[Predicates]):
    """One thread's true-or-false flags, which a GPU packs into registers. Each guards an access to memory.

    Args:
        kPredicates: How many there are.
        kPredicatesPerByte: How many share a byte. A GPU moves four at once to its predicate registers.
        kPredicateStart: The first bit of each byte that is used.
    """

    _object = Predicates

    def __init__(self, kPredicates: int, kPredicatesPerByte: int = 4, kPredicateStart: int = 0) -> None:
        count, per_byte = at_least(1, kPredicates=kPredicates, kPredicatesPerByte=kPredicatesPerByte)
        (start,) = at_least(0, kPredicateStart=kPredicateStart)
        rule = "a byte's predicates must fit in its 8 bits"
        static_assert(start + per_byte <= 8, rule, kPredicatesPerByte=per_byte, kPredicateStart=start)
        self._arguments = count, per_byte, start
        self.kPredicates = count
        """How many predicates there are."""
        self.kPredicatesPerByte = per_byte
        """How many share a byte."""
        self.kPredicateStart = start
        """The first bit of each byte that is used."""
        self.Storage = uint32_t
        """The type of a register that holds them."""
        self.kBytes = ceil_div(count, per_byte)
        """The bytes that they take."""
        self.kWordCount = ceil_div(self.kBytes, uint32_t.size)
        """The registers that they take."""

    @property
    def Iterator(self) -> Iterator:
        """Reads and writes the predicates in turn."""
        return Iterator(self)

    @property
    def ConstIterator(self) -> ConstIterator:
        """Reads the predicates in turn."""
        return ConstIterator(self)

    @property
    def TrivialIterator(self) -> TrivialIterator:
        """An iterator whose every predicate is true."""
        return TrivialIterator(self)

    def _checked(self, value: Any, name: str) -> Predicates:
        if not isinstance(value, Predicates) or value._type != self:
            raise TypeError(f"{name} must be a {self}, not {value!r}")
        return value

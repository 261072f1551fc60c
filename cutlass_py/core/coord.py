"""Points and extents of any rank."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeAlias, overload

import numpy as np

from .elements import ElementType, element_type, int32_t, int64_t
from .overloads import Integers, bind, divide, integer, integer_range, integers
from .template import Object, TypeValue, static_assert

CoordLike: TypeAlias = "Coord | Sequence[int]"


class Coord(Object):
    """A short vector of integers: a position in a tensor, its extent, or its strides.

    ``Coord(2, 3, 5)`` deduces the rank. ``Coord.of(3)`` is the type, and calling that with one
    integer repeats it. Arithmetic acts on each component, and takes a tuple on its right.
    Coordinates are mutable, so ``+=`` changes the object that every name for it sees.

    A component may be an integer array, with an item for each thread. The orderings then give an
    array too, while ``==`` asks whether all threads agree.
    """

    _type: ClassVar[CoordType]
    _values: tuple[int, ...]

    @staticmethod
    def of(Rank: int, Index: Any = int32_t, LongIndex: Any = int64_t) -> CoordType:
        """The type ``Coord<Rank, Index, LongIndex>``."""
        return _coord_type(integer(Rank, "Rank"), element_type(Index), element_type(LongIndex))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if cls is not Coord:
            return object.__new__(cls)
        given = (*args, *kwargs.values())
        if len(given) == 1 and isinstance(given[0], Coord):
            kind = given[0]._type
        else:
            kind = _coord_type(len(given[0] if len(given) == 1 and _is_vector(given[0]) else given))
        return object.__new__(*kind.__mro_entries__(()))  # type: ignore[return-value]

    @overload
    def __init__(self, value: int = 0) -> None: ...
    @overload
    def __init__(self, idx: Sequence[int]) -> None: ...
    @overload
    def __init__(self, coord: Coord) -> None: ...
    @overload
    def __init__(self, *components: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Repeat one `value`, copy a sequence or another coordinate, or list the components."""
        if kwargs:
            args = tuple(bind("Coord", (["value"], ["idx"], ["coord"]), args, kwargs).values())
        if len(args) > 1:
            self._assign(args)
        elif args and _is_vector(args[0]):
            self._assign(args[0])
        else:
            self._assign((args or (0,)) * self._type.kRank)

    def slice(self, Slice: int, start: int = 0, identity: int = 0) -> Coord:
        """`Slice` components from number `start` on; those past the end are `identity`."""
        if start < 0:
            raise IndexError(f"start must not be negative, but is {start}")
        return Coord.of(Slice)((self._values[start:] + (identity,) * Slice)[:Slice])

    def min_dim_index(self) -> int:
        """Which component is smallest; the first, on a tie."""
        return self._values.index(min(self._values))

    def max_dim_index(self) -> int:
        """Which component is largest; the first, on a tie."""
        return self._values.index(max(self._values))

    def __bool__(self) -> bool:
        """Whether any component is nonzero. ``not coord`` asks whether it is the origin."""
        return any(map(np.any, self._values))

    def __add__(self, b: CoordLike) -> Self:
        """The sums of matching components."""
        return self._copy()._combine(operator.add, b)

    def __sub__(self, b: CoordLike) -> Self:
        """The differences of matching components."""
        return self._copy()._combine(operator.sub, b)

    def __mul__(self, b: CoordLike) -> Self:
        """The products of matching components, such as a tile's index times its shape."""
        return self._copy()._combine(operator.mul, b)

    def __truediv__(self, b: CoordLike | int) -> Self:
        """Each component over its match in `b`, or over one integer, truncated toward zero."""
        return self._copy()._combine(divide, b if _is_vector(b) else (b,) * len(self))

    def __rtruediv__(self, s: int) -> Self:
        """The integer `s` over each component, truncated toward zero."""
        return self._copy()._assign(divide(integer(s, "s"), value) for value in self._values)

    def __iadd__(self, b: CoordLike) -> Self:
        """Add `b` in place."""
        return self._combine(operator.add, b)

    def __isub__(self, b: CoordLike) -> Self:
        """Subtract `b` in place."""
        return self._combine(operator.sub, b)

    def __imul__(self, b: CoordLike) -> Self:
        """Multiply by `b` in place."""
        return self._combine(operator.mul, b)

    def __itruediv__(self, b: CoordLike | int) -> Self:
        """Divide by `b` in place, truncating toward zero."""
        return self._combine(divide, b if _is_vector(b) else (b,) * len(self))

    def __getitem__(self, dim: int) -> int:
        """Component number `dim`, counted from 0."""
        return self._values[self._checked(dim)]

    def __setitem__(self, dim: int, value: int) -> None:
        """Set component number `dim`. It replaces C++'s assignment to an accessor: ``coord.m() = x``."""
        values = list(self._values)
        values[self._checked(dim)] = value
        self._assign(values)

    def dot(self, b: CoordLike, sum: int = 0) -> int:
        """`sum` plus the inner product with `b`. With strides for `b`, it is an offset in elements."""
        return functools.reduce(operator.add, map(operator.mul, self, self._like(b)), integer(sum, "sum"))

    @overload
    def at(self, Dim: int) -> int: ...
    @overload
    def at(self, dim: int) -> int: ...
    def at(self, *args: int, **kwargs: int) -> int:
        """One component, as ``coord[dim]`` gives it."""
        (dim,) = bind("at", (["dim"], ["Dim"]), args, kwargs).values()
        return self._values[self._checked(dim)]

    def __eq__(self, b: object) -> bool:
        """Whether every component equals its match in `b`, a coordinate or a tuple."""
        return self._equals(b) if isinstance(b, Coord | tuple) else NotImplemented

    def __ne__(self, b: object) -> bool:
        """Whether any component differs from its match in `b`."""
        return not self._equals(b) if isinstance(b, Coord | tuple) else NotImplemented

    def clamp(self, max: CoordLike, min: CoordLike | None = None) -> Self:
        """Limit each component in place, both ends included. `min` defaults to the origin.

        Where `min` exceeds `max`, the result is `min`.
        """
        lower = (0,) * len(self) if min is None else min
        return self._combine(np.minimum, max)._combine(np.maximum, lower)

    def sum(self) -> int:
        """The sum of the components."""
        return sum(self._values)

    def product(self) -> int:
        """The product of the components: for an extent, its number of elements."""
        return math.prod(self._values)

    # Python would turn `(1, 2) < coord` into `coord > (1, 2)`, which means something else here.
    # So the four orderings take no tuples.

    def __lt__(self, b: Coord) -> bool:
        """Whether *every* component is below its match: the test that a point lies within an extent."""
        return self._compare(operator.lt, b, operator.and_)

    def __le__(self, b: Coord) -> bool:
        """Whether *every* component is at most its match."""
        return self._compare(operator.le, b, operator.and_)

    def __gt__(self, b: Coord) -> bool:
        """Whether *some* component is above its match. It negates ``<=``, and is not ``b < self``."""
        return self._compare(operator.gt, b, operator.or_)

    def __ge__(self, b: Coord) -> bool:
        """Whether *some* component is at least its match: the test that a point is out of bounds."""
        return self._compare(operator.ge, b, operator.or_)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[int]:
        return iter(self._values)

    def __repr__(self) -> str:
        name = type(self).__name__ if self._is_subclassed else "Coord"
        return f"{name}({', '.join(map(str, self._values))})"

    def _checked(self, dim: int) -> int:
        if not 0 <= integer(dim, "dim") < len(self._values):
            raise IndexError(f"dim is {dim}, but the rank is {len(self._values)}")
        return dim

    def _equals(self, b: CoordLike) -> bool:
        return len(self) == len(b) and all(map(np.array_equal, self, b))

    def _compare(self, order: Callable[[int, int], bool], b: Coord, join: Callable[[Any, Any], Any]) -> bool:
        if not isinstance(b, Coord):
            return NotImplemented
        return functools.reduce(join, map(order, self, self._like(b)))

    def _like(self, components: Any) -> tuple[Integers, ...]:
        """`components` as integers, one for each of this coordinate's."""
        try:
            values = tuple([each if type(each) is int else integers(each, "") for each in components])
        except TypeError:
            raise TypeError(f"a coordinate's components must be integers, not {components!r}") from None
        if len(values) != self._type.Rank:
            raise TypeError(f"expected a coordinate of rank {self._type.Rank}, but got {values}")
        return values

    def _assign(self, components: Iterable[int]) -> Self:
        values, limits = self._like(components), integer_range(self._type.Index)
        for value in values:
            low, high = (value, value) if type(value) is int else (value.min(), value.max())
            if low < limits.start or high >= limits.stop:
                raise OverflowError(f"the components {values} do not all fit in {self._type.Index}")
            if type(value) is not int:
                value.flags.writeable = False  # So that `row = coord.row(); row += 1` cannot change a copy.
        self._values = values
        return self

    def _combine(self, operation: Callable[[int, int], int], b: Any) -> Self:
        return self._assign(map(operation, self._values, self._like(b)))

    def _copy(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy


def _is_vector(value: object) -> bool:
    return isinstance(value, Coord | Sequence) or getattr(value, "ndim", 0) > 0


class CoordType(TypeValue[Coord]):
    """The type of a coordinate, as `Coord.of` gives it."""

    _object = Coord

    def __init__(self, Rank: int, Index: ElementType, LongIndex: ElementType) -> None:
        static_assert(Rank > 0, "a coordinate needs at least one component", Rank=Rank)
        static_assert(
            Index.is_integer and LongIndex.is_integer,
            "a coordinate's index types must be integers",
            Index=Index,
            LongIndex=LongIndex,
        )
        self._arguments = Rank, Index, LongIndex
        self.Index = Index
        """The integer type of a component. A value that it cannot hold raises ``OverflowError``."""
        self.LongIndex = LongIndex
        """The wider type that C++ uses for products and offsets. Python's integers do not overflow."""
        self.Rank = Rank
        self.kRank = Rank
        """The number of components."""

    def __repr__(self) -> str:
        is_default = (self.Index, self.LongIndex) == (int32_t, int64_t)
        return f"Coord.of({self.Rank}{'' if is_default else f', {self.Index}, {self.LongIndex}'})"


@functools.cache
def _coord_type(rank: int, index: ElementType = int32_t, long_index: ElementType = int64_t) -> CoordType:
    return CoordType(rank, index, long_index)


@overload
def make_Coord(_0: int, /) -> Coord: ...
@overload
def make_Coord(_0: int, _1: int, /) -> Coord: ...
@overload
def make_Coord(_0: int, _1: int, _2: int, /) -> Coord: ...
@overload
def make_Coord(_0: int, _1: int, _2: int, _3: int, /) -> Coord: ...
def make_Coord(*components: int) -> Coord:
    """A coordinate of one to four components, in the order given."""
    if not 1 <= len(components) <= 4:
        raise TypeError(f"make_Coord takes one to four components, but got {len(components)}")
    return Coord.of(len(components))(components)

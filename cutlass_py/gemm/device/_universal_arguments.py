"""The run-time arguments of `GemmUniversal`."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any, ClassVar, overload

from ...core.coord import Coord, CoordLike
from ...core.elements import int32_t, int64_t
from ...core.instantiation import of_kind
from ...core.named_coords import GemmCoord
from ...core.pointer import Pointer, as_pointer
from ...core.struct import NestedType
from .._modes import GemmUniversalMode
from ._arguments import OperatorArguments, given_fields

POINTERS = "ptr_A", "ptr_B", "ptr_C", "ptr_D"
LEADING_DIMENSIONS = "lda", "ldb", "ldc", "ldd"
STRIDES = "stride_a", "stride_b", "stride_c", "stride_d"
BATCH_STRIDES = "batch_stride_A", "batch_stride_B", "batch_stride_C", "batch_stride_D"
INDICES = "ptr_gather_A_indices", "ptr_gather_B_indices", "ptr_scatter_D_indices"
_FIRST = "mode", "problem_size", "batch_count", "epilogue", *POINTERS, *BATCH_STRIDES


class UniversalArguments(OperatorArguments):
    mode: GemmUniversalMode
    """What `batch_count` counts."""
    problem_size: GemmCoord
    """The m, n and k of one product. Along a gathered or scattered axis, it counts the indices."""
    batch_count: int
    """Products in the modes ``kBatched`` and ``kArray``, and slices of K in the other two."""
    epilogue: Any
    """The output operation's ``Params``: alpha and beta."""
    ptr_A: Any
    """The left operand, m by k. In the mode ``kArray``, this and the next three are lists on the host."""
    ptr_B: Any
    """The right operand, k by n."""
    ptr_C: Any
    """The addend, m by n. It may be D itself, null if beta is 0, or a bias: a leading dimension of 0."""
    ptr_D: Any
    """The output, m by n. It must not overlap A or B."""
    batch_stride_A: int
    """In the mode ``kBatched``, elements from one matrix of A to the next."""
    batch_stride_B: int
    """In the mode ``kBatched``, elements from one matrix of B to the next."""
    batch_stride_C: int
    """In the mode ``kBatched``, elements from one matrix of C to the next."""
    batch_stride_D: int
    """Elements from one matrix of D to the next, in the modes ``kBatched`` and ``kGemmSplitKParallel``."""
    stride_a: Coord
    """The strides of A's layout. They count only while `lda` is 0."""
    stride_b: Coord
    """The strides of B's layout. They count only while `ldb` is 0."""
    stride_c: Coord
    """The strides of C's layout. They count only while `ldc` is 0."""
    stride_d: Coord
    """The strides of D's layout. They count only while `ldd` is 0."""
    lda: int
    """The leading dimension of A, or 0 to use `stride_a`."""
    ldb: int
    """The leading dimension of B, or 0 to use `stride_b`."""
    ldc: int
    """The leading dimension of C, or 0 to use `stride_c`."""
    ldd: int
    """The leading dimension of D, or 0 to use `stride_d`."""

    _last: ClassVar[dict[str, Any]]
    """The constructor's optional parameters, and their defaults."""
    _exchanged: ClassVar[dict[str, str]] = {
        each[first]: each[1 - first]
        for each in (POINTERS, LEADING_DIMENSIONS, STRIDES, BATCH_STRIDES, INDICES)
        for first in (0, 1)
    }

    def transposed_problem(self) -> Any:
        """The arguments of ``D.T = B.T @ A.T`` on the same memory, for the operator that computes that."""
        return self._transposed(self._type._owner._exchanged().Arguments)

    def _construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for field, value in (dict.fromkeys(self._fields, 0) | _UNSET | self._last).items():
            setattr(self, field, value)
        if not args and not kwargs:
            return
        strides = args[len(_FIRST) : len(_FIRST) + 4]
        has_strides = "stride_a" in kwargs or any(isinstance(x, Sized) for x in strides)
        required = *_FIRST, *(STRIDES if has_strides else LEADING_DIMENSIONS)
        for field, value in given_fields(required, tuple(self._last), args, kwargs).items():
            setattr(self, field, value)
        for stride, leading in zip(STRIDES, LEADING_DIMENSIONS, strict=True) if not has_strides else ():
            setattr(self, stride, getattr(self, leading))

    def _converted(self, field: str, value: Any) -> Any:
        if field == "mode":
            return of_kind(value, GemmUniversalMode, field)
        if field in POINTERS:
            return value if isinstance(value, list | tuple) else self._pointer(field, value, field)
        if field in INDICES:
            return as_pointer(value, int32_t, field, const=True)
        return self._strides(field, value) if field in STRIDES else super()._converted(field, value)

    def _strides(self, field: str, value: Any) -> Coord:
        layout = getattr(self._type._owner, f"Layout{field[-1].upper().replace('D', 'C')}")
        if layout.kStrideRank > 1:
            value = layout(value).stride() if value != 0 else 0
        return Coord.of(layout.kStrideRank, int64_t)(value)

    def _leaves(self) -> list[Any] | None:
        # A list or an array of indices can change in place, and must be checked again.
        if self.mode is GemmUniversalMode.kArray or self._type._owner._indexed_operands:
            return None
        strides = (getattr(self, field)._values for field in STRIDES)
        return [*vars(self).values(), self.problem_size._values, *vars(self.epilogue).values(), *strides]


_UNSET = {
    "mode": GemmUniversalMode.kGemm,
    "problem_size": (0, 0, 0),
    "batch_count": 1,
    "epilogue": (),
    **dict.fromkeys(POINTERS),
}


class IndexedArguments(UniversalArguments):
    ptr_gather_A_indices: Pointer | None
    """With `GatherA`, the ``int32_t`` index of each row of a row-major A, or column of a column-major one."""
    ptr_gather_B_indices: Pointer | None
    """With `GatherB`, the index of each row of a row-major B, or column of a column-major one."""
    ptr_scatter_D_indices: Pointer | None
    """With `ScatterD`, the index of each row, or column if they are column-major, of both C and D."""

    _last: ClassVar = dict.fromkeys(INDICES)
    _fields = (*_FIRST, *STRIDES, *LEADING_DIMENSIONS, *_last)

    @overload
    def __init__(self) -> None: ...
    # fmt: off
    @overload
    def __init__(
        self, mode: GemmUniversalMode, problem_size: Any, batch_count: int, epilogue: Any,
        ptr_A: Any, ptr_B: Any, ptr_C: Any, ptr_D: Any,
        batch_stride_A: int, batch_stride_B: int, batch_stride_C: int, batch_stride_D: int,
        lda: int, ldb: int, ldc: int, ldd: int,
        ptr_gather_A_indices: Any = None, ptr_gather_B_indices: Any = None, ptr_scatter_D_indices: Any = None,
    ) -> None: ...
    @overload
    def __init__(
        self, mode: GemmUniversalMode, problem_size: Any, batch_count: int, epilogue: Any,
        ptr_A: Any, ptr_B: Any, ptr_C: Any, ptr_D: Any,
        batch_stride_A: int, batch_stride_B: int, batch_stride_C: int, batch_stride_D: int,
        stride_a: CoordLike, stride_b: CoordLike, stride_c: CoordLike, stride_d: CoordLike,
        ptr_gather_A_indices: Any = None, ptr_gather_B_indices: Any = None, ptr_scatter_D_indices: Any = None,
    ) -> None: ...
    # fmt: on
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem to fill in, or its fields, with either leading dimensions or layouts' strides."""
        self._construct(args, kwargs)


class StreamKArguments(UniversalArguments):
    avail_sms: int
    """Multiprocessors to share the work among, or -1 for all. With 1, K is not split."""

    _last: ClassVar = {"avail_sms": -1}
    _fields = (*_FIRST, *STRIDES, *LEADING_DIMENSIONS, *_last)

    @overload
    def __init__(self) -> None: ...
    # fmt: off
    @overload
    def __init__(
        self, mode: GemmUniversalMode, problem_size: Any, batch_split: int, epilogue: Any,
        ptr_A: Any, ptr_B: Any, ptr_C: Any, ptr_D: Any,
        batch_stride_A: int, batch_stride_B: int, batch_stride_C: int, batch_stride_D: int,
        lda: int, ldb: int, ldc: int, ldd: int, avail_sms: int = -1,
    ) -> None: ...
    @overload
    def __init__(
        self, mode: GemmUniversalMode, problem_size: Any, batch_split: int, epilogue: Any,
        ptr_A: Any, ptr_B: Any, ptr_C: Any, ptr_D: Any,
        batch_stride_A: int, batch_stride_B: int, batch_stride_C: int, batch_stride_D: int,
        stride_a: CoordLike, stride_b: CoordLike, stride_c: CoordLike, stride_d: CoordLike,
        avail_sms: int = -1,
    ) -> None: ...
    # fmt: on
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem to fill in, or its fields. `batch_split` is `batch_count`."""
        if "batch_split" in kwargs and "batch_count" not in kwargs:
            kwargs["batch_count"] = kwargs.pop("batch_split")
        self._construct(args, kwargs)


class Arguments(NestedType[IndexedArguments]):
    """One call's mode, size, pointers, strides and scalars. It refers to the arrays, and copies none."""

    _object = IndexedArguments


class ArgumentsOfStreamK(NestedType[StreamKArguments]):
    """One call's mode, size, pointers, strides and scalars, with `avail_sms` in place of the indices."""

    _object = StreamKArguments

    def __repr__(self) -> str:
        return f"{self._owner}.Arguments"

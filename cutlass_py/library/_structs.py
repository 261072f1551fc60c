"""What an operation takes: a configuration, which has the sizes, and arguments, which have the pointers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.coord import CoordLike
from ..core.elements import int32_t, int64_t
from ..core.named_coords import GemmCoord
from ..core.overloads import integer, integer_range
from ..core.type_ids import ScalarPointerMode


@dataclass
class Configuration:
    problem_size: CoordLike = (0, 0, 0)
    """The m, n and k of one product, in elements. It is kept as a `GemmCoord`."""

    def __setattr__(self, name: str, value: Any) -> None:
        _check_field(self, name)
        if name == "problem_size":
            value = GemmCoord(value)
        elif isinstance(self, GemmArrayConfiguration) and name.startswith("ld"):
            value = [_integer(each, name) for each in (value.tolist() if hasattr(value, "tolist") else value)]
        else:
            value = _integer(value, name)
        super().__setattr__(name, value)


@dataclass
class StridedConfiguration(Configuration):
    lda: int = 0
    """Elements from one row or column of A to the next."""
    ldb: int = 0
    """Elements from one row or column of B to the next."""
    ldc: int = 0
    """Elements from one row or column of C to the next."""
    ldd: int = 0
    """Elements from one row or column of D to the next."""


@dataclass
class GemmConfiguration(StridedConfiguration):
    """The shape of one product, for an operation of ``GemmKind.kGemm``. Its fields come in C++'s order."""

    split_k_slices: int = 1
    """Blocks that share each tile's range of K. More than one need a device workspace."""


@dataclass
class GemmBatchedConfiguration(StridedConfiguration):
    """The shape of products whose matrices lie a fixed stride apart, for ``GemmKind.kBatched``."""

    batch_stride_A: int = 0
    """Elements from one matrix of A to the next."""
    batch_stride_B: int = 0
    """Elements from one matrix of B to the next."""
    batch_stride_C: int = 0
    """Elements from one matrix of C to the next."""
    batch_stride_D: int = 0
    """Elements from one matrix of D to the next."""
    batch_count: int = 0
    """The number of products."""


@dataclass
class GemmArrayConfiguration(Configuration):
    """The shape of products whose matrices lie anywhere, for ``GemmKind.kArray``."""

    lda: Sequence[int] = ()
    """The leading dimension of each matrix of A, in elements."""
    ldb: Sequence[int] = ()
    """The leading dimension of each matrix of B, in elements."""
    ldc: Sequence[int] = ()
    """The leading dimension of each matrix of C, in elements."""
    ldd: Sequence[int] = ()
    """The leading dimension of each matrix of D, in elements."""
    batch_count: int = 0
    """The number of products."""


@dataclass
class PlanarConfiguration(StridedConfiguration):
    imag_stride_A: int = 0
    """Real elements from the real part of A to its imaginary part."""
    imag_stride_B: int = 0
    """Real elements from the real part of B to its imaginary part."""
    imag_stride_C: int = 0
    """Real elements from the real part of C to its imaginary part."""
    imag_stride_D: int = 0
    """Real elements from the real part of D to its imaginary part."""


@dataclass
class GemmPlanarComplexConfiguration(PlanarConfiguration):
    """The shape of a complex product whose parts lie apart, for ``GemmKind.kPlanarComplex``."""


@dataclass
class GemmPlanarComplexBatchedConfiguration(PlanarConfiguration):
    """The shape of planar complex products, a fixed stride apart, for ``GemmKind.kPlanarComplexBatched``."""

    batched_stride_A: int = 0
    """Real elements from one matrix of A to the next."""
    batched_stride_B: int = 0
    """Real elements from one matrix of B to the next."""
    batched_stride_C: int = 0
    """Real elements from one matrix of C to the next."""
    batched_stride_D: int = 0
    """Real elements from one matrix of D to the next."""
    batch_count: int = 1
    """The number of products. CUTLASS 2.0 has no way to say it."""


class Arguments:
    __slots__ = ("_memo",)  # A slot, so that comparisons leave it out.

    def __setattr__(self, name: str, value: Any) -> None:
        _check_field(self, name)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


@dataclass
class GemmArguments(Arguments):
    """One call's pointers and scalars. Each pointer is a dense array, a `Pointer`, or None for null."""

    A: Any = None
    """The left operand, m by k."""
    B: Any = None
    """The right operand, k by n."""
    C: Any = None
    """The addend, m by n. It may be D itself, or null if beta is 0 on the host."""
    D: Any = None
    """The output, m by n."""
    alpha: Any = None
    """A pointer to the factor on the product, of type ``element_epilogue``; on the host, also a number."""
    beta: Any = None
    """Likewise, the factor on C."""
    pointer_mode: ScalarPointerMode = ScalarPointerMode.kHost
    """Whether alpha and beta are on the host, or on the operands' device."""


@dataclass
class GemmArrayArguments(Arguments):
    """One call's pointers and scalars for ``GemmKind.kArray``. A pointer array is a sequence on the host."""

    A: Any = None
    """A pointer to each left operand."""
    B: Any = None
    """A pointer to each right operand."""
    C: Any = None
    """A pointer to each addend; None if beta is 0 on the host."""
    D: Any = None
    """A pointer to each output. None may overlap another, or any input but its own C."""
    alpha: Any = None
    """A pointer to the factor on each product, of type ``element_epilogue``; on the host, also a number."""
    beta: Any = None
    """Likewise, the factor on every C."""
    pointer_mode: ScalarPointerMode = ScalarPointerMode.kHost
    """Whether alpha and beta are on the host, or on the operands' device."""


GemmBatchedArguments = GemmPlanarComplexBatchedArguments = GemmArguments
GemmPlanarComplexArgments = GemmArguments  # CUTLASS 2.0's spelling.


def _check_field(struct: Any, name: str) -> None:
    if name not in struct.__dataclass_fields__:
        raise AttributeError(f"{name!r} is not among the fields {', '.join(struct.__dataclass_fields__)}")


def _integer(value: Any, name: str) -> int:
    kind, number = int32_t if name in ("batch_count", "split_k_slices") else int64_t, integer(value, name)
    if number not in integer_range(kind):
        raise OverflowError(f"{name} is {number}, which does not fit in {kind}")
    return number

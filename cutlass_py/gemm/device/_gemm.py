"""One product: `Gemm`, and `GemmComplex`, which can conjugate its factors."""

from __future__ import annotations

from typing import Any, ClassVar, overload

from ...core import arch
from ...core.integers import ceil_div
from ...core.layouts import ColumnMajor
from ...core.shapes import GemmShape
from ...core.status import Status
from ...core.struct import NestedType
from ...core.template import static_assert
from ...core.type_ids import ComplexTransform, GemmKind
from ...operators.checks import Refusal
from ..threadblock import (
    GemmHorizontalThreadblockSwizzle,
    GemmIdentityThreadblockSwizzle,
    GemmSplitKHorizontalThreadblockSwizzle,
    GemmSplitKIdentityThreadblockSwizzle,
)
from ._arguments import GemmArguments
from ._operator import ColumnMajorForm, DeviceOperator

SWIZZLES = (
    GemmIdentityThreadblockSwizzle,
    GemmHorizontalThreadblockSwizzle,
    GemmSplitKIdentityThreadblockSwizzle,
    GemmSplitKHorizontalThreadblockSwizzle,
)
_SEMAPHORE_BYTES = 4


class SlicedArguments(GemmArguments):
    split_k_slices: int
    """Blocks that share each tile's range of K. It helps when the tiles are too few to fill the GPU."""

    _fields: ClassVar[tuple[str, ...]] = (
        "problem_size",
        "ref_A",
        "ref_B",
        "ref_C",
        "ref_D",
        "epilogue",
        "split_k_slices",
    )

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        problem_size: Any,
        ref_A: Any,
        ref_B: Any,
        ref_C: Any,
        ref_D: Any,
        epilogue: Any = (),
        split_k_slices: int = 1,
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem to fill in, or its fields. Tuples serve for the size, refs and epilogue."""
        self._construct(args, kwargs)

    def _construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        required, optional = self._fields[:5], self._fields[5:]
        given = dict(zip(self._fields, args, strict=False)) | kwargs
        is_complete = not given or {*required} <= given.keys() <= {*self._fields}
        if not is_complete or len(given) != len(args) + len(kwargs):
            found = f"{len(args)} positional arguments" + (f" and {', '.join(kwargs)}" if kwargs else "")
            forms = f"() or ({', '.join(required)}), then optionally {', '.join(optional)}"
            raise TypeError(f"Arguments takes {forms}, but got {found}")
        self._fill(given)

    def _slices(self) -> int:
        return self.split_k_slices


class Arguments(NestedType[SlicedArguments]):
    """One call's size, pointers and scalars. It refers to the arrays, and copies none of them."""

    _object = SlicedArguments


class SerialOperator(DeviceOperator):
    kSplitKSerial: bool
    """Whether `split_k_slices` may exceed 1. The slices are added in order, and the epilogue runs once."""

    _kind = GemmKind.kGemm
    _swizzles = SWIZZLES

    @property
    def Arguments(self) -> Arguments:
        """The struct of one call's size, pointers and scalars."""
        return Arguments(self)

    def _check_arguments(self, args: Any) -> None:
        if args.split_k_slices > 1 and not self.kSplitKSerial:
            reason = f"split_k_slices is {args.split_k_slices}, but the operator has SplitKSerial = False"
            raise Refusal(Status.kErrorInvalidProblem, reason)

    def _workspace_size(self, args: Any) -> int | None:
        if not self.kSplitKSerial or args.split_k_slices <= 1:
            return None
        # What CUTLASS asks for, so that a port's allocations stand: a semaphore for each tile.
        m, n = (max(0, extent) for extent in args.problem_size.mn())
        m, n = (n, m) if self.LayoutC is ColumnMajor else (m, n)
        return (
            _SEMAPHORE_BYTES * ceil_div(m, self.ThreadblockShape.kM) * ceil_div(n, self.ThreadblockShape.kN)
        )


class Gemm(SerialOperator):
    """``D = alpha * A @ B + beta * C``.

    The template arguments fix the types, the layouts and the kernel; `Arguments` holds the size and
    pointers. NumPy arrays run on the CPU, whatever the tags, and GPU arrays on their GPU::

        import numpy as np
        from cutlass_py import Status, float32, gemm
        from cutlass_py.layout import RowMajor

        m, n, k, alpha, beta = 128, 64, 32, 2, 1
        A, B, C, D = (np.ones(shape, np.float32) for shape in ((m, k), (k, n), (m, n), (m, n)))
        Sgemm = gemm.device.Gemm(float32, RowMajor, float32, RowMajor, float32, RowMajor)
        status = Sgemm()(Sgemm.Arguments((m, n, k), (A, k), (B, n), (C, n), (D, n), (alpha, beta)))
        assert status == Status.kSuccess and (D == 65).all()

    Bad arguments give a `Status` before anything is written. `explain` gives the reason, and a failed
    `initialize`, `update` or `run` logs it as a warning. From `ThreadblockShape` on, an argument left
    as None comes from `DefaultGemmConfiguration`.

    Args:
        ElementA: The type of A.
        LayoutA: `RowMajor`, `ColumnMajor` or an interleaved layout.
        ElementB: The type of B.
        LayoutB: `RowMajor`, `ColumnMajor` or an interleaved layout.
        ElementC: The type of C and D.
        LayoutC: Likewise. `ColumnMajor` gives the form that exchanges the operands.
        ElementAccumulator: The type of the sums. It defaults to `ElementC`, so f16 outputs sum in f16
            unless this says ``float32``.
        OperatorClass: Which unit multiplies.
        ArchTag: The oldest GPU to serve.
        ThreadblockShape: One block's tile.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        EpilogueOutputOp: What turns a sum into an output.
        ThreadblockSwizzle: The order in which blocks take tiles.
        Stages: Steps over K that shared memory holds at once.
        AlignmentA: Elements of A in one load.
        AlignmentB: Elements of B in one load.
        SplitKSerial: Whether K may be split.
        Operator: The inner operation.
        IsBetaZero: Whether beta must be zero.
    """

    kIsBetaZero: bool
    """Whether a beta other than zero is refused. A kernel leaves out the load of C whenever beta is zero."""

    _name = "Gemm"

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        ElementAccumulator: Any = None,
        OperatorClass: Any = arch.OpClassSimt,
        ArchTag: Any = arch.Sm70,
        ThreadblockShape: GemmShape | None = None,
        WarpShape: GemmShape | None = None,
        InstructionShape: GemmShape | None = None,
        EpilogueOutputOp: Any = None,
        ThreadblockSwizzle: Any = GemmIdentityThreadblockSwizzle,
        Stages: int | None = None,
        AlignmentA: int | None = None,
        AlignmentB: int | None = None,
        SplitKSerial: bool = False,
        Operator: Any = None,
        IsBetaZero: bool = False,
    ) -> None:
        self._instantiate(locals())

    def _check_arguments(self, args: Any) -> None:
        super()._check_arguments(args)
        if self.kIsBetaZero and (beta := getattr(args.epilogue, "beta", 0)) != 0:
            raise Refusal(
                Status.kErrorInvalidProblem, f"beta is {beta}, but the operator has IsBetaZero = True"
            )


class ColumnMajorGemm(ColumnMajorForm, Gemm):
    """`Gemm` with a column-major output, which computes ``D.T = B.T @ A.T`` on the same memory.

    The tile shapes and the swizzle apply to the exchanged product: their M runs along the columns of D.
    """


class GemmComplex(SerialOperator):
    """``D = alpha * op(A) @ op(B) + beta * C``, where each ``op`` may conjugate. Otherwise it is `Gemm`.

    For a conjugate transpose, also give the operand the other layout. On a GPU a conjugated factor is
    first copied to scratch memory, and tensor cores serve only ``complex128``, from `Sm80` on.

    Args:
        ElementA: The type of A.
        LayoutA: `RowMajor`, `ColumnMajor` or an interleaved layout.
        ElementB: The type of B.
        LayoutB: `RowMajor`, `ColumnMajor` or an interleaved layout.
        ElementC: The type of C and D.
        LayoutC: Likewise. `ColumnMajor` gives the form that exchanges the operands.
        ElementAccumulator: The type of the sums; by default `ElementC`.
        OperatorClass: Which unit multiplies.
        ArchTag: The oldest GPU to serve.
        ThreadblockShape: One block's tile.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        EpilogueOutputOp: What turns a sum into an output.
        ThreadblockSwizzle: The order in which blocks take tiles.
        Stages: Steps over K that shared memory holds at once.
        TransformA: Whether A is conjugated.
        TransformB: Whether B is conjugated.
        SplitKSerial: Whether K may be split.
    """

    kTransformA: ComplexTransform
    """Whether A is conjugated as it is read."""
    kTransformB: ComplexTransform
    """Whether B is conjugated as it is read."""

    _name = "GemmComplex"

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        ElementAccumulator: Any = None,
        OperatorClass: Any = arch.OpClassSimt,
        ArchTag: Any = arch.Sm70,
        ThreadblockShape: GemmShape | None = None,
        WarpShape: GemmShape | None = None,
        InstructionShape: GemmShape | None = None,
        EpilogueOutputOp: Any = None,
        ThreadblockSwizzle: Any = GemmIdentityThreadblockSwizzle,
        Stages: int | None = None,
        TransformA: ComplexTransform = ComplexTransform.kNone,
        TransformB: ComplexTransform = ComplexTransform.kNone,
        SplitKSerial: bool = False,
    ) -> None:
        static_assert(
            isinstance(TransformA, ComplexTransform) and isinstance(TransformB, ComplexTransform),
            "a transform must be a ComplexTransform",
            TransformA=TransformA,
            TransformB=TransformB,
        )
        self._instantiate(locals() | dict.fromkeys(("AlignmentA", "AlignmentB", "Operator")))

    def _conjugates(self, operand: str) -> bool:
        is_asked = getattr(self, f"kTransform{operand}", None) is ComplexTransform.kConjugate
        return is_asked and getattr(self, f"Element{operand}").kind == "complex"


class ColumnMajorGemmComplex(ColumnMajorForm, GemmComplex):
    """`GemmComplex` with a column-major output, which computes ``D.T = op(B).T @ op(A).T`` instead.

    The tile shapes and the swizzle apply to the exchanged product: their M runs along the columns of D.
    """

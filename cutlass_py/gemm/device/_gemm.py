"""One product: `Gemm`, and `GemmComplex`, which can conjugate its factors."""

from __future__ import annotations

from typing import Any, ClassVar, overload

from ...core import arch
from ...core.elements import element_type
from ...core.overloads import other_order
from ...core.shapes import GemmShape
from ...core.status import Status
from ...core.struct import NestedType
from ...core.type_ids import ComplexTransform, GemmKind
from ...operators.checks import Refusal
from ..threadblock import (
    GemmHorizontalThreadblockSwizzle,
    GemmIdentityThreadblockSwizzle,
    GemmSplitKHorizontalThreadblockSwizzle,
    GemmSplitKIdentityThreadblockSwizzle,
)
from ._arguments import GemmArguments, given_fields
from ._operator import DeviceOperator
from ._variants import ColumnMajorForm, Conjugating, Reordering

SWIZZLES = (
    GemmIdentityThreadblockSwizzle,
    GemmHorizontalThreadblockSwizzle,
    GemmSplitKIdentityThreadblockSwizzle,
    GemmSplitKHorizontalThreadblockSwizzle,
)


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
        self._fill(given_fields(self._fields[:5], self._fields[5:], args, kwargs))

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
        is_split = self.kSplitKSerial and args.split_k_slices > 1
        return self._semaphore_bytes(args.problem_size) if is_split else None


class Gemm(Reordering, SerialOperator):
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
        LayoutA: `RowMajor`, `ColumnMajor`, or an interleaved or affine layout.
        ElementB: The type of B.
        LayoutB: Likewise.
        ElementC: The type of C and D.
        LayoutC: Likewise. `ColumnMajor` gives the form that exchanges the operands.
        ElementAccumulator: The type of the sums. It defaults to `ElementC`, so f16 outputs sum in f16
            unless this says ``float32``. Such sums differ between a CPU and a GPU: see the member.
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
        IsBetaZero: Whether beta must be zero. CUTLASS 2.9 has ``GatherA`` here: see `GemmUniversal`.
        ReorderedB: Whether an interleaved B has been through ``reorder_column``, as CUTLASS's kernel needs.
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
        *,
        ReorderedB: bool | None = None,
    ) -> None:
        self._instantiate(locals())

    def _check_arguments(self, args: Any) -> None:
        super()._check_arguments(args)
        params = self.EpilogueOutputOp._as_default(args.epilogue)
        if self.kIsBetaZero and (beta := getattr(params, "beta", 0)) != 0:
            raise Refusal(
                Status.kErrorInvalidProblem, f"beta is {beta}, but the operator has IsBetaZero = True"
            )


class ColumnMajorGemm(ColumnMajorForm, Gemm):
    """`Gemm` with a column-major output, which computes ``D.T = B.T @ A.T`` on the same memory.

    The tile shapes and the swizzle apply to the exchanged product: their M runs along the columns of D.
    """


class GemmComplex(Conjugating, SerialOperator):
    """``D = alpha * op(A) @ op(B) + beta * C``, where each ``op`` may conjugate. Otherwise it is `Gemm`.

    For a conjugate transpose, also give the operand the other layout. Tensor cores serve from `Sm80` on, and
    multiply the parts of ``complex64`` as tf32.

    Args:
        ElementA: The type of A.
        LayoutA: `RowMajor`, `ColumnMajor`, or an interleaved or affine layout.
        ElementB: The type of B.
        LayoutB: Likewise.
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
        Operator: The inner operation. It may come before `SplitKSerial`, as from CUTLASS 2.1.
    """

    _name = "GemmComplex"

    @other_order(17, lambda argument: isinstance(argument, type), "Operator", "SplitKSerial")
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
        Operator: Any = None,
    ) -> None:
        alignment = 1 if element_type(ElementA).kind == "complex" else None
        self._instantiate(locals() | dict.fromkeys(("AlignmentA", "AlignmentB"), alignment))


class ColumnMajorGemmComplex(ColumnMajorForm, GemmComplex):
    """`GemmComplex` with a column-major output, which computes ``D.T = op(B).T @ op(A).T`` instead.

    The tile shapes and the swizzle apply to the exchanged product: their M runs along the columns of D.
    """

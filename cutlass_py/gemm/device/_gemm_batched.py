"""The strided batched product."""

from __future__ import annotations

from typing import Any, ClassVar, overload

from ...core import arch
from ...core.overloads import bind
from ...core.shapes import GemmShape
from ...core.struct import NestedType
from ...core.type_ids import GemmKind
from ..threadblock import GemmBatchedIdentityThreadblockSwizzle
from ._arguments import GemmArguments
from ._kernel import gemm_kernel
from ._variants import ColumnMajorForm, Reordering


class BatchedArguments(GemmArguments):
    stride_A: int
    """Elements from one matrix of A to the next. Zero uses the same matrix for every product."""
    stride_B: int
    """Elements from one matrix of B to the next. Zero uses the same matrix for every product."""
    stride_C: int
    """Elements from one matrix of C to the next. Zero uses the same matrix for every product."""
    stride_D: int
    """Elements from one matrix of D to the next. Matrices may interleave, but must not overlap."""
    batch_count: int
    """The number of products."""

    _fields = (
        *("problem_size", "ref_A", "stride_A", "ref_B", "stride_B"),
        *("ref_C", "stride_C", "ref_D", "stride_D", "epilogue", "batch_count"),
    )
    _exchanged: ClassVar = GemmArguments._exchanged | {"stride_A": "stride_B", "stride_B": "stride_A"}

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        problem_size: Any,
        ref_A: Any,
        stride_A: int,
        ref_B: Any,
        stride_B: int,
        ref_C: Any,
        stride_C: int,
        ref_D: Any,
        stride_D: int,
        epilogue: Any,
        batch_count: int,
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem to fill in, or every field. Tuples serve for the size, refs and epilogue."""
        self._fill(bind("Arguments", (self._fields, ()), args, kwargs))

    def _batch_count(self) -> int:
        return self.batch_count

    def _batch_stride(self, operand: str) -> int:
        return int(getattr(self, f"stride_{operand}"))


class Arguments(NestedType[BatchedArguments]):
    """One call's sizes, pointers, strides and scalars. It refers to the arrays, and copies none of them."""

    _object = BatchedArguments


class GemmBatched(Reordering):
    """``D[i] = alpha * A[i] @ B[i] + beta * C[i]``, for matrices of one size that lie a fixed stride apart.

    The template arguments fix the types, the layouts and the kernel; `Arguments` holds the sizes and
    pointers. NumPy arrays run on the CPU, whatever the tags, and GPU arrays on their GPU::

        import numpy as np
        from cutlass_py import Status, float32, gemm
        from cutlass_py.layout import RowMajor

        m, n, k, alpha, beta, batch_count = 128, 64, 32, 2, 1, 8
        shapes = (m, k), (k, n), (m, n), (m, n)
        A, B, C, D = (np.ones((batch_count, *shape), np.float32) for shape in shapes)
        Gemm = gemm.device.GemmBatched(float32, RowMajor, float32, RowMajor, float32, RowMajor)
        args = Gemm.Arguments((m, n, k), (A, k), m * k, (B, n), k * n,
                              (C, n), m * n, (D, n), m * n, (alpha, beta), batch_count)
        assert Gemm()(args) == Status.kSuccess and (D == 65).all()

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
        ThreadblockSwizzle: How blocks map to tiles.
        Stages: Steps over K that shared memory holds at once.
        AlignmentA: Elements of A in one load.
        AlignmentB: Elements of B in one load.
        Operator: The inner operation.
        ReorderedB: Whether an interleaved B has been through ``reorder_column``, as CUTLASS's kernel needs.
    """

    _name = "GemmBatched"
    _kind = GemmKind.kBatched
    _swizzles = (GemmBatchedIdentityThreadblockSwizzle,)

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
        ThreadblockSwizzle: Any = GemmBatchedIdentityThreadblockSwizzle,
        Stages: int | None = None,
        AlignmentA: int | None = None,
        AlignmentB: int | None = None,
        Operator: Any = None,
        *,
        ReorderedB: bool | None = None,
    ) -> None:
        self._instantiate(locals())

    @property
    def Arguments(self) -> Arguments:
        """The struct of one call's sizes, pointers, strides and scalars."""
        return Arguments(self)

    @property
    def DefaultGemmKernel(self) -> Any:
        """The kernel for one product, whose main loop and epilogue the batched one borrows."""
        return gemm_kernel(self, "DefaultGemmKernel")


class ColumnMajorGemmBatched(ColumnMajorForm, GemmBatched):
    """`GemmBatched` with a column-major output, which computes ``D.T = B.T @ A.T`` instead.

    Kernels store along rows. A column-major matrix is the row-major storage of its transpose, so
    exchanging the operands needs no copy. The tile shapes apply to the exchanged product: their M
    runs along the columns of D.
    """

    kSplitKSerial = False
    """Whether blocks take turns over slices of K: never, since the grid's third axis counts batches."""

"""One product whose slices of K run at once, and are added by a second kernel."""

from __future__ import annotations

import math
from typing import Any, overload

from ...core import arch
from ...core.shapes import GemmShape, MatrixShape
from ...core.struct import NestedType
from ...core.template import static_assert
from ...core.type_ids import GemmKind
from ...epilogue.thread import Convert
from ...reduction import kernel
from ...reduction.thread import ReduceAdd
from ..threadblock import GemmSplitKHorizontalThreadblockSwizzle
from ._configuration import DefaultGemmConfiguration
from ._gemm import SWIZZLES, SlicedArguments
from ._operator import DeviceOperator
from ._variants import ColumnMajorForm


class ReduceSplitK(kernel.ReduceSplitK):
    """An operator's second kernel, which also unpacks as the released pair ``(OutputOp, ReductionOp)``."""

    def __getitem__(self, index: Any) -> Any:
        return (self.OutputOp, self.ReductionOp)[index]

    def __len__(self) -> int:
        return 2

    def __eq__(self, other: object) -> bool:
        return isinstance(other, kernel.ReduceSplitK) and self._arguments == other._arguments

    __hash__ = kernel.ReduceSplitK.__hash__


class ReductionKernel:
    """Makes the kernel that follows the product. It is a class because released pickles name it as one."""

    def __new__(cls, OutputOp: Any, ReductionOp: ReduceAdd) -> Any:
        return ReduceSplitK(MatrixShape(4, 32 * OutputOp.kCount), OutputOp, ReductionOp)


class ParallelArguments(SlicedArguments):
    convert: Any
    """The ``Params`` of `ConvertScaledOp`, which are empty."""
    reduction: Any
    """The ``Params`` of `ReductionOp`, which are empty."""

    _fields = (*SlicedArguments._fields, "convert", "reduction")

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
        convert: Any = (),
        reduction: Any = (),
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem to fill in, or the fields in order. Tuples serve for the size, refs and params."""
        self._construct(args, kwargs)

    def _converted(self, field: str, value: Any) -> Any:
        owner = self._type._owner
        operation = {"convert": owner.ConvertScaledOp, "reduction": owner.ReductionOp}.get(field)
        return operation.Params._coerce(value, field) if operation else super()._converted(field, value)


class Arguments(NestedType[ParallelArguments]):
    """One call's size, pointers, scalars and slices. It refers to the arrays, and copies none of them."""

    _object = ParallelArguments


class GemmSplitKParallel(DeviceOperator):
    """``D = alpha * A @ B + beta * C`` for a small D and a long K, which `split_k_slices` blocks share.

    Each slice leaves its sums in the workspace, which must be given and takes one accumulator for each
    output and slice. A second kernel adds them in order, and applies the epilogue. Otherwise it is `Gemm`.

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
        EpilogueOutputOp: What turns a total into an output.
        ConvertScaledOp: What stores a slice's sums: a `Convert` that keeps their type.
        ReductionOp: What adds them: a `ReduceAdd` in the accumulator's type, which is the default.
        ThreadblockSwizzle: The order in which blocks take tiles.
        Stages: Steps over K that shared memory holds at once.
        kAlignmentA: Elements of A in one load.
        kAlignmentB: Elements of B in one load.
        Operator: The inner operation.
    """

    ConvertScaledOp: Convert
    """What stores a slice's sums in the workspace."""
    ReductionOp: ReduceAdd
    """What adds the slices' sums."""

    _name = "GemmSplitKParallel"
    _kind = GemmKind.kGemm
    _swizzles = SWIZZLES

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
        ConvertScaledOp: Convert | None = None,
        ReductionOp: Any = None,
        ThreadblockSwizzle: Any = GemmSplitKHorizontalThreadblockSwizzle,
        Stages: int | None = None,
        kAlignmentA: int | None = None,
        kAlignmentB: int | None = None,
        Operator: Any = None,
    ) -> None:
        self._instantiate(locals())
        total = self.ElementAccumulator
        if ConvertScaledOp is None:
            defaults = DefaultGemmConfiguration(OperatorClass, ArchTag, ElementA, ElementB, total, total)
            ConvertScaledOp = Convert(total, defaults.EpilogueOutputOp.kCount, total)
        static_assert(
            isinstance(ConvertScaledOp, Convert)
            and ConvertScaledOp.ElementOutput is ConvertScaledOp.ElementAccumulator is total,
            "ConvertScaledOp must be a Convert from the accumulator's type to the same",
            ConvertScaledOp=ConvertScaledOp,
            ElementAccumulator=total,
        )
        add = ReduceAdd(total, total, self.kAlignmentC)
        static_assert(
            ReductionOp in (None, add), f"ReductionOp must be None or {add}", ReductionOp=ReductionOp
        )
        vars(self).update(ConvertScaledOp=ConvertScaledOp, ReductionOp=add)

    @property
    def Arguments(self) -> Arguments:
        """The struct of one call's size, pointers, scalars and slices."""
        return Arguments(self)

    @property
    def ReductionKernel(self) -> Any:
        """The second kernel, a `ReduceSplitK`, which adds the slices and applies the epilogue."""
        return ReductionKernel(self.EpilogueOutputOp, self.ReductionOp)

    def _workspace_size(self, args: Any) -> int:
        counts = *args.problem_size.mn(), args.split_k_slices
        return self.ElementAccumulator.size * math.prod(max(0, count) for count in counts)


class ColumnMajorGemmSplitKParallel(ColumnMajorForm, GemmSplitKParallel):
    """`GemmSplitKParallel` with a column-major output, which computes ``D.T = B.T @ A.T`` instead.

    The tile shapes and the swizzle apply to the exchanged product: their M runs along the columns of D.
    """

"""The template arguments of a `GemmGrouped`. Importing them from `kernel/` would load every level."""

from __future__ import annotations

from typing import Any

from ..core.elements import element_type
from ..core.instantiation import of_kind
from ..core.layouts import ColumnMajor, NoPermute
from ..core.struct import NestedType
from ..core.template import TypeValue, static_assert
from ..core.type_ids import ComplexTransform
from . import _modes
from ._modes import SharedMemoryClearOption


class GemmKernel(NestedType[Any]):
    """What a `DefaultGemmGrouped` hands to `GemmGrouped`, which shows its members and runs it."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("this GemmKernel is only a description; run it with gemm.device.GemmGrouped(kernel)")


class DefaultGemmGrouped(TypeValue[Any]):
    """Names the kernel of a `GemmGrouped`, which checks that the arguments suit each other.

    Args:
        ElementA: The type of A.
        LayoutA: Its layout.
        TransformA: Whether A is conjugated.
        kAlignmentA: Elements of A in one load.
        ElementB: The type of B.
        LayoutB: Its layout.
        TransformB: Whether B is conjugated.
        kAlignmentB: Elements of B in one load.
        ElementC: The type of C and D.
        LayoutC: Their layout.
        ElementAccumulator: The type of the sums.
        OperatorClass: Which unit multiplies.
        ArchTag: The oldest GPU to serve.
        ThreadblockShape: One block's tile.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        EpilogueOutputOp: What turns a sum into an output.
        ThreadblockSwizzle: Any swizzle. As in CUTLASS it is not used: tiles are taken along rows.
        Stages: Steps over K that shared memory holds at once.
        GroupScheduleMode: Where CUTLASS schedules the tiles. It sets only the size of the workspace.
        Operator: The inner operation; by default `DefaultGemmConfiguration`'s.
        SharedMemoryClear: Any option, since the kernels always fill with zeros.
        PermuteDLayout: `NoPermute`.
    """

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        TransformA: ComplexTransform,
        kAlignmentA: int,
        ElementB: Any,
        LayoutB: Any,
        TransformB: ComplexTransform,
        kAlignmentB: int,
        ElementC: Any,
        LayoutC: Any,
        ElementAccumulator: Any,
        OperatorClass: Any,
        ArchTag: Any,
        ThreadblockShape: Any,
        WarpShape: Any,
        InstructionShape: Any,
        EpilogueOutputOp: Any,
        ThreadblockSwizzle: Any,
        Stages: int,
        GroupScheduleMode: _modes.GroupScheduleMode = _modes.GroupScheduleMode.kDeviceOnly,
        Operator: Any = None,
        SharedMemoryClear: SharedMemoryClearOption = SharedMemoryClearOption.kNone,
        PermuteDLayout: Any = NoPermute,
    ) -> None:
        given = {name: value for name, value in locals().items() if name[0].isupper() or name[0] == "k"}
        self._given = {
            name: element_type(x) if name.startswith("Element") else x for name, x in given.items()
        }
        self._arguments = tuple(self._given.values())
        of_kind(GroupScheduleMode, _modes.GroupScheduleMode, "GroupScheduleMode")
        of_kind(SharedMemoryClear, SharedMemoryClearOption, "SharedMemoryClear")
        check_unpermuted(PermuteDLayout)
        self.kInternalTranspose = LayoutC is ColumnMajor
        """Whether the kernel computes ``D.T = B.T @ A.T``, so that a tile's M runs along D's columns."""

    @property
    def GemmKernel(self) -> GemmKernel:
        """The template argument of `GemmGrouped`. It is only a description, with no members of its own."""
        return GemmKernel(self)


def check_unpermuted(layout: object) -> None:
    rule = "PermuteDLayout must be NoPermute, since CUTLASS's permutations of D are not ported"
    static_assert(layout is NoPermute, rule, PermuteDLayout=layout)

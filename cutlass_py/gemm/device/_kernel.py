"""What stands for the typedefs that name an operator's kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.shapes import GemmShape
from ._reduction import kernel_config

if TYPE_CHECKING:
    from ._operator import DeviceOperator

_WARP_SIZE = 32
_WARPGROUP_WARPS = 4


@dataclass(frozen=True)
class GemmKernel:
    """The GPU kernel that an operator's template arguments ask for."""

    family: str
    """Which of the package's kernel families it belongs to."""
    Shape: GemmShape
    """One block's tile, in elements."""
    WarpCount: GemmShape
    """The warps that multiply, along each axis of the tile."""
    kThreadCount: int
    """Threads in a block."""
    OutputOp: Any
    """What turns a sum into an output."""
    ThreadblockSwizzle: Any
    """How blocks map to tiles."""

    @staticmethod
    def of(operator: DeviceOperator) -> GemmKernel:
        config = kernel_config(operator)
        m, n, k = (whole // part for whole, part in zip(config.tile, config.warp, strict=True))
        # A wgmma block has one more warpgroup, which only loads.
        group, loaders = (_WARPGROUP_WARPS, _WARPGROUP_WARPS) if config.family == "wgmma" else (1, 0)
        return GemmKernel(
            config.family,
            operator.ThreadblockShape,
            GemmShape(m * group, n, k),
            _WARP_SIZE * (m * n * k * group + loaders),
            operator.EpilogueOutputOp,
            operator.ThreadblockSwizzle,
        )

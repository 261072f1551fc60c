"""The kernel that an operator's template arguments ask for."""

from __future__ import annotations

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...backends.cuda.families.simt import can_stage
from ...backends.cuda.planning import recode
from ...backends.problem import MAX_ALIGNMENT, KernelConfig, Mnk
from ...core import arch
from ...core.integers import round_up
from ...core.layouts import ColumnMajor
from ...core.shapes import GemmShape
from ...epilogue.thread import LinearCombination

if TYPE_CHECKING:
    from ._operator import DeviceOperator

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
        group, loaders = 1, 0
        if config.family == "wgmma":
            # One more warpgroup only loads; beside a lone one that multiplies, a single warp does.
            group, loaders = _WARPGROUP_WARPS, _WARPGROUP_WARPS if m > 1 else 1
        return GemmKernel(
            config.family,
            operator.ThreadblockShape,
            GemmShape(m * group, n, k),
            arch.WARP_SIZE * (m * n * k * group + loaders),
            operator.EpilogueOutputOp,
            operator.ThreadblockSwizzle,
        )


@functools.lru_cache(maxsize=256)
def kernel_config(
    operator: DeviceOperator, has_scalar_pointers: bool = False, slices: int = 1
) -> KernelConfig:
    """The kernel that the template arguments ask for."""
    is_transposed = operator.LayoutC is ColumnMajor
    config = _for_unpacked_factors(
        operator,
        KernelConfig(
            _family(operator),
            _mnk(operator.ThreadblockShape),
            _mnk(operator.WarpShape),
            _mnk(operator.InstructionShape),
            operator.kStages,
            split_k=slices,
            transposed=is_transposed,
        ),
    )
    access_a, access_b = (_access(operator, operand, config) for operand in "AB")
    # GemmEpilogue scales real sums and reads one array, C.
    is_linear = isinstance(operator.EpilogueOutputOp, LinearCombination) and not has_scalar_pointers
    is_staged = config.family == "simt" and is_linear and operator.ElementC.kind != "complex"
    return dataclasses.replace(
        config,
        access=(access_b, access_a) if is_transposed else (access_a, access_b),
        staged_epilogue=is_staged and can_stage(config),
    )


def _family(operator: DeviceOperator) -> Any:
    if operator.OperatorClass is arch.OpClassSimt:
        return "simt"
    if operator.OperatorClass is arch.OpClassWmmaTensorOp:
        return "wmma"
    has_wgmma = operator.ArchTag.kMinComputeCapability >= 90 and operator.ElementA.bits < 64
    return "wgmma" if has_wgmma else "mma"


def _for_unpacked_factors(operator: DeviceOperator, config: KernelConfig) -> KernelConfig:
    """Where tensor cores get wider elements than are stored, a step over K keeps its bytes, or as near."""
    elements = operator.ElementA, operator.ElementB
    stored = max(element.bits for element in elements)
    read = max(recode.readable(element, config.family).bits for element in elements)
    if read == stored or config.family == "simt":
        return config
    if config.family == "wgmma":
        depths = [128, 128 * config.warp.k // config.tile.k, 32]
    else:
        depths = [round_up(shape.k * stored, 256) // read for shape in (config.tile, config.warp)]
        depths.append(max(16, config.instruction.k * stored // read))
    shapes = config.tile, config.warp, Mnk(16, 16, 16) if config.family == "wmma" else config.instruction
    tile, warp, instruction = (shape._replace(k=k) for shape, k in zip(shapes, depths, strict=True))
    return dataclasses.replace(config, tile=tile, warp=warp, instruction=instruction)


def _access(operator: DeviceOperator, operand: str, config: KernelConfig) -> int:
    alignment: int = getattr(operator, f"kAlignment{operand}")
    element = getattr(operator, f"Element{operand}")
    read = recode.readable(element, config.family)
    return alignment if read is element else math.gcd(alignment, MAX_ALIGNMENT // read.size, config.tile.k)


def _mnk(shape: GemmShape) -> Mnk:
    return Mnk(shape.kM, shape.kN, shape.kK)

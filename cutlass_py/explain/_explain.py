"""`explain`."""

from __future__ import annotations

from typing import Any

from .. import gemm
from ..backends.cuda.common.gpu import H100, TYPICAL_GPUS, Gpu
from ..core.arrays import CPU
from ..core.descriptions import MathInstructionDescription
from ..core.overloads import integer
from ..core.template import Object
from ..epilogue.warp import TileIteratorWmmaTensorOp
from ..gemm.device._launcher import Launcher
from ..gemm.device._operator import DeviceOperator
from ..linalg import MatmulPlan
from ..operators.job import typical_problem
from . import _tiles
from ._instructions import InstructionExplanation, explain_instruction
from ._kernels import KernelExplanation, explain_operator, explain_plan
from ._shared_memory import TileExplanation, explain_tile


def explain(
    subject: Any, *, skew: int | None = None, compute_capability: int | None = None
) -> TileExplanation | KernelExplanation | InstructionExplanation:
    """Explain how a class uses shared memory, or which kernel a plan or an operator runs.

    Args:
        subject: An instantiation of the shared-tile traits, ``GemmEpilogue`` or
            ``TileIteratorWmmaTensorOp``; an operator such as ``GemmBatched``; an object of one of
            those; a ``MatmulPlan``; or a ``MathInstructionDescription``.
        skew: Scalars of padding a row, to try in place of the class's own. The WMMA iterator's own is
            its ``Padding``, after rows as wide as the warp's tile.
        compute_capability: Explain a kernel for a typical card of this kind, such as 80. By default it
            is for the GPU that holds the arrays, or for an H100.

    Raises:
        TypeError: `subject` is none of those, or an option does not apply to it.
        ValueError: `skew` would misalign the accesses, `compute_capability` is unknown, or a tile in
            shared memory has more than 2**14 threads or 2**20 scalars.
    """
    kind = subject._type if isinstance(subject, Object) else subject
    has_kernel = isinstance(kind, MatmulPlan | DeviceOperator)
    if compute_capability is not None and not has_kernel:
        raise TypeError(f"compute_capability applies to a plan or an operator, not to {type(kind).__name__}")
    if has_kernel or isinstance(kind, MathInstructionDescription):
        if skew is not None:
            raise TypeError(f"skew applies to a tile in shared memory, not to {type(kind).__name__}")
        return _explain_kernel(subject, kind, compute_capability) if has_kernel else explain_instruction(kind)
    return explain_tile(_tile(kind), None if skew is None else integer(skew, "skew"))


def _tile(kind: Any) -> _tiles.Tile:
    match kind:
        case gemm.GemmSharedLoadTileATraits() | gemm.GemmSharedLoadTileBTraits():
            return _tiles.operand_tile(kind)
        case gemm.GemmSharedStoreTileDTraits():
            return _tiles.output_tile(kind, "store")
        case gemm.GemmSharedLoadTileDTraits():
            return _tiles.output_tile(kind, "load")
        case gemm.GemmEpilogue():
            return _tiles.epilogue_tile(kind)
        case TileIteratorWmmaTensorOp():
            return _tiles.wmma_tile(kind)
    found = f"the class {kind.__name__}" if isinstance(kind, type) else f"a {type(kind).__name__}"
    raise TypeError(
        "explain takes a plan, an instruction's description, or an instantiated operator, shared-tile "
        f"traits, GemmEpilogue or TileIteratorWmmaTensorOp, but got {found}"
    )


def _explain_kernel(
    subject: Any, kind: MatmulPlan | DeviceOperator, capability: int | None
) -> KernelExplanation:
    if isinstance(kind, MatmulPlan):
        call = kind._planned
        return explain_plan(call.problem, None if capability else call.config, _gpu(call.device, capability))
    if isinstance(subject, Launcher) and subject._ready:
        job, plan = subject._ready.job, subject._ready.plan
        config = job.config if capability else plan.config or job.config
        return explain_operator(job.problem, config, _gpu(job.device, capability), has_sizes=True)
    return explain_operator(
        typical_problem(kind._signature), kind._signature.config, _gpu(CPU, capability), has_sizes=False
    )


def _gpu(device: int, capability: int | None) -> Gpu:
    if capability is not None:
        if capability not in TYPICAL_GPUS:
            raise ValueError(f"compute_capability is {capability!r}, but must be one of {list(TYPICAL_GPUS)}")
        return TYPICAL_GPUS[capability]
    if device == CPU:
        return H100
    from ..backends.cuda.runtime import driver

    return driver.gpu(device)

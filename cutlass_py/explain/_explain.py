"""`explain`."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import arch, gemm
from ..backends.cuda.common.gpu import H100, TYPICAL_GPUS, Gpu
from ..backends.cuda.runtime import driver
from ..core.arrays import CPU
from ..core.coord import CoordLike
from ..core.descriptions import MathInstructionDescription
from ..core.overloads import integer
from ..core.template import Object
from ..epilogue.threadblock._output_iterator import MappedIterator
from ..epilogue.warp import TileIteratorWmmaTensorOp
from ..epilogue.warp._fragment_iterators import FragmentIterator
from ..epilogue.warp._tile_iterators import LaneTileIterator
from ..gemm._v1.tile_iterator import TileIteratorBase
from ..gemm.device._launcher import Launcher
from ..gemm.device._operator import DeviceOperator
from ..gemm.warp._iterator import IteratorType as WarpIterator
from ..linalg import MatmulPlan, grouped_matmul
from ..linalg._quantized import Grouped
from ..operators.job import typical_problem
from ..transform.threadblock._tile import IteratorType as BlockIterator
from . import _thread_maps, _tiles
from ._explanation import Explanation
from ._instructions import explain_instruction
from ._iterators import explain_iterator
from ._kernels import KernelExplanation, explain_operator, explain_plan
from ._layouts import explain_layout
from ._shared_memory import explain_tile

_ITERATORS = BlockIterator, WarpIterator, LaneTileIterator, MappedIterator


def explain(
    subject: Any,
    *,
    skew: int | None = None,
    compute_capability: int | None = None,
    extent: CoordLike | None = None,
) -> Any:
    """Explain which thread touches what, and what that costs; or which kernel a plan or an operator runs.

    Args:
        subject: An instantiated layout, thread map, tile or fragment iterator, ``arch.Mma`` or ``arch.Wmma``;
            ``arch.ldsm``; the shared-tile traits or ``GemmEpilogue`` of 1.x; an operator such as
            ``GemmBatched``; an object of one of those; a ``MatmulPlan``; a ``functools.partial`` of
            ``grouped_matmul`` with all its arguments; or a ``MathInstructionDescription``.
        skew: Scalars of padding a row of shared memory, to try in place of the class's own. An iterator's
            own is its ``Padding`` or else 0, after rows as wide as its tile.
        compute_capability: Explain a kernel for a typical card of this kind, such as 80. By default it
            is for the GPU that holds the arrays, or for an H100.
        extent: The size of the tensor to show a layout on. By default it just holds the layout's pattern.

    Returns:
        An `Explanation`, of the class that suits `subject`.

    Raises:
        TypeError: `subject` is none of those, or an option does not apply to it.
        ValueError: `skew` would misalign the accesses, `compute_capability` is unknown, or a tile has more
            than 2**14 threads or 2**20 scalars.
    """
    if isinstance(subject, partial) and subject.func is grouped_matmul:
        subject = _grouped_plan(*subject.args, **subject.keywords)
    kind = subject._type if isinstance(subject, Object) else subject
    has_kernel = isinstance(kind, MatmulPlan | DeviceOperator)
    is_layout = hasattr(kind, "kStrideRank") and hasattr(kind, "TensorCoord")
    found = None if has_kernel or is_layout else _explain_part(kind)
    for name, value, applies, what in (
        ("compute_capability", compute_capability, has_kernel, "a plan or an operator"),
        ("skew", skew, isinstance(found, _tiles.Tile), "a tile in shared memory"),
        ("extent", extent, is_layout, "a layout"),
    ):
        if value is not None and not applies:
            raise TypeError(f"{name} applies to {what}, not to {type(kind).__name__}")
    if isinstance(found, _tiles.Tile):
        return explain_tile(found, None if skew is None else integer(skew, "skew"))
    if is_layout:
        return explain_layout(subject, extent)
    return found or _explain_kernel(subject, kind, compute_capability)


def _grouped_plan(x: Any, w: Any, offsets: Any, **options: Any) -> MatmulPlan:
    return MatmulPlan(x, Grouped(w, offsets), **options)


def _explain_part(kind: Any) -> Explanation | _tiles.Tile:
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
        case MathInstructionDescription():
            return explain_instruction(kind)
        case arch.Mma() | arch.Wmma():
            return _thread_maps.explain_mma(kind)
        case arch.ldsm:
            return _thread_maps.explain_ldsm()
        case FragmentIterator():
            return _thread_maps.explain_fragment_iterator(kind)
        case _ if isinstance(kind, _ITERATORS):
            return explain_iterator(kind)
        case TileIteratorBase(Traits=part) | object(Type=object(initial_offset=_) as part):
            return _explain_part(part)
        case object(kThreads=_, initial_offset=_):
            return _thread_maps.explain_thread_map(kind)
    found = f"the class {kind.__name__}" if isinstance(kind, type) else f"a {type(kind).__name__}"
    raise TypeError(
        "explain takes a plan, an instruction's description, or an instantiated operator, layout, thread "
        f"map, iterator, warp instruction, shared-tile traits or GemmEpilogue, but got {found}"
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
    return H100 if device == CPU else driver.gpu(device)

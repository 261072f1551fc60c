"""The ``simt`` family: ``kernels/simt/simt.cu``, on the CUDA cores. It serves any type, layout and GPU."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from .....core.type_ids import OpcodeClassID
from ....problem import KernelConfig, Mnk, Operand, Problem
from ...common.codegen import problem_header, widest_access
from ...common.family import Family
from ...common.gpu import Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.offers import Offer, listed
from ...common.rules import require, shape_constants, spell
from ...common.scheduler import tile_count
from ...common.splits import distinct
from ...common.tables import Tables
from ..one_group import (
    arguments,
    as_loaded,
    as_weighed,
    conjugation_constants,
    is_listed_conjugate,
)
from . import cost
from .layout import DP4A, FMA, LANES_M, LANES_N, layout, multiplies_bytes, type_fault

TILES = {
    4: (
        ((128, 256), (64, 64), 16),
        ((128, 128), (32, 64), 16),
        ((64, 128), (32, 64), 16),
        ((64, 64), (32, 32), 16),
        ((32, 32), (16, 32), 16),
    ),
    8: (((128, 128), (32, 32), 16), ((64, 128), (32, 64), 8), ((32, 32), (16, 16), 16)),
    16: (((64, 64), (32, 32), 8), ((32, 32), (16, 16), 8)),
}
"""By the accumulator's size: each tile, its warp shape, and the multiply-adds along K in one stage."""


class Simt(Family):
    name = "simt"
    summary = "Each thread multiplies its own block of the tile, on the ordinary cores."
    opcode_class = OpcodeClassID.kSimt
    options = frozenset({"split_k", "access", "staged_epilogue", "tile_order"})
    saturates = True
    takes_pointer_arrays = True
    takes_groups = True
    takes_any_scales = True

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        return listed(self.offers(problem, gpu))

    def offers(self, problem: Problem, gpu: Gpu) -> Iterator[Offer]:
        if not type_fault(problem):
            table = _TABLES.of(problem, gpu)
            # Too few tiles to fill the GPU: share K out too.
            tile, resident = table.configs.tile, table.layouts.resident_blocks
            tiles = tile_count(problem, tile.m, tile.n)
            fills = np.array([gpu.processors * blocks // tiles for blocks in (0, 1, resident)])
            rows, splits = distinct(np.maximum(1, np.minimum(fills, problem.k // (8 * tile.k))) * table.fits)
            yield _TABLES.offer(problem, table, rows, gpu, split_k=splits)

    def least_microseconds(self, problem: Problem, gpu: Gpu) -> float:
        return cost.least_microseconds(
            as_weighed(problem), (DP4A if multiplies_bytes(problem) else FMA).k, gpu
        )

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> cost.Counts:
        return cost.count(problem, config, layout(problem, config, gpu), cost.Output.of(problem), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        return adds_in_order(problem, config)

    def reads(self, operand: Operand) -> bool:
        return super().reads(operand) or is_listed_conjugate(operand)

    def can_stage(self, config: KernelConfig) -> bool:
        """Whether ``GemmEpilogue``'s shared tile has a layout for this tile and warp shape."""
        tile, warp = config.tile, config.warp
        if min(warp) < 1 or warp.m % LANES_M or warp.n % LANES_N:
            return False
        return tile.n % 32 == 0 and (tile.n // warp.n) * (tile.k // warp.k) in (1, 2, 4)

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        problem = as_loaded(problem)
        shared = layout(problem, config, gpu)
        staged = config.staged_epilogue and _has_contiguous_rows(problem)
        require(
            not config.staged_epilogue or (self.can_stage(config) and len(problem.sources) <= 1),
            "GemmEpilogue needs a tile whose N is a multiple of 32, 1, 2 or 4 warps along N and K together, "
            f"and one input at most, but got {spell(config.tile)}, {spell(config.warp)} and "
            f"{len(problem.sources)}",
        )
        params, grid = arguments(problem, config)
        header = problem_header(
            problem,
            access=shared.access,
            output_access=1 if staged else shared.runs[1],
            order=config.tile_order,
            **shape_constants(config),
            **conjugation_constants(problem),
            kPack=config.instruction.k,
            kRunM=shared.runs[0],
            kRunN=shared.runs[1],
            kSkewA=shared.skews[0],
            kSkewB=shared.skews[1],
            kStaged=staged,
            kListsSizes=bool(problem.sizes),
            kSharedBytes=shared.shared_bytes,
            kResidentBlocks=shared.resident_blocks,
        )
        for side, factor in ("A", problem.a), ("B", problem.b):
            header += f"#define SIMT_CODING_{side} {{{_coding(factor)}}}\n"
        source = Source("simt/simt.cu", header, gpu.architecture)
        return Kernel(
            source, "simt_gemm", grid.tile_count, shared.threads, shared.shared_bytes, (params, grid)
        )


def _coding(factor: Operand) -> str:
    """The fields of ``Coding``."""
    if not (scale := factor.scale):
        return ""
    zero = 0 if isinstance(scale.zero, Operand) else int(np.float32(scale.zero).view(np.uint32))
    flags = factor.element.kind == "int", factor.strides[3] == 1, isinstance(scale.zero, Operand)
    block = (min(extent, (1 << 31) - 1) for extent in scale.block)
    return "{}, {:d}, {:d}, {:d}, {}, {{{}, {}}}, {{{}, {}}}".format(
        factor.element.bits, *flags, zero, *block, *scale.shift
    )


def _kind(problem: Problem) -> Hashable:
    """All that `layout` depends on in a problem."""
    problem = as_loaded(problem)
    factors = (problem.a, problem.m, problem.k), (problem.b, problem.k, problem.n)
    return problem.accumulator, *(
        (x.element, x.strides[2] == 1, x.strides[3] == 1, widest_access(x, *sizes)) for x, *sizes in factors
    )


def _kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    instruction = DP4A if multiplies_bytes(problem) else FMA
    stages = 3 if gpu.capability >= 80 else 2
    configs = []
    for tile, warp, rows in TILES[max(4, problem.accumulator.size)]:
        depth = rows * instruction.k
        configs.append(KernelConfig("simt", Mnk(*tile, depth), Mnk(*warp, depth), instruction, stages))
    return configs


_TABLES = Tables(_kind, _kernels, layout, cost.Output.of, cost.count)


def _has_contiguous_rows(problem: Problem) -> bool:
    """``GemmEpilogue`` needs them. An operator lacks them only if D is a single column."""
    return all(operand.strides[3] == 1 for operand in (problem.d, *problem.sources))

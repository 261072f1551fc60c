"""The ``simt`` family: ``kernels/simt/simt.cu``, on the CUDA cores. It serves any type, layout and GPU."""

from __future__ import annotations

import dataclasses

from .....core.type_ids import OpcodeClassID
from ....problem import KernelConfig, Mnk, Problem, UnsupportedError
from ...common.codegen import problem_header
from ...common.family import Family
from ...common.gpu import Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.rules import require, shape_constants, spell
from ...common.scheduler import tile_count, tiled_arguments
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

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        if type_fault(problem):
            return []
        instruction = DP4A if multiplies_bytes(problem) else FMA
        stages = 3 if gpu.capability >= 80 else 2
        configs = []
        for tile, warp, rows in TILES[max(4, problem.accumulator.size)]:
            depth = rows * instruction.k
            config = KernelConfig("simt", Mnk(*tile, depth), Mnk(*warp, depth), instruction, stages)
            try:
                room = gpu.processors * layout(problem, config, gpu).resident_blocks
            except UnsupportedError:  # It takes more shared memory than this GPU has.
                continue
            configs.append(config)
            # Too few tiles to fill the GPU: share K out too.
            tiles = tile_count(problem, *tile[:2])
            splits = {min(blocks // tiles, problem.k // (8 * depth)) for blocks in (gpu.processors, room)}
            configs += [dataclasses.replace(config, split_k=split) for split in sorted(splits) if split > 1]
        return configs

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> cost.Counts:
        return cost.count(problem, config, layout(problem, config, gpu), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        return adds_in_order(problem, config)

    def can_stage(self, config: KernelConfig) -> bool:
        """Whether ``GemmEpilogue``'s shared tile has a layout for this tile and warp shape."""
        tile, warp = config.tile, config.warp
        if min(warp) < 1 or warp.m % LANES_M or warp.n % LANES_N:
            return False
        return tile.n % 32 == 0 and (tile.n // warp.n) * (tile.k // warp.k) in (1, 2, 4)

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        shared = layout(problem, config, gpu)
        staged = config.staged_epilogue and _has_contiguous_rows(problem)
        require(
            staged or config.warp.k == config.tile.k,
            f"warps of {spell(config.warp)} split the K of the tile {spell(config.tile)}, and only "
            "GemmEpilogue adds their sums up; it serves real LinearCombination, with 1, 2 or 4 warps along "
            "N and K together",
        )
        require(
            not config.staged_epilogue or (self.can_stage(config) and len(problem.sources) <= 1),
            "GemmEpilogue needs a tile whose N is a multiple of 32, 1, 2 or 4 warps along N and K together, "
            f"and one input at most, but got {spell(config.tile)}, {spell(config.warp)} and "
            f"{len(problem.sources)}",
        )
        params, grid = tiled_arguments(problem, config)
        header = problem_header(
            problem,
            access=shared.access,
            output_access=1 if staged else shared.runs[1],
            order=config.tile_order,
            **shape_constants(config),
            kPack=config.instruction.k,
            kRunM=shared.runs[0],
            kRunN=shared.runs[1],
            kSkewA=shared.skews[0],
            kSkewB=shared.skews[1],
            kStaged=staged,
            kSharedBytes=shared.shared_bytes,
            kResidentBlocks=shared.resident_blocks,
        )
        source = Source("simt/simt.cu", header, gpu.architecture)
        return Kernel(
            source, "simt_gemm", grid.tile_count, shared.threads, shared.shared_bytes, (params, grid)
        )


def _has_contiguous_rows(problem: Problem) -> bool:
    """``GemmEpilogue`` needs them. An operator lacks them only if D is a single column."""
    return all(operand.strides[3] == 1 for operand in (problem.d, *problem.sources))

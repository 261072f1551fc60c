"""The ``mma`` family: ``kernels/mma/mma.cu``, on the tensor cores of every GPU from Turing on."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from .....core.elements import ElementType, half_t
from .....core.integers import ceil_div
from .....core.type_ids import OpcodeClassID
from ....problem import KernelConfig, Mnk, Operand, Problem, replaced
from ...common.codegen import problem_header, widest_access
from ...common.family import Family
from ...common.gpu import Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.offers import Offer, listed
from ...common.rules import keeping_step_bytes, require, shape_constants, spell
from ...common.scheduler import lists_strides, tile_count
from ...common.splits import distinct, split_choices
from ...common.tables import Tables
from ..one_group import arguments, as_loaded, as_weighed, is_listed_conjugate, is_ragged
from ..warp_product import OPERATORS, instruction_header, instructions, line_alignment
from . import cost
from .layout import layout, may_be_flat


class Tile(NamedTuple):
    """A tile that `candidates` offers."""

    m: int
    n: int
    warp_m: int
    warp_n: int
    step_bytes: int
    """Of K in one stage."""
    stages: int


_NARROW_TILES = (
    Tile(128, 128, 32, 128, 64, 3),
    Tile(128, 96, 32, 96, 128, 2),
    Tile(128, 64, 32, 64, 128, 2),
    Tile(128, 32, 32, 32, 128, 3),
    Tile(128, 16, 32, 16, 128, 3),
    Tile(256, 16, 64, 16, 32, 3),
    Tile(64, 256, 16, 256, 64, 2),
    Tile(64, 128, 32, 64, 128, 2),
    Tile(64, 64, 16, 64, 128, 3),
    Tile(64, 32, 16, 32, 128, 3),
    Tile(32, 128, 32, 32, 128, 3),
    Tile(16, 128, 16, 32, 128, 3),
    Tile(16, 64, 16, 16, 128, 4),
)

TILES = {
    **dict.fromkeys((1, 2, 4), _NARROW_TILES),
    8: (
        Tile(128, 128, 32, 64, 256, 3),
        Tile(128, 64, 64, 32, 128, 3),
        Tile(64, 64, 32, 32, 128, 3),
        Tile(64, 16, 16, 16, 128, 3),
        Tile(16, 64, 16, 16, 128, 3),
        Tile(32, 32, 16, 16, 128, 3),
    ),
    16: (Tile(64, 64, 32, 32, 128, 3), Tile(32, 32, 16, 16, 128, 3)),
}
"""By the size of an operand's element."""


class Mma(Family):
    name = "mma"
    summary = "Warps load tiles through shared memory, and multiply them on tensor cores by mma.sync."
    opcode_class = OpcodeClassID.kTensorOp
    options = frozenset({"split_k", "access", "tile_order"})
    saturates = True
    operators = frozenset(OPERATORS)
    takes_pointer_arrays = True
    takes_groups = True

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        return listed(self.offers(problem, gpu))

    def offers(self, problem: Problem, gpu: Gpu) -> Iterator[Offer]:
        if gpu.capability != 90 or problem.groups:
            # Where `wgmma` may not serve, the tensor cores are worth a pass.
            a, b = self._unpacked(problem.a), self._unpacked(problem.b.transposed()).transposed()
            problem = replaced(problem, a=a, b=b)
        if not _refusal(problem, gpu):
            table = _TABLES.of(problem, gpu)
            tile, slots = table.configs.tile, gpu.processors * table.layouts.resident_blocks
            choices = split_choices(tile_count(problem, tile.m, tile.n), problem.k // tile.k, slots)
            # Steps of a single sector waste less of a very short K, but are slow to walk a longer one.
            suits = (tile.k * problem.a.element.size > 32) | (problem.k <= 2 * tile.k)
            rows, splits = distinct(choices * (table.fits & suits))
            yield _TABLES.offer(problem, table, rows, gpu, split_k=splits)

    def least_microseconds(self, problem: Problem, gpu: Gpu) -> float:
        tiles = TILES.get(problem.a.element.size)
        return cost.least_microseconds(as_weighed(problem), tiles, gpu) if tiles else 0

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> cost.Counts:
        config = self._as_run(problem, config, gpu)
        return cost.count(problem, config, layout(problem, config, gpu), cost.Output.of(problem), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        # Widened to f16, fp8 is not summed as the model sums it.
        return self.factor_type(problem.a.element) is problem.a.element and adds_in_order(problem, config)

    def reads(self, operand: Operand) -> bool:
        return 1 in operand.strides[2:] and (super().reads(operand) or is_listed_conjugate(operand))

    def factor_type(self, element: ElementType) -> ElementType:
        return half_t if (element.kind, element.bits) == ("float", 8) else super().factor_type(element)

    def for_unpacked(self, config: KernelConfig, stored_bits: int, unpacked_bits: int) -> KernelConfig:
        return keeping_step_bytes(config, stored_bits, unpacked_bits)

    def instruction(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Mnk:
        """The configuration's shape, or if the GPU lacks that, the nearest that fits the warp."""
        require(not (reason := _refusal(problem, gpu)), reason)
        asked = config.instruction
        require(min(asked) > 0, f"the instruction shape must be positive, but got {spell(asked)}")

        def distance(shape: Mnk) -> tuple[bool, float]:
            misfits = shape != asked and any(
                whole % part for whole, part in zip(config.warp, shape, strict=True)
            )
            return misfits, sum(abs(math.log2(x / y)) for x, y in zip(shape, asked, strict=True))

        return min(instructions(problem, gpu), key=distance)

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        problem, config = as_loaded(problem), self._as_run(problem, config, gpu)
        shared = layout(problem, config, gpu)
        header = problem_header(
            problem,
            access=(1, 1),
            output_access=16 if shared.pitch_d else 2,
            order=config.tile_order,
            **shape_constants(config),
            kThreads=shared.threads,
            kResidentBlocks=shared.resident_blocks,
            kAlignmentA=shared.a.alignment,
            kAlignmentB=shared.b.alignment,
            kPitchA=shared.a.pitch,
            kPitchB=shared.b.pitch,
            kLanesA=shared.a.lanes,
            kLanesB=shared.b.lanes,
            kStoreKind=int(shared.store),
            kPitchD=shared.pitch_d,
            kStageBytes=shared.stage_bytes,
            kLags=shared.lags,
            kListsSizes=bool(problem.sizes),
        )
        source = Source(
            "mma/mma.cu", header + instruction_header(problem, config.instruction), gpu.architecture
        )
        # While L2 holds B, whole rows of tiles run together, so that the sectors they share are written once.
        holds_b = problem.k * problem.n * problem.b.element.size <= gpu.l2_bytes // 8
        params, grid = arguments(problem, config, band=1 if holds_b else 2048)
        matrix_tiles = ceil_div(problem.m, config.tile.m) * ceil_div(problem.n, config.tile.n)
        is_persistent, blocks = not (is_ragged(problem) or lists_strides(problem)), grid.tile_count
        if is_persistent:
            blocks = _blocks(blocks, matrix_tiles, gpu.processors * shared.resident_blocks)
        shared_bytes = config.stages * shared.stage_bytes
        return Kernel(
            source, "mma_gemm", blocks, shared.threads, shared_bytes, (params, grid), persistent=is_persistent
        )

    def _unpacked(self, factor: Operand) -> Operand:
        """Like what a route leaves of a factor whose columns run along K: fp8 is widened, and gaps closed."""
        return factor if self.reads(factor) else Operand(self.factor_type(factor.element), (0, 0, 0, 1))

    def _as_run(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> KernelConfig:
        shape = self.instruction(problem, config, gpu)
        return config if shape == config.instruction else dataclasses.replace(config, instruction=shape)


def configuration(tile: Tile, problem: Problem, gpu: Gpu) -> KernelConfig:
    """`tile` for the problem's types."""
    depth = tile.step_bytes // problem.a.element.size
    # Without asynchronous copies, more stages hide nothing.
    stages = tile.stages if gpu.capability >= 80 else 2
    shapes = Mnk(tile.m, tile.n, depth), Mnk(tile.warp_m, tile.warp_n, depth), instructions(problem, gpu)[0]
    return KernelConfig("mma", *shapes, stages)


def _kind(problem: Problem) -> Hashable:
    """All that `layout` depends on in a problem."""
    problem = as_loaded(problem)
    a, b, d = problem.a, problem.b, problem.d
    factors = ((x.element, x.strides[2] == 1, x.strides[3] == 1, line_alignment(x)) for x in (a, b))
    access = d.element.size * widest_access(d, problem.m, problem.n)
    spanning_warps = may_be_flat(problem, access) and sum(
        problem.n <= tile.warp_n for tile in TILES[a.element.size]
    )
    output = d.element.size, d.strides[3] == 1, access, spanning_warps
    return *factors, *output, problem.accumulator, problem.operator, len(problem.sources), is_ragged(problem)


def _kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    return [configuration(tile, problem, gpu) for tile in TILES[problem.a.element.size]]


_TABLES = Tables(_kind, _kernels, layout, cost.Output.of, cost.count, cost.CORRECTION)


def _blocks(tiles: int, matrix_tiles: int, slots: int) -> int:
    """The grid's size. One coprime to a matrix's tiles shares the edge tiles evenly, if it adds no round."""
    most, rounds = min(tiles, slots), ceil_div(tiles, slots)
    as_quick = range(most, ceil_div(tiles, rounds) - 1, -1)
    return next((blocks for blocks in as_quick if math.gcd(blocks, matrix_tiles) == 1), most)


def _refusal(problem: Problem, gpu: Gpu) -> str:
    """Why no configuration can run `problem`, or nothing."""
    if not instructions(problem, gpu):
        a, b = problem.a.element, problem.b.element
        by = f" by the operator {problem.operator}" * (problem.operator in OPERATORS)
        return f"the {gpu.name} has no mma.sync that sums {a} times {b} in {problem.accumulator}{by}"
    for name, operand in (("A", problem.a), ("B", problem.b)):
        if 1 not in operand.strides[2:]:
            return f"mma needs contiguous rows or columns, but {name}'s strides are {operand.strides[2:]}"
    return ""

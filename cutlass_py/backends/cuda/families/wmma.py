"""The ``wmma`` family: ``kernels/wmma/wmma.cu``. It serves operators that ask for ``OpClassWmmaTensorOp``."""

from __future__ import annotations

import dataclasses

from ....core.arch import WARP_SIZE
from ....core.elements import bfloat16_t, float32, half_t, int8_t, int32_t, uint8_t
from ....core.integers import round_up
from ....core.type_ids import OpcodeClassID
from ...problem import KernelConfig, Mnk, Problem
from ..common.codegen import problem_header
from ..common.family import Family
from ..common.gpu import Gpu
from ..common.kernel import Kernel, Source
from ..common.loader import Side, sides
from ..common.rules import (
    block_threads,
    keeping_step_bytes,
    require,
    require_shared_memory,
    shape_constants,
    spell,
    sum_registers,
)
from ..common.scheduler import tiled_arguments

INSTRUCTIONS = (Mnk(16, 16, 16), Mnk(32, 8, 16), Mnk(8, 32, 16))

_ACCUMULATORS = {half_t: (half_t, float32), bfloat16_t: (float32,), int8_t: (int32_t,), uint8_t: (int32_t,)}
_STAGING_PADDING = 8
"""``TileIteratorWmmaTensorOp::Padding::kColumn``."""


class Wmma(Family):
    """It has no candidates: the ``mma`` family runs the same instructions with less shared-memory traffic."""

    name = "wmma"
    summary = "Warps multiply on tensor cores through the WMMA API, and write through its tile iterator."
    opcode_class = OpcodeClassID.kWmmaTensorOp
    options = frozenset({"split_k", "access", "tile_order"})

    def for_unpacked(self, config: KernelConfig, stored_bits: int, unpacked_bits: int) -> KernelConfig:
        config = keeping_step_bytes(config, stored_bits, unpacked_bits)
        return dataclasses.replace(config, instruction=Mnk(16, 16, config.instruction.k))

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        element, accumulator = problem.a.element, problem.accumulator
        require(
            element is problem.b.element and accumulator in _ACCUMULATORS.get(element, ()),
            "WMMA multiplies two of half_t into half_t or float32, bfloat16_t into float32, or int8_t or "
            f"uint8_t into int32_t, but got {element} and {problem.b.element} into {accumulator}",
        )
        require(
            element is not bfloat16_t or gpu.capability >= 80,
            f"WMMA on bfloat16_t needs compute capability 8.0, but the {gpu.name} has {gpu.capability / 10}",
        )
        require(
            config.instruction in INSTRUCTIONS,
            f"a WMMA is one of {', '.join(map(spell, INSTRUCTIONS))}, but got {spell(config.instruction)}",
        )
        threads = block_threads(config)
        require(config.stages >= 1, f"a wmma kernel needs at least 1 stage, but got {config.stages}")
        sum_registers(config, accumulator.size)

        a, b = sides(problem, config)
        (lines_a, pitch_a), (lines_b, pitch_b) = (_stage(side, config.tile.k) for side in (a, b))
        stages = config.stages * (lines_a * pitch_a + lines_b * pitch_b) * element.size
        staging = (
            threads
            // WARP_SIZE
            * config.instruction.m
            * (config.warp.n + _STAGING_PADDING)
            * accumulator.size
        )
        shared = max(stages, staging)
        require_shared_memory(shared, config, gpu)

        params, grid = tiled_arguments(problem, config)
        header = problem_header(
            problem,
            access=(a.access, b.access),
            output_access=4,
            order=config.tile_order,
            **shape_constants(config),
            kInstructionM=config.instruction.m,
            kInstructionN=config.instruction.n,
            kPitchA=pitch_a,
            kPitchB=pitch_b,
            kSharedBytes=shared,
        )
        source = Source("wmma/wmma.cu", header, gpu.architecture, cuda_headers=True)
        return Kernel(source, "wmma_gemm", grid.tile_count, threads, shared, (params, grid))


def _stage(side: Side, depth: int) -> tuple[int, int]:
    """A stage's contiguous lines, and the elements between them: an odd multiple of 16 bytes."""
    lines, length = (side.extent, depth) if side.along_k else (depth, side.extent)
    size = side.operand.element.size
    return lines, (round_up(length * size, 16) | 16) // size

"""The kernels that run before and after a product: packing, and split-K's reduction."""

from __future__ import annotations

import dataclasses

from ....core.elements import ElementType, float32, uint8_t, uint16_t, uint32_t
from ....core.integers import round_up
from ...expression import ACCUMULATOR, Epilogue
from ...problem import KernelConfig, Mnk, Operand, Problem
from ..common.codegen import problem_header
from ..common.gpu import Gpu
from ..common.kernel import Kernel, Source
from ..common.scheduler import tile_scheduler

# Fitted along with `wgmma_cost`.
_LAUNCH_MICROSECONDS = 1.0
_PACK_EFFICIENCY = 0.9
_SLICE_MICROSECONDS = 0.006
_PARTIALS_COST = 0.48  # Most are still in L2.

_REDUCE_WIDTH = 4


def padded(element: ElementType, batch: tuple[int, int], rows: int, columns: int) -> tuple[Operand, int]:
    """A row-major batch in scratch memory, and its bytes. Long rows start on a cache line."""
    row_bytes = round_up(columns, _REDUCE_WIDTH) * element.size
    row = round_up(row_bytes, 128 if row_bytes > 1024 else 16) // element.size
    strides = (batch[1] * rows * row * (batch[0] > 1), rows * row * (batch[1] > 1), row, 1)
    return Operand(element, strides), batch[0] * batch[1] * rows * row * element.size


def pack_problem(
    source: Operand, target: Operand, batch: tuple[int, int], rows: int, columns: int
) -> Problem:
    """A copy, in the form that ``Params`` takes. Only the elements' size matters, so types share kernels."""
    bits = {1: uint8_t, 2: uint16_t, 4: uint32_t}[source.element.size]
    source, target = source._replace(element=bits), target._replace(element=bits)
    return Problem(
        rows, columns, 1, batch, source, source, target, (), float32, Epilogue(ACCUMULATOR, float32)
    )


def pack_kernel(problem: Problem, gpu: Gpu) -> Kernel:
    per_vector = 16 // problem.a.element.size
    if problem.a.strides[2] == 1 and problem.a.strides[3] != 1:
        tile_m, tile_n = 8 * per_vector, 64
    else:
        vectors = next((count for count in (2, 8) if problem.n <= count * per_vector), 32)
        tile_m, tile_n = 256 // vectors * (4 if problem.m * vectors > 512 else 1), vectors * per_vector
    return pass_kernel("pack", problem, gpu, 256, 1, kTileM=tile_m, kTileN=tile_n)


def pack_microseconds(problem: Problem, gpu: Gpu) -> float:
    moved = problem.batch_count * problem.m * (problem.n + problem.d.strides[2]) * problem.a.element.size
    efficiency = _PACK_EFFICIENCY if 1 in problem.a.strides[2:] else 0.3
    return _LAUNCH_MICROSECONDS + moved / (efficiency * gpu.bytes_per_microsecond)


def reduce_problem(problem: Problem, partials: Operand, slices: int) -> Problem:
    return dataclasses.replace(problem, k=slices, a=partials, b=partials)


def reduce_kernel(problem: Problem, gpu: Gpu) -> Kernel:
    tile_n = 128 if problem.n > 64 else 16
    tile_m = 128 * _REDUCE_WIDTH // tile_n
    return pass_kernel(
        "reduce", problem, gpu, 128, _REDUCE_WIDTH, kTileM=tile_m, kTileN=tile_n, kPerThread=_REDUCE_WIDTH
    )


def reduce_microseconds(problem: Problem, gpu: Gpu) -> float:
    outputs = problem.batch_count * problem.m * problem.n
    moved = outputs * (_PARTIALS_COST * problem.k * problem.accumulator.size + problem.d.element.size)
    return _LAUNCH_MICROSECONDS + _SLICE_MICROSECONDS * problem.k + moved / gpu.bytes_per_microsecond


def pass_kernel(
    name: str, problem: Problem, gpu: Gpu, threads: int, output_access: int, **constants: int
) -> Kernel:
    tile = Mnk(constants["kTileM"], constants["kTileN"], 1)
    tiles, scheduler = tile_scheduler(problem, KernelConfig("simt", tile, tile, tile, 1), band=1)
    header = problem_header(problem, (1, 1), output_access, **constants)
    return Kernel(
        Source(f"passes/{name}.cu", header, gpu.architecture), name, tiles, threads, arguments=(scheduler,)
    )

"""The ``simt`` family: ``kernels/simt/simt.cu``, on the CUDA cores. It serves any type, layout and GPU."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

from .....core.elements import ElementType, int32_t
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem, UnsupportedError
from ...common.codegen import problem_header, widest_access
from ...common.gpu import Gpu
from ...common.kernel import Kernel, Source, slowest
from ...common.loader import Side, sides
from ...common.rules import (
    block_threads,
    require,
    require_shared_memory,
    shape_constants,
    spell,
    sum_registers,
)
from ...common.scheduler import split_range, tile_count, tile_scheduler

LANES_M, LANES_N = 4, 8
FMA, DP4A = Mnk(1, 1, 1), Mnk(1, 1, 4)

_REGISTER_FILE = 1 << 16
_MAX_REGISTERS = 255


class _Shape(NamedTuple):
    """A tile that `candidates` offers."""

    tile: tuple[int, int]
    warp: tuple[int, int]
    rows: int
    """Multiply-adds along K in one stage."""
    efficiency: float
    """The share of the cores' peak that its main loop reaches on an H100, narrow loads aside."""


# By the accumulator's size: a thread has room for 128 words of them.
_SHAPES = {
    4: (
        _Shape((128, 256), (64, 64), 16, 0.87),
        _Shape((128, 128), (32, 64), 16, 0.87),
        _Shape((64, 128), (32, 64), 16, 0.87),
        _Shape((64, 64), (32, 32), 16, 0.84),
        _Shape((32, 32), (16, 32), 16, 0.75),
    ),
    8: (
        _Shape((128, 128), (32, 32), 16, 0.92),
        _Shape((64, 128), (32, 64), 8, 0.89),
        _Shape((32, 32), (16, 16), 16, 0.62),
    ),
    16: (_Shape((64, 64), (32, 32), 8, 0.88), _Shape((32, 32), (16, 16), 8, 0.72)),
}


class _Geometry(NamedTuple):
    """What a configuration comes to for one problem."""

    threads: int
    access: tuple[int, int]
    runs: tuple[int, int]
    """Neighbouring rows and columns that a thread owns."""
    skews: tuple[int, int]
    shared_bytes: int
    resident_blocks: int


def candidates(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    if _type_fault(problem):
        return []
    instruction = DP4A if _multiplies_bytes(problem) else FMA
    stages = 3 if gpu.capability >= 80 else 2
    configs = []
    for tile, warp, rows, _ in _SHAPES[max(4, problem.accumulator.size)]:
        depth = rows * instruction.k
        config = KernelConfig("simt", Mnk(*tile, depth), Mnk(*warp, depth), instruction, stages)
        try:
            room = gpu.processors * _geometry(problem, config, gpu).resident_blocks
        except UnsupportedError:  # It takes more shared memory than this GPU has.
            continue
        configs.append(config)
        # Too few tiles to fill the GPU: share K out too.
        tiles = tile_count(problem, *tile[:2])
        splits = {min(blocks // tiles, problem.k // (8 * depth)) for blocks in (gpu.processors, room)}
        configs += [dataclasses.replace(config, split_k=split) for split in sorted(splits) if split > 1]
    return configs


def microseconds(problem: Problem, config: KernelConfig, gpu: Gpu) -> float:
    geometry = _geometry(problem, config, gpu)
    slices, slice_k = split_range(problem.k, config)
    tiles = tile_count(problem, *config.tile[:2])
    blocks = ceil_div(tiles * slices, gpu.processors)

    shapes = _SHAPES[max(4, problem.accumulator.size)]
    efficiency = min(
        shapes, key=lambda shape: abs(math.prod(shape.tile) - config.tile.m * config.tile.n)
    ).efficiency
    # A processor needs two warps for each of its four schedulers to hide latency.
    warps = min(blocks, geometry.resident_blocks) * geometry.threads // 32
    efficiency *= min(1, warps / 4) * min(1, 0.6 + warps / 20)
    # In multiply-adds: loading an element on its own costs 10, and filling the pipeline 7 for each output.
    outputs = config.tile.m * config.tile.n
    narrow = sum(
        extent for extent, access in zip(config.tile[:2], geometry.access, strict=True) if access == 1
    )
    work = slice_k // config.instruction.k * (outputs + 10 * narrow) + 7 * outputs
    # Nothing hides the first and last steps of a processor's only block.
    work += 24 * outputs * (geometry.resident_blocks == 1)
    compute = blocks * work / (efficiency * _peak_rate(problem.accumulator, gpu))

    m, n, k = problem.m, problem.n, problem.k
    # Stores that fill part of a sector cost twice as much.
    waste = 2 if widest_access(problem.d, m, n) < geometry.runs[1] else 1
    operands: list[tuple[Operand, float]] = [
        (problem.a, m * k),
        (problem.b, k * n),
        (problem.d, m * n * slices * waste),
    ]
    operands += [(x, m * n if all(x.strides[2:]) else 0) for x in problem.sources]
    traffic = sum(
        count * operand.element.size * math.prod(operand.distinct_matrices(problem.batch))
        for operand, count in operands
    )
    return 2.4 + slowest(2.4, compute, 1.1 * traffic / gpu.bytes_per_microsecond)


def kernel(problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
    geometry = _geometry(problem, config, gpu)
    staged = config.staged_epilogue and _has_contiguous_rows(problem)
    require(
        staged or config.warp.k == config.tile.k,
        f"warps of {spell(config.warp)} split the K of the tile {spell(config.tile)}, and only GemmEpilogue "
        "adds their sums up; it serves real LinearCombination, with 1, 2 or 4 warps along N and K together",
    )
    require(
        not config.staged_epilogue or (can_stage(config) and len(problem.sources) <= 1),
        "GemmEpilogue needs a tile whose N is a multiple of 32, 1, 2 or 4 warps along N and K together, and "
        f"one input at most, but got {spell(config.tile)}, {spell(config.warp)} and {len(problem.sources)}",
    )
    tiles, scheduler = tile_scheduler(problem, config)
    header = problem_header(
        problem,
        access=geometry.access,
        output_access=1 if staged else geometry.runs[1],
        **shape_constants(config),
        kPack=config.instruction.k,
        kRunM=geometry.runs[0],
        kRunN=geometry.runs[1],
        kSkewA=geometry.skews[0],
        kSkewB=geometry.skews[1],
        kStaged=staged,
        kSharedBytes=geometry.shared_bytes,
        kResidentBlocks=geometry.resident_blocks,
    )
    source = Source("simt/simt.cu", header, gpu.architecture)
    return Kernel(source, "simt_gemm", tiles, geometry.threads, geometry.shared_bytes, (scheduler,))


def can_stage(config: KernelConfig) -> bool:
    """Whether ``GemmEpilogue``'s shared tile has a layout for this tile and warp shape."""
    tile, warp = config.tile, config.warp
    if min(warp) < 1 or warp.m % LANES_M or warp.n % LANES_N:
        return False
    return tile.n % 32 == 0 and (tile.n // warp.n) * (tile.k // warp.k) in (1, 2, 4)


def _geometry(problem: Problem, config: KernelConfig, gpu: Gpu) -> _Geometry:
    fault = _type_fault(problem)
    require(not fault, fault)
    require(
        config.instruction == FMA or (config.instruction == DP4A and _multiplies_bytes(problem)),
        f"a simt instruction is 1x1x1, or 1x1x4 for 8-bit integers with int32_t sums, but got "
        f"{spell(config.instruction)} for {problem.a.element} and {problem.b.element}",
    )
    threads = block_threads(config)
    require(
        config.warp.m % LANES_M == 0 and config.warp.n % LANES_N == 0,
        f"a simt warp is {LANES_M}x{LANES_N} lanes, which do not divide the warp shape {spell(config.warp)}",
    )
    require(config.stages >= 2, f"a simt kernel needs at least 2 stages, but got {config.stages}")

    # Bytes of one value of M or N in a row of a stage: an accumulator, or the four bytes of a dp4a.
    size = problem.accumulator.size
    owned_m, owned_n = config.warp.m // LANES_M, config.warp.n // LANES_N
    sums = sum_registers(config, max(size, 4))

    a, b = (_prefer_async(side, problem, config, gpu) for side in sides(problem, config))
    # Where the loader transposes, rows must start on different banks.
    skew_a, skew_b = (MAX_ALIGNMENT // size if side.along_k else 0 for side in (a, b))
    rows = config.stages * config.tile.k // config.instruction.k
    shared = sum(round_up(rows * pitch * size, 16) for pitch in (a.extent + skew_a, b.extent + skew_b))
    if config.staged_epilogue:
        shared = max(shared, threads * owned_n * size + 128)
    require_shared_memory(shared, config, gpu)

    # Sums, two rows of factors, the loaders' state, and a few counters.
    loaders = sum(_loader_registers(side, problem, config, gpu, threads) for side in (a, b))
    registers = sums + (owned_m + owned_n) * max(size, 4) // 2 + loaders + 12
    by_registers = _REGISTER_FILE // (threads * round_up(min(registers, _MAX_REGISTERS), 8))
    resident = max(1, min(by_registers, gpu.shared_bytes // (shared + 1024), 1024 // threads, 16))

    runs = math.gcd(owned_m, MAX_ALIGNMENT // size), math.gcd(owned_n, MAX_ALIGNMENT // size)
    return _Geometry(threads, (a.access, b.access), runs, (skew_a, skew_b), shared, resident)


def _can_copy_async(side: Side, problem: Problem, config: KernelConfig, gpu: Gpu) -> bool:
    """Whether ``cp.async`` exists, and the elements go into shared memory as they are."""
    unconverted = side.operand.element is problem.accumulator and problem.accumulator.size >= 4
    return gpu.capability >= 80 and (unconverted or (config.instruction == DP4A and side.along_k))


def _prefer_async(side: Side, problem: Problem, config: KernelConfig, gpu: Gpu) -> Side:
    """``cp.async`` transposes if it moves one value at a time, and that beats wide loads into registers."""
    if config.access is None and side.along_k and _can_copy_async(side, problem, config, gpu):
        return side._replace(access=min(side.access, config.instruction.k))
    return side


def _loader_registers(side: Side, problem: Problem, config: KernelConfig, gpu: Gpu, threads: int) -> int:
    """About how many an ``OperandLoader`` holds: addresses, and values on their way to shared memory."""
    pack = config.instruction.k
    lines = ceil_div(side.extent * (8 * pack if side.along_k else 1), threads * side.access)
    if _can_copy_async(side, problem, config, gpu) and (not side.along_k or side.access == pack):
        return 2 * lines
    loads = ceil_div(side.extent * config.tile.k, threads * side.access)
    return 2 * lines + loads * ceil_div(side.access * side.operand.element.size, 4)


def _type_fault(problem: Problem) -> str:
    """Why the operands cannot be summed in the accumulator's type, or nothing."""
    accumulator = problem.accumulator
    for element in (problem.a.element, problem.b.element):
        if min(element.bits, accumulator.bits) < 8 or accumulator.short_name == "tf32":
            return f"simt kernels do not multiply {element} into {accumulator}"
        if _generality(element) > _generality(accumulator):
            return f"{accumulator} cannot accumulate products of {element}"
    return ""


def _generality(element: ElementType) -> int:
    return {"complex": 2, "float": 1}.get(element.kind, 0)


def _multiplies_bytes(problem: Problem) -> bool:
    elements = problem.a.element, problem.b.element
    return problem.accumulator is int32_t and all(x.is_integer and x.bits == 8 for x in elements)


def _has_contiguous_rows(problem: Problem) -> bool:
    """``GemmEpilogue`` needs them. An operator lacks them only if D is a single column."""
    return all(operand.strides[3] == 1 for operand in (problem.d, *problem.sources))


def _peak_rate(accumulator: ElementType, gpu: Gpu) -> float:
    """Multiply-adds that one processor makes in a microsecond."""
    lanes = 64 if gpu.capability <= 80 or accumulator.is_integer else 128
    if accumulator.short_name in ("f64", "cf64"):
        lanes = lanes // 2 if gpu.capability in (80, 90, 100) else 2
    return lanes * 1900 / (4 if accumulator.kind == "complex" else 1)

"""How a ``simt`` kernel fills a processor: its stages in shared memory, its threads and their registers."""

from __future__ import annotations

import math
from typing import NamedTuple

from .....core.elements import ElementType, float32, int32_t, uint8_t
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem, replaced
from ...common.gpu import Gpu
from ...common.loader import Side, sides
from ...common.rules import block_threads, require, require_shared_memory, spell, sum_registers
from ..one_group import as_loaded

LANES_M, LANES_N = 4, 8
FMA, DP4A = Mnk(1, 1, 1), Mnk(1, 1, 4)

_REGISTER_FILE = 1 << 16
_MAX_REGISTERS = 255


class Layout(NamedTuple):
    """What a configuration comes to for one problem."""

    threads: int
    access: tuple[int, int]
    runs: tuple[int, int]
    """Neighbouring rows and columns that a thread owns."""
    skews: tuple[int, int]
    shared_bytes: int
    resident_blocks: int


def layout(problem: Problem, config: KernelConfig, gpu: Gpu) -> Layout:
    problem = as_loaded(problem)
    problem = replaced(problem, a=_as_fetched(problem.a), b=_as_fetched(problem.b))
    fault = type_fault(problem)
    require(not fault, fault)
    require(
        config.instruction == FMA or (config.instruction == DP4A and multiplies_bytes(problem)),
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

    widest = sides(problem, config)
    a, b = (_prefer_async(side, problem, config, gpu) for side in widest)
    if a.along_k and b.along_k and problem.accumulator is float32:
        a = widest[0]  # Two factors' worth of single copies would crowd out the reads of shared memory.
    # Where the loader transposes, rows must start on different banks.
    skew_a, skew_b = (MAX_ALIGNMENT // size if side.along_k else 0 for side in (a, b))
    rows = config.stages * config.tile.k // config.instruction.k
    shared = sum(round_up(rows * pitch * size, 16) for pitch in (a.extent + skew_a, b.extent + skew_b))
    if config.staged_epilogue:
        shared = max(shared, threads * owned_n * size + 128)
    if config.warp.k < config.tile.k:
        shared = max(shared, threads * size)
    require_shared_memory(shared, config, gpu)

    # Sums, two rows of factors, the loaders' state, and a few counters.
    loaders = sum(_loader_registers(side, problem, config, gpu, threads) for side in (a, b))
    registers = sums + (owned_m + owned_n) * max(size, 4) // 2 + loaders + 12
    by_registers = _REGISTER_FILE // (threads * round_up(min(registers, _MAX_REGISTERS), 8))
    resident = max(1, min(by_registers, gpu.shared_bytes // (shared + 1024), 1024 // threads, 16))

    runs = math.gcd(owned_m, MAX_ALIGNMENT // size), math.gcd(owned_n, MAX_ALIGNMENT // size)
    return Layout(threads, (a.access, b.access), runs, (skew_a, skew_b), shared, resident)


def _as_fetched(factor: Operand) -> Operand:
    """Codes are fetched one at a time."""
    return Operand(uint8_t, factor.strides, alignment=1) if factor.scale else factor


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


def type_fault(problem: Problem) -> str:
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


def multiplies_bytes(problem: Problem) -> bool:
    elements = problem.a.element, problem.b.element
    return problem.accumulator is int32_t and all(x.is_integer and x.bits == 8 for x in elements)

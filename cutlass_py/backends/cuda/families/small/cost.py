"""How long a ``small`` kernel takes: the slower of memory, and of a processor's busiest pipe."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Problem
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest, streamed_bytes
from ...common.gpu import Gpu
from ..warp_product import products_per_clock
from .layout import FMA, Block, Staged, part_count, slab_count


class Weights(NamedTuple):
    # Cycles of shared memory.
    copy_cycles: float = 15.1
    strided_cycles: float = 6.58  # More for a copy whose lines have gaps.
    output_cycles: float = 0.974
    source_cycles: float = 2.95
    read_cycles: float = 0.577
    fragment_cycles: float = 0.479
    store_cycles: float = 0.0915
    # Instruction slots.
    operation: float = 0.35
    fma: float = 2.24
    # The whole kernel.
    launch: float = 2.69  # Microseconds.
    traffic: float = 0.815  # A factor on memory's ideal time.
    overlap: float = 0.329  # How much sharper each resident block makes the slower part stand out.


class Counts(NamedTuple):
    """What one matrix costs a processor, in operations of a whole warp; then what all cost together."""

    copies: float
    strided_copies: float
    outputs: float
    sources: float
    operations: float
    read_cycles: float
    """Of shared memory, for threads' factors. In this and the next two, bank conflicts are included."""
    fragment_cycles: float
    """The same for tensor cores."""
    store_cycles: float
    """To stage their outputs."""
    fma_slots: float
    tensor_clocks: float

    issue_rate: float
    microseconds: float
    """For each clock of one matrix."""
    traffic: float
    """Ideal microseconds."""
    resident: int

    def weigh(self, w: Weights = Weights()) -> float:
        cycles = w.copy_cycles * self.copies + w.strided_cycles * self.strided_copies
        cycles += w.output_cycles * self.outputs + w.source_cycles * self.sources
        cycles += w.read_cycles * self.read_cycles + w.fragment_cycles * self.fragment_cycles
        cycles += w.store_cycles * self.store_cycles
        issued = w.operation * self.operations + w.fma * self.fma_slots
        clocks = np.maximum(np.maximum(cycles, issued / self.issue_rate), self.tensor_clocks)
        sharpness = 1 + w.overlap * self.resident
        return w.launch + slowest(sharpness, clocks * self.microseconds, w.traffic * self.traffic)


def count(problem: Problem, config: KernelConfig, block: Block, gpu: Gpu) -> Counts:
    a, b, d = block.staged
    k, part, parts, size = problem.k, config.warp, part_count(config), problem.a.element.size
    rows, columns = parts * part.m, parts * part.n
    outputs = rows * part.n / WARP_SIZE
    held = zip(block.staged, block.capacities, strict=True)
    copies = (
        sum(x.lines * x.line_bytes / x.access * capacity for x, capacity in held) / block.group / WARP_SIZE
    )

    cycles = fragment_cycles = store_cycles = products = tensor_clocks = 0.0
    if on_cores := config.instruction == FMA:
        products, factors = outputs * k, (rows + columns) * k / WARP_SIZE
        cycles = factors * max(4, size) / 4
        if not b.operand.is_column_major and b.alignment < MAX_ALIGNMENT:
            # Threads take neighbouring runs an element at a time, so those 128 bytes apart share a bank.
            sharing = min(part.n, ceil_div(b.line_bytes, 128))
            cycles += (sharing - 1) * (columns * k / WARP_SIZE + outputs)
    else:
        depth = round_up(k, config.instruction.k)
        for x, extent, along_k in (
            (a, rows, not a.operand.is_column_major),
            (b, columns, b.operand.is_column_major),
        ):
            loads, conflicts = _fragment_loads(x, along_k)
            words = extent * depth * min(4, size) / 128
            fragment_cycles += words * loads * conflicts
        store_cycles = config.tile.m * config.tile.n / (2 * WARP_SIZE) * _pair_stores(d)
        tensor_clocks = rows * part.n * depth / products_per_clock(problem.a.element, config.instruction, gpu)

    is_dense = all(x.is_dense for x in block.staged)
    resident = max(1, gpu.shared_bytes // block.shared_bytes)
    threads = min(block.threads, block.group * parts * (1 if on_cores else WARP_SIZE))
    matrices = problem.batch_count * slab_count(problem, config)
    return Counts(
        copies=copies,
        strided_copies=copies * (not is_dense),
        outputs=outputs,
        sources=outputs * len(problem.sources),
        operations=outputs * len(problem.epilogue.expression.walk()),
        read_cycles=cycles,
        fragment_cycles=fragment_cycles,
        store_cycles=store_cycles,
        fma_slots=products * _fma_slots(problem, gpu),
        tensor_clocks=tensor_clocks,
        # A lone warp issues an instruction about every third clock, and a processor about three a clock.
        issue_rate=min(3, resident * threads / (3 * WARP_SIZE)),
        microseconds=matrices / (gpu.processors * CLOCKS_PER_MICROSECOND),
        traffic=sum(streamed_bytes(problem).values()) / gpu.bytes_per_microsecond,
        resident=min(5, resident),
    )


def _fragment_loads(staged: Staged, along_k: bool) -> tuple[float, float]:
    """The loads that one register of a fragment takes, and the cycles of shared memory that each does."""
    size = staged.operand.element.size
    per_word = max(1, 4 // size)
    if staged.alignment == MAX_ALIGNMENT and size <= 4 and (along_k or size == 2):
        return 0.25, 4 * math.gcd(staged.pitch, 128) / 16
    return max(1, 4 // staged.alignment) if along_k else per_word, _conflicts(staged, along_k, per_word)


def _pair_stores(d: Staged) -> float:
    """The cycles in which a warp stores a pair of sums from each lane."""
    is_row_major = not d.operand.is_column_major
    return (1 if is_row_major and d.alignment > d.operand.element.size else 2) * _conflicts(
        d, is_row_major, 2
    )


def _conflicts(staged: Staged, is_along_lines: bool, run: int) -> int:
    """The cycles of one access, in which each four lanes take neighbouring `run`s of elements."""
    size = staged.operand.element.size
    across, along = (staged.pitch, size) if is_along_lines else (size, staged.pitch)
    words = {(lane // 4 * across + lane % 4 * run * along) // 4 for lane in range(WARP_SIZE)}
    return max(*Counter(word % 32 for word in words).values(), size // 4)


def _fma_slots(problem: Problem, gpu: Gpu) -> float:
    """The instruction slots that a multiply-add in the accumulator's type is worth."""
    accumulator = problem.accumulator
    is_complex = accumulator.kind == "complex"
    slots = 2 if gpu.capability <= 80 or accumulator.is_integer else 1
    if accumulator.size == (16 if is_complex else 8):
        slots = 2 * slots if gpu.capability in (80, 90, 100) else 64
    return 4 * slots if is_complex else slots

"""How long an ``mma`` kernel takes: the slowest of a processor's pipes, one block's waits, and memory."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....problem import MAX_ALIGNMENT, KernelConfig, Problem
from ...common.columns import Column, ceil_div, round_up
from ...common.correction import LIMIT, Correction
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest
from ...common.gpu import Gpu
from ...common.scheduler import split_range
from ..one_group import as_weighed
from ..warp_product import products_per_clock
from .layout import Layout, Store

_SECTOR_BYTES, _LINE_BYTES = 32, 128

CORRECTION = Correction(Path(__file__).with_suffix(".npz"), leaders=8)


class Weights(NamedTuple):
    """Clocks for one of each, unless they say otherwise."""

    # A processor's instruction slots.
    tile: float = 102
    copy: float = 5.44
    shift: float = 20.6
    fragment: float = 0.219
    output: float = 1.71
    odd_output: float = 18.2
    operation: float = 1.28
    # Its path from L2.
    sector: float = 1.56
    # One block's waits.
    tile_wait: float = 96.2
    load_wait: float = 806
    serial: float = 5.75
    serial_product: float = 6.19
    # Factors on memory's ideal time.
    read: float = 0.968
    scattered_read: float = 0.102
    write: float = 1.08
    askew_write: float = 0.732
    seam_bytes: float = 53.5
    # Microseconds, the share of a partly idle round that is paid, and how sharply the slowest part dominates.
    launch: float = 3.71
    idle: float = 0.884
    sharpness: float = 4.39


class Counts(NamedTuple):
    """What one tile takes on average, and what all take together."""

    steps: float
    copies: float
    """Instructions, of all warps."""
    shifts: float
    fragments: float
    products: float
    """Clocks of the tensor cores."""
    outputs: float
    """Eight rows of 128 bytes. The next counts those that are not aligned to 16."""
    odd_outputs: float
    operations: float
    sectors: float
    warps: int
    busy_warps: float
    stages: int

    tiles: float
    """For each processor."""
    most_tiles: int
    rounds: int
    resident: int
    read: float
    """Ideal microseconds, as are the rest."""
    scattered_read: float
    written: float
    askew: float
    """`written`, if it goes from registers to rows that start inside sectors."""
    seams: float
    context: tuple[Column, ...]
    """Sizes and shapes, which only the correction reads."""

    def weigh(self, w: Weights = Weights()) -> float:
        loading = w.copy * self.copies + w.shift * self.shifts
        loading += self.warps * w.tile
        computing = w.fragment * self.fragments + w.operation * self.operations
        computing += w.output * self.outputs + w.odd_output * self.odd_outputs
        transfers = w.sector * self.sectors
        tiles = self.tiles + w.idle * (self.most_tiles - self.tiles)

        alone = w.tile_wait + self.steps * w.load_wait / (self.stages - 1)
        alone += w.serial * (loading / self.warps + computing / self.busy_warps)
        alone += w.serial_product * self.products / self.busy_warps
        rounds = self.tiles / self.resident + w.idle * (self.rounds - self.tiles / self.resident)
        clocks = slowest(
            w.sharpness,
            tiles * (loading + computing),
            tiles * self.products,
            tiles * transfers,
            rounds * alone,
        )

        memory = w.read * self.read + w.scattered_read * self.scattered_read
        memory += w.write * self.written + w.askew_write * self.askew + w.seam_bytes * self.seams
        return w.launch + slowest(w.sharpness, clocks / CLOCKS_PER_MICROSECOND, memory)


class Output(NamedTuple):
    """What `count` needs of D and the epilogue."""

    size: int
    row_bytes: int
    source_bytes: int
    """This and the next are for each output."""
    operations: int

    @classmethod
    def of(cls, problem: Problem) -> Output:
        return cls(
            size=problem.d.element.size,
            row_bytes=problem.d.strides[2] * problem.d.element.size,
            source_bytes=sum(x.element.size for x in problem.sources if all(x.strides[2:])),
            operations=len(problem.epilogue.expression.walk()) - 1 + 4 * len(problem.sources),
        )


def least_microseconds(problem: Problem, tiles: Iterable[Any], gpu: Gpu, w: Weights = Weights()) -> float:
    """Under any estimate for these tiles, however corrected: their loads from L2 alone, shared evenly."""
    m, n = problem.m, problem.n
    lines: int = min([m * -(-n // x.n) + n * -(-m // x.m) for x in tiles])
    sectors = lines * problem.batch_count * problem.k * problem.a.element.size / _SECTOR_BYTES
    return (w.launch + w.sector * sectors / (gpu.processors * CLOCKS_PER_MICROSECOND)) / math.exp(LIMIT)


def count(problem: Problem, config: KernelConfig, layout: Layout, output: Output, gpu: Gpu) -> Counts:
    problem = as_weighed(problem)
    m, n, tile, warp = problem.m, problem.n, config.tile, config.warp
    size, size_d, warps = problem.a.element.size, output.size, layout.threads // 32
    slices, slice_k = split_range(problem.k, config)
    k, steps = ceil_div(problem.k, slices), slice_k // tile.k
    rows, columns = ceil_div(m, tile.m), ceil_div(n, tile.n)
    matrices = problem.batch_count * slices
    tiles = rows * columns * matrices

    copies = shifts = sectors = read = scattered = 0.0
    for lines, operand, extent, used in (
        (layout.a, problem.a, m, m / rows),
        (layout.b, problem.b, n, n / columns),
    ):
        runs, run_bytes = (used * steps, k * size / steps) if lines.along_k else (k, used * size)
        overhang = MAX_ALIGNMENT * (lines.alignment < MAX_ALIGNMENT)
        piece = MAX_ALIGNMENT if lines.is_shifted else lines.alignment
        copies += steps * lines.count_ * (lines.bytes + piece * lines.is_shifted) / (32 * piece)
        shifts += lines.is_shifted * runs * lines.bytes / 512
        sectors += runs * (run_bytes + 2 * overhang) / _SECTOR_BYTES
        outer, inner = operand.distinct_matrices(problem.batch)
        whole = float(outer * inner * extent * problem.k * size)
        read += whole
        # Short pieces of long lines use DRAM's pages badly.
        is_scattered = (problem.k if lines.along_k else extent) * size > 2 * lines.bytes
        scattered += (
            is_scattered * whole * _LINE_BYTES / np.maximum(lines.bytes, _LINE_BYTES) * (1 + bool(overhang))
        )

    warp_columns = ceil_div(n, warp.n) / columns
    busy_warps = ceil_div(m, warp.m) / rows * warp_columns
    depth = round_up(k, config.instruction.k)
    # Without `ldmatrix`, each element of a fragment is a load.
    loads_a, loads_b = (size if size == 8 or (x.along_k or size == 2) else 6 for x in (layout.a, layout.b))
    outputs = ceil_div(m, 8) / rows * warp_columns
    is_odd = output.row_bytes % MAX_ALIGNMENT > 0
    # A sector that two blocks each write a part of costs several whole ones.
    is_askew = output.row_bytes % _SECTOR_BYTES > 0
    seams = is_askew * (columns > 1) * columns * m * matrices
    written = m * n * matrices * size_d / gpu.bytes_per_microsecond
    read += m * n * matrices * output.source_bytes
    return Counts(
        steps=steps,
        copies=copies,
        shifts=shifts,
        fragments=busy_warps * depth * (warp.m * loads_a + warp.n * loads_b) / _LINE_BYTES,
        products=busy_warps
        * warp.m
        * warp.n
        * depth
        / products_per_clock(problem.a.element, config.instruction, gpu),
        outputs=outputs * warp.n * size_d / _LINE_BYTES,
        odd_outputs=is_odd * outputs * (warp.n * size_d / _LINE_BYTES + (layout.store == Store.ROWS)),
        operations=outputs * warp.n / 4 * output.operations,
        sectors=sectors,
        warps=warps,
        busy_warps=busy_warps,
        stages=config.stages,
        tiles=tiles / gpu.processors,
        most_tiles=ceil_div(tiles, gpu.processors),
        rounds=ceil_div(tiles, gpu.processors * layout.resident_blocks),
        resident=layout.resident_blocks,
        read=read / gpu.bytes_per_microsecond,
        scattered_read=scattered / gpu.bytes_per_microsecond,
        written=written,
        askew=written * is_askew * (layout.store == Store.REGISTERS),
        seams=seams / gpu.bytes_per_microsecond,
        context=(
            m,
            n,
            k,
            size,
            layout.a.along_k,
            layout.b.along_k,
            tile.m,
            tile.n,
            tile.k,
            rows,
            columns,
            slices,
        ),
    )

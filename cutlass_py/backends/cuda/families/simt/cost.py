"""How long a ``simt`` kernel takes: the slower of its multiply-adds and memory."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .....core.arch import WARP_SIZE
from .....core.elements import ElementType
from .....core.integers import ceil_div
from ....problem import KernelConfig, Problem
from ...common.codegen import widest_access
from ...common.cost import slowest, streamed_bytes
from ...common.gpu import Gpu
from ...common.scheduler import split_range, tile_count
from .layout import Layout


class Weights(NamedTuple):
    # The share of the cores' peak that a main loop reaches, by its accumulator's bytes and its tile.
    rate_4_128x256: float = 0.842
    rate_4_128x128: float = 0.818
    rate_4_64x128: float = 0.803
    rate_4_64x64: float = 0.723
    rate_4_32x32: float = 0.549
    rate_8_128x128: float = 0.896
    rate_8_64x128: float = 0.873
    rate_8_32x32: float = 0.795
    rate_16_64x64: float = 0.919
    rate_16_32x32: float = 0.941
    missing_warp: float = 0.1  # The share that is lost for each warp that a processor has under eight.
    # Multiply-adds' worth of time.
    narrow_load: float = 2.8  # For an element that is loaded on its own.
    output: float = 13.8  # For filling the pipeline.
    lone_output: float = 7.67  # More, where no second block hides the first and last steps.
    # Factors on memory's ideal time.
    traffic: float = 0.829
    partial_store: float = 0.51  # More, for stores that fill part of a sector.
    # Microseconds, and how sharply the slower part dominates.
    launch: float = 3.65
    sharpness: float = 1.88


# The accumulator's bytes and the tile's area, for each of the rates above.
_RATED = [
    (int(size), math.prod(map(int, tile.split("x"))))
    for _, size, tile in (name.split("_") for name in Weights._fields if name.startswith("rate_"))
]


class Counts(NamedTuple):
    rate: int
    """The index of the weight that rates the nearest tile."""
    missing_warps: int
    microseconds: float
    """For each multiply-add of a tile, at the peak rate of the schedulers that have a warp."""
    products: int
    narrow_loads: int
    outputs: int
    lone_outputs: int
    traffic: float
    """Ideal microseconds, as are the partial stores."""
    partial_stores: float

    def weigh(self, w: Weights = Weights()) -> float:
        work = self.products + w.narrow_load * self.narrow_loads
        work += w.output * self.outputs + w.lone_output * self.lone_outputs
        rate = np.take(w, self.rate) * (1 - w.missing_warp * self.missing_warps)
        memory = w.traffic * self.traffic + w.partial_store * self.partial_stores
        return w.launch + slowest(w.sharpness, work * self.microseconds / rate, memory)


def count(problem: Problem, config: KernelConfig, layout: Layout, gpu: Gpu) -> Counts:
    slices, slice_k = split_range(problem.k, config)
    blocks = ceil_div(tile_count(problem, *config.tile[:2]) * slices, gpu.processors)
    # A processor needs two warps for each of its four schedulers to hide latency.
    warps = min(blocks, layout.resident_blocks) * layout.threads // WARP_SIZE
    outputs, depth = config.tile.m * config.tile.n, slice_k // config.instruction.k
    size = max(4, problem.accumulator.size)

    moved = streamed_bytes(problem)
    moved["d"] *= slices
    is_partial = widest_access(problem.d, problem.m, problem.n) < layout.runs[1]
    return Counts(
        rate=min(range(len(_RATED)), key=lambda i: (_RATED[i][0] != size, abs(_RATED[i][1] - outputs))),
        missing_warps=max(0, 8 - warps),
        microseconds=blocks / (min(1, warps / 4) * _peak_rate(problem.accumulator, gpu)),
        products=depth * outputs,
        narrow_loads=depth
        * sum(x for x, access in zip(config.tile, layout.access, strict=False) if access == 1),
        outputs=outputs,
        lone_outputs=outputs * (layout.resident_blocks == 1),
        traffic=sum(moved.values()) / gpu.bytes_per_microsecond,
        partial_stores=is_partial * moved["d"] / gpu.bytes_per_microsecond,
    )


def _peak_rate(accumulator: ElementType, gpu: Gpu) -> float:
    """Multiply-adds that one processor makes in a microsecond."""
    lanes = 64 if gpu.capability <= 80 or accumulator.is_integer else 128
    if accumulator.short_name in ("f64", "cf64"):
        lanes = lanes // 2 if gpu.capability in (80, 90, 100) else 2
    return lanes * 1900 / (4 if accumulator.kind == "complex" else 1)

"""How long a ``simt`` kernel takes: the slower of its multiply-adds and memory."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .....core.arch import WARP_SIZE
from .....core.elements import ElementType
from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div
from ...common.cost import slowest, streamed_bytes
from ...common.gpu import Gpu
from ...common.scheduler import split_range, tile_count
from ..one_group import as_weighed
from .layout import Layout


class Weights(NamedTuple):
    # The share of the cores' peak that a main loop reaches, by its accumulator's bytes and its tile.
    rate_4_128x256: float = 0.842
    rate_4_128x128: float = 0.758
    rate_4_64x128: float = 0.792
    rate_4_64x64: float = 0.616
    rate_4_32x32: float = 0.502
    rate_8_128x128: float = 0.856
    rate_8_64x128: float = 0.792
    rate_8_32x32: float = 0.68
    rate_16_64x64: float = 0.704
    rate_16_32x32: float = 0.624
    missing_warp: float = 0.111  # The share that is lost for each warp that a processor has under eight.
    # Multiply-adds' worth of time.
    output: float = 12.1  # For filling the pipeline.
    lone_output: float = 17.9  # More, where no second block hides the first and last steps.
    # A factor on memory's ideal time.
    traffic: float = 1.07
    # Microseconds, and how sharply the slower part dominates.
    launch: float = 2.35
    sharpness: float = 3.15


# The accumulator's bytes and the tile's area, for each of the rates above.
_RATED_SIZES, _RATED_AREAS = np.transpose(
    [
        (int(size), math.prod(map(int, tile.split("x"))))
        for _, size, tile in (name.split("_") for name in Weights._fields if name.startswith("rate_"))
    ]
)


class Counts(NamedTuple):
    rate: int
    """The index of the weight that rates the nearest tile."""
    missing_warps: int
    microseconds: float
    """For each multiply-add of a tile, at the peak rate of the schedulers that have a warp."""
    products: int
    outputs: int
    lone_outputs: int
    traffic: float
    """Ideal microseconds."""

    def weigh(self, w: Weights = Weights()) -> float:
        work = self.products + w.output * self.outputs + w.lone_output * self.lone_outputs
        rate = np.take(w, self.rate) * (1 - w.missing_warp * self.missing_warps)
        memory = w.traffic * self.traffic
        return w.launch + slowest(w.sharpness, work * self.microseconds / rate, memory)


class Output(NamedTuple):
    """What `count` needs of D and the epilogue."""

    read: float
    """Bytes, of the factors too."""
    written: float

    @classmethod
    def of(cls, problem: Problem) -> Output:
        moved = streamed_bytes(problem)
        written = moved.pop("d")
        return cls(sum(moved.values()), written)


def count(problem: Problem, config: KernelConfig, layout: Layout, output: Output, gpu: Gpu) -> Counts:
    problem = as_weighed(problem)
    slices, slice_k = split_range(problem.k, config)
    blocks = ceil_div(tile_count(problem, *config.tile[:2]) * slices, gpu.processors)
    # A processor needs two warps for each of its four schedulers to hide latency.
    warps = np.minimum(blocks, layout.resident_blocks) * layout.threads // WARP_SIZE
    outputs, depth = config.tile.m * config.tile.n, slice_k // config.instruction.k
    written = output.written * slices
    return Counts(
        rate=_rate(problem, config),
        missing_warps=np.maximum(0, 8 - warps),
        microseconds=blocks / (np.minimum(1, warps / 4) * _peak_rate(problem.accumulator, gpu)),
        products=depth * outputs,
        outputs=outputs,
        lone_outputs=outputs * (layout.resident_blocks == 1),
        traffic=(output.read + written) / gpu.bytes_per_microsecond,
    )


def least_microseconds(problem: Problem, instruction_k: int, gpu: Gpu, w: Weights = Weights()) -> float:
    """Under any estimate: the multiply-adds alone, at the best of the rates."""
    products = problem.batch_count * problem.m * problem.n * problem.k / instruction_k
    rate = max(w[: len(_RATED_SIZES)]) * gpu.processors * _peak_rate(problem.accumulator, gpu)
    return w.launch + products / rate


def _rate(problem: Problem, config: KernelConfig) -> Column:
    distances = abs(np.subtract.outer(config.tile.m * config.tile.n, _RATED_AREAS))
    return np.where(max(4, problem.accumulator.size) == _RATED_SIZES, distances, np.inf).argmin(-1)


def _peak_rate(accumulator: ElementType, gpu: Gpu) -> float:
    """Multiply-adds that one processor makes in a microsecond."""
    lanes = 64 if gpu.capability <= 80 or accumulator.is_integer else 128
    if accumulator.short_name in ("f64", "cf64"):
        lanes = lanes // 2 if gpu.capability in (80, 90, 100) else 2
    return lanes * 1900 / (4 if accumulator.kind == "complex" else 1)

"""How long an ``mma`` kernel takes."""

from __future__ import annotations

from ..problem import KernelConfig, Problem
from .gpu import Gpu
from .mma_layout import Layout
from .scheduler import ceil_div, split_range
from .warp_product import products_per_clock


def estimate(problem: Problem, config: KernelConfig, layout: Layout, gpu: Gpu) -> float:
    tile, size = config.tile, problem.a.element.size
    slices, slice_k = split_range(problem.k, config)
    tiles = ceil_div(problem.m, tile.m) * ceil_div(problem.n, layout.step_n) * problem.batch_count * slices
    loads = sum(x.count_ * x.bytes * (5 if x.is_shifted else 1.5) for x in (layout.a, layout.b))
    fragments = layout.threads // 32 * (config.warp.m + config.warp.n) * tile.k * size
    products = tile.m * tile.n * tile.k / products_per_clock(problem.a.element, config.instruction, gpu)
    step = 40 + 1.1 * max((loads + fragments) / 128, products)
    clocks = ceil_div(tiles, gpu.processors) * (slice_k // tile.k * step + 200 + tile.m * tile.n / 12)
    moved = (problem.m + problem.n) * problem.k * size + problem.m * problem.n * problem.d.element.size
    memory = 1.1 * moved * problem.batch_count / gpu.bytes_per_microsecond
    return float(3 + ((clocks / 1750) ** 4 + memory**4) ** 0.25)

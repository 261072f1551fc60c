"""How long a `wgmma` kernel takes."""

from __future__ import annotations

from ..problem import KernelConfig, Problem
from .gpu import Gpu
from .scheduler import ceil_div, split_range


def estimate(problem: Problem, config: KernelConfig, gpu: Gpu, store: str) -> float:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    slices, slice_k = split_range(problem.k, config)
    steps = slice_k // tile.k
    rows, columns = (
        ceil_div(problem.m, tile.m * cluster_m) * cluster_m,
        ceil_div(problem.n, tile.n * cluster_n) * cluster_n,
    )
    tiles = rows * columns * problem.batch_count * slices
    waves = ceil_div(tiles, gpu.processors)
    mma = 4 * tile.m / 64 * max(tile.n / 2, 16 + tile.n / 4)
    loads = 128 * (tile.m / cluster_n + tile.n / cluster_m) / 32
    main = steps * (max(mma, loads, 120) + 0.1 * loads + 0.08 * 2 * tile.m) + 100
    ops = len(problem.epilogue.expression.walk()) - 1
    write = 300 + tile.m * tile.n * (
        {"tma": 0.02 * problem.d.element.size, "rows": 0.12, "registers": 0.3}[store] + 0.02 * ops
    )
    clocks = (
        max(main, (main + 2 * write) / 2) * waves + 2 * write if config.ping_pong else waves * (main + write)
    )
    size = problem.a.element.size
    moved = problem.batch_count * (
        (problem.m + problem.n) * problem.k * size + problem.m * problem.n * problem.d.element.size
    )
    compute, memory = clocks / 1650, moved / gpu.bytes_per_microsecond
    return float(1.5 + (compute**4 + memory**4) ** 0.25)

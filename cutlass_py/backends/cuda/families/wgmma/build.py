"""A compiled `wgmma` kernel, and the arguments that launch it on a problem's sizes."""

from __future__ import annotations

from ctypes import c_int32
from typing import NamedTuple

from .....core.integers import ceil_div
from ....problem import KernelConfig, Problem, UnsupportedError, replaced
from ...common.arguments import Argument, Divisor, divisor, params
from ...common.gpu import Gpu
from ...common.kernel import Kernel, Source
from ...common.scheduler import MAX_TILES, most_strips, tiled_arguments
from .design import Store, cluster_size, outputs
from .features import as_dense
from .hints import band, hints
from .tensor_maps import tensor_maps


class Ring(Argument):
    _fields_ = (("any_tile_n", c_int32), ("any_stages", c_int32))


class Cluster(Argument):
    _fields_ = (("rows", c_int32), ("columns", c_int32))


class StripGrid(Argument):
    _fields_ = (("strip_tiles", Divisor), ("band_strips", c_int32))


class Build(NamedTuple):
    """What is compiled in. Layers share it, so whatever depends on their M, N or K belongs in `kernel`."""

    source: Source
    threads: int
    shared_bytes: int
    store: Store

    def kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        dense = as_dense(problem)
        work, tiles = _work(problem, config, band(dense, self.store.by == "tma"))
        ring, cluster_blocks = Ring(config.tile.n, config.stages), cluster_size(config)
        return Kernel(
            self.source,
            "wgmma_gemm",
            blocks=tiles * cluster_blocks,
            threads=self.threads,
            shared_bytes=self.shared_bytes,
            arguments=(*work, ring, Cluster(*config.cluster), hints(dense, config, gpu)),
            tensor_maps=tensor_maps(problem, config, self.store),
            cluster_size=cluster_blocks,
            persistent=not config.cluster_split,
        )


def _work(problem: Problem, config: KernelConfig, band_rows: int) -> tuple[tuple[Argument, Argument], int]:
    """``Params`` and the scheduler's argument, and the most tiles that there can be, a cluster's as one."""
    tile = outputs(problem, config.tile)
    if not problem.groups or problem.groups.axis == "k":
        work = tiled_arguments(
            problem, config if tile is config.tile else replaced(config, tile=tile), band_rows
        )
        return work, work[1].tile_count
    sides = (problem.m, tile.m), (problem.n, tile.n)
    (extent, width), (length, tile_length) = sides if problem.groups.axis == "m" else sides[::-1]
    strip_tiles = ceil_div(length, tile_length * cluster_size(config))
    if (tiles := strip_tiles * most_strips(extent, problem.batch_count, width)) > MAX_TILES:
        raise UnsupportedError(f"the problem may have {tiles} tiles, but a kernel can walk {MAX_TILES}")
    band_strips = 1 << (band_rows // width).bit_length() - 1
    return (params(problem, 1, problem.k), StripGrid(divisor(strip_tiles), band_strips)), tiles

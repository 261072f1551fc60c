"""A compiled `wgmma` kernel, and the arguments that launch it on a problem's sizes."""

from __future__ import annotations

from ctypes import c_int32
from typing import NamedTuple

from ....problem import KernelConfig, Problem
from ...common.arguments import Argument
from ...common.gpu import Gpu
from ...common.kernel import Kernel, Source
from ...common.scheduler import tiled_arguments
from .design import Store, cluster_size
from .hints import band, hints
from .tensor_maps import tensor_maps


class Ring(Argument):
    _fields_ = (("any_tile_n", c_int32), ("any_stages", c_int32))


class Cluster(Argument):
    _fields_ = (("rows", c_int32), ("columns", c_int32))


class Build(NamedTuple):
    """What is compiled in. Layers share it, so whatever depends on their M, N or K belongs in `kernel`."""

    source: Source
    threads: int
    shared_bytes: int
    store: Store

    def kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        params, grid = tiled_arguments(problem, config, band(problem, self.store.by == "tma"))
        ring, cluster_blocks = Ring(config.tile.n, config.stages), cluster_size(config)
        return Kernel(
            self.source,
            "wgmma_gemm",
            blocks=grid.tile_count * cluster_blocks,
            threads=self.threads,
            shared_bytes=self.shared_bytes,
            arguments=(params, grid, ring, Cluster(*config.cluster), hints(problem, config, gpu)),
            tensor_maps=tensor_maps(problem, config, self.store),
            cluster_size=cluster_blocks,
            persistent=not config.cluster_split,
        )

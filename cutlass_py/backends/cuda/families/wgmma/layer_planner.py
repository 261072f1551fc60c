"""Plans a linear layer at a new M in microseconds, from the kernel that is kept for its bucket."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace

from .....core.integers import round_up
from ....problem import KernelConfig, Problem, replaced
from ...common.gpu import Gpu
from ...common.kernel import Kernel
from ...common.scheduler import split_range
from . import layers
from .build import Build
from .design import ELASTIC_SPAN
from .tensor_maps import with_rows

_Builder = Callable[[Problem, KernelConfig, Gpu], Build]


class LayerPlanner:
    """Only the size in ``Params`` and the tensor maps are of the exact M.

    Every other argument is that of the bucket's greatest M, whose tiles cover the rest. So an argument that
    must be exact has to be set in `__call__`.
    """

    def __init__(self, problem: Problem, gpu: Gpu, build: _Builder) -> None:
        self._problem, self._gpu, self._build = problem, gpu, build
        self._transposed, self._specimen = problem.transposed(), _specimen(problem)
        self._buckets: dict[int, tuple[KernelConfig, Kernel]] = {}

    def __call__(self, m: int) -> tuple[KernelConfig, Kernel]:
        if (last := layers.bucket(m)) not in self._buckets:
            self._fill(last)
        config, kernel = self._buckets[last]
        params = type(kernel.arguments[0]).from_buffer_copy(kernel.arguments[0])
        setattr(params, "n" if config.transposed else "m", m)
        maps = with_rows(kernel.tensor_maps, config, m)
        return config, replaced(kernel, arguments=(params, *kernel.arguments[1:]), tensor_maps=maps)

    def _fill(self, last: int) -> None:
        """A layer that meets a second bucket will meet more, so from then on whole pages are filled."""
        choices = layers.choices(replaced(self._problem, m=last), self._gpu, is_alone=not self._buckets)
        builds = _builds(self._specimen, self._gpu, self._build)
        for m, config in choices.items():
            problem = replaced(self._transposed, n=m) if config.transposed else replaced(self._problem, m=m)
            # As in a route, no slice of K is left empty.
            launched = replaced(config, split_k=split_range(problem.k, config)[0])
            self._buckets[m] = config, builds[_listed(config)].kernel(problem, launched, self._gpu)


def _specimen(problem: Problem) -> Problem:
    """The smallest layer that has `problem`'s kernels."""
    size = layers.MIN_WIDTH
    a, b, d = (
        x._replace(strides=(0, 0, size, 1) if x.strides[3] == 1 else (0, 0, 1, size))
        for x in (problem.a, problem.b, problem.d)
    )
    return replace(problem, m=2, n=size, k=size, a=a, b=b, d=d)


@functools.lru_cache(maxsize=64)
def _builds(specimen: Problem, gpu: Gpu, build: _Builder) -> dict[Hashable, Build]:
    return {
        _listed(config): build(specimen.transposed() if config.transposed else specimen, config, gpu)
        for config in layers.kernels(specimen, gpu)
    }


def _listed(config: KernelConfig) -> Hashable:
    """What tells the listed kernels apart. The rest of a configuration is run-time arguments."""
    n = round_up(config.tile.n, ELASTIC_SPAN) if config.elastic else config.tile.n
    return config.tile.m, n, config.ping_pong, config.cluster_split, config.elastic, config.transposed

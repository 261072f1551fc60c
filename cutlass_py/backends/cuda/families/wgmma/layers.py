"""Linear layers: rows of 16-bit values, as many as there are tokens, times one matrix of weights.

A model meets a new number of rows at almost every call. So its layers share one short list of kernels, and
have a cost model of their own that weighs them all at once.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from .....core import elements as e
from ....expression import ACCUMULATOR, Epilogue
from ....problem import PLAIN, KernelConfig, Mnk, Operand, Problem
from ...common.family import is_plain
from ...common.gpu import Gpu
from .configs import CLUSTERS, configure
from .design import MAX_CLUSTER, is_addressable, is_mn_major
from .layer_cost import Option, count
from .limits import config_refusal, refusal

MIN_WIDTH = 512
"""Of N and K. Narrower products are bound by their writes, or need more slices of K than a cluster has."""
_MAX_DEPTH = 8
"""K over N, for the second of those reasons."""

# Tiles' M and N. On the recorded layers, the best of these averages within 1% of the best of all.
_PLAIN = (128, 96), (128, 160), (128, 192), (128, 224), (128, 256), (192, 128), (192, 160), (192, 192)
_PING_PONG = (64, 64), (64, 96), (64, 128), (128, 128), (128, 192)
_SPLIT = (64, 32), (64, 64), (64, 96), (64, 128), (128, 64), (128, 128), (192, 96)


def is_layer(problem: Problem, gpu: Gpu) -> bool:
    """`problem` must be normalized."""
    weights = problem.b if is_mn_major(problem.b.transposed()) else problem.b.transposed()
    return (
        problem.batch_count == 1
        and problem.m > 0
        and min(problem.n, problem.k) >= MIN_WIDTH
        and problem.k <= _MAX_DEPTH * problem.n
        and problem.a.element.size == problem.d.element.size == 2
        and problem.accumulator is e.float32
        and problem.n % 8 == 0
        and all(map(_has_whole_lines, (problem.a, weights, problem.d)))
        and (problem.m == 1 or all(x.strides[2] for x in (problem.a, problem.d)))
        and weights.strides[2] > 0
        and all(not x.strides[2] and is_plain(x) and not x.encoding.listing for x in problem.sources)
        and not refusal(problem, gpu)
    )


def kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """A configuration of each kernel on the list."""
    return [x for x in _options(problem, gpu)[0] if x.split_k == 1 and x.cluster == (1, 1)]


def ranking(problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
    """The configurations that suit `problem`'s sizes and their microseconds, the fastest first."""
    configs, options = _options(problem, gpu)
    counts = count(problem, options, gpu)
    suits = (options.tile_m < 2 * max(problem.m, 33)) & (problem.m > options.tile_m * (options.cluster_m - 1))
    # A split kernel's blocks take one tile each, and should all run at once.
    # The largest clusters leave gaps when two blocks share a processor.
    room = options.processors * (
        1 + options.is_lone * np.where(options.cluster_blocks == MAX_CLUSTER, 0.7, 1)
    )
    suits &= (options.is_split == 0) | (counts.blocks <= room)
    suits &= options.slices <= (1 if problem.batch_invariant else problem.k // 128)
    times = np.where(suits, counts.weigh(), np.inf)
    for index in times.argsort(kind="stable")[: np.count_nonzero(suits)]:
        yield float(times[index]), configs[index]


def _has_whole_lines(operand: Operand) -> bool:
    """Whether TMA reads it as it lies, by rows that are whole lines of L2 apart."""
    return operand.encoding == PLAIN and is_addressable(operand) and operand.strides[2] % 64 == 0


def _options(problem: Problem, gpu: Gpu) -> tuple[list[KernelConfig], Option]:
    return _list_options(is_mn_major(problem.b.transposed()), len(problem.sources), gpu)


@functools.cache
def _list_options(is_b_mn_major: bool, source_count: int, gpu: Gpu) -> tuple[list[KernelConfig], Option]:
    """Every configuration of every kernel on the list, and the same as columns."""
    size = MIN_WIDTH
    rows, row = Operand(e.half_t, (0, 0, size, 1)), Operand(e.half_t, (0, 0, 0, 1))
    b, epilogue = rows if is_b_mn_major else rows.transposed(), Epilogue(ACCUMULATOR, e.float32)
    layer = Problem(size, size, size, (1, 1), rows, b, rows, (row,) * source_count, e.float32, epilogue)
    configs = [
        configure(layer, gpu, Mnk(*tile, 64), tiles is _PING_PONG, False, slices, tiles is _SPLIT, cluster)
        for tiles in (_PLAIN, _PING_PONG, _SPLIT)
        for tile in tiles
        for slices in range(1, 1 + (MAX_CLUSTER if tiles is _SPLIT else 1))
        for cluster in CLUSTERS
    ]
    configs = [config for config in configs if not config_refusal(layer, config)]
    return configs, Option(*np.array([Option.of(config, gpu) for config in configs], float).T.copy())

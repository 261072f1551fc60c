"""Linear layers: rows of 16-bit values, as many as there are tokens, times one matrix of weights.

A model meets a new number of rows at almost every call. So its layers share one short list of kernels, and
have a cost model of their own that weighs them all at once, for a whole page of values of M.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from .....core import elements as e
from .....core.integers import round_up
from ....problem import PLAIN, KernelConfig, Operand, Problem, replaced
from ...common.columns import Column, ascending
from ...common.family import is_plain
from ...common.gpu import Gpu
from .design import ATOM_ROWS, is_addressable, is_mn_major
from .layer_cost import CORRECTION, count
from .limits import refusal
from .shortlist import Shortlist

MIN_WIDTH = 512
"""Of N and K. Narrower products are bound by their writes, or need more slices of K than a cluster has."""
_MAX_DEPTH = 8
"""K over N, for the second of those reasons."""
_PAGE = 16
"""The buckets of M that are weighed together, in under a millisecond."""


def is_layer(problem: Problem, gpu: Gpu) -> bool:
    """`problem` must be normalized."""
    weights = problem.b if is_mn_major(problem.b.transposed()) else problem.b.transposed()
    return (
        has_layer_sizes(problem)
        and problem.a.element.size == problem.d.element.size == 2
        and problem.accumulator is e.float32
        and problem.n % 8 == 0
        and all(map(_has_whole_lines, (problem.a, weights, problem.d)))
        and (problem.m == 1 or all(x.strides[2] for x in (problem.a, problem.d)))
        and weights.strides[2] > 0
        and all(not x.strides[2] and is_plain(x) and not x.encoding.listing for x in problem.sources)
        and not refusal(problem, gpu)
    )


def has_layer_sizes(problem: Problem) -> bool:
    return (
        problem.batch_count == 1
        and problem.m > 0
        and min(problem.n, problem.k) >= MIN_WIDTH
        and problem.k <= _MAX_DEPTH * problem.n
    )


def kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """A configuration of each kernel on the list, the slowest to compile first."""
    lone = [x for x in _listed(problem, gpu).configs if x.split_k == 1 and x.cluster == (1, 1)]
    return sorted(lone, key=lambda x: -x.warp.m * x.warp.n * (4 if x.elastic else 1))


def ranking(problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
    """The configurations that suit `problem`'s bucket of M and their microseconds, the fastest first."""
    listed, (times, widths) = _listed(problem, gpu), _page_of(problem, gpu)[bucket(problem.m)]
    for index in ascending(times):
        yield float(times[index]), listed.config(index, widths[index])


def choices(problem: Problem, gpu: Gpu, is_alone: bool) -> dict[int, KernelConfig]:
    """The first of `ranking`, for the bucket of `problem`'s M, and unless it `is_alone` for all its page."""
    listed = _listed(problem, gpu)
    page = _weigh(problem, [bucket(problem.m)], gpu) if is_alone else _page_of(problem, gpu)
    return {m: listed.config(index := times.argmin(), widths[index]) for m, (times, widths) in page.items()}


def bucket(m: int) -> int:
    """The greatest M that is ranked as `m` is."""
    return round_up(m, _bucket_rows(m))


def _bucket_rows(m: int) -> int:
    return 8 if m <= 256 else 16 if m <= 1024 else 32 if m <= 2048 else 64


def _page_of(problem: Problem, gpu: Gpu) -> dict[int, tuple[Column, Column]]:
    return _page(replaced(problem, m=round_up(problem.m, _PAGE * _bucket_rows(problem.m))), gpu)


@functools.lru_cache(maxsize=1024)
def _page(problem: Problem, gpu: Gpu) -> dict[int, tuple[Column, Column]]:
    return _weigh(problem, range(problem.m, 0, -_bucket_rows(problem.m))[:_PAGE], gpu)


def _weigh(problem: Problem, buckets: Sequence[int], gpu: Gpu) -> dict[int, tuple[Column, Column]]:
    """For each bucket: each configuration's time or infinity, and its tile's N."""
    m: Column = np.array(buckets, float)[:, None]
    problem = replaced(problem, m=m)
    options = _listed(problem, gpu).options(problem)
    counts = count(problem, options, gpu)
    suits = (options.tile_m < 2 * np.maximum(m, 33)) & (m > options.tile_m * (options.cluster_m - 1))
    suits &= (options.is_transposed == 0) | (m > ATOM_ROWS)
    suits &= counts.blocks <= options.most_blocks
    suits &= options.slices <= (1 if problem.batch_invariant else problem.k // 128)
    times = CORRECTION(counts, np.where(suits, counts.weigh(), np.inf))
    widths = np.where(options.is_transposed, options.tile_m, options.tile_n)
    return dict(zip(buckets, zip(times, widths, strict=True), strict=True))


def _has_whole_lines(operand: Operand) -> bool:
    """Whether TMA reads it as it lies, by rows that are whole lines of L2 apart."""
    return operand.encoding == PLAIN and is_addressable(operand) and operand.strides[2] % 64 == 0


def _listed(problem: Problem, gpu: Gpu) -> Shortlist:
    return _shortlist(is_mn_major(problem.b.transposed()), len(problem.sources), gpu)


_shortlist = functools.cache(Shortlist)

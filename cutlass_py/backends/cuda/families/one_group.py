"""The host's half of ``kernels/common/schedulers/one_group.cuh``, which ``mma`` and ``simt`` share.

A problem is *ragged* if it has `Problem.groups` or `Problem.sizes`. Its kernel has a block for each tile.
"""

from __future__ import annotations

import itertools
import math

from ....core.integers import ceil_div
from ...problem import Encoding, KernelConfig, Operand, Problem, replaced
from ..common.arguments import Argument, params
from ..common.rules import require
from ..common.scheduler import TileGrid, most_strips, numbered_tiles, tiled_arguments


def is_ragged(problem: Problem) -> bool:
    return bool(problem.groups or problem.sizes)


def ragged_axes(problem: Problem) -> dict[str, int]:
    """The axes on which groups or batches differ, each with a number that divides their starts and ends."""
    if problem.groups:
        return {problem.groups.axis: 1}
    return {
        axis: math.gcd(*sizes) for axis, sizes in zip("mnk", zip(*problem.sizes, strict=True), strict=False)
    }


def as_loaded(problem: Problem) -> Problem:
    """`problem` as a block sees it: no more aligned than its least aligned group, and with no tables."""
    if not is_ragged(problem):
        return problem
    multiples = ragged_axes(problem)

    def seen(operand: Operand, axes: str) -> Operand:
        cuts = (
            multiples.get(x, 0) for x, stride in zip(axes, operand.strides[2:], strict=True) if stride == 1
        )
        alignment = math.gcd(operand.alignment, *(cut * operand.element.size for cut in cuts))
        encoding = operand.encoding._replace(listing="") if problem.sizes else operand.encoding
        return operand._replace(alignment=alignment, encoding=encoding)

    sources = tuple(seen(source, "mn") for source in problem.sources)
    return replaced(
        problem, a=seen(problem.a, "mk"), b=seen(problem.b, "kn"), d=seen(problem.d, "mn"), sources=sources
    )


def as_weighed(problem: Problem) -> Problem:
    """For a cost model: a plain batch whose groups are all of one size."""
    if not problem.groups:
        return problem
    axis, count = problem.groups.axis, problem.batch[1]
    extent = getattr(problem, axis)
    if axis != "k":
        count = min(count, extent)  # An empty group has no tiles.
    return replaced(problem, batch=(1, count), groups=None, **{axis: ceil_div(extent, count)})


def arguments(problem: Problem, config: KernelConfig, band: int = 2048) -> tuple[Argument, TileGrid]:
    """`tiled_arguments`, for a ragged problem too."""
    if problem.sizes:
        require(config.split_k == 1, "K is not split where a batch's sizes differ")
        return params(problem, 1, problem.k), numbered_tiles(tile_ends(problem, config)[-1], 1, 1, 1)
    if not problem.groups or problem.groups.axis == "k":
        return tiled_arguments(problem, config, band)
    axis = problem.groups.axis
    width = getattr(config.tile, axis)
    extent = width * most_strips(getattr(problem, axis), problem.batch[1], width)
    _, grid = tiled_arguments(replaced(problem, batch=(1, 1), **{axis: extent}), config, band)
    return params(problem, 1, problem.k), grid


def tile_ends(problem: Problem, config: KernelConfig) -> list[int]:
    """The number of tiles up to the end of each of `Problem.sizes`, in the kernel's own product."""
    tile = config.tile
    return [*itertools.accumulate(ceil_div(m, tile.m) * ceil_div(n, tile.n) for m, n, _ in problem.sizes)]


def is_listed_conjugate(operand: Operand) -> bool:
    """No pass takes a pointer array, so the kernel conjugates such a factor itself."""
    listing = operand.encoding.listing
    return bool(listing) and operand.encoding == Encoding(conjugate=True, listing=listing)


def conjugation_constants(problem: Problem) -> dict[str, bool]:
    return {"kConjugatesA": problem.a.encoding.conjugate, "kConjugatesB": problem.b.encoding.conjugate}

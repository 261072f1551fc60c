"""Chooses a kernel for a problem. Everything here is a pure function, and needs no GPU."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator

from ...problem import KernelConfig, Mnk, Problem, UnsupportedError
from ..common import invariance
from ..common.cost import streamed_bytes
from ..common.gpu import Gpu
from ..common.kernel import Source
from ..families import FAMILIES, family_of
from .route import Route

MAX_EXTENT = (1 << 31) - (1 << 16)
"""Coordinates are 32-bit, and a tile may reach past the end."""

LEAST_CAPABILITY = 75

_LEADERS = 8

EPILOGUE_ONLY = KernelConfig("simt", Mnk(1, 1, 1), Mnk(1, 1, 1), Mnk(1, 1, 1), 1)
"""Stands for a problem with nothing to multiply."""


def choose(problem: Problem, gpu: Gpu) -> KernelConfig:
    """The kernel that the cost models expect to be fastest."""
    return next(considered(problem, gpu))[1]


def considered(problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
    """What `choose` chooses from, the fastest first: a family's shortlist, or else all of `ranked`."""
    _check_limits(problem, gpu)
    problem = problem.normalized()
    for family in FAMILIES.values():
        if first := next(ranking := family.rank_shortlist(problem, gpu), None):
            return itertools.chain([first], ranking)
    return iter(ranked(problem, gpu))


def promising(problem: Problem, gpu: Gpu) -> list[tuple[float, KernelConfig]]:
    """`ranked`, but led by the first few that `choose` considers: the order in which to time kernels."""
    entries = [*itertools.islice(considered(problem, gpu), _LEADERS), *ranked(problem, gpu)]
    times: dict[KernelConfig, float] = {}
    for time, config in entries:
        times.setdefault(config, time)
    return [(time, config) for config, time in times.items()]


def shortlist(problem: Problem, gpu: Gpu) -> tuple[Source, ...]:
    """The few kernels that serve `problem` at any M, if a family has such a list."""
    problem = problem.normalized()
    return _shortlist(dataclasses.replace(problem, m=min(problem.m, 2)), gpu)


@functools.lru_cache(maxsize=64)
def _shortlist(problem: Problem, gpu: Gpu) -> tuple[Source, ...]:
    configs = (config for family in FAMILIES.values() for config in family.shortlist(problem, gpu))
    return tuple(kernel.source for config in configs for _, kernel in Route(problem, config).kernels(gpu))


def ranked(problem: Problem, gpu: Gpu) -> list[tuple[float, KernelConfig]]:
    """Every family's candidates and their expected microseconds, packing and reduction included."""
    _check_limits(problem, gpu)
    problem = problem.normalized()
    # Kernels write rows fastest.
    flip = problem.d.strides[2] == 1 and problem.d.strides[3] != 1 and invariance.may_transpose(problem)
    if problem.is_empty or not problem.k:
        return [(0.0, dataclasses.replace(EPILOGUE_ONLY, transposed=flip))]

    oriented = problem.transposed().normalized() if flip else problem
    ranking, most_scratch = [], sum(map(streamed_bytes(problem).__getitem__, "abd"))
    for family in FAMILIES.values():
        for config in family.candidates(oriented, gpu):
            if flip:
                config = dataclasses.replace(config, transposed=not config.transposed)
            if problem.batch_invariant and not family.adds_in_order(problem, config):
                continue
            route = Route(problem, config)
            if config.split_k == 1 or route.scratch.bytes <= most_scratch:
                # A tile that fits may no longer once it writes partial sums, which are wider.
                with contextlib.suppress(UnsupportedError):
                    ranking.append((route.microseconds(gpu), config))
    if not ranking:
        raise UnsupportedError(
            f"no kernel multiplies {problem.a.element} by {problem.b.element} on {gpu.name}"
        )
    return sorted(ranking, key=lambda entry: entry[0])


def check(problem: Problem, config: KernelConfig, gpu: Gpu) -> None:
    """Raise `UnsupportedError` with the reason if `config` cannot run `problem` on `gpu`."""
    _check_limits(problem, gpu)
    if problem.batch_invariant and problem.k and not family_of(config).adds_in_order(problem, config):
        raise UnsupportedError(f"{config} does not add in the batch-invariant order")
    # A configuration is judged the same whether or not there is anything to multiply.
    m, n, k, outer, inner = (max(size, 1) for size in (problem.m, problem.n, problem.k, *problem.batch))
    Route(dataclasses.replace(problem, m=m, n=n, k=k, batch=(outer, inner)).normalized(), config).kernels(gpu)


def _check_limits(problem: Problem, gpu: Gpu) -> None:
    if gpu.capability < LEAST_CAPABILITY:
        raise UnsupportedError(
            f"{gpu.name} has compute capability {gpu.capability / 10}, but kernels need 7.5"
        )
    if problem.batch_invariant:
        invariance.check_gpu(gpu)
    sizes = {"m": problem.m, "n": problem.n, "k": problem.k, "the batch count": problem.batch_count}
    for name, size in sizes.items():
        if size > MAX_EXTENT:
            raise UnsupportedError(f"{name} is {size}, but the limit on a GPU is {MAX_EXTENT}")
    if problem.operator == "xor_popc" and problem.k > MAX_EXTENT // 2:
        raise UnsupportedError(f"k is {problem.k} bits, but the limit on a GPU is {MAX_EXTENT // 2}")

"""Chooses a kernel for a problem. Everything here is a pure function, and needs no GPU."""

from __future__ import annotations

import dataclasses
import functools
import heapq
import itertools
import operator
from collections.abc import Iterable, Iterator

from ...problem import WHOLE, KernelConfig, Mnk, Problem, UnsupportedError, replaced
from ..common import invariance
from ..common.columns import ascending, config_at
from ..common.family import Family, Planner
from ..common.gpu import Gpu
from ..common.kernel import Kernel, Source
from ..common.offers import Offer
from ..families import FAMILIES, family_of
from .estimates import estimates
from .forms import Form, forms
from .route import Route
from .scales import Dequantize, multiplies_codes
from .step import Product, Step

MAX_EXTENT = (1 << 31) - (1 << 16)
"""Coordinates are 32-bit, and a tile may reach past the end."""

LEAST_CAPABILITY = 75

_LEADERS = 8

_Entry = tuple[float, Offer | None, int]
"""A candidate's microseconds, offer and row; or with no offer, a family's lower bound."""
_Ranking = Iterator[tuple[float, KernelConfig]]
_TIME = operator.itemgetter(0)

EPILOGUE_ONLY = KernelConfig("simt", Mnk(1, 1, 1), Mnk(1, 1, 1), Mnk(1, 1, 1), 1)
"""Stands for a problem with nothing to multiply."""


def choose(problem: Problem, gpu: Gpu) -> KernelConfig:
    """The kernel that the cost models expect to be fastest."""
    return next(considered(problem, gpu))[1]


def considered(problem: Problem, gpu: Gpu) -> _Ranking:
    """What `choose` chooses from, the fastest first: a family's shortlist, or else all of `ranked`.

    The shortlist is that of the first of the problem's `forms` which has one.
    """
    _check_limits(problem, gpu)
    problem = problem.normalized()
    for form in _forms(problem):
        if _copies_factor(form.steps) and _spares_memory(problem, gpu):
            continue
        for family in _families(form.problem):
            ranking = _routed(problem, form, family.rank_shortlist(form.problem, gpu), gpu)
            if first := next(ranking, None):
                return itertools.chain([first], ranking)
    return _ranking(problem, form, gpu)


def _forms(problem: Problem) -> Iterator[Form]:
    return forms(Product.of(problem, EPILOGUE_ONLY))


def _lone_forms(problem: Problem) -> Iterator[Problem]:
    """The forms that are one kernel's work."""
    return (form.problem for form in _forms(problem) if len(form.steps) == 1)


def _families(problem: Problem) -> Iterable[Family]:
    return [family for family in FAMILIES.values() if family.takes_groups or not problem.groups]


def _routed(problem: Problem, form: Form, ranking: _Ranking, gpu: Gpu) -> _Ranking:
    """The `ranking` of the last product of `form`, as one of all its steps."""
    if len(form.steps) == 1 or problem.is_empty:
        yield from ranking
        return
    passes = [step.count(gpu).weigh() for step in form.steps if not isinstance(step, Product)]
    may_copy = not _spares_memory(problem, gpu)
    for time, config in ranking:
        try:  # A gate's first product has another output, which the kernel may refuse.
            (route := Route(problem, config)).kernels(gpu)
        except UnsupportedError:
            continue
        if may_copy or not _copies_factor(route.steps):
            yield sum(passes) + time * (len(form.steps) - len(passes)), config


def promising(problem: Problem, gpu: Gpu) -> list[tuple[float, KernelConfig]]:
    """`ranked`, but led by the first few that `choose` considers: the order in which to time kernels."""
    entries = [*itertools.islice(considered(problem, gpu), _LEADERS), *ranked(problem, gpu)]
    times: dict[KernelConfig, float] = {}
    for time, config in entries:
        times.setdefault(config, time)
    return [(time, config) for config, time in times.items()]


def shortlist(problem: Problem, gpu: Gpu) -> tuple[Source, ...]:
    """The few kernels that serve `problem` at any M, if a family has such a list."""
    return tuple(kernel.source for kernel in listed_kernels(problem, gpu))


def listed_kernels(problem: Problem, gpu: Gpu) -> tuple[Kernel, ...]:
    """The kernels of `shortlist`, with arguments that are not for launching."""
    problem = problem.normalized()
    return _shortlist(dataclasses.replace(problem, m=min(problem.m, 2)), gpu)


@functools.lru_cache(maxsize=64)
def _shortlist(problem: Problem, gpu: Gpu) -> tuple[Kernel, ...]:
    lists = (family.shortlist(form, gpu) for form in _lone_forms(problem) for family in _families(form))
    configs: list[KernelConfig] = next(filter(None, lists), [])
    return tuple(kernel for config in configs for _, kernel in Route(problem, config).kernels(gpu))


def planner(problem: Problem, gpu: Gpu) -> Planner | None:
    """A quick way to `choose`'s kernel at any M up to `MAX_EXTENT`, if a family has one."""
    _check_limits(problem, gpu)
    if problem.a.scale and 1 < problem.a.scale.block[0] < WHOLE:
        return None  # Whether the scales have more than one row depends on M.
    for form in _lone_forms(problem.normalized()):
        for family in _families(form):
            if quick := family.planner(form, gpu):
                return quick
            if not problem.is_ordinary and next(family.rank_shortlist(form, gpu), None):
                return None  # `choose` looks at no later form.
    return None


def ranked(problem: Problem, gpu: Gpu) -> list[tuple[float, KernelConfig]]:
    """Every family's candidates and their expected microseconds, packing and reduction included."""
    _check_limits(problem, gpu)
    problem = problem.normalized()
    *_, plainest = _forms(problem)
    return list(_ranking(problem, plainest, gpu))


def _ranking(problem: Problem, plainest: Form, gpu: Gpu) -> _Ranking:
    """`ranked`, lazily: a candidate becomes a `KernelConfig`, and is checked, only when it is asked for."""
    families = _families(problem)
    if _spares_memory(problem, gpu):
        families = [family for family in families if family.takes_any_scales]
    ranking = _routed(problem, plainest, _offered(plainest.problem, families, gpu), gpu)
    if not (first := next(ranking, None)):
        reason = f"no kernel multiplies {problem.a.element} by {problem.b.element} on {gpu.name}"
        if problem.groups and problem.batch_invariant:
            reason += " in groups with batch_invariant, unless the result's rows are aligned to 16 bytes"
        raise UnsupportedError(reason)
    return itertools.chain([first], ranking)


def _copies_factor(steps: Iterable[Step]) -> bool:
    return any(isinstance(step, Dequantize) and step.is_of_factor for step in steps)


def _spares_memory(problem: Problem, gpu: Gpu) -> bool:
    """Whether no pass may dequantize: weights that were quantized to fit a card leave no room for a copy.

    Either factor may be the weights, unless groups divide it. Other GPUs have no fast kernel but by a pass.
    """
    axis = problem.groups and problem.groups.axis
    weights = (problem.a.scale and axis in (None, "n")) or (problem.b.scale and axis in (None, "m"))
    return gpu.capability == 90 and bool(weights) and not multiplies_codes(problem)


def _offered(problem: Problem, families: Iterable[Family], gpu: Gpu) -> _Ranking:
    """The families' offers for a problem that has no scales and no gate."""
    # Kernels write rows fastest.
    flip = problem.d.is_column_major and invariance.may_transpose(problem)
    flip &= not problem.groups or problem.groups.axis == "k"
    if problem.is_empty or not problem.k:
        yield 0.0, dataclasses.replace(EPILOGUE_ONLY, transposed=flip)
        return

    oriented = problem.transposed().normalized() if flip else problem

    def entries(family: Family) -> Iterator[_Entry]:
        # The merge goes no further into a family until nothing else is below its bound.
        yield family.least_microseconds(oriented, gpu), None, 0
        offers = [_entries(oriented, offer, gpu) for offer in family.offers(oriented, gpu)]
        yield from heapq.merge(*offers, key=_TIME)

    for time, offer, row in heapq.merge(*map(entries, families), key=_TIME):
        if offer is None or offer.refusal(config := config_at(offer.configs, row)):
            continue
        if flip:
            config = replaced(config, transposed=not config.transposed)
        if not problem.batch_invariant or family_of(config).adds_in_order(problem, config):
            yield time, config


def _entries(problem: Problem, offer: Offer, gpu: Gpu) -> Iterator[_Entry]:
    times = estimates(problem, offer, gpu)
    for row in ascending(times):
        yield float(times[row]), offer, row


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

"""The forms that a scaled or gated product can take, each asking less of a kernel than the one before."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ....core.elements import float32
from ...expression import ACCUMULATOR, UP, Epilogue, source
from ...problem import Operand, Problem, replaced, source_name
from .passes import Reduce
from .scales import has_narrow_scales, multiplies_codes, unscale, widen_scales
from .step import Product, Scratch, Step, copying

Rewrite = Callable[[Product, Scratch], list[Step]]


class Form(NamedTuple):
    steps: list[Step]
    """The last is a `Product`."""
    scratch: Scratch

    @property
    def problem(self) -> Problem:
        return self.steps[-1].problem


def forms(product: Product, workspace: int = 0) -> Iterator[Form]:
    """The cheapest come first. The last has no scales and no gate."""

    def form(*rewrites: Rewrite) -> Form:
        scratch = Scratch(workspace)
        return Form(rewritten([product], rewrites, scratch), scratch)

    problem = product.problem
    if not problem.k and not problem.is_ordinary:
        yield form(_without_factors)
        return
    is_scaled, is_gated = problem.a.scale or problem.b.scale, problem.a.up or problem.b.up
    if is_scaled and not multiplies_codes(problem):
        yield form()
        if has_narrow_scales(problem):
            yield form(widen_scales)
        if is_gated:
            yield form(_ungate)
    unscaled = [unscale] if is_scaled else []
    yield form(*unscaled)
    if is_gated:
        yield form(*unscaled, _ungate)


def rewritten(steps: list[Step], rewrites: Iterable[Rewrite], scratch: Scratch) -> list[Step]:
    """`steps`, with each rewrite in turn applied to the products among them."""
    for rewrite in rewrites:
        steps = [new for x in steps for new in (rewrite(x, scratch) if isinstance(x, Product) else [x])]
    return steps


def _ungate(product: Product, scratch: Scratch) -> list[Step]:
    """Keep the sums of the gate's partner, for the epilogue of the gate's own product to read."""
    problem, name = product.problem, "a" if product.problem.a.up else "b"
    gate: Operand = getattr(problem, name)
    sums, buffer = scratch.sums(problem, problem.d.distinct_matrices(problem.batch))

    partner = {key.replace("_up", ""): each for key, each in product.buffers.items() if "_up" in key}
    first = Product(replaced(problem, **{name: gate.up}), {**product.buffers, **partner}, product.config)
    slot, epilogue = len(problem.sources), problem.epilogue
    second = replaced(
        problem,
        **{name: gate._replace(up=None)},
        sources=(*problem.sources, sums),
        epilogue=epilogue._replace(expression=epilogue.expression.substituted({UP: source(slot)})),
    )
    return [
        first.keeping_sums(sums, buffer),
        Product(second.normalized(), {**product.buffers, source_name(slot): buffer}, product.config),
    ]


def _without_factors(product: Product, scratch: Scratch) -> list[Step]:
    """With no K, every sum is zero, whatever the scales are and in both halves of a gate."""
    problem, zero = product.problem, Operand(float32, (0, 0, 0, 0))
    expression = problem.epilogue.expression.substituted({UP: ACCUMULATOR})
    problem = replaced(problem, a=zero, b=zero, epilogue=problem.epilogue._replace(expression=expression))
    if not problem.groups or problem.groups.axis == "k":
        return [Product(replaced(problem, groups=None), product.buffers, product.config)]

    # Only a product's kernel finds the groups' rows, so it is given a zero to multiply by itself.
    target, buffer = scratch.matrices(float32, (1, 1), 1, 1)
    nothing = Problem(1, 1, 0, (1, 1), target, target, target, (), float32, Epilogue(ACCUMULATOR, float32))
    buffers = {**product.buffers, "a": buffer, "b": buffer}
    return [
        Reduce(nothing, copying(buffer, buffer)),
        Product(replaced(problem, k=1, accumulator=float32).normalized(), buffers, product.config),
    ]

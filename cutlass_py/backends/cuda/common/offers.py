"""How a family offers its candidates to be ranked: many at once, as columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...problem import KernelConfig, Problem
from .columns import Column, config_at, where


class Products(NamedTuple):
    """What the kernels of an offer multiply, once a route has packed the factors. It is never transposed."""

    whole: Problem
    partial: Problem | None
    """The same with no epilogue, and with scratch memory for D, if any leaves sums to a second kernel."""
    is_partial: Column

    def each(self, function: Callable[[Problem], Any]) -> Any:
        """`function` of each kernel's product, as columns."""
        whole = function(self.whole)
        return where(self.is_partial, function(self.partial), whole) if self.partial else whole


class Offer(NamedTuple):
    """Candidates that take their factors in the same way, and so can be weighed at once."""

    configs: KernelConfig
    """As columns."""
    example: KernelConfig
    """Any kernel of the family that is not transposed or split, from which to find the route."""
    microseconds: Callable[[Products, KernelConfig], Column]
    """Of the kernels alone, given `configs` as a route has rewritten them."""
    refusal: Callable[[KernelConfig], str | None] = lambda config: None
    """Why one cannot run after all. It is asked only of those that are about to be listed."""


def listed(offers: Iterable[Offer]) -> list[KernelConfig]:
    """Their candidates, one by one."""
    return [
        config
        for offer in offers
        for row in range(np.size(offer.configs.split_k))
        if not offer.refusal(config := config_at(offer.configs, row))
    ]

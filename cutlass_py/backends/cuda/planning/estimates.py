"""The times of all an offer's candidates at once, by the one route that they share."""

from __future__ import annotations

import numpy as np

from ...problem import Problem, replaced
from ..common.columns import Column, config_at
from ..common.cost import streamed_bytes
from ..common.gpu import Gpu
from ..common.offers import Offer, Products
from ..common.scheduler import split_range
from .route import Route, split


def estimates(problem: Problem, offer: Offer, gpu: Gpu) -> Column:
    """`Route.microseconds` of each candidate, or infinity for one that is ruled out."""
    configs, route = offer.configs, Route(problem, offer.example)
    slices, _ = split_range(problem.k, configs)
    is_partial: Column = np.where(configs.cluster_split, False, slices > 1)
    product, partial = route.product, None
    scratch: Column = float(route.scratch.bytes)
    passes: Column = sum(step.count(gpu).weigh() for step in route.steps if step is not product)
    if not problem.groups and is_partial.any():
        # Other slices change only how many copies of D there are.
        example = config_at(configs, is_partial.argmax())
        first, reduction = split(replaced(product, config=example), route.scratch)
        partial, start = first.problem, route.scratch.offsets[first.buffers["d"]]
        slice_bytes = (route.scratch.bytes - start) / reduction.problem.k
        scratch = np.where(is_partial, start + slices * slice_bytes, scratch)
        reduction.problem = replaced(reduction.problem, k=slices)
        passes += is_partial * reduction.count(gpu).weigh()

    products = Products(product.problem, partial, is_partial)
    times = np.ravel(passes + offer.microseconds(products, replaced(configs, split_k=slices)))
    # Slices change the order of the sums, and may not take more memory than the operands do.
    if problem.batch_invariant or problem.groups:
        return np.where(configs.split_k == 1, times, np.inf)
    if partial or route.scratch.bytes:
        most_scratch = sum(map(streamed_bytes(problem).__getitem__, "abd"))
        return np.where((configs.split_k == 1) | (scratch <= most_scratch), times, np.inf)
    return times

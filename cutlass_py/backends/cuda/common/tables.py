"""A family's kernels, laid out once for each kind of problem, from which it draws its offers."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from ...problem import KernelConfig, Problem, UnsupportedError, replaced
from .columns import Column, stack, take
from .cost import Counts
from .gpu import Gpu
from .offers import Offer, Products


class Table(NamedTuple):
    """A family's kernels for one kind of problem, as columns."""

    configs: KernelConfig
    layouts: Any
    fits: Column
    """Whether each can run. One that cannot has another's layout."""
    example: KernelConfig


@dataclasses.dataclass
class Tables:
    """Laying every kernel out takes milliseconds, which is too long to spend on each new size."""

    kind: Callable[[Problem], Hashable]
    """All that `kernels` and `layout` depend on in a problem."""
    kernels: Callable[[Problem, Gpu], list[KernelConfig]]
    """Which tiles, and in what order, may depend only on the factors' types and the accumulator's."""
    layout: Callable[[Problem, KernelConfig, Gpu], Any]
    """Raises `UnsupportedError` if the kernel cannot run."""
    output: Callable[[Problem], Any]
    """What `count` needs of D and the epilogue. The problem's are wrong for partial sums."""
    count: Callable[[Problem, KernelConfig, Any, Any, Gpu], Counts]
    """Takes the configurations, layouts and outputs as columns."""
    correction: Callable[[Any, Column], Column] = lambda counts, times: times
    known: dict[Hashable, Table] = dataclasses.field(default_factory=dict)

    def of(self, problem: Problem, gpu: Gpu) -> Table:
        if (table := self.known.get(key := (self.kind(problem), gpu))) is None:
            configs, layouts = self.kernels(problem, gpu), {}
            for row, config in enumerate(configs):
                with contextlib.suppress(UnsupportedError):
                    layouts[row] = self.layout(problem, config, gpu)
            other, rows = layouts[min(layouts)], range(len(configs))
            padded, fits = [layouts.get(row, other) for row in rows], [row in layouts for row in rows]
            example = replaced(configs[0], transposed=False)
            table = self.known[key] = Table(stack(configs), stack(padded), np.array(fits), example)
        return table

    def offer(self, problem: Problem, table: Table, rows: Column, gpu: Gpu, **fields: Column) -> Offer:
        """The kernels in `rows` of `problem`'s `table`, with other values for some `fields`."""

        def describe(product: Problem) -> tuple[Any, ...]:
            # A tile that fits may no longer once it writes partial sums, which are wider.
            _, layouts, fits, _ = table if product is problem else self.of(product, gpu)
            return *take((layouts, fits), rows), self.output(product)

        def microseconds(products: Products, configs: KernelConfig) -> Column:
            layouts, fits, outputs = products.each(describe)
            counts = self.count(products.whole, configs, layouts, outputs, gpu)
            return self.correction(counts, np.where(fits, counts.weigh(), np.inf))

        return Offer(replaced(take(table.configs, rows), **fields), table.example, microseconds)

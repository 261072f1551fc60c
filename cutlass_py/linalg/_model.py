"""A batch-invariant product on the CPU, by `reference`'s model of an H100."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends.arrays.memory import Region
from ..backends.problem import Problem
from ..core.arrays import LibraryName
from ..reference._operations import apply
from ..reference._rounding import Array, convert
from ..reference._sums import multiply_into
from ._scalars import as_inexact


class ModelPlan:
    config = None

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def resized(self, problem: Problem) -> ModelPlan:
        return ModelPlan(problem)

    def run(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        problem = self._problem
        if problem.is_empty:
            return
        arrays = {
            name: Region(address, (*problem.batch, *extents), x.strides, x.element.size).as_array(
                x.element.dtype
            )
            for (name, x, extents), address in zip(problem.operands(), addresses, strict=True)
        }
        a, b, d = map(arrays.pop, "abd")
        numbers = [[x] for x in as_inexact(scalars)]

        def read(values: Any) -> Array:
            return convert(values, problem.epilogue.compute)

        def finish(sums: Array, *inputs: Array) -> Any:
            leaves: dict[str, Sequence[Any]] = {
                "accumulator": [sums],
                "zero": [np.zeros(1)],
                "source": inputs,
                "scalar": numbers,
            }
            return problem.epilogue.expression.evaluate(leaves, read, apply)

        multiply_into(d, a, b, problem.a.element, [*arrays.values()], finish)

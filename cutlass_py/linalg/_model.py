"""A batch-invariant product on the CPU, by `reference`'s model of an H100."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends.arrays.memory import Region
from ..backends.cpu.groups import ranges
from ..backends.problem import Problem, source_name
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
        arrays = {
            name: Region(address, (*problem.batch, *extents), x.strides, x.element.size).as_array(
                x.element.dtype
            )
            for (name, x, extents), address in zip(problem.operands(), addresses, strict=True)
        }
        a, b, d, up = arrays["a"], arrays["b"], arrays["d"], arrays.get("b_up")
        sources = [arrays[source_name(slot)] for slot in range(len(problem.sources))]
        numbers = [[x] for x in as_inexact(scalars)]

        def read(values: Any) -> Array:
            return convert(values, problem.epilogue.compute)

        def finish(sums: Array, *inputs: Array) -> Any:
            leaves: dict[str, Sequence[Any]] = {
                "accumulator": [sums],
                "zero": [np.zeros(1)],
                "source": inputs,
                "up": inputs[-1:],
                "scalar": numbers,
            }
            return problem.epilogue.expression.evaluate(leaves, read, apply)

        for inner, rows, _ in ranges(problem, d, arrays.get("offsets")):
            inputs, partner = [x[:, inner, rows] for x in sources], None if up is None else up[:, inner]
            multiply_into(
                d[:, inner, rows], a[:, inner, rows], b[:, inner], problem.a.element, inputs, finish, partner
            )

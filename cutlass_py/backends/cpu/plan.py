"""A GEMM on the CPU, in blocks, so that temporaries stay small however large the problem is."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import LibraryName
from ...core.elements import tfloat32_t
from ..arrays.memory import Region
from ..expression import ACCUMULATOR
from ..problem import Operand, Problem
from .arithmetic import Values, convert, evaluate
from .encoded import EncodedMatrices, is_encoded
from .products import product

_BLOCK_SIDE = 1024
_BLOCK_ELEMENTS = _BLOCK_SIDE**2


class CpuPlan:
    config = None

    def __init__(self, problem: Problem) -> None:
        self._problem = problem = problem.normalized()
        accumulator = problem.accumulator
        self._is_plain_blas = (
            problem.epilogue.expression is ACCUMULATOR
            and problem.operator == "add"
            and problem.epilogue.compute is accumulator
            and accumulator.dtype.char in "fdFD"
            and all(
                operand.element is accumulator and _suits_blas(operand, *extents)
                for _, operand, extents in problem.operands()
            )
        )
        if not accumulator.is_integer:
            self._blas_type = np.promote_types(
                np.float32, accumulator.dtype if accumulator.bits > 16 else np.float32
            )
        else:
            # A block's sum of 16-bit products is exact in float64, where BLAS is far faster.
            self._blas_type = np.dtype(
                np.float64 if problem.a.element.bits + problem.b.element.bits <= 32 else np.int64
            )

    def resized(self, problem: Problem) -> CpuPlan:
        return CpuPlan(problem)

    def run(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        problem = self._problem
        if problem.is_empty:
            return
        batches = {
            name: _Batch(address, operand, (*problem.batch, *extents))
            for (name, operand, extents), address in zip(problem.operands(), addresses, strict=True)
        }
        for name in [name for name in batches if name.endswith("_indices")]:
            indices = batches.pop(name).elements.ravel()
            for indexed in [x for x in batches if x == name[0] or (name[0] == "d" and "source" in x)]:
                if isinstance(matrices := batches[indexed].elements, EncodedMatrices):
                    matrices.indices = indices
        a, b, d = map(batches.pop, "abd")
        with np.errstate(all="ignore"):
            if self._is_plain_blas and not any(address % problem.accumulator.size for address in addresses):
                np.matmul(a.elements, b.elements, out=d.elements)
                return
            for block in self._blocks():
                sums = self._sums(a, b, block)
                inputs = [source[block] for source in batches.values()]
                d.elements[block] = evaluate(problem.epilogue, sums, inputs, scalars, problem.d.element)

    def _blocks(self) -> itertools.product[tuple[slice, ...]]:
        problem = self._problem
        k = max(1, min(problem.k, _BLOCK_SIDE))
        n = min(problem.n, _BLOCK_ELEMENTS // max(k, min(problem.m, _BLOCK_SIDE)))
        m = min(problem.m, _BLOCK_ELEMENTS // max(k, n))
        matrices = _BLOCK_ELEMENTS // max(m * n, m * k, k * n)
        inner = min(problem.batch[1], matrices)
        steps = zip((*problem.batch, problem.m, problem.n), (matrices // inner, inner, m, n), strict=True)
        return itertools.product(*(_slices(extent, step) for extent, step in steps))

    def _sums(self, a: _Batch, b: _Batch, block: tuple[slice, ...]) -> Values:
        problem = self._problem
        accumulator = problem.accumulator
        outer, inner, rows, columns = block
        total = np.zeros(
            [part.stop - part.start for part in block],
            np.int64 if accumulator.is_integer else self._blas_type,
        )
        # A tensor core saturates once an instruction, which takes 128 bits of each row.
        for depth in _slices(
            problem.k, 128 // problem.a.element.bits if problem.may_saturate else _BLOCK_SIDE
        ):
            x = self._factor(a[outer, inner, rows, depth], problem.a)
            y = self._factor(b[outer, inner, depth, columns], problem.b)
            total += product(x, y, problem.operator).astype(total.dtype, copy=False)
            if problem.may_saturate:
                total = convert(total, accumulator).astype(np.int64)
        return total.astype(accumulator.dtype, copy=False)

    def _factor(self, values: Values, operand: Operand) -> Values:
        factor = values.astype(self._blas_type)
        if operand.element is tfloat32_t:
            # Tensor cores ignore the low 13 bits.
            factor.view(np.uint32)[...] &= 0xFFFFE000
        return factor


class _Batch:
    """An operand's elements. A block of it keeps its broadcast batch axes at extent 1."""

    def __init__(self, address: int, operand: Operand, shape: tuple[int, ...]) -> None:
        self._strides = operand.strides
        self.elements: Any = (
            EncodedMatrices(address, operand)
            if is_encoded(operand)
            else Region(address, shape, operand.strides, operand.element.size).as_array(operand.element.dtype)
        )

    def __getitem__(self, block: tuple[slice, ...]) -> Values:
        batch = (
            part if stride else slice(0, 1) for part, stride in zip(block[:2], self._strides, strict=False)
        )
        return self.elements[(*batch, *block[2:])]  # type: ignore[no-any-return]


def _slices(extent: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, extent)) for start in range(0, extent, step)]


def _suits_blas(operand: Operand, rows: int, columns: int) -> bool:
    """Otherwise NumPy copies whole matrices, or falls back on a plain loop."""
    if is_encoded(operand):
        return False
    row, column = operand.strides[2:]
    return (column == 1 and (rows == 1 or row >= columns)) or (row == 1 and (columns == 1 or column >= rows))

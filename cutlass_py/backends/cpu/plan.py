"""A GEMM on the CPU, in blocks, so that temporaries stay small however large the problem is."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import LibraryName
from ...core.elements import tfloat32_t
from ..expression import ACCUMULATOR
from ..problem import Operand, Problem, source_name
from .arithmetic import Values, convert, evaluate
from .encoded import EncodedMatrices, is_encoded
from .groups import ranges
from .matrices import Batch, dequantized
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
                for name, operand, extents in problem.operands()
                if name != "offsets"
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
        if problem.is_empty and not problem.groups:
            return
        batches = {
            name: Batch(address, operand, (*problem.batch, *extents))
            for (name, operand, extents), address in zip(problem.operands(), addresses, strict=True)
        }
        for name in [name for name in batches if name.endswith("_indices")]:
            indices = batches.pop(name).elements.ravel()
            for indexed in [x for x in batches if x == name[0] or (name[0] == "d" and "source" in x)]:
                if isinstance(matrices := batches[indexed].elements, EncodedMatrices):
                    matrices.indices = indices
        a, b, d = (batches[name].elements for name in "abd")
        sources = [batches[source_name(slot)] for slot in range(len(problem.sources))]
        is_blas = self._is_plain_blas and not any(x % problem.accumulator.size for x in addresses[:3])
        parts = ranges(problem, d, batches["offsets"].elements if problem.groups else None)
        with np.errstate(all="ignore"):
            for inner, rows, depth in parts:
                if is_blas:
                    np.matmul(a[:, inner, rows, depth], b[:, inner, depth], out=d[:, inner, rows])
                    continue
                for block in self._blocks(inner, rows):
                    sums = self._sums(batches, "b", block, depth)
                    up = problem.b.up and self._sums(batches, "b_up", block, depth)
                    inputs = [source[block] for source in sources]
                    d[block] = evaluate(problem.epilogue, sums, inputs, scalars, problem.d.element, up)

    def _blocks(self, batches: slice, rows: slice) -> itertools.product[tuple[slice, ...]]:
        problem = self._problem
        k = max(1, min(problem.k, _BLOCK_SIDE))
        n = min(problem.n, _BLOCK_ELEMENTS // max(k, min(problem.m, _BLOCK_SIDE)))
        m = min(problem.m, _BLOCK_ELEMENTS // max(k, n))
        matrices = _BLOCK_ELEMENTS // max(m * n, m * k, k * n)
        inner = min(problem.batch[1], matrices)
        spans = slice(0, problem.batch[0]), batches, rows, slice(0, problem.n)
        return itertools.product(*map(_slices, spans, (matrices // inner, inner, m, n)))

    def _sums(self, batches: dict[str, Batch], b: str, block: tuple[slice, ...], span: slice) -> Values:
        """Of A and the factor named `b`, over a `span` of K."""
        problem = self._problem
        accumulator = problem.accumulator
        outer, inner, rows, columns = block
        total = np.zeros(
            [part.stop - part.start for part in block],
            np.int64 if accumulator.is_integer else self._blas_type,
        )
        # A tensor core saturates once an instruction, which takes 128 bits of each row.
        for depth in _slices(span, 128 // problem.a.element.bits if problem.may_saturate else _BLOCK_SIDE):
            x = self._factor(dequantized(batches, "a", (outer, inner, rows, depth)), problem.a)
            y = self._factor(dequantized(batches, b, (outer, inner, depth, columns)), problem.b)
            total += product(x, y, problem.operator).astype(total.dtype, copy=False)
            if problem.may_saturate:
                total = convert(total, accumulator).astype(np.int64)
        return total.astype(accumulator.dtype, copy=False)

    def _factor(self, values: Values, operand: Operand) -> Values:
        factor = values.astype(self._blas_type, copy=operand.scale is None)
        if operand.element is tfloat32_t:
            # Tensor cores ignore the low 13 bits.
            factor.view(np.uint32)[...] &= 0xFFFFE000
        return factor


def _slices(span: slice, step: int) -> list[slice]:
    return [slice(start, min(start + step, span.stop)) for start in range(span.start, span.stop, step)]


def _suits_blas(operand: Operand, rows: int, columns: int) -> bool:
    """Otherwise NumPy copies whole matrices, or falls back on a plain loop."""
    if is_encoded(operand):
        return False
    row, column = operand.strides[2:]
    return (column == 1 and (rows == 1 or row >= columns)) or (row == 1 and (columns == 1 or column >= rows))

"""The product that CUTLASS's tests and examples check their results against."""

from __future__ import annotations

from typing import Any, ClassVar, overload

import numpy as np

from ...core.arch import MathOperator, OpMultiplyAdd, OpXorPopc
from ...core.coord import CoordLike
from ...core.elements import element_type
from ...core.named_coords import GemmCoord
from ...core.overloads import integer_range
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRef, as_ref
from ._cells import Cells, cast

_CACHED_SUMS = 1 << 15


class GemmFunctor(Object):
    _type: ClassVar[Gemm]

    @overload
    def __call__(
        self,
        problem_size: CoordLike,
        alpha: Any,
        tensor_a: Any,
        tensor_b: Any,
        beta: Any,
        tensor_c: Any,
        initial_accum: complex = 0,
    ) -> None: ...
    @overload
    def __call__(
        self,
        problem_size: CoordLike,
        alpha: Any,
        tensor_a: Any,
        tensor_b: Any,
        beta: Any,
        tensor_c: Any,
        tensor_d: Any,
        initial_accum: complex = 0,
    ) -> None: ...
    def __call__(  # type: ignore[misc]
        self,
        problem_size: CoordLike,
        alpha: Any,
        tensor_a: Any,
        tensor_b: Any,
        beta: Any,
        tensor_c: Any,
        tensor_d: Any = None,
        initial_accum: Any = 0,
    ) -> None:
        """Write ``alpha * (initial_accum + A @ B) + beta * C`` to `tensor_d`, or without it to `tensor_c`."""
        if np.isscalar(tensor_d) or getattr(tensor_d, "ndim", None) == 0:  # The first overload.
            tensor_d, initial_accum = None, tensor_d
        *tensors, scalar, compute, operator = self._type._arguments
        m, n, k = GemmCoord(problem_size)

        def cells(value: Any, name: str, place: int, extent: tuple[int, int]) -> Cells:
            return Cells.of(as_ref(value, TensorRef.of(*tensors[place : place + 2]), name), name, extent)

        a = cast(cells(tensor_a, "tensor_a", 0, (m, k)).read(), compute)
        b = cast(cells(tensor_b, "tensor_b", 2, (k, n)).read(), compute)
        c = cells(tensor_c, "tensor_c", 4, (m, n))
        d = c if tensor_d is None else cells(tensor_d, "tensor_d", 4, (m, n))

        sums, rows = np.full((m, n), cast(initial_accum, compute)), _CACHED_SUMS // max(n, 1) + 1
        combine = np.bitwise_xor if operator is OpXorPopc else np.multiply
        with np.errstate(all="ignore"):
            for first in range(0, m, rows):
                for column, row in zip(a[first : first + rows].T, b, strict=True):
                    sums[first : first + rows] += combine(column[:, None], row)
            result = cast(alpha, scalar) * cast(sums, scalar) + cast(beta, scalar) * cast(c.read(), scalar)
        if d.element.is_integer:
            values = integer_range(d.element)
            result = result if scalar.is_integer else np.rint(np.nan_to_num(result.astype(np.float64)))
            result = np.clip(result, values[0], values[-1])
        d.write(result)


class Gemm(TypeValue[GemmFunctor]):
    """A product on the host that adds along K in order, and rounds every operation to `ComputeType`.

    `alpha` and `beta` are applied in `ScalarType`. An integer result rounds to the nearest and saturates,
    as an operator's does. It is far slower than `matmul`, and meant for checking small problems.
    """

    _object = GemmFunctor

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        ScalarType: Any,
        ComputeType: Any,
        InnerProductOp: Any = OpMultiplyAdd,
    ) -> None:
        refs = [TensorRef.of(*x) for x in ((ElementA, LayoutA), (ElementB, LayoutB), (ElementC, LayoutC))]
        ranks, compute = [ref.kRank for ref in refs], element_type(ComputeType)
        static_assert(ranks == [2, 2, 2], "the layouts must be of matrices", ranks=ranks)
        static_assert(
            isinstance(InnerProductOp, type) and issubclass(InnerProductOp, MathOperator),
            "InnerProductOp must be an operator of arch, such as OpMultiplyAdd",
            InnerProductOp=InnerProductOp,
        )
        static_assert(
            compute.is_integer or InnerProductOp is not OpXorPopc,
            "bits are counted in integers",
            ComputeType=compute,
        )
        tensors = (each for ref in refs for each in (ref.Element, ref.Layout))
        self._arguments = *tensors, element_type(ScalarType), compute, InnerProductOp

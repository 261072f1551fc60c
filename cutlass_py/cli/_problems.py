"""A problem as the flags give it, and the product that a kernel makes of it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core import elements
from ..core.elements import ElementType
from ..core.integers import ceil_div
from ..linalg import MatmulPlan
from ..reference._bounds import default_output
from ._values import Tensor

SIZES = ("m", "n", "k", "batch_count")


class Case(NamedTuple):
    """One combination of the flags' values. Its tensors may leave choices to the kernel."""

    m: int = 1024
    n: int = 1024
    k: int = 1024
    batch_count: int = 1
    A: Tensor = Tensor()
    B: Tensor = Tensor()
    C: Tensor = Tensor()
    D: Tensor = Tensor()
    alpha: complex = 1
    beta: complex = 0
    split_k_slices: int | None = None
    gemm_kind: str = "universal"
    raster_order: str = "heuristic"


class Matrices(NamedTuple):
    """One operand: a packed batch, in which a planar complex matrix has its imaginary part after its real."""

    element: ElementType
    layout: str
    batch: int
    planes: int
    rows: int
    columns: int

    @property
    def tensor(self) -> Tensor:
        return Tensor(self.element, self.layout)

    @property
    def leading(self) -> int:
        return self.columns if self.layout == "row" else self.rows

    @property
    def plane_stride(self) -> int:
        return self.rows * self.columns

    @property
    def batch_stride(self) -> int:
        return self.planes * self.plane_stride

    @property
    def size(self) -> int:
        return self.batch * self.batch_stride

    @property
    def bytes(self) -> int:
        return ceil_div(self.size * self.element.bits, 8)


class Product(NamedTuple):
    """``D = alpha * A @ B + beta * C`` with nothing left open. Kernels of one product share its data."""

    A: Matrices
    B: Matrices
    C: Matrices
    D: Matrices
    alpha: complex
    beta: complex
    accumulator: ElementType
    compute: ElementType
    conjugated: tuple[bool, bool] = (False, False)

    @property
    def operands(self) -> tuple[Matrices, ...]:
        return self.A, self.B, self.C, self.D

    @property
    def mnk(self) -> tuple[int, int, int]:
        return self.A.rows, self.B.columns, self.A.columns

    @property
    def is_complex(self) -> bool:
        return self.A.planes == 2 or self.A.element.kind == "complex"

    @property
    def bytes(self) -> int:
        return self.A.bytes + self.B.bytes + self.C.bytes * bool(self.beta) + self.D.bytes

    @property
    def flops(self) -> int:
        m, n, k = self.mnk
        return (8 if self.is_complex else 2) * self.D.batch * m * n * (k + 1)


def matrices(case: Case, tensors: list[tuple[ElementType, str]], planes: int = 1) -> list[Matrices]:
    """A, B, C and D of `case`, with these types and layouts."""
    shapes = (case.m, case.k), (case.k, case.n), (case.m, case.n), (case.m, case.n)
    return [Matrices(*x, case.batch_count, planes, *shape) for x, shape in zip(tensors, shapes, strict=True)]


def matmul_product(case: Case) -> Product:
    """`case`, with what it leaves open set as `matmul` would, and in column-major as CUTLASS would."""
    a = case.A.element or case.B.element or elements.half_t
    c = case.C.element or case.D.element or default_output(a)
    types = [a, case.B.element or a, c, case.D.element or c]
    layouts = [case.A.layout, case.B.layout, case.C.layout or case.D.layout, case.D.layout or case.C.layout]
    operands = matrices(case, [(x, layout or "column") for x, layout in zip(types, layouts, strict=True)])
    return Product._make([*operands, case.alpha, case.beta, a, a, (False, False)])


def plan_without_memory(
    product: Product, bias: Tensor | None = None, activation: str | None = None
) -> MatmulPlan:
    """A plan to inspect, never to call: its arrays have the right strides and nothing behind them."""

    def array(each: Matrices) -> Any:
        steps = each.batch_stride, *((each.leading, 1) if each.layout == "row" else (1, each.leading))
        one = np.zeros(1, f"V{each.element.size}")  # as_strided cannot spell ml_dtypes' types.
        shape = each.batch, each.rows, each.columns
        strides = [step * one.itemsize for step in steps]
        return np.lib.stride_tricks.as_strided(one, shape, strides).view(each.element.dtype)

    a, b, c, d = map(array, product.operands)
    options: dict[str, Any] = {"alpha": product.alpha, "beta": product.beta, "activation": activation}
    if bias:
        options["bias"] = array(
            Matrices(bias.element or product.D.element, "row", 1, 1, 1, product.D.columns)
        )
    is_tf32 = elements.tfloat32_t in (product.A.element, product.B.element)
    return MatmulPlan(a, b, c if product.beta else None, out=d, tf32=is_tf32, **options)

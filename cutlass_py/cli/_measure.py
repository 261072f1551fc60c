"""Runs, verifies and times one problem."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core import elements
from ..core.elements import ElementType
from ..linalg import MatmulPlan
from ..reference._bounds import default_output, expect
from ._devices import Cpu
from ._values import Tensor

_WARMUP_ITERATIONS, _PROFILING_ITERATIONS = 10, 100
_PATIENCE_SECONDS = 1.0  # A slow problem gets fewer iterations, unless the user gave a number.
_VERIFIED_AT_ONCE = 1 << 22  # Output elements, which bounds the float64 temporaries.


class Arguments(NamedTuple):
    """One problem of a sweep, under the names of its flags."""

    m: int
    n: int
    k: int
    batch_count: int
    A: Tensor
    B: Tensor
    C: Tensor
    alpha: float
    beta: float

    @property
    def types(self) -> tuple[ElementType, ElementType, ElementType]:
        """Those of A, B and C. An operand's ``*`` is the other's type, or f16; C's is `matmul`'s default."""
        a = self.A.element or self.B.element or elements.half_t
        return a, self.B.element or a, self.C.element or default_output(a)

    @property
    def matrices(self) -> list[tuple[ElementType, str, int, int]]:
        """The type, the layout, the rows and the columns of A, B and C."""
        a, b, c = self.types
        m, n, k = self.m, self.n, self.k
        return [(a, self.A.layout, m, k), (b, self.B.layout, k, n), (c, self.C.layout, m, n)]

    @property
    def is_tf32(self) -> bool:
        return elements.tfloat32_t in self.types[:2]

    @property
    def bytes(self) -> int:
        a, b, c = (element.size for element in self.types)
        outputs = 2 if self.beta else 1
        return self.batch_count * (self.k * (self.m * a + self.n * b) + outputs * self.m * self.n * c)

    @property
    def flops(self) -> int:
        real = 2 * self.batch_count * self.m * self.n * (self.k + 1)
        return 4 * real if self.types[0].kind == "complex" else real

    def plan(self, bias: Tensor | None = None, activation: str | None = None) -> MatmulPlan:
        """A plan to inspect, never to call. Its arrays have the right strides but no memory."""
        a, b, out = (
            _hollow(element, (self.batch_count, rows, columns), layout)
            for element, layout, rows, columns in self.matrices
        )
        options: dict[str, Any] = {"alpha": self.alpha, "beta": self.beta, "activation": activation}
        addend = bias and _hollow(bias.element or self.types[2], (1, 1, self.n), "row")
        return MatmulPlan(
            a, b, out if self.beta else None, bias=addend, out=out, tf32=self.is_tf32, **options
        )


def _hollow(element: ElementType, shape: tuple[int, int, int], layout: str) -> Any:
    _, rows, columns = shape
    steps = rows * columns, *((columns, 1) if layout == "row" else (1, rows))
    return np.lib.stride_tricks.as_strided(
        np.zeros(1, element.dtype), shape, [x * element.size for x in steps]
    )


class Settings(NamedTuple):
    seed: int
    warmup_iterations: int | None
    profiling_iterations: int | None
    verification_enabled: bool


class Result(NamedTuple):
    kernel: str
    disposition: str
    seconds: float | None = None
    reason: str | None = None


def measure(arguments: Arguments, settings: Settings, device: Cpu) -> Result:
    a, b, c = _inputs(arguments, settings.seed)
    options: dict[str, Any] = {"alpha": arguments.alpha, "beta": arguments.beta, "tf32": arguments.is_tf32}
    try:
        inputs = [device.upload(array) for array in ((a, b, c) if arguments.beta else (a, b))]
        out = device.upload(_poisoned_like(c))
        plan = MatmulPlan(*inputs, out=out, **options)
    except (TypeError, ValueError) as refusal:
        return Result("", "Not supported", reason=str(refusal))

    call = functools.partial(plan, *inputs, out=out)
    call()
    kernel, disposition = plan.description.name, "Not verified"
    if settings.verification_enabled:
        if mismatch := _mismatch(a, b, c, device.download(out), options):
            return Result(kernel, "Incorrect", reason=mismatch)
        disposition = "Passed"
    return Result(kernel, disposition, _seconds(call, settings, device))


def _inputs(arguments: Arguments, seed: int) -> list[Any]:
    generator = np.random.default_rng(seed)
    arrays = []
    for element, layout, rows, columns in arguments.matrices:
        stored = (arguments.batch_count, *((rows, columns) if layout == "row" else (columns, rows)))
        values: Any
        if element.is_integer:
            values = generator.integers(0 if element.kind == "uint" else -8, 8, stored, np.int8)
        elif element.kind == "complex":
            values = generator.standard_normal(stored) + 1j * generator.standard_normal(stored)
        else:
            values = generator.standard_normal(stored, np.float64 if element.bits == 64 else np.float32)
        values = values.astype(element.dtype)
        arrays.append(values if layout == "row" else values.mT)
    return arrays


def _poisoned_like(array: Any) -> Any:
    """All bits set is NaN in every floating-point type, so an element that is never written shows."""
    result = np.empty_like(array)
    result.ravel("K").view(np.uint8).fill(0xFF)
    return result


def _mismatch(a: Any, b: Any, c: Any, d: Any, options: dict[str, Any]) -> str | None:
    batch, m, n = d.shape
    k = a.shape[2]
    batches = max(1, _VERIFIED_AT_ONCE // max(m * n, m * k, k * n))
    rows = max(256, _VERIFIED_AT_ONCE // n)
    for first in range(0, batch, batches):
        for row in range(0, m, rows):
            block = np.s_[first : first + batches, row : row + rows]
            expected = expect(a[block], b[block[0]], c[block], out_dtype=d.dtype, **options)
            if mismatch := expected.mismatch(d[block]):
                return f"in the block that starts at batch {first}, row {row}: {mismatch}"
    return None


def _seconds(call: Callable[[], object], settings: Settings, device: Cpu) -> float:
    affordable = int(_PATIENCE_SECONDS / max(device.seconds(call, 1), 1e-9))
    warmups = settings.warmup_iterations
    device.seconds(call, min(_WARMUP_ITERATIONS, affordable // 10) if warmups is None else warmups)
    count = settings.profiling_iterations or max(1, min(_PROFILING_ITERATIONS, affordable))
    return device.seconds(call, count) / count

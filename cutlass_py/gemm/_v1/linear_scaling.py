"""CUTLASS 1.x's epilogue functor, and its arithmetic."""

from __future__ import annotations

import math
import numbers
from typing import Any, ClassVar, overload

import numpy as np

from ...backends import twins
from ...backends.cpu.arithmetic import convert
from ...backends.cpu.fused import fma
from ...core.arrays import View
from ...core.elements import ElementType, bfloat16_t, element_type, float32, float64, half_t, int32_t
from ...core.overloads import bind, integer_range
from ...core.struct import NestedType, Struct
from ...core.template import Object, TypeValue, static_assert
from .fragment import Fragment


def as_scalar(value: Any, element: ElementType, name: str) -> Any:
    """The factor `name`, rounded to `element`."""
    if not isinstance(value, numbers.Real | np.generic) or isinstance(
        value, np.complexfloating | np.flexible
    ):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    if element.is_integer and not (float(value).is_integer() and int(float(value)) in integer_range(element)):
        raise ValueError(f"{name} must be a value of {element}, but is {value}")
    return convert(float(value), element)[()]


def _operands(element: ElementType, names: tuple[str, ...], arrays: tuple[Any, ...]) -> dict[str, View]:
    """The checked arrays by name: the one to scale, optionally one to add, and the result."""
    long = twins.registers(arrays[0], names[0], element, None, writes=False)
    result = twins.registers(arrays[-1], names[-1], element, None, writes=True)
    if (
        long.shape[:-1] != result.shape[:-1]
        or not 0 < result.shape[-1] <= long.shape[-1]
        or long.shape[-1] % result.shape[-1]
    ):
        raise ValueError(
            f"{names[0]} must have the threads of {names[-1]} and a multiple of its scalars, "
            f"but their shapes are {long.shape} and {result.shape}"
        )
    added = [twins.registers(each, names[1], element, result.shape, writes=False) for each in arrays[1:-1]]
    return dict(zip(names, (long, *added, result), strict=True))


def _launch(memory: View, twin: str, subject: Any, factors: list[Any], operands: dict[str, View]) -> None:
    long, *added, result = operands.values()
    types = subject, *(Fragment(each.element, each.shape[-1]) for each in (long, result))
    arguments = *map(float, factors), long.address, added[0].address if added else 0, result.address
    twins.launch(memory, twin, types, arguments, blocks=math.prod(result.shape[:-1]))


class _FragmentMultiplyAdd(Object):
    _type: ClassVar[FragmentMultiplyAdd]

    def multiply(self, a: Any, b: Any, d: Any) -> None:
        """``d = a * b``, for the scalar `a`."""
        self._scale(a, _operands(self._type.ScalarC, ("b", "d"), (b, d)))

    def multiply_add(self, a: Any, b: Any, c: Any, d: Any) -> None:
        """``d = a * b + c``, for the scalar `a`, with one rounding for each term of `b`."""
        self._scale(a, _operands(self._type.ScalarC, ("b", "c", "d"), (b, c, d)))

    @np.errstate(all="ignore")
    def _scale(self, a: Any, operands: dict[str, View]) -> None:
        element = self._type.ScalarC
        a = as_scalar(a, element, "a")
        if memory := twins.gpu_memory(self, **operands):
            return _launch(memory, "Scale", self._type, [a], operands)
        b, *c, d = map(twins.values, operands.values())
        run = b.shape[-1] // d.shape[-1]
        total = fma(a, b[..., ::run], c[0], element) if c else a * b[..., ::run]
        for term in range(1, run):
            total = fma(a, b[..., term::run], total, element)
        d[...] = total


class FragmentMultiplyAdd(TypeValue[_FragmentMultiplyAdd]):
    """Scales a fragment by a scalar, with fused multiply-adds.

    When `b` is r times as long as `d`, each run of r scalars is summed into one. That is where the partial
    sums of warps that split K come together.

    Args:
        Scalar: ``half_t``, ``bfloat16_t``, ``float32``, ``float64`` or ``int32_t``.
    """

    _namespace, _object = "gemm::", _FragmentMultiplyAdd

    def __init__(self, Scalar: Any) -> None:
        element = element_type(Scalar)
        static_assert(
            element in (half_t, bfloat16_t, float32, float64, int32_t),
            "Scalar must be half_t, bfloat16_t, float32, float64 or int32_t",
            Scalar=element,
        )
        self._arguments = (element,)
        self.ScalarC = element
        """The type of the factors, the sums and the result."""


class _Params(Struct):
    alpha: Any
    """The factor of the accumulators, rounded to `Scalar`. It starts as 0."""
    beta: Any
    """The factor of C, rounded to `Scalar`. It starts as 0, and then the epilogue does not read C."""

    _fields = ("alpha", "beta")

    def __init__(self, alpha: Any = 0, beta: Any = 0) -> None:
        self.alpha, self.beta = alpha, beta

    def _converted(self, field: str, value: Any) -> Any:
        return as_scalar(value, self._type._owner.Scalar, field)

    def initialize(self, desc: Any) -> int:
        """Take `alpha` and `beta` from a `GemmDesc`, or from anything else that has them. Returns 0."""
        self.alpha, self.beta = self._converted("alpha", desc.alpha), self._converted("beta", desc.beta)
        return 0


class Params(NestedType[_Params]):
    """The two factors, as the host passes them to a kernel."""

    _object = _Params


class _LinearScaling(Object):
    _type: ClassVar[LinearScaling]

    alpha: Any
    """The factor of the accumulators."""
    beta: Any
    """The factor of C."""

    def __init__(self, params: Any) -> None:
        """Copy the factors from `params`, or from the tuple ``(alpha, beta)``."""
        params = self._type.Params(*(params if isinstance(params, tuple) else (params.alpha, params.beta)))
        self.alpha, self.beta = params.alpha, params.beta

    @overload
    def evaluate(self, accum: Any, output: Any) -> None: ...
    @overload
    def evaluate(self, accum: Any, old: Any, output: Any) -> None: ...
    def evaluate(self, *args: Any, **kwargs: Any) -> None:
        """Fill `output` with ``alpha * accum``, plus ``beta * old`` if `old` is given.

        ``beta * old`` is rounded, and then one fused multiply-add gives the result. Given `old`, it
        multiplies even if beta is 0, so a NaN there spreads. If `accum` is r times as long as `output`,
        each run of r accumulators is summed into one output.
        """
        given = bind("evaluate", (["accum", "output"], ["accum", "old", "output"]), args, kwargs)
        operands = _operands(self._type.Scalar, tuple(given), tuple(given.values()))
        if memory := twins.gpu_memory(self, **operands):
            factors = self._type.Params(self.alpha, self.beta)
            return _launch(memory, "Evaluate", self._type, [factors.alpha, factors.beta], operands)

        arithmetic = self._type.FragmentMultiplyAdd()
        if "old" not in given:
            arithmetic.multiply(self.alpha, given["accum"], given["output"])
            return
        scaled = np.empty_like(twins.values(operands["old"]))
        arithmetic.multiply(self.beta, given["old"], scaled)
        arithmetic.multiply_add(self.alpha, given["accum"], scaled, given["output"])


class LinearScaling(TypeValue[_LinearScaling]):
    """The functor that makes a product a GEMM: ``alpha * accumulator + beta * C``.

    It is the forerunner of 2.0's `LinearCombination`, with one type for everything. To fuse an activation
    on NumPy arrays, subclass it, override `evaluate`, and give the subclass to the epilogue's traits.

    Args:
        Scalar: The type of the factors, the fragments and the arithmetic.
        FragmentMultiplyAdd: What does the arithmetic; ``FragmentMultiplyAdd(Scalar)`` by default.
    """

    _namespace, _object = "gemm::", _LinearScaling

    def __init__(self, Scalar: Any, FragmentMultiplyAdd: Any = None) -> None:
        element = element_type(Scalar)
        arithmetic = FragmentMultiplyAdd or _DEFAULT_ARITHMETIC(element)
        static_assert(
            getattr(arithmetic, "ScalarC", element) is element,
            "FragmentMultiplyAdd must compute in Scalar",
            Scalar=element,
            FragmentMultiplyAdd=arithmetic,
        )
        self._arguments = element, arithmetic
        self.Scalar = element
        """The type of the factors, the fragments and the arithmetic."""
        self.FragmentMultiplyAdd: Any = arithmetic
        """What multiplies a fragment by a scalar and adds another."""

    @property
    def Params(self) -> Params:
        """The two factors, as the host passes them to a kernel."""
        return Params(self)


_DEFAULT_ARITHMETIC = FragmentMultiplyAdd  # The parameter hides the name.

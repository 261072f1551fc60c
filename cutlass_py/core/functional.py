"""Arithmetic as function objects, so that a template can take its operation as an argument.

Each takes an element type or an `Array`, and acts for one thread or many. Integers wrap. Every step rounds
to the element type, as on a host, where a GPU would fuse a product with the sum after it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, overload

import numpy as np

from .arrays import Values
from .elements import ElementType, element_type, float32, tfloat32_t
from .overloads import bind
from .registers import Registers, as_values
from .shapes import Array
from .template import Object, TypeValue, static_assert

_Functor = TypeVar("_Functor", bound=Object)


def _operand_type(T: Any) -> Array | ElementType:
    return T if isinstance(T, Array) else element_type(T)


def _element(T: Array | ElementType) -> ElementType:
    return T.Element if isinstance(T, Array) else T


def _complex(real: Any, imag: Any) -> Values:
    # `real + 1j * imag` would turn an infinite part into NaN.
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def _product(x: Values, y: Values) -> Any:
    if x.dtype.kind != "c":
        return x * y
    # NumPy's own complex product is fused on some processors.
    return _complex(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)


class Operation(TypeValue[_Functor]):
    """What the templates share: the checks of their arguments, and of their objects' operands."""

    _compute: Callable[..., Any]
    """The operation, on arrays that broadcast."""

    def __init__(self, T: Any) -> None:
        self._arguments = (_operand_type(T),)
        self._check(_element(self._arguments[0]))

    def _check(self, element: ElementType) -> None:
        is_storage = element.bits < (8 if element.is_integer else 16) or element is tfloat32_t
        static_assert(not is_storage, "arithmetic needs a type that is not only for storage", T=element)

    def _apply(self, operands: dict[str, Any]) -> Any:
        types = self._arguments * (len(operands) // len(self._arguments))
        arrays = []
        for (name, operand), kind in zip(operands.items(), types, strict=True):
            values = as_values(operand, _element(kind), name)
            arrays.append(kind._checked(values, name) if isinstance(kind, Array) and values.ndim else values)
        with np.errstate(all="ignore"):
            result = np.asarray(self._compute(*arrays))
        if not isinstance(types[-1], Array):
            return result[()]
        if not result.ndim:
            raise TypeError(f"{self} needs a fragment among its operands, but got only numbers")
        return result.view(Registers)


class Unary(Object):
    _type: ClassVar[Operation[Any]]

    def __call__(self, lhs: Any) -> Any:
        """The result, for a number or for each element of a fragment."""
        return self._type._apply({"lhs": lhs})


class Binary(Object):
    _type: ClassVar[Operation[Any]]

    @overload
    def __call__(self, lhs: Any, rhs: Any) -> Any: ...
    @overload
    def __call__(self, lhs: Any, scalar: Any) -> Any: ...
    @overload
    def __call__(self, scalar: Any, rhs: Any) -> Any: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The result for two numbers, or for each element of a fragment and its match, or a number."""
        forms = ("lhs", "rhs"), ("lhs", "scalar"), ("scalar", "rhs")
        return self._type._apply(bind("the operation", forms, args, kwargs))


class Ternary(Object):
    _type: ClassVar[Operation[Any]]

    @overload
    def __call__(self, a: Any, b: Any, c: Any) -> Any: ...
    @overload
    def __call__(self, a: Any, scalar: Any, c: Any) -> Any: ...
    @overload
    def __call__(self, scalar: Any, b: Any, c: Any) -> Any: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The result for three numbers, or for each element of fragments. A number serves every element."""
        forms = ("a", "b", "c"), ("a", "scalar", "c"), ("scalar", "b", "c")
        return self._type._apply(bind("the operation", forms, args, kwargs))


class plus(Operation[Binary]):
    """``lhs + rhs``, where `T` is an element type or an `Array`."""

    _object = Binary
    _compute = np.add


class minus(Operation[Binary]):
    """``lhs - rhs``, where `T` is an element type or an `Array`."""

    _object = Binary
    _compute = np.subtract


class negate(Operation[Unary]):
    """``-lhs``, where `T` is an element type or an `Array`."""

    _object = Unary
    _compute = np.negative


class multiplies(Operation[Binary]):
    """``lhs * rhs``, where `T` is an element type or an `Array`."""

    _object = Binary
    _compute = staticmethod(_product)


class divides(Operation[Binary]):
    """``lhs / rhs``, where `T` is an element type or an `Array`. Integers truncate toward zero."""

    _object = Binary

    def _compute(self, x: Values, y: Values) -> Any:
        if x.dtype.kind not in "iu":
            return x / y
        if not y.all():
            raise ZeroDivisionError("an integer is divided by zero")
        return (x - np.fmod(x, y)) // y


class Extreme(Operation[Binary]):
    def _check(self, element: ElementType) -> None:
        static_assert(element.kind != "complex", "complex numbers have no order", T=element)


class maximum(Extreme):
    """The greater operand, where `T` is an element type or an `Array`.

    ``float32`` passes over a NaN, as ``fmaxf`` does. Other types give `lhs` if either is NaN.
    """

    _object = Binary

    def _compute(self, x: Values, y: Values) -> Any:
        return np.fmax(x, y) if x.dtype == float32.dtype else np.where(x < y, y, x)


class minimum(Extreme):
    """The lesser operand, where `T` is an element type or an `Array`.

    ``float32`` passes over a NaN, as ``fminf`` does. Other types give `lhs` if either is NaN.
    """

    _object = Binary

    def _compute(self, x: Values, y: Values) -> Any:
        return np.fmin(x, y) if x.dtype == float32.dtype else np.where(y < x, y, x)

    def scalar_op(self, lhs: Any, rhs: Any) -> Any:
        """The lesser of two elements. It gives `lhs` if either is NaN, even for ``float32``."""
        element = _element(self._arguments[0])
        x, y = as_values(lhs, element, "lhs"), as_values(rhs, element, "rhs")
        return np.where(y < x, y, x)[()]


class multiply_add(Operation[Ternary]):
    """``a * b + c``. Both factors are converted to `C` first, and the product rounds before the sum does.

    Args:
        A: The type of `a`: an element type or an `Array`.
        B: The type of `b`; by default `A`.
        C: The type of `c` and of the result; by default `A`. Arrays must all be of one type.
    """

    _object = Ternary

    def __init__(self, A: Any, B: Any = None, C: Any = None) -> None:
        self._arguments = a, b, c = tuple(_operand_type(A if T is None else T) for T in (A, B, C))
        has_array = any(isinstance(T, Array) for T in self._arguments)
        static_assert(not has_array or a == b == c, "arrays must all be of one type", A=a, B=b, C=c)
        keeps_all = _element(c).kind == "complex" or "complex" not in (_element(a).kind, _element(b).kind)
        static_assert(keeps_all, "a conversion must not drop an imaginary part", A=a, B=b, C=c)
        self._check(_element(c))

    def _compute(self, a: Values, b: Values, c: Values) -> Any:
        if "c" not in (a.dtype.kind, b.dtype.kind) or not a.real.dtype == b.real.dtype == c.real.dtype:
            return _product(a.astype(c.dtype, copy=False), b.astype(c.dtype, copy=False)) + c
        # Each term joins the sum in turn. A real factor has no imaginary terms, so it meets no 0 * inf.
        real, imag = c.real + a.real * b.real, c.imag
        if a.dtype.kind == b.dtype.kind == "c":
            real = real - a.imag * b.imag
        if b.dtype.kind == "c":
            imag = imag + a.real * b.imag
        if a.dtype.kind == "c":
            imag = imag + a.imag * b.real
        return _complex(real, imag)


class xor_add(Operation[Ternary]):
    """``(a ^ b) + c`` on the integer type `T`: what a product of single bits uses for ``multiply_add``."""

    _object = Ternary

    def _check(self, element: ElementType) -> None:
        super()._check(element)
        static_assert(element.is_integer, "xor needs an integer type", T=element)

    def _compute(self, a: Values, b: Values, c: Values) -> Any:
        return (a ^ b) + c

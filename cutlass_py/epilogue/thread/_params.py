"""The run-time arguments of an output operation."""

from __future__ import annotations

import numbers
from typing import Any, ClassVar, overload

import numpy as np

from ...backends.cpu.arithmetic import convert
from ...core.arrays import library_of
from ...core.elements import ElementType
from ...core.overloads import bind, integer_range
from ...core.pointer import Pointer, as_pointer
from ...core.struct import NestedType, Struct


class ScalingParams(Struct):
    """Alpha and beta, by value or by pointer. ``(alpha, beta)`` stands for it in an operator's arguments."""

    alpha: Any
    """The factor on the accumulator, in the compute type."""
    beta: Any
    """The factor on the source, C. When it is zero, an operator does not read C."""
    alpha_ptr: Pointer | None
    """If not null, where to read alpha instead: on the operands' device, each time that an operator runs."""
    beta_ptr: Pointer | None
    """If not null, where to read beta instead. C must then exist, but a zero still keeps it out of D."""

    _fields: ClassVar[tuple[str, ...]] = ("alpha", "beta", "alpha_ptr", "beta_ptr")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, alpha: Any, beta: Any = 0) -> None: ...
    @overload
    def __init__(self, alpha_ptr: Any, beta_ptr: Any = None) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Alpha 1 and beta 0; or numbers; or pointers, which leave both numbers 0. A missing beta is 0."""
        by_value, by_pointer = ("alpha", "beta"), ("alpha_ptr", "beta_ptr")
        has_pointer = any(isinstance(value, Pointer) or library_of(value) for value in args)
        pairs = (by_pointer, by_value) if has_pointer else (by_value, by_pointer)
        given = bind("Params", ((), *pairs, *(pair[:1] for pair in pairs)), args, kwargs)
        defaults = {"alpha": 0 if given else 1, "beta": 0, "alpha_ptr": None, "beta_ptr": None}
        for field, value in (defaults | given).items():
            setattr(self, field, value)

    def _converted(self, field: str, value: Any) -> Any:
        compute = self._type._owner.ElementCompute
        if field.endswith("_ptr"):
            return as_pointer(value, compute, field, const=True)
        return as_scalar(value, compute, field)


class Params(NestedType[ScalingParams]):
    """Alpha and beta, by value or by pointer. ``(alpha, beta)`` stands for it in an operator's arguments."""

    _object = ScalingParams


class ThresholdParams(ScalingParams):
    """Alpha and beta, by value or by pointer, and a threshold."""

    threshold: Any
    """The least value of a result, in the compute type."""

    _fields = ("alpha", "beta", "threshold", "alpha_ptr", "beta_ptr")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, alpha: Any, beta: Any = 0, threshold: Any = 0) -> None: ...
    @overload
    def __init__(self, alpha_ptr: Any, beta_ptr: Any = None, threshold: Any = 0) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Alpha 1 and beta 0; or numbers; or pointers. Beta and the threshold are 0 unless given."""
        if len(scalars := list(args)) == 3 and "threshold" not in kwargs:
            kwargs["threshold"] = scalars.pop()
        self.threshold = kwargs.pop("threshold", 0)
        super().__init__(*scalars, **kwargs)


class ReluParams(NestedType[ThresholdParams]):
    """Alpha, beta and the threshold. A tuple of up to three stands for it in an operator's arguments."""

    _object = ThresholdParams

    def __repr__(self) -> str:
        return f"{self._owner}.Params"


def as_scalar(value: Any, element: ElementType, name: str) -> Any:
    """The number `value` as an `element`. Floats round; an integer type takes only what it holds exactly."""
    if isinstance(value, np.generic) and value.dtype == element.dtype:
        return value
    if not isinstance(value, numbers.Number | np.generic) or isinstance(value, str | bytes):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    number: Any = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, complex) and element.kind != "complex":
        raise TypeError(f"{name} is {number}, but the compute type {element} is real")
    if not element.is_integer:
        return convert(np.array(number if isinstance(number, complex) else float(number)), element)[()]
    if number % 1 != 0 or int(number) not in integer_range(element):
        raise TypeError(f"{name} is {number}, which the compute type {element} cannot hold")
    return element(int(number))

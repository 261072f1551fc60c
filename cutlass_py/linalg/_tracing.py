"""Records a user's epilogue function as an expression, by calling it on stand-ins for elements."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from ..backends.expression import ZERO, Expression, apply, scalar
from ..core.arrays import is_array
from ..reference._inputs import is_truth
from ..reference._pytorch_functions import ElementWise, refuse
from ._scalars import Scalar, as_scalar

MAX_OPERATIONS = 256

_PREDICATES = {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not", "isnan", "isinf", "isfinite"),
}
UFUNCS = {
    *_PREDICATES,
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "sign", "square", "reciprocal"),
    *("conjugate", "maximum", "minimum", "fmax", "fmin", "copysign", "floor", "ceil", "trunc", "rint"),
    *("power", "sqrt", "cbrt", "hypot", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
}
# These act on truth values as NumPy's do on booleans.
_ON_TRUTHS = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
    "add": "logical_or",
}
_SYNONYMS = {"fabs": "absolute", "float_power": "power"}


def trace(
    function: Callable[..., Any],
    value: Expression,
    inputs: Sequence[Any],
    masks: Collection[Expression],
    scalars: list[Scalar],
) -> Expression:
    """``function(value, *inputs)`` as an expression, where each input is an expression or a number.

    `masks` are the expressions that are boolean. The numbers that it uses are appended to `scalars`.
    """
    if not callable(function):
        raise TypeError(f"epilogue must be a function, not {type(function).__name__}")
    recording = _Recording(scalars)
    arguments = (
        Element(recording, x, x in masks) if isinstance(x, Expression) else x for x in (value, *inputs)
    )
    return recording.node(function(*arguments))


class _Recording:
    def __init__(self, scalars: list[Scalar]) -> None:
        self._scalars = scalars
        self._operations = 0

    def node(self, value: Any) -> Expression:
        if isinstance(value, Element):
            if value._recording is not self:
                refuse("a value kept from another call of the function")
            return value._node
        if (number := as_scalar(value)) is not None:
            self._scalars.append(number)
            return scalar(len(self._scalars) - 1)
        if is_array(value):
            refuse("an array that the function holds", "pass it in epilogue_inputs")
        refuse(
            f"a value of type {type(value).__name__}",
            "an epilogue works on, and returns, one element or number",
        )

    def record(self, op: str, *operands: Any, is_truth: bool = False) -> Element:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise ValueError(f"the epilogue has more than {MAX_OPERATIONS} operations, which is the limit")
        return Element(self, apply(op, *map(self.node, operands)), is_truth)


class Element(ElementWise):
    """Stands for one element of the output, or of an input, while an epilogue is traced."""

    def __init__(self, recording: _Recording, node: Expression, is_truth: bool) -> None:
        self._recording, self._node, self._is_truth = recording, node, is_truth

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Element:
        name = _SYNONYMS.get(ufunc.__name__, ufunc.__name__)
        target = options.pop("out", (None,))[0]
        if method != "__call__":
            refuse(f"numpy.{name}.{method}", "an epilogue sees one element at a time")
        if options or not (target is None or isinstance(target, Element)):
            refuse(f"numpy.{name} with {', '.join(options) or 'out'}=")
        # NumPy's own table of types says which functions of booleans give booleans.
        keeps_truth = _are_truths(*operands) and f"{'?' * ufunc.nin}->?" in ufunc.types
        result = self._call(name, operands, keeps_truth)
        if target is not None:  # As in `x += 1`.
            target._node, target._is_truth = result._node, target._is_truth and result._is_truth
            return target
        return result

    def _call(self, name: str, operands: tuple[Any, ...], keeps_truth: bool) -> Element:
        record = self._recording.record
        if keeps_truth:
            name = _ON_TRUTHS.get(name, name)
        if name == "positive":
            return Element(self._recording, self._node, self._is_truth)
        if name == "power" and (exponent := as_scalar(operands[1])) in (2, 3):
            # A general power costs a hundred instructions.
            return (
                record("square", self) if exponent == 2 else record("multiply", record("square", self), self)
            )
        if name not in UFUNCS:
            refuse(f"numpy.{name}")
        return record(name, *operands, is_truth=keeps_truth or name in _PREDICATES)

    def _apply(self, op: str) -> Element:
        return self._recording.record(op, self)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Element:
        if function is np.where and len(args) == 3:
            return self._recording.record("where", *args, is_truth=_are_truths(*args[1:]))
        if function is np.clip and len(args) <= 3 and {"a_min", "a_max", "min", "max"} >= kwargs.keys():
            return self._clip(*args, **{name.removeprefix("a_"): bound for name, bound in kwargs.items()})
        if function is np.zeros_like and len(args) == 1 and not kwargs:
            return Element(self._recording, ZERO, self._is_truth)
        if function in (np.round, np.around):
            refuse("numpy.round", "use numpy.rint")
        refuse(f"numpy.{function.__name__}")

    def _clip(self, value: Any, min: Any = None, max: Any = None) -> Element:
        for op, bound in (("maximum", min), ("minimum", max)):
            if bound is not None:
                value = self._recording.record(op, value, bound, is_truth=_are_truths(value, bound))
        return Element(self._recording, self._recording.node(value), _are_truths(value))

    def clip(self, min: Any = None, max: Any = None) -> Element:
        return self._clip(self, min, max)

    def __bool__(self) -> NoReturn:
        refuse(
            "a branch on an element (if, and, or, max, min)",
            "use numpy.where, numpy.maximum or numpy.minimum",
        )

    def __float__(self) -> NoReturn:
        refuse("float(), or a function of the math module", "use NumPy's function of the same name")

    __int__ = __complex__ = __index__ = __float__

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse("conversion to an array")

    def __getitem__(self, index: Any) -> NoReturn:
        refuse("indexing", "an epilogue sees one element at a time")


def _are_truths(*values: Any) -> bool:
    return all(x._is_truth if isinstance(x, Element) else is_truth(x) for x in values)

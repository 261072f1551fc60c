"""`matmul`'s epilogue, evaluated directly where the back ends trace and compile it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.elements import ElementType
from ._inputs import function_input, is_truth
from ._operations import apply
from ._pytorch_functions import ElementWise
from ._rounding import Array, convert

_COMPLEX_OPERATIONS = {
    "fma",
    "add",
    "subtract",
    "multiply",
    "square",
    "negative",
    "positive",
    "conjugate",
    "where",
}


@dataclass
class Epilogue:
    """Notes the operations and numbers that it meets, since they decide an integer product's compute type."""

    compute: ElementType
    alpha: complex
    beta: complex
    has_bias: bool
    activation: str | None
    function: Callable[..., Any] | None
    inputs: Sequence[Any]
    is_gated: bool = False
    operations: set[str] = field(default_factory=set)
    numbers: set[complex] = field(default_factory=set)

    def __call__(self, sums: Array, *sources: Array) -> Array:
        """`sources` are C unless beta is 0, the bias, and the arrays among the inputs.

        If it is gated, C and the bias are followed by their up halves, and the up's sums come last.
        """
        arrays = (sums, *sources)
        elements = [Element(self, convert(array, self.compute), array.dtype == bool) for array in arrays]
        rest = iter(elements[1:])
        x = self.added(elements[0], rest)
        if self.activation:
            x = self.do(self.activation, x)
        if self.is_gated:
            x = self.do("multiply", x, self.added(elements[-1], rest))
        if self.function:
            inputs = (
                next(rest) if isinstance(y, np.ndarray) else function_input(y, as_number(y, "an input"))
                for y in self.inputs
            )
            x = self.function(x, *inputs)
        return self.element(x).values

    def added(self, x: Element, sources: Iterator[Element]) -> Element:
        c, bias = (next(sources) if exists else None for exists in (self.beta != 0, self.has_bias))
        if c is not None:
            bias = self.do("multiply", self.beta, c) if bias is None else self.do("fma", self.beta, c, bias)
        if bias is not None:
            return self.do("fma", self.alpha, x, bias)
        return x if self.alpha == 1 else self.do("multiply", self.alpha, x)

    def do(self, name: str, *operands: Any) -> Element:
        if self.compute.kind == "complex" and name not in _COMPLEX_OPERATIONS:
            raise TypeError(f"{name} is not supported on a complex result")
        self.operations.add(name)
        return Element(self, apply(name, *(self.element(x).values for x in operands)))

    def element(self, value: Any) -> Element:
        if isinstance(value, Element):
            return value
        number = as_number(value, "what an epilogue holds or is given, other than its input arrays,")
        if isinstance(number, complex) and self.compute.kind != "complex":
            raise TypeError("a number in the epilogue is complex, but the result is real")
        self.numbers.add(number)
        values = convert([float(number) if isinstance(number, int) else number], self.compute)
        return Element(self, values, is_truth(value))


def as_number(value: Any, name: str) -> complex:
    number = value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value
    if isinstance(number, str | np.ndarray) or not hasattr(number, "real"):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return number if isinstance(number, int | complex) else float(number)


def _are_truths(*values: Any) -> bool:
    return all(x._is_truth if isinstance(x, Element) else is_truth(x) for x in values)


class Element(ElementWise):
    """What an epilogue function sees: values that stay in the compute type, whatever is done to them."""

    def __init__(self, epilogue: Epilogue, values: Array, is_truth: bool = False) -> None:
        self._epilogue, self.values, self._is_truth = epilogue, values, is_truth

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = ()) -> Element:
        if method != "__call__":
            return NotImplemented  # type: ignore[no-any-return]
        do, name = self._epilogue.do, ufunc.__name__
        on_truths = _are_truths(*operands) and "?" * ufunc.nin + "->?" in ufunc.types
        exponent = operands[1] if name.endswith("power") and not isinstance(operands[1], Element) else None
        if exponent in (2, 3):
            result = do("square", self) if exponent == 2 else do("multiply", do("square", self), self)
        else:
            result = do(_LOGICAL.get(name, name) if on_truths else name, *operands)
        result._is_truth = on_truths or all(types.endswith("?") for types in ufunc.types if "O" not in types)
        for target in out:
            target.values, target._is_truth = result.values, target._is_truth and result._is_truth
            return target  # type: ignore[no-any-return]
        return result

    def _apply(self, op: str) -> Element:
        return self._epilogue.do(op, self)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.clip:
            bounds = {name.removeprefix("a_"): bound for name, bound in kwargs.items()}
            return self._epilogue.element(args[0]).clip(*args[1:], **bounds)
        if function is np.zeros_like:
            return self._epilogue.element(False if self._is_truth else 0)
        if function is not np.where:
            return NotImplemented
        result = self._epilogue.do("where", *args)
        result._is_truth = _are_truths(*args[1:])
        return result

    def clip(self, min: Any = None, max: Any = None) -> Element:
        value = self if min is None else self.__array_ufunc__(np.maximum, "__call__", self, min)
        return value if max is None else self.__array_ufunc__(np.minimum, "__call__", value, max)

    def __bool__(self) -> bool:
        raise TypeError("an epilogue cannot branch on an element; use numpy.where")


_LOGICAL = {
    "bitwise_and": "logical_and",
    **dict.fromkeys(("bitwise_or", "add"), "logical_or"),
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}

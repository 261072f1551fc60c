"""PyTorch's element-wise functions for an epilogue's elements, spelt in NumPy's.

The spellings also keep PyTorch's derivatives at corners, where ``maximum`` would give half.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_ADVICE = "it may use operators, and the common element-wise functions of NumPy and PyTorch"
_CASTS = ("to", "type", "type_as", "astype", "float", "double", "half", "bfloat16", "int", "long", "bool")


class ElementWise(NDArrayOperatorsMixin):
    """Gives PyTorch's functions and methods to a class that has NumPy's, and `_apply`."""

    def _apply(self, op: str) -> Any:
        """An activation or ``erf``, which NumPy lacks."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _CASTS:
            refuse(f"the conversion .{name}", "every value is in the compute type, and a truth is 0 or 1")
        if name.removesuffix("_") not in FUNCTIONS:
            refuse(f"the attribute .{name}")
        if name == "where":
            return lambda condition, other: np.where(condition, self, other)
        return functools.partial(call, name, self)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return call(function.__name__, *args, **(kwargs or {}))


def call(name: str, /, *args: Any, inplace: bool = False, **kwargs: Any) -> Any:
    """PyTorch's function of that name."""
    plain = name.removeprefix("special_").removesuffix("_")
    if plain not in FUNCTIONS:
        refuse(f"PyTorch's {name}")
    if any(hasattr(type(x), "requires_grad") for x in (*args, *kwargs.values())):
        refuse("an array that the function holds", "pass it in epilogue_inputs")
    if len(args) > len(_signature(plain).parameters) and isinstance(args[-1], bool):
        args, inplace = args[:-1], args[-1]
    try:
        given = _signature(plain).bind(*args, **kwargs)
    except TypeError:
        refuse(f"PyTorch's {name} with those arguments", f"here it takes {_signature(plain)}")
    result = FUNCTIONS[plain](*args, **kwargs)
    return np.positive(result, out=given.args[0]) if inplace or name.endswith("_") else result


def refuse(what: str, advice: str = _ADVICE) -> NoReturn:
    raise TypeError(f"the epilogue cannot be traced, because it uses {what}; {advice}")


@functools.cache
def _signature(name: str) -> inspect.Signature:
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    return inspect.Signature([x.replace(annotation=x.empty) for x in parameters])


def _like(ufunc: np.ufunc) -> Callable[..., Any]:
    return (lambda input: ufunc(input)) if ufunc.nin == 1 else (lambda input, other: ufunc(input, other))


def _clamp(input: Any, min: Any = None, max: Any = None) -> Any:
    for bound, is_past in (min, np.less), (max, np.greater):
        if isinstance(bound, ElementWise):
            input = np.where(is_past(input, bound) | (bound != bound), bound, input)
        elif bound is not None:
            input = np.where(bound != bound or is_past(input, bound), bound, input)
    return input


def _extreme(ufunc: np.ufunc, input: Any, other: Any) -> Any:
    if not isinstance(other, ElementWise):
        refuse(f"PyTorch's {ufunc.__name__[:3]} along an axis", "for a bound, use clamp")
    return ufunc(input, other)


def _gelu(input: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return input._apply("gelu_tanh" if approximate == "tanh" else "gelu")


def _elu(input: Any, alpha: Any = 1.0) -> Any:
    # An overflow in the branch that is not taken would still make the gradient NaN.
    return np.where(is_above := input > 0, input, alpha * np.expm1(np.where(is_above, 0, input)))


def _hardtanh(input: Any, min_val: Any = -1.0, max_val: Any = 1.0) -> Any:
    return np.where(input <= min_val, min_val, np.where(input >= max_val, max_val, input))


def _softplus(input: Any, beta: Any = 1.0, threshold: Any = 20.0) -> Any:
    return np.where((scaled := input * beta) > threshold, input, np.logaddexp(scaled, 0) / beta)


_SAME = (
    *("abs", "absolute", "negative", "positive", "square", "reciprocal", "sqrt", "conj", "hypot", "copysign"),
    *("multiply", "divide", "true_divide", "maximum", "minimum", "fmax", "fmin", "floor", "ceil", "trunc"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "isnan", "isinf", "isfinite"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "arcsin", "arccos", "arctan", "arctan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "arcsinh", "arccosh", "arctanh"),
    *("less", "less_equal", "greater", "greater_equal", "not_equal"),
    *(f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor", "not")),
)
_RENAMED = {
    "neg": "negative",
    "mul": "multiply",
    "div": "divide",
    "round": "rint",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _like(getattr(np, _RENAMED.get(name, name))) for name in (*_SAME, *_RENAMED)},
    "add": lambda input, other, *, alpha=1: input + (other if alpha == 1 else alpha * other),
    "sub": lambda input, other, *, alpha=1: input - (other if alpha == 1 else alpha * other),
    "addcmul": lambda input, tensor1, tensor2, *, value=1: input + value * tensor1 * tensor2,
    "lerp": lambda input, end, weight: input + weight * (end - input),
    "pow": lambda input, exponent: input**exponent,
    "rsqrt": lambda input: np.reciprocal(np.sqrt(input)),
    "erf": lambda input: input._apply("erf"),
    "sign": lambda input: np.where(input != input, 0, np.sign(input)),
    "max": lambda input, other: _extreme(np.maximum, input, other),
    "min": lambda input, other: _extreme(np.minimum, input, other),
    "where": lambda condition, input, other: np.where(condition, input, other),
    "masked_fill": lambda input, mask, value: np.where(mask, value, input),
    "zeros_like": lambda input: np.zeros_like(input),
    "ones_like": lambda input: np.zeros_like(input) + True,
    "clamp": _clamp,
    "clip": _clamp,
    "clamp_min": lambda input, min: _clamp(input, min),
    "clamp_max": lambda input, max: _clamp(input, None, max),
    "relu": lambda input: input._apply("relu"),
    "sigmoid": lambda input: input._apply("sigmoid"),
    "silu": lambda input: input._apply("silu"),
    "gelu": _gelu,
    "elu": _elu,
    "leaky_relu": lambda input, negative_slope=0.01: np.where(input > 0, input, input * negative_slope),
    "hardtanh": _hardtanh,
    "relu6": lambda input: _hardtanh(input, 0, 6),
    "hardsigmoid": lambda input: _hardtanh(input + 3, 0, 6) / 6,
    "hardswish": lambda input: input * _hardtanh(input + 3, 0, 6) / 6,
    "softplus": _softplus,
    "softsign": lambda input: input / (1 + abs(input)),
    "mish": lambda input: input * np.tanh(_softplus(input, 1, math.inf)),
    "log_sigmoid": lambda input: -np.logaddexp(-input, 0),
}

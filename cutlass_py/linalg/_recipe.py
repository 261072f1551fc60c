"""Turns `matmul`'s options into an epilogue expression, its run-time scalars and its arrays."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backends.expression import ACCUMULATOR, ACTIVATIONS, UP, ZERO, Expression, apply, linear, source
from ..backends.foreign import Loan
from ..core.arrays import is_array, is_foreign
from ..core.elements import ElementType, element_type, uint1b_t
from ..reference._inputs import function_input
from ._forms import Form, companion_names, factor_names
from ._options import Options
from ._scalars import Scalar, as_flag, as_number, is_array_scale
from ._tracing import trace

MAX_EPILOGUE_ARRAYS = 16
MAX_BOUND_OPTIONS = 1024

_NO_INPUTS = ()
_ONE = 1
_REAL_NUMBERS = frozenset((int, float))
_SCALE = "a number or a 0-d array"
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Range(enum.IntEnum):
    """The least that a compute type must hold."""

    INT32 = 0
    FLOAT32 = 1
    FLOAT64 = 2


class Recipe(NamedTuple):
    """All of a call's options that decide which kernel runs."""

    expression: Expression
    names: tuple[str, ...]
    """Of the arrays after `a` and `b`: its sources, then `c` if it is not read, then `form`'s companions."""
    source_count: int
    """A gated expression has later slots too, for the up halves of `c` and `bias`."""
    scalar_range: Range
    has_complex_scalar: bool
    out_type: ElementType | None
    tf32: bool
    batch_invariant: bool
    form: Form | None = None

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of all its arrays but `out`, as errors spell them."""
        return (*factor_names(self.form is not None and self.form.is_grouped), *self.names)


_bound: dict[Any, tuple[Recipe, tuple[Scalar, ...], list[str]]] = {}
"""`bind`'s results for options that are only numbers and names, with the order of `c` and `bias`."""


def check_activation(activation: Any) -> None:
    if activation is not None and (not isinstance(activation, str) or activation not in ACTIVATIONS):
        raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")


def bind(a: Any, b: Any, options: Options) -> tuple[Recipe, tuple[Scalar, ...], tuple[Any, ...]]:
    """The recipe, its scalars' values, and the call's arrays: `a`, `b`, those that it names, any `out`."""
    c, alpha, beta, bias, activation, epilogue, inputs, out, out_dtype, tf32, invariant, _, parts = options
    key: Any = None
    if epilogue is None and inputs is _NO_INPUTS:
        if alpha is _ONE and c is beta is out_dtype is None and tf32 is invariant is False:
            key = bias is None, activation, parts and parts[0]
        elif type(alpha) in _REAL_NUMBERS and alpha:  # -0.0 would pass for 0.0.
            # The types tell a number from its equals, and True from 1.
            key = (
                bias is None, activation, parts and parts[0], c is None, alpha, beta, out_dtype, tf32,
                invariant, type(alpha), type(beta), type(tf32), type(invariant),
            )  # fmt: skip
        try:
            recipe, scalars, names = _bound[key]
        except KeyError:
            pass
        except TypeError:  # An option cannot be hashed, and will be refused below.
            key = None
        else:
            if c is not None:
                arrays = (a, b, *[c if name == "c" else bias for name in names])
            else:
                arrays = (a, b) if bias is None else (a, b, bias)
            if parts:
                arrays += parts[1]
            return recipe, scalars, arrays if out is None else (*arrays, out)
    recipe, scalars, extras = _new_recipe(options)
    if key and "beta" not in recipe.names:  # An array must not be kept.
        if len(_bound) >= MAX_BOUND_OPTIONS:
            _bound.clear()
        _bound[key] = recipe, scalars, [name for name in recipe.names if name in ("c", "bias")]
    return recipe, scalars, (a, b, *extras) if out is None else (a, b, *extras, out)


def _new_recipe(options: Options) -> tuple[Recipe, tuple[Scalar, ...], list[Any]]:
    c, alpha, beta, bias, activation, epilogue, epilogue_inputs, _, out_dtype, tf32, invariant, _, parts = (
        options
    )
    form = Form.of(parts[0]) if parts else None
    check_activation(activation)
    given = ("alpha", alpha), ("beta", int(c is not None) if beta is None else beta)
    scales = {name: x for name, x in given if is_array_scale(x, name)}
    scalars = [1 if name in scales else as_number(x, name, _SCALE) for name, x in given]
    if c is None and scalars[1] != 0:
        shown = "an array" if "beta" in scales else beta
        raise ValueError(f"beta is {shown}, but there is no c for it to scale")

    arrays = {
        name: array for name, array in (("c", c if scalars[1] else None), ("bias", bias)) if array is not None
    }
    arrays |= scales
    built_in = tuple(arrays)
    if not isinstance(epilogue_inputs, tuple | list):
        raise TypeError(f"epilogue_inputs must be a tuple or a list, not {type(epilogue_inputs).__name__}")
    if epilogue is None and epilogue_inputs:
        raise ValueError(
            f"epilogue_inputs has {len(epilogue_inputs)} items, but there is no epilogue to take them"
        )
    inputs = _function_inputs(epilogue_inputs, arrays)
    expression = _built_in(scalars[0] == 1, built_in, activation, len(arrays) if form and form.gate else None)
    if epilogue is not None:
        masks = [source(slot) for slot, name in enumerate(arrays) if _is_boolean(arrays[name], name)]
        expression = trace(epilogue, expression, inputs, masks, scalars)

    source_count = len(arrays)
    if c is not None:
        arrays.setdefault("c", c)
    recipe = Recipe(
        expression,
        (*arrays, *(companion_names(form) if form else ())),
        source_count,
        max(map(_range, scalars)),
        complex in map(type, scalars),
        None if out_dtype is None else _out_type(out_dtype),
        as_flag(tf32, "tf32"),
        as_flag(invariant, "batch_invariant"),
        form,
    )
    return recipe, tuple(scalars), [*arrays.values(), *(parts[1] if parts else ())]


@functools.cache
def _built_in(
    is_unscaled: bool, names: tuple[str, ...], activation: str | None, up_slot: int | None
) -> Expression:
    """If it is gated, the up halves of `c` and `bias` are the sources from `up_slot` on."""
    sources = {name: source(slot) for slot, name in enumerate(names)}
    expression = _added(ACCUMULATOR, is_unscaled, sources)
    expression = apply(activation, expression) if activation else expression
    if up_slot is None:
        return expression
    addends = [name for name in names if name in ("c", "bias")]
    ups = {name: source(slot) for slot, name in enumerate(addends, up_slot)}
    return apply("multiply", expression, _added(UP, is_unscaled, sources | ups))


def _added(sums: Expression, is_unscaled: bool, sources: dict[str, Expression]) -> Expression:
    if beta := sources.get("beta"):
        # Where beta is 0, a NaN or an infinity in c counts for nothing. The rest is beta's derivative.
        c = sources["c"]
        sources = sources | {"c": apply("where", beta, c, apply("where", apply("subtract", c, c), ZERO, c))}
    return sums if is_unscaled and not sources else linear(**sources, sums=sums)


def _function_inputs(inputs: Sequence[Any], arrays: dict[str, Any]) -> list[Any]:
    """What an epilogue function receives for each input. Arrays are added to `arrays`."""
    received: list[Any] = []
    for position, value in enumerate(inputs):
        name = f"epilogue_inputs[{position}]"
        if is_array(value):
            received.append(source(len(arrays)))
            arrays[name] = value
        else:
            received.append(function_input(value, as_number(value, name, "a number or an array")))
    if (count := sum(isinstance(value, Expression) for value in received)) > MAX_EPILOGUE_ARRAYS:
        raise ValueError(f"epilogue_inputs has {count} arrays, but the limit is {MAX_EPILOGUE_ARRAYS}")
    return received


def _is_boolean(array: Any, name: str) -> bool:
    dtype = getattr(array, "dtype", None)
    if isinstance(dtype, np.dtype):
        return dtype.kind == "b"
    if is_foreign(array):  # Only what it exports is sure to have a type.
        return Loan((array,), (name,), None, None).arrays[-1].element is uint1b_t
    return str(dtype) == "torch.bool"


def _range(value: Scalar) -> Range:
    if _LARGEST_FLOAT32 < abs(value) < math.inf:
        return Range.FLOAT64
    is_int32 = not isinstance(value, complex) and -(2**31) <= value < 2**31 and value == int(value)
    return Range.INT32 if is_int32 else Range.FLOAT32


def _out_type(out_dtype: Any) -> ElementType:
    try:
        return element_type(out_dtype)
    except TypeError as error:
        raise TypeError(f"out_dtype: {error}") from None

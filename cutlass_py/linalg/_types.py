"""`matmul`'s rules for the operand, accumulator, compute and output types."""

from __future__ import annotations

from typing import NamedTuple

from ..core import elements as e
from ..core.arrays import View
from ..core.elements import ElementType
from ._forms import ORDINARY
from ._recipe import Range, Recipe

_BYTES = (e.int8_t, e.uint8_t)
_FP8 = (e.float_e4m3_t, e.float_e5m2_t)

# An operand's accumulator, and its result unless another is asked for.
_OPERANDS = {
    e.half_t: (e.float32, e.half_t),
    e.bfloat16_t: (e.float32, e.bfloat16_t),
    **{element: (element, element) for element in (e.float32, e.float64, e.complex64, e.complex128)},
    **dict.fromkeys(_BYTES, (e.int32_t, e.int32_t)),
    **dict.fromkeys(_FP8, (e.float32, e.bfloat16_t)),
}

_RING = {
    "accumulator",
    "up",
    "zero",
    "scalar",
    "source",
    "add",
    "subtract",
    "multiply",
    "fma",
    "negative",
    "square",
}
_COMPLEX_OPS = _RING | {"conjugate", "where"}
_INTEGER_OPS = _COMPLEX_OPS | {"relu", "maximum", "minimum", "absolute", "sign"}
_INTEGER_OPS |= {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_INTEGER_OPS |= {"logical_and", "logical_or", "logical_xor", "logical_not"}


class Types(NamedTuple):
    a: ElementType
    b: ElementType
    sources: tuple[ElementType, ...]
    accumulator: ElementType
    compute: ElementType
    out: ElementType


def default_result(operand: ElementType, name: str) -> ElementType:
    """The type of a product of such operands. Raises `TypeError` if they have none."""
    if operand not in _OPERANDS:
        known = ", ".join(element.dtype.name for element in _OPERANDS)
        raise TypeError(f"{name} has type {operand.dtype}, but matmul multiplies {known}")
    return _OPERANDS[operand][1]


def product_types(recipe: Recipe, a: ElementType, b: ElementType) -> tuple[ElementType, ElementType]:
    """The accumulator, and the result unless another is asked for."""
    (left, right), form = recipe.arguments[:2], recipe.form or ORDINARY
    if form.is_quantized:
        if recipe.tf32:
            raise TypeError("tf32=True is for float32 operands, but one is Quantized")
        name, plain = (right, b) if form.a else (left, a)
        if (form.a and form.b) or plain in _BYTES + _FP8:
            return e.float32, e.bfloat16_t
        if plain not in (e.half_t, e.bfloat16_t, e.float32):
            raise TypeError(
                f"{name} has type {plain.dtype}, but beside a Quantized it must be float16, bfloat16, "
                f"float32, or of an 8-bit type"
            )
        return e.float32, plain
    default_result(a, left)
    default_result(b, right)
    if a is not b and {a, b} not in (set(_BYTES), set(_FP8)):
        raise TypeError(
            f"{left} and {right} must have one type, but {left} is {a.dtype} and {right} is {b.dtype}"
        )
    if recipe.tf32 and a is not e.float32:
        raise TypeError(f"tf32=True is for float32 operands, but a and b are {a.dtype}")
    return _OPERANDS[a]


def resolve_types(recipe: Recipe, a: View, b: View, sources: dict[str, View], out: View | None) -> Types:
    accumulator, result = product_types(recipe, a.element, b.element)
    if out and recipe.out_type and out.element is not recipe.out_type:
        raise TypeError(f"out_dtype is {recipe.out_type.dtype}, but out has type {out.element.dtype}")
    if result.is_integer and recipe.form and recipe.form.gate and not (out or recipe.out_type):
        raise TypeError("with gated=True, integer factors need an out_dtype: gate * up soon overflows int32")
    result = out.element if out else recipe.out_type or result
    # A boolean mask is read as the bytes that it is.
    inputs = {name: e.uint8_t if x.element is e.uint1b_t else x.element for name, x in sources.items()}
    for name, element in {**inputs, "out" if out else "out_dtype": result}.items():
        if element.bits < 8 or element is e.tfloat32_t:
            raise TypeError(f"{name} has the unsupported type {'bool' if element is e.uint1b_t else element}")

    operands = (e.tfloat32_t,) * 2 if recipe.tf32 else (a.element, b.element)
    compute = _compute_type(recipe, accumulator, inputs, result)
    if recipe.scalar_range is Range.FLOAT64 and compute not in (e.float64, e.complex128):
        raise ValueError(
            f"alpha, beta or a number in the epilogue is too large for the compute type, {compute}"
        )
    return Types(*operands, tuple(inputs.values()), accumulator, compute, result)


def _compute_type(
    recipe: Recipe, accumulator: ElementType, inputs: dict[str, ElementType], result: ElementType
) -> ElementType:
    ops = {node.op for node in recipe.expression.walk()}
    is_wide = not {accumulator, result}.isdisjoint((e.float64, e.complex128))
    if result.kind == "complex":
        if refused := sorted(ops - _COMPLEX_OPS):
            raise TypeError(f"{refused[0]} is not supported on a complex result")
        return e.complex128 if is_wide else e.complex64

    complex_parts = [
        name for name, element in {"a": accumulator, **inputs}.items() if element.kind == "complex"
    ]
    if complex_parts or recipe.has_complex_scalar:
        culprit = complex_parts[0] if complex_parts else "alpha, beta or a number in the epilogue"
        raise TypeError(f"{culprit} is complex, but the result has the real type {result.dtype}")
    if accumulator.is_integer and result.is_integer:
        if (
            recipe.scalar_range is Range.INT32
            and ops <= _INTEGER_OPS
            and all(x.is_integer and x is not e.uint64_t for x in inputs.values())
        ):
            # An s32 result wraps like its sums; any other saturates, so must not wrap first.
            is_narrow = all(x.bits < 32 or x is e.int32_t for x in inputs.values())
            return e.int32_t if result is e.int32_t and is_narrow else e.int64_t
        # float32 would round the sums.
        return e.float64
    return e.float64 if is_wide else e.float32

"""`reference.matmul`. It reads its arguments for itself, so that it can judge `cutlass_py.matmul`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ..core import elements as e
from ..core.elements import ElementType, element_type
from ._bounds import default_output
from ._epilogue import Epilogue, as_number
from ._operations import ACTIVATIONS
from ._rounding import Array
from ._sums import accumulator_of, multiply_into

_LARGEST = float(np.finfo(np.float32).max)
_UNMIXED = e.half_t, e.bfloat16_t, e.float32, e.float64, e.complex64, e.complex128
_OPERANDS = {e.int8_t, e.uint8_t}, {e.float_e4m3_t, e.float_e5m2_t}, *({x} for x in _UNMIXED)
_WHOLE_OPERATIONS = {
    *("fma", "add", "subtract", "multiply", "square", "negative", "positive", "conjugate", "where", "relu"),
    *("maximum", "minimum", "absolute", "fabs", "sign", "equal", "not_equal", "less", "less_equal"),
    *("greater", "greater_equal", "logical_and", "logical_or", "logical_xor", "logical_not"),
}


def matmul(
    a: Array,
    b: Array | Sequence[Array],
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex | None = None,
    bias: Array | Sequence[Array] | None = None,
    activation: str | None = None,
    gated: bool = False,
    epilogue: Callable[..., Any] | None = None,
    epilogue_inputs: Sequence[Any] = (),
    out: Array | None = None,
    out_dtype: Any = None,
    tf32: bool = False,
    batch_invariant: bool = True,
    stream: None = None,
) -> Array:
    """The bits that an H100 returns for ``cutlass_py.matmul(..., batch_invariant=True)``, from NumPy arrays.

    The arguments are `cutlass_py.matmul`'s, but for `Quantized`. `batch_invariant` changes nothing, and
    `stream` must be None.
    Every bit agrees, NaNs and the signs of zeros included, through `alpha`, `beta`, `bias`, ReLU and an
    `epilogue` of arithmetic and comparisons. Other activations and functions are taken in float64, so
    a GPU's last bits may differ. It needs under 20 MB besides the result.

    Raises:
        TypeError: An array is not NumPy's, or a type is unsupported or conflicts with another.
        ValueError: Shapes disagree, or an option has no meaning.
    """
    inputs = {f"epilogue_inputs[{i}]": x for i, x in enumerate(epilogue_inputs) if isinstance(x, np.ndarray)}
    whole: dict[str, Any] = {"b": b, "c": c, "bias": bias}
    halves = [whole]
    if gated:
        pairs = {name: _halves(x, name) for name, x in whole.items()}
        halves = [{name: pair[i] for name, pair in pairs.items()} for i in (0, 1)]
    for name, array in itertools.chain({"a": a, "out": out, **inputs}.items(), *(x.items() for x in halves)):
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array, whose mask would be ignored")
        if not isinstance(array, np.ndarray) and (array is not None or name in ("a", "b")):
            raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
    b, up = cast(Array, halves[0]["b"]), halves[1]["b"] if gated else None
    if up is not None and (up.ndim < 2 or (up.shape, up.dtype) != (b.shape, b.dtype)):
        raise ValueError(
            f"b's gate and up must be like matrices, not {b.dtype} {b.shape} and {up.dtype} {up.shape}"
        )
    alpha, beta = as_number(alpha, "alpha"), int(c is not None) if beta is None else as_number(beta, "beta")
    _check_options(c, beta, activation, epilogue, epilogue_inputs, stream)
    operand = _operand_type(a, b, tf32)
    output = _output_type(operand, out, out_dtype)

    # A vector is a matrix whose axis of extent 1 the result lacks.
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]
    x, y = a if rows else a[None], b if columns else b[..., None]
    if not a.ndim or not b.ndim or x.shape[-1] != y.shape[-2]:
        raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}, which do not multiply")
    shape = (*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), *rows, *columns)
    lacking = (-2,) * (not rows) + (-1,) * (not columns)
    if out is not None and out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    named = [(name, each[name]) for each in halves for name in ("c", "bias") if each[name] is not None]
    checked = [(name, _broadcast(each, shape, name)) for name, each in (*named, *inputs.items())]
    sources = [np.expand_dims(each, lacking) for name, each in checked if name != "c" or beta != 0]

    finish = Epilogue(
        e.complex128, alpha, beta, bias is not None, activation, epilogue, epilogue_inputs, gated
    )
    finish.compute = _compute_type(finish, accumulator_of(operand), sources, output)
    if finish.compute in (e.float32, e.complex64) and any(_LARGEST < abs(x) < np.inf for x in finish.numbers):
        raise ValueError(f"a number is too large for the compute type, {finish.compute}")
    result = np.empty(shape, output.dtype)
    multiply_into(np.expand_dims(result, lacking), x, y, operand, sources, finish, up)
    if out is None:
        return result
    out[...] = result
    return out


def _halves(array: Any, name: str) -> Sequence[Any]:
    """The gate's part of an argument, and the up's."""
    if isinstance(array, tuple | list) and name != "c" and len(array) == 2:
        return array
    if not isinstance(array, np.ndarray) or (name != "b" and array.shape[-1:] in ((), (1,))):
        return array, array
    if not array.ndim or array.shape[-1] % 2:
        raise ValueError(
            f"with gated=True, {name} must have an even number of columns, but has shape {array.shape}"
        )
    return np.split(array, 2, -1)


def _check_options(c: Any, beta: Any, activation: Any, epilogue: Any, inputs: Any, stream: Any) -> None:
    if c is None and beta != 0:
        raise ValueError(f"beta is {beta}, but there is no c for it to scale")
    if activation not in (None, *ACTIVATIONS):
        raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    if epilogue is None and len(inputs):
        raise ValueError(f"epilogue_inputs has {len(inputs)} items, but there is no epilogue to take them")
    if stream is not None:
        raise ValueError(f"stream is {stream!r}, but the arrays are on the CPU")


def _operand_type(a: Array, b: Array, tf32: bool) -> ElementType:
    pair = {element_type(a.dtype), element_type(b.dtype)}
    if not any(pair <= operands for operands in _OPERANDS):
        raise TypeError(f"a has type {a.dtype} and b has type {b.dtype}, which matmul does not multiply")
    if tf32 and pair != {e.float32}:
        raise TypeError(f"tf32=True is for float32 operands, but a and b are {a.dtype}")
    return e.tfloat32_t if tf32 else element_type(a.dtype)


def _output_type(operand: ElementType, out: Array | None, out_dtype: Any) -> ElementType:
    output = default_output(operand) if out_dtype is None else element_type(out_dtype)
    if out is not None:
        if out_dtype is not None and element_type(out.dtype) is not output:
            raise TypeError(f"out_dtype is {output.dtype}, but out has type {out.dtype}")
        output = element_type(out.dtype)
    if output.bits < 8 or output is e.tfloat32_t:
        raise TypeError(f"the result cannot have type {output}")
    return output


def _broadcast(array: Array, shape: tuple[int, ...], name: str) -> Array:
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(
            f"{name} has shape {array.shape}, which does not broadcast to the result's {shape}"
        ) from None


def _compute_type(
    epilogue: Epilogue, accumulator: ElementType, sources: list[Array], output: ElementType
) -> ElementType:
    is_wide = not {accumulator, output}.isdisjoint((e.float64, e.complex128))
    # A run on no elements shows the operations and numbers.
    epilogue.compute = e.complex128 if output.kind == "complex" else e.float64
    with np.errstate(all="ignore"):
        epilogue.numbers |= {epilogue.alpha, epilogue.beta}
        epilogue(np.empty(0), *(np.empty(0, bool if x.dtype == bool else float) for x in sources))
    inputs = [element_type(source.dtype) for source in sources]
    if output.kind == "complex":
        return e.complex128 if is_wide else e.complex64
    if any(x.kind == "complex" for x in (accumulator, *inputs)) or complex in map(type, epilogue.numbers):
        raise TypeError(f"an array or a number is complex, but the result has the real type {output.dtype}")
    if not (accumulator.is_integer and output.is_integer):
        return e.float64 if is_wide else e.float32
    is_whole = all(-(2**31) <= x.real < 2**31 and x.real % 1 == 0 for x in epilogue.numbers)
    fits_int64 = all(x.is_integer and x is not e.uint64_t for x in inputs)
    if not (is_whole and epilogue.operations <= _WHOLE_OPERATIONS and fits_int64):
        return e.float64
    wraps = output is e.int32_t and all(x.bits < 32 or x is e.int32_t for x in inputs)
    return e.int32_t if wraps else e.int64_t

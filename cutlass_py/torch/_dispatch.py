"""What `matmul` does when PyTorch must see the call: for autograd, autocast or a compiler."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..backends.arrays.generic import is_lazy, resolved
from ..backends.arrays.libraries import torch_dtype, torch_stream
from ..backends.arrays.torch_internals import (
    is_transformed,
    is_watched,
    may_have_tangents,
    untraced,
    without_forward_mode,
)
from ..backends.cuda.runtime.lifetimes import hold
from ..core.arrays import NotPlainError, View, check_memory
from ..core.elements import ELEMENT_TYPES, ElementType, element_type
from ..linalg._calls import CALLS, run
from ..linalg._forms import companion_names, factor_names
from ..linalg._options import Options
from ..linalg._recipe import Recipe, bind, check_activation
from ..linalg._scalars import Scalar, as_number, is_array_scale
from . import _autocast, _compiling, _derivatives, _operator, _recorded, _subclasses
from ._quantizing import quantize as quantize

# By name, since PyTorch 2.11's compiler cannot pass an `ElementType` to `_torch_type`.
_TORCH_TYPES = {element.name: torch_dtype(element) for element in ELEMENT_TYPES}


def dispatch(a: Tensor, b: Any, options: tuple[Any, ...]) -> Any:
    """`options` are the fields of `Options`. Older compilers cannot take a named tuple out of a graph."""
    c, alpha, beta, bias, activation, epilogue, epilogue_inputs, out, out_dtype = options[:9]
    tf32, invariant, stream, parts = options[9:]
    if stream is not None and a.is_cuda:
        arrays = (a, b, c, alpha, beta, bias, *epilogue_inputs, out, parts)
        return _on_stream(stream, arrays, dispatch, a, b, (*options[:11], None, parts))

    left, right = factor_names(parts is not None and parts[0][-1])
    given = {left: a, right: b, "c": c, "bias": bias, "out": out}
    if parts is not None:
        given.update(zip(companion_names(parts[0]), parts[1], strict=True))
    scales = {name: x for name, x in [("alpha", alpha), ("beta", beta)] if is_array_scale(x, name)}
    given.update(scales)
    for i, x in enumerate(epilogue_inputs):
        if type(x) not in (*_compiling.NUMBERS, bool):
            given[f"epilogue_inputs[{i}]"] = x
    given = {name: x for name, x in given.items() if x is not None}
    tensors = {name: x for name, x in given.items() if isinstance(x, Tensor)}
    is_quantized = parts is not None and (parts[0][0] is not None or parts[0][1] is not None)
    is_training = _needs_gradient(tensors, is_quantized)

    # As in PyTorch, autocast leaves alone a call with `out`. It never applies to codes.
    if out is None and right in tensors and (is_quantized or (_autocast.applies(a) and _autocast.applies(b))):
        a, b, tf32 = _autocast.cast_any(a), _autocast.cast_any(b), tf32 and is_quantized
        if parts is not None and f"{right}[1]" in tensors:
            parts = parts[0], (_autocast.cast_any(parts[1][0]), *parts[1][1:])

    are_tensors = len(tensors) == len(given) and b is not None and stream is None
    if epilogue is not None or len(epilogue_inputs) or scales or parts is not None or not are_tensors:
        if are_tensors and torch.compiler.is_dynamo_compiling() and _fits_graph(tensors, alpha, beta):
            captured = None if epilogue is None else _compiling.capture(epilogue, epilogue_inputs)
            if epilogue is None or captured is not None:
                fields = c, alpha, beta, bias, activation, captured, epilogue_inputs
                types = _result_type(out, out_dtype), tf32, invariant
                return _deliver(_run_in_graph(a, b, (*fields, None, *types, None, parts)), out)
        return _run_as_recipe(a, b, (*options[:9], tf32, invariant, stream, parts))
    if out is not None and not is_watched(torch) and not any(map(_subclasses.is_opaque, (a, b, c, bias))):
        with contextlib.suppress(NotPlainError):
            return run(a, b, Options(*options))

    check_activation(activation)
    alpha, beta = _scale(alpha, "alpha"), None if beta is None else _scale(beta, "beta")
    dtype = _result_type(out, out_dtype)
    may_part = is_training and _operator.may_run_apart(dtype or a.dtype, invariant)
    apart = (
        _subclasses.ACTIVATIONS[activation] if may_part and activation in _operator.FROM_ARGUMENT else None
    )
    fused = None if apart else activation
    d = _operator.multiply(is_training, a, b, c, bias, alpha, beta, fused, dtype, tf32, invariant)
    return apart(d) if apart else _deliver(d, out)


def _fits_graph(tensors: dict[str, Tensor], *scales: Any) -> bool:
    are_plain = all(x is None or isinstance(x, Tensor) or type(x) in _compiling.NUMBERS for x in scales)
    has_subclass = any(map(_subclasses.is_opaque, tensors.values()))
    return are_plain and not has_subclass and not _operator.must_run_eagerly()


@torch.compiler.allow_in_graph
def _run_in_graph(a: Tensor, b: Tensor, fields: tuple[Any, ...]) -> Any:
    """The compiler's front end takes this whole, and the tracer behind it sees the operators."""
    options = Options(*map(_compiling.constant, fields))
    epilogue = None if options.epilogue is None else _compiling.restore(options.epilogue)
    inputs = [_compiling.constant(x) for x in options.epilogue_inputs]
    return _run_as_recipe(a, b, options._replace(epilogue=epilogue, epilogue_inputs=inputs))


@torch.compiler.disable(
    reason="cutlass_py.matmul runs eagerly on another library's array, or with an epilogue that a graph "
    "cannot hold; see its manual's page on PyTorch"
)
def _run_as_recipe(a: Tensor, b: Any, fields: tuple[Any, ...]) -> Any:
    options = Options(*fields)
    recipe, scalars, arrays = bind(a, b, options)
    if options.stream is not None or not all(isinstance(x, Tensor) for x in arrays):
        return CALLS.run(recipe, scalars, arrays, options.out, options.stream)
    count = 2 + len(recipe.names)
    if options.out is None and _has_derivatives(arrays):
        if not (recipe.form and recipe.form.is_quantized):
            return _derivatives.multiply(recipe, scalars, arrays)
        if not (_operator.must_run_eagerly() or any(map(_subclasses.is_opaque, arrays))):
            return _recorded.call(recipe, scalars, arrays)  # Under `vmap`, whose tensors have no memory.
    if not is_watched(torch):
        with contextlib.suppress(NotPlainError):
            return CALLS.run(recipe, scalars, arrays, options.out, None)
    inputs = [x if _subclasses.is_opaque(x) else x.resolve_conj().resolve_neg() for x in arrays[:count]]
    return _record(recipe, scalars, (*inputs, *arrays[count:]), options.out)


@torch.compiler.disable(reason="a cutlass_py.MatmulPlan runs eagerly")
def run_plan(calls: Any, scalars: Sequence[Scalar], arrays: tuple[Any, ...], out: Any, stream: Any) -> Any:
    """A call of the plan that keeps `calls`, on lazy views, or under a compiler, tracer or transform."""
    recipe = calls.planned.recipe
    is_recorded = is_watched(torch) and all(isinstance(x, Tensor) for x in arrays)
    if not (is_recorded or any(map(is_lazy, arrays))):
        return calls.run(recipe, scalars, arrays, out, stream)
    if calls.planned.check_stream(stream) is not None:
        return _on_stream(stream, arrays, run_plan, calls, scalars, arrays, out, None)
    if any(map(is_lazy, arrays)):
        plain = tuple(map(resolved, arrays))
        d = run_plan(calls, scalars, plain, None if out is None else plain[-1], None)
        return d if out is None or d is out else out.copy_(d)
    return _record(recipe, scalars, arrays, out, calls.check)


def _record(
    recipe: Recipe,
    scalars: Sequence[Scalar],
    arrays: tuple[Tensor, ...],
    out: Tensor | None,
    check: Callable[[list[View], View | None], None] | None = None,
) -> Tensor:
    """Run `recipe` as an operator. That has no gradients, so it takes only what a direct call would."""
    names = (*recipe.arguments, "out")
    with untraced(torch):
        views = [_recorded.describe(x, name) for x, name in zip(arrays, names, strict=False)]
        if check:
            check(views, None if out is None else views[-1])
    if out is not None:
        recipe = recipe._replace(out_type=element_type(_result_type(out, recipe.out_type)))
    with without_forward_mode(torch):  # `describe` has refused any tangent.
        d = _recorded.call(recipe, scalars, arrays[: len(names) - 1])
    return _deliver(d, out)


def _on_stream(stream: Any, arrays: tuple[Any, ...], function: Callable[..., Any], *arguments: Any) -> Any:
    device = arrays[0].get_device()
    stream = torch_stream(stream, device)
    with torch.cuda.stream(stream):
        result = function(*arguments)
    if not torch.compiler.is_compiling():
        hold(arrays, "torch", device, stream.cuda_stream)
    return result


def _deliver(d: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return d
    if out.shape != d.shape or out.device != d.device:
        raise ValueError(
            f"out has shape {tuple(out.shape)} on {out.device}, "
            f"but the result has shape {tuple(d.shape)} on {d.device}"
        )
    if type(out) in (Tensor, torch.nn.Parameter) and not (is_watched(torch) or out.is_meta):
        check_memory(out, "out")  # PyTorch's own copy would not.
    return out.copy_(d)


def _has_derivatives(tensors: Sequence[Tensor]) -> bool:
    """Inside a transform, a tensor may hide that it has."""
    if is_transformed(torch) or (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
        return True
    return may_have_tangents(torch) and any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)


def _needs_gradient(tensors: dict[str, Tensor], is_quantized: bool) -> bool:
    """Raises if one is needed that could not be given."""
    if "out" in tensors and may_have_tangents(torch) and not is_transformed(torch):
        for name, tensor in tensors.items():
            if forward_ad.unpack_dual(tensor).tangent is not None:
                raise ValueError(f"{name} has a tangent, which a call with out would lose")
    names = [name for name, tensor in tensors.items() if tensor.requires_grad]
    if not names or not torch.is_grad_enabled():
        return False
    if "out" in tensors:
        raise ValueError(f"{names[0]} requires a gradient, which cannot be recorded when out is given")
    if is_quantized:
        raise ValueError(
            f"{names[0]} requires a gradient, but a product with a Quantized factor has none; "
            f"call it under torch.no_grad(), or multiply by the factor's dequantize()"
        )
    return True


def _scale(value: Any, name: str) -> Any:
    return value if isinstance(value, (torch.SymInt, torch.SymFloat)) else as_number(value, name)


def _result_type(out: Tensor | None, out_dtype: Any) -> torch.dtype | None:
    if isinstance(out_dtype, ElementType):
        out_dtype = _TORCH_TYPES[out_dtype.name]
    elif out_dtype is not None and not isinstance(out_dtype, torch.dtype):
        out_dtype = _torch_type(out_dtype)
    if out is not None and out_dtype not in (None, out.dtype):
        raise TypeError(f"out_dtype is {out_dtype}, but out has type {out.dtype}")
    return out_dtype if out is None else out.dtype


@torch.compiler.assume_constant_result
def _torch_type(out_dtype: Any) -> Any:
    return torch_dtype(element_type(out_dtype))

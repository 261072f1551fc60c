"""What `matmul` does when PyTorch must see the call: for autograd, autocast or a compiler."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..backends.arrays.libraries import torch_stream
from ..backends.arrays.torch_internals import is_watched, may_have_tangents, untraced
from ..backends.cuda.runtime.lifetimes import hold
from ..core.arrays import NotPlainError, View, check_memory
from ..core.elements import ELEMENT_TYPES, ElementType, element_type
from ..linalg._calls import CALLS, run
from ..linalg._options import Options
from ..linalg._recipe import Recipe, bind, check_activation
from ..linalg._scalars import Scalar, as_number
from . import _autocast, _operator, _recorded, _subclasses

# Fused, these would cost the backward pass a whole product, to recover their arguments.
_APART_IN_TRAINING = {name: _subclasses.ACTIVATIONS[name] for name in _operator.FROM_ARGUMENT}

# By name, since PyTorch 2.11's compiler cannot pass an `ElementType` to `_torch_type`.
_TORCH_TYPES = {element.name: getattr(torch, element.dtype.name) for element in ELEMENT_TYPES}


def dispatch(a: Tensor, b: Any, options: tuple[Any, ...]) -> Any:
    """`options` are the fields of `Options`. Older compilers cannot take a named tuple out of a graph."""
    c, alpha, beta, bias, activation, epilogue, epilogue_inputs, out, out_dtype, tf32, invariant, stream = (
        options
    )
    if stream is not None and a.is_cuda:
        arrays = (a, b, c, bias, *epilogue_inputs, out)
        return _on_stream(stream, arrays, dispatch, a, b, (*options[:-1], None))

    given = {"a": a, "b": b, "c": c, "bias": bias, "out": out}
    for i, x in enumerate(epilogue_inputs):
        given[f"epilogue_inputs[{i}]"] = x
    given = {name: x for name, x in given.items() if x is not None}
    tensors = {name: x for name, x in given.items() if isinstance(x, Tensor)}
    is_training = _needs_gradient(tensors, epilogue)

    # As in PyTorch, autocast leaves alone a call with `out`.
    if out is None and "b" in tensors and _autocast.applies(a) and _autocast.applies(b):
        a, b, tf32 = _autocast.cast(a), _autocast.cast(b), False

    are_tensors = len(tensors) == len(given) and b is not None
    if epilogue is not None or len(epilogue_inputs) or stream is not None or not are_tensors:
        return _run_outside_graph(a, b, (*options[:-3], tf32, invariant, stream))
    if out is not None and not is_watched(torch) and not any(map(_subclasses.is_opaque, (a, b, c, bias))):
        with contextlib.suppress(NotPlainError):
            return run(a, b, Options(*options))

    check_activation(activation)
    scales = _scale(alpha, "alpha"), None if beta is None else _scale(beta, "beta")
    dtype = _result_type(out, out_dtype)
    # In f16 the activation's argument may overflow, though its result does not.
    may_part = is_training and not invariant and (dtype or a.dtype) is not torch.float16
    apart = _APART_IN_TRAINING.get(activation) if activation and may_part else None
    fused = None if apart else activation
    d = _operator.multiply(is_training, a, b, c, bias, *scales, fused, dtype, tf32, invariant)
    return apart(d) if apart else _deliver(d, out)


@torch.compiler.disable(
    reason="cutlass_py.matmul with an epilogue function, or another library's array, runs eagerly"
)
def _run_outside_graph(a: Tensor, b: Any, fields: tuple[Any, ...]) -> Any:
    options = Options(*fields)
    recipe, scalars, arrays = bind(a, b, options)
    if options.stream is not None or not all(isinstance(x, Tensor) for x in arrays):
        return CALLS.run(recipe, scalars, arrays, options.out, options.stream)
    if not is_watched(torch):
        with contextlib.suppress(NotPlainError):
            return CALLS.run(recipe, scalars, arrays, options.out, None)
    count = 2 + len(recipe.names)
    inputs = [x if _subclasses.is_opaque(x) else x.resolve_conj().resolve_neg() for x in arrays[:count]]
    return _record(recipe, scalars, (*inputs, *arrays[count:]), options.out)


@torch.compiler.disable(reason="a cutlass_py.MatmulPlan runs eagerly")
def run_plan(calls: Any, scalars: Sequence[Scalar], arrays: tuple[Any, ...], out: Any, stream: Any) -> Any:
    """A call of the plan that keeps `calls`, while a compiler, a tracer or a transform is on."""
    recipe = calls.planned.recipe
    if not (is_watched(torch) and all(isinstance(x, Tensor) for x in arrays)):
        return calls.run(recipe, scalars, arrays, out, stream)
    if calls.planned.check_stream(stream) is not None:
        return _on_stream(stream, arrays, run_plan, calls, scalars, arrays, out, None)
    return _record(recipe, scalars, arrays, out, calls.check)


def _record(
    recipe: Recipe,
    scalars: Sequence[Scalar],
    arrays: tuple[Tensor, ...],
    out: Tensor | None,
    check: Callable[[list[View], View | None], None] | None = None,
) -> Tensor:
    """Run `recipe` as an operator. That has no gradients, so it takes only what a direct call would."""
    names = ("a", "b", *recipe.names, "out")
    with untraced(torch):
        views = [_recorded.describe(x, name) for x, name in zip(arrays, names, strict=False)]
        if check:
            check(views, None if out is None else views[-1])
    if out is not None:
        recipe = recipe._replace(out_type=element_type(_result_type(out, recipe.out_type)))
    return _deliver(_recorded.call(recipe, scalars, arrays[: len(names) - 1]), out)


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


def _needs_gradient(tensors: dict[str, Tensor], epilogue: object) -> bool:
    """Raises if one is needed that could not be given."""
    # Inside a transform a tensor may hide its tangent, so there the product itself refuses one.
    if may_have_tangents(torch) and not _operator.needs_transformed():
        for name, tensor in tensors.items():
            if forward_ad.unpack_dual(tensor).tangent is not None:
                raise ValueError(f"{name} has a tangent, but matmul has no forward-mode gradient")
    names = [name for name, tensor in tensors.items() if tensor.requires_grad]
    if not names or not torch.is_grad_enabled():
        return False
    if epilogue is not None:
        raise ValueError(
            f"{names[0]} requires a gradient, but an epilogue function has none; "
            f"apply the function to the result, or call under torch.no_grad()"
        )
    if "out" in tensors:
        raise ValueError(f"{names[0]} requires a gradient, which cannot be recorded when out is given")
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
    return getattr(torch, element_type(out_dtype).dtype.name)

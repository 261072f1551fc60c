"""`matmul`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, Unpack, overload

import numpy as np

from ..backends.arrays.identity import Recognizer, identify, recognizer
from ..backends.foreign import Loan
from ..core.arrays import has_whole_elements, is_foreign
from ._call import Call
from ._recipe import Recipe, Scalar, make_recipe
from ._typing import AnyNumPy, Array, Options

MAX_CACHED_CALLS = 1024

_Entry = TypeVar("_Entry")

_calls: dict[Hashable, Call] = {}
# The latest call on PyTorch tensors, by its recipe and its factors' shapes.
_latest: dict[Hashable, tuple[Recognizer, Call]] = {}


@overload
def matmul(a: AnyNumPy, b: Any, c: Any = None, **options: Unpack[Options]) -> AnyNumPy: ...
@overload
def matmul(a: Array, b: Any, c: Any = None, **options: Unpack[Options]) -> Array: ...
def matmul(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: complex = 1,
    beta: complex | None = None,
    bias: Any = None,
    activation: str | None = None,
    epilogue: Callable[..., Any] | None = None,
    epilogue_inputs: Sequence[Any] = (),
    out: Any = None,
    out_dtype: Any = None,
    tf32: bool = False,
    batch_invariant: bool = False,
    stream: Any = None,
) -> Any:
    """Compute ``activation(alpha * a @ b + beta * c + bias)`` where the arrays are, on the CPU or a GPU.

    Shapes follow ``numpy.matmul``, and any strides work. Arrays may be NumPy's, CuPy's, PyTorch's or any
    DLPack producer's, all on one device. On a GPU the call is asynchronous, and the first of its kind
    compiles a kernel. On PyTorch tensors it follows autograd, autocast and ``torch.compile``.

    Args:
        a: The left factor, of shape ``(..., m, k)`` or ``(k,)``.
        b: The right factor, of shape ``(..., k, n)`` or ``(k,)``, and of `a`'s type. The two 8-bit
            integer types may mix, and so may the two fp8 types.
        c: An addend that broadcasts against the result. It may be `out`, and is not read if `beta` is 0.
        alpha: Scales the product.
        beta: Scales `c`; 1 by default when `c` is given.
        bias: An unscaled addend that broadcasts against the result.
        activation: ``"relu"``, ``"gelu"``, ``"gelu_tanh"``, ``"silu"``, ``"sigmoid"`` or ``"tanh"``.
        epilogue: A function ``f(x, *epilogue_inputs)`` of operators and NumPy ufuncs, applied last to
            each element, in the compute type and inside the kernel.
        epilogue_inputs: Numbers, and arrays that broadcast against the result.
        out: Where the result goes, which also sets its type. It may overlap the inputs.
        out_dtype: The result's type. By default it is the operands', but int32 for 8-bit integers and
            bfloat16 for fp8.
        tf32: Multiply float32 operands on tensor cores, which read 10 bits of their fractions.
        batch_invariant: Make each row's bits depend on its own inputs alone, and equal those of
            `cutlass_py.reference.matmul`. It needs a Hopper GPU, or a CPU, where it is slow.
        stream: A CuPy or PyTorch stream, or a stream's handle. By default, the current stream of
            `a`'s library.

    Returns:
        `out`, or a new packed array of `a`'s library.

    Raises:
        TypeError: A type is unsupported or conflicts with another, or `epilogue` cannot be traced.
        ValueError: Shapes or devices disagree, `out` cannot be written, or a tensor requires a gradient
            and there is an `epilogue` or an `out`.
    """
    torch: Any = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(a, torch.Tensor)
    if not (is_tensor and _is_traced(torch)):
        recipe, scalars, extras = make_recipe(
            c, alpha, beta, bias, activation, epilogue, epilogue_inputs, out_dtype, tf32, batch_invariant
        )
        arrays = (a, b, *extras) if out is None else (a, b, *extras, out)
        key = None
        if is_tensor:
            try:
                key = recipe, a.shape, b.shape
                recognize, call = _latest[key]
            except KeyError:
                pass
            except (AttributeError, RuntimeError, TypeError):  # No array, or no fixed shape.
                key = None
            else:
                if addresses := recognize(arrays):
                    return call.run(addresses, out, scalars, stream, arrays)
        if not (is_tensor and _must_dispatch(torch, arrays)):
            return _run(recipe, scalars, arrays, out, stream, key)

    from ..torch._dispatch import dispatch

    options = activation, epilogue, epilogue_inputs, out, out_dtype, tf32, batch_invariant
    return dispatch(a, b, c, alpha, beta, bias, *options, stream)


def run_directly(
    a: Any,
    b: Any,
    c: Any,
    alpha: Any,
    beta: Any,
    bias: Any,
    activation: str | None,
    epilogue: Callable[..., Any] | None,
    epilogue_inputs: Sequence[Any],
    out: Any,
    out_dtype: Any,
    tf32: bool,
    batch_invariant: bool,
    stream: Any,
) -> Any:
    """`matmul`, unseen by PyTorch."""
    recipe, scalars, extras = make_recipe(
        c, alpha, beta, bias, activation, epilogue, epilogue_inputs, out_dtype, tf32, batch_invariant
    )
    return _run(recipe, scalars, (a, b, *extras) if out is None else (a, b, *extras, out), out, stream)


def forget_calls() -> None:
    """Make `matmul` choose its kernels afresh."""
    _calls.clear()
    _latest.clear()


def _is_traced(torch: Any) -> bool:
    """What PyTorch must see and a recognizer would not notice. A compiler reads no further than this."""
    return bool(
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch.autograd.forward_ad._current_level >= 0
    )


def is_watched(torch: Any, a: Any) -> bool:
    """Whether a compiler, a tracer or a transform has to see a call on `a`."""
    state = torch._C
    return bool(
        _is_traced(torch) or state._are_functorch_transforms_active() or state._is_tracing() or a.is_meta
    )


def _must_dispatch(torch: Any, arrays: tuple[Any, ...]) -> bool:
    return bool(
        (torch.is_grad_enabled() and torch._C._any_requires_grad(*arrays))
        or torch._C._is_any_autocast_enabled()
        or is_watched(torch, arrays[0])
    )


def _run(
    recipe: Recipe,
    scalars: Sequence[Scalar],
    arrays: tuple[Any, ...],
    out: Any,
    stream: Any,
    key: Hashable = None,
) -> Any:
    """`arrays` end with `out`, if it is given. The call becomes the latest of its `key`."""
    layouts, addresses = identify(arrays)
    call = _calls.get((recipe, layouts))
    if call is None:
        if any(map(_is_irregular, arrays)):
            return _run_on_copies(recipe, scalars, arrays, out, stream)
        if any(map(is_foreign, arrays)):
            loan = Loan(arrays, recipe.names, out, stream)
            return loan.settle(_run(recipe, scalars, loan.arrays, loan.out, stream))
        call = Call.of_arrays(recipe, arrays, out)
        _remember(_calls, (recipe, layouts), call)
    if key and (recognize := recognizer(arrays, addresses)):
        _remember(_latest, key, (recognize, call))
    return call.run(addresses, out, scalars, stream, arrays)


def _remember(cache: dict[Hashable, _Entry], key: Hashable, entry: _Entry) -> None:
    if len(cache) >= MAX_CACHED_CALLS:
        for oldest in list(cache)[: MAX_CACHED_CALLS // 4]:
            cache.pop(oldest, None)
    cache[key] = entry


def _is_irregular(array: Any) -> bool:
    return isinstance(array, np.ndarray) and not has_whole_elements(array)


def _run_on_copies(
    recipe: Recipe, scalars: Sequence[Scalar], arrays: tuple[Any, ...], out: Any, stream: Any
) -> Any:
    """Serves byte-swapped NumPy arrays, and fields of record arrays."""
    copies = tuple(x.astype(x.dtype.newbyteorder("="), "C") if _is_irregular(x) else x for x in arrays)
    if not _is_irregular(out):
        return _run(recipe, scalars, copies, out, stream)
    copies[-1].flags.writeable = out.flags.writeable
    out[...] = _run(recipe, scalars, copies, copies[-1], stream)
    return out

"""`matmul`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..backends.libraries import identify
from ..core.arrays import has_whole_elements
from ._call import Call
from ._recipe import Recipe, Scalar, make_recipe

MAX_CACHED_CALLS = 1024

_calls: dict[Hashable, Call] = {}
_PLAIN = make_recipe(None, 1, None, None, None, None, (), None, False, False)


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

    Shapes follow ``numpy.matmul``, and any strides work. Arrays may be NumPy's, CuPy's or PyTorch's,
    all on one device. On a GPU the call is asynchronous, and the first of its kind compiles a kernel.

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
        ValueError: Shapes or devices disagree, `out` cannot be written, or a tensor requires a gradient.
    """
    is_plain = (
        c is bias is out_dtype is beta is None and activation is None and epilogue is None and tf32 is False
    )
    if (
        is_plain
        and batch_invariant is False
        and alpha.__class__ is int
        and alpha == 1
        and epilogue_inputs.__class__ is tuple
        and not epilogue_inputs
    ):
        recipe, scalars, extras = _PLAIN
    else:
        recipe, scalars, extras = make_recipe(
            c, alpha, beta, bias, activation, epilogue, epilogue_inputs, out_dtype, tf32, batch_invariant
        )
    return _run(recipe, scalars, (a, b, *extras), out, stream)


def forget_calls() -> None:
    """Make `matmul` choose its kernels afresh."""
    _calls.clear()


def _run(recipe: Recipe, scalars: Sequence[Scalar], arrays: tuple[Any, ...], out: Any, stream: Any) -> Any:
    layouts, addresses = identify(arrays if out is None else (*arrays, out))
    call = _calls.get((recipe, layouts))
    if call is None:
        if any(map(_is_irregular, (*arrays, out))):
            return _run_on_copies(recipe, scalars, arrays, out, stream)
        call = Call.of_arrays(recipe, arrays, out)
        if len(_calls) >= MAX_CACHED_CALLS:
            for oldest in list(_calls)[: MAX_CACHED_CALLS // 4]:
                _calls.pop(oldest, None)
        _calls[recipe, layouts] = call
    return call.run(addresses, out, scalars, stream)


def _is_irregular(array: Any) -> bool:
    return isinstance(array, np.ndarray) and not has_whole_elements(array)


def _run_on_copies(
    recipe: Recipe, scalars: Sequence[Scalar], arrays: tuple[Any, ...], out: Any, stream: Any
) -> Any:
    """Serves byte-swapped NumPy arrays, and fields of record arrays."""
    *inputs, target = (
        x.astype(x.dtype.newbyteorder("="), "C") if _is_irregular(x) else x for x in (*arrays, out)
    )
    if target is out:
        return _run(recipe, scalars, tuple(inputs), out, stream)
    target.flags.writeable = out.flags.writeable
    out[...] = _run(recipe, scalars, tuple(inputs), target, stream)
    return out

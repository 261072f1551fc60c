"""`matmul`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, Unpack, overload

from ..backends.arrays.torch_internals import is_traced, must_dispatch
from ..backends.foreign import TracedError
from ..core.arrays import NotPlainError, defines_functions_only
from ._calls import CALLS
from ._options import Options
from ._quantized import Grouped, Quantized, take_apart
from ._recipe import bind
from ._typing import AnyNumPy, Array, Keywords, Scale

_COMPOSITES = frozenset((Quantized, Grouped))


@overload
def matmul(a: Quantized, b: Any, c: Any = None, **options: Unpack[Keywords]) -> Any: ...
@overload
def matmul(a: AnyNumPy, b: Any, c: Any = None, **options: Unpack[Keywords]) -> AnyNumPy: ...
@overload
def matmul(a: Array, b: Any, c: Any = None, **options: Unpack[Keywords]) -> Array: ...
def matmul(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Scale = 1,
    beta: Scale | None = None,
    bias: Any = None,
    activation: str | None = None,
    gated: bool = False,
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
    compiles a kernel. On PyTorch tensors it follows autograd, autocast and ``torch.compile``, and on JAX's
    arrays ``jit``, ``grad`` and ``vmap``.

    Args:
        a: The left factor, of shape ``(..., m, k)`` or ``(k,)``. It may be `Quantized`.
        b: The right factor, of shape ``(..., k, n)`` or ``(k,)``, and of `a`'s type. The two 8-bit
            integer types may mix, and so may the two fp8 types. It may be `Quantized`.
        c: An addend that broadcasts against the result. It may be `out`, and is not read if `beta` is 0.
        alpha: Scales the product. A number, or a 0-d array on the operands' device, which the kernel reads.
        beta: Scales `c`, likewise; 1 by default when `c` is given.
        bias: An unscaled addend that broadcasts against the result.
        activation: ``"relu"``, ``"gelu"``, ``"gelu_tanh"``, ``"silu"``, ``"sigmoid"`` or ``"tanh"``.
        gated: Give ``activation(gate) * up``, where those are the two halves of the sum. `b` then has
            ``2 * n`` columns, the gate's first, or is a pair ``(gate, up)``. So has `bias`, and `c` is wide.
        epilogue: A function ``f(x, *epilogue_inputs)`` of operators and NumPy's or PyTorch's
            functions, applied last to each element, in the compute type and inside the kernel.
        epilogue_inputs: Numbers, and arrays that broadcast against the result.
        out: Where the result goes, which also sets its type. It may overlap the inputs.
        out_dtype: The result's type. By default it is the operands', but int32 for 8-bit integers and
            bfloat16 for fp8. Beside a `Quantized` it is the other factor's type, if that has 16 or 32 bits,
            and otherwise bfloat16.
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
            and there is an `out` or a `Quantized` factor.
    """
    parts = None
    if gated is not False or type(a) is Quantized or type(b) in _COMPOSITES:
        a, b, bias, parts = take_apart(a, b, bias, gated)
    # The fields of `Options`, which is made only when needed: that would add 3% to a repeated call.
    options: Any = (
        c, alpha, beta, bias, activation, epilogue, epilogue_inputs,
        out, out_dtype, tf32, batch_invariant, stream, parts,
    )  # fmt: skip
    torch: Any = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(a, torch.Tensor)
    if not (is_tensor and is_traced(torch)):
        recipe, scalars, arrays = bind(a, b, options)
        key = None
        if is_tensor:
            try:
                key = recipe, a.shape, b.shape
                recognize, call = CALLS.latest[key]
            except KeyError:
                pass
            except (AttributeError, RuntimeError, TypeError):  # No array, or no fixed shape.
                key = None
            else:
                if addresses := recognize(arrays):
                    return call.run(addresses, out, scalars, stream, arrays)
        if not (is_tensor and (must_dispatch(torch, arrays) or _may_define_product(arrays))):
            try:
                return CALLS.run(recipe, scalars, arrays, out, stream, key)
            except NotPlainError:  # Only a call that is not known looks closely at its tensors.
                if not is_tensor:
                    raise
            except TracedError:
                return _show_to_jax(a, b, Options(*options))

    from ..torch._dispatch import dispatch

    return dispatch(a, b, options)


def _show_to_jax(a: Any, b: Any, options: Options) -> Any:
    from ..jax._dispatch import dispatch

    return dispatch(a, b, options)


def _may_define_product(arrays: Sequence[Any]) -> bool:
    return any(map(defines_functions_only, {*map(type, arrays)}))


def show_plan_to_pytorch(*arguments: Any) -> Any:
    """This module alone imports `torch/`."""
    from ..torch._dispatch import run_plan

    return run_plan(*arguments)


def show_quantize_to_pytorch(*arguments: Any) -> Any:
    from ..torch._dispatch import quantize

    return quantize(*arguments)

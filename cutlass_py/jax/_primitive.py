"""The product as a primitive of JAX's, with its rules for ``jit``, ``vmap`` and derivatives.

Its arrays are `a`, `b` and those that the recipe names. All have the result's number of axes, at least two.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ..backends.expression import ACCUMULATOR
from ..linalg._options import Options
from ..linalg._recipe import bind
from ..linalg._scalars import as_inexact
from ._work import Work

# An array, and whether it is read transposed.
_Factor = tuple[Any, bool]

# jax.numpy has the rest under NumPy's names.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jax.nn, name) for name in ("relu", "silu", "sigmoid")},
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": functools.partial(jax.nn.gelu, approximate=True),
    "erf": jax.lax.erf,
    "fma": lambda x, y, z: x * y + z,
    "where": lambda condition, x, y: jnp.where(condition != 0, x, y),
}

product = Primitive("cutlass_py_matmul")


def _abstract(*arrays: Any, work: Work) -> Any:
    shape, types = work.result(arrays)
    return arrays[0].update(shape=shape, dtype=types.out.dtype, weak_type=False)


def _call_back(*arrays: Any, work: Work) -> Any:
    shape, types = work.result(arrays)
    return buffer_callback(work, jax.ShapeDtypeStruct(shape, types.out.dtype))(*arrays)


def _batched(arrays: Sequence[Any], axes: Sequence[int | None], work: Work) -> tuple[Any, int]:
    a, b, *rest = (
        x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(arrays, axes, strict=True)
    )
    if axes[0] is None and axes[1] is None:  # An addend cannot enlarge the result.
        (size,) = {x.shape[0] for x, axis in zip(rest, axes[2:], strict=True) if axis is not None}
        a = jnp.broadcast_to(a, (size, *a.shape[1:]))
    return product.bind(a, b, *rest, work=work), 0


def _jvp(arrays: Sequence[Any], tangents: Sequence[Any], work: Work) -> tuple[Any, Any]:
    _, types = work.result(arrays)
    d = product.bind(*arrays, work=work)
    changes = {i: x for i, x in enumerate(tangents) if not isinstance(x, ad.Zero)}
    if types.out.is_integer or not changes:
        return d, ad.Zero(jax.typeof(d).to_tangent_aval())

    def with_arrays(changed: dict[int, Any]) -> list[Any]:
        return [changed.get(i, x) for i, x in enumerate(arrays)]

    is_bilinear = work.recipe.expression is ACCUMULATOR and len(arrays) == 2
    if is_bilinear and types.out.kind == types.accumulator.kind and types.out.bits > 8:
        terms = [product.bind(*with_arrays({i: x}), work=work) for i, x in changes.items()]
        return d, functools.reduce(jnp.add, terms)
    point = {i: arrays[i] for i in changes}
    value, tangent = jax.jvp(lambda x: _unfused(with_arrays(x), work), (point,), (changes,))
    # The derivative needs the sums, so the fused kernel is kept only where JAX's arithmetic would differ:
    # in its bits, or in fp8, which it does not saturate.
    return d if work.recipe.batch_invariant or types.out.bits == 8 else value, tangent


def _unfused(arrays: Sequence[Any], work: Work) -> Any:
    """The product in the accumulator's type, and then the expression in JAX's own operations."""
    (shape, types), recipe = work.result(arrays), work.recipe
    left, right = zip(arrays[:2], work.transposed, strict=True)
    sums = _multiply(left, right, types.accumulator.dtype, recipe.tf32)

    def read(x: Any) -> Any:
        return jnp.asarray(x).astype(types.compute.dtype)

    def apply(op: str, *operands: Any) -> Any:
        return read((_OPERATIONS.get(op) or getattr(jnp, op))(*operands))

    leaves = {"accumulator": [sums], "zero": [0], "source": arrays[2:], "scalar": as_inexact(work.scalars)}
    return jnp.broadcast_to(recipe.expression.evaluate(leaves, read, apply), shape).astype(types.out.dtype)


def _transpose(cotangent: Any, a: Any, b: Any, work: Work) -> list[Any]:
    """Only a bare product is ever transposed, in the one factor that is unknown."""
    if isinstance(cotangent, ad.Zero):
        return [None, None]
    index = int(ad.is_undefined_primal(b))
    unknown, other = (a, b)[index].aval, (b, a)[index]
    # A cotangent would lose most of its bits as fp8, and only its sums need fit the factor's type.
    dtype = jnp.dtype(jnp.bfloat16) if unknown.dtype.itemsize == 1 else unknown.dtype
    is_widened = float(jnp.finfo(dtype).max) < float(jnp.finfo(cotangent.dtype).max) / 2
    dtype = jnp.promote_types(dtype, cotangent.dtype) if is_widened else dtype

    factors = [(cotangent.astype(dtype), False), (other.astype(dtype), not work.transposed[1 - index])]
    left, right = factors[::-1] if index else factors
    if work.transposed[index]:
        left, right = (right[0], not right[1]), (left[0], not left[1])
    # Where the factor was broadcast, the accumulator takes the sum, as part of K.
    axes = [i for i, n in enumerate(unknown.shape[:-2]) if n == 1 and cotangent.shape[i] != 1]
    left, right = _fold(left, axes, -2 if left[1] else -1), _fold(right, axes, -1 if right[1] else -2)
    # tf32 has f16's precision and f32's range.
    may_use_tf32 = work.may_use_tf32 or (is_widened and dtype == jnp.float32)
    result = _multiply(left, right, unknown.dtype, work.recipe.tf32 and not is_widened, may_use_tf32)
    return [None, result] if index else [result, None]


def _fold(factor: _Factor, axes: list[int], depth: int) -> _Factor:
    """Joins `axes` to the axis `depth`, and leaves each of them one element."""
    x, is_transposed = factor
    shape = [1 if i in axes else n for i, n in enumerate(x.shape)]
    shape[depth] *= math.prod(x.shape[i] for i in axes)
    return jnp.moveaxis(x, axes, range(depth - len(axes), depth)).reshape(shape), is_transposed


def _multiply(left: _Factor, right: _Factor, dtype: Any, tf32: bool, may_use_tf32: bool = False) -> Any:
    recipe, scalars, arrays = bind(left[0], right[0], Options(out_dtype=dtype, tf32=tf32))
    return product.bind(*arrays, work=Work(recipe, scalars, (left[1], right[1]), may_use_tf32))


product.def_abstract_eval(_abstract)
product.def_impl(jax.jit(_call_back, static_argnames="work"))
mlir.register_lowering(product, mlir.lower_fun(_call_back, multiple_results=False))
batching.primitive_batchers[product] = _batched
ad.primitive_jvps[product] = _jvp
ad.primitive_transposes[product] = _transpose

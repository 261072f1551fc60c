"""Brings a call with a traced value to the primitive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..linalg._forms import Form
from ..linalg._options import Options
from ..linalg._recipe import bind
from ._primitive import product
from ._work import Work


def dispatch(a: Any, b: Any, options: Options) -> Any:
    if options.parts:
        form = Form.of(options.parts[0])
        kind = "grouped_matmul" if form.is_grouped else "gated=True" if form.gate else "a Quantized factor"
        raise TypeError(
            f"{kind} does not take a value that JAX is tracing; call it outside jit, grad and vmap"
        )
    for name in "out", "stream":
        if getattr(options, name) is not None:
            raise ValueError(f"{name} cannot be given under JAX's transformations, since XLA chooses it")
    recipe, scalars, given = bind(a, b, options)
    arrays = [_as_jax(x, name) for x, name in zip(given, ("a", "b", *recipe.names), strict=True)]
    work = Work(recipe, scalars)
    shape, types = work.result(arrays)
    _check_kept(types.out.dtype, "the result")

    # A vector is a matrix whose axis of one element the result lacks.
    a, b, *extras = _varying_alike(arrays)
    lacking = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
    extras = [jnp.expand_dims(_with_rank(x, len(shape)), lacking) for x in extras]
    a, b = (_with_rank(x, len(shape) + len(lacking)) for x in (a, b[:, None] if b.ndim == 1 else b))
    return product.bind(a, b, *extras, work=work).reshape(shape)


def _as_jax(array: Any, name: str) -> Any:
    if isinstance(array, np.ndarray) and not isinstance(array, np.ma.MaskedArray):
        _check_kept(native := array.dtype.newbyteorder("="), name)
        return jnp.asarray(array.astype(native, copy=False))
    if not isinstance(array, jax.Array):
        raise TypeError(f"beside a traced value, {name} must be JAX's or NumPy's, not {type(array).__name__}")
    if any(jax.typeof(array).sharding.spec):
        raise ValueError(f"{name} is explicitly sharded; call matmul on each shard, under jax.shard_map")
    return array


def _check_kept(dtype: Any, name: str) -> None:
    if (narrow := jax.dtypes.canonicalize_dtype(dtype)) != dtype:
        raise TypeError(
            f"{name} is {dtype}, which JAX would make {narrow}; convert it, or set jax_enable_x64"
        )


def _varying_alike(arrays: Sequence[Any]) -> list[Any]:
    """Under ``shard_map``. This tells JAX to sum the gradient of an array that the devices share."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    missing = [tuple(frozenset().union(*varying) - axes) for axes in varying]
    return [
        jax.lax.pcast(x, axes, to="varying") if axes else x for x, axes in zip(arrays, missing, strict=True)
    ]


def _with_rank(x: Any, rank: int) -> Any:
    return x.reshape((1,) * (rank - x.ndim) + x.shape)

"""Any call that the public operator cannot express, as one operator that tracers can record.

The operator takes the recipe as text, so a traced graph may be saved and run in another process.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..backends.arrays.libraries import torch_dtype
from ..backends.arrays.torch_internals import is_stand_in
from ..backends.expression import Expression, _node
from ..core.arrays import CPU, View, check_no_gradient, element_of, view
from ..core.elements import element_type
from ..linalg._calls import CALLS
from ..linalg._forms import Form
from ..linalg._parts import Parts
from ..linalg._recipe import Range, Recipe
from ..linalg._scalars import Scalar
from ..linalg._types import product_types
from ._batching import batched, one_by_one
from ._operator import check_meta, empty_result, refuse_forward_mode


def describe(tensor: Tensor, name: str) -> View:
    """`view`, but a tracer's stand-in needs no memory."""
    if not (tensor.is_meta or is_stand_in(torch, type(tensor))):
        return view(tensor, name)
    check_no_gradient(tensor, name)
    return outline(tensor, name)


def outline(tensor: Tensor, name: str) -> View:
    """All of a `View` but its address."""
    device = tensor.device.index if tensor.is_cuda else CPU
    return View(
        0, tuple(tensor.shape), tensor.stride(), element_of(tensor, name), device, True, "torch", None
    )


def call(recipe: Recipe, scalars: Sequence[Scalar], inputs: Sequence[Tensor]) -> Tensor:
    numbers = {node: number for number, node in enumerate(recipe.expression.walk())}
    fields = recipe._asdict() | {
        "expression": [(x.op, [numbers[y] for y in x.operands], x.slot) for x in numbers],
        "out_type": recipe.out_type and recipe.out_type.dtype.name,
        "scalars": [[x.real, x.imag] if isinstance(x, complex) else x for x in scalars],
    }
    return operator(inputs[0], inputs[1], list(inputs[2:]), json.dumps(fields))


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> tuple[Recipe, tuple[Scalar, ...]]:
    fields = json.loads(text)
    scalars = tuple(complex(*x) if isinstance(x, list) else x for x in fields.pop("scalars"))
    nodes: list[Expression] = []
    for op, operands, slot in fields["expression"]:
        if not op.isidentifier():  # It is written into CUDA source.
            raise ValueError(f"the recipe has an operation named {op!r}")
        nodes.append(_node(op, tuple(nodes[i] for i in operands), slot))
    fields |= {
        "expression": nodes[-1],
        "names": tuple(fields["names"]),
        "form": fields.get("form") and Form.of(fields["form"]),
        "scalar_range": Range(fields["scalar_range"]),
        "out_type": fields["out_type"] and element_type(fields["out_type"]),
    }
    return Recipe(**fields), scalars


@torch.no_grad()
def _run(a: Tensor, b: Tensor, extras: list[Tensor], recipe: str) -> Any:
    refuse_forward_mode()
    return CALLS.run(*_parse(recipe), (a, b, *extras), None, None)


def _empty_result(a: Tensor, b: Tensor, extras: list[Tensor], recipe: str) -> Tensor:
    parsed = _parse(recipe)[0]
    dtype = parsed.out_type and torch_dtype(parsed.out_type)
    if parsed.form is None:
        return empty_result(a, b, dict(zip(parsed.names, extras, strict=True)), dtype)
    check_meta(dict(zip(parsed.arguments, (a, b, *extras), strict=True)))
    parts = parts_of(a, b, extras, recipe)
    dtype = dtype or torch_dtype(product_types(parsed, parts.a.element, parts.b.element)[1])
    return a.new_empty(parts.shape, dtype=dtype)


def parts_of(a: Tensor, b: Tensor, extras: list[Tensor], recipe: str) -> Parts:
    """From the operator's arguments."""
    parsed = _parse(recipe)[0]
    named = zip(parsed.arguments, (a, b, *extras), strict=True)
    return Parts(parsed, {name: outline(x, name) for name, x in named})


_NAME, _SCHEMA = "_recorded", "(Tensor a, Tensor b, Tensor[] extras, str recipe) -> Tensor"
_definition = torch.library.custom_op(f"cutlass_py::{_NAME}", _run, mutates_args=(), schema=_SCHEMA)
_definition.register_fake(_empty_result)

operator = getattr(torch.ops.cutlass_py, _NAME)


@_definition.register_vmap
def _batched(info: Any, axes: Any, a: Tensor, b: Tensor, extras: list[Tensor], recipe: str) -> Any:
    parsed, axes = _parse(recipe)[0], (*axes[:2], *axes[2])
    tensors = dict(zip(parsed.arguments, (a, b, *extras), strict=True))
    mapped = one_by_one if parsed.form else batched
    return mapped(lambda a, b, *rest: operator(a, b, rest, recipe), info, axes, tensors)

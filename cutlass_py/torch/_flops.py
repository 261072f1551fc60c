"""Tells ``FlopCounterMode`` what the operators cost. As for ``addmm``, only the product counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry, register_flop_formula

from ..backends.arrays.torch_internals import active_flop_registries
from . import _recorded

_PRODUCTS = [torch.ops.cutlass_py.matmul, torch.ops.cutlass_py._bare_matmul]
_OPERATORS = [*_PRODUCTS, _recorded.operator]


@register_flop_formula(_PRODUCTS)
def _count(a_shape: Sequence[int], *_: Any, out_shape: Sequence[int], **__: Any) -> int:
    return 2 * math.prod(out_shape) * a_shape[-1]


@register_flop_formula(_recorded.operator, get_raw=True)
def _count_recorded(*arguments: Any, **_: Any) -> int:
    """The offsets are not read, so the groups are taken to fill their axis."""
    parts = _recorded.parts_of(*arguments)
    outputs = math.prod(parts.space[1:] if parts.divides else parts.space)
    return 2 * outputs * parts.a.shape[-1] * (2 if parts.form.gate else 1)


# A counter copies the formulas when it is made, and the call that imports this module may be inside one.
for _registry in active_flop_registries(torch):
    for _operator in _OPERATORS:
        _registry.setdefault(_operator, flop_registry[_operator])

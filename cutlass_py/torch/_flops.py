"""Tells ``FlopCounterMode`` what the operators cost. As for ``addmm``, only the product counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry, register_flop_formula

from ..backends.arrays.torch_internals import active_flop_registries
from . import _recorded

_OPERATORS = [torch.ops.cutlass_py.matmul, _recorded.operator]


@register_flop_formula(_OPERATORS)
def _count(a_shape: Sequence[int], *_: Any, out_shape: Sequence[int], **__: Any) -> int:
    return 2 * math.prod(out_shape) * a_shape[-1]


# A counter copies the formulas when it is made, and the call that imports this module may be inside one.
for _registry in active_flop_registries(torch):
    for _operator in _OPERATORS:
        _registry.setdefault(_operator, flop_registry[_operator])

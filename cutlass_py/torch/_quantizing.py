"""`quantize`'s kernel as an operator, so that compilers and tracers can record it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..backends.arrays.torch_internals import is_forward_mode_on, is_transformed, may_have_tangents
from ..linalg._forms import count_blocks
from ..linalg._quantize import BYTE_TYPES, codes_and_scales


@torch.no_grad()
def _run(*arguments: Any) -> Any:
    return codes_and_scales(*arguments)


def _empty_results(x: Tensor, dtype: str, *block: int | None) -> tuple[Tensor, Tensor]:
    values = x.new_empty(x.shape, dtype=getattr(torch, BYTE_TYPES[dtype]))
    return values, x.new_empty((*x.shape[:-2], *count_blocks(x.shape, block)), dtype=torch.float32)


_SCHEMA = "(Tensor x, str dtype, int? rows, int? columns) -> (Tensor, Tensor)"
_definition = torch.library.custom_op("cutlass_py::_quantize", _run, mutates_args=(), schema=_SCHEMA)
_definition.register_fake(_empty_results)

_operator = torch.ops.cutlass_py._quantize


@_definition.register_vmap
def _batched(info: Any, axes: Any, x: Tensor, *arguments: Any) -> Any:
    return _operator(x.movedim(axes[0], 0), *arguments), (0, 0)


def quantize(x: Tensor, *arguments: Any) -> Any:
    if is_forward_mode_on(torch) and is_transformed(torch):  # An outer transform's tangent cannot be seen.
        raise ValueError(
            "x may have a tangent, which this call would drop; quantize it outside jvp or jacfwd"
        )
    if may_have_tangents(torch) and torch.autograd.forward_ad.unpack_dual(x).tangent is not None:
        raise ValueError("x has a tangent, which this call would drop; pass x.detach()")
    return _operator(x, *arguments)

"""An attention in which no bit of a query's result depends on the batch, or on the keys that are masked."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..linalg import matmul


def attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    position_bias: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, Tensor]:
    """For transformers' ``AttentionInterface``. The tensors are ``(batch, heads, tokens, features)``."""
    batch, heads, queries, features = query.shape
    is_causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
    if is_causal and attention_mask is None and queries > 1:
        raise ValueError(f"{type(module).__name__} is causal, but gave the batch-invariant attention no mask")
    for name in "s_aux", "sinks", "head_mask", "indices", "block_indices":
        if others.get(name) is not None:
            raise ValueError(
                f"{type(module).__name__} needs {name}, which the batch-invariant attention lacks"
            )

    # Heads that share their keys become more rows of one product.
    grouped = batch, key.shape[1], -1
    wide = torch.promote_types(value.dtype, torch.float32)
    scale = features**-0.5 if scaling is None else scaling
    scores = matmul(
        query.reshape(*grouped, features), key.mT, alpha=scale, out_dtype=wide, batch_invariant=True
    )
    scores = scores.view(batch, heads, queries, -1)
    if softcap is not None:
        scores = (scores / softcap).tanh() * softcap
    if position_bias is not None:
        scores = scores + position_bias
    if attention_mask is not None and attention_mask.dtype is torch.bool:
        scores = scores.where(attention_mask, torch.finfo(wide).min)
    elif attention_mask is not None:
        scores = scores + attention_mask

    # PyTorch's softmax adds in an order that depends on the number of keys.
    weights = (scores - scores.detach().amax(-1, keepdim=True)).exp().to(wide)
    weights = torch.nn.functional.dropout(weights / row_sums(weights), dropout)
    # In 16 bits the keys would be added in blocks, which padding on the left would shift.
    output = _chained(weights.reshape(*grouped, key.shape[2]), value.to(wide))
    output = output.view(batch, heads, queries, -1).transpose(1, 2)
    return output.contiguous().to(value.dtype), weights


def row_sums(x: Tensor) -> Tensor:
    """``x.sum(-1, keepdim=True)`` of float32 or float64, from left to right."""
    return _chained(x, x.new_ones(x.shape[-1], 1))


def _chained(a: Tensor, b: Tensor) -> Tensor:
    """Each sum is one chain of fused multiply-adds, so a term of zero changes nothing, wherever it is."""
    with torch.autocast("cuda" if a.is_cuda else "cpu", enabled=False):
        return matmul(a, b, batch_invariant=True)

"""``vmap`` of the operator, as one product with another batch axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def batched(
    product: Callable[..., Tensor], info: Any, axes: Sequence[int | None], tensors: dict[str, Any]
) -> tuple[Tensor, int]:
    """`product` takes `tensors`, the factors first, and `axes` says where each is mapped, if it is."""
    # From here on, every tensor's first axis is the mapped one.
    a, b, *addends = (
        x if x is None else x.unsqueeze(0) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(tensors.values(), axes, strict=False)
    )
    assert a is not None and b is not None
    if min(a.ndim, b.ndim) < 2:
        raise ValueError("a and b must have at least one axis")
    # A vector becomes a matrix, and the result gains an axis of one element.
    added = [axis for axis, x in [(-1, b), (-2, a)] if x.ndim == 2]
    a, b = a.unsqueeze(-2) if -2 in added else a, b.unsqueeze(-1) if -1 in added else b
    rank = max(a.ndim, b.ndim)
    for i, x in enumerate(addends):
        if x is not None:
            if x.ndim > rank - len(added):
                raise ValueError(f"{[*tensors][2 + i]} has shape {tuple(x.shape[1:])}: too many axes")
            x = _with_rank(x, rank - len(added))
            for axis in added:
                x = x.unsqueeze(axis)
            addends[i] = x
    a, b = _with_rank(a, rank), _with_rank(b, rank)
    if axes[0] is None and axes[1] is None:  # An addend cannot enlarge the result.
        a = a.expand(info.batch_size, *a.shape[1:])
    d = product(a, b, *addends)
    return d.squeeze(added) if added else d, 0


def one_by_one(
    product: Callable[..., Tensor], info: Any, axes: Sequence[int | None], tensors: dict[str, Any]
) -> tuple[Tensor, int]:
    """`batched`, for a product whose groups, halves or scales leave no room for another axis."""
    mapped = [*zip(tensors.values(), axes, strict=True)]
    slices = (
        (x if axis is None else x.select(axis, i) for x, axis in mapped) for i in range(info.batch_size)
    )
    return torch.stack([product(*each) for each in slices]), 0


def _with_rank(x: Tensor, rank: int) -> Tensor:
    return x.view(x.shape[0], *[1] * (rank - x.ndim), *x.shape[1:])

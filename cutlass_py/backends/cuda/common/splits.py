"""The numbers of slices of K that are worth ranking, for many kernels at once."""

from __future__ import annotations

import numpy as np

from .columns import Column

# The waves of blocks that slices may fill. The first stands for no split.
_WAVES = np.array([[0], [0.5], [1], [2], [3]])


def split_choices(tiles: Column, steps: Column, slots: Column) -> Column:
    """Several columns of `split_k`, for `tiles` of `steps` over K, where `slots` blocks run at once."""
    fills = np.floor(_WAVES * slots / tiles) * ((_WAVES <= 1) | (3 * tiles > slots))
    return np.maximum(1, np.minimum(fills, steps // 2))


def distinct(choices: Column) -> tuple[Column, Column]:
    """Each kernel's different `choices`, least first: the kernels' rows, and the values. A 0 is no choice."""
    values = np.sort(choices.T)
    is_new = values > 0
    is_new[:, 1:] &= values[:, 1:] != values[:, :-1]
    return is_new.nonzero()[0], values[is_new]

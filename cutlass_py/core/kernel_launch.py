"""How a kernel is launched."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .named_coords import dim3
from .overloads import integer


@dataclass(init=False, slots=True)
class KernelLaunchConfiguration:
    """What CUDA's ``<<<grid, block, bytes>>>`` holds."""

    grid: dim3
    """Blocks along each axis."""
    block: dim3
    """A block's threads along each axis."""
    dynamic_smem: int
    """Bytes of shared memory for each block, beyond what the kernel declares."""

    def __init__(self, grid: Any = (1, 1, 1), block: Any = (1, 1, 1), dynamic_smem: int = 0) -> None:
        """One block of one thread, unless given. An integer or a tuple stands for a `dim3`."""
        self.grid, self.block, self.dynamic_smem = grid, block, dynamic_smem

    def __setattr__(self, name: str, value: Any) -> None:
        is_triple = name in ("grid", "block")
        sizes = [integer(each, name) for each in (value if is_triple and np.ndim(value) else [value])]
        if any(size < 0 for size in sizes):
            raise ValueError(f"{name} must not be negative, but is {value}")
        object.__setattr__(self, name, dim3(*sizes) if is_triple else sizes[0])

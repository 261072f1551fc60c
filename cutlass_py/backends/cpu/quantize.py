"""Symmetric quantization on the CPU, some rows at a time. A GPU's kernel gives the same bits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import LibraryName
from ...core.elements import ElementType
from ...core.integers import ceil_div
from ..problem import CODE_RANGES, Operand
from .matrices import Batch

_BAND_ELEMENTS = 1 << 20


@dataclass
class QuantizePlan:
    """Quantizes a batch of `m` by `n` matrices. It runs on the addresses of `x`, `values` and `scale`."""

    m: int
    n: int
    batch: tuple[int, int]
    x: Operand
    values: Operand
    scale: Operand
    block: tuple[int, int]
    codes: ElementType

    @np.errstate(all="ignore")
    def run(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        m, n, (height, width), (largest, zero) = self.m, self.n, self.block, CODE_RANGES[self.codes]
        extents = (m, n), (m, n), (ceil_div(m, height), ceil_div(n, width))
        x, values, scale = (
            Batch(address, operand, (*self.batch, *sizes)).elements
            for address, operand, sizes in zip(
                addresses, (self.x, self.values, self.scale), extents, strict=True
            )
        )
        step = max(1, _BAND_ELEMENTS // x[:, :, 0].size)
        bands = [slice(start, start + step) for start in range(0, m, step)]
        down, across = np.arange(m) // height, np.arange(n) // width

        scale[...] = 0
        for band in bands:
            maxima = np.maximum.reduceat(np.abs(x[:, :, band].astype(np.float32)), range(0, n, width), 3)
            rows, starts = np.unique(down[band], return_index=True)
            scale[:, :, rows] = np.maximum(scale[:, :, rows], np.maximum.reduceat(maxima, starts, 2))
        scale /= np.float32(largest)
        scale[scale == 0] = 1
        for band in bands:
            ratios = x[:, :, band].astype(np.float32) / scale[:, :, down[band]][..., across]
            ratios = ratios.clip(-largest, largest)
            if self.codes.is_integer:
                ratios = np.rint(np.nan_to_num(ratios)) + zero
            values[:, :, band] = ratios
            values[:, :, band].view(np.uint8)[np.isnan(ratios)] = 0x7F  # The one NaN that a GPU writes.

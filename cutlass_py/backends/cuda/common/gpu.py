"""What kernel choice knows about a GPU."""

from __future__ import annotations

from typing import NamedTuple


class Gpu(NamedTuple):
    name: str
    capability: int
    """Compute capability, as ten times the major version plus the minor."""
    processors: int
    shared_bytes: int
    """The most shared memory that one block may have."""
    l2_bytes: int
    bytes_per_microsecond: float
    """Memory bandwidth that a kernel can really reach."""

    @property
    def architecture(self) -> str:
        """The compile target. Hopper's own instructions need the suffix."""
        return "sm_90a" if self.capability == 90 else f"sm_{self.capability}"


H100 = Gpu("NVIDIA H100 80GB HBM3", 90, 132, 227 << 10, 50 << 20, 3.0e6)

TYPICAL_GPUS = {
    gpu.capability: gpu
    for gpu in (
        Gpu("NVIDIA T4", 75, 40, 64 << 10, 4 << 20, 0.28e6),
        Gpu("NVIDIA A100", 80, 108, 163 << 10, 40 << 20, 1.8e6),
        Gpu("NVIDIA A10", 86, 72, 99 << 10, 6 << 20, 0.54e6),
        Gpu("NVIDIA L40S", 89, 142, 99 << 10, 96 << 20, 0.78e6),
        H100,
        Gpu("NVIDIA B200", 100, 148, 227 << 10, 126 << 20, 7.0e6),
        Gpu("NVIDIA GeForce RTX 5090", 120, 170, 99 << 10, 96 << 20, 1.6e6),
    )
}
"""One card of each architecture that the kernels compile for, to plan with where there is no GPU."""

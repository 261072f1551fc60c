"""An operator's ``GemmKernel``."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

from ...backends.cuda.families import family_of
from ...core.shapes import GemmShape
from ...operators.request import Signature


@dataclass(frozen=True)
class GemmKernel:
    """Describes the GPU kernel of an operator whose arguments no kernel of CUTLASS 2.0 takes."""

    family: str
    """Which of the package's kernel families it belongs to."""
    Shape: GemmShape
    """One block's tile, in elements."""
    WarpCount: GemmShape
    """The warps that multiply, along each axis of the tile."""
    kThreadCount: int
    """Threads in a block."""
    OutputOp: Any
    """What turns a sum into an output."""
    ThreadblockSwizzle: Any
    """How blocks map to tiles."""
    _reason = "it was pickled as a description"

    def __eq__(self, other: object) -> bool:
        # A released pickle describes what is now a real kernel, and must still equal it.
        names = (each.name for each in dataclasses.fields(self))
        return all(getattr(self, name) == getattr(other, name, None) for name in names)

    def __hash__(self) -> int:
        return hash((self.Shape, self.OutputOp))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this GemmKernel is only a description, and has no {name}: {self._reason}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"this GemmKernel is only a description, and cannot run: {self._reason}")


@functools.lru_cache(maxsize=256)
def gemm_kernel(operator: Any, member: str) -> Any:
    """An operator's "GemmKernel" or "DefaultGemmKernel": the real type, or failing that, a description."""
    from ._composed import compose  # It loads every level below the device.

    try:
        return compose(getattr(operator, "UnderlyingOperator", operator), member)
    except ValueError as refusal:
        signature: Signature = operator._signature
        family, config = family_of(signature.config), signature.config
        shapes = GemmShape(*signature.tile), GemmShape(*family.warps(config))
        parts = signature.output_op, operator.ThreadblockSwizzle
        description = GemmKernel(family.name, *shapes, family.threads(config), *parts)
        vars(description)["_reason"] = str(refusal)
        return description

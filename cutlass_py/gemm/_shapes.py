"""The small types of ``gemm/gemm.h`` that only the levels below the device use."""

import enum

from ..core.instantiation import of_kind
from ..core.shapes import GemmShape


class Operand(enum.Enum):
    """Names the matrices of ``D = A @ B + C``, so that an iterator can say which one it moves."""

    kA = 0
    """The left factor, M by K."""
    kB = 1
    """The right factor, K by N."""
    kC = 2
    """The accumulators that come in, M by N."""
    kD = 3
    """The accumulators that go out, M by N."""


def GemmShapeTranspose(Shape: GemmShape) -> GemmShape:
    """The shape of the transposed product, ``D.T = B.T @ A.T``: M and N change places."""
    shape = of_kind(Shape, GemmShape, "Shape")
    return GemmShape(shape.kN, shape.kM, shape.kK)

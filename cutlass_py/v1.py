"""Names of CUTLASS 1.x to which 2.0 gave another meaning. The rest of 1.x is under its own C++ path."""

from .core.tile_enums import MatrixLayout

__all__ = ["MatrixLayout"]

"""The enumerations of CUTLASS 1.x's tile traits."""

from __future__ import annotations

import enum
from typing import ClassVar


class GemmOperand:
    """Names the matrices of ``D = alpha * A @ B + beta * C``, so that traits can say which they describe."""

    class Kind(enum.IntEnum):
        """The enumeration itself. As in C++, its enumerators are also members of `GemmOperand`."""

        kA = 0
        kB = 1
        kC = 2
        kD = 3

    kA = Kind.kA
    """The left factor, M by K."""
    kB = Kind.kB
    """The right factor, K by N."""
    kC = Kind.kC
    """The matrix that is added, M by N. The epilogue's traits use it for D too."""
    kD = Kind.kD
    """The output, M by N."""


class MemorySpace:
    """Where a tile lives, which decides the instructions that reach it."""

    class Kind(enum.IntEnum):
        """The enumeration itself. As in C++, its enumerators are also members of `MemorySpace`."""

        kGeneric = 0
        kShared = 1
        kGlobal = 2

    kGeneric = Kind.kGeneric
    """Either of the others: the address says which, at run time."""
    kShared = Kind.kShared
    """A block's own memory on the chip, in 32 banks that are 4 bytes wide."""
    kGlobal = Kind.kGlobal
    """The GPU's main memory, which is fastest when a warp touches neighbouring addresses."""


class MatrixLayout(enum.IntEnum):
    """Which index of a matrix is contiguous, in CUTLASS 1.x. In 2.0 the two numbers are exchanged."""

    kRowMajor = 0
    """The elements of a row are neighbours in memory, as in C and NumPy."""
    kColumnMajor = 1
    """The elements of a column are neighbours in memory, as in Fortran and BLAS."""

    Kind: ClassVar[type[MatrixLayout]]
    """This enumeration again: C++ calls it ``MatrixLayout::Kind``."""


MatrixLayout.Kind = MatrixLayout

"""Which dimension of a 1.x tile belongs to which operand."""

from __future__ import annotations

from typing import Any

from ...core import shape_algebra
from ...core.instantiation import of_kind
from ...core.template import TypeValue, static_assert
from ...core.tile_enums import GemmOperand, MatrixLayout


class GetExtent(TypeValue[Any]):
    """Picks out of a ``Shape(K, N, M)`` the dimension that one factor has and the other lacks.

    It lets traits for A and for B share their formulas, whether the shape counts scalars, warps or lanes.
    """

    _namespace = "gemm::"

    def __init__(self, kOperand: GemmOperand.Kind, Tile: shape_algebra.Shape) -> None:
        self._arguments = (
            of_kind(kOperand, GemmOperand.Kind, "kOperand"),
            of_kind(Tile, shape_algebra.Shape, "Tile"),
        )
        _check_is_factor(kOperand)
        self.kExtent = Tile.kW if kOperand is GemmOperand.kA else Tile.kH
        """The tile's `kW`, which is M, for A; its `kH`, which is N, for B."""


class GemmMultiplicandTraits(TypeValue[Any]):
    """How one factor's part of a ``Shape(K, N, M)`` lies in memory.

    As in C++, the type can be named for C and D too, but then `kKstrided` and `Shape` are errors.
    """

    _namespace = "gemm::"

    def __init__(
        self, ThreadBlockTile: shape_algebra.Shape, Usage: GemmOperand.Kind, Layout: MatrixLayout
    ) -> None:
        tile = of_kind(ThreadBlockTile, shape_algebra.Shape, "ThreadBlockTile")
        self._arguments = (
            tile,
            of_kind(Usage, GemmOperand.Kind, "the operand"),
            of_kind(Layout, MatrixLayout, "the 1.x layout"),
        )
        self.ThreadBlockTile = tile
        """The tile."""
        self.kUsage = Usage
        """Which matrix it describes."""
        self.kLayout = Layout
        """That matrix's layout."""

    @property
    def kKstrided(self) -> bool:
        """Whether a step along K crosses the leading dimension, as in a column-major A or a row-major B."""
        _check_is_factor(self.kUsage)
        return (self.kUsage is GemmOperand.kA) != (self.kLayout is MatrixLayout.kRowMajor)

    @property
    def Shape(self) -> shape_algebra.Shape:
        """The factor's part of the tile, with its strided dimension as H and its contiguous one as W."""
        sides = self.ThreadBlockTile.kD, GetExtent(self.kUsage, self.ThreadBlockTile).kExtent
        return shape_algebra.Shape(1, *(sides if self.kKstrided else sides[::-1]))


def _check_is_factor(operand: GemmOperand.Kind) -> None:
    static_assert(
        operand in (GemmOperand.kA, GemmOperand.kB), "the operand must be kA or kB", kOperand=operand.name
    )

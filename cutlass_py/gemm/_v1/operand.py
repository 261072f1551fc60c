"""Which dimension of a 1.x tile belongs to which operand."""

from __future__ import annotations

from typing import Any

from ...core import shape_algebra
from ...core.instantiation import Instantiation, of_kind
from ...core.template import static_assert
from ...core.tile_enums import GemmOperand, MatrixLayout


class GetExtent(Instantiation[Any]):
    """Picks out of a ``Shape(K, N, M)`` the dimension that one factor has and the other lacks.

    It lets traits for A and for B share their formulas, whether the shape counts scalars, warps or lanes.
    """

    kExtent: int
    """The tile's `kW`, which is M, for A; its `kH`, which is N, for B."""

    _namespace = "gemm::"

    def __init__(self, kOperand: GemmOperand.Kind, Tile: shape_algebra.Shape) -> None:
        self._bind(
            of_kind(kOperand, GemmOperand.Kind, "kOperand"), of_kind(Tile, shape_algebra.Shape, "Tile")
        )
        _check_is_factor(kOperand)
        self._define(kExtent=Tile.kW if kOperand is GemmOperand.kA else Tile.kH)


class GemmMultiplicandTraits(Instantiation[Any]):
    """How one factor's part of a ``Shape(K, N, M)`` lies in memory.

    As in C++, the type can be named for C and D too, but then `kKstrided` and `Shape` are errors.
    """

    ThreadBlockTile: shape_algebra.Shape
    """The tile."""
    kUsage: GemmOperand.Kind
    """Which matrix it describes."""
    kLayout: MatrixLayout
    """That matrix's layout."""

    _namespace = "gemm::"

    def __init__(
        self, ThreadBlockTile: shape_algebra.Shape, Usage: GemmOperand.Kind, Layout: MatrixLayout
    ) -> None:
        tile = of_kind(ThreadBlockTile, shape_algebra.Shape, "ThreadBlockTile")
        self._bind(
            tile,
            of_kind(Usage, GemmOperand.Kind, "the operand"),
            of_kind(Layout, MatrixLayout, "the 1.x layout"),
        )
        self._define(ThreadBlockTile=tile, kUsage=Usage, kLayout=Layout)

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

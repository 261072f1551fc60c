"""Checks that an epilogue's parts take each accumulator to its own place in the output.

Parts of the right sizes compile in C++ whatever their order, and then scramble D. The package's own parts
list their coordinates in ``_places``. A user's need not, and are then taken on trust.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.template import static_assert
from ...core.threads import Values
from ...core.wmma import WmmaFragmentArray
from ._default_thread_maps import DefaultInterleavedThreadMapTensorOp
from ._thread_maps import InterleavedOutputTileThreadMap


def check_order(mma: Any, places: Values) -> None:
    """`places` has the row and column in the warp's tile that an epilogue takes each lane's registers for."""
    if (held := getattr(mma, "_places", None)) is not None:
        static_assert(
            np.array_equal(held, places),
            "the epilogue must be made for the order of the warp's accumulators; an interleaved one needs "
            "AccumulatorsInRowMajor, and the others need it off",
            **{"the warp's product": mma},
        )


def check_interleaved(kind: Any) -> None:
    """Iterations run down each group of columns, eight rows at a time."""
    mma, width, output = kind.WarpMmaOperator, kind.Layout.kInterleave, kind.OutputTileIterator
    if isinstance(getattr(output, "ThreadMap", None), InterleavedOutputTileThreadMap):
        sizes = output.Element, output.kElementsPerAccess, width
        wanted = DefaultInterleavedThreadMapTensorOp(kind.Shape, mma.Shape, 1, *sizes).Type
        static_assert(
            output.Layout == kind.Layout and output.ThreadMap._arguments[:2] == wanted._arguments[:2],
            f"the output iterator must be for {kind.Layout}, with the warps and accesses of {wanted}",
            OutputTileIterator=output,
        )
    if (registers := getattr(kind.AccumulatorFragmentIterator, "_registers", None)) is None:
        return
    lane, iteration, element = np.indices((WARP_SIZE, *registers.shape))
    group, step = np.divmod(iteration, max(mma.Shape.kM // 8, 1))
    places = np.empty((2, WARP_SIZE, registers.size), int)
    places[..., registers] = (
        8 * step + lane // 4,
        width * group + element // 2 * 8 + lane % 4 * 2 + element % 2,
    )
    check_order(mma, places)


def check_exchange(kind: Any) -> None:
    """Follow every accumulator of an `Epilogue` through shared memory to the output."""
    mma, fragments, tiles = kind.WarpMmaOperator, kind.AccumulatorFragmentIterator, kind.WarpTileIterator
    static_assert(
        fragments.AccumulatorTile == getattr(mma, "FragmentC", fragments.AccumulatorTile)
        and fragments.Fragment == tiles.Fragment,
        "the fragment iterator must take the warp's FragmentC, and give the tile iterator's Fragment",
        AccumulatorFragmentIterator=fragments,
    )
    pieces = _pieces(mma, fragments, tiles)
    loaded = getattr(kind.SharedLoadIterator, "_places", None)
    written = getattr(kind.OutputTileIterator, "_places", None)
    if pieces is None or loaded is None or written is None:
        return
    down, row = divmod(loaded[0], tiles.Shape.kRow)
    across, column = divmod(loaded[1], tiles.Shape.kColumn)
    corners = np.array([down * mma.Shape.kM, across * mma.Shape.kN])
    static_assert(
        ((down >= 0) & (down < kind.WarpCount.kM) & (across >= 0) & (across < kind.WarpCount.kN)).all()
        and np.array_equal(corners[:, None] + pieces[:, :, row, column], written),
        "each thread must write to the output the very elements that it loads from shared memory, so the two "
        "thread maps must be made for this warp's product and its iterators",
        OutputTileIterator=kind.OutputTileIterator,
        SharedLoadIterator=kind.SharedLoadIterator,
        WarpTileIterator=tiles,
    )


def _pieces(mma: Any, fragments: Any, tiles: Any) -> Values | None:
    """The row and column in the warp's tile of what it stores: ``(2, iterations, rows, columns)``."""
    if (registers := getattr(fragments, "_registers", None)) is None:
        return None
    shape = len(registers), tiles.Shape.kRow, tiles.Shape.kColumn
    if isinstance(tiles.Fragment, WmmaFragmentArray):
        iteration, row, column = np.indices(shape)
        return np.array([iteration * shape[1] + row, column])
    held, stored = getattr(mma, "_places", None), getattr(tiles, "_places", None)
    if held is None or stored is None:
        return None
    pieces, parts = np.empty((2, *shape), int), registers.shape[1] // stored.shape[-1]
    # A complex accumulator has two registers, and the real part comes first.
    pieces[:, :, stored[0], stored[1]] = held.take(registers[:, ::parts], -1, mode="wrap").swapaxes(1, 2)
    static_assert(
        (pieces[1] == np.arange(shape[2])).all() and (pieces[0] == pieces[0][..., :1]).all(),
        "the warp's iterators must be made for the order of its accumulators, and AccumulatorsInRowMajor is "
        "only for an interleaved output",
        **{"the warp's product": mma},
        AccumulatorFragmentIterator=fragments,
    )
    return pieces

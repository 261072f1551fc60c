"""What the tile iterators refuse."""

import numpy as np
import pytest

from cutlass_py import (
    AlignedArray,
    MatrixShape,
    float32,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    layout,
)
from cutlass_py.layout import ColumnMajor, PitchLinear, RowMajor
from cutlass_py.transform import PitchLinearStripminedThreadMap as Stripmined
from cutlass_py.transform.threadblock import (
    PredicatedTileAccessIterator,
    PredicatedTileIterator,
    PredicatedTileIterator2dThreadTile,
    RegularTileAccessIterator,
    RegularTileIterator,
    RegularTileIterator2dThreadTile,
)

from .tiles import BLOCKS, LINES, MAP, THREADS, Global, Rotated, Shared, counting, dealt

MATRIX, CONGRUOUS = MatrixShape(16, 8), layout.TensorOpMultiplicandCongruous(32, 32)
NARROW, LONG = Stripmined(LINES, 8, 1), Stripmined(LINES, 1, 1)


class Reversed(ColumnMajor):
    def __call__(self, coord):
        return super().__call__(coord) ^ 1


@pytest.mark.parametrize(
    ("template", "arguments", "rule"),
    [
        (PredicatedTileIterator, (LINES, float32, PitchLinear, 2, MAP), "AdvanceRank must be 0 or 1"),
        (PredicatedTileIterator, (LINES, float32, PitchLinear, 1, MAP, 8), "an access must divide"),
        (PredicatedTileIterator, (LINES, float32, PitchLinear, 1, LONG), "at most 64 accesses"),
        (PredicatedTileIterator, (LINES, int4b_t, PitchLinear, 1, NARROW), "whole number of bytes"),
        (PredicatedTileIterator, (LINES, float32, CONGRUOUS, 1, MAP), "Layout must be PitchLinear, RowMajor"),
        (PredicatedTileIterator, (MATRIX, float32, Rotated, 1, MAP), "Layout must be PitchLinear, RowMajor"),
        (PredicatedTileIterator, (MATRIX, float32, RowMajor, 1, MAP), r"thread 2 reaches \(8, 0\)"),
        (PredicatedTileIterator, (MATRIX, float32, layout.ColumnMajorInterleaved(3), 1, MAP), "whole groups"),
        (PredicatedTileIterator, (LINES, int8_t, PitchLinear, 1, BLOCKS), r"no thread has \(0, 1\)"),
        (PredicatedTileIterator, (LINES, int8_t, layout.TensorNHWC, 1, MAP), "rank 2"),
        (
            PredicatedTileAccessIterator,
            (LINES, float32, PitchLinear, 1, MAP, AlignedArray(half_t, 4)),
            "hold",
        ),
        (PredicatedTileIterator2dThreadTile, (LINES, half_t, PitchLinear, 1, BLOCKS, True), "int8_t"),
        (PredicatedTileIterator2dThreadTile, (LINES, int8_t, PitchLinear, 1, MAP, True), "of 4 x 4"),
        (RegularTileIterator, (LINES, half_t, CONGRUOUS, 1, MAP), "elements of Element's size"),
        (RegularTileIterator, (LINES, float32, CONGRUOUS, 1, NARROW), "whole vectors of Layout"),
        (RegularTileIterator, (LINES, float32, PitchLinear, 1, MAP, 12), "power of two"),
        (RegularTileIterator, (MATRIX, float32, Reversed, 1, MAP), "4 elements of each access next to"),
        (RegularTileAccessIterator, (MATRIX, float32, Reversed, 1, MAP), "4 elements of each access next to"),
        (RegularTileIterator, (MATRIX, float32, layout.ColumnMajorInterleaved(4), 1, MAP), "2dThreadTile"),
        (
            RegularTileIterator,
            (LINES, half_t, layout.VoltaTensorOpMultiplicandCrosswise(16, 32), 1, MAP),
            "KBl",
        ),
        (
            RegularTileIterator2dThreadTile,
            (MATRIX, int8_t, ColumnMajor, 1, BLOCKS),
            "or interleave the lines",
        ),
    ],
)
def test_invalid_template_arguments(template, arguments, rule):
    with pytest.raises(ValueError, match=rule):
        template(*arguments)


def test_arguments_of_the_wrong_kind():
    with pytest.raises(TypeError, match="must be a MatrixShape"):
        RegularTileIterator(LINES, float32, RowMajor, 1, MAP)
    with pytest.raises(TypeError, match="lacks kThreads"):
        RegularTileIterator(LINES, float32, PitchLinear, 1, LINES)
    with pytest.raises(TypeError, match="must have the layout PitchLinear"):
        Global.Params(RowMajor(16))
    with pytest.raises(TypeError, match="must hold int32_t"):
        Global(16, np.zeros(128, np.float32), (16, 8), THREADS)


def test_bad_input_is_refused_before_anything_is_written():
    tensor, frag = np.zeros((8, 16), np.int32), dealt(counting(8, 16))
    for error, reason, iterator, values in [
        (IndexError, "would reach element", Global(20, tensor, (16, 8), THREADS), frag),
        (IndexError, "would reach element", Shared((tensor, 16), THREADS).decrement(), frag),
        (ValueError, "misaligned", Global(14, tensor, (12, 8), THREADS), frag),
        (ValueError, "must have the shape", Shared((tensor, 16), THREADS), frag[0]),
        (TypeError, "must hold int32_t", Global(16, tensor, (16, 8), THREADS), frag.astype(float)),
        (ValueError, "is null", Global(16, None, (16, 8), THREADS), frag),
    ]:
        with pytest.raises(error, match=reason):
            iterator.store(values)
    assert not tensor.any()
    with pytest.raises(ValueError, match="thread_id must be from 0 to 7"):
        Global(16, tensor, (16, 8), 8)
    with pytest.raises(IndexError, match="makes 4 accesses"):
        Shared.TileAccessIterator((tensor, 16), 0).set_iteration_index(4)
    with pytest.raises(ValueError, match="interleave must be the 4 lines"):
        RegularTileIterator2dThreadTile(LINES, int32_t, PitchLinear, 1, BLOCKS)((tensor, 16), 0, 2)
    chosen_late = PredicatedTileIterator(MATRIX, int32_t, layout.ContiguousMatrix, 1, MAP)
    with pytest.raises(ValueError, match="does not lie in memory as"):
        chosen_late.Params(layout.ContiguousMatrix(16, layout.Matrix.kRowMajor))

"""`explain` on layouts, thread maps, iterators and warp instructions, against what is worked out here."""

from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from conformance.harness import load
from cutlass_py import MatrixShape, arch, float32, gemm, half_t, int4b_t, layout, transform
from cutlass_py.cli import app
from cutlass_py.core.layouts import Layout
from cutlass_py.explain import explain
from cutlass_py.layout import PitchLinearShape
from cutlass_py.transform.threadblock import PredicatedTileIterator, RegularTileIterator

LANES = np.arange(32)[:, None]


def has_a_picture(entity):
    is_class = entity.sample_code and entity.parent is None and entity.tier == "parts"
    return is_class and (
        "Iterator" in entity.name
        or "ThreadMap" in entity.name
        or issubclass(getattr(entity.sample(), "_object", object), Layout)
    )


@pytest.mark.parametrize("entity", [*filter(has_a_picture, load().entities.values())], ids=str)
def test_every_layout_map_and_iterator_has_a_picture(entity):
    is_identity = entity.name == "IdentityTensorLayout"
    result = explain(entity.sample_object() if is_identity else entity.sample())
    assert len(ElementTree.fromstring(result.svg()).findall("{*}rect")) > 0
    assert str(result).count("\n") > 0


def test_a_layout_shows_its_offsets():
    assert np.array_equal(explain(layout.ColumnMajor, extent=(3, 5)).offsets, np.arange(15).reshape(5, 3).T)
    assert np.array_equal(explain(layout.RowMajor(9)).offsets, np.arange(72).reshape(8, 9)[:, :8])
    nchw = np.arange(120).reshape(2, 5, 3, 4).transpose(0, 2, 3, 1)
    assert np.array_equal(explain(layout.TensorNCHW, extent=(2, 3, 4, 5)).offsets, nchw)


def test_a_thread_map_deals_accesses_in_turn():
    result = explain(transform.PitchLinearStripminedThreadMap(PitchLinearShape(8, 4), 8, 2))
    expected = np.indices((4, 8)).reshape(2, 2, 8, 2).transpose(2, 1, 3, 0).reshape(8, 4, 2)
    assert np.array_equal(result.thread_map, expected)
    assert str(result).splitlines()[-4:] == [" 0 1 2 3", " 4 5 6 7"] * 2


@pytest.mark.parametrize(
    ("Map", "sectors"),
    [
        (transform.PitchLinearStripminedThreadMap, 32 * 4),
        # Each lane has a line to itself, and so a sector.
        (transform.PitchLinearTilePolicyStripminedThreadStrided, 32 * 32),
    ],
)
def test_sectors_show_whether_a_map_coalesces(Map, sectors):
    shape = PitchLinearShape(32, 32)
    result = explain(PredicatedTileIterator(shape, float32, layout.PitchLinear, 1, Map(shape, 32)))
    assert (result.instructions, result.sectors, result.least_sectors) == (32, sectors, 32 * 4)


def test_a_transposing_store_conflicts_until_it_is_skewed():
    rows = transform.PitchLinearStripminedThreadMap(PitchLinearShape(8, 128), 256)
    columns = transform.TransposePitchLinearThreadMapSimt(rows)
    Iterator = RegularTileIterator(MatrixShape(128, 8), float32, layout.ColumnMajor, 1, columns)
    # A warp stores 4 neighbours in each of 8 columns, which all start on one bank.
    [store] = explain(Iterator).accesses
    assert (store.instructions, store.wavefronts, store.conflicts) == (32, 32 * 8, 32 * 7)
    assert (explain(Iterator).least_skew, explain(Iterator, skew=4).conflicts) == (4, 0)


@pytest.mark.parametrize(("element", "k"), [(half_t, 8), (int4b_t, 32)])
@pytest.mark.parametrize("rows", [8, 16, 64])
def test_ldmatrix_deals_rows_to_quads_without_a_conflict(element, k, rows):
    Swizzled = layout.RowMajorTensorOpMultiplicandCrosswise(element.bits, 4 * k)
    arguments = MatrixShape(rows, 4 * k), gemm.Operand.kA, element, Swizzled, MatrixShape(8, k), 1, 32
    result = explain(gemm.warp.MmaTensorOpMultiplicandTileIterator(*arguments))
    matrix, along = np.divmod(np.arange(rows * k // 32), k // 4)
    assert np.array_equal(result.thread_map[..., 0], 8 * matrix + LANES // 4)
    assert np.array_equal(result.thread_map[..., 1], LANES % 4 * k // 4 + along)
    # One wavefront for each 8x8 matrix, however many lanes give no address.
    assert (result.accesses[0].wavefronts, result.conflicts) == (rows // 8, 0)


def test_an_instruction_shows_its_lanes():
    factors = half_t, layout.RowMajor, half_t, layout.ColumnMajor
    Mma = arch.Mma(gemm.GemmShape(16, 8, 8), 32, *factors, float32, layout.RowMajor, arch.OpMultiplyAdd)
    # Lane 5 is thread 1 of group 1, in the PTX manual's words.
    held = {name: places[5].tolist() for name, places in explain(Mma).thread_maps.items()}
    assert held["A"] == held["C"] == [[1, 2], [1, 3], [9, 2], [9, 3]]
    assert held["B"] == [[2, 1], [3, 1]]
    assert explain(arch.ldsm).thread_maps["ColumnMajor"][5, :4].tolist() == [[2, 1], [3, 1], [2, 9], [3, 9]]


def test_options_that_do_not_apply_are_refused():
    shape = PitchLinearShape(64, 8)
    Map = transform.PitchLinearWarpRakedThreadMap(shape, 32, PitchLinearShape(8, 4), 8)
    Swizzled = RegularTileIterator(shape, half_t, layout.TensorOpMultiplicandCongruous(16, 64), 1, Map)
    with pytest.raises(ValueError, match="swizzled layout takes no skew"):
        explain(Swizzled, skew=8)
    with pytest.raises(TypeError, match="extent applies to a layout"):
        explain(Map, extent=(8, 8))
    with pytest.raises(ValueError, match="explain's limit"):
        explain(layout.RowMajor, extent=(10**5, 10**5))


def test_the_command_line_reaches_a_member_of_a_type():
    operator = "device::Gemm<float, RowMajor, float, RowMajor, float, RowMajor>"
    result = CliRunner().invoke(app, ["explain", f"{operator}::GemmKernel::Mma::IteratorA"])
    assert result.exit_code == 0, result.output
    assert "PredicatedTileIterator: 256 threads move 4 bytes at a time." in result.output

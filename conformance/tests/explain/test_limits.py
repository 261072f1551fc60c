"""A tile far beyond any GPU's is refused before its threads are walked."""

import pytest
from typer.testing import CliRunner

from cutlass_py.cli import app
from cutlass_py.cli._types import parse_type
from cutlass_py.explain import explain

HUGE = 2**20
TILE = "float, Shape<8, {0}, {0}>, Shape<1, 4, 2>, Shape<1, 4, 8>"
EPILOGUE = (
    "GemmEpilogue<SimplifiedGemmEpilogueTraits<"
    "SgemmConfig<Shape<8, {0}, {0}>, Shape<8, {1}, {1}>>, LinearScaling<float>>>"
)
FRAGMENTS = "GemmShape<16, 16, 16>, WmmaAccumulator<GemmShape<16, 16, 16>, float>, RowMajor"
OPERATOR = "GemmBatched<half_t, RowMajor, half_t, ColumnMajor, half_t, RowMajor, float, OpClassTensorOp, Sm80"


@pytest.mark.parametrize(
    ("text", "skew"),
    [
        (f"GemmSharedLoadTileATraits<{TILE.format(HUGE)}, Shape<1, 1, 1>, 2, 4, 4>", None),
        (f"GemmSharedLoadTileBTraits<{TILE.format(HUGE)}, Shape<1, 1, 1>, 2, 4, 4>", None),
        (f"GemmSharedStoreTileDTraits<{TILE.format(HUGE)}, 4, 0>", None),
        (f"GemmSharedLoadTileDTraits<{TILE.format(HUGE)}, 16, 1, 16>", None),
        (f"GemmSharedStoreTileDTraits<{TILE.format(HUGE)}, 4, 0>".replace("1, 4, 2", "1, 512, 512"), None),
        (EPILOGUE.format(8192, 512), None),
        (f"TileIteratorWmmaTensorOp<GemmShape<{HUGE}, {HUGE}, 32>, {FRAGMENTS}>", None),
        (EPILOGUE.format(128, 8), 2**62),
    ],
)
def test_a_huge_tile_is_refused(text, skew):
    with pytest.raises(ValueError, match=r"threads.* limit is 16,384|scalars.* limit is 1,048,576"):
        explain(parse_type(text), skew=skew)


def test_a_tile_of_a_whole_register_file_is_explained():
    assert explain(parse_type(EPILOGUE.format(256, 8))).thread_map.shape == (1024, 64, 2)


def test_a_huge_operator_has_text_but_no_figure(tmp_path):
    command = ["explain", f"{OPERATOR}, GemmShape<{HUGE}, {HUGE}, 32>, GemmShape<64, 64, 32>>"]
    assert "does not run" in CliRunner().invoke(app, command).stdout
    result = CliRunner().invoke(app, [*command, f"--svg={tmp_path / 'x.svg'}"], env={"COLUMNS": "400"})
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, []) and "50,000 shapes" in result.stderr

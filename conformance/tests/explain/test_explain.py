"""`explain`, against Nsight Compute's counters and against thread maps that real CUTLASS printed."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

import cutlass_py as cutlass
from conformance.harness import golden
from conformance.recordings.shared_memory import COUNTS
from conformance.support.libraries import on_each_device
from cutlass_py import arch, gemm, layout
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.cli import app
from cutlass_py.cli._types import parse_type
from cutlass_py.explain import Access, _explain, explain

RECORDED = json.loads(COUNTS.read_text())["rows"]
PATTERNS = [row for row in RECORDED if row["function"] == "pattern"]
CLASSES = [row for row in RECORDED if row["function"] != "pattern"]

STORE = "GemmSharedStoreTileDTraits<float, Shape<8, 128, 128>, Shape<1, 4, 2>, Shape<1, 4, 8>, 4, 0>"
OPERATOR = (
    "GemmBatched<half_t, RowMajor, half_t, ColumnMajor, half_t, RowMajor, float, OpClassTensorOp, Sm90>"
)


def assert_counted(access, row):
    counts = {name: getattr(access, name) for name in ("instructions", "wavefronts", "conflicts")}
    assert counts == {name: row[f"{access.kind}_{name}"] for name in counts}


@pytest.mark.parametrize("kind", ["load", "store"])
@pytest.mark.parametrize("row", PATTERNS, ids=lambda row: row["type"])
def test_rules_give_the_hardwares_counts(row, kind):
    assert_counted(Access(kind, row["argument"], np.array([row["indices"]]) * row["argument"]), row)


@pytest.mark.parametrize("row", CLASSES, ids=lambda row: row["function"])
def test_classes_give_the_counts_of_their_cuda_structs(row):
    subject = parse_type(row["type"])
    explanation = explain(subject, skew=row["argument"] - 64 if row["function"] == "wmma" else None)
    assert {access.kind for access in explanation.accesses} == {
        kind for kind in ("load", "store") if row[f"{kind}_instructions"]
    }
    for access in explanation.accesses:
        assert_counted(access, row)


def test_recording_has_classes_with_and_without_conflicts():
    conflicting = [row for row in CLASSES if row["load_conflicts"] or row["store_conflicts"]]
    assert 6 <= len(conflicting) <= len(CLASSES) - 6


@pytest.mark.parametrize("row", CLASSES, ids=lambda row: row["function"])
def test_least_skew_is_the_least(row):
    subject = parse_type(row["type"])

    def is_free(skew):
        try:
            return explain(subject, skew=skew).conflicts == 0
        except ValueError:
            return False

    assert explain(subject).least_skew == next(filter(is_free, range(65)), None)


def test_trying_a_skew_is_like_instantiating_with_it():
    tried, built = explain(parse_type(STORE), skew=16), explain(parse_type(STORE.replace("4, 0>", "4, 16>")))
    np.testing.assert_array_equal(tried.accesses[0].addresses, built.accesses[0].addresses)
    assert (explain(parse_type(STORE)).least_skew, tried.conflicts) == (16, 0)


@pytest.mark.parametrize("case", golden("gemm_epilogue")["cases"], ids=lambda case: case["name"])
def test_epilogues_thread_map_is_cutlasss(case):
    shapes = ", ".join(
        "Shape<{}, {}, {}>".format(*case["config"][x]) for x in ("OutputTile", "AccumulatorsPerThread")
    )
    config = f"{case['name'][0].upper()}gemmConfig<{shapes}>"
    subject = parse_type(
        f"GemmEpilogue<SimplifiedGemmEpilogueTraits<{config}, LinearScaling<{case['Scalar']}>>>"
    )
    expected = [np.add.outer(case["map"][f"thread_{x}"], case["map"][f"acc_{x}"]) for x in ("row", "col")]
    np.testing.assert_array_equal(explain(subject).thread_map, np.stack(expected, axis=-1))


@pytest.mark.parametrize("row", [row for row in CLASSES if "TileD" in row["type"] or "Wmma" in row["type"]])
def test_thread_map_covers_the_tile_once(row):
    places = explain(parse_type(row["type"])).thread_map.reshape(-1, 2)
    assert len(np.unique(places, axis=0)) == len(places) == np.prod(places.max(axis=0) + 1)


def plan(library, batch, m, n, k, dtype="float16"):
    a, b = (library.array(np.zeros(shape, dtype)) for shape in [(batch, m, k), (batch, k, n)])
    return cutlass.MatmulPlan(a, b)


@on_each_device
def test_plan_tells_its_kernel_and_why(library):
    subject = plan(library, 3, 1000, 2048, 512)
    explanation = explain(subject, compute_capability=90)
    (m, n, k), (best, *others) = explanation.tile, explanation.candidates
    assert best[0] == explanation.kernel and all(best[1] <= time for _, time in others)
    assert f"wgmma_f16_f16_f32_f16_{m}x{n}x{k}_{explanation.stages}" in explanation.kernel
    assert explanation.waves == 3 * np.ceil(1000 / m) * np.ceil(2048 / n) / 132
    assert explanation.stages * 2 * k * (m + n) <= explanation.shared_bytes <= 227 * 1024
    assert "wgmma" not in explain(subject, compute_capability=80).kernel
    if library.on_gpu:
        assert explain(subject).kernel == subject.description.name


def test_reasons_name_what_else_is_launched():
    a = np.zeros((128, 65536), np.float16)
    assert "K is split" in str(explain(cutlass.MatmulPlan(a, a.T)))
    assert "nothing to multiply" in str(explain(cutlass.MatmulPlan(a[:0], a.T)))


def test_operator_has_waves_once_it_has_sizes():
    Gemm = parse_type(OPERATOR)
    explanation = explain(Gemm)
    assert (explanation.tile, explanation.stages, explanation.waves) == ((128, 256, 64), Gemm.kStages, None)
    assert "does not run" in str(explain(Gemm, compute_capability=80))

    a, d = np.zeros((2, 512, 512), np.float16)
    operator = Gemm()
    operator.initialize(((512, 512, 512), (a, 512), 0, (a, 512), 0, (d, 512), 0, (d, 512), 0, (1, 0), 1))
    assert explain(operator).waves == 8 / 132


@pytest.mark.parametrize(
    "text", [OPERATOR, STORE, *(row["type"] for row in CLASSES[::5])], ids=lambda x: x[:26]
)
def test_figure_can_be_inlined_in_any_page(text):
    explanation = explain(parse_type(text))
    root = ElementTree.fromstring(explanation._repr_svg_())
    left, top, width, height = map(float, root.get("viewBox").split())
    assert root.get("fill") == "currentColor"
    for element in root:
        assert element.tag.partition("}")[2] in ("text", "rect") and "id" not in element.attrib
        x, y, across, down = (float(element.get(name, 0)) for name in ("x", "y", "width", "height"))
        assert left <= x <= x + across <= left + width and top <= y <= y + down <= top + height


@pytest.mark.parametrize(
    ("shape", "accumulator", "opcode", "threads", "held"),
    [  # From the fragment sizes in the PTX manual.
        ((1, 1, 1), "kF32", "kSimt", 1, 1),
        ((8, 8, 4), "kF32", "kTensorOp", 8, 8),
        ((8, 8, 4), "kF64", "kTensorOp", 32, 2),
        ((16, 8, 16), "kF32", "kTensorOp", 32, 4),
        ((64, 256, 16), "kF32", "kTensorOp", 128, 128),
    ],
)
def test_instruction_tells_its_threads(shape, accumulator, opcode, threads, held):
    types = cutlass.library.NumericTypeID[accumulator], cutlass.library.OpcodeClassID[opcode]
    explanation = explain(cutlass.library.MathInstructionDescription(shape, *types))
    assert explanation.threads == threads
    assert f"holds {held} accumulator" in " ".join(ElementTree.fromstring(explanation.svg()).itertext())


def test_text_is_escaped(monkeypatch):
    name = '<script>"&'
    monkeypatch.setattr(_explain, "H100", H100._replace(name=name))
    svg = explain(parse_type(OPERATOR)).svg()
    assert "<script" not in svg
    assert name in "".join(ElementTree.fromstring(svg).itertext())


@pytest.mark.parametrize(
    ("subject", "options", "error", "words"),
    [
        ("Shape<1, 2>", {}, TypeError, "Shape"),
        ("GemmEpilogue", {}, TypeError, "the class GemmEpilogue"),
        (STORE, {"skew": 2}, ValueError, "multiple of 4.* 2"),
        (STORE, {"skew": -4}, ValueError, "negative"),
        (STORE, {"skew": 1.5}, TypeError, "skew"),
        (STORE, {"compute_capability": 90}, TypeError, "compute_capability"),
        (OPERATOR, {"skew": 4}, TypeError, "skew"),
        (OPERATOR, {"compute_capability": 61}, ValueError, "61.*75"),
    ],
)
def test_bad_input(subject, options, error, words):
    with pytest.raises(error, match=words):
        explain(parse_type(subject), **options)


def run(*arguments):
    return CliRunner().invoke(app, ["explain", *arguments], catch_exceptions=False, env={"COLUMNS": "400"})


def test_command_reads_cpp_and_python():
    expected = gemm.device.GemmBatched(
        *(cutlass.half_t, layout.RowMajor) * 3, cutlass.float32, arch.OpClassTensorOp, ArchTag=arch.Sm90
    )
    for text in [
        "cutlass::gemm::device::GemmBatched<cutlass::half_t const, cutlass::layout::RowMajor, half,\n"
        "  RowMajor, half_t, layout::RowMajor, float, arch::OpClassTensorOp, arch::Sm90>",
        "device.GemmBatched(half_t, RowMajor, half_t, RowMajor, half_t, RowMajor, float32, "
        "OpClassTensorOp, ArchTag=Sm90)",
    ]:
        assert run(text).stdout == f"{explain(expected)}\n"


def test_command_writes_the_figure(tmp_path):
    assert "A skew of 16" in run(STORE, "--skew=4", f"--svg={tmp_path / 'x.svg'}").stdout
    assert (tmp_path / "x.svg").read_text() == explain(parse_type(STORE), skew=4).svg()


def test_command_explains_a_problem_without_allocating_it():
    result = run("--m=500000", "--n=500000", "--k=4096", "--A=bf16:row", "--C=*:row")
    assert "cutlass_py_wgmma_bf16_bf16_f32_bf16" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["GemmEpilog<float>"], "is it GemmEpilogue"),
        (["Shape<1, 2"], "not a type"),
        (["print(1)"], "not a known name"),
        (["matmul(1, 2)"], "instantiated template"),
        ([STORE.replace("4, 0>", "4, 0, 9, 9>")], "argument"),
        ([STORE, "--m=8"], "not both"),
        (["--A=f16,f32"], "one problem"),
        (["--A=f16", "--B=f32"], "one type"),
        ([STORE, "--svg=no/such/folder/x.svg"], "x.svg"),
    ],
)
def test_command_refuses(arguments, words):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr

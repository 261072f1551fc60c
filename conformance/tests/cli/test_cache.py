"""``cutlass-py cache``. It compiles for real, which needs no GPU."""

import pytest
from typer.testing import CliRunner

from conformance.support.problems import packed_problem
from conformance.support.processes import output, start
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.cli import _cache, app

pytest.importorskip("cuda.bindings.nvrtc")

LAYER = "--m=96,200", "--n=264", "--k=72", "--A=f16", "--B=f16:column", "--bias=f16", "--activation=relu"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTLASS_PY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cache(*arguments, status=0):
    result = CliRunner().invoke(app, ["cache", *arguments])
    assert result.exit_code == status, result.output
    return " ".join(result.output.replace("│", " ").split())


def test_build_list_and_clear(folder):
    assert cache("list").startswith("0 kernels")
    problem = "--m=4", "--n=4", "--k=4", "--batch_count=100000,200000", "--A=f32", "--cc=80"
    assert "2 problems take 1 kernels on NVIDIA A100 (sm_80); compiled 1 " in cache("build", *problem)
    assert "compiled 0 " in cache("build", *problem)

    (kernel,) = folder.iterdir()
    (folder / "bad.kernel").write_text("?")
    listing = cache("list")
    assert f"{kernel.stem[:12]} sm_80 " in listing and " small" in listing and "bad damaged" in listing

    for name in ("tuning.json", "notes.txt"):
        (folder / name).write_text("{}")
    assert "Deleted 2 kernels" in cache("clear")
    assert {path.name for path in folder.iterdir()} == {"tuning.json", "notes.txt"}
    cache("clear", "--tuning")
    assert {path.name for path in folder.iterdir()} == {"notes.txt"}


def test_a_layer_at_every_number_of_rows(folder, monkeypatch):
    monkeypatch.setattr(compiler, "_compile", lambda source: b"cubin")
    cache("build", "--m=1:8192", "--n=3072", "--k=1024", "--A=bf16", "--B=bf16:column", "--cc=90")
    built = {path.stem for path in folder.iterdir()}
    assert len(built) <= 24
    for m in 1, *range(2, 8193, 45):
        problem = packed_problem(1, m, 3072, 1024)
        for _, kernel in Route(problem, selection.choose(problem, H100)).kernels(H100):
            assert compiler.cache_key(kernel.source) in built, m


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "no GPU here"),
        (["--cc=70"], "70 is not one of 75"),
        (["--cc=90", "--activation=relu,swish"], "swish"),
        (["--cc=90", "--bias=f17"], "f17"),
        (["--cc=90", "--A=f16", "--B=f32"], "one type"),
        (["--cc=90", "--batch_count=1:999", "--m=1:999"], "998,001 problems"),
    ],
)
def test_a_bad_flag_builds_nothing(folder, monkeypatch, flags, words):
    monkeypatch.setattr(_cache, "driver_version", lambda: None)
    assert words in cache("build", "--m=8", "--n=8", "--k=8", *flags, status=2)
    assert not folder.exists()


def test_a_cache_that_cannot_be_written_is_a_failure(folder):
    folder.write_text("a file where the folder should be")
    assert "not kept" in cache("build", "--m=2", "--n=2", "--k=2", "--batch_count=99999", "--cc=90", status=1)


@pytest.mark.gpu
def test_a_prebuilt_cache_serves_a_new_process(folder):
    from cutlass_py.backends.cuda.common import gpu
    from cutlass_py.backends.cuda.runtime import driver

    # On the card that `--cc` stands for, build as an image would: with no GPU in sight.
    card = driver.gpu(0)
    is_typical = card.name == getattr(gpu.TYPICAL_GPUS.get(card.capability), "name", None)
    flags = [f"--cc={card.capability}"] * is_typical
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if is_typical else {}
    output(start("from cutlass_py.cli import main; main()", "cache", "build", *LAYER, *flags, **hidden))
    script = """
        import cupy, numpy, cutlass_py
        from cutlass_py.backends.cuda.runtime import compiler

        compiler._compile = None
        for shape in (96, 72), (2, 100, 72):
            x, w, bias = (cupy.asarray(numpy.ones(each, "float16")) for each in (shape, (264, 72), 264))
            print(*numpy.unique(cutlass_py.matmul(x, w.T, bias=bias, activation="relu").get()))
    """
    assert output(start(script)).split() == ["73.0", "73.0"]

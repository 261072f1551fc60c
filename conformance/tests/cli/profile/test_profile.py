"""``cutlass-py profile``."""

import functools
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.profiler import (
    SGEMM,
    SMALL,
    arrays,
    column,
    names,
    on_either_device,
    rows,
    run,
    saved,
)
from cutlass_py.cli import _devices
from cutlass_py.cli._profile import measure, options, plot

# What runs.


def test_no_flag_means_a_batch_of_eight():
    [row] = rows("--mode=dry_run")
    assert column([row], "m", "n", "k", "batch_count", "A", "D") == ["1024 1024 1024 8 f16:column f16:column"]


@on_either_device
def test_work_is_counted_as_cutlass_counts_it(device):
    [row] = rows(f"{SMALL} --device={device} --batch_count=3 --C=f32 --beta=1")
    assert (row["Disposition"], row["Status"]) == ("passed", "success")
    assert int(row["Flops"]) == 3 * 2 * (48 * 32 * 64 + 48 * 32)
    assert int(row["Bytes"]) == 3 * (2 * 48 * 64 + 2 * 64 * 32 + 2 * 4 * 48 * 32)
    seconds = float(row["Runtime"]) / 1e3
    assert float(row["GFLOPs"]) == pytest.approx(int(row["Flops"]) / seconds / 1e9, rel=1e-4)
    assert float(row["GB/s"]) == pytest.approx(int(row["Bytes"]) / seconds / 2**30, rel=1e-4)


def test_every_combination_of_lists_and_ranges_runs():
    table = rows("--operation=Gemm --m=8:24:8 --problem-size::n 3,5:6 --k=7 --epilogue::beta=0,2.5")
    expected = [f"{m} {n} 7 1 {beta} passed" for m in (8, 16, 24) for n in (3, 5, 6) for beta in (0, 2.5)]
    assert column(table, "m", "n", "k", "batch_count", "beta", "Disposition") == expected
    assert column(table, "Problem") == list(map(str, range(1, 19)))


@on_either_device
@pytest.mark.parametrize(
    ("flags", "tensors", "cublas"),
    [
        ("--A=bf16:row --C=f32:t", "bf16:row bf16:column f32:row f32:row", True),
        ("--A=*:t --B=f64:n", "f64:row f64:column f64:column f64:column", True),
        ("--A=tf32 --B=*:row", "tf32:column tf32:row f32:column f32:column", True),
        ("--A=cf32 --alpha=1+i2", "cf32:column cf32:column cf32:column cf32:column", True),
        ("--A=s8:row", "s8:row s8:column s32:column s32:column", True),
        ("--A=s8:row --B=u8 --D=s8", "s8:row u8:column s8:column s8:column", False),
        ("--A=fe4m3:row --B=fe5m2", "fe4m3:row fe5m2:column bf16:column bf16:column", False),
        ("--C=f32:row --D=f16", "f16:column f16:column f32:row f16:row", False),
    ],
)
def test_matmuls_types_and_layouts(device, flags, tensors, cublas):
    table = rows(f"{SMALL} --device={device} --batch_count=1,3 --alpha=2 --beta=-1 {flags}")
    assert column(table, *"ABCD", "Disposition") == [f"{tensors} passed"] * 2
    assert column(saved(provider="cuBLAS"), "Disposition") == ["passed"] * 2 * (cublas and device != "cpu")


@on_either_device
@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        (f"--kernels={SGEMM}", "gemm"),
        (f"--kernels={SGEMM} --split-k-slices=2 --split_k_mode=serial", "gemm"),
        (f"--kernels={SGEMM} --batch_count=3", "batched"),
        (f"--kernels={SGEMM} --batch_count=3 --Gemm_kind=array", "array"),
        ("--kernels=simt_cgemm --A=*:n --B=*:t --C=*:n --alpha=1-2j", "gemm"),
        ("--gemm_kind=planar_complex --A=f32:n --B=*:t --C=*:n --alpha=2i", "planar_complex"),
        ("--kernels=planar --batch_count=2 --A=f32:n --B=*:t --C=*:n", "planar_complex_batched"),
        ("--accum=f16 --A=*:t --B=*:n --C=*:n --cta_m=128 --cta_n=128", "gemm"),
        ("--A=s4 --C=s32:n --m=64 --n=64", "gemm"),
        ("--A=b1 --C=s32:n --m=128 --n=128 --k=256", "gemm"),
        ("--A=fe4m3 --B=fe4m3 --C=bf16:n --cta_m=128 --cta_n=128", "gemm"),
    ],
)
def test_the_librarys_kernels_of_every_kind(device, flags, kind):
    table = rows(f"{SMALL} --device={device} --beta=2 {flags}")
    assert set(column(table, "gemm_kind", "Disposition")) == {f"{kind} passed"}
    assert set(column(saved(provider="cuBLAS"), "Disposition")) <= {"passed"}


@pytest.mark.gpu
def test_with_no_filter_the_kernel_is_matmuls():
    import cupy

    [row] = rows("--m=200 --n=512 --k=4096 --A=f16:row --B=f16:row --C=f16:row")
    a, b = cupy.empty((200, 4096), "f2"), cupy.empty((4096, 512), "f2")
    assert row["Operation"] == cutlass.MatmulPlan(a, b).description.name


@pytest.mark.gpu
@pytest.mark.parametrize(
    "flags",
    [
        "--use-cuda-graphs=false",
        "--profiling-iterations=600",
        "--verification-providers=host",
        "--epsilon=0.01 --nonzero-floor=1",
        "--dist=sequential,start:0,delta:0.00001",
    ],
)
def test_ways_to_time_and_check_on_a_gpu(flags):
    [row] = rows(f"--m=512 --n=512 --k=512 {flags}")
    assert row["Disposition"] == "passed" and float(row["Runtime"]) > 0


@pytest.mark.gpu
def test_split_k_and_raster_order_reach_matmuls_kernel():
    table = rows("--m=512 --n=512 --k=4096 --split_k_slices=1,4 --raster_order=M,N --providers=cutlass")
    expected = [f"{slices} along_{axis} passed" for slices in (1, 4) for axis in "mn"]
    assert column(table, "split_k_slices", "raster_order", "Disposition") == expected
    assert ["splitk4" in row["Operation"] for row in table] == [False, False, True, True]


@on_either_device
def test_a_search_names_the_fastest_and_sorts(device):
    flags = "--kernels=simt_sgemm*_nn_" if device == "cpu" else ""
    result = run(
        f"{SMALL} {flags} --enable-best-kernel-for-fixed-shape --sort-results-flops-per-sec --output=out"
    )
    table = saved()
    assert len(table) > 1 and set(column(table, "Disposition")) == {"passed"}, result.output
    # A GPU's timer is coarse, so two kernels may tie.
    best = max(float(row["GFLOPs"]) for row in table)
    [named] = re.findall(r"Fastest for problem 1: (\S+),", result.stdout)
    assert named in [row["Operation"] for row in table if float(row["GFLOPs"]) == best]
    summary = result.stdout.splitlines()[-len(table) :]
    speeds = [float(re.findall(r"[\d,]+\.\d ", line)[0].replace(",", "")) for line in summary]
    assert speeds == sorted(speeds, reverse=True)


@pytest.mark.parametrize(
    "line",
    [  # The forms that CUTLASS's own manual shows.
        "--operation=Gemm --m=1024 --n=1024 --k=128",
        "--operation=Gemm --m=1024:1536:256 --k=128:512:128 --beta=0,1,2.5",
        "--operation=Gemm --accumulator-type=f16,f32",
        "--operation=Gemm --A=f16:column --B=*:row",
        "--operation=Gemm --dist=uniform,min:0,max:3",
        "--operation=Gemm --m=2048 --n=2048 --k=2048 --raster_order=M --swizzle_size=2",
        "--operation=Gemm --cta_m=256 --cta_n=128 --cta_k=32 --save-workspace=incorrect",
        "--m=8,16384 --beta=0,1,2 --profiling-iterations=1 --providers=cutlass --output=functional-test.csv",
        "--kernels=*gemm* --enable-kernel-performance-search --sort-results-flops-per-sec",
        "--kernels='s1688*nt, s884*tn*align8'",
        "--kernels=sgemm --m=3456 --n=4096 --k=4096",
        "--op_class=tensorop --m=3456 --n=4096 --k=8192",
        "--kernels=cutlass_simt_sgemm_128x128_nn --m=3456 --n=4096 --k=8:4096:8 "
        "--tags=cutlass:2.2,date:2020-06-08",
        "--m=3456 --n=4096 --k=8192 --A=f16:column --B=f16:column --C=f32:column --alpha=1 --beta=0 "
        "--split_k_slices=1 --batch_count=1 --op_class=tensorop --accum=f32 --cta_m=256 --cta_n=128 "
        "--cta_k=32 --stages=3 --warps_m=4 --warps_n=2 --warps_k=1 --inst_m=16 --inst_n=8 --inst_k=16 "
        "--min_cc=80 --max_cc=1024",
    ],
)
def test_cutlasss_command_lines_find_kernels(line):
    assert set(column(rows(f"{line} --mode=dry_run --verbose=false"), "Disposition", "Runtime")) == {
        "not_run "
    }


@pytest.mark.parametrize(
    "flags", ["--A=cf64:row --alpha=-1-2i --beta=0.5", f"--kernels={SGEMM} --batch_count=2"]
)
def test_the_arguments_line_runs_the_result_again(flags):
    [line] = re.findall(r"Arguments: (.*)", run(f"{SMALL} {flags} --output=first").stdout)
    [first], [second] = saved("first"), rows(f"{line} --profiling-enabled=false")
    assert second == first | {"Runtime": "", "GB/s": "", "GFLOPs": ""}


def test_filters_agree_with_the_manifest():
    manifest = cutlass.library.Manifest()
    manifest.initialize()
    tiles = {each.name: each.tile_description for each in (operation.description() for operation in manifest)}
    assert names("") == list(tiles)
    assert names("--kernels=dgemm,s1688*nt --ignore-kernels=batched") == [
        name for name in tiles if re.search("dgemm|s1688.*nt", name) and "batched" not in name
    ]
    assert names("--threadblock-shape::m=64,256 --stages=3:4 --max_cc=89") == [
        name
        for name, tile in tiles.items()
        if tile.threadblock_shape.m() in (64, 256)
        and tile.threadblock_stages in (3, 4)
        and tile.minimum_compute_capability < 90
    ]
    assert names("--kernels=cutlass_simt_sgemm_128x128_nn --gemm_kind=gemm --C=*:n --cta_k=8") == [SGEMM]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_kernels_file_reads_alike_however_it_was_saved(encoding):
    Path("list.txt").write_bytes(f"{SGEMM}\r\n\r\n  dgemm*tn \r\n\n".encode(encoding))
    assert (
        names("--kernels-file=list.txt --kernels=zgemm") == names(f"--kernels={SGEMM},dgemm*tn,zgemm") != []
    )


def test_a_comment_in_a_kernels_file_selects_nothing():
    Path("list.txt").write_text(f"# Too slow: dgemm, zgemm\n{SGEMM}  # The default\n")
    assert names("--kernels-file=list.txt") == names(f"--kernels={SGEMM}") != []


@pytest.mark.parametrize("flags", ["--mode=enumerate", f"{SMALL} --mode=dry_run"])
def test_a_misspelt_pattern_among_good_ones_is_named(flags):
    assert run(f"{flags} --kernels={SGEMM}").stderr == ""
    result = run(f"{flags} --kernels={SGEMM},dgmem")
    assert (result.exit_code, result.stderr) == (0, "No kernel's name matches dgmem.\n")


@pytest.mark.parametrize(
    ("flags", "calls"),
    [
        ("--mode=trace", 1),
        ("--mode=dry", 0),
        ("--profiling-enabled=false", 1),
        # One call is verified and one gauged, and each further copy of the arrays is tried once.
        ("--warmup-iterations=3 --profiling-iterations=7", 2 + 3 + 7),
        ("--warmup-iterations=0 --profiling-iterations=0 --profiling-duration=0 --min-iterations=5", 2 + 5),
        ("--warmup-iterations=0 --profiling-iterations=6 --workspace-count=3", 2 + 2 + 6),
    ],
)
def test_calls_are_counted(after_each_call, flags, calls):
    outputs = []
    after_each_call(outputs.append)
    rows(f"{SMALL} {flags}")
    assert len(outputs) == calls


def test_kernels_that_take_turns_each_get_their_own_mean():
    order, costs = [], {"a": 2.0, "b": 5.0}

    class Clock(_devices.Device):
        def seconds(self, turns, in_graph):
            for turn in turns:
                turn.take()
            return [turn.length * costs[turn.calls[0].args[0]] for turn in turns]

    bench = measure.Bench(options.parse(["--warmup-iterations=1", "--profiling-iterations=7"]), Clock(), None)
    assert bench._seconds([[functools.partial(order.append, x)] for x in costs]) == pytest.approx([2, 5])
    assert "".join(order) == "ab" + "ab" + "ab" + "bbaa" + "aabb" + "bbaa"


def test_arrays_rotate_through_three_times_the_cache(after_each_call):
    outputs = []
    after_each_call(outputs.append)
    rows("--m=16 --n=16 --k=16 --A=f32 --llc-capacity=5")
    assert len(set(map(id, outputs))) == 3 * 5 // 3


# Data and checking.


def test_the_saved_workspace_is_the_product():
    x = arrays(f"{SMALL} --A=s8:row --B=*:column --batch_count=2 --alpha=3 --beta=-2")
    assert x["A"].shape == (2, 48, 64) and x["D"].any()
    np.testing.assert_array_equal(x["D"], 3 * x["A"] @ x["B"] - 2 * x["C"])


def test_distributions():
    def drawn(flags):
        return arrays(f"--m=200 --n=1 --k=100 --A=f32:row {flags}")["A"][0]

    uniform, gaussian = drawn("--dist=uniform,min:1,max:3,scale:1"), drawn("--dist=gaussian,mean:5,stddev:3")
    assert np.unique(uniform).tolist() == [1, 1.5, 2, 2.5]
    assert (gaussian.mean(), gaussian.std()) == pytest.approx((5, 3), rel=0.03)
    np.testing.assert_array_equal(
        drawn("--dist=sequential,start:7,delta:2").ravel(), 7 + 2 * np.arange(20000)
    )
    np.testing.assert_array_equal(drawn("--dist=identity"), np.eye(200, 100))
    assert (drawn("--seed=1") == drawn("--seed=1")).all() and (drawn("--seed=1") != drawn("")).any()
    assert not drawn("--initialization=false").any()


@on_either_device
def test_a_wrong_result_is_reported_and_fails(after_each_call, device):
    after_each_call(lambda d: d[-2:].view(np.float16).fill(99))
    flags = f"{SMALL} --device={device} --batch_count=2 --output=out --providers=cutlass"
    result = run(f"{flags} --verbose=false --save-workspace=incorrect --junit-output=out")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "1 of 3,072 elements are wrong; the first, at (1, 47, 31), is 99" in result.stderr
    assert column(saved(), "Disposition", "Runtime") == ["incorrect "]
    assert ElementTree.parse("out.gemm.junit.xml").getroot().get("failures") == "1"
    assert len(list(Path().glob("*.npz"))) == 1
    assert column(rows(f"{flags} --verification-enabled=false"), "Disposition") == ["not_verified"]


def test_epsilon_replaces_the_bound(after_each_call):
    after_each_call(lambda d: np.multiply(d.view("f4"), 1.01, out=d.view("f4")))
    flags = f"{SMALL} --A=f32 --dist=uniform,min:1,max:2"
    assert [run(f"{flags} {more}").exit_code for more in ("", "--epsilon=0.005", "--epsilon=0.02")] == [
        1,
        1,
        0,
    ]


def test_a_bound_that_would_pass_anything_verifies_nothing():
    flags = "--m=8 --n=8 --k=4096 --accum=f16 --A=*:t --B=*:n --C=*:n --cta_m=128 --profiling-enabled=false"
    assert set(column(rows(flags), "Disposition")) == {"passed"}
    assert set(column(rows(f"{flags} --dist=gaussian"), "Disposition")) == {"not_verified"}


def test_a_kernels_error_is_a_failure(after_each_call):
    def fail(d):
        raise RuntimeError("illegal address")

    after_each_call(fail)
    result = run(f"{SMALL} --beta=0,1 --output=out")
    assert result.exit_code == 1 and "illegal address" in result.stderr
    assert column(saved(), "Disposition", "Status") == ["failed internal"] * 2


def test_a_problem_that_nothing_runs_says_why_and_the_sweep_goes_on():
    result = run(f"{SMALL} --A=f32 --B=f16,f32 --output=out")
    assert result.exit_code == 1 and "one type" in result.stderr
    assert column(saved(), "Disposition") == ["not_supported", "passed"]


def test_a_misaligned_kernel_is_reported_if_asked_for_or_alone():
    flags = f"{SMALL} --m=47 --op_class=tensorop --A=f16:n --B=*:n --C=f32:n"
    assert set(column(rows(flags), "Status")) == {"success"}
    assert set(column(rows(f"{flags} --report-not-run"), "Status")) == {"success", "misaligned_operand"}
    result = run(f"{flags} --kernels=align8")
    assert result.exit_code == 1 and "47" in result.stderr


# Files and the screen.


def test_the_csv_has_cutlasss_columns_and_appends():
    for value in ("2.2", "2.3"):
        run(f"{SMALL} --output=report.csv --append --tags=cutlass:{value},at:12:30")
    header = Path("report.gemm.csv").read_text().splitlines()[0]
    assert header.startswith(
        "cutlass,at,Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,"
    )
    assert header.endswith(",Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs")
    assert column(saved("report"), "cutlass", "at") == ["2.2 12:30", "2.3 12:30"]

    result = run(f"{SMALL} --output=report --append=true")
    assert (result.exit_code, len(saved("report"))) == (2, 2) and "other columns" in result.stderr
    run(f"{SMALL} --output=report")
    assert len(saved("report")) == 1


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", ' =A1&"x"'])
def test_a_tag_stays_text_in_a_spreadsheet(text):
    [row] = rows(f"{SMALL} --tags={shlex.quote(f'note:{text},=name:a;b')}")
    assert (row["note"], row["'=name"]) == (f"'{text}", "a;b")


def test_ctrl_c_loses_no_row(after_each_call):
    seen = []

    def interrupt_the_third(d):
        seen.append(len(saved()))
        if len(seen) == 3:
            raise KeyboardInterrupt

    after_each_call(interrupt_the_third)
    result = run("--m=1:9 --n=8 --k=8 --profiling-enabled=false --output=out --junit-output=out")
    assert (result.exit_code, seen, len(saved())) == (130, [0, 1, 2], 2)
    assert ElementTree.parse("out.gemm.junit.xml").getroot().get("tests") == "2"


def test_progress_shows_on_a_terminal_and_in_each_result():
    result = run(f"{SMALL} --k=8:24:8", TTY_COMPATIBLE="1", FORCE_COLOR="1", TERM="xterm")
    assert "2/3" in result.stderr and "\x1b" not in result.stdout
    assert re.findall(r"Problem ID: (.*)", result.stdout) == ["1 of 3", "2 of 3", "3 of 3"]


def plotted(flags, name="profile.svg"):
    """The chart's texts, and the x of each corner of each line or bar."""
    rows(f"{SMALL} {flags}")
    chart = ElementTree.parse(name).getroot()
    # The data and the grid are clipped to the axes, and only the grid is translucent.
    paths = [x for x in chart.findall(".//{*}path[@clip-path]") if "opacity" not in x.get("style")]
    corners = [list(map(float, re.findall(r"[ML] (\S+)", x.get("d")))) for x in paths]
    return {x.text for x in chart.findall(".//{*}text")}, corners


def test_a_plot_has_a_line_for_each_series_or_else_bars():
    texts, lines = plotted("--k=8:32:8 --beta=0,1 --plot")
    assert [len(line) for line in lines] == [4, 4]
    assert {"matmul beta=0", "matmul beta=1", "k"} <= texts

    bars = [max(bar) - min(bar) for bar in plotted("--beta=0,1 --plot=x.svg", "x.svg")[1]]
    speeds = sorted(map(float, column(saved(), "GFLOPs")), reverse=True)
    assert bars[1] / bars[0] == pytest.approx(speeds[1] / speeds[0], abs=0.01)


def test_a_plot_says_what_is_fixed_and_what_is_left_out():
    texts, lines = plotted("--k=8,16 --beta=0,1,2,3,4,5,6,7,8 --plot")
    assert len(lines) == 8 and "These are the fastest 8 of 9." in texts
    assert any(text.startswith("m=48 n=32 batch_count=1 ") for text in texts)
    assert plotted("--profiling-enabled=false --plot") == ({"Nothing was timed"}, [])


def test_a_plot_keeps_dollar_signs(monkeypatch):
    draw = plot.plot
    monkeypatch.setattr(plot, "plot", lambda results, device, path: draw(results, "$x_$ <y>", path))
    assert "GFLOP/s on $x_$ <y>" in plotted("--plot")[0]


def test_without_matplotlib_only_a_plot_is_refused():
    script = "import sys; sys.modules['matplotlib'] = None; from cutlass_py.cli import main; main()"
    command = [sys.executable, "-c", script, "profile", "--device=cpu", "--output=out", *SMALL.split()]
    refused = subprocess.run([*command, "--plot"], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout, list(Path().iterdir())) == (2, "", [])
    assert 'pip install ".[plot]" in the checkout' in refused.stderr
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_help_and_the_manual_have_every_flag():
    manual = (Path(__file__).parents[4] / "docs/profiler.md").read_text(encoding="utf-8")
    shown = run("--operation=Gemm --help", COLUMNS="200").stdout
    assert [
        x.name for x in options.FLAGS if f"`--{x.name}`" not in manual or f"--{x.name} " not in shown
    ] == []
    assert cutlass.__version__ in run("--version").stdout and "CPU" in run("--device-info").stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--m=0", "--m: '0'"),
        ("--n=", "--n"),
        ("--n", "needs a value"),
        ("--k=8:4", "empty"),
        ("--k=1:9:0", "first:last"),
        ("--batch_count=1.5", "--batch_count"),
        ("--alpha=nan", "--alpha"),
        ("--alpha=1.7e308+1.7e308i", "not finite in magnitude"),
        ("--beta=x", "--beta"),
        ("--A=f17", "bf16"),
        ("--B=f16:diagonal", "column"),
        ("--dist=uniform,mean:1", "min, max"),
        ("--dist=uniform,min:9", "negative"),
        ("--operation=conv2d", "conv2d"),
        ("--verbose=maybe", "true, false"),
        ("--profiling-iterations=-1", "--profiling-iterations"),
        ("--sleep-duration=1e30", "--sleep-duration: '1e30' is more than a day"),
        ("--profiling-duration=1e308", "--profiling-duration: '1e308' is more than a day"),
        ("--profiling-iteration=1", "is it --profiling-iterations"),
        ("--sm-count=8", "--sm-count is not supported"),
        ("--runtime_input_datatype_a=e4m3", "give it in --A"),
        ("--cluster_m_fallback=x", "--cluster_m_fallback"),
        ("--allocations=C", "name:value"),
        ("--allocations=C:x", "--allocations: 'x'"),
        ("--devices=0,x", "--devices: 'x'"),
        ("--devices=0,1", "no GPU"),
        ("stray", "stray is not a flag"),
        ("--device=0", "no GPU"),
        ("--providers=cublas", "needs a GPU"),
        ("--verification-providers=device", "host needs neither"),
        ("--kernels-file=absent.txt", "absent.txt"),
        ("--kernels=,", "no kernel"),
        ("--kernels=cutlass_simt_sgem_128x128_8x2_nn_align1", f"nearest are:\n  {SGEMM}\n"),
        (
            "--op_class=simt --inst_m=16",
            "--op_class=simt also matches --inst_m=16. Their values of inst_m are 1.",
        ),
        ("--kernels=sgemm --batch_count=2 --split_k_slices=2", "--split_k_slices=2"),
        ("--tags=x", "name:value"),
        ("--tags=m:1", "column named m"),
        ("--plot=x.png", ".svg"),
        ("--junit-output=no/such/folder", "cannot be written"),
        ("--m=1:99999999999", "100,000"),
        ("--m=1:1000 --n=1:1000", "1,000,000"),
        ("--m=1:5000 --kernels=gemm", "runs"),
        ("--m=8,99999999 --n=99999999,8", "--m=99999999 --n=99999999 --k=1024 --batch_count=1 needs about"),
        ("--workspace-count=99999999", "GB"),
    ],
)
def test_a_bad_command_is_refused_before_anything_is_written(flags, words):
    Path("out.gemm.csv").write_text("kept")
    result = run(f"--output=out {flags}")
    assert (result.exit_code, result.stdout, Path("out.gemm.csv").read_text()) == (2, "", "kept")
    assert words in result.stderr

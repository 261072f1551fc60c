"""``cutlass-py profile``: which problems and kernels run, and what a sweep shows on the way."""

import re
from xml.etree import ElementTree

import pytest

import cutlass_py as cutlass
from conformance.support.profiler import SGEMM, SMALL, column, on_either_device, rows, run, saved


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
    "flags", ["--A=cf64:row --alpha=-1-2i --beta=0.5", f"--kernels={SGEMM} --batch_count=2"]
)
def test_the_arguments_line_runs_the_result_again(flags):
    [line] = re.findall(r"Arguments: (.*)", run(f"{SMALL} {flags} --output=first").stdout)
    [first], [second] = saved("first"), rows(f"{line} --profiling-enabled=false")
    assert second == first | {"Runtime": "", "GB/s": "", "GFLOPs": ""}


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

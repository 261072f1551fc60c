"""The help, and the commands that are refused."""

from pathlib import Path

import pytest

import cutlass_py as cutlass
from conformance.support.processes import ROOT
from conformance.support.profiler import SGEMM, run
from cutlass_py.cli._profile import options


def test_help_and_the_manual_have_every_flag():
    manual = (ROOT / "docs/profiler.md").read_text(encoding="utf-8")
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

"""The data, and what is reported when a result is wrong or a kernel cannot run."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from conformance.support.profiler import SMALL, arrays, column, on_either_device, rows, run, saved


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

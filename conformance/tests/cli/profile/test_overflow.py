"""Values that leave their types' range verify nothing. The saved D is the oracle."""

import numpy as np
import pytest

from conformance.support.profiler import SGEMM, arrays, column, on_either_device, run, saved

CUBE = "--m=64 --n=64 --k=64 --profiling-enabled=false"

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@on_either_device
@pytest.mark.parametrize(
    "flags",
    [
        "--dist=uniform,min:-1e9,max:1e9",
        "--dist=uniform,min:-1e9,max:1e9 --epsilon=0.05",
        "--dist=uniform,min:1000,max:2000",
        "--dist=uniform,min:1,max:2 --alpha=1e30",
        "--dist=gaussian,stddev:1e308,scale:9 --A=f64",
        "--dist=gaussian,stddev:1e30 --A=f32 --D=f64",
        "--dist=gaussian,stddev:1e30 --A=bf16",
        "--dist=gaussian,stddev:1e30 --A=cf32",
        f"--dist=gaussian,stddev:1e30 --kernels={SGEMM}",
    ],
)
def test_a_d_with_no_finite_element_verifies_nothing(device, flags):
    flags = f"{CUBE} --device={device} --providers=cutlass {flags}"
    result = run(f"{flags} --output=out")
    assert (result.exit_code, set(column(saved(), "Disposition"))) == (0, {"not_verified"})
    assert "nothing could be verified, because the values overflow" in result.stdout


def test_the_elements_that_overflow_are_counted():
    flags = f"{CUBE} --dist=gaussian,stddev:64"
    count = np.isinf(arrays(flags)["D"]).sum()
    assert 0 < count < 1000 and f"{count} of 4,096 elements could not be verified" in run(flags).stdout


def test_a_d_that_underflows_to_zeros_verifies_nothing():
    flags = f"{CUBE} --alpha=1e-20"
    assert not arrays(flags)["D"].any() and "a D of zeros would pass" in run(flags).stdout


@pytest.mark.parametrize("value", [np.nan, np.inf, 1])
@pytest.mark.parametrize("dist", ["gaussian", "uniform,min:-2000,max:2000"])
def test_an_overflow_elsewhere_excuses_no_wrong_element(after_each_call, dist, value):
    after_each_call(lambda d: d.view(np.float16)[:64].fill(value))
    assert run(f"{CUBE} --dist={dist} --output=out").exit_code == 1
    assert column(saved(), "Disposition") == ["incorrect"]

"""Command lines written for current CUTLASS's profiler."""

import pytest

from conformance.support.profiler import SGEMM, SMALL, column, on_either_device, run, saved


@pytest.mark.parametrize("flag", ["--sort-results=true", "--sort-results-flops-per-byte"])
def test_results_sort_by_flops_a_byte(flag):
    # A cube of side n has 2n³ flops for 6n² bytes, and a thinner product has fewer.
    summary = run(f"{SMALL} --m=64,1,16 --n=64 --k=64 {flag}").stdout.splitlines()[-3:]
    assert [line.split()[0] for line in summary] == ["1", "16", "64"]


@on_either_device
@pytest.mark.parametrize(
    ("flags", "note"),
    [
        ("--devices={0} --allocations=A:-1,B:-1", None),
        ("--function=Gemm --error-on-no-match --error-if-nothing-is-profiled=false", None),
        ("--devices={0},7", "only the first"),
        ("--allocations=C:1,D:2", "--allocations changes nothing"),
        (f"--kernels={SGEMM} --print-kernel-before-running", f"Running {SGEMM}"),
    ],
)
def test_a_flag_runs_and_says_what_it_does_not_do(device, flags, note):
    result = run(f"{SMALL} --device={device} --providers=cutlass --output=out {flags.format(device)}")
    assert (result.exit_code, set(column(saved(), "Disposition"))) == (0, {"passed"})
    assert note in result.stderr if note else not result.stderr


@pytest.mark.parametrize(
    ("flags", "status"),
    [("", 0), ("--dist=uniform,min:-1e9,max:1e9", 1), ("--verification-enabled=false", 1)],
)
def test_verification_can_be_required(flags, status):
    result = run(f"{SMALL} --verification-required {flags}")
    assert (result.exit_code, "verified" in result.stderr) == (status, bool(status))

"""Command lines written for current CUTLASS's profiler."""

import pytest

from conformance.support.profiler import SGEMM, SMALL, column, on_either_device, rows, run, saved

# As CUTLASS 4 prints a result's arguments.
LINE = """--gemm_kind=universal --m=64 --n=32 --k=128 --A=f16:row --B=f16:column --C={c}:column  \\
    --D=f16:column --alpha=1 --beta=0 --split_k_mode=serial --split_k_slices=1 --batch_count=1  \\
    --raster_order=heuristic --runtime_input_datatype_a=invalid --runtime_input_datatype_b=invalid  \\
    --use_pdl=false --enable_sm90_mixed_dtype_shuffle_test=false --swizzle_size=1 --op_class=tensorop  \\
    --accum=f32 --cluster_k=1 --cluster_m_fallback=0 --cluster_n_fallback=0 --cluster_k_fallback=0  \\
    --warps_m=4 --warps_n=2 --warps_k=1 --inst_k=16 {shape}  \\
"""
AMPERE = LINE.format(
    c="f16",
    shape="--cta_m=256 --cta_n=128 --cta_k=32 --cluster_m=1 --cluster_n=1 --stages=3 --inst_m=16 --inst_n=8 "
    "--min_cc=80 --max_cc=1024",
)
HOPPER = LINE.format(
    c="void",
    shape="--cta_m=128 --cta_n=128 --cta_k=64 --cluster_m=2 --cluster_n=1 --stages=7 --inst_m=64 "
    "--inst_n=128 --min_cc=90 --max_cc=90",
)


@pytest.mark.parametrize(
    "line",
    [AMPERE, f"Arguments: {AMPERE}", AMPERE.replace("\n", " "), AMPERE.replace("\n    ", " ") + " "],
    ids=["lines", "labelled", "joined", "squeezed"],
)
def test_a_pasted_arguments_line_runs_its_kernel(line):
    result = run(f"{line} --output=out")
    assert (result.exit_code, result.stderr) == (0, "")
    name = "cutlass_tensorop_f16_s16816gemm_f16_256x128_32x3_tn_align8"
    assert column(saved(), "Operation", "m", "n", "k", "Disposition") == [f"{name} 64 32 128 passed"]


def test_the_nearest_kernel_stands_in_for_a_pasted_shape_and_says_so():
    result = run(f"{HOPPER} --output=out")
    name = "cutlass3x_sm90_tensorop_gemm_f16_f16_f32_f16_f16_128x128x64_2x1x1_6_tnn_align8"
    assert column(saved(), "Operation", "Disposition") == [f"{name} passed"]
    assert f"stands in: {name}, with --stages=6 --warps_m=8 --warps_n=1." in result.stderr


@pytest.mark.parametrize("flags", ["--accum=f64", "--kernels=sm90"])
def test_nothing_stands_in_for_a_type_or_a_name(flags):
    result = run(f"{HOPPER} {flags}")
    assert result.exit_code == 2 and "The nearest are" in result.stderr


@pytest.mark.gpu
def test_the_csv_says_whether_launches_overlap():
    import cupy

    run(f"{SMALL} --use_pdl=false --output=out")
    assert column(saved(), "use_pdl") == [
        "true" if int(cupy.cuda.Device().compute_capability) >= 90 else "false"
    ]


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

"""The operators that ``probes/later_operators.h`` drives, and its one recording of their behaviour."""

import itertools

import numpy as np

from conformance.harness.host import Probe
from conformance.support.spelling import from_cpp

NONE = "ComplexTransform::kNone"
MODES = {"kGemm": (1, 3), "kGemmSplitKParallel": (3,), "kBatched": (3,), "kArray": (3,)}
LAYOUTS = "RowMajor", "ColumnMajor"


def simt(a, b, c, indexed):
    """Its tile is small, so that a small problem has several."""
    return (
        f"device::GemmUniversal<float, {a}, float, {b}, float, {c}, float, OpClassSimt, Sm50, "
        "GemmShape<16, 32, 8>, GemmShape<16, 32, 8>, GemmShape<1, 1, 1>, LinearCombination<float, 1>, "
        f"GemmIdentityThreadblockSwizzle<2>, 2, 1, 1, OpMultiplyAdd, {NONE}, {NONE}{', true' * 3 * indexed}>"
    )


def tensor_op(c, swizzle="GemmIdentityThreadblockSwizzle<4>"):
    return (
        f"device::GemmUniversal<half_t, RowMajor, half_t, RowMajor, float, {c}, float, OpClassTensorOp, "
        "Sm80, GemmShape<128, 64, 32>, GemmShape<64, 32, 32>, GemmShape<16, 8, 16>, "
        f"LinearCombination<float, 2>, {swizzle}, 4, 8, 4>"
    )


def grouped_kernel(c, mode="kDeviceOnly"):
    return (
        f"kernel::DefaultGemmGrouped<half_t, RowMajor, {NONE}, 8, half_t, RowMajor, {NONE}, 4, float, {c}, "
        "float, OpClassTensorOp, Sm80, GemmShape<128, 64, 32>, GemmShape<64, 32, 32>, GemmShape<16, 8, 16>, "
        "LinearCombination<float, 2>, GemmBatchedIdentityThreadblockSwizzle, 3, "
        f"kernel::GroupScheduleMode::{mode}>"
    )


def grouped(c, mode="kDeviceOnly"):
    return f"device::GemmGrouped<{grouped_kernel(c, mode)}::GemmKernel>"


def simt_group(c):
    return (
        f"device::GemmGrouped<kernel::DefaultGemmGrouped<float, RowMajor, {NONE}, 1, float, ColumnMajor, "
        f"{NONE}, 1, float, {c}, float, OpClassSimt, Sm50, GemmShape<16, 32, 8>, GemmShape<16, 32, 8>, "
        "GemmShape<1, 1, 1>, LinearCombination<float, 1>, GemmBatchedIdentityThreadblockSwizzle, 2, "
        "kernel::GroupScheduleMode::kHostPrecompute>::GemmKernel>"
    )


def ours(spelt):
    return from_cpp(spelt.replace("::", "."))


def numbers(seed):
    i = np.arange(1536)
    return ((i * i + seed * i + seed) % 101 % 7 - 3).astype(np.float32)


def beta(spelt):
    """CUTLASS's SIMT epilogue reads the wrong rows of a scattered C."""
    return 0 if "true" in spelt else -1


def calls(function, spelt, sizes):
    """Each call of `function`, and its mode, size and count."""
    return {
        f"{function}<{spelt}>(GemmUniversalMode::{mode}, {{{m}, {n}, {k}}}, {count})": (
            mode,
            (m, n, k),
            count,
        )
        for mode, (m, n, k) in itertools.product(MODES, sizes)
        for count in MODES[mode]
        if beta(spelt) or (mode, count) != ("kGemm", 3)  # A later slice's C is D.
    }


# Between them, the indexed ones gather A and B along each of their axes.
RUNS = {
    spelt: calls("run", f"{spelt}, {beta(spelt)}", [(19, 17, 18)])
    for spelt in (
        simt("RowMajor", "ColumnMajor", "RowMajor", False),
        simt("RowMajor", "RowMajor", "ColumnMajor", False),
        simt("RowMajor", "RowMajor", "RowMajor", True),
        simt("ColumnMajor", "ColumnMajor", "ColumnMajor", True),
    )
}
PLANS = {
    c: calls(
        "plan",
        tensor_op(c),
        [(1, 8, 8), (300, 520, 1000), (301, 520, 8), (300, 522, 8), (2, 8, 12), (2, 4, 16)],
    )
    for c in LAYOUTS
}
STREAM_K = tensor_op("RowMajor", "ThreadblockSwizzleStreamK")
FIELDS = {
    spelt: f"fields<{spelt}>({7 if spelt == STREAM_K else 'index_at(256), index_at(320), index_at(384)'})"
    for spelt in (*map(tensor_op, LAYOUTS), STREAM_K)
}
GROUPS = [grouped("RowMajor"), grouped("ColumnMajor", "kHostPrecompute")]
BANDS = [f"Gemm{kind}IdentityThreadblockSwizzle<{n}>" for kind in ("", "SplitK") for n in (1, 2, 3, 4, 8, 16)]
ENUMERATORS = {
    "GemmUniversalMode": list(MODES),
    "SharedMemoryClearOption": ["kNone", "kZfill", "kClearLastStage"],
    "kernel::GroupScheduleMode": ["kDeviceOnly", "kHostPrecompute"],
}
NUMBERS = "; ".join(f'emit("{kind}", {kind}::{x})' for kind, names in ENUMERATORS.items() for x in names)
PROBE = Probe(
    "later_operators",
    [
        *itertools.chain(*RUNS.values(), *PLANS.values(), FIELDS.values()),
        *(f"grouped<{spelt}>()" for spelt in GROUPS),
        *(f"run_group<{simt_group(c)}>()" for c in LAYOUTS),
        *(f"bands<{spelt}>()" for spelt in BANDS),
        NUMBERS,
    ],
)

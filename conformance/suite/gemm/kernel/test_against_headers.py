"""Main loops and whole kernels, against NVIDIA's own run on a host. There only SIMT ones can multiply."""

import numpy as np
import pytest

from conformance.harness import each_name
from conformance.harness.host import Probe
from cutlass_py import Kernel

from . import spellings as s

STAGED = [
    f"main_loop<{each._replace(order=order).loop}, 0>({{{size}}})"
    for each, size in ((s.VOLTA, "56, 120, 24"), (s.TURING, "120, 56, 24"), (s.WMMA, "56, 24, 24"))
    for order in s.ORDERS[:2]
] + [f"main_loop<{s.INTERLEAVED.loop}, 0>({{48, 96, 32}})"]
LOOPS = {
    f"main_loop<{s.SIMT.loop}, 3>({{30, 61, 21}})": "MmaPipelined",
    f"main_loop<{s.SLICED_DP4A._replace(order='Column,Column').loop}, 3>({{60, 52, 76}})": "MmaPipelined",
    f"main_loop<SingleStage<{s.TALL_SIMT.loop}>, 2>({{61, 15, 11}})": "MmaSingleStage",
}
OP = "LinearCombination<float, 1>"
SGEMM = s.SIMT.default_gemm("float", OP, serial="true")
IGEMM = s.DP4A.default_gemm("int", "LinearCombination<int, 1>")
PARALLEL = s.SIMT.default_gemm("float", "Convert<float, 1>", "GemmSplitKHorizontalThreadblockSwizzle", None)
GEMMS = [
    f"run_gemm<{SGEMM}::GemmKernel>({{35, 67, 21}}, {{2, 2, 1}})",
    f"run_gemm<{SGEMM}::GemmKernel>({{35, 9, 33}}, {{2, 1, 4}})",
    f"run_gemm<{IGEMM}::GemmKernel>({{68, 36, 44}}, {{2, 2, 1}})",
]
BATCHED = f"run_batched<Batched<{SGEMM}>>({{35, 9, 11}}, {{2, 1, 3}}, 3)"
SPLIT = f"run_parallel<{PARALLEL}::GemmKernel>({{9, 67, 45}}, {{1, 2, 2}})"
PROBE = Probe("gemm_runs", [*STAGED, *LOOPS, *GEMMS, BATCHED, SPLIT])


def numbers(element, count, seed):
    i = np.arange(count)
    return ((i * i + seed * i + seed) % 101 % 7 - 3).astype(element.dtype)


def stored(Iterator, extent, seed, count=1):
    kind = Iterator.TensorRef
    return kind(numbers(kind.Element, count * extent[0] * extent[1], seed), kind.Layout.packed(extent))


def run_main_loop(call):
    emitted = PROBE[call]
    Mma, (m, n, k) = s.type_of(emitted), emitted["size"].tolist()
    thread, shared = np.arange(32 * Mma.WarpCount.kCount), Mma.SharedStorage()
    tiles = [
        Iterator(Iterator.Params(ref.layout()), ref.data(), extent, thread, (0, 0))
        for Iterator, extent, seed in ((Mma.IteratorA, (m, k), 1), (Mma.IteratorB, (k, n), 2))
        for ref in [stored(Iterator, extent, seed)]
    ]
    one = Mma.FragmentC()
    start = np.tile(one, (len(thread), 1)) if one.ndim == 1 else np.stack([one] * Mma.WarpCount.kCount)
    start.T[...] = np.arange(len(start)) % 5
    sums = np.ones_like(start)
    Mma(shared, thread, thread // 32, thread % 32)(-(-k // Mma.Shape.kK), sums, *tiles, start)
    return emitted, shared, sums


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(
            call, marks=pytest.mark.spec(loop, members=[loop, "operator()"], oracle="headers"), id=loop
        )
        for call, loop in LOOPS.items()
    ],
)
def test_each_thread_has_nvidias_sums(call):
    emitted, _, sums = run_main_loop(call)
    np.testing.assert_array_equal(sums.ravel(), emitted["sums"])


@pytest.mark.spec("MmaBase::SharedStorage", members="operand_A operand_B", oracle="headers")
@pytest.mark.spec("MmaBase::SharedStorage", members="operand_A_ref operand_B_ref", oracle="headers")
@pytest.mark.spec("MmaBase::SharedStorage", members="LayoutA LayoutB", oracle="headers")
@pytest.mark.parametrize("call", STAGED, ids=range(len(STAGED)))
def test_the_first_stage_is_nvidias(call):
    emitted, shared, _ = run_main_loop(call)
    for x in "AB":
        buffer, ref = getattr(shared, f"operand_{x}"), getattr(shared, f"operand_{x}_ref")()
        np.testing.assert_array_equal(buffer.data()[np.arange(buffer.size())], emitted[f"operand_{x}"])
        assert [*getattr(shared, f"Layout{x}")().stride()] == emitted[f"Layout{x}"].tolist()
        assert [ref[row, column] for row in (3, 7, 20) for column in (2, 5, 17)] == [
            *emitted[f"operand_{x}_ref"]
        ]


def prepare(call):
    """The kernel of `call`, its ``Params``, what they were made of, and NVIDIA's results."""
    emitted = PROBE[call]
    kernel, size, tiles = (
        s.type_of(emitted),
        *(emitted[x].tolist() for x in ("problem_size", "grid_tiled_shape")),
    )
    (m, n, k), count = size, len(emitted["D"]) // (size[0] * size[1])
    given = {"problem_size": tuple(size), "grid_tiled_shape": tuple(tiles)}
    output = kernel.Epilogue.OutputTileIterator
    operands = (
        (kernel.Mma.IteratorA, (m, k)),
        (kernel.Mma.IteratorB, (k, n)),
        (output, (m, n)),
        (output, (m, n)),
    )
    for seed, (x, (Iterator, extent)) in enumerate(zip("ABCD", operands, strict=True), 1):
        given[f"ref_{x}"] = stored(Iterator, extent, seed, count)
        if call == BATCHED:
            given[f"stride_{x}"] = extent[0] * extent[1]
    if call == BATCHED:
        given |= {"epilogue": (2, -1), "batch_count": count}
    elif call == SPLIT:
        del given["ref_C"]
        given |= {"output_op": (), "splitk_slice_stride": m * n}
    else:
        given |= {"output_op": (2, -1), "semaphore": np.zeros(4, np.int32)}
    return kernel, kernel.Params(*given.values()), given["ref_D"].data().array, emitted


def running(name, *calls):
    entity = f"kernel::{name}"
    marks = [
        pytest.mark.spec(entity, members=[name, "operator()", "Params", "SharedStorage"], oracle="headers"),
        pytest.mark.spec(f"{entity}::Params", members=FIELDS[name], oracle="headers"),
    ]
    return [pytest.param(call, marks=marks, id=f"{name}-{at}") for at, call in enumerate(calls)]


COMMON = "problem_size grid_tiled_shape params_A ref_A params_B ref_B params_D ref_D"
FIELDS = {
    "Gemm": f"{COMMON} params_C ref_C output_op gemm_k_size Params",
    "GemmBatched": f"{COMMON} params_C ref_C stride_A stride_B stride_C stride_D epilogue batch_count "
    "gemm_k_iterations Params",
    "GemmSplitKParallel": f"{COMMON} output_op splitk_slice_stride gemm_k_size Params",
}


@pytest.mark.spec("Kernel", oracle="headers")
@pytest.mark.parametrize(
    "call",
    [*running("Gemm", *GEMMS), *running("GemmBatched", BATCHED), *running("GemmSplitKParallel", SPLIT)],
)
def test_a_block_and_the_grid_write_what_nvidias_do(call):
    kernel, params, d, emitted = prepare(call)
    kernel()(params, kernel.SharedStorage(), (0, 0, 0))
    np.testing.assert_array_equal(d, emitted["first block"])

    kernel, params, d, emitted = prepare(call)
    Kernel(kernel, params)
    np.testing.assert_array_equal(d, emitted["D"])
    for field in emitted.keys() & {"problem_size", "grid_tiled_shape", "gemm_k_size", "gemm_k_iterations"}:
        value = getattr(params, field)
        assert ([value] if isinstance(value, int) else [*value]) == emitted[field].tolist()


DEFAULT_PARAMS = {
    name: f'using K = {kernel}; K::Params p; emit("", host::type_name<K>()); emit("size", p.problem_size); '
    'emit("tiles", p.grid_tiled_shape); for (bool good : {p.ref_A.good(), p.ref_D.good()}) emit("good", good)'
    for name, kernel in zip(
        FIELDS, (f"{SGEMM}::GemmKernel", f"Batched<{SGEMM}>", f"{PARALLEL}::GemmKernel"), strict=True
    )
}
DEFAULTS = Probe("kernel_default_params", DEFAULT_PARAMS.values(), header="gemm_types")


@each_name(DEFAULT_PARAMS, spelt="kernel::{}::Params::Params()", oracle="headers")
def test_default_params_are_nvidias(name):
    params = s.type_of(emitted := DEFAULTS[DEFAULT_PARAMS[name]]).Params()
    assert (params.problem_size, params.grid_tiled_shape) == (tuple(emitted["size"]), tuple(emitted["tiles"]))
    assert [params.ref_A.good(), params.ref_D.good()] == emitted["good"].tolist()

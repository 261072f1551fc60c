"""The typedefs and constants of the cores, the main loops and the kernels."""

from conformance.support.members import members_test

from . import spellings as s


def in_order(order, *configs):
    return [each._replace(order=order).core for each in configs]


CORES = {"DefaultMmaCore<Sm75,Interleaved>": [s.INTERLEAVED.core]}
for order in s.ORDERS:
    CORES |= {
        f"DefaultMmaCore<Simt,{order}>": in_order(order, s.SIMT, s.TALL_SIMT, s.HALF_SIMT),
        f"DefaultMmaCore<Simt,s8,{order}>": in_order(order, s.DP4A, s.SLICED_DP4A),
        f"DefaultMmaCore<Sm70,{order}>": in_order(order, s.VOLTA),
        f"DefaultMmaCore<Sm75,{order}>": in_order(order, s.TURING, s.SLICED_TURING),
        f"DefaultMmaCore<Wmma,{order}>": in_order(order, s.WMMA),
    }
CORES["DefaultMmaCore<Sm75,Row,Column>"].append(s.NIBBLES.core)
CORES["DefaultMmaCore<Simt,Column,Row,sm50>"] = CORES["DefaultMmaCore<Simt,Column,Row>"]

test_cores = members_test(
    "gemm_cores", CORES, header="gemm_types", without={"*": "WarpMma"}, templates=s.TEMPLATES
)

LOOPS = [s.SIMT.loop, s.SLICED_TURING.loop, s.INTERLEAVED.loop, s.SLICED_DP4A.loop]
BASES = [f"{loop}::Base" for loop in LOOPS]
SINGLE = s.WMMA._replace(stages=1)

test_main_loops = members_test(
    "gemm_main_loops",
    {
        "DefaultMma<Simt>": [s.SIMT.default_mma, s.TALL_SIMT._replace(order="Column,Row").default_mma],
        "DefaultMma<Simt,s8>": [s.DP4A._replace(order=order).default_mma for order in s.ORDERS],
        "DefaultMma<TensorOp>": [s.VOLTA.default_mma, s.SLICED_TURING.default_mma, s.NIBBLES.default_mma],
        "DefaultMma<Interleaved>": [s.INTERLEAVED.default_mma],
        "DefaultMma<Wmma,2>": [s.WMMA.default_mma],
        "DefaultMma<Wmma,1>": [SINGLE.default_mma],
        "threadblock::MmaPolicy": [f"{loop}::Policy" for loop in LOOPS],
        "MmaBase": [*BASES, f"{SINGLE.loop}::Base"],
        "MmaBase::SharedStorage": [f"{loop}::SharedStorage" for loop in (*LOOPS, SINGLE.loop)],
        "MmaPipelined": LOOPS,
        "MmaSingleStage": [f"SingleStage<{s.SIMT.loop}>", f"SingleStage<{s.SLICED_TURING.loop}>"],
    },
    header="gemm_types",
    templates=s.TEMPLATES,
)

SGEMM = s.SIMT.default_gemm("float", "LinearCombination<float, 1>", serial="true")
HGEMM = s.SLICED_TURING.default_gemm("half_t", "LinearCombination<half_t, 4, float, float>")
PARALLEL = [
    each.default_gemm("half_t", f"Convert<float, {count}>", "GemmSplitKHorizontalThreadblockSwizzle", None)
    for each, count in ((s.SIMT, 1), (s.SLICED_TURING, 4))
]

test_kernels = members_test(
    "gemm_kernels",
    {
        "DefaultGemm<Simt>": [SGEMM],
        "DefaultGemm<Simt,s8>": [
            s.DP4A.default_gemm("int8_t", "LinearCombinationClamp<int8_t, 1, int, float>")
        ],
        "DefaultGemm<Sm70>": [
            s.VOLTA.default_gemm("half_t", "LinearCombinationRelu<half_t, 8, float, float>")
        ],
        "DefaultGemm<Sm75>": [HGEMM],
        "DefaultGemm<Sm75,Interleaved>": [
            s.INTERLEAVED.default_gemm("int8_t", "LinearCombinationClamp<int8_t, 8, int, float>")
        ],
        "DefaultGemm<Wmma>": [s.WMMA.default_gemm("float", "LinearCombination<float, 4>")],
        "DefaultGemmSplitKParallel": PARALLEL,
        "kernel::Gemm": [f"{SGEMM}::GemmKernel", f"{HGEMM}::GemmKernel"],
        "kernel::GemmBatched": [f"Batched<{SGEMM}>", f"Batched<{HGEMM}>"],
        "kernel::GemmSplitKParallel": [f"{each}::GemmKernel" for each in PARALLEL],
    },
    header="gemm_types",
    templates=s.TEMPLATES,
)

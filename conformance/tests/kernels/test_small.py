"""The `small` family, forced through each way to stage and to multiply."""

import dataclasses

import pytest

from conformance.support.libraries import CUPY, TORCH_CUDA, Layout
from conformance.support.problems import compile_route, packed_problem
from conformance.support.products import OPERAND_TYPES, Product, check, forced, product
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families import FAMILIES, small
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.runtime import compiler, driver
from cutlass_py.backends.problem import Mnk, UnsupportedError

TENSOR_CORE_TYPES = ["f16", "bf16", "tf32", "s8", "f64", "c128"]
CORES, TENSOR_CORES = 0, -1  # Where each comes among a problem's configurations.
both_ways = pytest.mark.parametrize(("type", "way"), [("f32", CORES), ("f16", TENSOR_CORES)])


def check_small(case, way):
    library = TORCH_CUDA if case.type in ("e4m3", "e5m2") else CUPY
    config = small.configurations(packed_problem(2, *sizes_of(case), case.type), driver.gpu(0))[way]
    is_transposed = case.layouts.get("out", Layout()).order == "T"
    if is_transposed:
        m, n, k = sizes_of(case)
        config = small.configurations(packed_problem(2, n, m, k, case.type), driver.gpu(0))[way]
    check(library, case, forced(dataclasses.replace(config, transposed=is_transposed)))


def sizes_of(case):
    return case.a[-2], case.b[-1], case.a[-1]


@pytest.mark.gpu
@pytest.mark.parametrize("type", OPERAND_TYPES)
def test_each_type_on_the_cuda_cores(type):
    b_type = {"u8": "s8", "e5m2": "e4m3"}.get(type)
    check_small(product(301, 5, 7, 6, type, b_type=b_type), CORES)


@pytest.mark.gpu
@pytest.mark.parametrize("type", TENSOR_CORE_TYPES)
@pytest.mark.parametrize(
    ("sizes", "orders"),
    [((16, 32, 16), "NNN"), ((16, 16, 21), "TNN"), ((19, 13, 27), "NTN"), ((9, 22, 12), "TTN")],
    ids=str,
)
def test_each_type_on_the_tensor_cores(type, sizes, orders):
    check_small(
        product(37, *sizes, type, orders, b_type="u8" if type == "s8" else None, whole=True), TENSOR_CORES
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("sizes", "orders"),
    [
        ((4, 4, 4), "NNN"),
        ((8, 8, 8), "NTN"),
        ((12, 16, 20), "TNN"),
        ((31, 29, 23), "TTT"),
        ((1, 1, 1), "NNN"),
        ((3, 1, 3), "NNN"),
        ((1, 9, 5), "NTN"),
        ((6, 5, 1), "TNN"),
    ],
    ids=str,
)
def test_shapes_and_orders_on_the_cuda_cores(sizes, orders):
    batch = 3 + 20_000 // (sizes[0] * sizes[1] + sizes[2])
    check_small(product(batch, *sizes, "f32", orders, whole=True), CORES)


@pytest.mark.gpu
@pytest.mark.parametrize("sizes", [(47, 57, 63), (8, 24, 168), (88, 40, 24), (3, 1, 2)], ids=str)
def test_long_and_short_shapes_on_the_tensor_cores(sizes):
    check_small(product(11, *sizes, "bf16", "NTN", whole=True), TENSOR_CORES)


@pytest.mark.gpu
@both_ways
@pytest.mark.parametrize(
    "layout",
    [
        Layout(offset=1),
        Layout(padding=8),
        Layout(padding=1, offset=3),
        Layout(step=2),
        Layout("H"),
        Layout(reversed_axis=-1),
        Layout(reversed_axis=0),
    ],
    ids=["offset", "padded", "odd", "step", "heads", "backward rows", "backward batch"],
)
def test_any_strides_and_offset(layout, type, way):
    check_small(
        product((7, 5), 10, 8, 24, type, layouts=dict.fromkeys(("a", "b", "out"), layout), whole=True), way
    )


@pytest.mark.gpu
@both_ways
@pytest.mark.parametrize(("a", "b"), [((), (70,)), ((70,), ()), ((9, 1), (1, 8))], ids=str)
def test_broadcast_operands(a, b, type, way):
    # The matrices of a row-major A would merge into one tall matrix.
    check_small(Product((*a, 7, 8), (*b, 8, 11), type, layouts={"a": Layout("T")}, whole=True), way)


@pytest.mark.gpu
@both_ways
@pytest.mark.parametrize(("n", "out_type"), [(16, "bf16"), (11, "f64"), (5, "s8")])
def test_the_epilogue_reads_each_matrix_own_inputs(n, out_type, type, way):
    fields = {"c": (90, 13, n), "bias": (n,), "options": {"alpha": 2, "beta": -3, "activation": "relu"}}
    check_small(product(90, 13, n, 9, type, out_type=out_type, whole=True, **fields), way)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("type", "way", "sizes", "orders", "layout"),
    [
        ("f16", TENSOR_CORES, (203, 56, 189), "NNN", Layout()),
        ("bf16", TENSOR_CORES, (301, 173, 64), "NTN", Layout(offset=1)),
        ("f16", TENSOR_CORES, (700, 24, 17), "NTN", Layout(padding=1)),
        ("s8", TENSOR_CORES, (1000, 9, 31), "NTN", Layout(offset=3)),
        ("f32", CORES, (6881, 3, 3), "NNN", Layout(offset=1)),
        ("f64", CORES, (401, 6, 10), "NTN", Layout("H")),
    ],
    ids=str,
)
def test_slabs_of_tall_matrices(type, way, sizes, orders, layout):
    config = small.slab_configurations(packed_problem(6, *sizes, type, orders), driver.gpu(0))[way]
    layouts = {"a": layout, "b": Layout(orders[1]), "out": layout}
    fields = {"c": (2, 3, *sizes[:2]), "options": {"beta": -3}, "layouts": layouts}
    check(CUPY, product((2, 3), *sizes, type, whole=True, **fields), forced(config))


@pytest.mark.parametrize(("type", "n", "k"), [("f32", 3, 3), ("bf16", 150, 23)])
def test_tall_matrices_of_any_height_share_a_kernel(type, n, k):
    problems = [packed_problem(1, m, n, k, type, "NN") for m in (1_000_003, 7_000_000)]
    best = [next(x for _, x in selection.ranked(each, H100) if x.family == "small") for each in problems]
    first, second = (
        FAMILIES["small"].kernel(*pair, H100).source for pair in zip(problems, best, strict=True)
    )
    assert first == second
    assert compiler.compile_source(first).spilled_bytes == 0


@pytest.mark.parametrize("sizes", ["s s 64", "s 64 s", "1 s 64", "1 64 s"])
def test_attention_of_every_length_shares_a_few_kernels(sizes):
    sources = set()
    for length in range(1, 257):
        problem = packed_problem(2400, *map(int, sizes.replace("s", str(length)).split()))
        for config in FAMILIES["small"].candidates(problem, H100):
            if config.instruction != small.FMA:
                sources.add(FAMILIES["small"].kernel(problem, config, H100).source)
    assert 0 < len(sources) <= 32


@pytest.mark.parametrize("capability", TYPICAL_GPUS)
def test_it_compiles_without_spills(capability):
    gpu = TYPICAL_GPUS[capability]
    problem = packed_problem(10_000, 19, 16, 24, "f16", epilogue="bias_relu")
    for config in FAMILIES["small"].candidates(problem, gpu):
        assert compile_route(problem, config, gpu)["small_gemm"].spilled_bytes == 0


@pytest.mark.parametrize("type", ["tf32", "s8", "e4m3", "f64", "c128"])
def test_other_types_compile_without_spills(type):
    problem = packed_problem(10_000, 24, 21, 16, type, "TN", "beta")
    for config in FAMILIES["small"].candidates(problem, H100):
        assert compile_route(problem, config)["small_gemm"].spilled_bytes == 0


@pytest.mark.parametrize("type", OPERAND_TYPES)
@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 1, 3), (6, 6, 6), (17, 5, 12), (20, 20, 20)], ids=str)
def test_it_is_chosen_for_many_small_matrices(sizes, type):
    assert selection.choose(packed_problem(100_000, *sizes, type), H100).family == "small"


def test_few_or_large_matrices_are_left_to_other_families():
    assert not FAMILIES["small"].candidates(packed_problem(small.MIN_BATCH - 1, 4, 4, 4), H100)
    assert not FAMILIES["small"].candidates(packed_problem(100_000, 256, 256, 256), H100)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tile": Mnk(8, 8, 8)}, "whole of a 4x4x64"),
        ({"stages": 2}, "2 stages"),
        ({"instruction": Mnk(16, 8, 16)}, "cannot multiply"),
    ],
)
def test_refusals_name_their_cause(change, reason):
    problem = packed_problem(10_000, 4, 4, 64, "f32")
    config = dataclasses.replace(FAMILIES["small"].candidates(problem, H100)[0], **change)
    with pytest.raises(UnsupportedError, match=reason):
        selection.check(problem, config, H100)

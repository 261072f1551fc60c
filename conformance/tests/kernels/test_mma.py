"""The `mma` family, forced through each instruction and each way to load and to store."""

import dataclasses
import itertools

import pytest

from conformance.support.libraries import CUPY, TORCH_CUDA, Layout
from conformance.support.problems import TYPES, compile_route, packed_problem
from conformance.support.products import Product, check, forced, product
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families import FAMILIES, mma, warp_product
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import driver
from cutlass_py.backends.problem import KernelConfig, Mnk, UnsupportedError

FAMILY = FAMILIES["mma"]
ORDERS = ["NN", "NT", "TN", "TT"]
MMA_TYPES = ["f16", "bf16", "tf32", "s8", "f64", "c128"]


def config(type="f16", tile=(64, 64), warp=(32, 32), instruction=None, stages=3, **fields):
    instruction = instruction or warp_product.instructions(packed_problem(1, 1, 1, 1, type), H100)[0]
    k = max(64 // TYPES[type][0].size, instruction[2])
    return KernelConfig("mma", Mnk(*tile, k), Mnk(*warp, k), Mnk(*instruction), stages, **fields)


def check_mma(case, config):
    if not warp_product.instructions(packed_problem(1, 1, 1, 1, case.type), driver.gpu(0)):
        pytest.skip(f"this GPU has no mma.sync for {case.type}")
    check(CUPY, case, forced(config))


@pytest.mark.gpu
@pytest.mark.parametrize("orders", ORDERS)
@pytest.mark.parametrize("sizes", [(144, 80, 176), (131, 77, 149)], ids=["aligned", "odd"])
@pytest.mark.parametrize("type", ["bf16", "tf32", "s8", "f64"])
def test_types_orders_and_alignments(type, sizes, orders):
    check_mma(product(2, *sizes, type, orders + "N", whole=True), config(type))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("type", "instruction"),
    [
        (type, shape)
        for type in MMA_TYPES
        for shape in warp_product.instructions(packed_problem(1, 1, 1, 1, type), H100)
    ],
    ids=str,
)
def test_each_instruction(type, instruction):
    case = product(2, 70, 45, 101, type, "NNN", b_type="u8" if type == "s8" else None)
    check_mma(case, config(type, (32, 48), (16, 24), instruction))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("type", "index", "orders"),
    [
        (type, index, orders)
        for type in ("f16", "f64", "c128")
        for index, orders in zip(range(len(mma.TILES[TYPES[type][0].size])), itertools.cycle(ORDERS))
    ],
)
def test_each_tile_over_several_waves(type, index, orders):
    tile = mma.TILES[TYPES[type][0].size][index]
    chosen = mma.configuration(tile, packed_problem(1, 1, 1, 1, type), driver.gpu(0))
    batch = 5_000_000 // (chosen.tile.m * chosen.tile.n * TYPES[type][0].size)
    case = Product((chosen.tile.m + 3, 37), (min(batch, 900), 37, chosen.tile.n + 1), type, whole=True)
    check_mma(dataclasses.replace(case, layouts={"a": Layout(orders[0]), "b": Layout(orders[1])}), chosen)


@pytest.mark.gpu
@pytest.mark.parametrize("stages", [2, 5])
def test_any_length_of_k(stages):
    for k in (1, 7, 15, 17, 31, 33, 63, 65, 161, 385):
        check_mma(product(3, 67, 75, k, "f16", "TNN", whole=True), config(stages=stages))
        check_mma(product(3, 67, 75, k, "f16", "NTN", whole=True), config(stages=stages))


@pytest.mark.gpu
@pytest.mark.parametrize("type", ["f16", "u8"])
def test_lines_of_every_alignment(type):
    for offset, padding in itertools.product((1, 2, 7, 12), (0, 1, 2, 4, 8)):
        layouts = dict.fromkeys(("a", "b", "out"), Layout(offset=offset, padding=padding))
        check_mma(product(2, 40, 72, 88, type, layouts=layouts, whole=True), config(type))


@pytest.mark.gpu
@pytest.mark.parametrize("access", [(1, 8), (2, 4)], ids=str)
def test_narrow_accesses(access):
    check_mma(product(2, 72, 88, 104, "f16", "NNN", whole=True), config(access=access))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "layout",
    [Layout("H"), Layout(multiple=16), Layout(reversed_axis=-2)],
    ids=["heads", "padded", "backward"],
)
def test_strided_operands(layout):
    layouts = dict.fromkeys(("a", "b", "out"), layout)
    check_mma(product((2, 3), 67, 41, 53, "f16", layouts=layouts, whole=True), config())


@pytest.mark.gpu
@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 70, 90), (70, 1, 90)], ids=str)
def test_vectors(sizes):
    check_mma(product(3, *sizes, "f16", whole=True), config())


@pytest.mark.gpu
@pytest.mark.parametrize("out_type", ["f16", "f32", "f64", "s8"])
@pytest.mark.parametrize(
    "layout", [Layout(), Layout(padding=1, offset=1), Layout(step=2)], ids=["aligned", "odd", "step"]
)
def test_each_way_to_store(layout, out_type):
    options = {"alpha": 2, "beta": -3, "activation": "relu"}
    fields = {"c": (3, 45, 208), "bias": (208,), "options": options, "layouts": {"out": layout}}
    check_mma(
        product(3, 45, 208, 24, "f16", "NTN", out_type=out_type, whole=True, **fields),
        config(tile=(32, 128), warp=(16, 128)),
    )


@pytest.mark.gpu
@pytest.mark.parametrize(("out_type", "columns"), [("f16", 128), ("f32", 96), ("s8", 256)])
def test_odd_rows_that_end_anywhere_in_a_tile(out_type, columns):
    """Up to a tile's width they are stored as one run; beyond it, a row at a time."""
    for n in (
        1,
        9,
        columns - 1,
        *(columns + more for more in (1, 9, 23)),
        *range(2 * columns - 67, 2 * columns, 6),
    ):
        case = product(
            2, 45, n, 19, "f16", out_type=out_type, layouts={"out": Layout(offset=n % 5)}, whole=True
        )
        check_mma(case, config(tile=(32, columns), warp=(16, columns)))


@pytest.mark.gpu
@pytest.mark.parametrize(("type", "split_k"), [("bf16", 7), ("f64", 3)])
def test_split_k_applies_the_epilogue_once(type, split_k):
    fields = {"c": (3, 70, 67), "bias": (67,), "options": {"activation": "relu"}}
    check_mma(product((2, 3), 70, 67, 801, type, "NNN", whole=True, **fields), config(type, split_k=split_k))


@pytest.mark.parametrize("capability", TYPICAL_GPUS)
def test_it_compiles_without_spills(capability):
    gpu = TYPICAL_GPUS[capability]
    for problem in (
        packed_problem(8, 2047, 2049, 2045, "f16", "NN", "bias_relu"),
        packed_problem(8, 2048, 2048, 2048, "s8"),
    ):
        best = min(FAMILY.candidates(problem, gpu), key=lambda each: FAMILY.count(problem, each, gpu).weigh())
        assert compile_route(problem, best, gpu)["mma_gemm"].spilled_bytes == 0


@pytest.mark.parametrize(
    ("capability", "type", "asked", "runs"),
    [
        (90, "f16", (16, 8, 8), (16, 8, 8)),
        (90, "f16", (8, 8, 4), (16, 8, 8)),
        (90, "f16", (16, 16, 4), (16, 8, 8)),
        (90, "s8", (8, 8, 16), (8, 8, 16)),
        (75, "f16", (16, 8, 16), (16, 8, 8)),
        (75, "s8", (16, 8, 32), (8, 8, 16)),
        (80, "f64", (16, 8, 4), (8, 8, 4)),
    ],
)
def test_the_nearest_instruction_serves(capability, type, asked, runs):
    problem = packed_problem(1, 64, 64, 64, type)
    assert FAMILY.instruction(problem, config(type, instruction=asked), TYPICAL_GPUS[capability]) == runs


@pytest.mark.parametrize(
    ("type", "refused", "reason"),
    [
        ("f32", config(), "no mma.sync that sums float32"),
        ("f16", config(stages=1), "at least 2 stages"),
        ("f16", config(stages=40), "bytes of shared memory"),
        ("f16", config(tile=(64, 72)), "multiple of the warp shape"),
        ("f16", config(tile=(128, 128), warp=(128, 128)), "512 registers"),
        ("f16", config(access=(3, 8)), "1, 2, 4, 8 or 16 bytes"),
        ("s8", config("s8", tile=(64, 8), warp=(32, 8)), "8 bytes long where B is contiguous"),
    ],
)
def test_refusals_name_their_cause(type, refused, reason):
    with pytest.raises(UnsupportedError, match=reason):
        selection.check(packed_problem(1, 64, 64, 64, type, "NN"), refused, H100)


@pytest.mark.parametrize("capability", [80, 89, 120])
def test_large_fp8_products_take_the_tensor_cores_of_other_gpus(capability):
    problem, gpu = packed_problem(1, 2048, 2048, 2048, "e4m3"), TYPICAL_GPUS[capability]
    kernels = Route(problem, selection.choose(problem, gpu)).kernels(gpu)
    assert [kernel.entry for _, kernel in kernels] == ["recode", "recode", "mma_gemm"]


@pytest.mark.gpu
def test_fp8_is_widened_exactly():
    case = product(2, 131, 77, 149, "e4m3", b_type="e5m2", out_type="f32", whole=True)
    check(TORCH_CUDA, case, forced(config()))

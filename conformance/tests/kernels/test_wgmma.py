"""The `wgmma` family, forced through each of its paths."""

import dataclasses
import itertools

import pytest

from conformance.support.libraries import CUPY, TORCH_CUDA, Layout, on_hopper
from conformance.support.problems import TYPES, compile_route, packed_problem
from conformance.support.products import check, check_drawn, forced, product, products
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families.wgmma.configs import DOUBLE_TILES, TILES
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.problem import KernelConfig, Mnk, UnsupportedError

ORDERS = ["NN", "NT", "TN", "TT"]
CLUSTERS = [(1, 1), (2, 1), (1, 2), (2, 2)]


def config(m, n, type="bf16", consumers=2, stages=3, **fields):
    k = 128 // TYPES[type][0].size
    warp_m = m if fields.get("ping_pong") else max(64, m // consumers)
    return KernelConfig("wgmma", Mnk(m, n, k), Mnk(warp_m, n, k), Mnk(64, n, k // 4), stages, **fields)


@on_hopper
@pytest.mark.parametrize(
    ("tile", "orders", "cluster"),
    list(zip(TILES, itertools.cycle(ORDERS), itertools.cycle([*CLUSTERS, (2, 1)]))),
    ids=str,
)
def test_each_tile_over_several_waves(tile, orders, cluster):
    m, n, ping_pong = tile
    case = product(101, m + 8, n + 8, 264, "bf16", orders + "N", whole=True)
    consumers = 3 if m == 192 else 2
    check(TORCH_CUDA, case, forced(config(m, n, consumers=consumers, ping_pong=ping_pong, cluster=cluster)))


@on_hopper
@pytest.mark.parametrize("cluster", CLUSTERS, ids=str)
@pytest.mark.parametrize("orders", ORDERS)
def test_orders_and_clusters(orders, cluster):
    case = product((2, 3), 392, 776, 328, "f16", orders + "N")
    check(CUPY, case, forced(config(128, 256, stages=4, cluster=cluster)))


@on_hopper
@pytest.mark.parametrize("k", [8, 64, 136])
def test_stores_that_outlast_the_next_tiles_products(k):
    check(TORCH_CUDA, product(300, 72, 248, k, "f16", "NTN", whole=True), forced(config(128, 256, stages=4)))


@on_hopper
@pytest.mark.parametrize("k", [8, 136, 328, 712])
@pytest.mark.parametrize(
    ("n", "ping_pong", "out_type"),
    [(256, False, "f16"), (128, True, "f16"), (192, True, "f16"), (96, False, "f32")],
)
def test_sources_that_load_during_the_products(n, ping_pong, out_type, k):
    fields = {"c": (80, 200, n + 24), "bias": (80, 1, n + 24), "out_type": out_type, "options": {"beta": -2}}
    case = product(80, 200, n + 24, k, "f16", "NTN", whole=True, **fields)
    check(TORCH_CUDA, case, forced(config(128, n, ping_pong=ping_pong, cluster=(2, 1))))


@on_hopper
@pytest.mark.parametrize(("m", "consumers"), [(64, 1), (128, 1), (192, 3), (256, 4)])
def test_other_numbers_of_consumers(m, consumers):
    case = product(70, 264, 136, 200, "f16", "NTN", whole=True)
    check(TORCH_CUDA, case, forced(config(m, 128, consumers=consumers)))


@on_hopper
@pytest.mark.parametrize("orders", ["NTN", "TNN"])
@pytest.mark.parametrize(
    ("type", "b_type"), [("tf32", None), ("s8", None), ("u8", "s8"), ("e4m3", None), ("e5m2", "e4m3")]
)
def test_types(type, b_type, orders):
    case = product(3, 272, 208, 400, type, orders, b_type=b_type)
    check(TORCH_CUDA, case, forced(config(256, 128, type, cluster=(1, 2))))


@on_hopper
@pytest.mark.parametrize(
    ("tile", "orders"),
    [*zip(DOUBLE_TILES, itertools.cycle(ORDERS)), *((DOUBLE_TILES[0], x) for x in ORDERS[1:])],
    ids=str,
)
def test_float64(tile, orders):
    m, n, _ = tile
    for cluster, k in zip(CLUSTERS, (2, 16, 34, 150), strict=True):
        case = product(70, m + 6, n + 18, k, "f64", orders + "N")
        check(CUPY, case, forced(config(m, n, "f64", cluster=cluster)))


@on_hopper
@pytest.mark.parametrize(("n", "split_k"), [(70, 1), (67, 1), (70, 3)])
def test_float64_with_an_epilogue(n, split_k):
    fields = {"c": (3, 261, n), "bias": (n,), "options": {"beta": -2, "activation": "relu"}}
    case = product((2, 3), 261, n, 60, "f64", "NTN", whole=True, **fields)
    check(CUPY, case, forced(config(256, 64, "f64", split_k=split_k)))


@on_hopper
@pytest.mark.parametrize("out_type", ["f16", "f32", "f64", "e4m3"])
@pytest.mark.parametrize(
    "layout",
    [Layout(), Layout(padding=1, offset=1), Layout(step=2), Layout("T")],
    ids=["tma", "rows", "step", "T"],
)
def test_each_way_to_store(layout, out_type):
    options = {"alpha": 0.25, "beta": -2, "activation": "relu"}
    fields = {"c": (3, 149, 304), "bias": (304,), "options": options, "layouts": {"out": layout}}
    case = product(3, 149, 304, 72, "f16", "NTN", out_type=out_type, whole=True, **fields)
    check(TORCH_CUDA, case, forced(config(128, 160)))


@on_hopper
@pytest.mark.parametrize("n", [17, 197, 255, 257, 391])
def test_rows_of_every_alignment(n):
    check(
        TORCH_CUDA, product(2, 67, n, 64, "f16", "NTN", whole=True), forced(config(64, 256, ping_pong=True))
    )


@on_hopper
@pytest.mark.parametrize("ping_pong", [False, True])
@pytest.mark.parametrize(("n", "split_k"), [(136, 2), (136, 7), (67, 5), (136, 40)])
def test_split_k_applies_the_epilogue_once(n, split_k, ping_pong):
    fields = {"c": (3, 200, n), "bias": (n,), "options": {"activation": "relu"}}
    case = product((2, 3), 200, n, 1608, "bf16", "NTN", whole=True, **fields)
    check(CUPY, case, forced(config(128, 64, split_k=split_k, ping_pong=ping_pong)))


@on_hopper
@pytest.mark.parametrize("cluster", [*CLUSTERS, (4, 1), (1, 4)], ids=str)
@pytest.mark.parametrize("orders", ["NTN", "TNN"])
def test_edges_that_leave_blocks_consumers_and_boxes_empty(orders, cluster):
    for m, n in ((8, 8), (32, 72), (64, 136), (72, 96), (136, 264), (200, 328), (520, 40)):
        # Only a K-major factor can end at any row without being packed.
        m, n = (x - 3 * (orders == "NTN") for x in (m, n))
        case = product(67, m, n, 136, "f16", orders, whole=True, bias=(n,))
        check(CUPY, case, forced(config(128, 128, cluster=cluster)))


@on_hopper
@pytest.mark.parametrize(
    ("m", "n", "consumers", "type"),
    [
        (64, 16, 1, "bf16"),
        (128, 256, 2, "f16"),
        (192, 96, 3, "s8"),
        (256, 64, 2, "e4m3"),
        (128, 64, 2, "tf32"),
    ],
)
def test_a_cluster_adds_its_slices_and_applies_the_epilogue_once(m, n, consumers, type):
    splits = [(count, (1, 1)) for count in (2, 3, 5, 8)] + [(2, (2, 2)), (3, (2, 1)), (4, (1, 2))]
    for (split_k, cluster), rows in zip(splits, itertools.cycle([2 * m + 19, 7, m])):
        fields = {"c": (3, rows, n + 40), "bias": (n + 40,), "options": {"activation": "relu"}}
        case = product((2, 3), rows, n + 40, 2000, type, "NTN", whole=True, **fields)
        kernel = config(m, n, type, consumers, split_k=split_k, cluster=cluster, cluster_split=True)
        check(TORCH_CUDA, case, forced(kernel))


@on_hopper
@pytest.mark.parametrize(("orders", "transposed"), [("NTN", True), ("TNN", False), ("NNT", False)])
def test_a_cluster_may_have_fewer_slices_than_it_asks_for(orders, transposed):
    kernel = config(64, 32, consumers=1, split_k=8, cluster_split=True, transposed=transposed)
    for k in (8, 136, 584):
        check(CUPY, product(2, 24, 1000, k, "bf16", orders, whole=True), forced(kernel))


@on_hopper
@pytest.mark.parametrize("orders", ["NTN", "TNN"])
@pytest.mark.parametrize("m", [1, 24])
def test_few_rows_as_the_instructions_columns(m, orders):
    case = product(2, m, 1000, 520, "bf16", orders, whole=True, bias=(1000,))
    check(TORCH_CUDA, case, forced(config(128, 32, transposed=True)))


@on_hopper
@pytest.mark.parametrize(("type", "ping_pong"), [("f16", False), ("bf16", True), ("s8", False)])
def test_drawn_shapes_and_strides(type, ping_pong):
    check_drawn(CUPY, products(type), forced(config(128, 64, type, ping_pong=ping_pong, cluster=(2, 1))))


@pytest.mark.parametrize(
    "row",
    [
        (1, 4000, 4000, 4000, "bf16", "NT"),
        (16, 1000, 1000, 1000, "f16", "TN"),
        (1, 8, 12000, 4000, "bf16", "NT"),
        (1, 200, 200, 60000, "bf16", "TN"),
        (1, 3001, 3003, 3005, "bf16", "NN"),
        (1, 4000, 4000, 4000, "tf32", "NN"),
        (1, 4000, 4000, 4000, "s8", "NT"),
        (1, 4000, 4000, 4000, "f64", "NN"),
        (1, 4000, 4000, 4000, "e4m3", "NT"),
        (1, 16000, 3000, 800, "bf16", "NT", "bias_gelu_tanh"),
        (1, 8000, 4000, 4000, "bf16", "NT", "beta"),
    ],
    ids=str,
)
def test_tuned_kernels_neither_spill_nor_serialize(row):
    problem = packed_problem(*row)
    best = next(config for _, config in selection.ranked(problem, H100) if config.family == "wgmma")
    for entry, compiled in compile_route(problem, best).items():
        assert compiled.spilled_bytes == 0, f"{entry}: {compiled.log}"
        assert "Performance Loss" not in compiled.log


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"stages": 5}, "5 stages of a 128x256x64 tile need 278608 bytes of shared memory"),
        ({"stages": 1}, "at least 2 stages"),
        ({"tile": Mnk(128, 256, 32)}, "K = 64"),
        ({"warp": Mnk(64, 128, 64)}, "all its N and K"),
        ({"warp": Mnk(128, 256, 64)}, "256 accumulator registers"),
        ({"instruction": Mnk(16, 8, 16)}, "the instruction for"),
        ({"cluster": (3, 1)}, "a cluster of"),
        ({"cluster": (2, 2), "split_k": 4, "cluster_split": True}, "at most 8 blocks"),
        ({"stages": 2, "split_k": 8, "cluster_split": True}, "cannot receive 114688 bytes"),
    ],
)
def test_an_impossible_configuration_is_refused_with_the_reason(change, reason):
    with pytest.raises(UnsupportedError, match=reason):
        selection.check(
            packed_problem(1, 512, 512, 512), dataclasses.replace(config(128, 256), **change), H100
        )


def test_other_gpus_and_types_are_refused():
    with pytest.raises(UnsupportedError, match=r"needs compute capability 9\.0"):
        selection.check(packed_problem(1, 512, 512, 512), config(128, 128), TYPICAL_GPUS[80])
    with pytest.raises(UnsupportedError, match="cannot multiply float32"):
        selection.check(packed_problem(1, 512, 512, 512, "f32"), config(128, 128), H100)
    with pytest.raises(UnsupportedError, match="float64 factors to be contiguous and 16-byte aligned"):
        selection.check(packed_problem(1, 512, 512, 511, "f64"), config(128, 128, "f64"), H100)

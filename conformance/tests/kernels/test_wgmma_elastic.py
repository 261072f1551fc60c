"""Elastic `wgmma` kernels, which take their tile's N when they run."""

import dataclasses
import itertools

import pytest

from conformance.support.libraries import CUPY, TORCH_CUDA, Layout, on_hopper
from conformance.support.problems import packed_problem
from conformance.support.products import check, forced, product
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families.wgmma import elastic
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.problem import Mnk, UnsupportedError


def config(m, n, orders="NT", ping_pong=False, cluster=(1, 1), slices=1):
    problem = packed_problem(1, 512, 512, 512, "f16", orders).transposed()
    return elastic.configure(problem, H100, Mnk(m, n, 64), ping_pong, cluster, slices)


@on_hopper
@pytest.mark.parametrize(
    ("tile", "orders"), list(zip(elastic.TILES, itertools.cycle(["NT", "NN", "TN", "TT"]))), ids=str
)
def test_each_width_over_several_waves(tile, orders):
    m, widest, ping_pong = tile
    for n, cluster in zip(range(widest - 56, widest + 1, 8), itertools.cycle(elastic.CLUSTERS)):
        rows = n + (19 if orders[0] == "N" else 24)  # Only a K-major factor can end anywhere unpacked.
        case = product(70, rows, m + 24, 72, "f16", orders + "N", whole=True)
        check(CUPY, case, forced(config(m, n, orders, ping_pong, cluster)))


@on_hopper
@pytest.mark.parametrize("cluster", elastic.CLUSTERS, ids=str)
def test_edges_that_leave_blocks_consumers_and_pieces_empty(cluster):
    for m, n in (1, 8), (7, 72), (33, 64), (88, 136), (89, 328), (353, 520):
        case = product((2, 3), m, n, 1096, "bf16", "NTN", whole=True, bias=(n,))
        check(TORCH_CUDA, case, forced(config(128, 88, cluster=cluster)))


@on_hopper
@pytest.mark.parametrize(
    "sources",
    [{"bias": (3, 1, 264)}, {"bias": (203, 1), "c": (1,)}, {"bias": (264,), "c": (3, 203, 264)}],
    ids=str,
)
def test_sources_of_each_shape(sources):
    fields = {"options": {"alpha": 0.25, "activation": "relu"}, "layouts": {"out": Layout(padding=8)}}
    case = product(3, 203, 264, 136, "f16", "NTN", whole=True, **sources, **fields)
    check(CUPY, case, forced(config(128, 104, ping_pong=True)))


@on_hopper
@pytest.mark.parametrize(
    ("tile", "orders"),
    list(zip([x for x in elastic.TILES if not x[2]], itertools.cycle(["NN", "NT", "TN", "TT"]))),
    ids=str,
)
def test_each_width_with_slices_that_a_second_kernel_adds(tile, orders):
    m, widest, _ = tile
    for n, cluster in zip(range(widest - 56, widest + 1, 8), itertools.cycle(elastic.CLUSTERS)):
        rows = n + (19 if orders[0] == "N" else 24)
        case = product((2, 3), rows, m + 24, 328, "f16", orders + "N", whole=True, bias=(m + 24,))
        check(CUPY, case, forced(config(m, n, orders, cluster=cluster, slices=3)))


def upright(m, n, orders="NT", ping_pong=False, cluster=(1, 1)):
    problem = packed_problem(1, 512, 512, 512, "f16", orders)
    return elastic.configure(problem, H100, Mnk(m, n, 64), ping_pong, cluster, is_upright=True)


@on_hopper
@pytest.mark.parametrize(
    ("tile", "orders"), list(zip(elastic.TILES, itertools.cycle(["NT", "NN", "NT", "TN", "TT"]))), ids=str
)
def test_each_upright_width_over_several_waves(tile, orders):
    m, widest, ping_pong = tile
    for n, cluster in zip(range(widest - 48, widest + 1, 16), [(1, 1), (2, 1), (1, 2), (2, 1)], strict=True):
        rows = m + (19 if orders[0] == "N" else 24)
        case = product((2, 35), rows, 2 * n + 24, 136, "f16", orders + "N", whole=True)
        check(CUPY, case, forced(upright(m, n, orders, ping_pong, cluster)))


@on_hopper
@pytest.mark.parametrize("ping_pong", [False, True])
@pytest.mark.parametrize("cluster", [(1, 1), (2, 1), (1, 2)], ids=str)
def test_an_upright_tile_stores_nothing_past_any_edge(cluster, ping_pong):
    fields = {"options": {"activation": "relu"}, "layouts": {"out": Layout(padding=16)}}
    for m, n in (1, 8), (7, 72), (33, 112), (88, 120), (129, 328), (353, 520):
        case = product((2, 3), m, n, 328, "bf16", "NTN", whole=True, bias=(n,), **fields)
        check(TORCH_CUDA, case, forced(upright(128, 112, "NT", ping_pong, cluster)))


@on_hopper
@pytest.mark.parametrize("sources", [{"bias": (203, 1), "c": (1,)}, {"c": (3, 203, 264)}], ids=str)
def test_an_upright_tile_reads_sources_of_each_shape(sources):
    check(CUPY, product(3, 203, 264, 136, "f16", "NTN", whole=True, **sources), forced(upright(128, 80)))


@on_hopper
def test_a_column_major_output_needs_no_transposition():
    kernel = dataclasses.replace(config(128, 88), transposed=False)
    check(CUPY, product(3, 264, 203, 136, "f16", "NTT", whole=True), forced(kernel))


@pytest.mark.parametrize("orders", ["NT", "TN"])
def test_eight_widths_share_a_kernel(orders):
    problem = packed_problem(1, 512, 512, 512, "f16", orders)
    configs = [config(128, n, orders) for n in range(136, 193, 8)]
    assert len({kernel.source for x in configs for _, kernel in Route(problem, x).kernels(H100)}) == 1


@pytest.mark.parametrize(
    ("row", "change", "reason"),
    [
        (
            (512, 512, "tf32"),
            {"tile": Mnk(128, 88, 32), "warp": Mnk(64, 88, 32), "instruction": Mnk(64, 88, 8)},
            "16-bit",
        ),
        ((516, 512), {}, "aligned lines"),
        ((516, 512), {"transposed": False}, "aligned lines"),
        ((512, 512), {"transposed": False}, "multiples of 16"),
        ((512, 512), {"split_k": 2, "cluster_split": True}, "within a cluster"),
        ((512, 512), {"stages": 8}, "bytes of shared memory"),
    ],
)
def test_an_impossible_one_is_refused_with_the_reason(row, change, reason):
    with pytest.raises(UnsupportedError, match=reason):
        selection.check(packed_problem(1, 512, *row), dataclasses.replace(config(128, 88), **change), H100)

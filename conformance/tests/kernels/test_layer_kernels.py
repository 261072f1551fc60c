"""The kernels that serve linear layers, each at the splits and clusters that it is offered with."""

import random

import pytest

from conformance.support.libraries import TORCH_CUDA, Layout, on_gpu_libraries, on_hopper
from conformance.support.problems import compile_route, packed_problem
from conformance.support.processes import output, start
from conformance.support.products import Product, assert_equal, check, forced, product, whole_values
from cutlass_py import matmul
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families.wgmma import layers
from cutlass_py.backends.cuda.families.wgmma.design import widest
from cutlass_py.backends.cuda.planning import selection

N, K = 576, 1088
KERNELS = layers.kernels(packed_problem(1, 64, N, K), H100)


def kind(config):
    return widest(config).tile, config.ping_pong, config.cluster_split, config.elastic, config.transposed


def name(config):
    notes = "-pingpong" * config.ping_pong + "-split" * config.cluster_split + "-elastic" * config.elastic
    return f"{config.tile.m}x{config.tile.n}{notes}" + "-transposed" * config.transposed


@pytest.mark.parametrize("config", KERNELS[::4], ids=name)
def test_they_neither_spill_nor_serialize(config):
    for compiled in compile_route(packed_problem(1, 64, N, K), config).values():
        assert compiled.spilled_bytes == 0
        assert "Performance Loss" not in compiled.log


@on_hopper
@pytest.mark.parametrize("config", KERNELS, ids=name)
@pytest.mark.parametrize(("type", "orders", "epilogue"), [("bf16", "NT", "none"), ("f16", "NN", "bias_relu")])
def test_each_kernel(config, type, orders, epilogue):
    fields = {} if epilogue == "none" else {"bias": (N,), "options": {"activation": "relu"}}
    offered = layers.ranking(packed_problem(1, 300, N, K, type, orders, epilogue), H100)
    ways = sorted(
        (x for _, x in offered if kind(x) == kind(config)), key=lambda x: (x.split_k, x.cluster[::-1])
    )
    for way in {ways[0], ways[len(ways) // 2], ways[-1]}:
        for m in 1, 37, 300:
            check(TORCH_CUDA, product((), m, N, K, type, orders + "N", whole=True, **fields), forced(way))


@on_hopper
@pytest.mark.parametrize(("n", "k"), [(512, 4096), (4160, 512)])
def test_one_layer_as_its_rows_grow(n, k):
    for m in 1, 2, 31, 65, 129, 200, 515, 1300:
        assert selection.shortlist(packed_problem(1, m, n, k), H100)
        check(TORCH_CUDA, product((), m, n, k, "bf16", "NTN", whole=True))


@on_hopper
@on_gpu_libraries
@pytest.mark.parametrize(("order", "padding", "bias"), [("T", 0, None), ("N", 64, (N,))], ids=str)
def test_one_layer_at_rows_in_any_order(library, order, padding, bias):
    """All but the first are derived from an earlier call. Several share a bucket, and some come twice."""
    shapes = [
        (m,) for m in (1, 2, 7, 8, 9, 63, 64, 65, 97, 127, 129, 255, 256, 257, 300, 319, 1280, 1281, 2100)
    ]
    shapes += [(3, 43), (50, 1), (2, 2, 75), (7,), (300,)]
    random.Random(0).shuffle(shapes)
    layouts = {"a": Layout(padding=padding), "b": Layout(order), "out": Layout(padding=padding)}
    for seed, leading in enumerate(shapes):
        check(
            library, Product((*leading, K), (K, N), "f16", bias=bias, layouts=layouts, whole=True, seed=seed)
        )


@on_hopper
@on_gpu_libraries
def test_new_results_and_an_out_that_is_a(library):
    x, weight = whole_values((700, 512), (512, 512), dtype="float16")
    expected, b = (
        (x.astype("float64") @ weight.T.astype("float64")).astype("float16"),
        library.array(weight).T,
    )
    for m in 300, 5, 700, 299, 64:
        a = library.array(x[:m])
        assert_equal(library, matmul(a, b), expected[:m])
        assert_equal(library, matmul(a, b, out=a), expected[:m])


@on_hopper
@pytest.mark.torch
def test_a_rows_bits_are_the_same_among_any_number_of_rows():
    torch = pytest.importorskip("torch")
    x, weight = (torch.randn(rows, 4096, dtype=torch.bfloat16, device="cuda") for rows in (1100, 1024))
    whole = matmul(x, weight.T, batch_invariant=True)
    for m in 1, 9, 70, 300:
        assert matmul(x[:m], weight.T, batch_invariant=True).equal(whole[:m])


@on_hopper
def test_the_second_kernel_brings_all_the_rest():
    script = """
        import cupy, numpy, cutlass_py
        from cutlass_py.backends.cuda.runtime import compiler

        x, weight = (cupy.asarray(numpy.ones((rows, 1024), "float16")) for rows in (8192, 3072))
        cutlass_py.matmul(x[:4], weight.T), cutlass_py.matmul(x, weight.T)
        compiler.cubin = None
        print({float(cutlass_py.matmul(x[:m], weight.T)[-1].get().min()) for m in range(1, 8192, 97)})
    """
    assert output(start(script)).strip() == "{1024.0}"

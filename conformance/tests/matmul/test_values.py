"""Every element of `matmul`'s results, for every type, layout and kind of shape."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import (
    CUPY,
    NUMPY,
    TORCH_CUDA,
    Layout,
    on,
    on_each_device,
    on_every_library,
)
from conformance.support.products import (
    ACTIVATIONS,
    OPERAND_TYPES,
    TYPES,
    Product,
    check,
    check_drawn,
    product,
    products,
)
from cutlass_py.reference._bounds import expect


@on_every_library
@pytest.mark.parametrize("type", OPERAND_TYPES)
def test_drawn_products(library, type):
    check_drawn(library, products(type))


@on_each_device
@pytest.mark.parametrize("orders", ["NNN", "NTN", "TNN", "TTN", "NNT", "NTT", "TNT", "TTT"])
@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_every_order_with_edge_tiles(library, type, orders):
    check(library, product(3, 392, 520, 328, type, orders, whole=True))


@on_each_device
@pytest.mark.parametrize("orders", ["NTN", "TNT"])
@pytest.mark.parametrize("type", [type for type in OPERAND_TYPES if "16" not in type])
def test_other_types_with_edge_tiles(library, type, orders):
    check(library, product(2, 272, 400, 336, type, orders, whole=True))


KINDS_OF_SHAPE = {
    "more-tiles-than-multiprocessors": product((), 2440, 2312, 200, "bf16", "NTN"),
    "many-batches-of-one-tile": product(300, 128, 64, 72, "f16"),
    "one-row": product((), 1, 3000, 1032, "bf16", "NTN"),
    "one-column": product((), 3000, 1, 1032, "bf16"),
    "few-rows": product((), 24, 1544, 2056, "bf16", "NTN"),
    "long-k": product((), 136, 72, 20_008, "bf16", "TNN"),
    "long-k-f32": product((), 40, 24, 20_001, "f32"),
    "long-k-fused": product(
        (), 72, 136, 16_392, "f16", c=(72, 136), bias=(136,), options={"beta": -2, "activation": "relu"}
    ),
    "short-k": product(2, 520, 264, 1, "f16"),
    "ragged-scores": product(24, 197, 197, 64, "f16", "NTN"),
    "ragged-values": product(24, 197, 64, 197, "f16"),
    "all-odd": product((), 515, 1027, 261, "bf16"),
    "small-f16": product(5003, 16, 16, 16, "f16"),
    "small-bf16": product(1001, 32, 24, 31, "bf16", "NTN"),
    "small-f32": product(20_011, 4, 4, 4, "f32"),
    "small-f64": product(20_011, 3, 3, 3, "f64"),
    "small-oblong": product(3001, 5, 9, 2, "f32", "TNT"),
    "small-shared-operand": Product((4001, 6, 7), (7, 3), "f32", bias=(3,)),
    "attention-heads": product((3, 4), 72, 72, 32, "f16", "HHH", layouts={"b": Layout("T")}),
    "folded-batch": Product((7, 40, 264), (264, 136), "bf16", c=(7, 40, 136)),
}


@on_each_device
@pytest.mark.parametrize("kind", KINDS_OF_SHAPE)
def test_kinds_of_shape_are_exact_on_integers(library, kind):
    check(library, Product(**vars(KINDS_OF_SHAPE[kind]) | {"whole": True}))


@on_each_device
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("type", "out_type"), [("bf16", "bf16"), ("f16", "f32"), ("f64", "f64")])
def test_activations(library, type, out_type, activation):
    # A short K keeps the sum's own bound too small to hide a poor activation.
    options = {"alpha": 0.75, "activation": activation}
    check(library, product(2, 136, 72, 16, type, "NTN", out_type=out_type, bias=(72,), options=options))


@on_each_device
@pytest.mark.parametrize(
    ("type", "b_type", "out_type"),
    [
        ("bf16", None, "f32"),
        ("f16", None, "bf16"),
        ("f16", None, "e4m3"),
        ("f16", None, "s8"),
        ("f32", None, "f16"),
        ("f64", None, "f32"),
        ("s8", "u8", None),
        ("u8", "s8", "s8"),
        ("s8", None, "f16"),
        ("e4m3", "e5m2", None),
        ("e5m2", "e4m3", "f32"),
    ],
)
def test_mixed_types(library, type, b_type, out_type):
    check(library, product(2, 144, 80, 96, type, "NTN", b_type=b_type, out_type=out_type))


@on(NUMPY, CUPY)
@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
def test_subnormals_infinities_and_nans(library, type):
    dtype = np.dtype(TYPES[type])
    tiny = {"f16": 2.0**-24, "bf16": 2.0**-133, "f32": 2.0**-149, "f64": 2.0**-1074}[type]
    a, b = np.ones((72, 64), dtype), np.ones((64, 72), dtype)
    a[0], a[1, 5], a[2, 63], a[3, :2] = tiny, np.inf, np.nan, (np.inf, -np.inf)

    d = library.download(cutlass.matmul(library.array(a), library.array(b))).astype(np.float64)

    rows = [64 * tiny, np.inf, np.nan, np.nan] + [64] * 68
    np.testing.assert_array_equal(d, np.broadcast_to(np.array(rows)[:, None], (72, 72)))


@on_each_device
@pytest.mark.parametrize("type", ["f16", "bf16", "tf32", "e4m3"])
def test_widely_spread_values(library, type):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((2, 256, 256)) * 2.0 ** rng.integers(-20, 5, (2, 256, 256))).astype(
        TYPES[type]
    )
    options = {"out_dtype": np.float32} | ({"tf32": True} if type == "tf32" else {})
    d = cutlass.matmul(library.array(a), library.array(b).mT, **options)
    assert expect(a, b.T, **options).mismatch(library.download(d)) is None


@on(TORCH_CUDA)
@pytest.mark.parametrize("kind", ["long-k", "more-tiles-than-multiprocessors"])
def test_repeated_calls_give_the_same_bits(library, kind):
    torch, case = library.module, KINDS_OF_SHAPE[kind]
    a, b = (torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in (case.a, case.b))
    first = cutlass.matmul(a, b, out_dtype=torch.float32)
    assert all(torch.equal(cutlass.matmul(a, b, out_dtype=torch.float32), first) for _ in range(20))

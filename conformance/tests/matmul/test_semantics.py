"""What `matmul` promises about shapes, scalars, overlap, libraries and types, one rule a test."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import (
    CUPY,
    NUMPY,
    TORCH_CPU,
    TORCH_CUDA,
    Layout,
    Placed,
    on,
    on_each_device,
    on_every_library,
    on_gpu_libraries,
    poisoned,
)
from conformance.support.memory import with_peak_bytes
from conformance.support.products import TYPES, Product, assert_equal, check, whole_values


@on_every_library
def test_formula(library):
    a, b, c, bias = whole_values((2, 40, 24), (2, 24, 48), (40, 48), (48,))
    arrays = map(library.array, (a, b, c))
    d = cutlass.matmul(*arrays, alpha=2, beta=-3, bias=library.array(bias), activation="relu")
    assert_equal(library, d, np.maximum(2 * a @ b - 3 * c + bias, 0))


@on_each_device
def test_beta_is_one_by_default_and_zero_needs_no_c(library):
    a, b, c = whole_values((40, 24), (24, 48), (40, 48))
    assert_equal(library, cutlass.matmul(*map(library.array, (a, b, c))), a @ b + c)
    assert_equal(library, cutlass.matmul(*map(library.array, (a, b)), beta=0), a @ b)


@on_each_device
def test_scalars_may_be_numpys(library):
    a, b, c = whole_values((40, 24), (24, 48), (40, 48))
    d = cutlass.matmul(*map(library.array, (a, b, c)), alpha=np.float16(0.5), beta=np.int64(2))
    assert_equal(library, d, a @ b / 2 + 2 * c)


@on_each_device
def test_new_scalars_are_not_taken_from_an_earlier_call(library):
    a, b, c = whole_values((40, 24), (24, 48), (40, 48))
    arrays = [library.array(each) for each in (a, b, c)]
    for alpha, beta in [(1, 1), (2, 1), (2, 0), (0, 3), (0.5, -1), (1, 1)]:
        assert_equal(library, cutlass.matmul(*arrays, alpha=alpha, beta=beta), alpha * a @ b + beta * c)


@on_every_library
def test_new_addresses_are_not_taken_from_an_earlier_call(library):
    # The shapes and strides never change, but the alignment does.
    for seed, offset in enumerate([0, 0, 1, 0]):
        layouts = dict.fromkeys(("a", "b", "out"), Layout(offset=offset))
        check(library, Product((72, 64), (64, 80), "f16", layouts=layouts, whole=True, seed=seed))


SHAPES = [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((4, 5), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 4, 5), (5,)),
    ((2, 1, 4, 5), (3, 5, 3)),
    ((2, 1, 3, 1, 4, 5), (3, 1, 2, 5, 3)),
    ((0, 5), (5, 3)),
    ((4, 5), (5, 0)),
    ((4, 0), (0, 3)),
    ((0,), (0,)),
    ((0, 4, 5), (5, 3)),
    ((2, 0, 4, 5), (1, 5, 3)),
]


@on_every_library
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_shapes_follow_numpy(library, shapes):
    a, b = whole_values(*shapes)
    d = cutlass.matmul(library.array(a), library.array(b))
    assert_equal(library, np.asarray(d) if library is NUMPY else d, a @ b)
    check(library, Product(*shapes, whole=True))


@on_each_device
@pytest.mark.parametrize(
    "shapes", [((5,), (2, 5, 3), (3,)), ((2, 4, 5), (5,), (4,)), ((5,), (5,), ())], ids=str
)
def test_addends_broadcast_against_the_result_of_vectors(library, shapes):
    a, b, addend = shapes
    check(library, Product(a, b, c=addend, bias=addend, whole=True))


@on_each_device
def test_strides_may_be_zero_or_overlap(library):
    (values,) = whole_values((200,), dtype="float16")
    raw = values.view(np.uint8)
    windows = [((40, 64), (1, 1)), ((3, 64, 48), (0, 0, 2))]
    a, b = (NUMPY.view(raw, "float16", *window, 0).astype(float) for window in windows)
    buffer = library.upload(raw)
    assert_equal(
        library, cutlass.matmul(*(library.view(buffer, "float16", *each, 0) for each in windows)), a @ b
    )


def test_bytes_need_not_be_aligned_or_native():
    a, b = whole_values((6, 5), (5, 4))
    record = np.zeros(a.shape, [("tag", "u1"), ("value", "f4")])
    record["value"] = a
    shifted = np.frombuffer(b"\0" + a.tobytes(), "f4", offset=1).reshape(a.shape)
    for odd in (record["value"], shifted, a.astype(">f4")):
        assert_equal(NUMPY, cutlass.matmul(odd, b), a @ b)


@on_every_library
def test_out_is_returned_and_sets_the_type(library):
    a, b = (library.array(each) for each in whole_values((40, 24), (24, 48), dtype="float16"))
    out = poisoned(library, (40, 48), "float32")
    assert cutlass.matmul(a, b, out=out.array, out_dtype=np.float32) is out.array
    np.testing.assert_array_equal(out.read(), library.download(a) @ library.download(b))


@on_every_library
@pytest.mark.parametrize("type", ["f16", "f32"])
def test_c_may_be_out(library, type):
    a, b, c = whole_values((2, 200, 72), (2, 72, 264), (2, 200, 264), dtype=TYPES[type])
    out = Placed(library, c)
    cutlass.matmul(library.array(a), library.array(b), out.array, beta=2, out=out.array)
    np.testing.assert_array_equal(out.read(), a.astype(float) @ b + 2 * c)


OVERLAPS = {  # The arguments, as views of one array `x`, whose middle is `out`.
    "a": lambda x: {"a": x[1:-1]},
    "b": lambda x: {"b": x[1:-1]},
    "a-shifted": lambda x: {"a": x[2:]},
    "c-shifted": lambda x: {"c": x[:-2]},
    "c-transposed": lambda x: {"c": x[1:-1].T},
    "c-broadcast": lambda x: {"c": x[1]},
    "bias": lambda x: {"bias": x[1]},
}


@on_every_library
@pytest.mark.parametrize("overlap", OVERLAPS)
def test_other_overlap_with_out_is_copied_first(library, overlap):
    size = 1800 if library.on_gpu else 520  # Enough for one block to finish before another starts.
    x, other = whole_values((size + 2, size), (size, size))
    values = {"a": other, "b": other, "c": 0, "bias": 0} | OVERLAPS[overlap](x)
    x, other = library.array(x), library.array(other)
    arrays = {"a": other, "b": other} | OVERLAPS[overlap](x)
    d = cutlass.matmul(arrays.pop("a"), arrays.pop("b"), **arrays, out=x[1:-1])
    assert_equal(library, d, values["a"] @ values["b"] + values["c"] + values["bias"])


def peak_bytes(library, call):
    """The most memory that `call` holds at once, when it has run before."""
    call()
    if library.on_gpu:
        cuda = library.module.cuda
        cuda.reset_peak_memory_stats()
        before = cuda.memory_allocated()
        call()
        return cuda.max_memory_allocated() - before
    return with_peak_bytes(call)[1]


@on_each_device
@pytest.mark.parametrize("type", ["f16", "f32"])
def test_broadcast_operands_are_not_expanded(library, type):
    a, b = map(library.array, whole_values((4, 1, 1024, 1024), (32, 1024, 8), dtype=TYPES[type]))
    out = cutlass.matmul(a, b)
    assert peak_bytes(library, lambda: cutlass.matmul(a, b, out=out)) < 8 * a.nbytes  # Expanded, 32 times.


@on(NUMPY, TORCH_CUDA)
def test_attention_heads_are_read_in_place(library):
    shape, dtype = (4, 6, 128, 128), "bfloat16" if library.on_gpu else "float32"
    q, k, out = (Placed(library, each, Layout("H")).array for each in whole_values(*[shape] * 3, dtype=dtype))
    assert peak_bytes(library, lambda: cutlass.matmul(q, k.mT, out=out)) < q.nbytes / 4


@pytest.mark.torch
@on(NUMPY, CUPY)
def test_result_is_of_the_library_of_a(library):
    torch = TORCH_CUDA if library.on_gpu else TORCH_CPU
    a, b = whole_values((40, 24), (24, 48), dtype="bfloat16")
    expected = a.astype(float) @ b.astype(float)
    assert_equal(library, cutlass.matmul(library.array(a), torch.array(b)), expected)
    assert_equal(torch, cutlass.matmul(torch.array(a), library.array(b)), expected)


@on(NUMPY, TORCH_CPU, TORCH_CUDA)
@pytest.mark.parametrize(
    ("type", "result"),
    [
        *((type, type) for type in ("f16", "bf16", "f32", "f64", "c64", "c128")),
        *[("s8", "s32"), ("u8", "s32"), ("e4m3", "bf16"), ("e5m2", "bf16")],
    ],
)
def test_type_of_the_result(library, type, result):
    ones = library.array(np.ones((16, 16)), TYPES[type])
    d = cutlass.matmul(ones, ones)
    assert d.dtype == library.dtype(TYPES[result])
    assert_equal(library, d, np.full((16, 16), 16))


@on(NUMPY, TORCH_CPU)
def test_out_dtype_may_be_named_in_any_library(library):
    ones = library.array(np.ones((4, 4)), "float32")
    for name in (cutlass.half_t, np.float16, np.dtype("float16"), library.dtype("float16")):
        assert cutlass.matmul(ones, ones, out_dtype=name).dtype == library.dtype("float16")


def copy_through(library, values, dtype, **options):
    """`values` times one, as a column of a product large enough for the tiled kernels."""
    a = np.zeros((72, 64), dtype)
    a[: len(values), 0] = values
    d = cutlass.matmul(library.array(a), library.array(np.ones((64, 72)), dtype), **options)
    return library.download(d)[: len(values), -1].astype(np.float64).tolist()


@on_each_device
def test_f32_is_true_f32(library):
    assert copy_through(library, [1 + 2**-23], "float32") == [1 + 2**-23]


@on_each_device
@pytest.mark.parametrize(
    ("out_dtype", "values", "expected"),
    [
        ("float16", [2049, 2051, 2049.01, 65519, 65520, 2**-25], [2048, 2052, 2050, 65504, np.inf, 0]),
        ("bfloat16", [257, 259, 257.01, -259], [256, 260, 258, -260]),
        ("float8_e4m3fn", [17, 19, 465, 1e9, -1e9], [16, 20, 448, 448, -448]),
        ("float8_e5m2", [9, 11, 1e9, -1e9], [8, 12, 57344, -57344]),
        ("int8", [0.5, 1.5, -2.5, 127.5, 1e20, -1e20], [0, 2, -2, 127, 127, -128]),
        ("uint8", [-1, 254.5, 256], [0, 254, 255]),
        ("int32", [2.5, 2**31, -1e20], [2, 2**31 - 1, -(2**31)]),
    ],
)
def test_narrowing_rounds_to_even_and_saturates_integers_and_fp8(library, out_dtype, values, expected):
    assert copy_through(library, values, "float32", out_dtype=np.dtype(out_dtype)) == expected


@on_each_device
@pytest.mark.parametrize("type", ["f16", "bf16", "e4m3", "e5m2"])
def test_narrow_floats_accumulate_in_f32(library, type):
    # 20,001 needs 15 bits: more than any of these types has, or an fp8 tensor core keeps.
    ones = np.zeros((72, 20_480), TYPES[type])
    ones[:, :20_001] = 1
    ones = library.array(ones)
    assert_equal(library, cutlass.matmul(ones, ones.T, out_dtype=np.float32), np.full((72, 72), 20_001))


@on_each_device
def test_integer_results_never_pass_through_f32(library):
    a, c = (
        library.array(np.full((40, 2049), 127), "int8"),
        library.array(np.full((40, 40), 2**24 + 1), "int32"),
    )
    d = cutlass.matmul(a, a.T, c, alpha=3, beta=2)
    assert_equal(library, d, np.full((40, 40), 3 * 2049 * 127**2 + 2 * (2**24 + 1)))


@on_each_device
def test_s32_sums_wrap(library):
    a = library.array(np.full((8, 40_000), 255), "uint8")
    assert_equal(library, cutlass.matmul(a, a.T), np.full((8, 8), 40_000 * 255**2 - 2**32))


@on_each_device
def test_integers_take_a_fractional_scale(library):
    assert copy_through(library, [1, 3, 5, 127], "int8", alpha=0.5, out_dtype=np.int8) == [0, 2, 2, 64]


@on(TORCH_CPU, TORCH_CUDA)
def test_parameters_work_while_autograd_is_off(library):
    a, b = whole_values((40, 24), (24, 48))
    with library.module.no_grad():
        d = cutlass.matmul(library.array(a), library.module.nn.Parameter(library.array(b)))
    assert_equal(library, d, a @ b)


@on_gpu_libraries
def test_packed_aligned_product_allocates_nothing(library):
    a, b = map(library.array, whole_values((4, 512, 256), (4, 256, 512), dtype="float16"))
    out = cutlass.matmul(a, b)
    pool = CUPY.module.cuda.MemoryPool()
    with CUPY.module.cuda.using_allocator(pool.malloc):
        assert peak_bytes(TORCH_CUDA, lambda: cutlass.matmul(a, b, out=out)) == 0
    assert pool.total_bytes() == 0

"""Inputs of kinds that have broken other GEMM libraries. Every result is exact."""

import os

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import (
    CUPY,
    NUMPY,
    TORCH_CUDA,
    Layout,
    Lent,
    Placed,
    on,
    on_each_device,
    on_every_library,
)
from conformance.support.products import assert_equal
from cutlass_py.backends.arrays import dlpack
from cutlass_py.epilogue.thread import LinearCombinationRelu
from cutlass_py.gemm.device import Gemm, GemmSplitKParallel
from cutlass_py.layout import RowMajor


@on_each_device
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("alpha", [10**20, -(10**40)])
def test_scale_that_is_an_integer_of_over_64_bits(library, dtype, alpha):
    ones = library.full((4, 4), 1, dtype)
    assert complex(cutlass.matmul(ones, ones, alpha=alpha)[3, 3]) == 4 * float(alpha)


@on_each_device
@pytest.mark.parametrize("batch", [65535, 65536, 65537])
def test_more_batches_than_a_grid_has(library, batch):
    values = (np.arange(batch, dtype=np.float32) % 251 + 1)[:, None, None]
    d = cutlass.matmul(library.full((batch, 16, 8), 1), library.full((batch, 8, 16), values))
    assert d.shape == (batch, 16, 16)
    assert (library.download(d) == 8 * values).all()


@on_each_device
def test_more_than_2_to_the_31_outputs(library):
    if not (library.on_gpu or os.environ.get("CI")):
        pytest.skip("takes 4.3 GB; set CI=true to run it")
    values = (np.arange(8209) % 7 + 1)[:, None, None]
    d = cutlass.matmul(
        library.full((8209, 512, 1), values, "bfloat16"), library.full((8209, 1, 512), 1, "bfloat16")
    )
    for batch in (0, 8191, 8192, 8208):
        assert_equal(library, d[batch], np.full((512, 512), batch % 7 + 1))


@on_every_library
def test_empty_k_leaves_the_scaled_c(library):
    d = cutlass.matmul(*(library.full(shape, 1) for shape in [(2, 0), (0, 2), (2, 2)]), beta=2)
    assert_equal(library, d, np.full((2, 2), 2))


@on_every_library
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_c_is_not_read_when_beta_is_zero(library, value):
    one = library.full((1, 1, 1), 1)
    assert_equal(library, cutlass.matmul(one, one, library.full((1, 1, 1), value), beta=0), [[[1]]])


@on_every_library
@pytest.mark.parametrize("offset", [0, 1])
def test_tiny_column_major_operands_at_odd_addresses(library, offset):
    a, b = (
        Placed(
            library,
            np.arange(rows * columns, dtype="float16").reshape(columns, rows).T,
            Layout("T", offset=offset),
        )
        for rows, columns in [(2, 3), (3, 4)]
    )
    assert_equal(library, cutlass.matmul(a.array, b.array), [[10, 28, 46, 64], [13, 40, 67, 94]])


@on_every_library
def test_corners_of_larger_buffers(library):
    def cornered(inside, outside):
        return np.pad(np.full((16, 16), inside, "float16"), (0, 16), constant_values=outside)

    a, b, d = map(library.array, (cornered(1, 100), cornered(1, 100), cornered(-7, -7)))
    cutlass.matmul(a[:16, :16], b[:16, :16], out=d[:16, :16])
    assert_equal(library, d, cornered(16, -7))


@on_every_library
def test_batch_stride_of_zero(library):
    values = np.arange(1, 33)[:, None, None]
    a = library.module.broadcast_to(library.full((32, 32), 1), (32, 32, 32))
    d = cutlass.matmul(a, library.full((32, 32, 32), values))
    assert_equal(library, d, np.broadcast_to(32 * values, (32, 32, 32)))


@on(NUMPY, CUPY)
def test_negative_stride(library):
    a, b = library.array(np.arange(12).reshape(3, 4), "float32")[:, ::-1].T, library.full((3, 1), 1)
    assert_equal(library, cutlass.matmul(a, b), [[21], [18], [15], [12]])


@on(NUMPY, CUPY)
def test_negative_stride_through_dlpack(library):
    a, b = library.array(np.arange(12).reshape(3, 4), "float32")[:, ::-1].T, library.full((3, 1), 1)
    if dlpack.export(a, None).strides == (-1, 4):
        assert_equal(library, cutlass.matmul(Lent(a), b), [[21], [18], [15], [12]])
    else:
        with pytest.raises(ValueError, match=r"^a, .* impossible"):
            cutlass.matmul(Lent(a), b)


def test_impossible_stride_through_dlpack():
    a = Lent(np.lib.stride_tricks.as_strided(np.ones(12, np.float32), (4, 3), (2**60, 16)))
    with pytest.raises(ValueError, match=r"^a, .* impossible"):
        cutlass.matmul(a, np.ones((3, 1), np.float32))


@on_each_device
def test_one_array_in_several_roles(library):
    x, y = (library.full((2, 999, 999), 1, "float64") for _ in range(2))
    assert_equal(library, cutlass.matmul(x, x, y, out=y), np.full((2, 999, 999), 1000))
    assert_equal(library, cutlass.matmul(x, x, out=x), np.full((2, 999, 999), 999))


@on_each_device
def test_alpha_applies_before_the_sum_is_narrowed(library):
    d = cutlass.matmul(
        library.full((8, 256), 32, "float16"), library.full((256, 8), 32, "float16"), alpha=1 / 1024
    )
    assert_equal(library, d, np.full((8, 8), 256))


@on_each_device
def test_s8_output_clamps(library):
    d = cutlass.matmul(
        library.array([[100], [-100]], "int8"), library.array([[2]], "int8"), out_dtype=np.int8
    )
    assert_equal(library, d, [[127], [-128]])


@on(NUMPY, TORCH_CUDA)
@pytest.mark.parametrize(("type", "half"), [("float32", 128), ("float32", 16_384), ("float16", 16_384)])
def test_activation_applies_once_however_k_is_split(library, type, half):
    b = library.full((2 * half, 8), np.repeat([-1, 2], half)[:, None], type)
    a, c = library.full((8, 2 * half), 1, type), library.full((8, 8), 1)
    for _ in range(2):
        d = cutlass.matmul(a, b, c, activation="relu", out_dtype=np.float32)
        assert_equal(library, d, np.full((8, 8), half + 1))


@on_each_device
@pytest.mark.parametrize("way", ["serial", "parallel"])
def test_an_operator_applies_relu_once_and_can_reuse_its_workspace(library, way):
    types, relu = (cutlass.float32, RowMajor) * 3, LinearCombinationRelu(cutlass.float32, 1)
    if way == "serial":
        Operator = Gemm(*types, EpilogueOutputOp=relu, SplitKSerial=True)
    else:
        Operator = GemmSplitKParallel(*types, EpilogueOutputOp=relu)
    b = library.full((256, 8), np.repeat([-1, 2], 128)[:, None])
    a, c, d = (library.full(shape, 1) for shape in [(8, 256), (8, 8), (8, 8)])
    args = Operator.Arguments((8, 8, 256), (a, 256), (b, 8), (c, 8), (d, 8), (1, 1), 2)
    workspace = library.full((Operator.get_workspace_size(args),), 255, "uint8")
    for _ in range(2):
        d[...] = 0
        assert Operator()(args, workspace) is cutlass.Status.kSuccess
        assert_equal(library, d, np.full((8, 8), 129))

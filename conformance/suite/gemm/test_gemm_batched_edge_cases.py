"""Inputs of kinds that have broken other GEMM libraries. Every result is exact."""

import numpy as np
import pytest

from conformance.support.libraries import CUPY, on, on_each_device
from cutlass_py import Pointer, Status, arch, bfloat16_t, float32, float64, half_t, int8_t, int32_t
from cutlass_py.epilogue.thread import LinearCombinationClamp
from cutlass_py.gemm.device import GemmBatched
from cutlass_py.layout import ColumnMajor, RowMajor


def row_major(element, *rest, output=None, **named):
    return GemmBatched(element, RowMajor, element, RowMajor, output or element, RowMajor, *rest, **named)


Sgemm = row_major(float32)
Hgemm = row_major(half_t, float32)
HopperGemm = row_major(half_t, float32, arch.OpClassTensorOp, arch.Sm90)


def packed_arguments(Gemm, a, b, c, d, scalars=(1, 0)):
    """For packed row-major arrays of three axes; one with a single matrix is broadcast."""
    operands = []
    for array in (a, b, c, d):
        batches, rows, columns = (1, 0, 0) if array is None else array.shape
        operands += [(array, columns), rows * columns * (batches > 1)]
    return Gemm.Arguments((*d.shape[1:], a.shape[2]), *operands, scalars, d.shape[0])


def multiply(Gemm, library, a, b, c=None, scalars=(1, 0)):
    shape = max(len(a), len(b)), a.shape[1], b.shape[2]
    a, b = library.array(a, Gemm.ElementA.dtype), library.array(b, Gemm.ElementB.dtype)
    c, d = (
        x if x is None else library.array(x, Gemm.ElementC.dtype) for x in (c, np.full(shape, -7, np.int8))
    )
    args = packed_arguments(Gemm, a, b, c, d, scalars)
    assert Gemm()(args) is Status.kSuccess, Gemm.explain(args)
    return library.download(d)


@pytest.mark.spec("device::GemmBatched::run", oracle="numpy", deviation="batches-fill-the-grid")
@on_each_device
@pytest.mark.parametrize("batch_count", [65535, 65536, 65537])
def test_more_batches_than_a_grid_is_deep(library, batch_count):
    factors = (np.arange(batch_count, dtype=np.float32) % 251 + 1)[:, None, None]
    d = multiply(Sgemm, library, np.ones((1, 16, 8)), np.broadcast_to(factors, (batch_count, 8, 16)))
    assert (d == 8 * factors).all()


@on(CUPY)
def test_an_output_of_more_than_2_to_the_31_elements(library):
    Gemm, factors = row_major(bfloat16_t, float32), np.arange(8209) % 7 + 1
    a = library.array(np.broadcast_to(factors[:, None, None], (8209, 512, 1)), bfloat16_t.dtype)
    b = library.array(np.ones((1, 1, 512)), bfloat16_t.dtype)
    d = library.module.zeros((8209, 512, 512), bfloat16_t.dtype)
    assert Gemm()(packed_arguments(Gemm, a, b, None, d)) is Status.kSuccess
    for batch in (0, 8191, 8192, 8208):
        assert (d[batch].get() == factors[batch]).all()


@on_each_device
def test_an_empty_inner_product_leaves_beta_times_c(library):
    assert (
        multiply(Sgemm, library, np.ones((1, 2, 0)), np.ones((1, 0, 2)), np.ones((1, 2, 2)), (1, 2)) == 2
    ).all()


@on_each_device
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("beta", [0.0, -0.0])
def test_a_zero_beta_ignores_c(library, poison, beta):
    one = np.ones((1, 1, 1))
    assert multiply(Sgemm, library, one, one, poison * one, (1, beta)).item() == 1


@on_each_device
@pytest.mark.parametrize("start", [0, 1])
def test_odd_sizes_at_odd_addresses(library, start):
    types = half_t, ColumnMajor, half_t, ColumnMajor, half_t, ColumnMajor, float32
    a, b, d = (library.array(np.arange(-start, count), np.float16) for count in (6, 12, 8))
    operands = (Pointer(a, start), 2), 0, (Pointer(b, start), 3), 0, (), 0, (Pointer(d, start), 2), 0
    arguments = (2, 4, 3), *operands, (), 1
    assert GemmBatched(*types, arch.OpClassTensorOp, arch.Sm90)()(arguments) is Status.kErrorMisalignedOperand
    assert GemmBatched(*types)()(arguments) is Status.kSuccess
    assert library.download(d)[start:].reshape(4, 2).T.tolist() == [[10, 28, 46, 64], [13, 40, 67, 94]]


@on_each_device
@pytest.mark.parametrize("Gemm", [Hgemm, HopperGemm], ids=["simt", "wgmma"])
def test_corners_of_larger_buffers(library, Gemm):
    corner = np.zeros((32, 32), bool)
    corner[:16, :16] = True
    a, d = (
        library.array(np.where(corner, 1, 100), np.float16),
        library.array(np.full((32, 32), -7), np.float16),
    )
    assert (
        Gemm()(Gemm.Arguments((16, 16, 16), (a, 32), 0, (a, 32), 0, (), 0, (d, 32), 0, (), 1))
        is Status.kSuccess
    )
    np.testing.assert_array_equal(library.download(d), np.where(corner, 16, -7))


@on_each_device
def test_a_batch_stride_of_zero(library):
    factors = np.arange(1, 33)[:, None, None]
    assert (multiply(Sgemm, library, np.ones((1, 32, 32)), factors * np.ones((32, 32))) == 32 * factors).all()


@on_each_device
def test_d_may_be_c_but_not_a_factor(library):
    Gemm = row_major(float64)
    a, d = (library.array(np.ones((2, 999, 999))) for _ in range(2))
    assert Gemm()(packed_arguments(Gemm, a, a, None, a)) is Status.kErrorInvalidLayout
    assert Gemm()(packed_arguments(Gemm, a, a, d, d, (1, 1))) is Status.kSuccess
    assert (library.download(a) == 1).all() and (library.download(d) == 1000).all()


@on_each_device
@pytest.mark.parametrize("Gemm", [Hgemm, HopperGemm], ids=["simt", "wgmma"])
def test_alpha_applies_before_narrowing(library, Gemm):
    a, b = np.full((1, 8, 256), 32), np.full((1, 256, 8), 32)
    assert (multiply(Gemm, library, a, b, scalars=(1 / 1024, 0)) == 256).all()


@on_each_device
def test_a_clamped_int8_output(library):
    clamp = LinearCombinationClamp(int8_t, 1, int32_t, float32)
    Gemm = row_major(int8_t, int32_t, EpilogueOutputOp=clamp, AlignmentA=1, AlignmentB=1)
    assert multiply(Gemm, library, np.array([[[100], [-100]]]), np.array([[[2]]])).ravel().tolist() == [
        127,
        -128,
    ]


@pytest.mark.spec("device::GemmBatched::update", oracle="numpy", deviation="batched-update")
@on_each_device
def test_update_takes_strides_and_scalars(library):
    ones, d = (library.array(np.ones((2, 8, 8)), np.float32) for _ in range(2))
    gemm, args = Sgemm(), packed_arguments(Sgemm, ones, ones, None, d)
    assert gemm(args) is Status.kSuccess
    args.ref_A, args.stride_A = (library.array(np.repeat([1, 100, 2], 64), np.float32), 8), 128
    args.epilogue.alpha = 2
    assert (gemm.update(args), gemm.run()) == (Status.kSuccess,) * 2
    assert (library.download(d) == np.array([16, 32])[:, None, None]).all()


@on(CUPY)
@pytest.mark.parametrize("Gemm", [Hgemm, HopperGemm], ids=["simt", "wgmma"])
def test_a_call_can_be_captured_in_a_graph(library, Gemm):
    cupy = library.module
    a, b, d = (library.array(np.ones((1, 64, 64)), np.float16) for _ in range(3))
    args = packed_arguments(Gemm, a, b, None, d)
    assert Gemm()(args) is Status.kSuccess
    cupy.cuda.Device().synchronize()
    stream = cupy.cuda.Stream(non_blocking=True)
    stream.begin_capture()
    status = Gemm()(args, None, stream)
    graph = stream.end_capture()
    with stream:
        a.fill(2)
        d.fill(0)
        graph.launch(stream)
        assert status is Status.kSuccess and (d.get() == 128).all()

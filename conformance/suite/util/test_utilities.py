"""What NVIDIA's headers cannot tell of `HostTensor` and `reference.host`: a GPU's memory, and bad input."""

import copy
import pickle

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, NUMPY, on
from cutlass_py import HostTensor, Status, arch, float32, half_t, int4b_t, int32_t, uint1b_t
from cutlass_py.layout import ColumnMajor, RowMajor, TensorNHWC
from cutlass_py.reference import host


def filled(element, order, extent, seed, most=4, xp=np):
    tensor = HostTensor(element, order)(extent, xp=xp)
    host.TensorFillRandomUniform(tensor.host_view(), seed, most, -most, 0)
    tensor.sync_device()
    return tensor


def matrix(tensor):
    return tensor.host_ref()[np.indices(tensor.extent())].astype(np.float64)


@on(NUMPY, CUPY)
def test_a_program_runs_as_it_is_written_in_cpp(library):
    xp, size = library.module, (24, 16, 40)
    a, b = filled(half_t, RowMajor, (24, 40), 1, xp=xp), filled(half_t, ColumnMajor, (40, 16), 2, xp=xp)
    c, d, expected = (filled(float32, RowMajor, (24, 16), seed, xp=xp) for seed in (3, 4, 5))
    types = half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor
    Gemm = cutlass.gemm.device.Gemm(*types)
    arguments = Gemm.Arguments(size, a.device_ref(), b.device_ref(), c.device_ref(), d.device_ref(), (2, -1))
    assert Gemm()(arguments) == Status.kSuccess
    host.Gemm(*types, float32, float32)()(
        size, 2, a.host_ref(), b.host_ref(), -1, c.host_ref(), expected.host_ref()
    )

    assert library.owns(d.device_data().array)
    assert host.TensorNotEquals(d.host_view(), expected.host_view())
    d.sync_host()
    assert host.TensorEquals(d.host_view(), expected.host_view())
    np.testing.assert_array_equal(matrix(d), 2 * matrix(a) @ matrix(b) - matrix(c))


@on(NUMPY, CUPY)
@pytest.mark.parametrize("element", [cutlass.bfloat16_t, cutlass.float_e4m3_t, cutlass.tfloat32_t, int4b_t])
def test_every_kind_of_element_goes_to_the_device_and_back(library, element):
    tensor = filled(element, RowMajor, (3, 5), 1, xp=library.module)
    before = matrix(tensor)
    host.TensorFill(tensor.host_view())
    tensor.sync_host()
    assert before.any()
    np.testing.assert_array_equal(matrix(tensor), before)


@pytest.mark.gpu
def test_the_device_is_the_gpu_where_there_is_one():
    tensor = HostTensor(float32, RowMajor)((2, 2))
    assert CUPY.owns(tensor.device_data().array)
    with pytest.raises(ValueError, match="dst is on a GPU"):
        host.TensorFill(tensor.device_view())


@pytest.mark.spec("HostTensor::kElementsPerStoredItem", oracle="numpy", deviation="host-tensor-sizes")
@pytest.mark.parametrize(("element", "share", "stored"), [(int4b_t, 2, 8), (uint1b_t, 8, 2), (half_t, 1, 15)])
def test_sub_byte_elements_share_bytes(element, share, stored):
    tensor = HostTensor(element, RowMajor)((1, 1), False)
    tensor.resize((3, 5), False)
    assert (tensor.kElementsPerStoredItem, tensor.host_data().array.size) == (share, stored)
    assert (tensor.capacity(), tensor.size(), tensor.device_backed()) == (15, share * stored, False)

    codes = np.arange(15) % 2
    tensor.host_data()[np.arange(15)] = codes.astype(element.dtype)
    bits = (codes[:, None] >> np.arange(element.bits) & 1).ravel()
    packed = np.packbits(bits, bitorder="little") if element.bits < 8 else codes.astype(element.dtype)
    assert tensor.host_data().array.tobytes() == packed.tobytes()
    assert tensor.kElementsPerStoredItem == np.unpackbits(packed[:1].view(np.uint8)).size // element.bits


@pytest.mark.spec("HostTensor::Stride", oracle="numpy")
def test_strides_have_the_layouts_type():
    tensor = HostTensor(float32, TensorNHWC)((2, 3, 4, 5), False)
    strides = np.zeros((2, 3, 4, 5), np.uint8).strides
    assert tensor.Stride is TensorNHWC.Stride
    assert tensor.stride() == tensor.Stride(*strides[2::-1])


def test_a_copy_that_ends_inside_a_byte_leaves_the_rest_of_it():
    tensor, memory = HostTensor(int4b_t, RowMajor)((1, 3), False), np.full(2, 0xFF, np.uint8)
    host.TensorFillSequential(tensor.host_view(), 1)
    tensor.copy_out_host_to_host(memory)
    assert memory.tolist() == [0x21, 0xF3]


@pytest.mark.spec("reference::host::TensorUpdateDiagonal", oracle="numpy", deviation="diagonal-update-works")
def test_only_the_diagonal_is_updated():
    tensor = filled(float32, ColumnMajor, (3, 5), 1)
    expected = matrix(tensor)
    np.fill_diagonal(expected, 9)
    host.TensorUpdateDiagonal(tensor.host_view(), 9)
    np.testing.assert_array_equal(matrix(tensor), expected)


def test_bits_truncate_toward_zero():
    whole, exact = (HostTensor(cutlass.float64, TensorNHWC)((2, 3, 4, 5), False) for _ in range(2))
    host.TensorFillRandomUniform(exact.host_view(), 7, 3, -3)
    host.TensorFillRandomUniform(whole.host_view(), 7, 3, -3, 2)
    np.testing.assert_array_equal(whole.host_data().array, np.trunc(4 * exact.host_data().array) / 4)


def test_the_hosts_product_counts_differing_bits():
    a, b = filled(uint1b_t, RowMajor, (3, 16), 1), filled(uint1b_t, ColumnMajor, (16, 4), 2)
    c = HostTensor(int32_t, RowMajor)((3, 4), False)
    types = uint1b_t, RowMajor, uint1b_t, ColumnMajor, int32_t, RowMajor, int32_t, int32_t
    host.Gemm(*types, arch.OpXorPopc)()((3, 4, 16), 1, a.host_ref(), b.host_ref(), 0, c.host_ref())
    np.testing.assert_array_equal(matrix(c), (matrix(a)[:, :, None] != matrix(b)).sum(1))
    assert matrix(c).any()


def test_the_hosts_product_tells_an_initial_sum_from_an_output():
    product = host.Gemm(*[float32, RowMajor] * 3, float32, float32)()
    a, c, d = np.ones((3, 2, 2), np.float32)
    arguments = (2, 2, 2), 1, (a, 2), (a, 2), 0, (c, 2)
    with pytest.raises(TypeError, match="tensor_d must be a TensorRef"):
        product(*arguments, d)
    assert (c == 1).all()
    for initial, total in ((5, 7), (cutlass.bfloat16_t(3), 5)):
        product(*arguments, initial)
        assert (c == total).all()


@pytest.mark.parametrize("duplicate", [copy.copy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_its_own_memory(duplicate):
    tensor = filled(half_t, RowMajor, (3, 5), 1)
    other, before = duplicate(tensor), matrix(tensor)
    host.TensorFill(tensor.host_view())
    np.testing.assert_array_equal(matrix(other), before)


def test_bad_arguments_are_named_before_anything_is_written():
    tensor, kind = HostTensor(float32, RowMajor)((2, 3), False), HostTensor(float32, RowMajor)
    for call, error, words in [
        (lambda: kind((2, -1)), ValueError, "extent must not be negative"),
        (lambda: kind((2, 2), ColumnMajor(2)), TypeError, "layout must be a RowMajor"),
        (lambda: kind((2, 2), xp="cupy"), TypeError, "xp must be the module"),
        (lambda: tensor.copy_in_host_to_host(np.ones(5, np.float32)), IndexError, "6 elements"),
        (lambda: tensor.copy_in_host_to_host(np.ones(6)), TypeError, "must hold float32"),
        (lambda: tensor.copy_in_host_to_device(np.ones(6, np.float32)), ValueError, "no copy on the device"),
        (lambda: host.TensorFill(tensor, 1), TypeError, "dst must be a TensorView, not HostTensor"),
        (lambda: host.TensorFill(tensor.host_view(), 1j), TypeError, "does not convert to float32"),
        (lambda: host.TensorFill(tensor.host_view(1), 1), IndexError, "element 6 is outside"),
        (lambda: host.TensorFill(tensor.device_view(), 1), ValueError, "dst is null"),
        (
            lambda: cutlass.reorder_column(12, *[tensor.host_ref()] * 2, (1, 3, 2)),
            ValueError,
            "multiple of 8",
        ),
    ]:
        with pytest.raises(error, match=words):
            call()
        assert not tensor.host_data().array.any()

"""The private order of 4-bit codes."""

import numpy as np
import pytest

from cutlass_py.backends import packing


@pytest.mark.parametrize("shape", [(16, 16), (48, 16), (16, 80), (3, 32, 48), (0, 16, 16), (16, 0)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_each_code_lies_at_its_position_and_comes_back(shape, dtype):
    codes = np.random.default_rng(0).integers(-8, 8, shape).astype(dtype)
    packed = packing.pack(codes)
    *batch, rows, depth = shape
    assert packed.shape == (*batch, rows, depth // 2)
    assert packed.flags.c_contiguous

    position = packing.position(*np.indices((rows, depth)), depth)
    found = packed.reshape(*batch, rows * depth // 2)[..., position // 2] >> position % 2 * 4 & 15
    np.testing.assert_array_equal(found, codes & 15)
    np.testing.assert_array_equal(packing.unpack(packed, np.empty_like(codes)), codes & 15)


def test_a_slice_of_whole_squares_is_a_packed_matrix():
    codes = np.random.default_rng(0).integers(0, 16, (64, 32), np.uint8)
    np.testing.assert_array_equal(packing.pack(codes)[16:48], packing.pack(codes[16:48]))

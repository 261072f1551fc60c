"""Tensors whose values are not simply those in their memory give PyTorch's result, or are refused."""

import pytest

import cutlass_py as cutlass
from conformance.support.entries import ENTRIES, warmed

pytestmark = pytest.mark.torch


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("offset", [0, 8])
def test_a_view_of_freed_storage_is_refused(squares, entry, position, offset):
    function = warmed(entry, *squares[:2])
    squares[position] = squares[0].new_ones(16, 8)[offset : offset + 8]
    squares[position].untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory"):
        function(*squares)


def test_storage_that_is_too_short_is_refused(squares):
    a, b, _ = squares
    a.untyped_storage().resize_(64)
    with pytest.raises(ValueError, match="no memory"):
        cutlass.MatmulPlan(a, b)

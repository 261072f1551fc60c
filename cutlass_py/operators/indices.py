"""Operands whose lines are gathered or scattered through an array of indices."""

from __future__ import annotations

import numpy as np

from ..core.elements import int32_t
from ..core.overloads import integer_range
from ..core.status import Status
from .checks import Matrices, Refusal, check_address, check_bounds
from .request import Form, Place, Sizes


def index_array(form: Form, place: Place, sizes: Sizes) -> Matrices:
    """The indices of an operand that has them: one for each line."""
    assert place.indices is not None
    return Matrices(*place.indices, int32_t, (1, 1, form.lines(sizes)[0]), (0, 0, 1))


def indexed(plain: Matrices, form: Form, place: Place, sizes: Sizes) -> Matrices:
    """`plain`, which has passed `check_lines`, with as many lines as its greatest index needs.

    It reads the indices, and so waits for a GPU.
    """
    indices, axis = index_array(form, place, sizes), int(not form.orientation[0])
    (count, _), leading, pointer = form.lines(sizes), place.leading_dimension, place.pointer
    reached, available = count, 1
    if sizes.m and sizes.n and not plain.is_empty:
        check_bounds(line := _with_lines(plain, axis, 1))
        check_bounds(indices)
        check_address(indices.name, indices.pointer, 1, "its alignment")
        assert pointer is not None and indices.pointer is not None
        spare = pointer._count - 1 - pointer.offset - line.span[1]
        available = min(1 + spare // leading, integer_range(int32_t)[-1])
        values = indices.pointer._on_host(count)
        for position in np.flatnonzero((values < 0) | (values >= available))[:1]:
            found = f"{indices.name}[{position}] is {values[position]}"
            reason = f"{found}, but {place.name}'s array has {available} {('rows', 'columns')[axis]}"
            raise Refusal(Status.kErrorInvalidProblem, reason)
        reached = int(values.max()) + 1
    encoding = plain.encoding._replace(indexed=(0, available) if axis else (available, 0))
    return _with_lines(plain, axis, reached)._replace(encoding=encoding)


def check_distinct(indices: Matrices) -> None:
    """Two lines that are scattered to one place would race."""
    assert indices.pointer is not None
    values, counts = np.unique(indices.pointer._on_host(indices.extents[2]), return_counts=True)
    for value in values[counts > 1][:1]:
        raise Refusal(Status.kErrorInvalidLayout, f"{indices.name} has {value} more than once")


def _with_lines(matrices: Matrices, axis: int, count: int) -> Matrices:
    batches, rows, columns = matrices.extents
    return matrices._replace(extents=(batches, rows, count) if axis else (batches, count, columns))

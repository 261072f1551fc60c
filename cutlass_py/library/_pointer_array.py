"""Products whose matrices lie anywhere. On a GPU they are one launch, which finds them through a table."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends.arrays import libraries
from ..backends.cuda.runtime import driver
from ..backends.problem import Encoding, Operand
from ..core.elements import int64_t
from ..core.pointer import Pointer
from ..gemm.device._launch import Ready
from ..gemm.device._validation import Matrices, bit_range, check_apart, common_device
from ..gemm.device._work import Work

_D = 2
# Makes a stand-in for differing strides that no kernel takes for zero, one or a row's length.
_UNUSUAL = 1 << 40


def check_independent(works: Sequence[Work]) -> None:
    """No product may write what another reads or writes. Each has been checked alone."""
    common_device(each for work in works for each in work.arguments)
    if works[0].arguments[_D].is_empty:
        return
    spans = sorted(
        (*bit_range(each), index, slot)
        for index, work in enumerate(works)
        for slot, each in enumerate(work.arguments)
        if not each.is_empty
    )
    # A sweep over addresses, so that only matrices whose spans meet are compared.
    inputs: list[tuple[int, int, Matrices]] = []
    outputs: list[tuple[int, int, Matrices]] = []
    for low, high, index, slot in spans:
        matrices, is_output = works[index].arguments[slot], slot == _D
        for earlier in (outputs, inputs) if is_output else (outputs,):
            earlier[:] = [entry for entry in earlier if entry[0] > low]
            for _, other_index, other in earlier:
                if other_index != index:
                    check_apart(*((matrices, other) if is_output else (other, matrices)))
        (outputs if is_output else inputs).append((high, index, matrices))


def merged(works: Sequence[Work]) -> Work:
    """One batch whose operands are all listed. It keeps every array alive."""
    first = works[0]
    a, b, d, *sources = map(_listed, zip(*(work.arguments for work in works), strict=True))
    problem = dataclasses.replace(first.problem, batch=(1, len(works)), a=a, b=b, d=d, sources=tuple(sources))
    return first._replace(problem=problem, arguments=tuple(each for work in works for each in work.arguments))


def with_table(ready: Ready, stream: Any) -> Ready:
    """Upload the entries that ``kernels/common/tensor.cuh`` reads. It waits, so any stream may follow."""
    work, count = ready.work, ready.work.problem.batch_count
    operands = work.problem.a, work.problem.b, work.problem.d, *work.problem.sources
    table = np.empty((len(operands), count, 3), np.int64)
    for slot, operand in enumerate(operands):
        matrices, axis = work.arguments[slot :: len(operands)], _leading_axis(operand.strides[2:])
        table[slot] = [(each.address, each.strides[1 + axis], count) for each in matrices]

    library, device = work.library, work.device
    handle = libraries.current_stream(library, device) if stream is None else libraries.stream_handle(stream)
    array, address = libraries.empty(library, device, (table.size,), int64_t, handle)
    with driver.on_device(device):
        driver.call("cuMemcpyHtoDAsync", address, table.ctypes.data, table.nbytes, handle)
        driver.call("cuStreamSynchronize", handle)
    kept = Matrices("the table", Pointer(array), int64_t, (1, 1, table.size), (0, 0, 1))
    addresses = tuple(address + slot * table.strides[0] for slot in range(len(operands)))
    return Ready(work._replace(arguments=(*work.arguments, kept)), ready.plan, addresses)


def _listed(matrices: Sequence[Matrices]) -> Operand:
    """An operand that is as aligned as the least aligned of `matrices`."""
    alignment = min(each.operand.alignment for each in matrices)
    by_axis = [{each.strides[axis] for each in matrices} for axis in (1, 2)]
    row, column = (
        functools.reduce(operator.or_, map(abs, x), _UNUSUAL) if len(x) > 1 else min(x) for x in by_axis
    )
    is_uniform = all(len(strides) == 1 for strides in by_axis)
    encoding = Encoding(listing="addresses" if is_uniform else "strides")
    return Operand(matrices[0].element, (0, 0, row, column), alignment, encoding)


def _leading_axis(strides: Sequence[int]) -> int:
    return int(strides[1] != 1)

"""Products whose matrices lie anywhere. On a GPU they are one launch, which finds them through a table."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends.arrays import libraries
from ..backends.cuda.common.family import is_plain
from ..backends.cuda.families import family_of
from ..backends.cuda.families.one_group import tile_ends
from ..backends.cuda.runtime import driver
from ..backends.problem import Mnk, Operand, operand_fields
from ..core.elements import int64_t
from ..core.pointer import Pointer
from .checks import Matrices
from .job import Job
from .prepare import Ready

# Where strides differ, their bitwise OR stands for them, as it keeps their common alignment. This bit
# is added so that no kernel takes the result for zero, one or a row's length.
_UNUSUAL = 1 << 40


def can_merge(jobs: Sequence[Job]) -> bool:
    """Whether one launch can run `jobs`, which are one operator's. No pass takes a pointer array."""
    problem, config = merged(jobs).problem, jobs[0].config
    family = family_of(config)
    return (
        family.takes_pointer_arrays
        and (config.split_k == 1 or not problem.sizes)
        and all(family.reads(x) for x in (problem.a, problem.b))
        and all(map(is_plain, (problem.d, *problem.sources)))
        # An entry of the table holds one stride, so the other must be 1, or both 0.
        and all(1 in x.strides[2:] or not any(x.strides) for _, x, _ in problem.operands())
    )


def merged(jobs: Sequence[Job]) -> Job:
    """One batch whose operands are all pointer arrays. Its `arguments` are each product's in turn."""
    first = jobs[0]
    names = first.problem.names
    listed = {name: _listed([job.operands[name] for job in jobs]) for name in names}
    problem = dataclasses.replace(first.problem, batch=(1, len(jobs)), **operand_fields(listed))
    sizes = tuple(Mnk(job.problem.m, job.problem.n, job.problem.k) for job in jobs)
    if len(set(sizes)) > 1:
        # Even if every K is empty, only the product's kernel can walk the sizes.
        m, n, k = (max(*axis, 1) for axis in zip(*sizes, strict=True))
        problem = dataclasses.replace(problem, m=m, n=n, k=k, sizes=sizes)
    return first._replace(
        problem=problem,
        arguments=tuple(job.operands[name] for job in jobs for name in names),
        outputs=tuple(job.operands["d"] for job in jobs),
    )


def with_table(ready: Ready, stream: Any) -> Ready:
    """Upload what ``tensor.cuh`` or ``one_group.cuh`` reads. It waits, so any stream may follow."""
    job, count = ready.job, ready.job.problem.batch_count
    operands = [operand for _, operand, _ in job.problem.operands()]
    table = np.empty((len(operands), count, 3), np.int64)
    for slot, operand in enumerate(operands):
        matrices, axis = job.arguments[slot :: len(operands)], _leading_axis(operand.strides[2:])
        table[slot] = [(each.address, each.strides[1 + axis], count) for each in matrices]
    words, table_bytes = table.reshape(-1), table.strides[0]
    if sizes := job.problem.sizes:
        table[:3, :, 2] = np.transpose(sizes)
        config = job.config
        ends = tile_ends(job.problem.transposed() if config.transposed else job.problem, config)
        words = np.append(words, np.array(ends + [0] * (count % 2), np.int32).view(np.int64))

    library, device = job.library, job.device
    handle = libraries.current_stream(library, device) if stream is None else libraries.stream_handle(stream)
    array, address = libraries.empty(library, device, (words.size,), int64_t, handle)
    with driver.on_device(device):
        driver.call("cuMemcpyHtoDAsync", address, words.ctypes.data, words.nbytes, handle)
        driver.call("cuStreamSynchronize", handle)
    kept = Matrices("the table", Pointer(array), int64_t, (1, 1, words.size), (0, 0, 1))
    addresses = tuple(address + slot * table_bytes for slot in range(len(operands)))
    return Ready(job._replace(arguments=(*job.arguments, kept)), ready.plan, addresses)


def _listed(matrices: Sequence[Matrices]) -> Operand:
    """An operand that is as aligned as the least aligned of `matrices`."""
    alignment = min(each.operand.alignment for each in matrices)
    by_axis = [{each.strides[axis] for each in matrices} for axis in (1, 2)]
    row, column = (
        functools.reduce(operator.or_, map(abs, x), _UNUSUAL) if len(x) > 1 else min(x) for x in by_axis
    )
    is_uniform = all(len(strides) == 1 for strides in by_axis)
    encoding = matrices[0].encoding._replace(listing="addresses" if is_uniform else "strides")
    return Operand(matrices[0].element, (0, 0, row, column), alignment, encoding)


def _leading_axis(strides: Sequence[int]) -> int:
    return int(strides[1] != 1)

"""The products of one call, which may be several: a pointer array's, a group's, or the slices of one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..core.arrays import CPU
from ..core.status import Status
from . import pointer_array
from .checks import Refusal, check_overlaps, check_unmoved, common_device
from .job import Job, validate
from .prepare import Ready
from .request import Request


def first_of(values: Any, count: int, name: str, counted_by: str = "batch_count") -> list[Any]:
    """The entries of a host's array that `count` products use."""
    if len(values) < count:
        raise Refusal(
            Status.kErrorInvalidProblem, f"{name} has {len(values)} entries, but {counted_by} is {count}"
        )
    return [values[index] for index in range(count)]


def independent(requests: Iterable[Request]) -> list[Job]:
    """The jobs that have an output, none of which may write what another uses."""
    jobs = [*map(validate, requests)]
    common_device(each for job in jobs for each in job.arguments)
    check_overlaps([job.operands for job in jobs])
    return [job for job in jobs if not job.problem.is_empty]


def in_one_launch(jobs: Sequence[Job]) -> Sequence[Job]:
    """`jobs` as one, if they are on a GPU whose kernel can find their matrices through a table."""
    can_merge = len(jobs) > 1 and jobs[0].device != CPU and pointer_array.can_merge(jobs)
    return [pointer_array.merged(jobs)] if can_merge else jobs


def with_any_table(ready: Ready, stream: Any) -> Ready:
    return pointer_array.with_table(ready, stream) if ready.job.problem.d.encoding.listing else ready


def run_all(launches: Sequence[Ready], stream: Any) -> None:
    for ready in launches[1:]:  # Each checks for itself, but by then the first has written.
        check_unmoved(ready.job.arguments)
    for ready in launches:
        ready.run(stream)

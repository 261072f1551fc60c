"""The ranges into which offsets divide a product."""

from __future__ import annotations

import itertools

from ..problem import Problem
from .arithmetic import Values


def ranges(problem: Problem, d: Values, offsets: Values | None) -> list[tuple[slice, slice, slice]]:
    """The inner batches, the rows and the range of K of each part that has an output.

    It sets `d`'s rows past the last group to zero, once the offsets are known to be right.
    """
    rows, depth = slice(0, problem.m), slice(0, problem.k)
    if problem.groups is None or offsets is None:
        return [] if problem.is_empty else [(slice(0, problem.batch[1]), rows, depth)]
    by_rows, ends = problem.groups.axis == "m", [0, *offsets[0, 0, 0].tolist()]
    extent, parts = problem.m if by_rows else problem.k, []
    for group, (start, end) in enumerate(itertools.pairwise(ends)):
        if end < start:
            raise ValueError(f"offsets must not fall, but offsets[{group}] is {end}, which is under {start}")
        if end > extent:
            raise ValueError(
                f"offsets[{group}] is {end}, but x has {extent} {'rows' if by_rows else 'columns'}"
            )
        one, span = slice(group, group + 1), slice(start, end)
        parts.append((one, span, depth) if by_rows else (one, rows, span))
    if by_rows:
        d[:, 0, ends[-1] :] = 0
    return [part for part in parts if problem.n and part[1].stop > part[1].start]

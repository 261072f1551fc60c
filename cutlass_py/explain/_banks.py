"""How shared memory serves a warp.

It has 32 banks of 4 bytes, and one wavefront reads or writes one word of each. Lanes that want the
same word share it. A warp's 4-byte accesses are served together, its 8-byte ones by half warps, and
its 16-byte ones by quarter warps.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..core.arch import WARP_SIZE

BANKS, BANK_BYTES = 32, 4
IDLE = -1
"""The address of a lane that takes no part."""

Wavefront = dict[int, list[int]]
"""The lanes that it serves from each word, by the word's number."""


@dataclass(frozen=True, eq=False)
class Access:
    """The instructions by which all of a block's warps make one kind of access to shared memory."""

    kind: Literal["load", "store"]
    """Which way the data moves."""
    bytes: int
    """What one lane moves in one instruction."""
    addresses: NDArray[np.int64] = field(repr=False)
    """In bytes from the tile's start, with a row for each instruction of each warp and a column a lane.

    A lane that takes no part has -1.
    """

    @property
    def instructions(self) -> int:
        """Instructions executed, counting each warp's."""
        return len(self.addresses)

    @property
    def wavefronts(self) -> int:
        """Cycles of the shared memory that they take."""
        return sum(count * sum(map(len, phases)) for count, phases in self._schedules)

    @property
    def conflicts(self) -> int:
        """Those of the wavefronts that are needed only because lanes want different words of one bank."""
        return sum(count * _conflicts(phases) for count, phases in self._schedules)

    @property
    def _worst(self) -> list[list[Wavefront]]:
        return max((phases for _, phases in self._schedules), key=_conflicts)

    @cached_property
    def _schedules(self) -> list[tuple[int, list[list[Wavefront]]]]:
        """Each distinct instruction's count and wavefronts, by phase. Few are distinct to the banks."""
        is_idle, line = self.addresses == IDLE, BANKS * BANK_BYTES
        lowest = self.addresses.min(axis=1, keepdims=True, where=~is_idle, initial=self.addresses.max())
        moved = np.where(is_idle, IDLE, self.addresses - lowest // line * line)
        patterns, counts = np.unique(moved, axis=0, return_counts=True)
        return [(int(count), self._phases(x.tolist())) for x, count in zip(patterns, counts, strict=True)]

    def _phases(self, addresses: list[int]) -> list[list[Wavefront]]:
        words = max(1, self.bytes // BANK_BYTES)
        lanes = WARP_SIZE // words
        # If all lanes load in pairs, one or two apart, a wavefront has room for twice as many.
        in_pairs = (all(x == addresses[i ^ apart] for i, x in enumerate(addresses)) for apart in (1, 2))
        if self.kind == "load" and any(in_pairs):
            lanes = min(WARP_SIZE, 2 * lanes)

        phases = []
        for first in range(0, WARP_SIZE, lanes):
            queues: dict[int, Wavefront] = defaultdict(dict)
            for lane in range(first, first + lanes):
                start = addresses[lane] // BANK_BYTES
                for word in range(start, start + words) if addresses[lane] != IDLE else ():
                    queues[word % BANKS].setdefault(word, []).append(lane)
            waiting = [list(queue.items()) for queue in queues.values()]
            turns = range(max(map(len, waiting), default=0))
            phases.append([dict(queue[turn] for queue in waiting if turn < len(queue)) for turn in turns])
        return [phase for phase in phases if phase]


def _conflicts(phases: list[list[Wavefront]]) -> int:
    return sum(len(phase) - 1 for phase in phases)

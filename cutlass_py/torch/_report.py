"""`Report`."""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Iterator


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """What `accelerate` made of a model. It prints as a summary, with one line for layers that repeat."""

    replaced: dict[str, str]
    """What each module that now runs on this package has become, by its name in ``named_modules()``."""
    left: dict[str, str]
    """Why each other linear layer or layer of experts does not; with ``batch_invariant``, attentions too."""
    kernels: int
    """How many kernels are ready on the model's GPUs."""

    def __repr__(self) -> str:
        lines = [f"Replaced {len(self.replaced)} of {len(self.replaced) + len(self.left)} modules"]
        lines += _grouped(self.replaced)
        if self.left:
            lines += ["Left as they were", *_grouped(self.left)]
        if self.kernels:
            lines.append(f"GPU kernels ready: {self.kernels}")
        return "\n".join(lines)


def _grouped(notes: dict[str, str]) -> Iterator[str]:
    groups = collections.defaultdict(list)
    for name, note in notes.items():
        groups[re.sub(r"\b\d+\b", "*", name), note].append(name or "(the model)")
    for (pattern, note), names in groups.items():
        yield f"  {names[0]}: {note}" if len(names) == 1 else f"  {pattern} ({len(names)}): {note}"

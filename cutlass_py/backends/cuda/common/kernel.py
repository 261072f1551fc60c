"""A kernel as its family describes it: what to compile, and how to launch it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .arguments import Argument, EncodedTensorMap, layout_checks


class Source(NamedTuple):
    """Everything that decides a cubin, but for the files in ``kernels/``."""

    file: str
    """Relative to ``kernels/``."""
    header: str
    """The text of the generated ``problem.cuh``."""
    architecture: str
    cuda_headers: bool = False
    """Whether it includes the toolkit's headers, such as ``mma.h``."""
    checks: str = ""
    """Generated assertions about what `file` declares, which are compiled after it."""


class TensorMap(NamedTuple):
    """A TMA descriptor without its address. Axes run from the innermost out."""

    operand: str
    """The name of the operand that it describes."""
    element_size: int
    extents: tuple[int, ...]
    byte_strides: tuple[int, ...]
    """Of every axis but the innermost."""
    box: tuple[int, ...]
    fetch_bytes: int = 256
    """How much L2 reads from memory on a miss: 128 or 256."""


@dataclass(frozen=True)
class Kernel:
    """The entry point takes each of `arguments`, which start with ``Params``, then each of `tensor_maps`."""

    source: Source
    entry: str
    blocks: int
    threads: int
    shared_bytes: int
    """Dynamic shared memory."""
    arguments: tuple[Argument, ...]
    tensor_maps: tuple[TensorMap, ...] = ()
    cluster_size: int = 1
    persistent: bool = False
    """Whether blocks loop over the work, so that no more are launched than can be resident."""

    def __post_init__(self) -> None:
        kinds = *map(type, self.arguments), *[EncodedTensorMap] * len(self.tensor_maps)
        object.__setattr__(self, "source", self.source._replace(checks=layout_checks(self.entry, kinds)))

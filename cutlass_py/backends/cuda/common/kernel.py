"""A kernel as its family describes it: what to compile, and how to launch it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...problem import KernelConfig, Problem
from .gpu import Gpu


class Source(NamedTuple):
    """Everything that decides a cubin, but for the files in ``kernels/``."""

    file: str
    """Relative to ``kernels/``."""
    header: str
    """The text of the generated ``problem.cuh``."""
    architecture: str
    cuda_headers: bool = False
    """Whether it includes the toolkit's headers, such as ``mma.h``."""


class TensorMap(NamedTuple):
    """A TMA descriptor without its address. Axes run from the innermost out."""

    operand: int
    """0 for A, 1 for B, 2 for D."""
    element_size: int
    extents: tuple[int, ...]
    byte_strides: tuple[int, ...]
    """Of every axis but the innermost."""
    box: tuple[int, ...]
    fetch_bytes: int = 256
    """How much L2 reads from memory on a miss: 128 or 256."""


@dataclass(frozen=True)
class Kernel:
    """The entry point takes ``Params``, then each of `arguments`, then each of `tensor_maps`."""

    source: Source
    entry: str
    blocks: int
    threads: int
    shared_bytes: int = 0
    """Dynamic shared memory."""
    arguments: tuple[bytes, ...] = ()
    tensor_maps: tuple[TensorMap, ...] = ()
    cluster_size: int = 1
    persistent: bool = False
    """Whether blocks loop over the work, so that no more are launched than can be resident."""


def slowest(sharpness: float, *times: float) -> float:
    """The time of costs that overlap: their sum at a `sharpness` of 1, and the greatest as it grows."""
    return float(sum(time**sharpness for time in times) ** (1 / sharpness))


class KernelFamily(Protocol):
    """A family is a module with these three pure functions."""

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        """The configurations worth ranking; none if the family does not serve this problem."""

    def microseconds(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> float:
        """The expected time of the kernel alone."""

    def kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        """Raises `UnsupportedError` with the reason if `config` cannot run `problem`."""

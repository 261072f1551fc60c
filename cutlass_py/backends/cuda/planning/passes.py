"""The kernels that run before and after a product: packing, and split-K's reduction."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ....core.elements import float32, uint8_t, uint16_t, uint32_t
from ...expression import ACCUMULATOR, Epilogue
from ...problem import MAX_ALIGNMENT, Operand, Problem
from ..common.arguments import Argument, params
from ..common.codegen import problem_header
from ..common.gpu import Gpu
from ..common.kernel import Kernel, Source
from ..common.scheduler import tile_grid
from .step import ROW_MULTIPLE, Step


class Weights(NamedTuple):
    # Microseconds.
    launch: float = 0.146
    slice: float = 0.0552
    # Factors on memory's ideal time.
    copy: float = 1.23
    gather: float = 1.6  # For a copy that has no contiguous axis.
    partials: float = 0.705  # Some are still in L2.


class Counts(NamedTuple):
    """What a pass moves, in microseconds at memory's best rate."""

    copied: float = 0
    gathered: float = 0
    partials: float = 0
    written: float = 0
    slices: int = 0

    def weigh(self, w: Weights = Weights()) -> float:
        reduction = w.slice * self.slices + w.partials * self.partials + self.written
        return w.launch + w.copy * self.copied + w.gather * self.gathered + reduction


class Copy(Step):
    """A pass that reads each element of A once, and writes it to D."""

    def count(self, gpu: Gpu) -> Counts:
        problem = self.problem
        bits = (
            problem.n * problem.a.element.bits + max(problem.n, problem.d.strides[2]) * problem.d.element.bits
        )
        moved = problem.batch_count * problem.m * bits / 8 / gpu.bytes_per_microsecond
        return Counts(copied=moved) if 1 in problem.a.strides[2:] else Counts(gathered=moved)


class Pack(Copy):
    """``kernels/passes/pack.cu``: A, with any strides, to a row-major D."""

    @classmethod
    def of(
        cls,
        source: Operand,
        target: Operand,
        batch: tuple[int, int],
        sizes: tuple[int, int],
        buffers: Mapping[str, str],
    ) -> Pack:
        # Only the elements' size matters, so types share kernels.
        bits = {1: uint8_t, 2: uint16_t, 4: uint32_t}[source.element.size]
        source, target = source._replace(element=bits, scale=None), target._replace(element=bits)
        unused = float32, Epilogue(ACCUMULATOR, float32)
        return cls(Problem(*sizes, 1, batch, source, source, target, (), *unused), buffers)

    def kernel(self, gpu: Gpu) -> Kernel:
        problem, threads = self.problem, 256
        per_vector = MAX_ALIGNMENT // problem.a.element.size
        if problem.a.is_column_major:
            tile = 8 * per_vector, 64
        else:
            vectors = next((count for count in (2, 8) if problem.n <= count * per_vector), 32)
            tile = threads // vectors * (4 if problem.m * vectors > 512 else 1), vectors * per_vector
        return pass_kernel("pack", problem, gpu, tile, threads)


class Reduce(Step):
    """``kernels/passes/reduce.cu``: the epilogue of the sum of A's `k` slices."""

    def kernel(self, gpu: Gpu) -> Kernel:
        threads, tile_n = 128, 128 if self.problem.n > 64 else 16
        tile = threads * ROW_MULTIPLE // tile_n, tile_n
        return pass_kernel("reduce", self.problem, gpu, tile, threads, access=ROW_MULTIPLE)

    def count(self, gpu: Gpu) -> Counts:
        problem = self.problem
        outputs = problem.batch_count * problem.m * problem.n / gpu.bytes_per_microsecond
        return Counts(
            partials=outputs * problem.k * problem.accumulator.size,
            written=outputs * problem.d.element.size,
            slices=problem.k,
        )


def pass_kernel(
    name: str,
    problem: Problem,
    gpu: Gpu,
    tile: tuple[int, int],
    threads: int,
    *arguments: Argument,
    access: int = 1,
    input_access: int = 1,
    **constants: int,
) -> Kernel:
    """A block for each `tile` of D. `access` is the elements of D in one store, and `input_access` of A."""
    constants |= {"kTileM": tile[0], "kTileN": tile[1], "kThreads": threads}
    header = problem_header(problem, (input_access, 1), access, "bands", **constants)
    grid = tile_grid(problem, *tile)
    source = Source(f"passes/{name}.cu", header, gpu.architecture)
    return Kernel(
        source, name, grid.tile_count, threads, 0, (params(problem, 1, problem.k), grid, *arguments)
    )

"""The kernels that one GEMM takes, in order: packing if need be, the product, and split-K's reduction."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from typing import NamedTuple, cast, get_args

from ....core.integers import round_up
from ...expression import ACCUMULATOR, Epilogue
from ...problem import Family, KernelConfig, Operand, Problem
from ..common.gpu import Gpu
from ..common.kernel import Kernel, KernelFamily
from ..common.rules import require
from ..common.scheduler import split_range, suit_listing
from ..families import wgmma
from . import passes, recode

_A, _B, _D = range(3)


@functools.cache
def family(name: Family) -> KernelFamily:
    require(name in get_args(Family), f"there is no family {name!r}")
    return cast(KernelFamily, importlib.import_module(f"..families.{name}", __package__))


class Step(NamedTuple):
    """One launch."""

    problem: Problem
    buffers: tuple[int, ...]
    """Of its A, B, D and sources: indices into the caller's addresses, followed by the scratch buffers."""
    config: KernelConfig | None = None
    """None for every kernel but the product's."""


class Route:
    """How `config` runs `problem`, which must be normalized and have an output."""

    def __init__(self, problem: Problem, config: KernelConfig) -> None:
        self.scratch_offsets: list[int] = []
        self.scratch_bytes = 0
        self._packs: list[Step] = []
        self._product: Step | None = None
        self._reduction: Step | None = None
        self._recodes: tuple[list[Step], list[Step]] = [], []
        sources = tuple(range(3, 3 + len(problem.sources)))
        self._given = 3 + len(sources) + bool(problem.workspace)

        a, b, d = _A, _B, _D
        if config.transposed:
            problem, a, b = problem.transposed().normalized(), b, a
        # Only operators have operands that need it, and each has a swizzle.
        if problem.tile_order != "bands":
            problem, (a, b, d), sources = self._recoded(problem, config.family, a, b, sources)
        if problem.k == 0:
            nothing = Operand(problem.accumulator, (0, 0, 0, 1))
            self._reduction = Step(passes.reduce_problem(problem, nothing, 0), (a, b, d, *sources))
            return
        if config.family == "wgmma":
            operand_a, a = self._readable(problem, problem.a, problem.m, a)
            operand_b, b = self._readable(problem, problem.b.transposed(), problem.n, b)
            if self._packs:
                problem = dataclasses.replace(problem, a=operand_a, b=operand_b.transposed())

        slices, _ = split_range(problem.k, config)
        if slices != config.split_k:
            config = dataclasses.replace(config, split_k=slices)
        if slices == 1:
            self._product = Step(problem, (a, b, d, *sources), config)
            return
        batch = slices * problem.batch[0], problem.batch[1]
        partials, size = passes.padded(problem.accumulator, batch, problem.m, problem.n)
        workspace = self._given - 1 if size <= problem.workspace else self._reserve(size)
        keep_sums = Epilogue(ACCUMULATOR, problem.accumulator)
        self._product = Step(
            dataclasses.replace(problem, d=partials, sources=(), epilogue=keep_sums),
            (a, b, workspace),
            config,
        )
        self._reduction = Step(
            passes.reduce_problem(problem, partials, slices), (workspace, workspace, d, *sources)
        )

    def microseconds(self, gpu: Gpu) -> float:
        total = sum(passes.pack_microseconds(step.problem, gpu) for step in self._packs)
        if self._product and (config := self._product.config):
            total += family(config.family).microseconds(self._product.problem, config, gpu)
        return total + (passes.reduce_microseconds(self._reduction.problem, gpu) if self._reduction else 0)

    def kernels(self, gpu: Gpu) -> list[tuple[Step, Kernel]]:
        """Raises `UnsupportedError` if the family refuses."""
        before, after = self._recodes
        kernels = [(step, recode.kernel(step.problem, gpu, step.buffers[0] == _B)) for step in before]
        kernels += [(step, passes.pack_kernel(step.problem, gpu)) for step in self._packs]
        if self._product and (config := self._product.config):
            product = family(config.family).kernel(self._product.problem, config, gpu)
            kernels.append((self._product, suit_listing(product, self._product.problem, config)))
        if self._reduction:
            kernels.append((self._reduction, passes.reduce_kernel(self._reduction.problem, gpu)))
        return kernels + [(step, recode.kernel(step.problem, gpu)) for step in after]

    def _recoded(
        self, problem: Problem, name: Family, a: int, b: int, sources: tuple[int, ...]
    ) -> tuple[Problem, tuple[int, int, int], tuple[int, ...]]:
        """`problem` on plain operands, and its buffers: factors are unpacked first, and D packed last."""
        before, after = self._recodes
        plain = recode.multiplying(problem)
        k = plain.k

        def unpacked(operand: Operand, extent: int, buffer: int) -> tuple[Operand, int]:
            if not k or not recode.is_needed(operand, name):
                return operand, buffer
            copy, size = recode.unpacking(problem, operand, extent, k, name)
            before.append(Step(copy, (buffer, buffer, self._reserve(size))))
            return copy.d, before[-1].buffers[2]

        operand_a, a = unpacked(problem.a, problem.m, a)
        operand_b, b = unpacked(problem.b.transposed(), problem.n, b)
        plain = dataclasses.replace(plain, a=operand_a, b=operand_b.transposed())
        if not any(map(recode.is_needed, (problem.d, *problem.sources))):
            return plain, (a, b, _D), sources
        sums, size = passes.padded(problem.accumulator, problem.batch, problem.m, problem.n)
        d = self._reserve(size)
        after.append(Step(recode.finishing(problem, sums), (d, d, _D, *sources)))
        keep_sums = Epilogue(ACCUMULATOR, problem.accumulator)
        return dataclasses.replace(plain, d=sums, sources=(), epilogue=keep_sums), (a, b, d), ()

    def _readable(self, problem: Problem, operand: Operand, extent: int, buffer: int) -> tuple[Operand, int]:
        """An `extent` by k operand where TMA can load it: as it is, or packed into scratch."""
        order = wgmma.packing(operand, extent, problem.k)
        if order is None:
            return operand, buffer
        source, shape = (
            (operand, (extent, problem.k)) if order == "rows" else (operand.transposed(), (problem.k, extent))
        )
        batch = operand.distinct_matrices(problem.batch)
        target, size = passes.padded(operand.element, batch, *shape)
        packed = self._reserve(size)
        self._packs.append(Step(passes.pack_problem(source, target, batch, *shape), (buffer, buffer, packed)))
        return target if order == "rows" else target.transposed(), packed

    def _reserve(self, size: int) -> int:
        self.scratch_offsets.append(round_up(self.scratch_bytes, 256))
        self.scratch_bytes = self.scratch_offsets[-1] + size
        return self._given + len(self.scratch_offsets) - 1

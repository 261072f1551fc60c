"""Our two sources of kernels: `matmul`'s choice, and the library's operations."""

from __future__ import annotations

import abc
import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ... import library
from ...backends import make_plan
from ...backends.cuda import tuning
from ...backends.cuda.common.gpu import Gpu
from ...backends.cuda.common.scheduler import split_range
from ...backends.cuda.families import family_of
from ...backends.cuda.planning import selection
from ...backends.describe import describe, kernel_name
from ...backends.problem import KernelConfig, Problem, UnsupportedError, source_name
from ...core.pointer import Pointer
from ...core.status import Status
from ...core.type_ids import ComplexTransform
from ...operators.checks import Refusal
from .._devices import Device
from .._problems import Case, Product, matmul_product, matrices, plan_without_memory
from .filters import ELEMENTS, Entry, tiling

Call = Callable[[], object]
Buffers = Sequence[Any]
"""The bytes of A, B, C and D on the device."""

_SEARCHED = 16


@dataclass
class Contender(abc.ABC):
    """One way to compute `product`."""

    provider: ClassVar[str] = "CUTLASS"

    product: Product
    name: str
    facts: dict[str, Any]
    """Its values for the CSV's columns, beyond the product's."""
    flags: dict[str, Any]
    """Those that pick it again, beyond the product's."""

    @abc.abstractmethod
    def bind(self, copies: Sequence[Buffers], device: Device) -> list[Call]:
        """A call for each copy of the arrays. Raises `Refusal`."""


@dataclass
class Refused(Contender):
    """Stands for the kernel that `matmul` does not have."""

    reason: str

    def bind(self, copies: Sequence[Buffers], device: Device) -> list[Call]:
        raise Refusal(Status.kErrorNotSupported, self.reason)


@dataclass
class Chosen(Contender):
    """One of `matmul`'s. It runs on addresses, since CuPy has no fp8 arrays to give to `matmul`."""

    problem: Problem
    config: KernelConfig | None
    scalars: Sequence[Any]

    def bind(self, copies: Sequence[Buffers], device: Device) -> list[Call]:
        try:
            plan = make_plan(self.problem, device.number, self.config)
        except UnsupportedError as error:
            raise Refusal(Status.kErrorNotSupported, str(error)) from None
        calls: list[Call] = []
        for buffers in copies:
            named = dict(zip(("a", "b", source_name(0), "d"), buffers, strict=True))
            addresses = [device.address(named[name]) for name in self.problem.names]
            calls.append(functools.partial(plan.run, addresses, self.scalars, device.library))
        return calls


def matmul_kernels(case: Case, gpu: Gpu | None, searches: bool) -> list[Contender]:
    """The one that `matmul` would run, and if it `searches`, the next best by their estimated times."""
    product, slices = matmul_product(case), case.split_k_slices
    flags: dict[str, Any] = {} if slices is None else {"split_k_slices": slices}
    flags |= {} if case.raster_order == "heuristic" else {"raster_order": case.raster_order}
    try:
        plan = plan_without_memory(product)
        problem = plan._problem
        configs = [None] if gpu is None else _configs(problem, gpu, slices, _SEARCHED if searches else 1)
    except (TypeError, ValueError) as error:
        return [Refused(product, "matmul", {}, flags, str(error))]

    product = product._replace(accumulator=problem.accumulator, compute=problem.epilogue.compute)
    kernels: list[Contender] = []
    for config in configs:
        facts: dict[str, Any] = {"gemm_kind": "universal", "accum": problem.accumulator.short_name}
        if config:
            facts |= tiling(describe(problem, config))
            facts |= {"split_k_slices": config.split_k, "raster_order": case.raster_order}
            config = _in_order(config, case.raster_order)
        kernels.append(
            Chosen(product, kernel_name(problem, config), facts, flags, problem, config, plan._scalars)
        )
    return kernels


def _in_order(config: KernelConfig, raster_order: str) -> KernelConfig:
    if raster_order == "heuristic" or "tile_order" not in family_of(config).options:
        return config
    is_down = (raster_order == "along_m") != config.transposed
    return dataclasses.replace(config, tile_order="columns" if is_down else "rows")


def _configs(problem: Problem, gpu: Gpu, slices: int | None, count: int) -> Sequence[KernelConfig | None]:
    ranking = [config for _, config in selection.promising(problem, gpu)]
    found: list[KernelConfig] = []
    refusal = None
    for config in [tuning.lookup(problem, gpu) or ranking[0], *ranking]:
        if slices is not None:
            # A short K has room for fewer slices.
            real_slices, _ = split_range(problem.k, dataclasses.replace(config, split_k=slices))
            config = dataclasses.replace(config, split_k=real_slices)
        try:
            selection.check(problem, config, gpu)
        except UnsupportedError as error:
            refusal = refusal or error
            continue
        if config not in found:
            found.append(config)
        if len(found) == count:
            break
    if refusal and not found:
        raise refusal
    return found


@dataclass
class Listed(Contender):
    """An operation of the library, run through its public interface."""

    operation: library.Operation

    def bind(self, copies: Sequence[Buffers], device: Device) -> list[Call]:
        operation, configuration = self.operation, self._configuration()
        arguments = [self._arguments(buffers) for buffers in copies]
        try:
            status = operation.can_implement(configuration, arguments[0])
        except (TypeError, ValueError, OverflowError) as error:  # As for an alpha that its type cannot hold.
            raise Refusal(Status.kErrorNotSupported, str(error)) from None
        if status is not Status.kSuccess:
            raise Refusal(status, operation.explain(configuration, arguments[0]))
        host = bytearray(operation.get_host_workspace_size(configuration))
        workspace = device.arrays.empty(operation.get_device_workspace_size(configuration), np.uint8)
        _succeed(operation.initialize(configuration, host, workspace))

        def run(each: Any) -> None:
            _succeed(operation.run(each, host, workspace))

        return [functools.partial(run, each) for each in arguments]

    def _configuration(self) -> Any:
        size, count, operands = self.product.mnk, self.product.D.batch, self.product.operands
        leading = [each.leading for each in operands]
        planes, batches = [x.plane_stride for x in operands], [x.batch_stride for x in operands]
        kind, fields = {
            "gemm": (library.GemmConfiguration, [*leading, self.facts["split_k_slices"]]),
            "batched": (library.GemmBatchedConfiguration, [*leading, *batches, count]),
            "array": (library.GemmArrayConfiguration, [*([each] * count for each in leading), count]),
            "planar_complex": (library.GemmPlanarComplexConfiguration, [*leading, *planes]),
            "planar_complex_batched": (
                library.GemmPlanarComplexBatchedConfiguration,
                [*leading, *planes, *batches, count],
            ),
        }[self.facts["gemm_kind"]]
        return kind(size, *fields)

    def _arguments(self, buffers: Buffers) -> Any:
        pointers: list[Any] = []
        is_array = self.facts["gemm_kind"] == "array"
        for each, buffer in zip(self.product.operands, buffers, strict=True):
            element = each.element
            is_bytes = element.bits < 8 or (element.kind == "float" and element.bits == 8)
            first = Pointer(buffer if is_bytes else buffer.view(element.dtype), element=element)
            pointers.append([first + i * each.batch_stride for i in range(each.batch)] if is_array else first)
        if not self.product.beta:
            pointers[2] = None
        kind: Any = library.GemmArrayArguments if is_array else library.GemmArguments
        return kind(*pointers, self.product.alpha, self.product.beta)


def _succeed(status: Status) -> None:
    if status is not Status.kSuccess:
        raise RuntimeError(f"the operation returned {status.name}")


def library_kernel(case: Case, entry: Entry) -> Contender:
    description, facts = entry.description, dict(entry.facts)
    tensors = [facts.pop(name) for name in "ABCD"]
    operands = matrices(case, tensors, planes=2 if "planar" in facts["gemm_kind"] else 1)
    types = description.tile_description.math_instruction.element_accumulator, description.element_epilogue
    transforms = description.transform_A, description.transform_B
    conjugated = tuple(each is ComplexTransform.kConjugate for each in transforms)
    product = Product._make([*operands, case.alpha, case.beta, *map(ELEMENTS.get, types), conjugated])
    facts["split_k_slices"] = case.split_k_slices or 1
    return Listed(product, entry.name, facts, facts | {"kernels": entry.name}, entry.operation)

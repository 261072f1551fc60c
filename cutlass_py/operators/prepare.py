"""From a job to a running kernel. Whatever goes wrong on the way becomes a `Refusal`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..backends import Plan, make_plan
from ..backends.arrays.libraries import check_unwatched, stream_handle
from ..backends.arrays.torch_internals import is_watched
from ..backends.cuda.common.gpu import H100, Gpu
from ..backends.cuda.families import family_of
from ..backends.cuda.planning import selection
from ..backends.cuda.planning.balance import balanced
from ..backends.cuda.planning.route import Route
from ..backends.cuda.runtime import driver, lifetimes
from ..backends.problem import MAX_ALIGNMENT, KernelConfig, Problem, UnsupportedError
from ..core.arrays import CPU, mark_written
from ..core.integers import ceil_div
from ..core.pointer import as_pointer
from ..core.status import Status
from .checks import Matrices, Refusal, check_memory, check_unmoved, common_device
from .job import Job, typical_problem
from .request import Signature

_log = logging.getLogger("cutlass_py")

# What a multiprocessor holds at once, and the shared memory that the driver takes for each block.
_RESIDENT_THREADS, _RESIDENT_BLOCKS, _RESERVED_BYTES = 2048, 32, 1024


class Ready(NamedTuple):
    """All that a launch needs."""

    job: Job
    plan: Plan
    addresses: tuple[int, ...]

    def run(self, stream: Any) -> None:
        job, plan, addresses = self
        check_unmoved(job.arguments)
        if torch := sys.modules.get("torch"):
            _show_pytorch(torch, job)
        try:
            plan.run(addresses, job.scalars, job.library, stream)
            if stream is not None and job.device != CPU:
                lifetimes.hold(job, job.library, job.device, stream_handle(stream))
        except RuntimeError as error:
            raise Refusal(Status.kErrorInternal, str(error)) from error


def check(job: Job) -> None:
    """Whether the device has a kernel for `job`. It compiles nothing."""
    check_unmoved(job.arguments)
    if job.device != CPU:
        with _refusing():
            selection.check(job.problem, job.config, driver.gpu(job.device))


def prepare(job: Job, workspace: Any, workspace_size: int | None, may_pair: bool = True) -> Ready:
    """Compile and load the kernel.

    `workspace` must have `workspace_size` bytes, unless that is None. If it `may_pair`, blocks form clusters
    of two where that is faster; otherwise the job's own cluster is kept.
    """
    addresses, lent_bytes = [job.operands[name].address for name in job.problem.names], 0
    if workspace_size is not None and (lent := _lent(job, workspace, workspace_size)):
        job = job._replace(arguments=(*job.arguments, lent), outputs=(*job.outputs, lent))
        lent_bytes = workspace_size
        addresses.append(lent.address)
    with _refusing():
        plan = _plan(job.problem, job.device, job.config, lent_bytes, may_pair, job.processors)
    return Ready(job, plan, tuple(addresses))


def resident_blocks(signature: Signature) -> tuple[int, int]:
    """The most blocks on a multiprocessor, or -1; and the multiprocessors, of the first GPU or an H100."""
    try:
        gpu = driver.gpu(0)
    except RuntimeError:
        gpu = H100
    try:
        kernel = Route(typical_problem(signature).normalized(), signature.config).product.kernel(gpu)
    except UnsupportedError:
        return -1, gpu.processors
    by_memory = (gpu.shared_bytes + _RESERVED_BYTES) // (kernel.shared_bytes + _RESERVED_BYTES)
    return min(by_memory, _RESIDENT_THREADS // kernel.threads, _RESIDENT_BLOCKS), gpu.processors


def report(name: str, refusal: Refusal) -> Status:
    _log.warning("%s returned %s: %s", name, refusal.status.name, refusal)
    return refusal.status


def as_run(problem: Problem, config: KernelConfig, gpu: Gpu, may_pair: bool = True) -> KernelConfig:
    """`config` with what it leaves to the GPU: the nearest instruction, and whether blocks share loads."""
    selection.check(problem, config, gpu)
    if problem.is_empty or not problem.k:
        return config
    problem, family = problem.normalized(), family_of(config)
    instruction = family.instruction(Route(problem, config).product.problem, config, gpu)
    config = dataclasses.replace(config, instruction=instruction)

    # Consecutive blocks form a cluster, so pairs along the swizzle's fastest axis keep its order.
    axis = int(config.tile_order == "rows")
    tiles = ceil_div((problem.m, problem.n)[axis ^ config.transposed], config.tile[axis])
    if may_pair and tiles % 2 == 0:
        paired = dataclasses.replace(config, cluster=(2 - axis, 1 + axis))
        with contextlib.suppress(UnsupportedError):
            selection.check(problem, paired, gpu)
            return min(config, paired, key=lambda choice: Route(problem, choice).microseconds(gpu))
    return config


def _show_pytorch(torch: Any, job: Job) -> None:
    for each in job.arguments if is_watched(torch) else ():
        if each.pointer is not None and each.pointer._memory.library == "torch":
            check_unwatched(each.pointer.array, each.name)
    for each in job.outputs:
        if each.pointer is not None:
            mark_written(each.pointer._memory)


def _lent(job: Job, workspace: Any, size: int) -> Matrices | None:
    """The first `size` bytes of the caller's `workspace`, checked; None if no kernel can use them."""
    pointer = as_pointer(workspace, None, "workspace")
    if pointer is None:
        raise Refusal(
            Status.kErrorWorkspaceNull, f"split-K needs a workspace of {size} bytes, but it is null"
        )
    count = ceil_div(8 * size, pointer.element.bits)
    if (given := (pointer._count - pointer.offset) * pointer.element.bits // 8) < size:
        raise Refusal(Status.kErrorInvalidProblem, f"workspace has {given} bytes, but {size} are needed")
    if not size or job.problem.is_empty:
        return None
    lent = Matrices("workspace", pointer, pointer.element, (1, 1, count), (0, 0, 1))
    common_device((*job.arguments, lent))
    # It is written before any operand is done with, so it may coincide with none.
    check_memory({"d": lent} | {each.name: each for each in job.arguments})
    return None if job.device == CPU or lent.address % MAX_ALIGNMENT else lent


@functools.lru_cache(maxsize=256)
def _plan(
    problem: Problem, device: int, config: KernelConfig, workspace: int, may_pair: bool, processors: int
) -> Plan:
    if device != CPU:
        gpu = driver.gpu(device)
        if processors:
            config = balanced(problem, config, gpu._replace(processors=min(processors, gpu.processors)))
        config = as_run(problem, config, gpu, may_pair)
    return make_plan(problem, device, config, workspace)


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise Refusal(Status.kErrorNotSupported, str(error)) from error
    except RuntimeError as error:  # The compiler or the driver failed.
        raise Refusal(Status.kErrorInternal, str(error)) from error

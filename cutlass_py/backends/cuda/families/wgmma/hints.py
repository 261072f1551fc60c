"""How a `wgmma` kernel should use L2. These are run-time arguments, and none can change a result."""

from __future__ import annotations

from ctypes import c_int32, c_uint64

from ....problem import KernelConfig, Mnk, Operand, Problem
from ...common.arguments import Argument
from ...common.columns import Column
from ...common.gpu import Gpu
from ...common.scheduler import tile_count

_EVICT_NORMAL, _EVICT_FIRST = 0x1000 << 48, 0x12F0 << 48  # As `createpolicy` encodes them.


class Hints(Argument):
    _fields_ = (
        *((f"policy_{name}", c_uint64) for name in "abd"),
        ("prefetch_steps", c_int32),
        ("prefetches_source", c_int32),
    )


def hints(problem: Problem, config: KernelConfig, gpu: Gpu) -> Hints:
    return Hints(
        *_policies(problem, config, gpu),
        _prefetch_steps(problem, config, gpu),
        prefetches_source(problem, config.tile),
    )


def band(problem: Problem, stores_by_tma: bool) -> int:
    """Rows of D that the tiles in flight span. Fewer rows write longer runs; more share more loads."""
    return 512 if stores_by_tma and is_write_bound(problem) else 2048


def fetch_bytes(problem: Problem, config: KernelConfig, factor: Operand, is_read_once: bool) -> int:
    """Wide fetches suit memory, but delay a brief kernel, and crowd L2 where rows straddle its lines.

    `factor`'s columns run along K.
    """
    is_streamed = is_read_once and factor.strides[2] * factor.element.size > 512
    is_slowed = (straddling(factor, 128) and not is_streamed) or (config.cluster_split and _is_brief(problem))
    return 128 if is_slowed else 256


def prefetches_source(problem: Problem, tile: Mnk) -> Column:
    """A long K hides a source's loads anyway, and L2 drops large tiles of it before they are read."""
    area = tile.m * tile.n
    return (problem.k <= 4 * tile.k) & ((area <= 64 * 128) | (area <= 128 * 128) & (problem.k > tile.k))


def is_write_bound(problem: Problem) -> bool:
    return _mostly_writes(problem) and not _is_compute_bound(problem)


def straddling(operand: Operand, unit: int) -> float:
    """The share of an operand's rows that start inside a `unit` of bytes."""
    pitch = max(operand.strides[2:]) * operand.element.size | unit
    return 1 - (pitch & -pitch) / unit


def _policies(problem: Problem, config: KernelConfig, gpu: Gpu) -> tuple[int, int, int]:
    """How soon L2 should evict A, B and D."""
    m, n, depth = problem.m, problem.n, problem.batch_count * problem.k * problem.a.element.size
    if config.partial_sums > 1 and (m + n) * depth < 4 * gpu.l2_bytes:
        # The reduction reads the partial sums at once. Over a longer K, blocks drift apart and would miss.
        return _EVICT_FIRST, _EVICT_FIRST, _EVICT_NORMAL
    output = problem.batch_count * m * n * problem.d.element.size
    if _mostly_writes(problem) and output > gpu.l2_bytes:
        # The output would push the factors out.
        return _EVICT_NORMAL, _EVICT_NORMAL, _EVICT_FIRST
    # A large operand that is read once would wash out the small one, and the output.
    if output + min(m, n) * depth < gpu.l2_bytes // 4 < max(m, n) * depth:
        if m > n and n <= config.tile.n * config.cluster[1]:
            return _EVICT_FIRST, _EVICT_NORMAL, _EVICT_NORMAL
        if n > m and m <= config.tile.m * config.cluster[0]:
            return _EVICT_NORMAL, _EVICT_FIRST, _EVICT_NORMAL
    return _EVICT_NORMAL, _EVICT_NORMAL, _EVICT_NORMAL


def _prefetch_steps(problem: Problem, config: KernelConfig, gpu: Gpu) -> int:
    """Steps to ask L2 for while the previous kernel ends. A request that is not early delays the load."""
    tile, straddles = config.tile, straddling(problem.a, 128) or straddling(problem.b, 128)
    tiles = tile_count(problem, tile.m, tile.n) * config.split_k
    # Blocks that fill the card cannot start while the last reduction runs.
    is_late = config.partial_sums > 1 and 2 * tiles > gpu.processors
    if _is_compute_bound(problem) or straddles or is_late:
        return 0
    if problem.a.element.bits < problem.b.element.bits:
        return 2  # Of quantized weights, whose steps are long.
    rows = tile.m + tile.n
    if _is_brief(problem):
        return 2 if config.cluster_split or rows > 160 else 0
    # The blocks of a kernel with several waves end far apart, which leaves time for 96 KiB each.
    return 768 // rows if tiles >= 2 * gpu.processors else min(4, max(2, 512 // rows))


def _is_brief(problem: Problem) -> bool:
    """Whether it is a plain 16-bit product whose larger factor memory delivers in under 8 microseconds."""
    elements = problem.batch_count * max(problem.m, problem.n) * problem.k
    return problem.is_ordinary and problem.a.element.size == 2 and elements < 12e6


def _is_compute_bound(problem: Problem) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    return m * n * k > 256 * (m * k + n * k + m * n)


def _mostly_writes(problem: Problem) -> bool:
    m, n = problem.m, problem.n
    return m * n * problem.d.element.size > 2 * (m + n) * problem.k * problem.a.element.size

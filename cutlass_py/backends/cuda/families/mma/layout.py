"""How an ``mma`` kernel fills a processor: its stages in shared memory, its threads and their registers."""

from __future__ import annotations

import enum
import math
from typing import NamedTuple

from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Problem
from ...common.codegen import widest_access
from ...common.gpu import Gpu
from ...common.loader import Side, sides
from ...common.rules import block_threads, require, require_shared_memory, spell
from ..one_group import as_loaded, is_ragged, ragged_axes
from ..warp_product import line_alignment, line_pitch

_REGISTER_FILE = 1 << 16
_MAX_REGISTERS = 255
_SPARE_REGISTERS = 64
_RESERVED_SHARED_BYTES = 1024
_LEAST_COPY = 8
"""Bytes. Narrower copies are slower than whole vectors that are then shifted."""


class Store(enum.IntEnum):
    """How a warp writes its outputs; see ``kernels/mma/writer.cuh``."""

    REGISTERS = 0
    ROWS = 1
    FLAT = 2


class Lines(NamedTuple):
    """One step of A or B in shared memory; see ``kernels/mma/tile_loader.cuh``."""

    along_k: bool
    count_: int
    bytes: int
    """Of one line."""
    alignment: int
    """Of the lines in global memory."""
    pitch: int
    lanes: int
    """That share the copying of a line."""

    @property
    def is_shifted(self) -> bool:
        return self.alignment < 4


class Layout(NamedTuple):
    a: Lines
    b: Lines
    store: Store
    pitch_d: int
    """Of the rows that a warp stages on their way out."""
    stage_bytes: int
    threads: int
    resident_blocks: int
    lags: bool
    """Whether a warp multiplies one set of fragments while it loads the next."""


def layout(problem: Problem, config: KernelConfig, gpu: Gpu) -> Layout:
    """Raises `UnsupportedError` if the configuration breaks a rule of the family or a limit of the GPU."""
    problem, tile, warp = as_loaded(problem), config.tile, config.warp
    threads = block_threads(config)
    require(config.stages >= 2, f"an mma kernel needs at least 2 stages, but got {config.stages}")
    sums = warp.m * warp.n * problem.accumulator.size // (4 * WARP_SIZE)
    if problem.operator == "gaussian":
        sums += sums // 2
    most = min(_MAX_REGISTERS, _REGISTER_FILE // threads) * 3 // 4
    require(
        sums <= most,
        f"the warp shape {spell(warp)} gives each thread {sums} registers of sums, "
        f"but in a block of {threads} the most is {most}",
    )

    asked = config.access or (None, None)
    a, b = (_lines(side, access, tile.k) for side, access in zip(sides(problem, config), asked, strict=True))
    store, size_d = _store(problem, config), problem.d.element.size
    pitch_d = 0 if store is Store.REGISTERS else warp.n * size_d + MAX_ALIGNMENT | MAX_ALIGNMENT
    # A spent stage takes each warp's outputs, and at least one sum from each thread if warps split K.
    staging = threads * max(8 * pitch_d // WARP_SIZE, problem.accumulator.size * (warp.k < tile.k))
    if config.stages * (a.count_ * a.pitch + b.count_ * b.pitch) > gpu.shared_bytes:
        # Bank conflicts are better than a refusal.
        a, b = (x._replace(pitch=x.bytes + MAX_ALIGNMENT * x.is_shifted) for x in (a, b))
    stage_bytes = round_up(max(a.count_ * a.pitch + b.count_ * b.pitch, staging), 128)
    require_shared_memory(config.stages * stage_bytes, config, gpu)

    # The sums, one instruction's depth of fragments or what is being realigned, and the loops' state.
    fragments = (warp.m + warp.n) * config.instruction.k * problem.a.element.size // (4 * WARP_SIZE)
    realigned = max(ceil_div(x.count_ * x.bytes, 4 * threads) * x.is_shifted for x in (a, b))
    lags = _lags(problem, sums, fragments)
    registers = sums + fragments * lags + max(fragments, realigned)
    registers += _SPARE_REGISTERS + 16 * (len(problem.sources) + is_ragged(problem))
    if problem.operator == "tf32x3":
        registers += fragments + sums  # The small parts, and one step's sums.
    resident = min(
        _REGISTER_FILE // (threads * round_up(min(registers, _MAX_REGISTERS), 8)),
        (gpu.shared_bytes + _RESERVED_SHARED_BYTES) // (config.stages * stage_bytes + _RESERVED_SHARED_BYTES),
        1024 // threads,
        16,
    )
    return Layout(a, b, store, pitch_d, stage_bytes, threads, max(1, resident), lags)


def _lags(problem: Problem, sums: int, fragments: int) -> bool:
    """So many sums leave room for too few warps to hide one another's waits."""
    return problem.a.element.size == 8 and sums == 128 and fragments <= 24


def _lines(side: Side, access: int | None, depth: int) -> Lines:
    element = side.operand.element
    count, length = (side.extent, depth) if side.along_k else (depth, side.extent)
    size = length * element.size
    require(
        size % MAX_ALIGNMENT == 0,
        f"the tile is {size} bytes long where {side.name} is contiguous, not a multiple of {MAX_ALIGNMENT}",
    )
    alignment = line_alignment(side.operand)
    if access is not None:
        alignment = math.gcd(alignment, access * element.size)
    elif alignment < _LEAST_COPY:
        # One kernel serves them all.
        alignment = element.size
    pitch = line_pitch(element, size + MAX_ALIGNMENT * (alignment < 4), side.along_k)
    if alignment < 4:
        # The vector that follows a line goes in the line's own request: a separate one costs up to 15% more.
        pieces = size // MAX_ALIGNMENT + 1
        lanes = ceil_div(pieces, ceil_div(pieces, WARP_SIZE // 2))
    elif (pieces := size // alignment) % 8:
        lanes = min(WARP_SIZE, 1 << (pieces - 1).bit_length())
    else:
        lanes = math.gcd(pieces, WARP_SIZE)
    return Lines(side.along_k, count, size, alignment, pitch, lanes)


def _store(problem: Problem, config: KernelConfig) -> Store:
    d, size, columns = problem.d, problem.d.element.size, config.warp.n
    access = size * widest_access(d, problem.m, problem.n)
    if d.strides[3] != 1 or columns * size % MAX_ALIGNMENT or min(2 * size, access) >= 8:
        return Store.REGISTERS
    return Store.FLAT if problem.n <= columns and may_be_flat(problem, access) else Store.ROWS


def may_be_flat(problem: Problem, access: int) -> bool:
    """Whether D's rows are written whole and have no gaps, and `access` bytes are less than a vector."""
    return problem.d.strides[2] == problem.n and access < MAX_ALIGNMENT and "n" not in ragged_axes(problem)

"""Which `wgmma` kernels can exist, and the shared memory that one takes."""

from __future__ import annotations

from typing import NamedTuple

from .....core import elements as e
from ....problem import KernelConfig, Problem, UnsupportedError
from ...common.gpu import Gpu
from .codes import tile_refusal, weights_refusal
from .design import (
    ATOM_ROWS,
    BARRIER_BYTES,
    MAX_CLUSTER,
    MAX_STAGES,
    ROW_BYTES,
    WARP_ROWS,
    WARPGROUP_WARPS,
    Store,
    cluster_size,
    consumer_count,
    dequantizes,
    design,
    exchange_bytes,
    has_aligned_columns,
    instruction_shape,
    is_loadable,
    is_upright,
    outputs,
    product_type,
    promotes,
    scale_bytes,
    stage_bytes,
    sum_registers,
    widest,
    width_step,
)
from .features import feature_refusal

# Operand types that multiply with one another, and what they may accumulate in.
_PRODUCTS = (
    ({e.half_t}, {e.float32, e.half_t}),
    ({e.bfloat16_t}, {e.float32}),
    ({e.tfloat32_t}, {e.float32}),
    ({e.float_e4m3_t, e.float_e5m2_t}, {e.float32}),
    ({e.int8_t, e.uint8_t}, {e.int32_t}),
    ({e.float64}, {e.float64}),
)
# By the number of consumer warpgroups, the registers of a producer thread and of a consumer thread.
REGISTERS = {1: (255, 255), 2: (40, 232), 3: (32, 160), 4: (32, 112)}
_SPARE_REGISTERS = 32
EXCHANGE_BARRIER_BYTES = 8  # For each consumer warp.


def refusal(problem: Problem, gpu: Gpu) -> str | None:
    a, b, accumulator = problem.a.element, problem.b.element, product_type(problem)
    if gpu.capability != 90:
        return f"wgmma needs compute capability 9.0, but {gpu.name} has {gpu.capability / 10}"
    if dequantizes(problem):
        return weights_refusal(problem)
    if not any({a, b} <= operands and accumulator in sums for operands, sums in _PRODUCTS):
        return f"wgmma cannot multiply {a} by {b} into {accumulator}"
    factors = (problem.a, problem.m), (problem.b.transposed(), problem.n)
    if a is e.float64 and not all(is_loadable(*factor, problem.k) for factor in factors):
        return "wgmma needs the rows or the columns of float64 factors to be contiguous and 16-byte aligned"
    return None


def config_refusal(problem: Problem, config: KernelConfig) -> str | None:
    tile, warp, consumers = config.tile, config.warp, consumer_count(config)
    depths = (64, 128, 256) if dequantizes(problem) else (ROW_BYTES // problem.a.element.size,)
    n_step = 8 if product_type(problem) is e.float32 else 16
    if tile.k not in depths or tile.n % n_step or not 0 < tile.n <= 256 or tile.m > 256:
        tile_k = " or ".join(map(str, depths))
        return f"a wgmma tile has M and N up to 256, N a multiple of {n_step} and K = {tile_k}, but is {tile}"
    if (
        warp.m % ATOM_ROWS
        or tile.m % warp.m
        or warp[1:] != tile[1:]
        or (config.ping_pong and warp.m != tile.m)
    ):
        return f"a warpgroup takes a multiple of 64 rows of {tile} and all its N and K, but has {warp}"
    if config.instruction != (instruction := instruction_shape(problem, tile)):
        return f"the instruction for {tile} is {instruction}, not {config.instruction}"
    if config.stages < 2:
        return f"wgmma needs at least 2 stages, but has {config.stages}"
    shares_b = config.elastic or tile.n % (8 * config.cluster[0]) == 0
    if not {*config.cluster} <= {1, 2, 4} or config.cluster == (4, 4) or not shares_b:
        return f"a cluster of {config.cluster} blocks cannot share {tile}"
    if config.elastic and (reason := _elastic_refusal(problem, config)):
        return reason
    if config.cluster_split and (reason := _split_refusal(problem, config)):
        return reason
    if not problem.is_ordinary and (reason := feature_refusal(problem, config)):
        return reason
    if dequantizes(problem) and (reason := tile_refusal(problem, config)):
        return reason
    registers = sum_registers(problem, widest(config))
    # With more than two consumers, the assembler holds each to an even share of the 64 Ki registers.
    share = 512 // (consumers + 1) // 8 * 8 if consumers > 2 else REGISTERS[consumers][1]
    if registers > (most := share - _SPARE_REGISTERS):
        return (
            f"{warp} needs {registers} accumulator registers a thread, but {consumers} warpgroups have {most}"
        )
    return None


def can_be_elastic(problem: Problem) -> bool:
    return (_adds_16_bit_products(problem) or bool(problem.groups)) and has_aligned_columns(problem)


def _adds_16_bit_products(problem: Problem) -> bool:
    return problem.b.element.size == 2 and problem.accumulator is e.float32


def _elastic_refusal(problem: Problem, config: KernelConfig) -> str | None:
    if is_upright(problem, config):
        can_store = problem.d.element.size == 2 and design(problem, config).store.by == "tma"
    else:
        can_store = config.split_k > 1 or has_aligned_columns(problem)
    if not (can_store and (_adds_16_bit_products(problem) or (problem.groups and config.split_k == 1))):
        return "an elastic kernel needs 16-bit factors, float32 sums, and a 16-bit output in aligned lines"
    if config.tile.n % (step := width_step(problem, config)):
        return f"this elastic kernel's widths are multiples of {step}, not {config.tile.n}"
    if promotes(problem) and config.tile.n > 192:
        return "an elastic tile of promoted sums is at most 192 wide"
    if config.cluster_split or config.stages > MAX_STAGES:
        return f"an elastic kernel does not split K within a cluster, and has at most {MAX_STAGES} stages"
    return None


def _split_refusal(problem: Problem, config: KernelConfig) -> str | None:
    if config.ping_pong or problem.accumulator.size != 4 or problem.may_saturate:
        return "a cluster cannot split K with ping-pong, 16-bit or 64-bit sums, or sums that may saturate"
    if (size := cluster_size(config)) > MAX_CLUSTER:
        return f"a cluster has at most {MAX_CLUSTER} blocks, but this one would have {size}"
    if (size := exchange_bytes(config)) > config.stages * (stage_bytes(problem, config.tile) - BARRIER_BYTES):
        return f"{config.stages} stages of {config.tile} cannot receive {size} bytes of other slices' sums"
    return None


def half(gpu: Gpu) -> int:
    """Shared memory for each of two resident blocks. The system keeps 1 KiB a block."""
    return (gpu.shared_bytes - 1024) // 2


class SharedMemory(NamedTuple):
    """Bytes."""

    block: int
    ring: int
    """Without its barriers."""
    staging: int
    """In which each consumer warp stages outputs."""


def shared_memory(problem: Problem, config: KernelConfig, output: Store, gpu: Gpu) -> SharedMemory:
    warps, staging = WARPGROUP_WARPS * consumer_count(config), output.least_bytes
    ring = config.stages * (stage_bytes(problem, config.tile) - BARRIER_BYTES)
    barriers = widest(config).stages * (BARRIER_BYTES + scale_bytes(problem, config.tile))
    barriers += EXCHANGE_BARRIER_BYTES * warps * config.cluster_split
    if (least := ring + barriers + warps * staging) > gpu.shared_bytes:
        raise UnsupportedError(
            f"{config.stages} stages of a {config.tile} tile need {least} bytes of shared "
            f"memory, but a block of {gpu.name} has {gpu.shared_bytes}"
        )
    if config.elastic:
        ring += (gpu.shared_bytes - least) // 1024 * 1024  # The same at every width.
    elif output.by == "tma":
        room = half(gpu) if least <= half(gpu) and warps == WARPGROUP_WARPS else gpu.shared_bytes
        # Whatever the ring leaves over holds more pieces, up to the whole tile.
        piece = WARP_ROWS * output.piece_columns * problem.d.element.size
        pieces = config.warp.m // ATOM_ROWS * outputs(problem, config.tile).n // output.piece_columns
        staging = max(staging, piece * min(pieces, (room - ring - barriers) // (warps * piece)))
    return SharedMemory(ring + barriers + warps * staging, ring, staging)

"""The `wgmma` family: ``kernels/wgmma/``, on Hopper's tensor cores."""

from __future__ import annotations

import dataclasses
import math
from ctypes import c_int32
from typing import Literal

from .....core import elements as e
from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div
from .....core.type_ids import OpcodeClassID
from ....problem import KernelConfig, Mnk, Operand, Problem, UnsupportedError
from ...common.arguments import Argument
from ...common.codegen import problem_header
from ...common.family import Family
from ...common.gpu import Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.scheduler import split_choices, tile_count, tiled_arguments
from . import cost
from .design import (
    ATOM_ROWS,
    BARRIER_BYTES,
    MAX_CLUSTER,
    ROW_BYTES,
    ROW_STORE_BYTES,
    STEP_INSTRUCTIONS,
    WARP_ROWS,
    WARPGROUP_WARPS,
    Store,
    atom_registers,
    cluster_size,
    consumer_count,
    design,
    exchange_bytes,
    is_addressable,
    is_mn_major,
    promotes,
    stage_bytes,
    store,
    sum_registers,
    usable_processors,
)
from .hints import hints, is_write_bound
from .tensor_maps import tensor_maps

_PTX_TYPES = {
    e.half_t: "f16",
    e.bfloat16_t: "bf16",
    e.tfloat32_t: "tf32",
    e.float_e4m3_t: "e4m3",
    e.float_e5m2_t: "e5m2",
    e.int8_t: "s8",
    e.uint8_t: "u8",
    e.float32: "f32",
    e.int32_t: "s32",
}
# Operand types that multiply with one another, and what they may accumulate in.
_PRODUCTS = (
    ({e.half_t}, {e.float32, e.half_t}),
    ({e.bfloat16_t}, {e.float32}),
    ({e.tfloat32_t}, {e.float32}),
    ({e.float_e4m3_t, e.float_e5m2_t}, {e.float32}),
    ({e.int8_t, e.uint8_t}, {e.int32_t}),
)
# By the number of consumer warpgroups, the registers of a producer thread and of a consumer thread.
_REGISTERS = {1: (255, 255), 2: (40, 232), 3: (32, 160), 4: (32, 112)}
_SPARE_REGISTERS = 32
_MAX_STAGES = 16
_EXCHANGE_BARRIER_BYTES = 8  # For each consumer warp.

# Tile M and N, and whether the two consumers play ping-pong.
TILES = (
    *((128, n, False) for n in (256, 224, 192, 160, 128, 96, 64, 32, 16)),
    *((64, n, False) for n in (128, 96, 64, 32, 16)),
    *((192, n, False) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((256, n, False) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((128, n, True) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((64, n, True) for n in (256, 192, 128, 96, 64, 32, 16)),
)


class Cluster(Argument):
    _fields_ = (("rows", c_int32), ("columns", c_int32))


class Wgmma(Family):
    name = "wgmma"
    summary = "One thread fetches tiles by TMA while warpgroups multiply them on Hopper's tensor cores."
    opcode_class = OpcodeClassID.kTensorOp
    capabilities = (90, 90)
    # TMA serves every access width alike.
    options = frozenset({"cluster", "split_k", "cluster_split", "access", "ping_pong", "tile_order"})
    saturates = True
    worker = "warpgroup"

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        if _refusal(problem, gpu):
            return []
        configs = _candidates(problem, gpu, transposed=False)
        if problem.m < min(128, problem.n):
            # The instruction's M is always 64, but its N may be narrow.
            configs += _candidates(problem.transposed().normalized(), gpu, transposed=True)
        return configs

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> cost.Counts:
        return cost.count(problem, config, design(problem, config), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        return adds_in_order(problem, config)

    def packing(self, operand: Operand, extent: int, k: int) -> Literal["rows", "columns"] | None:
        if by_columns := is_mn_major(operand):
            operand, extent = operand.transposed(), k
        # The driver does not promise that a zero stride repeats a row.
        if is_addressable(operand) and (operand.strides[2] or extent == 1):
            return None
        return "columns" if by_columns else "rows"

    def for_unpacked(self, config: KernelConfig, stored_bits: int, unpacked_bits: int) -> KernelConfig:
        depth = 8 * ROW_BYTES // unpacked_bits
        return dataclasses.replace(
            config,
            tile=config.tile._replace(k=depth),
            warp=config.warp._replace(k=depth * config.warp.k // config.tile.k),
            instruction=config.instruction._replace(k=depth // STEP_INSTRUCTIONS),
        )

    def warps(self, config: KernelConfig) -> Mnk:
        groups = super().warps(config)
        return groups._replace(m=WARPGROUP_WARPS * groups.m)

    def threads(self, config: KernelConfig) -> int:
        warps = self.warps(config)
        consumers = math.prod(warps) * (1 + config.ping_pong)
        # Registers change hands between whole warpgroups. A lone consumer needs none, so one warp loads.
        return WARP_SIZE * (
            consumers + (WARPGROUP_WARPS if warps.m > WARPGROUP_WARPS or config.ping_pong else 1)
        )

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        if reason := _refusal(problem, gpu) or _config_refusal(problem, config):
            raise UnsupportedError(reason)
        plan, consumers, threads = design(problem, config), consumer_count(config), self.threads(config)
        shared_bytes, staging_bytes = _shared_memory(problem, config, plan.store, gpu)
        header = problem_header(
            problem,
            access=(1, 1),
            output_access=2,
            order=config.tile_order,
            kTileM=config.tile.m,
            kTileN=config.tile.n,
            kStages=config.stages,
            kConsumers=consumers,
            kThreads=threads,
            kSharedBytes=shared_bytes,
            kClusterSplit=config.cluster_split,
            kPingPong=config.ping_pong,
            kMnMajorA=plan.mn_major[0],
            kMnMajorB=plan.mn_major[1],
            kStoreByTma=plan.store.by == "tma",
            kStoreByRows=plan.store.by == "rows",
            kDeferStores=plan.defers_stores,
            kEarlyRows=plan.early_rows,
            kEarlyMatrices=plan.early_matrices,
            kPieceColumns=plan.store.piece_columns,
            kStagingBytes=staging_bytes,
            kProducerRegisters=_REGISTERS[consumers][0],
            kConsumerRegisters=_REGISTERS[consumers][1],
        )
        params, grid = tiled_arguments(problem, config, plan.band)
        return Kernel(
            Source("wgmma/wgmma.cu", header + _macros(problem, config, plan.mn_major), gpu.architecture),
            "wgmma_gemm",
            blocks=grid.tile_count * cluster_size(config),
            threads=threads,
            shared_bytes=shared_bytes,
            arguments=(params, grid, Cluster(*config.cluster), hints(problem, config, gpu)),
            tensor_maps=tensor_maps(problem, config, plan.store),
            cluster_size=cluster_size(config),
            persistent=not config.cluster_split,
        )


def _shared_memory(problem: Problem, config: KernelConfig, output: Store, gpu: Gpu) -> tuple[int, int]:
    """A block's bytes, and those in which each of its consumer warps stages outputs."""
    ring, warps = config.stages * stage_bytes(problem, config.tile), WARPGROUP_WARPS * consumer_count(config)
    ring += _EXCHANGE_BARRIER_BYTES * warps * config.cluster_split
    staging = output.least_bytes
    if (least := ring + warps * staging) > gpu.shared_bytes:
        raise UnsupportedError(
            f"{config.stages} stages of a {config.tile} tile need {least} bytes of shared "
            f"memory, but a block of {gpu.name} has {gpu.shared_bytes}"
        )
    if output.by == "tma":
        room = _half(gpu) if least <= _half(gpu) and warps == WARPGROUP_WARPS else gpu.shared_bytes
        # Whatever the ring leaves over holds more pieces, up to the whole tile.
        piece = WARP_ROWS * output.piece_columns * problem.d.element.size
        pieces = config.warp.m // ATOM_ROWS * config.tile.n // output.piece_columns
        staging = max(staging, piece * min(pieces, (room - ring) // (warps * piece)))
    return ring + warps * staging, staging


def _candidates(problem: Problem, gpu: Gpu, transposed: bool) -> list[KernelConfig]:
    tile_k = ROW_BYTES // problem.a.element.size
    configs = []
    for tile_m, tile_n, ping_pong in TILES:
        if (
            tile_m >= 2 * max(problem.m, 33)
            or tile_n >= max(problem.n + 32, 17)
            or (ping_pong and promotes(problem) and tile_m > ATOM_ROWS)
        ):
            continue
        tile = Mnk(tile_m, tile_n, tile_k)
        warp = tile._replace(m=tile_m if ping_pong else 128 if tile_m == 256 else ATOM_ROWS)
        # A lone consumer leaves room for a second block: this kernel's, or the next one's.
        warps = WARPGROUP_WARPS * (2 if ping_pong else tile_m // warp.m)
        room = gpu.shared_bytes if warps > WARPGROUP_WARPS else _half(gpu)
        rows, columns = ceil_div(problem.m, tile_m), ceil_div(problem.n, tile_n)
        if tile_m * tile_n > 192 * 192 and rows * columns * problem.batch_count > 4 * gpu.processors:
            # The largest tiles can save a wave, but cannot hide their epilogues.
            continue
        splits = [(count, False) for count in split_choices(problem, tile, gpu.processors)]
        if not ping_pong:
            splits += [(count, True) for count in _cluster_splits(problem, tile, gpu)]
        for split_k, cluster_split in splits:
            if cluster_split:
                staging = store(problem, warp).least_bytes + _EXCHANGE_BARRIER_BYTES
            else:
                # Partial sums are stored differently, so leave room for any way.
                staging = store(problem, warp).least_bytes if split_k == 1 else ROW_STORE_BYTES
            stages = (room - warps * staging) // stage_bytes(problem, tile)
            stages = min(stages, _useful_stages(problem, tile, warp))
            for cluster in ((1, 1), (2, 1), (1, 2)):
                config = KernelConfig(
                    "wgmma",
                    tile,
                    warp,
                    Mnk(ATOM_ROWS, tile_n, tile_k // STEP_INSTRUCTIONS),
                    stages,
                    cluster,
                    split_k,
                    ping_pong=ping_pong,
                    transposed=transposed,
                    cluster_split=cluster_split,
                )
                if rows >= cluster[0] and columns >= cluster[1] and not _config_refusal(problem, config):
                    configs.append(config)
    return configs


def _cluster_splits(problem: Problem, tile: Mnk, gpu: Gpu) -> list[int]:
    """The two greatest that leave one wave of clusters, with one block a processor and with two."""
    tiles, counts = (
        tile_count(problem, tile.m, tile.n),
        range(2, min(MAX_CLUSTER, problem.k // (2 * tile.k)) + 1),
    )
    fitting = (
        [x for x in counts if tiles * x <= blocks * usable_processors(gpu, x)]
        for blocks in (1, 1 + (tile.m == ATOM_ROWS))
    )
    return sorted({count for each in fitting for count in each[-2:]})


def _useful_stages(problem: Problem, tile: Mnk, warp: Mnk) -> int:
    """Where writing bounds a kernel, loads that run over a tile ahead slow it by up to a tenth."""
    area, steps = tile.m * tile.n, ceil_div(problem.k, tile.k)
    if area < 128 * 128 or problem.sources or store(problem, warp).by != "tma" or not is_write_bound(problem):
        return _MAX_STAGES
    return min(_MAX_STAGES, max(2, steps + (area == 128 * 128)))


def _refusal(problem: Problem, gpu: Gpu) -> str | None:
    a, b, accumulator = problem.a.element, problem.b.element, problem.accumulator
    if gpu.capability != 90:
        return f"wgmma needs compute capability 9.0, but {gpu.name} has {gpu.capability / 10}"
    if not any({a, b} <= operands and accumulator in sums for operands, sums in _PRODUCTS):
        return f"wgmma cannot multiply {a} by {b} into {accumulator}"
    return None


def _config_refusal(problem: Problem, config: KernelConfig) -> str | None:
    tile, warp, consumers = config.tile, config.warp, consumer_count(config)
    tile_k = ROW_BYTES // problem.a.element.size
    n_step = 8 if problem.accumulator is e.float32 else 16
    if tile.k != tile_k or tile.n % n_step or not 0 < tile.n <= 256 or tile.m > 256:
        return f"a wgmma tile has M and N up to 256, N a multiple of {n_step} and K = {tile_k}, but is {tile}"
    if (
        warp.m % ATOM_ROWS
        or tile.m % warp.m
        or warp[1:] != tile[1:]
        or (config.ping_pong and warp.m != tile.m)
    ):
        return f"a warpgroup takes a multiple of 64 rows of {tile} and all its N and K, but has {warp}"
    if config.instruction != (instruction := Mnk(ATOM_ROWS, tile.n, tile_k // STEP_INSTRUCTIONS)):
        return f"the instruction for {tile} is {instruction}, not {config.instruction}"
    if config.stages < 2:
        return f"wgmma needs at least 2 stages, but has {config.stages}"
    if not {*config.cluster} <= {1, 2, 4} or config.cluster == (4, 4) or tile.n % (8 * config.cluster[0]):
        return f"a cluster of {config.cluster} blocks cannot share {tile}"
    if config.cluster_split and (reason := _split_refusal(problem, config)):
        return reason
    registers = sum_registers(problem, config)
    # With more than two consumers, the assembler holds each to an even share of the 64 Ki registers.
    share = 512 // (consumers + 1) // 8 * 8 if consumers > 2 else _REGISTERS[consumers][1]
    if registers > (most := share - _SPARE_REGISTERS):
        return (
            f"{warp} needs {registers} accumulator registers a thread, but {consumers} warpgroups have {most}"
        )
    return None


def _split_refusal(problem: Problem, config: KernelConfig) -> str | None:
    if config.ping_pong or problem.accumulator.size != 4 or problem.may_saturate:
        return "a cluster cannot split K with ping-pong, 16-bit sums or sums that may saturate"
    if (size := cluster_size(config)) > MAX_CLUSTER:
        return f"a cluster has at most {MAX_CLUSTER} blocks, but this one would have {size}"
    if (size := exchange_bytes(config)) > config.stages * (stage_bytes(problem, config.tile) - BARRIER_BYTES):
        return f"{config.stages} stages of {config.tile} cannot receive {size} bytes of other slices' sums"
    return None


def _half(gpu: Gpu) -> int:
    """Shared memory for each of two resident blocks. The system keeps 1 KiB a block."""
    return (gpu.shared_bytes - 1024) // 2


def _macros(problem: Problem, config: KernelConfig, mn_major: tuple[bool, bool]) -> str:
    accumulator = problem.accumulator
    types = ".".join(_PTX_TYPES[element] for element in (accumulator, problem.a.element, problem.b.element))
    types += ".satfinite" * problem.may_saturate
    modifiers = "" if accumulator.is_integer else ", 1, 1"
    if problem.a.element.size == 2:
        modifiers += ", {:d}, {:d}".format(*mn_major)
    macros = {
        "INSTRUCTION": '"m{}n{}k{}.{}"'.format(*config.instruction, types),
        "MODIFIERS": f'"{modifiers}"',
        "REGISTERS": f"WGMMA_REGISTERS_{atom_registers(problem, config)}",
        "REGISTER_TYPE": "float" if accumulator is e.float32 else "int",
        "CONSTRAINT": '"+f"' if accumulator is e.float32 else '"+r"',
        "SCHEDULER": "SlicedScheduler" if config.cluster_split else "TiledScheduler",
        "MAIN_LOOP": "PromotedLoop" if promotes(problem) else "PlainLoop",
    }
    return "".join(f"#define WGMMA_{name} {value}\n" for name, value in macros.items())

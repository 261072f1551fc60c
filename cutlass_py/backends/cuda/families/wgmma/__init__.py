"""The `wgmma` family: which kernels exist, and how each lays out its shared memory."""

from __future__ import annotations

import struct
from typing import Literal, NamedTuple

from .....core import elements as e
from .....core.elements import ElementType
from .....core.integers import ceil_div, round_up
from ....problem import KernelConfig, Mnk, Operand, Problem, UnsupportedError
from ...common.codegen import problem_header, widest_access
from ...common.gpu import Gpu
from ...common.kernel import Kernel, Source, TensorMap
from ...common.scheduler import split_choices, tile_scheduler
from . import cost
from .hints import band, fetch_bytes, hints, is_write_bound, straddling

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
_ROW_STORE_BYTES = 16 * (256 + 16)

# Tile M and N, and whether the two consumers play ping-pong.
TILES = (
    *((128, n, False) for n in (256, 224, 192, 160, 128, 96, 64, 32, 16)),
    *((64, n, False) for n in (128, 96, 64, 32, 16)),
    *((192, n, False) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((256, n, False) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((128, n, True) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((64, n, True) for n in (256, 192, 128, 96, 64, 32, 16)),
)


class Store(NamedTuple):
    """How a warp writes its 16 rows; see ``kernels/wgmma/writer.cuh``."""

    by: Literal["tma", "rows", "registers"]
    piece_columns: int
    least_bytes: int
    """Of one warp's staging memory."""


def candidates(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    if _refusal(problem, gpu):
        return []
    configs = _candidates(problem, gpu, transposed=False)
    if problem.m < min(128, problem.n):
        # The instruction's M is always 64, but its N may be narrow.
        configs += _candidates(problem.transposed().normalized(), gpu, transposed=True)
    return configs


def microseconds(problem: Problem, config: KernelConfig, gpu: Gpu) -> float:
    return cost.microseconds(problem, config, _design(problem, config), gpu)


def kernel(problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
    if reason := _refusal(problem, gpu) or _config_refusal(problem, config):
        raise UnsupportedError(reason)
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    consumers, output = _consumers(config), store(problem, config.warp)
    ring_bytes = config.stages * (_stage_bytes(problem, tile) + 16)
    if (least := ring_bytes + 4 * consumers * output.least_bytes) > gpu.shared_bytes:
        raise UnsupportedError(
            f"{config.stages} stages of a {tile} tile need {least} bytes of shared "
            f"memory, but a block of {gpu.name} has {gpu.shared_bytes}"
        )
    staging = output.least_bytes
    if output.by == "tma":
        room = _half(gpu) if least <= _half(gpu) and consumers == 1 else gpu.shared_bytes
        # What the ring leaves buffers more pieces, up to the whole tile.
        piece = 16 * output.piece_columns * problem.d.element.size
        pieces = config.warp.m // 64 * tile.n // output.piece_columns
        staging = max(staging, piece * min(pieces, (room - ring_bytes) // (4 * consumers * piece)))

    # Registers change hands between whole warpgroups; a lone consumer needs none.
    threads = 128 * consumers + (128 if consumers > 1 else 32)
    design, early = _design(problem, config), _early_sources(problem, config)
    mn_major_a, mn_major_b = design.mn_major
    header = problem_header(
        problem,
        access=(1, 1),
        output_access=2,
        kTileM=tile.m,
        kTileN=tile.n,
        kStages=config.stages,
        kConsumers=consumers,
        kThreads=threads,
        kPingPong=config.ping_pong,
        kPromote=_promotes(problem),
        kMnMajorA=mn_major_a,
        kMnMajorB=mn_major_b,
        kStoreByTma=output.by == "tma",
        kStoreByRows=output.by == "rows",
        kDeferStores=design.defers_stores,
        kEarlyRows=early.rows,
        kEarlyMatrices=early.matrices,
        kPieceColumns=output.piece_columns,
        kStagingBytes=staging,
        kProducerRegisters=_REGISTERS[consumers][0],
        kConsumerRegisters=_REGISTERS[consumers][1],
    )
    map_a = _operand_map(0, problem, problem.a, problem.m, tile.m // cluster_n)
    map_b = _operand_map(1, problem, problem.b.transposed(), problem.n, tile.n // cluster_m)
    tiles, scheduler = tile_scheduler(problem, config, design.band)
    return Kernel(
        Source(
            "wgmma/wgmma.cu",
            header + _instruction_macros(problem, config, mn_major_a, mn_major_b),
            gpu.architecture,
        ),
        "wgmma_gemm",
        blocks=tiles * cluster_m * cluster_n,
        threads=threads,
        shared_bytes=ring_bytes + 4 * consumers * staging,
        arguments=(scheduler, struct.pack("2i", *config.cluster), hints(problem, config, gpu)),
        # The kernel takes three maps whether or not it stores by TMA.
        tensor_maps=(map_a, map_b, _output_map(problem, config, output) if output.by == "tma" else map_a),
        cluster_size=cluster_m * cluster_n,
        persistent=True,
    )


def packing(operand: Operand, extent: int, k: int) -> Literal["rows", "columns"] | None:
    """Along which axis an `extent` by `k` operand must be packed; None if TMA can load it as it is."""
    if is_mn_major := _is_mn_major(operand):
        operand, extent = operand.transposed(), k
    # The driver does not promise that a zero stride repeats a row.
    if _is_addressable(operand) and (operand.strides[2] or extent == 1):
        return None
    return "columns" if is_mn_major else "rows"


def store(problem: Problem, warp: Mnk) -> Store:
    size, tile_n = problem.d.element.size, warp.n
    # A piece's inputs are all fetched at once, into the registers that the sums leave free.
    most = 32 if problem.sources and (warp.m * tile_n > 64 * 256 or len(problem.sources) > 2) else 64
    # A piece is as wide as TMA's swizzle, and a whole number of the accumulators' 8-column blocks.
    width = min(128, most * size, tile_n * size & -(tile_n * size))
    is_whole = _is_addressable(problem.d) and problem.n * size % 16 == 0 and width >= max(32, 8 * size)
    # TMA is slow to write parts of sectors, which shows if a short K leaves little else to do.
    is_short = problem.k * problem.a.element.size <= 192 <= problem.n * size and problem.m >= 32
    if is_whole and not (is_short and straddling(problem.d, 32)):
        return Store("tma", width // size, 2 * 16 * width)
    if problem.d.strides[3] == 1 and min(problem.n, tile_n) * size > 32:
        return Store("rows", min(most, 128 // size), _ROW_STORE_BYTES)
    return Store("registers", 32, 0)


def _design(problem: Problem, config: KernelConfig) -> cost.Design:
    by, piece_columns, _ = store(problem, config.warp)
    return cost.Design(
        by,
        piece_columns,
        by == "tma" and _defers_stores(problem, config),
        _early_sources(problem, config).matrices.bit_count(),
        (_is_mn_major(problem.a), _is_mn_major(problem.b.transposed())),
        band(problem, by == "tma"),
    )


def _candidates(problem: Problem, gpu: Gpu, transposed: bool) -> list[KernelConfig]:
    tile_k = 128 // problem.a.element.size
    configs = []
    for tile_m, tile_n, ping_pong in TILES:
        if (
            tile_m >= 2 * max(problem.m, 33)
            or tile_n >= max(problem.n + 32, 17)
            or (ping_pong and _promotes(problem) and tile_m > 64)
        ):
            continue
        tile = Mnk(tile_m, tile_n, tile_k)
        warp = tile._replace(m=tile_m if ping_pong else 128 if tile_m == 256 else 64)
        # A lone consumer leaves room for a second block: this kernel's, or the next one's.
        warps = 8 if ping_pong else 4 * tile_m // warp.m
        room = gpu.shared_bytes if warps > 4 else _half(gpu)
        rows, columns = ceil_div(problem.m, tile_m), ceil_div(problem.n, tile_n)
        if tile_m * tile_n > 192 * 192 and rows * columns * problem.batch_count > 4 * gpu.processors:
            # The largest tiles can save a wave, but cannot hide their epilogues.
            continue
        for split_k in split_choices(problem, tile, gpu.processors):
            # Partial sums are stored differently, so leave room for any way.
            staging = store(problem, warp).least_bytes if split_k == 1 else _ROW_STORE_BYTES
            stages = (room - warps * staging) // (_stage_bytes(problem, tile) + 16)
            stages = min(stages, _useful_stages(problem, tile, warp))
            for cluster in ((1, 1), (2, 1), (1, 2)):
                config = KernelConfig(
                    "wgmma",
                    tile,
                    warp,
                    Mnk(64, tile_n, tile_k // 4),
                    stages,
                    cluster,
                    split_k,
                    ping_pong=ping_pong,
                    transposed=transposed,
                )
                if rows >= cluster[0] and columns >= cluster[1] and not _config_refusal(problem, config):
                    configs.append(config)
    return configs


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
    tile, warp, consumers = config.tile, config.warp, _consumers(config)
    tile_k = 128 // problem.a.element.size
    n_step = 8 if problem.accumulator is e.float32 else 16
    if tile.k != tile_k or tile.n % n_step or not 0 < tile.n <= 256 or tile.m > 256:
        return f"a wgmma tile has M and N up to 256, N a multiple of {n_step} and K = {tile_k}, but is {tile}"
    if warp.m % 64 or tile.m % warp.m or warp[1:] != tile[1:] or (config.ping_pong and warp.m != tile.m):
        return f"a warpgroup takes a multiple of 64 rows of {tile} and all its N and K, but has {warp}"
    if config.instruction != (64, tile.n, tile_k // 4):
        return f"the instruction for {tile} is {Mnk(64, tile.n, tile_k // 4)}, not {config.instruction}"
    if config.stages < 2:
        return f"wgmma needs at least 2 stages, but has {config.stages}"
    if not {*config.cluster} <= {1, 2, 4} or config.cluster == (4, 4) or tile.n % (8 * config.cluster[0]):
        return f"a cluster of {config.cluster} blocks cannot share {tile}"
    registers = _registers(problem, config)
    # With more than two consumers, the assembler holds each to an even share of the 64 Ki registers.
    share = 512 // (consumers + 1) // 8 * 8 if consumers > 2 else _REGISTERS[consumers][1]
    if registers > (most := share - _SPARE_REGISTERS):
        return (
            f"{warp} needs {registers} accumulator registers a thread, but {consumers} warpgroups have {most}"
        )
    return None


def _half(gpu: Gpu) -> int:
    """Shared memory for each of two resident blocks. The system keeps 1 KiB a block."""
    return (gpu.shared_bytes - 1024) // 2


def _consumers(config: KernelConfig) -> int:
    return 2 if config.ping_pong else config.tile.m // config.warp.m


def _defers_stores(problem: Problem, config: KernelConfig) -> bool:
    """Whether a tile's outputs can wait in registers beside the next tile's sums."""
    if config.ping_pong or config.warp.m > 64 or _promotes(problem) or _consumers(config) > 2:
        return False
    # A matrix that loads late needs those registers.
    early = _early_sources(problem, config).matrices
    if any(source.strides[2] and not early >> slot & 1 for slot, source in enumerate(problem.sources)):
        return False
    return _registers(problem, config) + config.tile.n * problem.d.element.size // 8 <= 192


class Early(NamedTuple):
    """A bit for each source that loads during the products; see ``kernels/wgmma/sources.cuh``."""

    rows: int
    matrices: int


def _early_sources(problem: Problem, config: KernelConfig) -> Early:
    consumers = _consumers(config)
    free = {1: 160, 2: 192, 3: 96, 4: 64}[consumers] - _registers(problem, config)
    rows = matrices = 0
    for slot, source in enumerate(problem.sources):
        if source.element.size > 4:
            continue
        registers = config.warp.m // 64 * config.tile.n // 4 * ceil_div(source.element.size, 2)
        in_pairs = source.strides[3] == 1 and widest_access(source, problem.m, problem.n) > 1
        if not source.strides[2] and rows.bit_count() < 2:
            rows |= 1 << slot
        elif source.strides[2] and in_pairs and registers <= free:
            matrices, free = matrices | 1 << slot, free - registers
    return Early(rows, matrices)


def _registers(problem: Problem, config: KernelConfig) -> int:
    """The accumulator registers of one thread."""
    return (config.warp.m // 64 + _promotes(problem)) * _registers_an_atom(problem.accumulator, config.tile.n)


def _promotes(problem: Problem) -> bool:
    return problem.a.element in (e.float_e4m3_t, e.float_e5m2_t)


def _registers_an_atom(accumulator: ElementType, tile_n: int) -> int:
    return tile_n * accumulator.size // 8


def _is_addressable(operand: Operand) -> bool:
    """Whether a tensor map can describe `operand` with its columns innermost."""
    *strides, column = operand.strides
    size = operand.element.size
    return (
        column == 1
        and operand.alignment == 16
        and all(0 <= s * size < 1 << 40 and s * size % 16 == 0 for s in strides)
    )


def _is_mn_major(operand: Operand) -> bool:
    """`operand`'s columns run along K. Packing keeps a 16-bit operand's order, and so this answer."""
    return operand.element.size == 2 and operand.strides[2] == 1 and operand.strides[3] != 1


def _stage_bytes(problem: Problem, tile: Mnk) -> int:
    return 128 * (tile.m + round_up(tile.n, 64 if _is_mn_major(problem.b.transposed()) else 8))


def _instruction_macros(problem: Problem, config: KernelConfig, mn_major_a: bool, mn_major_b: bool) -> str:
    accumulator = problem.accumulator
    types = ".".join(_PTX_TYPES[element] for element in (accumulator, problem.a.element, problem.b.element))
    types += ".satfinite" * problem.may_saturate
    modifiers = "" if accumulator.is_integer else ", 1, 1"
    if problem.a.element.size == 2:
        modifiers += f", {mn_major_a:d}, {mn_major_b:d}"
    macros = {
        "INSTRUCTION": '"m{}n{}k{}.{}"'.format(*config.instruction, types),
        "MODIFIERS": f'"{modifiers}"',
        "REGISTERS": f"WGMMA_REGISTERS_{_registers_an_atom(accumulator, config.tile.n)}",
        "REGISTER_TYPE": "float" if accumulator is e.float32 else "int",
        "CONSTRAINT": '"+f"' if accumulator is e.float32 else '"+r"',
    }
    return "".join(f"#define WGMMA_{name} {value}\n" for name, value in macros.items())


def _operand_map(slot: int, problem: Problem, operand: Operand, extent: int, box_rows: int) -> TensorMap:
    batch = operand.distinct_matrices(problem.batch)
    if _is_mn_major(operand):
        tensor_map = _tensor_map(slot, operand.transposed(), batch, problem.k, extent, (64, 64))
    else:
        box = 128 // operand.element.size, box_rows
        tensor_map = _tensor_map(slot, operand, batch, extent, problem.k, box)
    return tensor_map._replace(fetch_bytes=fetch_bytes(problem, operand))


def _output_map(problem: Problem, config: KernelConfig, output: Store) -> TensorMap:
    batch = problem.batch[0] * config.split_k, problem.batch[1]
    return _tensor_map(2, problem.d, batch, problem.m, problem.n, (output.piece_columns, 16))


def _tensor_map(
    slot: int, operand: Operand, batch: tuple[int, int], rows: int, columns: int, box: tuple[int, int]
) -> TensorMap:
    size = operand.element.size
    # The stride of an axis of extent 1 is never used, but must be valid.
    strides = tuple(stride * size or round_up(columns * size, 16) for stride in operand.strides[2::-1])
    return TensorMap(slot, size, (columns, rows, batch[1], batch[0]), strides, (*box, 1, 1))

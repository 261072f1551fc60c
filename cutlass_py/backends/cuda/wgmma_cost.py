"""How long a `wgmma` kernel takes: the slowest of the tensor cores, the loads, L2 and memory."""

from __future__ import annotations

from ..expression import Epilogue
from ..problem import KernelConfig, Problem
from .gpu import Gpu
from .scheduler import ceil_div, split_range

C = {
    "mma": 0.688,
    "smem": 0.489,
    "step": 60.9,
    "step_warp": 7.84,
    "box": 14.1,
    "line": 1.2,
    "latency": 926.0,
    "promote": 0.94,
    "tile": 142.0,
    "energy": 0.137,
    "l2": 9.0,
    "piece": 88.1,
    "tma": 2.0,
    "rows": 3.44,
    "rows_piece": 1020.0,
    "registers": 10.0,
    "op": 0.78,
    "fetch": 106.0,
    "full": 8.21,
    "defer": 0.5,
    "lone": 1.2,
    "shadow": 0.0281,
    "start": 0.684,
    "cluster": 0.533,
    "lockstep": 0.00367,
    "read": 0.985,
    "write": 1.06,
    "ragged": 0.125,
    "idle": 0.0563,
    "sharp": 8.59,
    "sharp2": 4.86,
    "reread": 0.588,
    "tail": 0.24,
    "narrow": 0.0952,
    "heavy": 0.2,
    "skew": 0.8,
}
_WEIGHTS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}


def _soft_max(power: float, *values: float) -> float:
    return float(sum(value**power for value in values) ** (1 / power))


def _operations(epilogue: Epilogue) -> int:
    return sum(_WEIGHTS.get(node.op, 1) for node in epilogue.expression.walk() if node.operands)


def estimate(
    problem: Problem,
    config: KernelConfig,
    gpu: Gpu,
    store: str,
    piece_columns: int,
    defers: bool,
    mn_a: bool,
    mn_b: bool,
) -> float:
    m, n, k, batches = problem.m, problem.n, problem.k, problem.batch_count
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    size, out_size = problem.a.element.size, problem.d.element.size
    slices, slice_k = split_range(k, config)
    steps = slice_k // tile.k
    rows, columns = ceil_div(m, tile.m * cluster_m), ceil_div(n, tile.n * cluster_n)
    tiles = rows * cluster_m * columns * cluster_n * batches * slices
    waves = ceil_div(tiles, gpu.processors)
    waves_paid = waves - C["idle"] * (waves - tiles / gpu.processors)
    lone = tile.m == 64 and not config.ping_pong
    pair = lone and waves > 1

    mma = tile.m * tile.n / 32 * C["mma"]
    smem = (tile.m * (1 + tile.n / 64) + tile.m + tile.n) * C["smem"]
    if size == 1 and not problem.accumulator.is_integer:
        mma += C["promote"] * config.warp.m
    boxes = (ceil_div(tile.m, 64 * cluster_n) if mn_a else 1) + (
        ceil_div(tile.n, 64 * cluster_m) if mn_b else 1
    )
    lines = tile.m + (ceil_div(tile.n, 64) * 64 if mn_b else tile.n)
    issue = (C["step"] + C["box"] * boxes + C["step_warp"] * config.warp.m / 64) / (2 if pair else 1)
    flight = C["latency"] / config.stages / (2 if pair else 1)
    step = _soft_max(C["sharp"], mma, smem, issue, C["line"] * lines, flight)
    main = steps * step + C["tile"] / (2 if pair else 1)

    used_n = n / ceil_div(n, tile.n)
    pieces = ceil_div(min(n, tile.n), piece_columns)
    full = sum(bool(source.strides[2]) for source in problem.sources)
    per_column = (
        C[store] * (out_size / 2 if store != "registers" else 1)
        + C["op"] * _operations(problem.epilogue)
        + C["full"] * full
    )
    per_piece = C["piece"] * (C["defer"] if defers and store == "tma" else 1) + C["fetch"] * bool(
        problem.sources
    )
    write = ceil_div(min(m, config.warp.m), 64) * (
        used_n * per_column
        + pieces * per_piece
        + (store == "rows") * C["rows_piece"] * ceil_div(min(n, tile.n) * out_size, 256)
    )
    if config.ping_pong or pair:
        alone = write * C["lone"]
        each = _soft_max(C["sharp"], main + C["shadow"] * write, (main + alone) / 2)
        last = alone
    else:
        each = main + write * (C["lone"] if lone else 1)
        last = 0
    compute = (waves_paid * each + C["tail"] * last) / 1000

    l2_bytes = batches * k * size * (m * columns + n * rows)
    l2 = l2_bytes / (C["l2"] * 1e6)
    copies_a, copies_b = (
        x[0] * x[1]
        for x in (problem.a.distinct_matrices(problem.batch), problem.b.distinct_matrices(problem.batch))
    )
    read = (copies_a * m + copies_b * n) * k * size + batches * m * n * out_size * full
    written = (
        batches
        * slices
        * m
        * n
        * out_size
        * (
            1
            + C["ragged"] * (store != "tma")
            + C["narrow"] * 128 / (min(n, piece_columns) * out_size) * (n > piece_columns)
        )
    )
    memory = (
        C["read"] * read + C["write"] * written + C["reread"] * 0.1 * max(0, l2_bytes - read)
    ) / gpu.bytes_per_microsecond
    clustered = config.cluster != (1, 1)
    body = _soft_max(C["sharp2"], compute + C["energy"] * l2, memory, l2)
    return (
        C["start"]
        + C["cluster"] * clustered
        + body * (1 + C["lockstep"] * clustered)
        + C["skew"] * main / 1000 / steps * min(steps, 2)
    )

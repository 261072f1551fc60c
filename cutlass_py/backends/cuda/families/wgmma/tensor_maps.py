"""How TMA sees a `wgmma` kernel's operands."""

from __future__ import annotations

from .....core.integers import round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Operand, Problem
from ...common.kernel import TensorMap
from .design import BOX_SIDE, ROW_BYTES, WARP_ROWS, Store, is_mn_major
from .hints import fetch_bytes


def tensor_maps(problem: Problem, config: KernelConfig, output: Store) -> tuple[TensorMap, ...]:
    """Two each of A and B, and one of D. The blocks that share a tile of a factor each load a part of it."""
    cluster_m, cluster_n = config.cluster
    a = _factor_maps("a", problem, problem.a, problem.m, config.tile.m // cluster_n)
    b = _factor_maps("b", problem, problem.b.transposed(), problem.n, config.tile.n // cluster_m)
    if output.by != "tma":
        return *a, *b, a[0]  # The kernel takes the last map whether or not it uses it.
    batch = problem.batch[0] * config.partial_sums, problem.batch[1]
    return *a, *b, _map("d", problem.d, batch, problem.m, problem.n, (output.piece_columns, WARP_ROWS))


def _factor_maps(name: str, problem: Problem, factor: Operand, extent: int, box_rows: int) -> list[TensorMap]:
    """For an `extent` by k factor: the map of a whole box, and that of the rows which are left at its end."""
    batch, depth = factor.distinct_matrices(problem.batch), ROW_BYTES // factor.element.size
    if is_mn_major(factor):
        maps = [_map(name, factor.transposed(), batch, problem.k, extent, (BOX_SIDE, BOX_SIDE))] * 2
    else:
        boxes = min(extent, box_rows), extent % box_rows or box_rows
        maps = [_map(name, factor, batch, extent, problem.k, (depth, rows)) for rows in boxes]
    return [each._replace(fetch_bytes=fetch_bytes(problem, factor)) for each in maps]


def _map(
    name: str, operand: Operand, batch: tuple[int, int], rows: int, columns: int, box: tuple[int, int]
) -> TensorMap:
    size = operand.element.size
    # The stride of an axis of extent 1 is never used, but must be valid.
    strides = tuple(
        stride * size or round_up(columns * size, MAX_ALIGNMENT) for stride in operand.strides[2::-1]
    )
    return TensorMap(name, size, (columns, rows, batch[1], batch[0]), strides, (*box, 1, 1))

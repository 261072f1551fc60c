"""How TMA sees a `wgmma` kernel's operands."""

from __future__ import annotations

from .....core.integers import round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Operand, Problem
from ...common.kernel import TensorMap
from .design import BOX_SIDE, ROW_BYTES, WARP_ROWS, Store, is_mn_major
from .hints import fetch_bytes


def tensor_maps(problem: Problem, config: KernelConfig, output: Store) -> tuple[TensorMap, ...]:
    """Of A, B and D. The blocks of a cluster that share a tile of a factor each load a part of it."""
    cluster_m, cluster_n = config.cluster
    a = _factor_map("a", problem, problem.a, problem.m, config.tile.m // cluster_n)
    b = _factor_map("b", problem, problem.b.transposed(), problem.n, config.tile.n // cluster_m)
    if output.by != "tma":
        return a, b, a  # The kernel takes three maps, whether or not it uses the third.
    batch = problem.batch[0] * config.split_k, problem.batch[1]
    return a, b, _map("d", problem.d, batch, problem.m, problem.n, (output.piece_columns, WARP_ROWS))


def _factor_map(name: str, problem: Problem, factor: Operand, extent: int, box_rows: int) -> TensorMap:
    """`factor` is `extent` by k."""
    batch = factor.distinct_matrices(problem.batch)
    if is_mn_major(factor):
        tensor_map = _map(name, factor.transposed(), batch, problem.k, extent, (BOX_SIDE, BOX_SIDE))
    else:
        tensor_map = _map(
            name, factor, batch, extent, problem.k, (ROW_BYTES // factor.element.size, box_rows)
        )
    return tensor_map._replace(fetch_bytes=fetch_bytes(problem, factor))


def _map(
    name: str, operand: Operand, batch: tuple[int, int], rows: int, columns: int, box: tuple[int, int]
) -> TensorMap:
    size = operand.element.size
    # The stride of an axis of extent 1 is never used, but must be valid.
    strides = tuple(
        stride * size or round_up(columns * size, MAX_ALIGNMENT) for stride in operand.strides[2::-1]
    )
    return TensorMap(name, size, (columns, rows, batch[1], batch[0]), strides, (*box, 1, 1))

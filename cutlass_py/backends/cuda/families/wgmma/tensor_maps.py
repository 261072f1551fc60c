"""How TMA sees a `wgmma` kernel's operands."""

from __future__ import annotations

from .....core.integers import round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Operand, Problem, source_name
from ...common.kernel import TensorMap
from .codes import code_maps
from .design import (
    ATOM_ROWS,
    ROW_BYTES,
    WARP_ROWS,
    Store,
    dequantizes,
    group_box_rows,
    is_mn_major,
    prefetched_source,
)
from .hints import fetch_bytes


def tensor_maps(problem: Problem, config: KernelConfig, output: Store) -> tuple[TensorMap, ...]:
    """Two each of A and B, then D's and a source's."""
    a = code_maps(problem, config) if dequantizes(problem) else _factor_maps("a", problem, config)
    b = _factor_maps("b", problem, config)
    m, n, batch = problem.m, problem.n, (problem.batch[0] * config.partial_sums, problem.batch[1])
    if problem.groups and problem.groups.axis != "k":
        batch = 1, 1
    d = a[0]  # The kernel takes the last two maps whether or not it uses them.
    if output.by == "tma":
        d = _map("d", problem.d, batch, m, n, (output.piece_columns, WARP_ROWS))
    elif output.by == "columns":
        d = _map("d", problem.d.transposed(), batch, n, m, (ATOM_ROWS, 8))
    if (slot := prefetched_source(problem, config)) < 0:
        return *a, *b, d, d
    source, tile = problem.sources[slot], (config.tile.n, config.tile.m)
    return *a, *b, d, _map(source_name(slot), source, source.distinct_matrices(batch), m, n, tile)


def with_rows(maps: tuple[TensorMap, ...], config: KernelConfig, m: int) -> tuple[TensorMap, ...]:
    """`tensor_maps` at another M, for a layer. If `config` is transposed, that is the N of `maps`."""
    a, edge_a, b, edge_b, d, _ = maps
    d = _resized(d, m, d.box[1])
    if config.transposed:
        whole, last = _box_rows(m, config.tile.n // config.cluster[0])
        return a, edge_a, _resized(b, m, whole), _resized(b, m, last), d, d
    whole, last = _box_rows(m, config.tile.m // config.cluster[1])
    return _resized(a, m, whole), _resized(a, m, last), b, edge_b, d, d


def _resized(spec: TensorMap, rows: int, box_rows: int) -> TensorMap:
    name, size, (columns, _, inner, outer), strides, box, fetch = spec
    return TensorMap(name, size, (columns, rows, inner, outer), strides, (box[0], box_rows, 1, 1), fetch)


def _box_rows(extent: int, most: int) -> tuple[int, int]:
    return min(extent, most), extent % most or most


def _factor_maps(name: str, problem: Problem, config: KernelConfig) -> list[TensorMap]:
    """The two maps of ``FactorMaps``. The `parts` blocks that share a tile of the factor each load a part."""
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    if name == "a":
        factor, axis, extent, rows, parts = problem.a, "m", problem.m, tile.m, cluster_n
    else:
        factor, axis, extent, rows, parts = problem.b.transposed(), "n", problem.n, tile.n, cluster_m
    is_read_once = problem.n <= tile.n * parts if name == "a" else problem.m <= tile.m * parts
    grouped = problem.groups and problem.groups.axis
    batch, depth = factor.distinct_matrices(problem.batch), ROW_BYTES // factor.element.size

    def of(name: str, operand: Operand, box_rows: int) -> TensorMap:
        if is_mn_major(operand):
            spec = _map(name, operand.transposed(), batch, problem.k, extent, (depth, depth))
        else:
            spec = _map(name, operand, batch, extent, problem.k, (depth, box_rows))
        if grouped == "k":
            # Two axes for K, so that a box can be clipped at a group's start; see ``Loader::box_at``.
            spec = spec._replace(
                extents=(extent, depth, problem.k, 1), byte_strides=spec.byte_strides[:1] * 3
            )
        return spec._replace(fetch_bytes=fetch_bytes(problem, config, operand, is_read_once))

    if factor.up:
        return [of(name, factor, rows // 2), of(f"{name}_up", factor.up, rows // 2)]
    if grouped == axis:
        return [of(name, factor, group_box_rows(problem, tile))] * 2
    return [of(name, factor, box_rows) for box_rows in _box_rows(extent, rows // parts)]


def _map(
    name: str, operand: Operand, batch: tuple[int, int], rows: int, columns: int, box: tuple[int, int]
) -> TensorMap:
    size = operand.element.size
    # The stride of an axis of extent 1 is never used, but must be valid.
    strides = tuple(
        stride * size or round_up(columns * size, MAX_ALIGNMENT) for stride in operand.strides[2::-1]
    )
    return TensorMap(name, size, (columns, rows, batch[1], batch[0]), strides, (*box, 1, 1))

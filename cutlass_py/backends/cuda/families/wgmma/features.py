"""Which groups, gates and scales a `wgmma` kernel takes."""

from __future__ import annotations

from .....core import elements as e
from .....core.integers import ceil_div
from ....problem import WHOLE, KernelConfig, Problem, replaced
from .design import ATOM_ROWS, BOX_SIDE, ELASTIC_SPAN, ROW_BYTES, design, is_mn_major


def scale_blocks(problem: Problem) -> tuple[int, int, int, int] | None:
    """The extents of A's blocks and B's, if ``BlockScales`` can apply them.

    Scales that are the same all along K are left to the epilogue, where they cost less.
    """
    a, b = problem.a, problem.b
    if not (a.scale and b.scale) or a.up or problem.features & {"zero points", "shifted scales"}:
        return None
    scales = [x.scale for x in (a, b, b.up) if x and x.scale]
    if not a.element.bits == b.element.bits == 8 or any(x.values.element is not e.float32 for x in scales):
        return None
    sides = (a.scale.block[1], problem.k), (b.scale.block[0], problem.k), (b.scale.block[1], problem.n)
    depth_a, depth_b, columns = (WHOLE if side >= extent else side for side, extent in sides)
    if min(depth_a, depth_b) == WHOLE or (depth_a | depth_b) % ROW_BYTES:
        return None
    return min(a.scale.block[0], WHOLE), depth_a, depth_b, columns


def loads_gate(problem: Problem) -> bool:
    """Whether a gate's partner lies as it does, but for the strides that a tensor map holds."""
    gate = problem.a if problem.a.up else problem.b.transposed()
    return not gate.up or (
        is_mn_major(gate) == is_mn_major(gate.up)
        and gate.distinct_matrices(problem.batch) == gate.up.distinct_matrices(problem.batch)
    )


def feature_refusal(problem: Problem, config: KernelConfig) -> str | None:
    """Why `config` cannot run a problem that is not ordinary, however a route may pack its factors."""
    tile, axis = config.tile, problem.groups and problem.groups.axis
    if config.partial_sums > 1 or (axis and config.cluster_split):
        return "wgmma splits a gated or scaled product's K only within a cluster, and never with groups"
    if problem.accumulator.size != 4 or problem.a.element.size > 4:
        return "wgmma takes groups, gates and scales only with 32-bit sums"
    if problem.a.up and (config.warp.m != 2 * ATOM_ROWS or config.cluster[1] > 2):
        return "a gate along M needs warpgroups of 128 rows, in clusters at most 2 wide"
    if problem.b.up:
        multiple = 2 * (BOX_SIDE if is_mn_major(problem.b.transposed()) else 8)
        if config.elastic or tile.n % multiple or config.cluster[0] > 2:
            return f"a gate along N needs a fixed multiple of {multiple} columns, in clusters at most 2 high"
    if problem.a.scale and problem.b.scale and (config.elastic or tile.n % (16 << bool(problem.b.up))):
        return "block scales need a tile whose outputs have a fixed N that is a multiple of 16"
    if axis == "m" and (config.cluster[0] > 1 or design(problem, config).store.by != "tma"):
        return "groups along M need clusters of one row, and an output in aligned rows"
    if axis == "n" and (config.cluster[1] > 1 or tile.n % ELASTIC_SPAN):
        return f"groups along N need clusters of one column, and a multiple of {ELASTIC_SPAN} columns"
    if axis == "k" and (problem.a.element.size != 2 or config.elastic):
        return "groups along K need 16-bit factors, and a kernel that is not elastic"
    return None


def cut_refusal(problem: Problem) -> str | None:
    """A box starts on 16 bytes, and a group anywhere."""
    a, b = is_mn_major(problem.a), is_mn_major(problem.b.transposed())
    if problem.groups and {"m": a, "n": b, "k": not (a and b)}[problem.groups.axis]:
        return "wgmma cannot divide a factor's contiguous axis into groups"
    return None


def as_dense(problem: Problem) -> Problem:
    """A plain batch that moves about as many bytes, from which to judge the use of L2."""
    if problem.is_ordinary:
        return problem
    sizes = {"m": problem.m << bool(problem.a.up), "n": problem.n << bool(problem.b.up), "k": problem.k}
    if problem.groups:
        sizes[problem.groups.axis] = ceil_div(sizes[problem.groups.axis], problem.batch_count)
    return replaced(problem, **sizes)

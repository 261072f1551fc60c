"""How each kind of core derives its parts. A and B follow one rule, which asks whether K is contiguous."""

from __future__ import annotations

from typing import Any, NamedTuple

from ... import arch, layout, transform
from ...core.arch import ACCESS_BITS, WARP_SIZE
from ...core.elements import ElementType, int8_t
from ...core.integers import round_up
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import static_assert
from ...layout import ColumnMajor, ColumnMajorInterleaved, PitchLinearShape, RowMajor, RowMajorInterleaved
from ...transform.threadblock import RegularTileIterator, RegularTileIterator2dThreadTile
from .. import warp
from ._mma_base import MmaPolicy

SCALAR, DP4A, VOLTA = GemmShape(1, 1, 1), GemmShape(1, 1, 4), GemmShape(8, 8, 4)
_NONE = MatrixShape(0, 0)


class Factor(NamedTuple):
    """A block's tile of A or B. Its outer axis is the one that is not K: M for A, and N for B."""

    name: str
    element: ElementType
    layout: Any
    outer: int
    depth: int

    def pick(self, for_a: Any, for_b: Any) -> Any:
        return for_a if self.name == "A" else for_b

    def matrix(self, outer: int, depth: int) -> MatrixShape:
        return MatrixShape(*self.pick((outer, depth), (depth, outer)))

    @property
    def shape(self) -> MatrixShape:
        return self.matrix(self.outer, self.depth)

    @property
    def k_axis(self) -> int:
        return int(self.pick(1, 0))

    @property
    def is_crosswise(self) -> bool:
        """Whether K is the contiguous axis in global memory."""
        return self.layout is self.pick(RowMajor, ColumnMajor)

    @property
    def lines(self) -> PitchLinearShape:
        """The tile as it lies in global memory."""
        return PitchLinearShape(
            *((self.depth, self.outer) if self.is_crosswise else (self.outer, self.depth))
        )

    @property
    def vector(self) -> int:
        """Elements in the widest access."""
        return ACCESS_BITS // self.element.bits


def factors(core: Any) -> tuple[Factor, Factor]:
    return (
        Factor("A", core.ElementA, core.LayoutA, core.Shape.kM, core.Shape.kK),
        Factor("B", core.ElementB, core.LayoutB, core.Shape.kN, core.Shape.kK),
    )


def derive(core: Any, row_major_sums: bool) -> None:
    """Give `core`, which has its template arguments, `WarpCount` and `kThreads`, the rest of its members."""
    a, b = factors(core)
    group = getattr(a.layout, "kInterleave", 0)
    is_interleaved = group and (a.layout, b.layout) == (
        ColumnMajorInterleaved(group),
        RowMajorInterleaved(group),
    )
    if is_interleaved and core.OperatorClass is arch.OpClassTensorOp:
        return _interleaved(core, group, row_major_sums)
    static_assert(
        {a.layout, b.layout} <= {RowMajor, ColumnMajor},
        "A and B must be RowMajor or ColumnMajor, or for OpClassTensorOp, "
        "ColumnMajorInterleaved(n) and RowMajorInterleaved(n)",
        LayoutA=a.layout,
        LayoutB=b.layout,
    )
    static_assert(not row_major_sums, "only interleaved A and B can have AccumulatorsInRowMajor")
    if core.OperatorClass is arch.OpClassSimt:
        return _simt(core)
    if core.OperatorClass is arch.OpClassWmmaTensorOp:
        return _wmma(core)
    return _volta(core) if core.InstructionShape == VOLTA else _turing(core)


def _simt(core: Any) -> None:
    """Shared memory is contiguous along M and N, so a crosswise factor is transposed on its way there."""
    (a, b), tile, is_dp4a = factors(core), core.WarpShape, core.InstructionShape == DP4A
    static_assert(
        core.InstructionShape == SCALAR or (is_dp4a and a.element is b.element is int8_t),
        "a SIMT instruction is 1x1x1, or for int8_t, 1x1x4",
        InstructionShape=core.InstructionShape,
        ElementA=a.element,
        ElementB=b.element,
    )
    rows = 8 if tile.kM > tile.kN else 4
    columns = WARP_SIZE // rows
    rule = f"the warp's tile must divide among {rows} by {columns} lanes"
    static_assert(tile.kM % rows == tile.kN % columns == 0, rule, WarpShape=tile)
    core.PartitionsK, core.WarpNumThreadsM, core.WarpNumThreadsN = core.WarpCount.kK, rows, columns
    core.ThreadTileM, core.ThreadTileN = tile.kM // rows, tile.kN // columns
    core.LaneLayout = 2 if min(core.ThreadTileM, core.ThreadTileN) > 4 else 1
    core.numElementsA, core.numElementsB = a.vector, b.vector
    core.LaneM = min(4 if is_dp4a else a.vector, core.ThreadTileM)
    core.LaneN = min(4 if is_dp4a else b.vector, core.ThreadTileN)
    core.LaneMmaShape = GemmShape(core.LaneM, core.LaneN, core.InstructionShape.kK)
    lanes = (ColumnMajorInterleaved if is_dp4a else RowMajorInterleaved)(core.LaneLayout)
    core.Policy = warp.MmaSimtPolicy(MatrixShape(rows, columns), lanes, core.LaneMmaShape)

    for x in (a, b):
        if is_dp4a:
            load: Any = transform.PitchLinear2DThreadTileStripminedThreadMap(
                x.lines, core.kThreads, PitchLinearShape(4, 4)
            )
            store: Any = transform.TransposePitchLinearThreadMap2DThreadTile(load) if x.is_crosswise else load
            shared = x.pick(ColumnMajorInterleaved, RowMajorInterleaved)(4)
            _stage(core, x, shared, load, store, x.k_axis, RegularTileIterator2dThreadTile)
        else:
            core.kElementsPerAccess = 1
            load = transform.PitchLinearStripminedThreadMap(x.lines, core.kThreads, 1)
            store = transform.TransposePitchLinearThreadMapSimt(load) if x.is_crosswise else load
            _stage(core, x, x.pick(ColumnMajor, RowMajor), load, store, x.k_axis)
        if x.is_crosswise or (is_dp4a and (a.is_crosswise or b.is_crosswise)):
            setattr(core, x.pick("kPaddingM", "kPaddingN"), _skew(x))

    # When it transposes both factors, CUTLASS pads A by B's amount.
    skews = _skew(b if b.is_crosswise else a), _skew(b)
    # A lane loads a vector, so a line of shared memory must be a whole number of them.
    pad_a, pad_b = [
        x.matrix(round_up(skew, lane) * x.is_crosswise, 0)
        for x, skew, lane in zip((a, b), skews, (core.LaneM, core.LaneN), strict=True)
    ]
    core.MmaWarpSimt = warp.MmaSimt(tile, *_operands(core), core.Policy, core.PartitionsK if is_dp4a else 1)
    core.MmaPolicy = MmaPolicy(core.MmaWarpSimt, pad_a, pad_b, core.PartitionsK)
    if not (is_dp4a or a.is_crosswise or b.is_crosswise):
        core.WarpMma = core.MmaWarpSimt


def _skew(x: Factor) -> int:
    """The padding that spreads a warp's transposing stores over all the banks."""
    return WARP_SIZE // x.depth * 32 // x.element.bits


def _volta(core: Any) -> None:
    for x in factors(core):
        if x.is_crosswise:
            shared = x.pick(
                layout.RowMajorVoltaTensorOpMultiplicandCrosswise,
                layout.ColumnMajorVoltaTensorOpMultiplicandCrosswise,
            )(x.element.bits, x.depth)
        else:
            shared = x.pick(
                layout.ColumnMajorVoltaTensorOpMultiplicandCongruous,
                layout.RowMajorVoltaTensorOpMultiplicandBCongruous,
            )(x.element.bits)
        _rake(core, x, shared, 4 if x.is_crosswise else 8)
    # Four pairs of quads each run an 8x8x4 product, which makes 16x16x4 for the warp.
    types = core.ElementA, core.LayoutA, core.ElementB, core.LayoutB, core.ElementC, RowMajor
    instruction = arch.Mma(GemmShape(16, 16, 4), WARP_SIZE, *types, arch.OpMultiplyAdd)
    core.Policy = warp.MmaTensorOpPolicy(instruction, MatrixShape(1, 1))
    _finish(core, warp.MmaVoltaTensorOp(core.WarpShape, *_operands(core), core.Policy))


def _turing(core: Any) -> None:
    for x in factors(core):
        if x.is_crosswise:
            _rake(core, x, _crosswise(x, x.depth), _arrange(core, x, x.depth, x.name))
        else:
            shared = x.pick(
                layout.ColumnMajorTensorOpMultiplicandCongruous, layout.RowMajorTensorOpMultiplicandCongruous
            )
            _rake(core, x, shared(x.element.bits, 128 // x.element.size), 8)
    _finish(core, _turing_warp(core, False))


def _interleaved(core: Any, group: int, row_major_sums: bool) -> None:
    """`group` columns of A are one long line in global memory, and become a crosswise tile in shared."""
    rule = "the step over K must be a multiple of the interleaving"
    static_assert(core.Shape.kK % group == 0, rule, Shape=core.Shape, InterleavedK=group)
    for x in factors(core):
        shared, across = _crosswise(x, group), _arrange(core, x, group, "")
        lines = PitchLinearShape(x.outer * group, x.depth // group)
        load = transform.PitchLinearWarpRakedThreadMap(lines, core.kThreads, _lanes(WARP_SIZE), x.vector)
        # The transposed map takes a thread's accesses in the other order, and nothing reorders the fragment.
        static_assert(
            1 in (load.Iterations.kContiguous, load.Iterations.kStrided),
            f"a thread's accesses to an interleaved {x.name} must lie in one group of K, or be one a group",
            Shape=core.Shape,
            kThreads=core.kThreads,
            Iterations=load.Iterations,
        )
        store = transform.TransposePitchLinearThreadMap(load, _lanes(across))
        _stage(core, x, shared, load, store, 1 - x.k_axis)
    core.kInterleavedK, core.kElementsPerAccess = group, factors(core)[0].vector
    _finish(core, _turing_warp(core, row_major_sums))


def _wmma(core: Any) -> None:
    """WMMA reads plain layouts, so shared memory keeps the global one, with a vector of padding a line."""
    padding = []
    for x in factors(core):
        load = transform.PitchLinearStripminedThreadMap(x.lines, core.kThreads, x.vector)
        _stage(core, x, x.layout, load, load, x.k_axis)
        setattr(core, f"kPadding{x.name}", x.vector)
        if x.is_crosswise:
            _arrange(core, x, x.depth, x.name)
        padding.append(x.matrix(0, x.vector) if x.is_crosswise else x.matrix(x.vector, 0))
    instruction = arch.Wmma(core.InstructionShape, *_operands(core), core.Operator)
    core.Policy = warp.MmaTensorOpPolicy(instruction, MatrixShape(1, 1))
    _finish(core, warp.MmaTensorOpWmma(core.WarpShape, *_operands(core), core.Policy), *padding)


def _lanes(across: int) -> PitchLinearShape:
    return PitchLinearShape(across, WARP_SIZE // across)


def _arrange(core: Any, x: Factor, length: int, suffix: str) -> int:
    """The lanes that it takes to cover `length` elements of K with one access each."""
    across = length // x.vector
    setattr(core, f"kWarpThreadArrangementContiguous{suffix}", across)
    setattr(core, f"kWarpThreadArrangementStrided{suffix}", WARP_SIZE // across)
    return across


def _crosswise(x: Factor, length: int) -> Any:
    kind = x.pick(
        layout.RowMajorTensorOpMultiplicandCrosswise, layout.ColumnMajorTensorOpMultiplicandCrosswise
    )
    return kind(x.element.bits, length)


def _rake(core: Any, x: Factor, shared: Any, across: int) -> None:
    """Stage `x` in the swizzled layout `shared`, with `across` lanes of a warp on each line."""
    load = transform.PitchLinearWarpRakedThreadMap(x.lines, core.kThreads, _lanes(across), x.vector)
    _stage(core, x, shared, load, load, 1 - x.k_axis if x.is_crosswise else x.k_axis)


def _stage(
    core: Any, x: Factor, shared: Any, load: Any, store: Any, rank: int, iterator: Any = RegularTileIterator
) -> None:
    """Name the way of `x` to shared memory: its layout there, and the thread maps that load and store it."""
    setattr(core, f"SmemLayout{x.name}", shared)
    setattr(core, f"IteratorThreadMap{x.name}", load)
    setattr(core, f"SmemIterator{x.name}", iterator(x.shape, x.element, shared, rank, store))
    if store is not load:
        setattr(core, f"SmemThreadMap{x.name}", store)


def _operands(core: Any) -> tuple[Any, Any, Any, Any, Any, Any]:
    return core.ElementA, core.SmemLayoutA, core.ElementB, core.SmemLayoutB, core.ElementC, core.LayoutC


def _turing_warp(core: Any, row_major_sums: bool) -> Any:
    shapes = core.WarpShape, core.InstructionShape
    return warp.DefaultMmaTensorOp(
        *shapes, *_operands(core), core.Operator, core.WarpCount.kK, row_major_sums
    ).Type


def _finish(core: Any, operator: Any, pad_a: MatrixShape = _NONE, pad_b: MatrixShape = _NONE) -> None:
    core.kAccessSizeInBits, core.MmaTensorOp = ACCESS_BITS, operator
    core.MmaPolicy = MmaPolicy(operator, pad_a, pad_b, core.WarpCount.kK)

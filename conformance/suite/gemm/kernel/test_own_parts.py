"""Kernels with a part of the user's own."""

import numpy as np
import pytest

from conformance.support.kernels import run_kernel
from cutlass_py import MatrixShape, float32, gemm, syncthreads
from cutlass_py.core.threads import watching
from cutlass_py.gemm.threadblock import MmaBase, MmaPipelined, MmaPolicy, MmaSingleStage
from cutlass_py.layout import ColumnMajor, RowMajor
from cutlass_py.transform.threadblock import PredicatedTileIterator, RegularTileIterator

from .operators import KINDS, ids, operator, problem
from .own_parts import AlongK, check, parts


class Swizzled(ColumnMajor):
    """Permutes each column's groups of four rows in a different way."""

    def __call__(self, coord):
        row, column = coord
        return super().__call__((row ^ column % 8 * 4, column))


def test_own_thread_map_and_shared_layout():
    Operator = operator(orders="Column Row Row")
    default, tile = Operator.GemmKernel.Mma, MatrixShape(32, 8)
    warp = gemm.warp.MmaSimt(
        default.WarpGemm, float32, Swizzled, float32, RowMajor, float32, RowMajor, default.Operator.Policy
    )
    Mma = MmaPipelined(
        default.Shape,
        PredicatedTileIterator(tile, float32, ColumnMajor, 1, AlongK, 1),
        RegularTileIterator(tile, float32, Swizzled, 1, AlongK),
        default.IteratorB,
        default.SmemIteratorB,
        float32,
        RowMajor,
        MmaPolicy(warp, MatrixShape(0, 0), MatrixShape(0, 0)),
    )
    with watching() as accesses:
        check(Operator, Mma, (37, 70, 21))
    first_store = next(access for access in accesses if access.stores)
    assert first_store.starts[11].tolist() == [3 * 32 + (2 ^ 12), 3 * 32 + (18 ^ 12)]


@pytest.mark.spec("MmaPipelined", members="TransformA TransformB operator()", oracle="numpy")
def test_own_transforms():
    Operator = operator()
    default, (x, args) = Operator.GemmKernel, problem(Operator, (9, 7, 20))
    Mma = MmaPipelined(*parts(default.Mma), lambda: np.abs, lambda: np.negative)
    run_kernel(args, gemm.kernel.Gemm(Mma, default.Epilogue, default.ThreadblockSwizzle, False))
    x.check(-2 * np.abs(x.a) @ x.b - x.c)


@pytest.mark.spec("MmaSingleStage::operator()", oracle="numpy")
@pytest.mark.parametrize("kind", KINDS)
def test_any_parts_work_in_a_single_stage(kind):
    check(Operator := operator(kind), MmaSingleStage(*parts(Operator.GemmKernel.Mma)), (24, 16, 72))


def circular(Base, barriers=(True, True)):
    """A main loop that walks its iterators round the stages, as C++ would. A barrier may be left out."""

    class Circular(Base):
        def __call__(self, steps, accum, iterator_A, iterator_B, src_accum):
            def zeros(kind):
                one = kind()
                return np.zeros((self.WarpCount.kCount * (32 if one.ndim == 1 else 1), *one.shape), one.dtype)

            writers = self.smem_iterator_A_, self.smem_iterator_B_
            readers = self.warp_tile_iterator_A_, self.warp_tile_iterator_B_
            tiles = zeros(self.FragmentA), zeros(self.FragmentB)
            fragments = zeros(self.Operator.FragmentA), zeros(self.Operator.FragmentB)
            for step in range(1, steps + 1):
                for loader, writer, tile in zip((iterator_A, iterator_B), writers, tiles, strict=True):
                    loader.load(tile)
                    writer.store(tile)
                    loader.increment(), writer.increment()
                if barriers[0]:
                    syncthreads()
                for group in range(self.kWarpGemmIterations):
                    for reader, fragment in zip(readers, fragments, strict=True):
                        reader.set_kgroup_index(group)
                        reader.load(fragment)
                        reader.increment()
                    self.Operator()(accum, *fragments, accum)
                if barriers[1]:
                    syncthreads()
                if step % self.kStages == 0:
                    for pair, back in ((writers, self.kStages), (readers, self.kStages * (group + 1))):
                        pair[0].add_tile_offset((0, -back)), pair[1].add_tile_offset((-back, 0))

    return Circular


@pytest.mark.parametrize("kind", KINDS)
def test_two_stages_need_one_barrier(kind):
    Operator = operator(kind, "Column Column Row")
    check(Operator, circular(Operator.GemmKernel.Mma, (True, False)), (24, 16, 104))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("barriers", "race"), [((False, True), "loads"), ((True, False), "overwrites")])
def test_a_dropped_barrier_is_named(kind, barriers, race):
    Operator = operator(kind)
    Hasty = circular(MmaSingleStage(*parts(Operator.GemmKernel.Mma)), barriers)
    with pytest.raises(
        RuntimeError, match=rf"hazard: thread \d+ {race} .* syncthreads\(\) must come between"
    ):
        check(Operator, Hasty)


@pytest.mark.spec("MmaBase", members="MmaBase SharedStorage", oracle="numpy")
def test_the_base_reads_the_corner_of_shared_memory():
    default = operator().GemmKernel.Mma
    Base = MmaBase(default.Shape, default.Policy, 3)
    shared, (thread, *rest) = Base.SharedStorage(), ids(Base)
    assert (shared.ShapeA, shared.ShapeB) == (MatrixShape(32 + 4, 24), MatrixShape(24, 64 + 4))
    shared.operand_A_ref()[np.arange(32), 0] = np.arange(32)
    shared.operand_B_ref()[0, np.arange(64)] = np.arange(64) + 100
    base = Base(shared, thread, *rest)
    for name, first in (("A", 0), ("B", 100)):
        fragment = np.tile(getattr(Base.Operator, f"Fragment{name}")(), (len(thread), 1))
        getattr(base, f"warp_tile_iterator_{name}_").load(fragment)
        assert set(fragment.ravel()) == set(range(first, first + 32))


def test_a_main_loop_leaves_its_iterators_and_can_run_again():
    Mma = operator().GemmKernel.Mma
    loop, thread, ones = Mma(Mma.SharedStorage(), *ids(Mma)), ids(Mma)[0], np.ones(64 * 24, np.float32)
    a = Mma.IteratorA(RowMajor(24), ones, (32, 24), thread, (0, 0))
    b = Mma.IteratorB(ColumnMajor(24), ones, (24, 64), thread, (0, 0))
    sums = np.tile(Mma.FragmentC(), (64, 1))
    for total in (24, 48):
        loop(3, sums, a, b, sums)
        assert (sums == total).all()

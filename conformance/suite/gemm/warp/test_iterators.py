"""What holds for every warp-level iterator, also where NVIDIA's are at fault; and what is refused."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_name
from cutlass_py import MatrixShape, Pointer, half_t, layout, syncthreads
from cutlass_py.core.shared_memory import shared_array
from cutlass_py.core.threads import watching
from cutlass_py.gemm import Operand, warp

from .cases import (
    COMPLEX,
    FLOAT64_MMA,
    ITERATORS,
    LANES,
    OTHERS,
    PRODUCTS,
    SIMT,
    SUMS,
    TURING,
    VOLTA,
    VOLTA_SUMS,
    WMMA,
    WMMA_SUMS,
    mma,
    ours,
    scrambled,
)

ELEMENTS = 1 << 17


def first(name):
    return next(iter(ITERATORS[name]))


def zeros(kind, lanes=32):
    one = kind.Fragment()
    return one if one.ndim > 1 else np.stack([one] * lanes)


def middle(kind, memory):
    """A pointer to the middle of `memory`, which holds small integers."""
    return Pointer(memory, element=kind.Element) + len(memory) // 2


def noise(kind):
    return (scrambled(0, ELEMENTS) % 127).astype(kind.Element.dtype if kind.Element.bits >= 8 else np.uint8)


def loaded(it, lanes=32):
    frag = zeros(it, lanes)
    it.load(frag)
    return frag


@each_name(ITERATORS, lambda name: f"{name.partition('<')[0]}()", oracle="spec")
def test_a_default_iterator_points_at_nothing(name):
    kind = ours(first(name))
    with pytest.raises(ValueError, match="null"):
        kind().load(kind.Fragment())


@pytest.mark.parametrize("name", ITERATORS)
def test_one_lane_gets_what_it_gets_in_its_warp(name):
    spelling, stride = [*ITERATORS[name].items()][-1]
    kind = ours(spelling)
    ref, frag = (middle(kind, noise(kind)), stride), kind.Fragment()
    pickle.loads(pickle.dumps(kind(ref, 21).increment())).load(frag)
    whole = loaded(kind(ref, LANES).increment())
    assert np.array_equal(frag, whole if "Wmma" in name else whole[21])


def check_stores(name, store, load_again):
    """`store` writes back exactly the elements that `load_again` reads."""
    for spelling, stride in ITERATORS[name].items():
        kind = ours(spelling)
        source, copy, frag, again = (
            noise(kind) + 1,
            np.zeros(ELEMENTS, kind.Element.dtype),
            zeros(kind),
            zeros(kind),
        )
        reader, writer = (
            kind((middle(kind, memory), stride), LANES).increment() for memory in (source, copy)
        )
        with watching() as accesses:
            load_again(reader, frag)
        store(writer, frag)
        load_again(writer, again)
        (read,) = accesses
        assert np.array_equal(
            np.flatnonzero(copy), np.unique(read.starts[..., None] + np.arange(read.vector))
        )
        assert np.array_equal(frag, again)


SIMT_FACTORS = [name for name in ITERATORS if name.startswith((f"{SIMT}<kA", f"{SIMT}<kB"))]


@each_name(
    SIMT_FACTORS, "store store_with_pointer_offset", oracle="property", deviation="simt-iterator-stores"
)
def test_simt_factors_are_stored_where_they_are_loaded(name):
    check_stores(name, lambda it, frag: it.store(frag), lambda it, frag: it.load(frag))
    for method in ("store", "store_with_pointer_offset"):
        check_stores(
            name,
            lambda it, frag, method=method: getattr(it, method)(frag, 24),
            lambda it, frag: it.load_with_pointer_offset(frag, 24),
        )


@each_name(
    [f"{SIMT}<kC,ColumnMajor>"],
    "load load_with_pointer_offset",
    oracle="property",
    deviation="simt-iterator-stores",
)
def test_column_major_accumulators_are_loaded_where_they_are_stored(name):
    check_stores(name, lambda it, frag: it.store(frag), lambda it, frag: it.load(frag))
    check_stores(
        name,
        lambda it, frag: it.store_with_pointer_offset(frag, 7),
        lambda it, frag: it.load_with_pointer_offset(frag, 7),
    )


@each_name(
    [f"{WMMA}<kA>", f"{WMMA}<kB>"],
    "store store_with_byte_offset",
    oracle="property",
    deviation="wmma-multiplicand-stores",
)
def test_wmma_factors_are_stored_where_they_are_loaded(name):
    check_stores(name, lambda it, frag: it.store(frag), lambda it, frag: it.load(frag))
    check_stores(
        name,
        lambda it, frag: it.store_with_byte_offset(frag, 32),
        lambda it, frag: it.load_with_byte_offset(frag, 32),
    )


SWIZZLED = [name for name in ITERATORS if name.startswith((TURING, VOLTA))]


@each_name(SWIZZLED, "add_tile_offset", oracle="property", deviation="warp-iterator-position")
@settings(max_examples=4)
@given(moves=st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3)), min_size=1, max_size=3))
def test_a_moved_iterator_loads_what_a_new_one_loads_from_a_moved_matrix(name, moves):
    kind = ours(first(name))
    is_matrix = "Major" in name
    k_axis = int(kind.kOperand is Operand.kA if is_matrix else "Congruous" in name)
    tile, step = (
        each.toCoord() if is_matrix else (each.kContiguous, each.kStrided)
        for each in (kind.Shape, kind.InstructionShape)
    )
    order = slice(None, None, 1 if k_axis else -1)
    lines, depth = tile[1 - k_axis], step[k_axis]
    extent = (384, 32 * depth)[order]
    values, packed = (
        (scrambled(0, 384 * 32 * depth) % 101).reshape(extent).astype(kind.Element.dtype),
        kind.Layout.packed(extent),
    )

    def iterator(matrix):
        memory = np.zeros(packed.capacity(extent) * min(kind.Element.bits, 8) // 8, noise_type)
        pointer = Pointer(memory, element=kind.Element)
        pointer[packed(tuple(np.indices(extent)))] = matrix
        return kind((pointer, packed), LANES)

    noise_type = kind.Element.dtype if kind.Element.bits >= 8 else np.uint8
    moved = iterator(values).add_tile_offset((0, 9)[order])
    for move in moves:
        moved.add_tile_offset(move[order])
    down, along = np.sum(moves, axis=0) + np.array([0, 9])
    rolled = np.roll(values, (-down * lines, -along * depth)[order], axis=(0, 1))
    assert np.array_equal(loaded(moved), loaded(iterator(rolled)))


@each_name(
    [name for name in SWIZZLED if VOLTA in name and "Crosswise" in name],
    "set_kgroup_index",
    oracle="property",
    deviation="warp-iterator-position",
)
def test_volta_needs_no_k_group(name):
    kind = ours(first(name))
    it = kind((middle(kind, noise(kind)), 192), LANES)
    before = loaded(it)
    it.set_kgroup_index(2)
    assert np.array_equal(loaded(it), before)
    with pytest.raises(TypeError, match="k_group must be an integer"):
        it.set_kgroup_index(2.0)


def conflicts(access, lanes_at_once):
    """The most lanes, of those that shared memory serves together, that want different rows of one bank."""
    groups = access.starts.T.reshape(-1, lanes_at_once) // 8
    return max(np.bincount(np.unique(group) % 8).max() for group in groups)


@pytest.mark.parametrize(
    ("template", "swizzle", "instruction", "slowdown"),
    [
        (
            warp.MmaTensorOpMultiplicandTileIterator,
            layout.RowMajorTensorOpMultiplicandCrosswise(16, 64),
            MatrixShape(16, 8),
            8,
        ),
        (
            warp.MmaTensorOpMultiplicandTileIterator,
            layout.ColumnMajorTensorOpMultiplicandCongruous(16, 64),
            MatrixShape(16, 8),
            8,
        ),
        (
            warp.MmaVoltaTensorOpMultiplicandTileIterator,
            layout.ColumnMajorVoltaTensorOpMultiplicandCongruous(16),
            MatrixShape(16, 4),
            4,
        ),
        (
            warp.MmaVoltaTensorOpMultiplicandTileIterator,
            layout.RowMajorVoltaTensorOpMultiplicandCrosswise(16, 64),
            MatrixShape(16, 4),
            8,
        ),
    ],
)
def test_a_layout_without_the_swizzle_loads_the_same_with_bank_conflicts(
    template, swizzle, instruction, slowdown
):
    class Plain(swizzle):
        def __call__(self, coord):
            return (layout.RowMajor if "RowMajor" in repr(swizzle) else layout.ColumnMajor)(64)(coord)

    values, results = scrambled(0, 64 * 64).reshape(64, 64) % 1024, []
    for kind in (swizzle, Plain):
        memory = np.zeros(64 * 64, np.float16)
        memory[kind(64)(tuple(np.indices((64, 64))))] = values
        it = template(MatrixShape(64, 64), Operand.kA, half_t, kind, instruction, 1, 32)((memory, 64), LANES)
        with watching() as accesses:
            results.append((loaded(it.add_tile_offset((0, 3))), *accesses))
    (ours_, swizzled), (theirs, plain) = results
    assert np.array_equal(ours_, theirs)
    assert (swizzled.vector, conflicts(swizzled, 8), conflicts(plain, 8)) == (8, 1, slowdown)


def test_a_load_after_another_warps_store_needs_a_barrier():
    kind, (index, lane) = ours(first(f"{SUMS}<RowMajor>")), np.divmod(np.arange(64), 32)
    ref = shared_array(kind.Element, 64 * 24), 24
    kind(ref, lane).add_tile_offset((index, 0)).store(zeros(kind, 64))
    reader = kind(ref, lane).add_tile_offset((1 - index, 0))
    with pytest.raises(RuntimeError, match="shared-memory hazard"):
        loaded(reader, 64)
    syncthreads()
    loaded(reader, 64)


def changed(spelling, old, new):
    assert old in spelling
    return spelling.replace(old, new)


@pytest.mark.spec(
    f"{TURING}<RowMajorCrosswise>::load(frag)", oracle="spec", deviation="warp-iterator-coverage"
)
@pytest.mark.parametrize(
    ("spelling", "old", "new", "rule"),
    [
        (
            first(f"{TURING}<RowMajorCrosswise>"),
            "<64, 32>",
            "<48, 32>",
            "M or N must be a positive multiple of 32",
        ),
        (first(f"{TURING}<Congruous>"), "<64, 32>", "<16, 32>", "M or N must be a positive multiple of 32"),
        (first(f"{VOLTA}<Congruous>"), "<64, 32>", "<48, 32>", "M or N must be a positive multiple of 32"),
        (first(f"{SUMS}<ColumnMajorInterleaved>"), "<8, 8, 16>", "<16, 8, 8>", "needs an 8 by 8 instruction"),
    ],
    ids=range(4),
)
def test_a_type_that_would_miss_elements_is_refused(spelling, old, new, rule):
    with pytest.raises(ValueError, match=rule):
        ours(changed(spelling, old, new))


SGEMM, _, IGEMM = PRODUCTS["MmaSimt"]
REFUSED = {
    "must have 32 lanes": (OTHERS["MmaSimtPolicy"][0], "<4, 8>", "<4, 4>"),
    "its own place": (OTHERS["MmaSimtPolicy"][0], "Interleaved<2>", "Interleaved<3>"),
    "Shape.kRow must be a positive multiple of 16": (SGEMM, "<32, 64, 8>", "<24, 64, 8>"),
    "A must be column-major": (SGEMM, "float, ColumnMajor", "float, RowMajor"),
    "both be interleaved int8_t": (IGEMM, "int8_t", "int32_t"),
    "LaneMmaShape.kK of 4": (IGEMM, "<4, 2, 4>", "<4, 2, 2>"),
    "C must be row-major or column-major": (IGEMM, "int32_t, RowMajor", "int32_t, RowMajorInterleaved<4>"),
    "Operand must be kA or kB": (first(f"{TURING}<Congruous>"), "kA", "kC"),
    "OpDelta must be 1": (first(f"{TURING}<Congruous>"), "1, 32", "2, 32"),
    "Threads must be 32": (first(f"{WMMA}<kA>"), "1, 32", "1, 16"),
    "for elements of this size": (first(f"{TURING}<Crosswise>"), "half_t", "int8_t"),
    "a crosswise A and a congruous B must be row-major": (
        first(f"{TURING}<RowMajorCrosswise>"),
        "RowMajor",
        "ColumnMajor",
    ),
    "must both be 16 bytes": (first(f"{TURING}<RowMajorCrosswise>"), "<16, 8>", "<16, 16>"),
    "kCrosswise must be a positive multiple of 24": (first(f"{TURING}<Crosswise>"), "32, 2>", "32, 3>"),
    "must be 16 by 16": (first(VOLTA_SUMS), "<16, 16, 4>", "<8, 8, 4>"),
    "must take the elements": (PRODUCTS["MmaTensorOp"][0], "ColumnMajor, float", "ColumnMajor, half_t"),
    "Shape.kN must be a positive multiple of 40": (
        PRODUCTS["MmaTensorOp"][0],
        "<1, 1>>",
        "<1, 1>>, 1, false, 5",
    ),
    "Volta cannot transpose": (
        PRODUCTS["MmaVoltaTensorOp"][0],
        "32, half_t, RowMajor,",
        "32, half_t, ColumnMajor,",
    ),
    "must be complex": (PRODUCTS[COMPLEX][0], "complex<double>", "double"),
    "must be 8x8x4": (PRODUCTS[COMPLEX][0], FLOAT64_MMA, mma("16, 8, 8", "half_t", "float")),
    "those of the instruction's A": (first(f"{WMMA}<kA>"), "RowMajor, 1", "ColumnMajor, 1"),
}


@pytest.mark.parametrize("rule", REFUSED)
def test_invalid_template_arguments_are_refused(rule):
    with pytest.raises(ValueError, match=rule):
        ours(changed(*REFUSED[rule]))


@pytest.mark.parametrize(
    ("name", "misuse", "error", "message"),
    [
        (f"{TURING}<Crosswise>", lambda T, ref: T(ref, 32), ValueError, "lane_id must be from 0 to 31"),
        (f"{TURING}<Crosswise>", lambda T, ref: loaded(T(ref, LANES[:16]), 16), ValueError, "whole warps"),
        (f"{TURING}<Crosswise>", lambda T, ref: loaded(T(ref, LANES[::-1])), ValueError, "whole warps"),
        (f"{TURING}<Crosswise>", lambda T, ref: loaded(T(ref, LANES), 64), ValueError, "must have the shape"),
        (
            f"{TURING}<Crosswise>",
            lambda T, ref: loaded(T(ref, LANES).add_pointer_offset(4)),
            ValueError,
            "misaligned",
        ),
        (
            f"{VOLTA}<Crosswise>",
            lambda T, ref: loaded(T(ref, LANES).add_tile_offset((999, 0))),
            IndexError,
            "would reach",
        ),
        (
            f"{VOLTA}<Crosswise>",
            lambda T, ref: T(ref, 0).add_tile_offset((LANES, 0)),
            ValueError,
            "has the shape",
        ),
        (
            VOLTA_SUMS,
            lambda T, ref: T(ref, LANES).store_with_byte_offset(zeros(T), 2),
            ValueError,
            "whole elements",
        ),
        (
            VOLTA_SUMS,
            lambda T, ref: T(ref, LANES).store(zeros(T).astype(float)),
            TypeError,
            "must hold float32",
        ),
        (
            WMMA_SUMS,
            lambda T, ref: T(ref, 0).add_pointer_offset(2).store(zeros(T)),
            ValueError,
            "aligned to 16 bytes",
        ),
        (
            WMMA_SUMS,
            lambda T, ref: T(ref, LANES).add_tile_offset((LANES % 2, 0)).store(zeros(T)),
            ValueError,
            "one address",
        ),
    ],
)
def test_misuse_is_refused_before_anything_is_written(name, misuse, error, message):
    kind = ours(first(name))
    memory = noise(kind)
    with pytest.raises(error, match=message):
        misuse(kind, (middle(kind, memory), ITERATORS[name][first(name)]))
    assert np.array_equal(memory, noise(kind))


@pytest.mark.parametrize("name", ["MmaTensorOp", "MmaVoltaTensorOp", COMPLEX])
def test_a_tensor_core_needs_whole_warps(name):
    kind = ours(PRODUCTS[name][0])
    a, b, c = (np.stack([each()] * 8) for each in (kind.FragmentA, kind.FragmentB, kind.FragmentC))
    with pytest.raises(ValueError, match="whole warps"):
        kind()(c, a, b, c)

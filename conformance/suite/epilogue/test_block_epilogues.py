"""The epilogues that write a block's tile, and the defaults that put them together."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_member
from conformance.harness.host import Probe
from conformance.support.epilogue_parts import (
    TEMPLATES,
    SimtWarp,
    all_of,
    calling,
    each_call,
    flat,
    ids_of,
    loaded,
    mma_warp,
    numbered,
    thread_mma,
    type_of,
)
from conformance.support.members import members_test
from conformance.support.printed_types import from_printed
from conformance.support.tiles import refusals, refuses
from cutlass_py import Array, MatrixShape, TensorRef, epilogue, float32, gemm, half_t, int8_t, int32_t, layout
from cutlass_py.epilogue import threadblock
from cutlass_py.epilogue.thread import Convert, LinearCombination
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, RowMajor


def scaled(output, count, sums):
    compute = sums if "complex" in sums else "float"
    return f"LinearCombination<{output}, {count}, {sums}, {compute}>, {count}"


def simt(block, warp, element, lanes, count):
    mma = f"SimtWarp<GemmShape<{warp}>, ThreadMma<{element}>, Lanes<{lanes}>>"
    return f"DefaultEpilogueSimt<GemmShape<{block}>, {mma}, {scaled(element, count, element)}>"


def default(name, block, mma, partitions, *output):
    return f"Default{name}TensorOp<GemmShape<{block}>, {mma}, {partitions}, {scaled(*output)}>"


def interleaved(block, warp, rows, width):
    mma = f"MmaWarp<GemmShape<{warp}>, {rows}, int, ColumnMajorInterleaved<{width}>>"
    return default("InterleavedEpilogue", block, mma, 1, "float", width // 4, "int")[:-1] + f", {width}>"


SMALL, SQUARE = "GemmShape<32, 32, 16>", "GemmShape<16, 16, 16>"
DEFAULTS = {
    "DefaultEpilogueSimt": [
        simt("64, 64, 8", "32, 32, 4", "float", "4, RowMajorInterleaved<2>, 4, 4", 1),
        simt("48, 64, 8", "16, 64, 8", "float", "8, RowMajor, 1, 2", 2),
    ],
    "DefaultEpilogueTensorOp": [
        default("Epilogue", "64, 64, 32", f"MmaWarp<{SMALL}, 16, float>", 2, "float", 4, "float"),
        default(
            "Epilogue", "72, 64, 16", "MmaWarp<GemmShape<24, 64, 16>, 8, half_t>", 1, "half_t", 8, "half_t"
        ),
    ],
    "DefaultEpilogueComplexTensorOp": [
        default(
            "EpilogueComplex",
            "64, 32, 32",
            f"MmaWarp<{SMALL}, 8, double, RowMajor, complex<double>>",
            2,
            *("complex<double>", 1, "complex<double>"),
        )
    ],
    "DefaultEpilogueVoltaTensorOp": [
        default("EpilogueVolta", "64, 64, 32", f"VoltaWarp<{SMALL}, float>", 2, "float", 4, "float"),
        default(
            "EpilogueVolta",
            "64, 64, 16",
            "VoltaWarp<GemmShape<64, 64, 16>, half_t>",
            1,
            "half_t",
            8,
            "half_t",
        ),
    ],
    "DefaultEpilogueWmmaTensorOp": [
        default("EpilogueWmma", "64, 64, 32", f"WmmaWarp<{SMALL}, {SQUARE}, float>", 2, "half_t", 8, "float"),
        default(
            "EpilogueWmma",
            "32, 32, 16",
            f"WmmaWarp<{SMALL}, GemmShape<8, 32, 16>, int>",
            1,
            "float",
            4,
            "int",
        ),
    ],
    "DefaultInterleavedEpilogueTensorOp": [
        interleaved("48, 128, 16", "24, 64, 16", 8, 32),
        interleaved("64, 64, 16", "32, 64, 16", 16, 64),
    ],
}
INTERLEAVED = DEFAULTS["DefaultInterleavedEpilogueTensorOp"]
SHARING = [kind for kind in all_of(DEFAULTS) if kind not in INTERLEAVED]
WORKSPACES = {
    "EpilogueWorkspace": [f"EpilogueWorkspace<{SMALL}, 3, Array<{e}, 24>>" for e in ("float", "half_t")]
}
SUMS = {"ReductionOpPlus": ["ReductionOpPlus<half_t, 6>", "ReductionOpPlus<int, 3>"]}
EPILOGUE = "epilogue::threadblock::Epilogue"

# The buffers' size, the stride, the extent and the tile's corner. Tiles hang over both edges.
BY_ROWS, BY_GROUPS = (70 * 80, 80, (61, 56), (3, 8)), (4 * 3200, 3200, (43, 128), (2, 64))


def spelt(arguments):
    size, stride, extent, corner = arguments
    return f"{size}, {stride}, make_Coord{extent}, make_Coord{corner}"


FINISHES = calling("finish", {EPILOGUE: SHARING}, spelt(BY_ROWS))
FINISHES |= calling("finish", {"InterleavedEpilogue": INTERLEAVED}, spelt(BY_GROUPS))
SHARES = calling("share", {"EpilogueBase": DEFAULTS["DefaultEpilogueTensorOp"][1:] + SHARING[5:7]})
SAVES, ADDS = calling("save", WORKSPACES, "20000, 4608, 1024"), calling("add", SUMS)
UNSWIZZLED = {
    "DefaultEpilogueTensorOp": [
        f"MEMBERS(TYPEDEF(WarpTileIterator) TYPEDEF(SharedLoadIterator) TYPEDEF(Epilogue), {kind})"
        for kind in DEFAULTS["DefaultEpilogueTensorOp"]
    ]
}
PROBE = Probe("epilogue_block", all_of(FINISHES, SHARES, SAVES, ADDS, UNSWIZZLED))

# 4.2's epilogue for float to float holds two iterations in shared memory, unless K is partitioned.
test_typedefs_and_constants = members_test(
    "epilogue_block_members",
    {
        **DEFAULTS,
        **WORKSPACES,
        **SUMS,
        EPILOGUE: [f"{kind}::Epilogue" for kind in SHARING],
        "EpilogueBase": [f"{kind}::Epilogue::Base" for kind in SHARING],
        "EpilogueBase::SharedStorage": [f"{kind}::Epilogue::SharedStorage" for kind in SHARING],
        "InterleavedEpilogue": [f"{kind}::Epilogue" for kind in INTERLEAVED],
    },
    header="epilogue_block",
    templates=TEMPLATES,
)


def accumulators_of(Epilogue):
    warps = Epilogue.WarpCount.kCount
    if Epilogue.AccumulatorTile().ndim == 1:
        return numbered(Epilogue.AccumulatorTile, 32 * warps)
    return numbered(Epilogue.AccumulatorTile, *[warps] * (warps > 1))


def run(Epilogue, accumulators, c, d, stride, extent, corner=(0, 0), scalars=(2, 3), kind=None):
    Iterator, ids = Epilogue.OutputTileIterator, ids_of(Epilogue)
    to_d, from_c = (Iterator(Iterator.Layout(stride), each, extent, ids[0], corner) for each in (d, c))
    (kind or Epilogue)(Epilogue.SharedStorage(), *ids)(Epilogue.OutputOp(scalars), to_d, accumulators, from_c)
    return d


@each_call(FINISHES, "{} operator()")
def test_a_block_writes_what_nvidias_does(call):
    Epilogue = type_of(emitted := PROBE[call]).Epilogue
    (size, *place), dtype = (
        BY_ROWS if Epilogue.Layout is RowMajor else BY_GROUPS,
        Epilogue.ElementOutput.dtype,
    )
    c, d = (np.arange(size) % 5).astype(dtype), np.full(size, -1, dtype)
    np.testing.assert_array_equal(flat(run(Epilogue, accumulators_of(Epilogue), c, d, *place)), emitted["d"])


@each_call(UNSWIZZLED, "WarpTileIterator SharedLoadIterator Epilogue")
def test_iterators_of_outputs_as_wide_as_their_accumulators(call):
    Default = type_of(emitted := PROBE[call])
    for name in "WarpTileIterator", "SharedLoadIterator", "Epilogue":
        assert getattr(Default, name) == from_printed(emitted[name][0], TEMPLATES)


@pytest.mark.spec(
    "EpilogueBase::SharedStorage", members="storage data reference debug_print", oracle="headers"
)
@each_call(SHARES, "{} SharedStorage")
def test_each_warp_has_its_piece_of_shared_memory(call, capsys):
    Base = type_of(emitted := PROBE[call]).Epilogue.Base
    shared, ids = Base.SharedStorage(), ids_of(Base)
    Base(shared, *ids)._warp_tile_iterator.store(numbered(Base.WarpTileIterator.Fragment, len(ids[0])))
    expected, everything = emitted["data"], np.arange(len(emitted["data"]))
    assert shared.storage.size() == len(expected)
    for pointer in shared.data(), shared.storage.data(), shared.reference().data():
        np.testing.assert_array_equal(pointer[everything], expected)
    assert [shared.reference().stride(0), shared.reference().at((9, 5))] == [
        *emitted["stride"],
        *emitted["at"],
    ]

    shared.debug_print()
    rows = expected.astype(int).reshape(-1, *emitted["stride"])[:, : Base.Shape.kN]
    assert capsys.readouterr().out == "".join("".join(f"{value}  " for value in row) + "\n" for row in rows)


@pytest.mark.spec("EpilogueWorkspace::Params", members="Params ptr_C stride_n stride_k", oracle="headers")
@each_call(SAVES, "{} Params operator()")
def test_a_workspace_is_filled_as_nvidias_is(call):
    Epilogue = type_of(emitted := PROBE[call])
    workspace, threads = np.full(20000, -1, Epilogue.ElementC.dtype), np.arange(96)
    params = Epilogue.Params(cutlass.Pointer(workspace, 16), 4608, 1024)
    fields = params.ptr_C - cutlass.Pointer(workspace), params.stride_n, params.stride_k
    assert fields == tuple(emitted[name][0] for name in ("ptr_C", "stride_n", "stride_k"))
    block = Epilogue(params, Epilogue.SharedStorage(), threads // 32, threads % 32)
    block((1, 1, 1), (1, 2, 1), numbered(Epilogue.FragmentC, 96))
    np.testing.assert_array_equal(workspace, emitted["workspace"])


@each_call(ADDS, "{} operator()")
def test_reduction_adds(call):
    Op = type_of(emitted := PROBE[call])
    total = Op(Op.Params())(numbered(Op.Fragment, first=2030), numbered(Op.Fragment, first=5))
    np.testing.assert_array_equal(total, emitted["sum"])


def assert_is_its_own_empty_struct(Owner, name):
    struct = getattr(Owner, name)
    assert (repr(struct), vars(struct())) == (f"{Owner}.{name}", {})


@each_member(
    ["InterleavedEpilogue", "DirectEpilogueTensorOp", "EpilogueWorkspace"], "SharedStorage", oracle="spec"
)
def test_some_epilogues_need_no_shared_memory(entity, member):
    assert_is_its_own_empty_struct(entity.sample(), member)


@pytest.mark.spec("ReductionOpPlus::Params", oracle="spec")
def test_reduction_takes_no_scalars():
    assert_is_its_own_empty_struct(epilogue.thread.ReductionOpPlus(half_t, 6), "Params")


def product_of(kind, shape):
    """A real product from `gemm.warp`, whose own iterator says where its accumulators belong."""
    if kind == "simt":
        policy = gemm.warp.MmaSimtPolicy(MatrixShape(4, 8), layout.RowMajorInterleaved(2), GemmShape(2, 4, 1))
        return gemm.warp.MmaSimt(shape, float32, ColumnMajor, float32, RowMajor, float32, RowMajor, policy)
    if kind == "wmma":
        operands = half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor
        return gemm.warp.DefaultMmaTensorOpWmma(shape, GemmShape(8, 32, 16), *operands).Type
    a, b = layout.RowMajorTensorOpMultiplicandCrosswise, layout.ColumnMajorTensorOpMultiplicandCrosswise
    operands = half_t, a(16, 32), half_t, b(16, 32), float32, RowMajor
    return gemm.warp.DefaultMmaTensorOp(shape, GemmShape(16, 8, 8), *operands).Type


def spread(mma, warps, sums):
    """The accumulators of a block in which the warps of partition k hold ``sums[k]``."""
    threads = np.arange(32 * warps.kCount)
    k, n, m = np.unravel_index(threads // 32, (warps.kK, warps.kN, warps.kM))
    iterator = mma.IteratorC(TensorRef(sums, RowMajor(sums.shape[-1])), threads % 32)
    iterator.add_tile_offset((k * warps.kM + m, n))
    return loaded(
        iterator, *([len(threads)] if mma.FragmentC().ndim == 1 else [warps.kCount] * (warps.kCount > 1))
    )


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-99, 99, shape).astype(np.float32)


@pytest.mark.spec(f"{EPILOGUE}::operator()", oracle="numpy", deviation="epilogue-row-padding")
@settings(max_examples=25)
@given(
    st.sampled_from(["simt", "mma", "wmma"]),
    st.tuples(st.sampled_from([32, 96]), st.sampled_from([32, 64])),
    st.tuples(st.integers(1, 3), st.integers(1, 2), st.integers(1, 2)),
    st.tuples(st.integers(0, 300), st.integers(0, 34).map(lambda n: 4 * n)),
    st.integers(0, 3),
)
def test_a_tile_in_place_of_c_equals_numpys(kind, tile, counts, extent, padding):
    mma, warps, count = product_of(kind, GemmShape(*tile, 32)), GemmShape(*counts), 1 if kind == "simt" else 4
    block, op = (
        GemmShape(tile[0] * warps.kM, tile[1] * warps.kN, 32 * warps.kK),
        LinearCombination(float32, count),
    )
    if kind == "simt":
        Default = threadblock.DefaultEpilogueSimt(block, mma, op, count)
    else:
        template = (
            threadblock.DefaultEpilogueTensorOp if kind == "mma" else threadblock.DefaultEpilogueWmmaTensorOp
        )
        Default = template(block, mma, warps.kK, op, count)
    Epilogue = rebuilt(Default.Epilogue, Padding=MatrixShape(padding, Default.Padding.kColumn))
    sums, c = whole_numbers(warps.kK, block.kM, block.kN), whole_numbers(300, 136)
    expected = c.copy()
    inside = expected[7 : extent[0], 8 : extent[1]][: block.kM, : block.kN]
    inside[...] = 2 * sums.sum(0)[: inside.shape[0], : inside.shape[1]] + 3 * inside
    np.testing.assert_array_equal(
        run(Epilogue, spread(mma, warps, sums), c, c, 136, extent, (7, 8)), expected
    )


def rebuilt(Epilogue, **changes):
    names = "Shape WarpMmaOperator OutputTileIterator AccumulatorFragmentIterator WarpTileIterator"
    arguments = {
        name: getattr(Epilogue, name) for name in f"{names} SharedLoadIterator OutputOp Padding".split()
    }
    return threadblock.Epilogue(**arguments | {"PartitionsK": Epilogue.kPartitionsK} | changes)


TILE, OP = GemmShape(64, 64, 32), LinearCombination(float32, 4)
MMA = product_of("mma", GemmShape(32, 32, 32))
PLAIN = threadblock.DefaultEpilogueTensorOp(TILE, MMA, 1, OP, 4).Epilogue
SUMS_64, THREADS = whole_numbers(1, 64, 64), np.arange(128)


def run_plain(c, d, **keywords):
    return run(PLAIN, spread(MMA, PLAIN.WarpCount, SUMS_64), c, d, 64, (64, 64), **keywords)


@pytest.mark.spec(f"{EPILOGUE}::operator()", oracle="numpy")
@pytest.mark.parametrize("c", [None, np.full(4096, np.nan, np.float32)], ids=["null", "nan"])
def test_c_is_not_read_when_beta_is_zero(c):
    np.testing.assert_array_equal(run_plain(c, np.zeros_like(SUMS_64), scalars=(2, 0)), 2 * SUMS_64)


@pytest.mark.spec(f"{EPILOGUE}::operator()", oracle="numpy")
def test_an_operation_of_ones_own_runs_twice_with_the_same_iterators():
    class Doubling:
        def is_source_needed(self):
            return True

        def __call__(self, accumulator, source):
            assert accumulator.shape == source.shape == (128, 2, 4)
            return accumulator + 2 * source

    Epilogue, d = rebuilt(PLAIN, OutputOp=Doubling), np.zeros_like(SUMS_64)
    iterator = Epilogue.OutputTileIterator(RowMajor(64), d, (64, 64), THREADS)
    block = Epilogue(Epilogue.SharedStorage(), *ids_of(Epilogue))
    for _ in range(2):
        block(Doubling(), iterator, spread(MMA, PLAIN.WarpCount, SUMS_64), iterator)
    np.testing.assert_array_equal(d, 3 * SUMS_64)


@pytest.mark.parametrize(("dropped", "race"), [(0, "overwrites scalar"), (1, "loads scalar")])
def test_both_barriers_are_needed(dropped, race, monkeypatch):
    barriers = [cutlass.syncthreads] * 8
    barriers[dropped::2] = [lambda: None] * 4
    monkeypatch.setattr(threadblock._epilogue, "syncthreads", lambda: barriers.pop(0)())
    with pytest.raises(RuntimeError, match=f"shared-memory hazard: thread .* {race}"):
        run_plain(None, np.zeros_like(SUMS_64), scalars=(1, 0))


@pytest.mark.parametrize(
    ("c", "d", "error", "message"),
    [
        (slice(5000, None), slice(4000), IndexError, "of an array of 4000"),
        (slice(5000, 9000), slice(4096), IndexError, "of an array of 4000"),
        (slice(64, None), slice(4096), ValueError, "C overlaps D without being D"),
        (slice(None), slice(1, 4097), ValueError, "C overlaps D without being D"),
    ],
)
def test_a_fault_in_a_late_iteration_writes_nothing(c, d, error, message):
    memory = np.zeros(10000, np.float32)
    with pytest.raises(error, match=message):
        run_plain(memory[c], memory[d])
    assert not memory.any()


SIMT = SimtWarp(GemmShape(32, 64, 8), thread_mma(float32), product_of("simt", TILE).Policy)
GROUPED = mma_warp((32, 32, 32), int32_t, layout=ColumnMajorInterleaved(32))
TO_BYTES = LinearCombination(int8_t, 8, int32_t, float32)


def grouped(mma=GROUPED, **keywords):
    return threadblock.DefaultInterleavedEpilogueTensorOp(TILE, mma, 1, TO_BYTES, 8, 32, **keywords).Epilogue


@pytest.mark.spec(
    "DefaultEpilogueSimt::Padding",
    "DefaultEpilogueSimt::Epilogue",
    f"{EPILOGUE}::Base",
    "EpilogueBase::WarpMmaOperator",
    "InterleavedEpilogue::Layout",
    oracle="spec",
)
def test_typedefs_that_later_versions_changed():
    Default = threadblock.DefaultEpilogueSimt(TILE, SIMT, op := LinearCombination(float32, 1), 1)
    warps, padding = (Default.AccumulatorFragmentIterator, Default.WarpTileIterator), MatrixShape(0, 16)
    parts = Default.OutputTileIterator, *warps, Default.SharedLoadIterator, op
    assert Default.Padding == padding
    assert Default.Epilogue == threadblock.Epilogue(TILE, SIMT, 4, *parts, padding)
    assert Default.Epilogue.Base == threadblock.EpilogueBase(TILE, SIMT, 4, *warps, padding)
    assert Default.Epilogue.Base.WarpMmaOperator == SIMT
    assert grouped().Layout == ColumnMajorInterleaved(32)


TO_HALF, HALVES = Convert(half_t, 2, float32), LinearCombination(half_t, 4)
DIRECT = threadblock.DirectEpilogueTensorOp(GemmShape(96, 64, 32), MMA, 1, half_t, HALVES, TO_HALF)


@each_member("DirectEpilogueTensorOp", kinds="typedef", oracle="spec")
def test_typedefs_of_the_direct_epilogue(member):
    expected = {
        "Shape": GemmShape(96, 64, 32), "Operator": MMA, "WarpCount": GemmShape(3, 2, 1), "Element": half_t,
        "FragmentC": Array(float32, 32), "Layout": RowMajor, "OutputOp": HALVES, "ConvertOp": TO_HALF,
        "TensorRef": TensorRef.of(half_t, RowMajor),
    }  # fmt: skip
    assert getattr(DIRECT, member) == expected[member]


@pytest.mark.spec(
    "DirectEpilogueTensorOp",
    members="DirectEpilogueTensorOp Params operator()",
    oracle="numpy",
    deviation="direct-epilogue",
)
@pytest.mark.spec(
    "DirectEpilogueTensorOp::Params",
    members="Params destination_ref source_ref output_op convert_op",
    oracle="numpy",
)
@pytest.mark.parametrize(("beta", "convert"), [(3, [()]), (0, [])])
def test_threads_write_their_own_accumulators(beta, convert):
    sums, c, d = whole_numbers(1, 96, 64), whole_numbers(190, 201).astype("f2"), np.zeros((190, 199), "f2")
    params = DIRECT.Params((d, 199), (c if beta else None, 201), (2, beta), *convert)
    assert params.convert_op == TO_HALF.Params()
    block = DIRECT(copy.copy(params), DIRECT.SharedStorage(), *ids_of(DIRECT))
    block((181, 177, 5), (1, 2, 0), spread(MMA, DIRECT.WarpCount, sums))
    expected = np.zeros_like(d)
    expected[96:181, 128:177] = 2 * sums[0, :85, :49] + beta * c[96:181, 128:177]
    np.testing.assert_array_equal(d, expected)


def direct(c, d):
    DIRECT(((d, 64), (c, 64), (1, 1)), DIRECT.SharedStorage(), *ids_of(DIRECT))(
        (96, 64, 1), (0, 0, 0), numbered(DIRECT.FragmentC, 192)
    )


def with_output(block, warp, count=4):
    mma = mma_warp(warp, float32)
    Other = threadblock.DefaultEpilogueTensorOp(
        GemmShape(*block), mma, 1, LinearCombination(float32, count), count
    )
    return rebuilt(PLAIN, OutputTileIterator=Other.OutputTileIterator)


def with_another_map():
    Map = threadblock.DefaultThreadMapTensorOp(GemmShape(128, 64, 32), MMA.Shape, 1, float32, 2).Type
    iterator = threadblock.PredicatedTileIterator(Map, float32)(RowMajor(64), None, (0, 0), THREADS)
    PLAIN(PLAIN.SharedStorage(), *ids_of(PLAIN))(OP(()), iterator, accumulators_of(PLAIN), iterator)


WORKSPACE = epilogue.EpilogueWorkspace(TILE, 2, Array(float32, 8))
BYTES, MEMORY = np.zeros(4096, np.int8), np.zeros(8000, np.float16)


@refusals(
    (lambda: PLAIN(PLAIN.SharedStorage(), 0, 0, 0)(*[None] * 4), ValueError, "must be all 128, in order"),
    (lambda: PLAIN(PLAIN.SharedStorage(), THREADS, 0, THREADS % 32), ValueError, "must be thread_idx // 32"),
    (lambda: PLAIN(PLAIN.SharedStorage, *ids_of(PLAIN)), TypeError, "this epilogue's SharedStorage()"),
    (
        lambda: run(
            PLAIN, numbered(PLAIN.AccumulatorTile, 64), None, SUMS_64.copy(), 64, (64, 64), scalars=(1, 0)
        ),
        ValueError,
        "must have the shape (128,",
    ),
    (with_another_map, TypeError, "must be this epilogue's OutputTileIterator"),
    (lambda: with_output((64, 128), (32, 64)), ValueError, "must cover the block's tile once"),
    (
        lambda: with_output((32, 128), (32, 32), 2),
        ValueError,
        "FragmentAccumulator must be Array(float32, 2)",
    ),
    (lambda: with_output((64, 64), (64, 16)), ValueError, "one accumulator for each element"),
    (lambda: rebuilt(PLAIN, OutputOp=Convert(half_t, 4, float32)), ValueError, "FragmentOutput must be"),
    (
        lambda: threadblock.DefaultEpilogueSimt(GemmShape(64, 64, 12), SIMT, OP, 4),
        ValueError,
        "block's K must",
    ),
    (
        lambda: threadblock.DefaultEpilogueSimt(TILE, SIMT._replace(LayoutC=ColumnMajor), OP, 4),
        ValueError,
        "the warp's LayoutC must be RowMajor",
    ),
    (lambda: grouped(GROUPED._replace(LayoutC=RowMajor)), ValueError, "must be ColumnMajorInterleaved(32)"),
    (
        lambda: run(grouped(IsBetaZero=True), accumulators_of(grouped()), BYTES, BYTES, 2048, (64, 64)),
        ValueError,
        "has IsBetaZero and so cannot read C",
    ),
    (lambda: threadblock.DirectEpilogueTensorOp(TILE, MMA, 2, half_t, HALVES, TO_HALF), ValueError, "K of 1"),
    (lambda: direct(MEMORY[1:], MEMORY), ValueError, "C overlaps D"),
    (lambda: DIRECT.Params((), (), OP.Params()), TypeError, "output_op must be a tuple or a"),
    (lambda: epilogue.EpilogueWorkspace(TILE, 2, Array(float32, 6)), ValueError, "fill whole accesses"),
    (lambda: WORKSPACE.Params(None, 6, 0), ValueError, "stride_n must be a multiple of 4 elements"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)

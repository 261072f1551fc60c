"""`GemmEpilogue` at work: what it writes to D and to shared memory, and the fences that it needs."""

import copy
import hashlib
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, NUMPY, TORCH_CPU, on
from conformance.support.tiles import (
    EPILOGUE_CASES,
    LANES,
    SGEMM,
    accumulator_places,
    configs,
    epilogue_of,
    golden_config,
    make_config,
    run_epilogue,
)
from cutlass_py import gemm

UNWRITTEN = -777
SMALL = make_config(4, 1, 1, 2, 2, 1)  # Two warps, 64 rows by 32 columns.
M, N = 64, 32


def golden_runs(equals_formula):
    cases = [
        pytest.param(case, run, id=f"{case['name']}-{index}")
        for case in EPILOGUE_CASES
        for index, run in enumerate(case["runs"])
        if run["equals_formula"] == equals_formula
    ]
    return pytest.mark.parametrize(("case", "run"), cases)


def golden_accumulators(case):
    thread, index = np.indices((case["config"]["kThreads"], case["accumulators_per_thread"]))
    return ((7 * thread + 13 * index) % 31 - 15).astype(golden_config(case).ScalarD.dtype)


def replay(case, run, library, Epilogue=None, storage=None):
    """A golden run's C and D, each with a row for a column of the matrix."""
    accumulators = golden_accumulators(case)
    c = ((5 * np.arange(run["ldc"] * run["n"]) + 3) % 19 - 9).astype(accumulators.dtype)
    c *= np.nan if run["c_is_nan"] else 1
    d = library.array(np.full(run["ldd"] * run["n"], UNWRITTEN, c.dtype))
    desc = {name: run[name] for name in ("m", "n", "alpha", "beta", "ldc", "ldd")}
    desc |= {"d_c": library.array(c), "d_d": d}
    Epilogue = Epilogue or epilogue_of(golden_config(case))
    run_epilogue(Epilogue, library.array(accumulators), run["block"], storage, **desc)
    return c.reshape(run["n"], -1), library.download(d).reshape(run["n"], -1)


def tile_of(config, accumulators):
    """The block's product, with a row for each of its columns. Slices of K add up."""
    tile = np.zeros((config.OutputTile.kH, config.OutputTile.kW))
    np.add.at(tile, accumulator_places(config)[::-1], accumulators)
    return tile


def integers(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(-50, 50, shape).astype(dtype)


class Block:
    """One block's epilogue over a whole matrix, ready to be called."""

    def __init__(self, Epilogue=None, **changes):
        Epilogue = Epilogue or epilogue_of(SMALL)
        self.accumulators, self.c = integers((64, 32)), integers((N, M), seed=1)
        self.product, self.d = tile_of(SMALL, self.accumulators), np.full((N, M), UNWRITTEN, np.float32)
        desc = {"m": M, "n": N, "alpha": 2, "beta": 3, "d_c": self.c, "ldc": M, "d_d": self.d, "ldd": M}
        self.params, self.storage = Epilogue.Params(), Epilogue.SharedStorage()
        self.params.initialize(gemm.GemmDesc(**desc | changes))
        self.epilogue = Epilogue(self.params, self.storage, M, N)

    def run(self):
        self.epilogue.epilogue(cutlass.Coord(0, 0, 0), self.accumulators)
        return self.d


@pytest.mark.spec(
    "gemm::GemmEpilogue", members="GemmEpilogue epilogue epilogue_with_or_without_beta m", oracle="golden"
)
@on(NUMPY, CUPY)
@golden_runs(equals_formula=True)
def test_golden_run(case, run, library):
    _, d = replay(case, run, library)
    assert np.count_nonzero(d != UNWRITTEN) == run["written"]
    if "D_sha256" in run:
        assert hashlib.sha256((d + 0.0).tobytes()).hexdigest() == run["D_sha256"]
    if "D_window" in run:
        _, column, row = run["block"]
        np.testing.assert_array_equal(d[column:, row : run["m"]], np.array(run["D_window"], float))


@pytest.mark.spec(
    "gemm::GemmEpilogue",
    members="epilogue epilogue_with_or_without_beta",
    oracle="numpy",
    deviation="epilogue-c-stride",
)
@on(NUMPY, CUPY)
@golden_runs(equals_formula=False)
def test_c_is_read_with_its_own_stride(case, run, library):
    (c, d), m, n = replay(case, run, library), run["m"], run["n"]
    product = tile_of(golden_config(case), golden_accumulators(case))
    np.testing.assert_array_equal(d[:, :m], run["alpha"] * product[:n, :m] + run["beta"] * c[:, :m])
    assert np.count_nonzero(d != UNWRITTEN) == run["written"]

    # CUTLASS is right in its first group of passes, and only there.
    first, upstream = case["Delta"][1] + case["Iterations"][2], np.array(run["D_window"])
    np.testing.assert_array_equal(d[:first, :m], upstream[:first])
    assert (d[first:, :m] != upstream[first:]).any()


@pytest.mark.spec(
    "gemm::GemmEpilogue", members="shared_storage shared_load_fence shared_store_fence", oracle="golden"
)
@pytest.mark.parametrize("case", EPILOGUE_CASES, ids=lambda case: case["name"])
def test_each_pass_stages_a_column_between_its_fences(case):
    fences, snapshots = [], []

    class Watched(epilogue_of(golden_config(case))):
        def shared_load_fence(self):
            fences.append("load")
            super().shared_load_fence()

        def shared_store_fence(self):
            fences.append("store")
            snapshots.append(np.array(self.shared_storage.shared_stream.load))
            super().shared_store_fence()

    replay(case, case["runs"][1], NUMPY, Watched)
    assert fences == ["load", "store"] * (case["barriers_per_call"] // 2)

    traits = case["SharedStoreTileTraits"]
    store, scalar = np.divmod(np.arange(traits["kScalarsPerThread"]), traits["kAccessSize"])
    places = np.add.outer(traits["ThreadOffset_w"], store * traits["Delta"][2] + scalar)
    for snapshot, column in zip(snapshots, np.hsplit(golden_accumulators(case), len(snapshots)), strict=True):
        expected = np.zeros(snapshot.size)
        expected[places] = column
        np.testing.assert_array_equal(snapshot, expected)


@pytest.mark.spec("gemm::GemmEpilogue::epilogue", oracle="numpy")
@settings(max_examples=120)
@given(configs(), st.sampled_from([0, -2]), st.sampled_from([cutlass.int32_t, cutlass.int64_t]), st.data())
def test_a_block_writes_its_part_of_the_formula_and_nothing_else(config, beta, Index, data):
    tile, dtype = config.OutputTile, config.ScalarD.dtype
    row, column = (data.draw(st.sampled_from([0, 5, side])) for side in (tile.kW, tile.kH))
    height, width = (data.draw(st.just(side) | st.integers(0, side + 3)) for side in (tile.kW, tile.kH))
    m, n = row + height, column + width
    ldc, ldd = (m + data.draw(st.integers(0, 3)) for _ in "CD")

    accumulators = integers((config.kThreads, config.Accumulators.kElements), dtype)
    c, d = integers((n, ldc), dtype, seed=1), np.full((n, ldd), UNWRITTEN, dtype)
    window, expected = np.s_[column : column + tile.kH, row : min(m, row + tile.kW)], d.copy()
    expected[window] = 3 * tile_of(config, accumulators)[:width, :height] + beta * c[window]

    accumulators.flags.writeable = c.flags.writeable = False
    desc = {"m": m, "n": n, "alpha": 3, "beta": beta, "d_c": c, "ldc": ldc, "d_d": d, "ldd": ldd}
    run_epilogue(epilogue_of(config, Index=Index), accumulators, (0, column, row), **desc)
    np.testing.assert_array_equal(d, expected)


@pytest.mark.spec("gemm::GemmEpilogue::epilogue", oracle="numpy")
@on(NUMPY, TORCH_CPU, CUPY)
def test_a_grid_updates_c_in_place_through_one_storage(library):
    m, n, Epilogue = 150, 70, epilogue_of(SMALL)
    product, before = integers((3 * N, 3 * M)), integers((n, m), seed=1)
    c, storage, (rows, columns) = library.array(before), Epilogue.SharedStorage(), accumulator_places(SMALL)
    for column, row in itertools.product(range(0, n, N), range(0, m, M)):
        accumulators = library.array(product[column + columns, row + rows])
        desc = {"m": m, "n": n, "alpha": 1, "beta": -1, "d_c": c, "ldc": m, "d_d": c, "ldd": m}
        run_epilogue(Epilogue, accumulators, (0, column, row), storage, **desc)
    np.testing.assert_array_equal(library.download(c), product[:n, :m] - before)


@pytest.mark.spec("gemm::GemmEpilogue::epilogue", "gemm::GemmEpilogueTraits::Functor", oracle="numpy")
def test_c_may_be_one_column_or_absent():
    bias = integers(M, seed=2)
    biased, plain = Block(d_c=bias, ldc=0), Block(d_c=None, ldc=0, beta=0)
    np.testing.assert_array_equal(biased.run(), 2 * biased.product + 3 * bias)
    np.testing.assert_array_equal(plain.run(), 2 * plain.product)


@pytest.mark.spec("gemm::GemmEpilogue::epilogue_with_or_without_beta", oracle="numpy")
def test_the_caller_decides_whether_c_is_read():
    block = Block()
    block.epilogue.epilogue_with_or_without_beta(True, (0, 0, 0), block.accumulators)
    np.testing.assert_array_equal(block.d, 2 * block.product)

    block = Block(beta=0)
    block.c[3, 5] = np.nan
    block.epilogue.epilogue_with_or_without_beta(False, (0, 0, 0), block.accumulators)
    np.testing.assert_array_equal(block.d, 2 * block.product + 0 * block.c)


@pytest.mark.spec("gemm::GemmEpilogue", members="GemmEpilogue params shared_storage m n", oracle="numpy")
def test_it_keeps_references_and_stops_at_row_m():
    block = Block()
    epilogue = block.epilogue
    assert epilogue.params is block.params
    assert epilogue.shared_storage is block.storage
    assert (epilogue.n, epilogue.m) == block.d.shape

    block.params.functor.alpha, epilogue.m = 5, 9
    np.testing.assert_array_equal(
        block.run(), np.where(np.arange(M) < 9, 5 * block.product + 3 * block.c, UNWRITTEN)
    )


@pytest.mark.spec("gemm::GemmEpilogue::shared_storage", oracle="property")
def test_d_really_comes_from_the_shared_storage():
    class Tampering(epilogue_of(SMALL)):
        def shared_store_fence(self):
            super().shared_store_fence()
            self.shared_storage.shared_stream.store[:] += 1

    block = Block(Tampering)
    np.testing.assert_array_equal(block.run(), 2 * (block.product + 1) + 3 * block.c)


@pytest.mark.parametrize(
    ("fence", "access"),
    [
        pytest.param(fence, access, marks=pytest.mark.spec(f"gemm::GemmEpilogue::{fence}", oracle="property"))
        for fence, access in (("shared_load_fence", "overwrites"), ("shared_store_fence", "loads"))
    ],
)
@pytest.mark.parametrize("omitted", [1, 4, 7])
def test_omitting_one_fence_is_a_hazard(fence, access, omitted):
    Epilogue, calls = epilogue_of(SMALL), iter(range(8))

    class Careless(Epilogue):
        pass

    def all_but_once(self):
        if next(calls) != omitted:
            getattr(super(Careless, self), fence)()

    setattr(Careless, fence, all_but_once)
    block = Block(Careless)
    with pytest.raises(RuntimeError, match=rf"hazard: thread \d+ {access} scalar .* {fence}\(\) must come"):
        block.run()
    assert np.count_nonzero(block.d != UNWRITTEN) == omitted * M * N // 8


def test_two_threads_storing_one_scalar_is_a_hazard():
    # Four lanes share each scalar of A, which is fine for loads only.
    traits = gemm.GemmSharedLoadTileATraits(
        cutlass.float32, SMALL.OutputTile, SMALL.Warps, LANES, cutlass.Shape(), 1, 4
    )
    Store, stream = cutlass.TileStoreIterator(traits), epilogue_of(SMALL).SharedStorage().shared_stream
    with pytest.raises(RuntimeError, match="hazard: threads 0 and 17 store scalar 0"):
        Store(Store.Params(), stream.store).store(Store.Fragment(64))


def test_a_thread_needs_no_fence_to_read_what_it_wrote():
    Epilogue = epilogue_of(SGEMM)
    Store, stream = Epilogue.SharedStoreIteratorD, Epilogue.SharedStorage().shared_stream
    Load, sent, received = cutlass.TileLoadIterator(Store.Traits), integers((256, 8)), Store.Fragment(256)
    for _ in range(2):
        Store(Store.Params(), stream.store).store(sent)
        Load(Load.Params(), stream.load).load(received)
    np.testing.assert_array_equal(received, sent)


@pytest.mark.parametrize(
    ("changes", "accumulators", "error", "message"),
    [
        ({}, np.zeros((32, 64), np.float32), ValueError, r"the shape \(64, 32\), not \(32, 64\)"),
        ({}, np.zeros((64, 32)), TypeError, "accumulators must hold float32, not float64"),
        ({"d_c": None}, None, ValueError, "C is null"),
        ({"d_d": None}, None, ValueError, "D is null"),
        ({"d_c": np.zeros(M * N - 1, np.float32)}, None, IndexError, "element 2047 of C, which has 2047"),
        ({"ldd": M + 1}, None, IndexError, "of D, which has 2048"),
        ({"ldd": M - 1}, None, ValueError, "ldd is 63, which is shorter than a column of m = 64"),
        ({"ldc": -M}, None, ValueError, "ldc is -64"),
        ({"d_d": np.frombuffer(bytes(4 * M * N), np.float32)}, None, ValueError, "D is read-only"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(changes, accumulators, error, message):
    block = Block(**changes)
    with pytest.raises(error, match=message):
        block.epilogue.epilogue((0, 0, 0), block.accumulators if accumulators is None else accumulators)
    assert (block.d == UNWRITTEN).all()
    assert not block.storage.shared_stream.store.any()


@pytest.mark.parametrize(("shift", "ldc"), [(1, 2 * M), (2 * M, 2 * M), (0, M), (M - 1, 2 * M), (0, 0)])
def test_a_c_that_partly_overlaps_d_is_refused(shift, ldc):
    memory = np.zeros((N + 1, 2 * M), np.float32)
    with pytest.raises(ValueError, match="C overlaps D, so it must be D"):
        Block(d_c=cutlass.Pointer(memory, shift), ldc=ldc, d_d=memory, ldd=2 * M).run()
    assert not memory.any()


def test_c_and_d_may_interleave_but_d_and_the_accumulators_may_not_overlap():
    memory = integers((N, 2 * M), seed=3)
    block = Block(d_c=cutlass.Pointer(memory, M), ldc=2 * M, d_d=memory, ldd=2 * M)
    block.run()
    np.testing.assert_array_equal(memory[:, :M], 2 * block.product + 3 * memory[:, M:])
    with pytest.raises(ValueError, match="D overlaps the accumulators"):
        block.epilogue.epilogue((0, 0, 0), memory.reshape(64, 64)[:, :32])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_of_the_storage_works_on_its_own(clone):
    block = Block()
    block.epilogue.shared_storage = clone(block.storage)
    np.testing.assert_array_equal(block.run(), 2 * block.product + 3 * block.c)
    assert not block.storage.shared_stream.store.any()


def test_the_constructor_refuses_another_epilogues_parts():
    Epilogue, Other = epilogue_of(SMALL), epilogue_of(SGEMM)
    with pytest.raises(TypeError, match="params must be this epilogue's Params"):
        Epilogue(Other.Params(), Epilogue.SharedStorage(), M, N)
    with pytest.raises(TypeError, match="shared_storage must be this epilogue's SharedStorage"):
        Epilogue(Epilogue.Params(), Other.SharedStorage(), M, N)
    with pytest.raises(ValueError, match="m and n must not be negative"):
        Epilogue(Epilogue.Params(), Epilogue.SharedStorage(), -1, N)

"""The traits of tiles in shared memory, and the iterators that follow them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_member, golden
from conformance.support.tiles import (
    EPILOGUE_CASES,
    LANES,
    SGEMM,
    WARP,
    accumulator_places,
    configs,
    epilogue_of,
    golden_offsets,
    instantiate,
    plain,
    refusals,
    refuses,
    thread_offsets,
)
from cutlass_py import Shape, TileLoadIterator, TileStoreIterator, float32, gemm

CASES = golden("shared_load_tile_traits")["cases"]
ROWS = {
    "GemmSharedLoadTileATraits": [case["A"] for case in CASES],
    "GemmSharedLoadTileBTraits": [case["B"] for case in CASES],
    "GemmSharedStoreTileDTraits": [case["SharedStoreTileTraits"] for case in EPILOGUE_CASES],
    "GemmSharedLoadTileDTraits": [case["SharedLoadTileTraits"] for case in EPILOGUE_CASES],
}


def a_traits(**changes):
    arguments = ROWS["GemmSharedLoadTileATraits"][0]["params"] | changes
    return instantiate(gemm.GemmSharedLoadTileATraits, arguments)


def positions(Iterator, threads, d=0):
    """Which scalars of the storage each thread loads."""
    storage, fragment = Iterator.SharedStorage(), Iterator.Fragment(threads)
    storage[:] = np.arange(storage.size)
    Iterator(Iterator.Params(), storage).load(fragment, d)
    return fragment.astype(int)


def oracle_of(entity, member):
    return "golden" if member in ROWS[entity.name][0] else "spec"


@each_member(list(ROWS), kinds="typedef constant", oracle=oracle_of)
def test_members(entity, member):
    for row in ROWS[entity.name]:
        # The rows of D's traits do not repeat the typedefs that are template arguments.
        arguments = {name.removesuffix("_"): value for name, value in row["params"].items()}
        expected = arguments | {"Pointer": arguments["Scalar"] + "*"} | row
        assert plain(getattr(instantiate(entity.resolve(), row["params"]), member)) == expected[member], row


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name,
            marks=[
                pytest.mark.spec(name, members="ThreadOffset", oracle="golden"),
                pytest.mark.spec(f"{name}::ThreadOffset::operator()", oracle="golden"),
            ],
        )
        for name in ROWS
    ],
)
def test_every_threads_offset(name):
    for row in ROWS[name]:
        traits, expected = instantiate(getattr(gemm, name), row["params"]), golden_offsets(row)
        np.testing.assert_array_equal(thread_offsets(traits, len(expected)), expected, str(traits))


@pytest.mark.spec(
    "GemmSharedLoadTileATraits",
    "GemmSharedLoadTileBTraits",
    members="ThreadOffset Iterations ImmediateOffsetStrides Tile",
    oracle="property",
)
@pytest.mark.spec("TileLoadIterator::load", oracle="property")
@given(configs(), st.integers(0, 3), st.integers(0, 7))
def test_a_thread_loads_the_rows_and_columns_of_its_accumulators(config, skew, step):
    run, warps, threads = config.kScalarsPerLdsA, config.Warps, config.kThreads
    rows, columns = accumulator_places(config)
    height = config.AccumulatorsPerThread.kW
    k = step * warps.kD + np.arange(threads)[:, None] // (WARP * warps.kH * warps.kW)
    for template, extent, expected in (
        (gemm.GemmSharedLoadTileATraits, config.OutputTile.kW, rows[:, :height]),
        (gemm.GemmSharedLoadTileBTraits, config.OutputTile.kH, columns[:, ::height]),
    ):
        traits = template(float32, config.OutputTile, warps, LANES, Shape(), 1, run, skew * run)
        Iterator, pitch = TileLoadIterator(traits), extent + skew * run
        assert Iterator.SharedStorage.kElements == config.OutputTile.kD * pitch
        np.testing.assert_array_equal(positions(Iterator, threads, step), k * pitch + expected)


@pytest.mark.spec(
    "GemmSharedStoreTileDTraits",
    "GemmSharedLoadTileDTraits",
    members="ThreadOffset Iterations ImmediateOffsetStrides Tile",
    oracle="property",
)
@pytest.mark.spec("TileStoreIterator::store", "TileLoadIterator::load", oracle="property")
@given(configs())
def test_a_pass_covers_the_tile_exactly_once_and_leaves_the_skew(config):
    Epilogue, threads = epilogue_of(config), config.kThreads
    Store, Load = Epilogue.SharedStoreIteratorD, Epilogue.SharedLoadIteratorD
    storage, sent = Store.SharedStorage(), Store.Fragment(threads)
    sent.flat = np.arange(1, sent.size + 1)
    Store(Store.Params(), storage).store(sent)

    data = np.arange(storage.size).reshape(2, -1)[:, : sent.size // 2].ravel()
    np.testing.assert_array_equal(np.flatnonzero(storage), data)
    np.testing.assert_array_equal(np.sort(storage[data]), sent.ravel())
    np.testing.assert_array_equal(np.sort(positions(Load, threads), axis=None), data)


@pytest.mark.spec("TileStoreIterator::store", "TileLoadIterator::add_pointer_offset", oracle="property")
def test_store_then_load_is_the_identity_at_any_stage():
    traits = epilogue_of(SGEMM).SharedStoreIteratorD.Traits
    Store, Load = TileStoreIterator(traits), TileLoadIterator(traits)
    size = Store.SharedStorage.kElements
    storage, sent, received = np.zeros(3 * size, np.float32), Store.Fragment(256), Load.Fragment(256)
    sent.flat = np.arange(1, sent.size + 1)

    Store(Store.Params(), cutlass.Pointer(storage, size)).store(sent)
    iterator = Load(Load.Params(), storage)
    iterator.add_pointer_offset(size)
    iterator.load(received)
    np.testing.assert_array_equal(received, sent)
    assert not storage.reshape(3, size)[::2].any()


def load(fragment=None, storage=None, offset=0, d=0):
    Iterator = TileLoadIterator(a_traits())
    iterator = Iterator(Iterator.Params(), Iterator.SharedStorage() if storage is None else storage)
    iterator.add_pointer_offset(offset)
    iterator.load(Iterator.Fragment(256) if fragment is None else fragment, d)


@refusals(
    (lambda: a_traits(kSkew_=2), ValueError, "multiple of the access size, but kW = 130, kAccessSize = 4"),
    (lambda: a_traits(kScalarsPerLds_=3), ValueError, "but kW = 128, kAccessSize = 3"),
    (lambda: a_traits(kSkew_=-4), ValueError, "kSkew must be at least 0, but kSkew = -4"),
    (lambda: a_traits(kStages_=0), ValueError, "kStages must be at least 1"),
    (lambda: a_traits(Warps_=[1, 4, 0]), ValueError, "positive, but Warps = Shape(1, 4, 0, 1)"),
    (lambda: a_traits(OutputTile_=gemm.GemmShape(128, 128, 8)), TypeError, "OutputTile must be a Shape"),
    (lambda: a_traits().ThreadOffset()(-1), ValueError, "thread must be at least 0"),
    (
        lambda: gemm.GemmSharedStoreTileDTraits(cutlass.int4b_t, Shape(8, 32, 32), Shape(), LANES, 4),
        ValueError,
        "Scalar must be at least one byte wide",
    ),
    (
        lambda: gemm.GemmSharedLoadTileDTraits(float32, Shape(8, 32, 32), Shape(), LANES, 0, 1),
        ValueError,
        "kTileH must be at least 1",
    ),
    (lambda: TileLoadIterator(a_traits(OutputTile_=[8, 128, 32])), ValueError, "an access for every thread"),
    (lambda: TileLoadIterator(a_traits(Warps_=[8, 4, 2])), ValueError, "at most 1024 threads"),
    (lambda: TileStoreIterator(Shape()), TypeError, "Traits must describe a tile in shared memory"),
    (lambda: load(np.zeros((128, 8), np.float32)), ValueError, "the shape (256, 8), not (128, 8)"),
    (lambda: load(np.zeros((256, 8))), TypeError, "fragment must hold float32, not float64"),
    (lambda: load(storage=np.zeros(100, np.float32)), IndexError, "element 127 of storage, which has 100"),
    (lambda: load(d=16), IndexError, "element 2048 of storage"),
    (lambda: load(offset=-4), IndexError, "element -4 of storage"),
    (lambda: load(offset=2), ValueError, "an offset of 2 scalars misaligns accesses of 4"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)

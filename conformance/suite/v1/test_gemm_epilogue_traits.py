"""The types that `GemmEpilogue` is made of, its parameters and its configurations."""

import copy

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.harness import each_member
from conformance.support.tiles import (
    ELEMENTS,
    EPILOGUE_CASES,
    SGEMM,
    accumulator_places,
    epilogue_of,
    golden_config,
    instantiate,
    make_config,
    plain,
    refusals,
    refuses,
    run_epilogue,
)
from cutlass_py import Copy, Fragment, Shape, float32, gemm, half_t

BOTH = ["gemm::GemmEpilogue", "gemm::GemmEpilogueTraits"]
each_case = pytest.mark.parametrize("case", EPILOGUE_CASES, ids=lambda case: case["name"])


def golden_parts(case):
    """The template arguments of a golden case's `GemmEpilogueTraits`."""
    scalar, counts = ELEMENTS[case["Scalar"]], case["fragment_elements"]

    def over(Iterator, template, name):
        return Iterator(instantiate(template, case[f"{name}TileTraits"]["params"]))

    return {
        **{name: Shape(*case[name]) for name in ("OutputTile", "Iterations", "Delta")},
        "Accumulators": Fragment(scalar, case["accumulators_per_thread"]),
        "GlobalLoadIteratorC": over(gemm.GemmGlobalIteratorCd, gemm.GemmGlobalTileCdTraits, "GlobalLoad"),
        "GlobalStoreIteratorD": over(gemm.GemmGlobalIteratorCd, gemm.GemmGlobalTileCdTraits, "GlobalStore"),
        "SharedStoreIteratorD": over(
            cutlass.TileStoreIterator, gemm.GemmSharedStoreTileDTraits, "SharedStore"
        ),
        "SharedLoadIteratorD": over(cutlass.TileLoadIterator, gemm.GemmSharedLoadTileDTraits, "SharedLoad"),
        "GlobalTransformerC": Copy(Fragment(scalar, counts["GlobalLoadIteratorC"])),
        "GlobalTransformerD": Copy(Fragment(scalar, counts["GlobalStoreIteratorD"])),
        "SharedStoreTransformerD": Copy(Fragment(scalar, counts["SharedStoreIteratorD"])),
        "Functor": gemm.LinearScaling(scalar),
        "Index": cutlass.int32_t,
    }


def traits_with(**changes):
    return gemm.GemmEpilogueTraits(**golden_parts(EPILOGUE_CASES[0]) | changes)


def oracle_of(_, member):
    """The golden file gives the other typedefs, or the numbers that they are made of."""
    return "spec" if member in ("Functor", "Index") else "golden"


@each_member(BOTH, kinds="typedef", without="Traits Params SharedStorage", oracle=oracle_of)
def test_typedefs(entity, member):
    for case in EPILOGUE_CASES:
        scalar, counts = ELEMENTS[case["Scalar"]], case["fragment_elements"]
        expected = golden_parts(case) | dict.fromkeys(["Scalar", "ScalarC", "ScalarD"], scalar)
        expected["SharedLoadTransformerD"] = Copy(Fragment(scalar, counts["SharedLoadIteratorD"]))
        Epilogue = epilogue_of(golden_config(case))
        value = getattr(Epilogue if entity.name == "GemmEpilogue" else Epilogue.Traits, member)
        assert value == expected[member]
        if member in counts:
            assert value.Fragment == Fragment(scalar, counts[member])


@pytest.mark.spec("gemm::SgemmConfig", "gemm::DgemmConfig", oracle="golden")
@each_case
def test_configuration(case):
    config, places = golden_config(case), case["map"]
    assert {name: plain(getattr(config, name)) for name in case["config"]} == case["config"]
    # The oracle of the drawn configurations must itself agree with CUTLASS.
    for ours, axis in zip(accumulator_places(config), ("row", "col"), strict=True):
        np.testing.assert_array_equal(ours, np.add.outer(places[f"thread_{axis}"], places[f"acc_{axis}"]))


@pytest.mark.spec("gemm::GemmEpilogue", members="Traits Params", oracle="golden")
@pytest.mark.spec("gemm::GemmEpilogueTraits", members="Params", oracle="golden")
@pytest.mark.spec(
    "gemm::GemmEpilogueTraits::Params",
    members="initialize stride_h stride_w iterator_c iterator_d",
    oracle="golden",
)
@pytest.mark.spec(
    "gemm::GemmEpilogueTraits::Params",
    members="functor shared_store_iterator_d shared_load_iterator_d",
    oracle="spec",
)
@each_case
def test_params(case):
    Epilogue, parts = epilogue_of(golden_config(case)), golden_parts(case)
    c, d = np.zeros((2, 1), Epilogue.Scalar.dtype)
    for run in case["runs"]:
        sizes = {name: run[name] for name in ("m", "n", "alpha", "beta", "ldc", "ldd")}
        for params in Epilogue.Params(), Epilogue.Traits.Params():
            assert params.initialize(gemm.GemmDesc(d_c=c, d_d=d, **sizes)) == 0
            assert fields(params, run["Params"]) == run["Params"]
            assert (params.functor.alpha, params.functor.beta) == (run["alpha"], run["beta"])
            assert [params.iterator_c.pointer, params.iterator_d.pointer] == [*map(cutlass.Pointer, (c, d))]
            assert params.shared_store_iterator_d == parts["SharedStoreIteratorD"].Params()
            assert params.shared_load_iterator_d == parts["SharedLoadIteratorD"].Params()


def fields(struct, like):
    """The fields of `struct` that the dictionary `like` has, nested in the same way."""
    return (
        {name: fields(getattr(struct, name), like[name]) for name in like} if type(like) is dict else struct
    )


@pytest.mark.spec(*BOTH, members="SharedStorage", oracle="golden")
@pytest.mark.spec("gemm::GemmEpilogueTraits", members="StreamSharedStorage", oracle="golden")
@pytest.mark.spec("gemm::GemmEpilogueTraits::SharedStorage::shared_stream", oracle="golden")
@pytest.mark.spec("gemm::GemmEpilogueTraits::StreamSharedStorage", members="store load", oracle="golden")
@each_case
def test_shared_storage_is_one_tile_under_two_names(case):
    Epilogue = epilogue_of(golden_config(case))
    storages = Epilogue.SharedStorage(), Epilogue.Traits.SharedStorage()
    for union in Epilogue.Traits.StreamSharedStorage(), *(storage.shared_stream for storage in storages):
        assert union.store.nbytes == union.load.nbytes == case["shared_storage_bytes"]
        assert not union.load.any()
        union.store[:] = numbers = np.arange(union.store.size)
        np.testing.assert_array_equal(union.load, numbers)


def test_a_failed_initialize_changes_nothing():
    params, d = epilogue_of(SGEMM).Params(), np.zeros(4, np.float32)
    params.initialize(gemm.GemmDesc(m=2, n=2, alpha=1, d_d=d, ldd=2))
    before = copy.copy(params)
    with pytest.raises(TypeError, match="D must hold float32, not float64"):
        params.initialize(gemm.GemmDesc(m=1, n=4, alpha=5, d_c=d, ldc=1, d_d=np.zeros(4), ldd=1))
    assert params == before


def test_assigning_to_a_field_converts_or_refuses():
    Epilogue = epilogue_of(SGEMM)
    params = Epilogue.Params()
    params.functor = (0.1, 2)
    assert (params.functor.alpha, params.functor.beta) == (np.float32(0.1), 2)
    with pytest.raises(TypeError, match=r"iterator_d must be GlobalStoreIteratorD\.Params"):
        params.iterator_d = params.iterator_c


def converter(source, target, count):
    """A transformer written in Python."""

    class Convert:
        InputFragment, OutputFragment = Fragment(source, count), Fragment(target, count)

        def transform(self, src, dst):
            dst[...] = src

    return Convert


@pytest.mark.spec(
    *BOTH,
    members="Scalar ScalarC ScalarD Functor GlobalTransformerC GlobalTransformerD "
    "GlobalLoadIteratorC GlobalStoreIteratorD",
    oracle="numpy",
)
def test_parts_of_your_own_read_bytes_and_write_rectified_halves():
    class Relu(gemm.LinearScaling(float32)):
        def evaluate(self, *fragments):
            super().evaluate(*fragments)
            np.maximum(fragments[-1], 0, out=fragments[-1])

    def iterator(element):
        one_pass = Shape(1, 16, 128), Shape(1, 8, 32), 4, 1
        return gemm.GemmGlobalIteratorCd(gemm.GemmGlobalTileCdTraits(element, *one_pass))

    traits = traits_with(
        Functor=Relu,
        GlobalLoadIteratorC=iterator(cutlass.int8_t),
        GlobalTransformerC=converter(cutlass.int8_t, float32, 8),
        GlobalTransformerD=converter(float32, half_t, 8),
        GlobalStoreIteratorD=iterator(half_t),
    )
    Epilogue = gemm.GemmEpilogue(traits)
    assert (Epilogue.Scalar, Epilogue.ScalarC, Epilogue.ScalarD) == (float32, cutlass.int8_t, half_t)

    product, c = np.random.default_rng(0).integers(-99, 99, (2, 128, 128), np.int8)
    rows, columns = accumulator_places(SGEMM)
    d = np.zeros((128, 128), np.float16)
    desc = {"m": 128, "n": 128, "alpha": 2, "beta": -1, "d_c": c, "ldc": 128, "d_d": d, "ldd": 128}
    run_epilogue(Epilogue, product[columns, rows].astype(np.float32), **desc)
    np.testing.assert_array_equal(d, np.maximum(2.0 * product - c, 0))


@pytest.mark.spec("gemm::GemmEpilogue::epilogue", oracle="property", deviation="epilogue-warp-count")
@refusals(
    (lambda: epilogue_of(make_config(4, 1, 1, 3, 1, 1)), ValueError, "4, but Warps = Shape(1, 1, 3, 1)"),
    (lambda: epilogue_of(make_config(4, 2, 1, 4, 1, 1)), ValueError, "4, but Warps = Shape(2, 1, 4, 1)"),
    (
        lambda: epilogue_of(make_config(2, 1, 1, 1, 1, 3)),
        ValueError,
        "32, but OutputTile = Shape(8, 8, 48, 1)",
    ),
)
def test_a_pass_that_does_not_divide_among_the_threads_is_refused(make, error, message):
    refuses(make, error, message)


@refusals(
    (lambda: gemm.SgemmConfig(Shape(8, 100, 128), Shape(8, 8, 8)), ValueError, "a whole number of warps"),
    (lambda: gemm.SgemmConfig(Shape(8, 24, 48), Shape(8, 6, 6)), ValueError, "whole loads of 4 scalars"),
    (lambda: gemm.DgemmConfig(Shape(8, 128, 128), Shape(8, 2, 2)), ValueError, "at most 1024 threads"),
    (lambda: gemm.GemmEpilogue(SGEMM), TypeError, "must be a GemmEpilogueTraits"),
    (
        lambda: epilogue_of(SGEMM, gemm.LinearScaling(half_t)),
        ValueError,
        "Scalar = half_t, ScalarD = float32",
    ),
    (lambda: epilogue_of(SGEMM, abs), TypeError, "the functor must be a type with Scalar and Params"),
    (lambda: epilogue_of(SGEMM, Index=float32), ValueError, "Index must be int32_t or int64_t"),
    (lambda: traits_with(Iterations=Shape(2, 1, 4)), ValueError, "Iterations must have kD and kC of 1"),
    (lambda: traits_with(Iterations=Shape(1, 1, 4)), ValueError, "hand over every accumulator once"),
    (
        lambda: traits_with(GlobalLoadIteratorC=golden_parts(EPILOGUE_CASES[1])["GlobalLoadIteratorC"]),
        ValueError,
        "the same number of threads, but GlobalLoadIteratorC = 32",
    ),
    (
        lambda: traits_with(GlobalTransformerD=Copy(Fragment(float32, 2))),
        ValueError,
        "OutputFragment must be GlobalStoreIteratorD's Fragment, but OutputFragment = Fragment(float32, 2)",
    ),
    (lambda: gemm.GemmDesc.of(float32)(ldd=2**31), ValueError, "ldd is 2147483648, which the Index type"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)

"""On a GPU, each device-side class runs its CUDA struct, which must leave the NumPy model's bits."""

from pathlib import Path

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.harness import golden
from conformance.harness.nvrtc import our_values
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA
from conformance.support.tiles import (
    EPILOGUE_CASES,
    SGEMM,
    WMMA_ELEMENTS,
    WMMA_SHAPES,
    epilogue_of,
    golden_config,
    instantiate,
    make_config,
    run_epilogue,
    wmma_iterator,
)
from cutlass_py import gemm
from cutlass_py.backends import twins
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.layout import RowMajor

WARP_TILE = gemm.GemmShape(64, 64, 32)
USER_KERNELS = Path(__file__).with_name("user_kernels.cu")


def assert_same_bits(action, library=CUPY):
    """`action(put)` returns arrays. `put(shape, element)` gives it the same random ones on either device."""
    results = []
    for each in (NUMPY, library):
        rng = np.random.default_rng(0)

        def put(shape, element, each=each, rng=rng):
            return each.array((rng.standard_normal(shape) * 10).astype(element.dtype))

        arrays = [x if isinstance(x, np.ndarray) else each.download(x) for x in action(put)]
        results.append([np.asarray(x).view(f"u{x.itemsize}") for x in arrays])
    for index, (model, cuda) in enumerate(zip(*results, strict=True)):
        np.testing.assert_array_equal(cuda, model, f"result {index}")


@pytest.mark.gpu
@pytest.mark.spec(
    "gemm::GemmEpilogue",
    members="GemmEpilogue epilogue epilogue_with_or_without_beta shared_load_fence shared_store_fence "
    "params shared_storage m n",
    oracle="cuda",
)
@pytest.mark.spec("gemm::GemmEpilogueTraits::StreamSharedStorage", members="store load", oracle="cuda")
@pytest.mark.parametrize(
    ("config", "beta", "library"),
    [
        *((golden_config(case), -0.7, CUPY) for case in EPILOGUE_CASES),
        (SGEMM, 0, TORCH_CUDA),
        (make_config(4, 4, 2, 1, 3, 1), 0, CUPY),
        (make_config(2, 2, 3, 2, 1, 2), 1.3, TORCH_CUDA),
    ],
    ids=str,
)
def test_epilogue(config, beta, library):
    tile, element = config.OutputTile, config.ScalarD
    m, n = 2 * tile.kW - 3, 2 * tile.kH - 5

    def action(put):
        accumulators = put((config.kThreads, config.Accumulators.kElements), element)
        c, d = put((m + 2) * n, element), put((m + 7) * n, element)
        Epilogue = epilogue_of(config)
        storage = Epilogue.SharedStorage()
        storage.shared_stream.store[...] = -1  # The skew must survive.
        for block in (0, 0, 0), (0, tile.kH, tile.kW):
            desc = {
                "m": m,
                "n": n,
                "alpha": 0.3,
                "beta": beta,
                "d_c": c,
                "ldc": m + 2,
                "d_d": d,
                "ldd": m + 7,
            }
            run_epilogue(Epilogue, accumulators, block, storage, **desc)
        return d, storage.shared_stream.load, c, accumulators

    assert_same_bits(action, library)


@pytest.mark.gpu
@pytest.mark.spec(
    "GemmSharedLoadTileATraits", "GemmSharedLoadTileBTraits", members="ThreadOffset", oracle="cuda"
)
@pytest.mark.parametrize("name", ["sgemm_tn_128x128x16", "hgemm_tn_128x128x8", "int8_warps_d2"])
@pytest.mark.parametrize("operand", "AB")
def test_shared_loads(name, operand):
    case = next(case for case in golden("shared_load_tile_traits")["cases"] if case["name"] == name)[operand]
    Iterator = cutlass.TileLoadIterator(
        instantiate(getattr(gemm, f"GemmSharedLoadTile{operand}Traits"), case["params"])
    )

    def action(put):
        count, element = Iterator.SharedStorage.kElements, Iterator.Scalar
        iterator = Iterator(Iterator.Params(), put(count, element))
        fragment = put((case["threads"], Iterator.Fragment.kElements), element)
        iterator.add_pointer_offset(count // 2)
        iterator.load(fragment, 3)
        return [fragment]

    assert_same_bits(action)


@pytest.mark.gpu
@pytest.mark.spec("Copy::transform", "GemmSharedStoreTileDTraits::ThreadOffset::operator()", oracle="cuda")
def test_each_part_of_the_epilogue():
    Epilogue, f32 = epilogue_of(SGEMM), cutlass.float32

    def action(put):
        fragment, shared, matrix = put((256, 8), f32), put(2080, f32), put(100 * 90, f32)
        Epilogue.SharedStoreTransformerD().transform(put((256, 64), f32), 24, fragment)
        Epilogue.SharedStoreIteratorD(None, shared).store(fragment)
        params = Epilogue.GlobalStoreIteratorD.Params()
        params.initialize(matrix, 100, 90, 0, 0)
        iterator, loaded = Epilogue.GlobalStoreIteratorD(params, (0, 90, 99), (0, 40, 8)), put((256, 8), f32)
        iterator.store_post_increment(fragment)
        iterator.load_post_increment(loaded)
        return fragment, shared, matrix, loaded

    assert_same_bits(action)


@pytest.mark.gpu
@pytest.mark.spec("gemm::LinearScaling::evaluate", oracle="cuda")
@pytest.mark.parametrize("element", [*WMMA_ELEMENTS, cutlass.bfloat16_t, cutlass.float64], ids=str)
def test_linear_scaling(element):
    functor = gemm.LinearScaling(element)((7, -3) if element.is_integer else (0.3, -1.7))

    def action(put):
        accum, old, *outputs = put((50, 8), element), *(put((50, 4), element) for _ in range(4))
        functor.evaluate(accum, outputs[0])
        functor.evaluate(accum, old, outputs[1])
        functor.FragmentMultiplyAdd().multiply_add(functor.beta, accum, old, outputs[2])
        return outputs

    assert_same_bits(action)


@pytest.mark.gpu
@pytest.mark.spec(
    "TileIteratorWmmaTensorOp<RowMajor>",
    members="store store_with_pointer_offset load load_with_pointer_offset",
    oracle="cuda",
)
@pytest.mark.parametrize("shape", WMMA_SHAPES, ids=str)
@pytest.mark.parametrize("element", WMMA_ELEMENTS, ids=str)
def test_wmma_iterator(shape, element):
    Iterator = wmma_iterator(WARP_TILE, shape, element)

    def action(put):
        buffer, *fragments = (
            put((80, 152), element),
            *(put(Iterator.Fragment().shape, element) for _ in range(3)),
        )
        iterator = Iterator(cutlass.TensorRef(buffer, RowMajor(152)), 0)
        iterator.store(fragments[0])
        iterator += (1, 1)
        iterator.store_with_pointer_offset(fragments[0], 8)
        iterator.load(fragments[1])
        iterator.load_with_pointer_offset(fragments[2], -152 - 40)
        return buffer, *fragments

    assert_same_bits(action)


@pytest.mark.gpu
def test_python_subclasses_and_mixed_devices_are_refused():
    Epilogue, accumulators = epilogue_of(SGEMM), CUPY.array(np.ones((256, 64), np.float32))
    d = CUPY.array(np.zeros(128 * 128, np.float32))
    desc = {"m": 128, "n": 128, "alpha": 1, "d_d": d, "ldd": 128}

    class MyEpilogue(Epilogue):
        pass

    class MyFunctor(gemm.LinearScaling(cutlass.float32)):
        pass

    for kind in MyEpilogue, epilogue_of(SGEMM, MyFunctor):
        with pytest.raises(TypeError, match="not GPU arrays"):
            run_epilogue(kind, accumulators, **desc)
    with pytest.raises(ValueError, match="accumulators is on the CPU, D is on GPU 0"):
        run_epilogue(Epilogue, accumulators.get(), **desc)
    assert not d.get().any()


@pytest.mark.gpu
@pytest.mark.spec("gemm::GemmEpilogue::epilogue", oracle="numpy")
@pytest.mark.spec(
    "TileIteratorWmmaTensorOp<RowMajor>",
    members="add_tile_offset add_pointer_offset operator+=",
    oracle="numpy",
)
def test_a_users_own_cupy_kernels():
    cupy, rng = CUPY.module, np.random.default_rng(0)
    folders = cutlass.get_include(), *compiler._toolkit_includes()
    module = cupy.RawModule(
        code=USER_KERNELS.read_text(), options=("-std=c++17", *(f"-I{x}" for x in folders))
    )

    a, b, c = (rng.integers(-4, 5, shape).astype(np.float32) for shape in ((8, 64), (8, 32), (32, 64)))
    d = cupy.zeros((32, 64), np.float32)
    module.get_function("small_gemm")((1,), (32,), (*map(cupy.asarray, (a, b, c)), d))
    np.testing.assert_array_equal(d.get(), 2 * b.T @ a - c)

    tile, expected = cupy.zeros((48, 72), np.float32), np.zeros((48, 72))
    module.get_function("number_fragments")((1,), (32,), (tile,))
    expected[16:32, 40:56], expected[16:32, 56:72] = 1, 2
    np.testing.assert_array_equal(tile.get(), expected)


def test_a_users_own_kernels_compile_with_only_the_public_headers():
    assert our_values(USER_KERNELS.read_text(), ["sizeof(Epilogue::SharedStorage)"]) == [1152]


def test_every_twin_compiles():
    pytest.importorskip("cuda.bindings.nvrtc")
    Epilogue, half = epilogue_of(make_config(2, 2, 1, 1, 1, 2)), cutlass.Fragment(cutlass.half_t, 2)
    for twin, *types in (
        ("RunEpilogue", Epilogue, False),
        ("Transform", Epilogue.SharedStoreTransformerD, Epilogue.Accumulators),
        ("Evaluate", gemm.LinearScaling(cutlass.half_t), half, half),
        ("Scale", Epilogue.Functor.FragmentMultiplyAdd, Epilogue.Accumulators, Epilogue.Accumulators),
        ("MoveShared", Epilogue.SharedLoadIteratorD, False),
        ("MoveGlobal", Epilogue.GlobalStoreIteratorD, True),
        ("MoveWmma", wmma_iterator(WARP_TILE, WMMA_SHAPES[1], cutlass.half_t), True),
    ):
        assert compiler.compile_source(twins.source(twin, types, 64, "sm_75")).cubin

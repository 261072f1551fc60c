"""Arrays that are known only by DLPack or the CUDA Array Interface."""

import gc
import weakref

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import (
    CUPY,
    NUMPY,
    TORCH_CPU,
    TORCH_CUDA,
    Layout,
    Lent,
    Placed,
    on,
    poisoned,
)
from conformance.support.products import assert_equal, whole_values
from conformance.support.streams import keep_busy


class LentTheOldWay(Lent):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Interface:
    """An array with nothing but the CUDA Array Interface."""

    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes


PRODUCERS = [
    pytest.param(library, lend, marks=library.marks, id=f"{library}-{lend.__name__}")
    for library, lend in [
        (NUMPY, Lent),
        (TORCH_CPU, Lent),
        (CUPY, Lent),
        (TORCH_CUDA, Lent),
        (CUPY, Interface),
    ]
]


@pytest.mark.parametrize(("library", "lend"), PRODUCERS)
@pytest.mark.parametrize("entry", ["matmul", "plan"])
def test_every_array_may_be_foreign(library, lend, entry):
    values = a, b, c, bias, gate = whole_values((2, 40, 24), (24, 48), (40, 48), (48,), (2, 1, 48))
    layouts = Layout("T"), Layout(padding=3, offset=1), Layout(step=2), Layout(), Layout()
    lent = [lend(Placed(library, x, layout).array) for x, layout in zip(values, layouts, strict=True)]
    out = poisoned(library, (2, 40, 48), "float32", Layout("T", padding=1))
    arrays = {"bias": lent[3], "epilogue_inputs": lent[4:], "out": lend(out.array)}
    options = {"beta": 2, "epilogue": lambda x, g: x * g}

    if entry == "plan":
        result = cutlass.MatmulPlan(*lent[:3], **arrays, **options)(*lent[:3], **arrays)
    else:
        result = cutlass.matmul(*lent[:3], **arrays, **options)

    assert result is arrays["out"]
    np.testing.assert_array_equal(out.read(), (a @ b + 2 * c + bias) * gate)


@pytest.mark.parametrize(("library", "lend"), PRODUCERS)
def test_result_is_of_the_library_of_a_or_else_numpy_or_cupy(library, lend):
    a, b = whole_values((40, 24), (24, 48))
    assert_equal(
        CUPY if library.on_gpu else NUMPY, cutlass.matmul(*(lend(library.array(x)) for x in (a, b))), a @ b
    )
    assert_equal(library, cutlass.matmul(library.array(a), lend(library.array(b))), a @ b)


@on(TORCH_CPU, TORCH_CUDA)
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "complex64"])
def test_types_by_their_dlpack_codes(library, dtype):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 32, 32))
    wide = "complex64" if dtype == "complex64" else "float32"
    d = cutlass.matmul(*(Lent(library.array(x, dtype)) for x in (a, b)), out_dtype=wide)
    assert_equal(CUPY if library.on_gpu else NUMPY, d, a @ b)


@pytest.mark.parametrize("lend", [Lent, LentTheOldWay])
def test_memory_is_given_back(lend):
    a = np.ones((8, 8))
    plan = cutlass.MatmulPlan(lend(a), lend(a))
    assert (plan(lend(a), lend(a)) == 8).all() and (cutlass.matmul(lend(a), lend(a)) == 8).all()
    reference = weakref.ref(a)
    del a
    gc.collect()
    assert reference() is None


def test_out_must_be_known_to_be_writable():
    a, out = np.ones((8, 8)), np.zeros((8, 8))
    cutlass.matmul(0 * a, a, out=Lent(out))
    for lent in (LentTheOldWay(out), Lent(np.broadcast_to(out, out.shape))):
        with pytest.raises(ValueError, match="out is read-only"):
            cutlass.matmul(a, a, out=lent)
    assert not out.any()


def test_a_device_of_another_kind_is_refused():
    class OnOpenCl(Lent):
        def __dlpack_device__(self):
            return 4, 0

    with pytest.raises(ValueError, match=r"b, a OnOpenCl, .* type 4"):
        cutlass.matmul(np.ones((8, 8)), OnOpenCl(np.ones((8, 8))))


@pytest.mark.gpu
@pytest.mark.parametrize("fault", ["mask", "stream", "read-only", "strides", "memory"])
def test_a_bad_interface_is_refused(fault):
    a, out = CUPY.array(np.ones((8, 8))), poisoned(CUPY, (8, 8), "float64")
    host = np.zeros((8, 8))
    changes = {
        "mask": {"mask": a},
        "stream": {"stream": 0},
        "read-only": {"data": (out.array.data.ptr, True)},
        "strides": {"strides": (60, 8)},
        "memory": {"data": (host.ctypes.data, False)},
    }[fault]
    with pytest.raises((TypeError, ValueError), match=f"out.*{fault}"):
        cutlass.matmul(a, a, out=Interface(out.array, **changes))
    assert out.is_untouched()


@pytest.mark.gpu
@pytest.mark.parametrize("lend", [Lent, Interface])
@pytest.mark.parametrize("busy", ["producer", "consumer"])
def test_streams_are_ordered_both_ways(lend, busy):
    cupy, cuda = CUPY.module, TORCH_CUDA.module.cuda
    ones = CUPY.array(np.ones((264, 264)), "float16")
    a, out = CUPY.array(np.zeros((264, 264)), "float16"), cutlass.matmul(ones, ones)
    streams = {name: cupy.cuda.Stream(non_blocking=True) for name in ("producer", "consumer")}
    a.fill(3)
    cuda.synchronize()

    keep_busy(streams[busy], 100_000_000)
    with streams["producer"]:
        a.fill(2)
        cutlass.matmul(lend(a), ones, out=out, stream=streams["consumer"])
        a.fill(5)
    cuda.synchronize()
    assert_equal(CUPY, out, np.full((264, 264), 2 * 264))

"""A call with `stream=` keeps its arrays until its own stream is done with them, and no longer."""

import functools
import time
import weakref

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.fake_driver import FakeDriver
from conformance.support.libraries import CUPY, TORCH_CUDA, on, on_gpu_libraries
from conformance.support.products import assert_equal
from conformance.support.streams import SCRATCH, handle, keep_busy, new_stream, synchronize
from cutlass_py.backends.cuda.runtime import lifetimes
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import RowMajor


def wait_for_release(references):
    deadline = time.monotonic() + 30
    while any(reference() is not None for reference in references):
        assert time.monotonic() < deadline, "an array was never released"
        time.sleep(0.001)


def test_a_busy_stream_holds_only_its_own_arrays(monkeypatch):
    driver = FakeDriver(monkeypatch)
    monkeypatch.setattr(lifetimes, "current_stream", lambda *_: 0)
    monkeypatch.setattr(lifetimes, "_held", functools.cache(lifetimes._held.__wrapped__))

    def call(stream):
        array = np.empty(1)
        lifetimes.hold((array,), "cupy", 0, stream)
        return weakref.ref(array)

    driver.busy.add(5)
    slow = call(5)
    wait_for_release([call(6) for _ in range(100)])
    assert slow() is not None
    driver.busy.clear()
    wait_for_release([slow])


@on_gpu_libraries
def test_arrays_are_released_while_another_stream_is_busy(library):
    cuda, (busy, _), (idle, _) = TORCH_CUDA.module.cuda, new_stream(library), new_stream(library)
    b, out, other, *arrays = (library.array(np.ones((64, 64)), "float32") for _ in range(13))
    cutlass.matmul(b, b, out=out)
    cuda.synchronize()
    sleeper = cuda.ExternalStream(handle(busy))
    with cuda.stream(sleeper):
        cuda._sleep(4_000_000_000)
    cutlass.matmul(b, b, out=other, stream=busy)
    references = [weakref.ref(a) for a in arrays]
    while arrays:
        cutlass.matmul(arrays.pop(), b, out=out, stream=idle)
    wait_for_release(references)
    assert not sleeper.query()
    cuda.synchronize()


@on_gpu_libraries
@pytest.mark.parametrize("given", ["current", "argument"])
@pytest.mark.parametrize("route", SCRATCH)
def test_arrays_may_be_freed_as_soon_as_the_call_returns(library, route, given):
    m, n, k = SCRATCH[route]
    shapes, (stream, current) = [(m, k), (k, n), (n,)], new_stream(library)
    module = library.module
    where = {"dtype": library.dtype("float16")} | ({} if library is CUPY else {"device": "cuda"})

    def run(sleep, **options):
        a, b, bias = (module.full(shape, 1, **where) for shape in shapes)
        synchronize()
        keep_busy(stream, sleep)
        d, reference = cutlass.matmul(a, b, bias=bias, out_dtype=np.float32, **options), weakref.ref(a)
        del a, b, bias
        # The pool hands out the memory that was freed last.
        _usurpers = [module.full(shape, 100, **where) for shape in shapes * 2]
        synchronize()
        return d, reference

    for sleep in (0, 100_000_000):  # The first turn fills the pools, as allocating may wait for the device.
        if given == "current":
            with current:
                d, reference = run(sleep)
        else:
            d, reference = run(sleep, stream=stream)
        assert_equal(library, d, np.full((m, n), k + 1))
        wait_for_release([reference])


@on(CUPY)
def test_an_operator_that_is_dropped_keeps_its_arrays_until_its_kernel_ends(library):
    Operator, (stream, _) = Gemm(*(cutlass.float32, RowMajor) * 3), new_stream(library)
    d = library.full((64, 64), 0)
    for sleep in (0, 100_000_000):
        a = library.module.full((64, 64), 1, "float32")
        synchronize()
        keep_busy(stream, sleep)
        assert (
            Operator()(((64, 64, 64), (a, 64), (a, 64), (), (d, 64)), None, stream) is cutlass.Status.kSuccess
        )
        del a
        _usurper = library.module.full((64, 64), 100, "float32")
        synchronize()
        assert_equal(library, d, np.full((64, 64), 64))

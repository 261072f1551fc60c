"""A call with `stream=` keeps its arrays until its own stream is done with them, and no longer."""

import functools
import time
import weakref

import numpy as np

import cutlass_py as cutlass
from conformance.support.fake_driver import FakeDriver
from conformance.support.libraries import TORCH_CUDA, on_gpu_libraries
from conformance.support.streams import handle, new_stream
from cutlass_py.backends.cuda.runtime import lifetimes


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

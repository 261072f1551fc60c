"""Work goes on the stream that it is given, whichever thread gives it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA, on, on_gpu_libraries
from conformance.support.products import assert_equal, whole_values
from conformance.support.streams import SCRATCH, handle, keep_busy, new_stream, synchronize


@on_gpu_libraries
@pytest.mark.parametrize("given", ["current", "object", "handle"])
@pytest.mark.parametrize("route", SCRATCH)
def test_work_goes_on_the_stream(library, route, given):
    m, n, k = SCRATCH[route]
    a, b = whole_values((m, k), (k, n), dtype="float16")
    late, early, b_array = library.array(np.zeros_like(a)), library.array(a), library.array(b)
    out = cutlass.matmul(late, b_array, out_dtype=np.float32)
    stream, current = new_stream(library)
    cuda = TORCH_CUDA.module.cuda
    cuda.synchronize()

    # Work on any other stream would run before `late` is filled.
    keep_busy(stream, 50_000_000)
    addresses = [each.data.ptr if library is CUPY else each.data_ptr() for each in (late, early)]
    runtime = CUPY.module.cuda.runtime
    runtime.memcpyAsync(*addresses, a.nbytes, runtime.memcpyDeviceToDevice, handle(stream))
    if given == "current":
        with current:
            cutlass.matmul(late, b_array, out=out)
    else:
        cutlass.matmul(late, b_array, out=out, stream=stream if given == "object" else handle(stream))
    stream.synchronize()

    assert_equal(library, out, a.astype(float) @ b.astype(float))


@on_gpu_libraries
@pytest.mark.parametrize("route", SCRATCH)
def test_streams_do_not_share_scratch(library, route):
    m, n, k = SCRATCH[route]
    b = library.array(np.ones((k, n)), "float16")
    operands = [library.array(np.full((m, k), scale), "float16") for scale in range(4)]
    streams = [new_stream(library)[0] for _ in operands]
    outs = [[library.array(np.zeros((m, n)), "float32") for _ in operands] for _ in range(10)]
    cuda = TORCH_CUDA.module.cuda
    cutlass.matmul(operands[0], b, out=outs[0][0])
    cuda.synchronize()

    for stream in streams:  # The streams fill up while they wait, and then run together.
        keep_busy(stream, 50_000_000)
    for turn in outs:
        for a, stream, out in zip(operands, streams, turn, strict=True):
            cutlass.matmul(a, b, out=out, stream=stream)
    cuda.synchronize()

    for turn in outs:
        assert [np.unique(library.download(out)).tolist() for out in turn] == [[0], [k], [2 * k], [3 * k]]


@on(NUMPY, CUPY, TORCH_CUDA)
@pytest.mark.parametrize("entry", ["matmul", "plan"])
@pytest.mark.parametrize("route", SCRATCH)
def test_eight_threads_on_eight_streams(library, route, entry):
    """They share one cached call or plan, but `matmul`'s threads each have their own alpha."""
    (m, n, k), calls = (SCRATCH[route], 40) if library.on_gpu else ((24, 16, SCRATCH[route][2]), 3)
    b, operands = library.full((k, n), 1, "float16"), [library.full((m, k), i, "float16") for i in range(8)]
    plan, together = cutlass.MatmulPlan(operands[0], b, alpha=2, out_dtype=np.float32), threading.Barrier(8)
    streams = [new_stream(library)[0] if library.on_gpu else None for _ in operands]
    if library.on_gpu:
        synchronize()

    def work(thread):
        a, stream = operands[thread], streams[thread]
        together.wait()
        if entry == "plan":
            return [plan(a, b, stream=stream) for _ in range(calls)]
        return [
            cutlass.matmul(a, b, alpha=thread + 2, out_dtype=np.float32, stream=stream) for _ in range(calls)
        ]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    if library.on_gpu:
        synchronize()
    for thread, outputs in enumerate(results):
        expected = thread * k * (2 if entry == "plan" else thread + 2)
        assert all((library.download(d) == expected).all() for d in outputs)

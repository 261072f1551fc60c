"""Threads, streams, freed arrays, exhausted memory and long runs."""

import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA, on, on_gpu_libraries
from conformance.support.processes import output, start
from conformance.support.products import assert_equal
from conformance.support.streams import SCRATCH, handle, new_stream
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import RowMajor


def full(library, shape, value, dtype="float16"):
    return library.array(np.full(shape, value), dtype)


def synchronize():
    CUPY.module.cuda.Device().synchronize()


@on(NUMPY, CUPY, TORCH_CUDA)
@pytest.mark.parametrize("entry", ["matmul", "plan"])
@pytest.mark.parametrize("route", SCRATCH)
def test_eight_threads_on_eight_streams(library, route, entry):
    """They share one cached call or plan, but `matmul`'s threads each have their own alpha."""
    (m, n, k), calls = (SCRATCH[route], 40) if library.on_gpu else ((24, 16, SCRATCH[route][2]), 3)
    b, operands = full(library, (k, n), 1), [full(library, (m, k), thread) for thread in range(8)]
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


@on_gpu_libraries
@pytest.mark.parametrize("given", ["current", "argument"])
@pytest.mark.parametrize("route", SCRATCH)
def test_arrays_may_be_freed_as_soon_as_the_call_returns(library, route, given):
    m, n, k = SCRATCH[route]
    shapes, (stream, current) = [(m, k), (k, n), (n,)], new_stream(library)
    cuda, module = TORCH_CUDA.module.cuda, library.module
    where = {"dtype": library.dtype("float16")} | ({} if library is CUPY else {"device": "cuda"})

    def run(sleep, **options):
        a, b, bias = (module.full(shape, 1, **where) for shape in shapes)
        synchronize()
        with cuda.stream(cuda.ExternalStream(handle(stream))):
            cuda._sleep(sleep)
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
        deadline = time.monotonic() + 30
        while reference() is not None:
            assert time.monotonic() < deadline, "a was never released"
            time.sleep(0.001)


@on(CUPY)
def test_an_operator_that_is_dropped_keeps_its_arrays_until_its_kernel_ends(library):
    Operator, (stream, _) = Gemm(*(cutlass.float32, RowMajor) * 3), new_stream(library)
    cuda, d = TORCH_CUDA.module.cuda, full(library, (64, 64), 0, "float32")
    for sleep in (0, 100_000_000):
        a = library.module.full((64, 64), 1, "float32")
        synchronize()
        with cuda.stream(cuda.ExternalStream(handle(stream))):
            cuda._sleep(sleep)
        assert (
            Operator()(((64, 64, 64), (a, 64), (a, 64), (), (d, 64)), None, stream) is cutlass.Status.kSuccess
        )
        del a
        _usurper = library.module.full((64, 64), 100, "float32")
        synchronize()
        assert_equal(library, d, np.full((64, 64), 64))


@on(NUMPY, CUPY, TORCH_CUDA)
def test_a_call_works_after_the_result_did_not_fit(library):
    side = 1 << (19 if library.on_gpu else 28)
    a, b = (
        library.module.broadcast_to(full(library, (1, 1), 1, "float32"), x) for x in [(side, 8), (8, side)]
    )
    with pytest.raises(library.module.OutOfMemoryError if library is TORCH_CUDA else MemoryError):
        cutlass.matmul(a, b)
    assert_equal(library, cutlass.matmul(a[:64], b[:, :64]), np.full((64, 64), 8))


@on(CUPY)
def test_a_plan_works_after_its_scratch_did_not_fit(library):
    m, n, k = SCRATCH["long-k"]
    a, b, out = full(library, (m, k), 1), full(library, (k, n), 1), full(library, (m, n), -7, "float32")
    plan, pool = cutlass.MatmulPlan(a, b, out=out), library.module.cuda.MemoryPool()
    pool.set_limit(1024)
    with library.module.cuda.using_allocator(pool.malloc), pytest.raises(MemoryError):
        plan(a, b, out=out)
    assert_equal(library, out, np.full((m, n), -7))
    assert_equal(library, plan(a, b, out=out), np.full((m, n), k))


MANY_SHAPES = """
    import importlib, itertools, resource, sys
    import numpy as np
    import cutlass_py as cutlass

    library = importlib.import_module(sys.argv[1])
    unit = 1 if library is np else 8
    shapes = list(itertools.product(range(1, 21), range(1, 21), range(1, 26)))
    np.random.default_rng(0).shuffle(shapes)
    arrays = [library.ones((25 * unit, 25 * unit), dtype) for dtype in ["float32"] * 24 + ["float16"]]
    for number, (m, n, k) in enumerate(shapes, 1):
        x = arrays[number % 25]
        a, b = x[: m * unit, : k * unit], x[: k * unit, : n * unit]
        for _ in range(10):
            d = cutlass.matmul(a, b)
        if number % 99 == 0:
            assert (np.array(d.tolist()) == k * unit).all()
        if number % 5000 == 0:
            pooled = 0 if library is np else library.get_default_memory_pool().total_bytes()
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10, pooled)
"""


@on(NUMPY, CUPY)
def test_100_000_calls_over_10_000_shapes_leak_nothing(library):
    (host, device), (host_at_end, device_at_end) = (
        map(int, line.split()) for line in output(start(MANY_SHAPES, library)).splitlines()
    )
    assert host_at_end - host < 8 << 20
    assert device_at_end - device < 1 << 20

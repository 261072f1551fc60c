"""Exhausted memory, and long runs."""

import sys

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA, on
from conformance.support.processes import output, start
from conformance.support.products import assert_equal
from conformance.support.streams import SCRATCH


@on(NUMPY, CUPY, TORCH_CUDA)
def test_a_call_works_after_the_result_did_not_fit(library):
    side = 1 << (19 if library.on_gpu else 28)
    a, b = (library.module.broadcast_to(library.full((1, 1), 1), x) for x in [(side, 8), (8, side)])
    with pytest.raises(library.module.OutOfMemoryError if library is TORCH_CUDA else MemoryError):
        cutlass.matmul(a, b)
    assert_equal(library, cutlass.matmul(a[:64], b[:, :64]), np.full((64, 64), 8))


@on(CUPY)
def test_a_plan_works_after_its_scratch_did_not_fit(library):
    m, n, k = SCRATCH["long-k"]
    a, b = library.full((m, k), 1, "float16"), library.full((k, n), 1, "float16")
    out = library.full((m, n), -7)
    plan, pool = cutlass.MatmulPlan(a, b, out=out), library.module.cuda.MemoryPool()
    pool.set_limit(1024)
    with library.module.cuda.using_allocator(pool.malloc), pytest.raises(MemoryError):
        plan(a, b, out=out)
    assert_equal(library, out, np.full((m, n), -7))
    assert_equal(library, plan(a, b, out=out), np.full((m, n), k))


MANY_SHAPES = """
    import gc, importlib, itertools, mmap, pathlib, sys
    import numpy as np
    import cutlass_py as cutlass
    from cutlass_py.linalg import _calls

    _calls.MAX_CACHED_CALLS = 64  # A cache that is still filling would pass for a leak.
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
            gc.collect()
            if library is np:
                # The peak that getrusage gives starts at the parent's, which would hide any growth.
                held = int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
            else:
                held = library.get_default_memory_pool().total_bytes()
            print(sys.getallocatedblocks(), held)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@on(NUMPY, CUPY)
def test_100_000_calls_over_10_000_shapes_leak_nothing(library):
    (objects, held), (objects_at_end, held_at_end) = (
        map(int, line.split()) for line in output(start(MANY_SHAPES, library)).splitlines()
    )
    assert objects_at_end - objects < 40_000  # There are 50,000 calls between the readings.
    assert held_at_end - held < (1 if library.on_gpu else 4) << 20

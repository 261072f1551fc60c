"""What a call costs on a GPU besides its kernel: host time, compiles and memory."""

import json
import os
import subprocess
import sys

import pytest

import cutlass_py as cutlass

from .problems import Row
from .timing import sample_on_host


@pytest.fixture
def cold(request, gpu, tmp_path):
    def cold(*arguments):
        process = subprocess.run(
            [sys.executable, "-m", "conformance.benchmarks.cold", *arguments],
            cwd=request.config.rootpath,
            # NVRTC also has a cache, in the driver.
            env=os.environ | {"CUTLASS_PY_CACHE_DIR": str(tmp_path), "CUDA_CACHE_DISABLE": "1"},
            stdout=subprocess.PIPE,
            check=True,
        )
        return json.loads(process.stdout)

    return cold


@pytest.mark.parametrize(("entry", "target"), [("matmul", 1.0), ("plan", 0.6)], ids=["matmul", "plan"])
def test_host_time(gpu, compare, result, entry, target):
    from .contenders import check, make_inputs

    # Every call has new pointers, and a round is too short to fill the driver's queue.
    row = Row("host", entry, 4, 256, 256, 256)
    sets = [make_inputs(row) for _ in range(128)]
    plan = cutlass.MatmulPlan(sets[0].a, sets[0].b, out=sets[0].out)
    planned = {"ours": lambda x: plan(x.a, x.b, out=x.out), "bmm": lambda x: gpu.bmm(x.a, x.b, out=x.out)}
    direct = {"ours": lambda x: cutlass.matmul(x.a, x.b), "bmm": lambda x: gpu.bmm(x.a, x.b)}
    check(row, planned, sets[-1])
    compare(sample_on_host(planned if entry == "plan" else direct, sets, 21, gpu.cuda.synchronize))
    result.update(
        name=f"host time of {entry}", value=1 / result["ratio"], unit="of torch.bmm's", at_most=target
    )


def first_calls(gpu, contenders, rows):
    """Microseconds until each contender's first call on each of `rows` returns, with every kernel loaded."""
    from .contenders import check, make_inputs, ours

    for m in 3, 5000:  # A second kernel brings all the others.
        row = rows[0]._replace(m=m)
        check(row, {"ours": ours(row), "mm": contenders["mm"]}, make_inputs(row))
    # cuBLAS loads a kernel at its first use. The next M mostly takes the same one, but is another problem.
    for row in rows:
        contenders["mm"](make_inputs(row._replace(m=row.m + 1)))
    samples = {name: [] for name in contenders}
    for i, row in enumerate(rows):
        # Whichever goes first warms the driver's code for the other.
        in_turn = dict([*contenders.items()][:: (-1) ** i])
        for name, times in sample_on_host(in_turn, [make_inputs(row)], 1, gpu.cuda.synchronize).items():
            samples[name] += times
    return samples


@pytest.fixture
def products(gpu):
    return {
        "ours": lambda x: cutlass.matmul(x.a, x.b, out=x.out),
        "mm": lambda x: gpu.mm(x.a, x.b, out=x.out),
    }


def test_new_rows(gpu, products, compare, result):
    rows = [Row("host", "layer", 1, m, 3072, 2048) for m in range(7, 2000, 33)]
    compare(first_calls(gpu, products, rows))
    result.update(name="first call on a layer at a new M", unit="of torch.mm's host time", at_most=1.0)
    result["value"] = 1 / result["ratio"]


def test_live_shapes(gpu, products, compare, result):
    from .contenders import make_inputs

    # The layer is small, so that the GPU keeps up with the host.
    whole = make_inputs(Row("host", "layer", 1, 5000, 512, 512))
    sets = [whole._replace(a=whole.a[:m], out=whole.out[:m]) for m in range(1, 5001)]
    sample_on_host(products, sets, 1, gpu.cuda.synchronize)
    compare(sample_on_host(products, sets, 5, gpu.cuda.synchronize))
    result.update(name="repeated call among 5,000 shapes", unit="of torch.mm's host time", at_most=1.0)
    result["value"] = 1 / result["ratio"]


def test_new_layers(gpu, products, compare, result):
    rows = [Row("host", "layer", 1, 11 + 29 * i, 1024 + 192 * i, 4096 - 64 * i) for i in range(41)]
    compare(first_calls(gpu, products, rows))
    result.update(
        name="first call on a layer of new sizes", value=result["ours_us"] / 1e3, unit="ms", at_most=3
    )


def test_new_shapes(gpu, products, compare, result):
    from .contenders import make_inputs

    # K is no multiple of 64, so none is a layer.
    rows = [Row("host", "shape", 1, 40 + 97 * i, 3000 - 56 * i, 200 + 64 * i) for i in range(41)]
    for x in map(make_inputs, rows):
        cutlass.MatmulPlan(x.a, x.b, out=x.out)(
            x.a, x.b, out=x.out
        )  # It loads the kernels, and keeps its call.
    compare(first_calls(gpu, products, rows))
    result.update(name="first call at other new sizes", value=result["ours_us"] / 1e3, unit="ms", at_most=3)


def test_first_call(cold, result):
    result.update(name="first call with an empty cache", unit="s", at_most=1.5)
    result.update(cold("first_call"))


def test_compiles(request, cold, result):
    result.update(name="longest compile of the seeded problems", unit="s", at_most=1.5)
    result.update(cold("compiles", str(request.config.getoption("problem_seed"))))


def test_allocation(gpu, result):
    cupy = pytest.importorskip("cupy")
    result.update(name="allocated besides the output", unit="bytes", at_most=0)
    a, b = gpu.randn((2, 16, 1024, 1024), dtype=gpu.bfloat16, device="cuda")
    cutlass.matmul(a, b)

    def allocated():
        return gpu.cuda.memory_stats()["requested_bytes.all.allocated"] + pool.total_bytes()

    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        before = allocated()
        d = cutlass.matmul(a, b)
        result["value"] = allocated() - before - d.nbytes

"""CUDA graphs. A temporary that is made during a capture belongs to the graph, whoever began the capture."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.fake_driver import GRAPH_ADDRESS, FakeDriver
from conformance.support.libraries import CUPY, TORCH_CUDA, on_gpu_libraries
from conformance.support.products import assert_equal
from conformance.support.streams import SCRATCH, new_stream
from cutlass_py.backends.arrays import libraries
from cutlass_py.backends.cuda.runtime import scratch


@pytest.mark.parametrize(
    ("library", "is_capturing", "pool", "is_the_graphs"),
    [
        ("cupy", False, None, False),
        ("cupy", True, None, True),
        ("torch", False, (0, 0), False),
        ("torch", True, (0, 0), True),
        ("torch", True, (0, 1), False),
    ],
)
def test_who_allocates(monkeypatch, library, is_capturing, pool, is_the_graphs):
    driver = FakeDriver(monkeypatch, is_capturing)
    segments = [
        {"address": 0, "total_size": 4096, "segment_pool_id": (7, 0)},
        {"address": 4096, "total_size": 4096, "segment_pool_id": pool},
    ]
    cuda = SimpleNamespace(memory_snapshot=lambda: segments)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(libraries, "empty", lambda *_: (object(), 4096))

    with scratch.borrowed(100, library, 0, 5) as address:
        assert address == (GRAPH_ADDRESS if is_the_graphs else 4096)
        assert not driver.arguments("cuMemFreeAsync")
    assert driver.arguments("cuMemFreeAsync") == [(GRAPH_ADDRESS, 5)] * is_the_graphs


@on_gpu_libraries
@pytest.mark.parametrize("capturer", ["cupy", "torch"])
@pytest.mark.parametrize("temporary", ["overlap", "ragged", "long-k"])
def test_a_replay_leaves_later_arrays_alone(library, capturer, temporary):
    cupy, cuda = CUPY.module, TORCH_CUDA.module.cuda
    m, n, k = SCRATCH.get(temporary, (256, 256, 256))
    dtype = "float32" if temporary == "overlap" else "float16"
    a, b = (library.array(np.ones(shape), dtype) for shape in [(m, k), (k, n)])
    out = a if temporary == "overlap" else library.array(np.zeros((m, n)), "float32")
    ours = cupy.cuda.Stream(non_blocking=True)
    theirs = cuda.ExternalStream(ours.ptr)
    where = {"dtype": library.dtype("uint8")} | ({} if library is CUPY else {"device": "cuda"})
    cuda.synchronize()

    with ours, cuda.stream(theirs):
        cutlass.matmul(a, b, out=out)
        if capturer == "cupy":
            ours.begin_capture()
            cutlass.matmul(a, b, out=out)
            replay = ours.end_capture().launch
        else:
            graph = cuda.CUDAGraph()
            with cuda.graph(graph, stream=theirs):
                cutlass.matmul(a, b, out=out)
            replay = graph.replay
        bystanders = [library.module.full((2**bits,), 7, **where) for bits in [*range(12, 24)] * 4]
        a[...] = 2
        replay()
        cuda.synchronize()
    assert_equal(library, out, np.full((m, n), 2 * k))
    assert all((library.download(x) == 7).all() for x in bystanders)


@on_gpu_libraries
@pytest.mark.parametrize("route", SCRATCH)
def test_graph_replays_on_new_values(library, route):
    m, n, k = SCRATCH[route]
    a, b = (library.array(np.ones(shape), "float16") for shape in [(m, k), (k, n)])
    out = cutlass.matmul(a, b, out_dtype=np.float32)
    stream, current = new_stream(library)
    torch = TORCH_CUDA.module
    torch.cuda.synchronize()

    with current:
        if library is CUPY:
            stream.begin_capture()
            cutlass.matmul(a, b, out=out)
            replay = stream.end_capture().launch
        else:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=stream):
                cutlass.matmul(a, b, out=out)
            replay = graph.replay
        # Neither a later call nor a later allocation may take what the graph uses.
        other = cutlass.matmul(library.array(np.zeros((m, k)), "float16"), b, out_dtype=np.float32)
        bystanders = [library.array(np.full(2**bits, 7), "uint8") for bits in range(14, 24)]
        for scale in (2, 3):
            a[...] = scale
            out[...] = 0
            replay()
            stream.synchronize()
            assert_equal(library, out, np.full((m, n), scale * k))
        assert_equal(library, other, np.zeros((m, n)))
        assert all((library.download(each) == 7).all() for each in bystanders)

"""Stream 0 is the legacy default stream, even if CUDA's bindings are told to give each thread its own."""

import inspect
import re

import pytest

from conformance.support.fake_driver import FakeDriver
from conformance.support.processes import ROOT, output, start
from cutlass_py.backends.cuda.runtime import driver

# These are called only under capture, which stream 0 does not allow.
IN_GRAPHS = {"cuMemAllocAsync", "cuMemFreeAsync"}


def test_the_bindings_are_never_given_stream_0(monkeypatch):
    bindings, fake = pytest.importorskip("cuda.bindings.driver"), FakeDriver(monkeypatch)
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "cutlass_py").rglob("*.py"))
    names = set(re.findall(r'call\(\s*"(cu[A-Z]\w+)"', sources)) - IN_GRAPHS
    assert "cuStreamSynchronize" in names
    for name in names:
        parameters = list(inspect.signature(getattr(bindings, name)).parameters)
        for given, passed in [(0, 1), (2, 2), (4096, 4096)] * ("hStream" in parameters):
            event = driver.call("cuEventCreate", 0)
            driver.call(name, *(given if x == "hStream" else event for x in parameters))
            assert fake.calls[-1][1:] == tuple(passed if x == "hStream" else event for x in parameters)


LENT_CALL = """
    import cupy, torch
    import cutlass_py as cutlass
    from conformance.support.libraries import Lent

    a = cupy.ones((64, 64), "float32")
    cutlass.matmul(Lent(a), a)
    torch.cuda._sleep(500_000_000)
    cutlass.matmul(Lent(a), a)
    print(torch.cuda.default_stream().query())
"""


@pytest.mark.gpu
def test_a_dlpack_call_returns_after_its_kernel():
    assert output(start(LENT_CALL, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1")) == "True"

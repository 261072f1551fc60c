"""A stand-in for ``cuda.bindings.driver``, to test what is asked of it without a GPU."""

import itertools
from types import SimpleNamespace

from cutlass_py.backends.cuda.runtime import driver

GRAPH_ADDRESS = 1 << 40
_captures = itertools.count(1)


class FakeDriver:
    """Every call succeeds, and is listed in `calls`. An event is done once its stream is not `busy`."""

    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_RELAXED=2)

    def __init__(self, monkeypatch, is_capturing=False):
        self.calls, self.busy = [], set()
        self._capture = next(_captures) if is_capturing else 0
        monkeypatch.setattr(driver, "api", lambda: self)
        monkeypatch.setattr(driver, "context", lambda device: 1)

    def arguments(self, name):
        return [call[1:] for call in self.calls if call[0] == name]

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append((name, *arguments))
            match name:
                case "cuStreamIsCapturing":
                    return 0, bool(self._capture)
                case "cuStreamGetCaptureInfo":
                    return 0, bool(self._capture), self._capture, None, [], 0
                case "cuMemAllocAsync":
                    return 0, GRAPH_ADDRESS
                case "cuEventCreate":
                    return 0, SimpleNamespace()
                case "cuEventRecord":
                    arguments[0].stream = arguments[1]
                case "cuEventQuery":
                    return (600 * (arguments[0].stream in self.busy),)
            return (0,)

        return call

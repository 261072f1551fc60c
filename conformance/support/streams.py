"""Streams of either GPU library, and sizes whose routes take scratch memory from their pools."""

from .libraries import CUPY, TORCH_CUDA

SCRATCH = {  # Each takes another route: no scratch, packed operands, and partial sums.
    "aligned": (264, 136, 64),
    "ragged": (261, 135, 67),
    "long-k": (72, 136, 16_392),
}


def new_stream(library):
    """A stream that does not wait for the default one, and a context that makes it current."""
    if library is CUPY:
        stream = CUPY.module.cuda.Stream(non_blocking=True)
        return stream, stream
    stream = library.module.cuda.Stream()
    return stream, library.module.cuda.stream(stream)


def handle(stream):
    return stream.ptr if hasattr(stream, "ptr") else stream.cuda_stream


def keep_busy(stream, cycles):
    """Queue a kernel that spins for `cycles`, so that later work on `stream` has to wait."""
    cuda = TORCH_CUDA.module.cuda
    with cuda.stream(cuda.ExternalStream(handle(stream))):
        cuda._sleep(cycles)


def synchronize():
    CUPY.module.cuda.Device().synchronize()

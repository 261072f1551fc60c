"""Streams of either GPU library, and sizes whose routes take scratch memory from their pools."""

from .libraries import CUPY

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

"""The instructions of the spec, and fragments to run them on."""

import ml_dtypes
import numpy as np

from conformance.harness import load
from cutlass_py import Array, Pointer, arch
from cutlass_py.arch._gpu import BYTE_FOR
from cutlass_py.layout import ColumnMajor, RowMajor

from .spelling import to_cpp

MMAS = {name: each.sample() for name, each in load().entities.items() if name.startswith("arch::Mma<")}
TENSOR_CORES = {name: kind for name, kind in MMAS.items() if kind.Shape.kM >= 8}
ON_GPU = {name: kind for name, kind in MMAS.items() if name != "arch::Mma<1x1x1>"}
LOADS = {
    f"ldsm<{layout}, {count}>": (layout, count) for layout in (RowMajor, ColumnMajor) for count in (1, 2, 4)
}


def whole_numbers(element, shape, random, limit=8):
    """Integers over their type's whole range, and for other types small ones, whose sums are exact."""
    if element.bits == 1:
        return random.integers(0, 2, shape).astype(bool)
    if element.is_integer:
        limits = ml_dtypes.iinfo(element.dtype)
        return random.integers(limits.min, limits.max, shape, endpoint=True).astype(element.dtype)
    real, imag = random.integers(-limit, limit, (2, *shape), endpoint=True)
    return (real + 1j * imag if element.kind == "complex" else real).astype(element.dtype)


def near_overflow(shape, random):
    """Accumulators of which many are so close to a limit of int32 that a small sum passes it."""
    room = random.integers(0, 2 ** random.integers(1, 31, shape))
    return np.where(random.integers(0, 2, shape), 2**31 - 1 - room, room - 2**31).astype(np.int32)


def call_of(kind, limit):
    """The probe's statement that runs one thread's instruction or product on factors up to `limit`."""
    namespace = "arch" if isinstance(kind, arch.Mma) else "gemm::thread"
    shape = kind.Shape
    sizes = (kind.ElementA, shape.kMK), (kind.ElementB, shape.kKN), (kind.ElementC, shape.kMN)
    fragments = ", ".join(to_cpp(Array(*each)) for each in sizes)
    return f"multiplied<{namespace}::{spelt(kind)}, {fragments}>({limit})"


def spelt(kind):
    return to_cpp(kind).replace("<class 'bool'>", "bool").replace("None", "void")


def assert_multiplies_as(kind, emitted):
    """`kind` gives the d that `multiplied` emitted: for all threads at once, in place, and for one."""

    def fragments(label, element):
        values = emitted[label].astype(float)
        return (
            (values.view(complex) if element.kind == "complex" else values)
            .astype(element.dtype)
            .reshape(16, -1)
        )

    a, b, c, expected = map(fragments, "abcd", (kind.ElementA, kind.ElementB, kind.ElementC, kind.ElementC))
    d, one = np.zeros_like(c), kind.FragmentC()
    kind()(d, a, b, c)
    kind()(one, a[3], b[3], c[3])
    kind()(c, a, b, c)
    for ours, theirs in ((d, expected), (c, expected), (one, expected[3])):
        np.testing.assert_array_equal(ours, theirs)


def observed(name, library):
    """Seeded, exact inputs for two warps, and what the instruction `name` makes of them in `library`."""
    random = np.random.default_rng(list(name.encode()))
    if name in LOADS:
        layout, count = LOADS[name]
        tile, rows = np.arange(1024, dtype=np.int16), 8 * random.permutation(128)[:64]
        d = library.array(np.zeros((64, count), np.uint32))
        arch.ldsm(layout, d, Pointer(library.array(tile)) + rows)
        return [rows], library.download(d).view(np.int16)

    kind = MMAS[name]
    fragments = kind.FragmentA, kind.FragmentB, kind.FragmentC
    inputs = [whole_numbers(each.Element, (64, each.kElements), random) for each in fragments]
    if kind.ElementC.is_integer:
        inputs[2] = near_overflow(inputs[2].shape, random)
    held = [(BYTE_FOR if library.on_gpu else {}).get(each.Element, each.Element) for each in fragments]
    a, b, c = (library.array(values, element.dtype) for values, element in zip(inputs, held, strict=True))
    d = library.array(np.zeros_like(inputs[2]))
    kind()(d, a, b, c)
    return inputs, library.download(d)

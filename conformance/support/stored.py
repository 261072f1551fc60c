"""Matrices of any element type and layout, laid out by NumPy alone, between guard bands."""

from types import SimpleNamespace

import numpy as np

from cutlass_py import Pointer, uint8_t
from cutlass_py.layout import ColumnMajor, RowMajor

GUARD = 1024  # Elements, and so a multiple of every alignment.


def small_integers(element, shape, seed):
    """Values that `element` holds, and whose products and sums no accumulator rounds."""
    random = np.random.default_rng([seed, *shape])
    if element.kind == "complex":
        return random.integers(-2, 3, shape) + 1j * random.integers(-2, 3, shape)
    if element.bits < 8:
        return random.integers(0, 1 << element.bits, shape) - (8 if element.kind == "int" else 0)
    return random.integers(0 if element.kind == "uint" else -2, 3, shape)


class Stored:
    """A batch of `values`, padded by `padding` elements after each line. All other bits are set."""

    def __init__(self, library, element, layout, values, padding=0):
        self.library, self.element = library, element
        count, *extents = values.shape
        is_by_rows = layout is RowMajor or (layout is not ColumnMajor and repr(layout).startswith("Row"))
        (lines, length), group = extents[:: 1 if is_by_rows else -1], getattr(layout, "kInterleave", 1)
        groups = -(-lines // group)
        self.ld = length * group + padding
        self.stride = groups * self.ld + padding

        cells = np.arange(count * self.stride).reshape(count, self.stride)[:, : groups * self.ld]
        cells = cells.reshape(count, groups, self.ld)[..., : length * group]
        cells = cells.reshape(count, groups, length, group).swapaxes(2, 3)
        cells = cells.reshape(count, groups * group, length)[:, :lines]
        self._cells = GUARD + (cells if is_by_rows else cells.mT)

        total = -(-(count * self.stride + 2 * GUARD) // 8) * 8
        self._before = self._split(np.full(total * element.bits // 8, 0xFF, np.uint8))
        self._before[self._cells] = self._encode(values)
        raw = self._before if element.bits >= 8 else np.packbits(self._before, bitorder="little")
        self._buffer = library.upload(raw.ravel())
        storage = element if element.bits >= 8 else uint8_t
        whole = library.view(self._buffer, storage.dtype, (raw.size // storage.size,), (1,), 0)
        self.pointer = Pointer(whole, GUARD, element=element)

    @property
    def ref(self):
        return self.pointer, self.ld

    def read(self):
        """The values now. Fails if anything around them has changed."""
        now = self._split(self.library.download(self._buffer))
        cells = np.ascontiguousarray(now[self._cells])
        now[self._cells] = self._before[self._cells]
        assert np.array_equal(now, self._before), "memory outside the matrices was written"
        if self.element.bits >= 8:
            values = cells.view(self.element.dtype)[..., 0]
            return values.astype(complex if self.element.kind == "complex" else float)
        weights = 1 << np.arange(self.element.bits)
        weights[-1] *= -1 if self.element.kind == "int" else 1
        return cells @ weights

    def is_untouched(self):
        return np.array_equal(self._split(self.library.download(self._buffer)), self._before)

    def _split(self, raw):
        """A row for each element: its bytes, or if it has less than one, its bits."""
        if self.element.bits >= 8:
            return raw.reshape(-1, self.element.size)
        return np.unpackbits(raw, bitorder="little").reshape(-1, self.element.bits)

    def _encode(self, values):
        if self.element.bits >= 8:
            return values.astype(self.element.dtype, order="C")[..., None].view(np.uint8)
        return values[..., None] >> np.arange(self.element.bits) & 1


class Operands:
    """A, B, C and D, given the element, layout and alignment of the first three."""

    def __init__(self, library, kinds, size, count=1, seed=0, padding=1):
        m, n, k = size
        shapes = (count, m, k), (count, k, n), (count, m, n), (count, m, n)
        kinds = [*kinds, kinds[2]]
        self.values = [small_integers(kinds[i][0], shapes[i], 4 * seed + i) for i in range(4)]
        self.stored = [
            Stored(library, element, layout, self.values[i], padding * (i + 1) * alignment)
            for i, (element, layout, alignment) in enumerate(kinds)
        ]
        self.a, self.b, self.c, _ = (x.astype(np.result_type(x, float)) for x in self.values)
        self.d = self.stored[3]

    @classmethod
    def of(cls, Gemm, library, size, **options):
        kinds = [[getattr(Gemm, stem + x) for stem in ("Element", "Layout", "kAlignment")] for x in "ABC"]
        return cls(library, kinds, size, **options)

    @property
    def refs(self):
        return [each.ref for each in self.stored]

    def check(self, expected=None):
        """By default, for alpha 2 and beta -1."""
        expected = 2 * (self.a @ self.b) - self.c if expected is None else expected
        np.testing.assert_array_equal(self.d.read(), expected)


def workspace(library, size):
    return library.upload(np.full(size, 0xFF, np.uint8))


def phantom(element, number, byte_offset=0):
    """A pointer into the middle of a 1 TB array that has an address but no memory. It must never be read."""
    interface = {
        "version": 3,
        "data": (((number + 1) << 41) + byte_offset, False),
        "shape": ((1 << 40) // element.size,),
        "typestr": element.dtype.str,
    }
    array = np.asarray(SimpleNamespace(__array_interface__=interface))
    return Pointer(array, len(array) // 2)

"""Takes our tile iterators and NVIDIA's through the same steps, and compares what each step shows."""

import zlib
from typing import NamedTuple

import numpy as np
import pytest

from conformance.harness import load
from conformance.harness.host import Probe
from cutlass_py import Pointer

from .printed_types import from_printed

HEADER = "tile_iterators"
_BYTES = 2**16


class Walk(NamedTuple):
    """An iterator's type in C++; its leading dimension and other integer arguments; and its steps."""

    spelling: str
    start: tuple[int, ...]
    steps: str

    @property
    def call(self):
        return f'walk<{self.spelling}>({{{", ".join(map(str, self.start))}}}, steps("{self.steps}"))'

    @property
    def calls(self):
        """Each step's method and integers."""
        return [(method, [*map(int, given)]) for method, *given in map(str.split, self.steps.split(","))]


def ordered(form, contiguous, strided):
    """A pair in the order of the coordinates of the specialization `form`."""
    return (strided, contiguous) if form.startswith("RowMajor") else (contiguous, strided)


def pair(form, contiguous, strided):
    """The same, as the arguments of a step."""
    return "{} {}".format(*ordered(form, contiguous, strided))


def spelling(template, form, layout, element, tile, axis, thread_map, *rest):
    """An iterator over `tile`, (contiguous, strided), that advances along its component `axis`."""
    shape = "MatrixShape" if "Major" in form else "PitchLinearShape"
    rank = ordered(form, 0, 1)[axis]
    arguments = "{}<{}, {}>".format(shape, *ordered(form, *tile)), element, layout, rank, thread_map, *rest
    return f"{template}<{', '.join(map(str, arguments))}>"


def walks_test(name, walks):
    """A test that each entity's `walks` show what NVIDIA's do. It claims the members that they call."""
    probe = Probe(name, [walk.call for each in walks.values() for walk in each], header=HEADER)
    cases = [
        pytest.param(
            each, marks=pytest.mark.spec(*_called(key, each), oracle="headers"), id=key.split("::")[-1]
        )
        for key, each in walks.items()
    ]

    @pytest.mark.parametrize("walks", cases)
    def test(walks):
        for walk in walks:
            theirs = probe[walk.call]
            block = _Block(from_printed(theirs["type"][0]), *walk.start)
            for number, (method, given) in enumerate(walk.calls):
                shown, wanted = block.take(method, given, number), theirs.get(str(number))
                assert np.array_equal(shown, wanted), f"step {number}, {method}{given}, of {walk}"

    return test


def _called(key, walks):
    entity = load().entity(key)
    calls = {(method, bool(given)) for walk in walks for method, given in walk.calls}
    for member in entity.members:
        if member.reason or member.declaration.parameters is None:
            continue
        names = [each.name for each in member.declaration.parameters]
        takes_integers = bool(set(names) - {"frag", "mask"})
        if (member.kind == "constructor" and names) or (member.python_name, takes_integers) in calls:
            yield member.id
    if any(member.name == "Params" for member in entity.members):
        yield from (f"{entity.id}::Params::Params(layout)", f"{entity.id}::Params")


def _scrambled(count, seed):
    mixed = np.arange(seed * 65537, seed * 65537 + count, dtype=np.uint32) * np.uint32(2654435761)
    return ((mixed ^ mixed >> 15) * np.uint32(2246822519) >> 24).astype(np.uint8)


class _Block:
    """Our iterator for all threads, on the memory that the probe has."""

    def __init__(self, kind, ldm, *rest):
        self.kind, self.bits, self.memory = kind, kind.Element.bits, _scrambled(_BYTES, 0)
        self.ids = np.arange(kind.ThreadMap.kThreads)
        array = self.memory.view(kind.Element.dtype) if self.bits >= 8 else self.memory
        self.tensor = Pointer(array, 4 * _BYTES // self.bits, element=kind.Element)
        if hasattr(kind, "Params"):
            offset = [rest[2:]] if rest[2:] else []
            self.iterator = kind(kind.Params(kind.Layout(ldm)), self.tensor, rest[:2], self.ids, *offset)
        else:
            self.iterator = kind(kind.TensorRef(self.tensor, kind.Layout(ldm)), self.ids, *rest)

    def take(self, method, given, number):
        """What step `number` shows, if anything."""
        call, arguments = getattr(self.iterator, method), [tuple(given)] if len(given) == 2 else given
        if method.startswith(("load", "store")):
            frag = self._fragments(number + 1)
            call(frag, *arguments)
            return [zlib.crc32(self._packed(frag) if method.startswith("load") else self.memory)]
        if method in ("get_mask", "set_mask"):
            mask = np.array([_scrambled(4 * self.kind.Mask.kElements, each) for each in self.ids]).view("u4")
            call(mask)
            return mask.ravel() if method == "get_mask" else None
        result = call(*arguments)
        if method == "get":
            return (result.offset - self.tensor.offset) * self.bits // 8
        assert method == "valid" or result is (self.iterator if method.endswith("crement") else None)
        return result if method == "valid" else None

    def _fragments(self, seed):
        raw = _scrambled(len(self.ids) * self.kind.Fragment.kElements * self.bits // 8, seed)
        if self.bits == 4:
            raw = np.stack([raw & 15, raw >> 4], axis=-1)
            return raw.reshape(len(self.ids), -1).astype(self.kind.Element.dtype)
        return raw.view(self.kind.Element.dtype).reshape(len(self.ids), -1)

    def _packed(self, frag):
        if self.bits == 4:
            return (frag.astype(np.uint8).reshape(-1, 2) @ np.uint8([1, 16])).tobytes()
        return frag.tobytes()

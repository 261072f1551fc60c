"""What the tests of the warp and threadblock epilogues share. The stand-ins are those of their probes."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pytest

from cutlass_py import Array, arch, gemm
from cutlass_py.epilogue.threadblock import EpilogueBase
from cutlass_py.layout import ColumnMajor, RowMajor

from .printed_types import from_printed


class Instruction(NamedTuple):
    Shape: Any
    ElementC: Any
    FragmentC: Any


class TensorWarp(NamedTuple):
    """What an epilogue asks of a warp's product on tensor cores."""

    Shape: Any
    instruction: Any = None
    ElementC: Any = None
    LayoutC: Any = RowMajor

    @property
    def Policy(self):
        return SimpleNamespace(Operator=self.instruction)


class SimtWarp(NamedTuple):
    """What an epilogue asks of a SIMT warp's product."""

    Shape: Any
    ThreadMma: Any
    Policy: Any
    LayoutC: Any = RowMajor

    @property
    def ElementC(self):
        return self.ThreadMma.ElementC


TEMPLATES = {
    "probe::Matrix": arch.WmmaAccumulator,
    "probe::Instruction": Instruction,
    "probe::TensorWarp": TensorWarp,
    "probe::SimtWarp": SimtWarp,
    # Since 2.1 it takes the warp's shape, and not its product.
    "epilogue::threadblock::EpilogueBase": lambda block, warp, *rest: EpilogueBase(
        block, TensorWarp(warp), *rest[:4]
    ),
}


def type_of(emitted):
    """Our type for the one that a probe's call names."""
    return from_printed(str(emitted[""][0]), TEMPLATES)


def numbered(kind, *leading, first=0):
    """Fragments of the type `kind`, numbered as the probes' ``number`` does."""
    one = kind()
    count = one.size * int(np.prod(leading))
    return ((first + np.arange(count)) % 2039).astype(one.dtype).reshape(*leading, *one.shape)


def flat(values):
    """`values` as a probe emits them: in a row, with a complex number as two."""
    values = np.ravel(values)
    return values.view(values.real.dtype) if values.dtype.kind == "c" else values.astype(np.float64)


def ids_of(epilogue):
    """The thread, warp and lane ids of the whole block."""
    threads = np.arange(32 * epilogue.WarpCount.kCount)
    return threads, threads // 32, threads % 32


def thread_mma(element):
    return gemm.thread.Mma(
        gemm.GemmShape(4, 4, 1), element, ColumnMajor, element, RowMajor, element, RowMajor
    )


def mma_warp(shape, element, rows=8, layout=RowMajor):
    """A warp of ``mma.sync`` instructions that are `rows` high."""
    instruction = Instruction(gemm.GemmShape(rows, 8, 8), element, Array(element, rows // 4))
    return TensorWarp(gemm.GemmShape(*shape), instruction, element, layout)


def each_call(calls, members, *, oracle="headers", deviation=None):
    """Run a test on each of `calls`, which are listed by entity. ``{}`` in `members` is the constructor."""

    def claim(entity):
        constructor = entity.rpartition("::")[2].partition("<")[0]
        id = deviation
        if isinstance(deviation, dict):
            id = next((id for word, id in deviation.items() if word in entity), None)
        return pytest.mark.spec(entity, members=members.format(constructor), oracle=oracle, deviation=id)

    cases = [
        pytest.param(call, marks=claim(entity), id=f"{entity.rpartition('::')[2]}-{number}")
        for entity, its_calls in calls.items()
        for number, call in enumerate(its_calls)
    ]
    return pytest.mark.parametrize("call", cases)


def calling(function, kinds, arguments=""):
    """The calls of a probe's `function` with each of `kinds`, which are listed by entity."""
    return {entity: [f"{function}<{kind}>({arguments})" for kind in each] for entity, each in kinds.items()}


def all_of(*listings):
    return [call for calls in listings for each in calls.values() for call in each]


def loaded(iterator, *leading, **keywords):
    """What `iterator` loads into fragments of -1."""
    iterator.load(frag := np.full_like(numbered(iterator.Fragment, *leading), -1), **keywords)
    return frag

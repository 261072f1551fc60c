"""The pass that turns encoded operands into plain ones of whole bytes, and back."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from ctypes import c_bool, c_int32, c_int64
from dataclasses import dataclass, replace

from ...expression import ACCUMULATOR, Epilogue
from ...problem import Operand, Problem
from ..common.arguments import Argument, argument
from ..common.family import whole_bytes
from ..common.gpu import Gpu
from ..common.kernel import Kernel
from ..common.rules import require
from .passes import Copy, pass_kernel

_TILE, _THREADS = (32, 32), 256


class Encoding(Argument):
    _fields_ = (
        ("imaginary", c_int64),
        *((name, c_int32) for name in ("group_rows", "group_columns", "bits", "rows", "columns")),
        *((name, c_bool) for name in ("planar", "conjugate", "reordered")),
    )


@dataclass
class Recode(Copy):
    """``kernels/passes/recode.cu``: the epilogue of A, where any operand may be encoded."""

    spreads_bits: bool = False
    """Whether each bit of A becomes two elements: itself and its complement."""

    @classmethod
    def unpacking(
        cls,
        factor: Operand,
        target: Operand,
        batch: tuple[int, int],
        sizes: tuple[int, int],
        buffers: Mapping[str, str],
        spreads_bits: bool,
    ) -> Recode:
        types = whole_bytes(factor.element), Epilogue(ACCUMULATOR, target.element)
        return cls(Problem(*sizes, 1, batch, factor, factor, target, (), *types), buffers, spreads_bits)

    def kernel(self, gpu: Gpu) -> Kernel:
        problem = self.problem
        require(
            not any(operand.encoding.listing for _, operand, _ in problem.operands()),
            "the pass that unpacks a sub-byte, interleaved, planar or indexed matrix takes no pointer arrays",
        )
        a, d, *sources = (
            x._replace(element=whole_bytes(x.element)) for x in (problem.a, problem.d, *problem.sources)
        )
        encodings = _encodings_type(len(sources))(
            a=_encoding(problem.a), d=_encoding(problem.d), sources=tuple(map(_encoding, problem.sources))
        )
        return pass_kernel(
            "recode",
            replace(problem, a=a, b=a, d=d, sources=tuple(sources)),
            gpu,
            _TILE,
            _THREADS,
            encodings,
            kGathers=any(a.encoding.indexed),
            kScatters=any(d.encoding.indexed),
            kSpreadBits=self.spreads_bits,
            # One factor's bit must meet the other's complement.
            kComplementFirst=self.spreads_bits and self.buffers["a"] == "b",
        )


@functools.cache
def _encodings_type(source_count: int) -> type[Argument]:
    # C++ has no empty arrays, so there is a spare entry.
    return argument("Encodings", {"a": Encoding, "d": Encoding, "sources": Encoding * (source_count + 1)})


def _encoding(operand: Operand) -> Encoding:
    (groups, conjugate, imaginary, _, indexed, reordered), bits = operand.encoding, operand.element.bits
    return Encoding(imaginary or 0, *groups, bits, *indexed, imaginary is not None, conjugate, reordered)

"""Tensor-core instructions of a user's own."""

import numpy as np

from cutlass_py import Array, float64, gemm
from cutlass_py.core.template import Object, TypeValue


class _Float64Mma(Object):
    def __call__(self, d, a, b, c):
        product = a.reshape(-1, 8, 4) @ b.reshape(-1, 8, 4).swapaxes(1, 2)
        d[...] = product.reshape(c.shape) + c


class Float64Mma(TypeValue):
    """Ampere's 8x8x4 instruction for doubles, which CUTLASS 2.0 lacks and its complex product needs."""

    _object, _arguments = _Float64Mma, ()
    Shape = gemm.GemmShape(8, 8, 4)
    ElementA = ElementB = ElementC = float64
    FragmentA = FragmentB = Array(float64, 1)
    FragmentC = Array(float64, 2)


class _Traced(Object):
    def __call__(self, d, a, b, c):
        x, y = (each[:, np.arange(c.shape[1]) % each.shape[1]].astype(float) for each in (a, b))
        d[...] = 3 * c + x * y


class Traced(TypeValue):
    """The types of `Instruction`, with a result that tells which parts it was given, and in which order."""

    _object = _Traced

    def __init__(self, Instruction):
        vars(self).update({name: getattr(Instruction, name) for name in dir(Instruction) if name[0] != "_"})
        self._arguments = (Instruction,)

"""A tensor-core instruction of a user's own."""

import numpy as np

from cutlass_py.core.template import Object, TypeValue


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

"""Each way to multiply two 8x8 arrays of float32, as a function ``f(a, b, out)`` that has already run."""

import cutlass_py as cutlass
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import RowMajor

ENTRIES = ["matmul", "epilogue", "plan", "Gemm"]


def warmed(entry, a, b):
    """Its calls on `a` and `b` are cached, so a test shows that a repeat still checks its own arrays."""
    plan = cutlass.MatmulPlan(a, b)

    def gemm(a, b, out=None):
        out = b.new_empty(8, 8) if out is None else out
        status = Gemm(*(cutlass.float32, RowMajor) * 3)()(((8, 8, 8), (a, 8), (b, 8), (), (out, 8)))
        assert status is cutlass.Status.kSuccess
        return out

    function = {
        "matmul": lambda a, b, out=None: cutlass.matmul(a, b, out=out),
        "epilogue": lambda a, b, out=None: cutlass.matmul(a, b, alpha=-1, epilogue=lambda x: -x, out=out),
        "plan": lambda a, b, out=None: plan(a, b, out=out),
        "Gemm": gemm,
    }[entry]
    function(a, b, b.new_empty(8, 8))
    function(a, b)
    return function

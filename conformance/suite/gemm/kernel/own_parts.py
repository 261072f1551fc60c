"""What the tests that take a kernel apart share."""

from conformance.support.kernels import run_kernel
from cutlass_py import gemm
from cutlass_py.layout import PitchLinearCoord, PitchLinearShape

from .operators import problem


def check(Operator, Mma, size=(40, 72, 104)):
    """Run the operator's kernel with the main loop `Mma`."""
    default, (operands, args) = Operator.GemmKernel, problem(Operator, size)
    run_kernel(args, gemm.kernel.Gemm(Mma, default.Epilogue, default.ThreadblockSwizzle, False))
    operands.check()


class AlongK:
    """A thread map for 32 x 8 in which neighbouring threads take neighbouring lines."""

    Shape, Iterations, Delta = PitchLinearShape(32, 8), PitchLinearShape(2, 1), PitchLinearShape(16, 1)
    kThreads, kElementsPerAccess = 64, 2

    @staticmethod
    def initial_offset(thread_id):
        return PitchLinearCoord(thread_id // 8 * 2, thread_id % 8)


def parts(Mma):
    iterators = Mma.IteratorA, Mma.SmemIteratorA, Mma.IteratorB, Mma.SmemIteratorB
    return Mma.Shape, *iterators, Mma.ElementC, Mma.LayoutC, Mma.Policy

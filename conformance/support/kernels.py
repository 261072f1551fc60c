"""Runs a device operator's `GemmKernel`, or a kernel like it, on the operator's arguments."""

import numpy as np

from cutlass_py import Kernel
from cutlass_py.layout import ColumnMajor


def kernel_params(kernel, args):
    """The ``Params`` of a `gemm.kernel.Gemm` for a device `Gemm`'s `args`."""
    operator = args._type._owner
    if operator.LayoutC is ColumnMajor:
        args = operator.to_underlying_arguments(args)
    size, slices = args.problem_size, args.split_k_slices
    tiles = kernel.ThreadblockSwizzle().get_tiled_shape(size, kernel.Shape.toCoord(), slices)
    refs = args.ref_A, args.ref_B, args.ref_C, args.ref_D
    return kernel.Params(size, tiles, *refs, args.epilogue, np.zeros(tiles.m() * tiles.n(), np.int32))


def run_kernel(args, kernel=None):
    kernel = kernel or args._type._owner.GemmKernel
    Kernel(kernel, kernel_params(kernel, args))

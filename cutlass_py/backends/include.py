"""Where the CUDA headers are."""

from .cuda.runtime.compiler import kernels_folder


def get_include() -> str:
    """The folder to pass to a CUDA compiler with ``-I``, for the headers under ``cutlass_py/``.

    They hold the CUDA structs behind `gemm.GemmEpilogue`, the tile traits and the WMMA iterator, in the
    namespace ``cutlass_py``. They need C++17, and no other header but the toolkit's ``mma.h``::

        import cutlass_py

        source = '#include "cutlass_py/gemm/gemm_epilogue.cuh"'  # And then your kernel.
        options = "-std=c++17", f"-I{cutlass_py.get_include()}"  # For cupy.RawKernel, NVRTC or nvcc.
    """
    return str(kernels_folder())

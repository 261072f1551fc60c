"""Where the CUDA headers are."""

from .cuda.runtime.compiler import kernels_folder


def get_include() -> str:
    """The folder to pass to a CUDA compiler with ``-I``, for the headers under ``cutlass_py/``.

    They hold the CUDA structs behind `gemm.GemmEpilogue`, the tile traits and the WMMA iterator, in the
    namespace ``cutlass_py``. They need C++17, and no other header but the toolkit's ``mma.h``::

        source = '#include "cutlass_py/gemm/gemm_epilogue.cuh" ...'
        kernel = cupy.RawKernel(source, "my_gemm", options=("-std=c++17", f"-I{cutlass_py.get_include()}"))
    """
    return str(kernels_folder())

"""CUTLASS's documented API in Python, on its own CUDA kernels, with a CPU back end."""

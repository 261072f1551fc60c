"""Compiles, caches, loads and launches kernels. Only this floor needs CUDA's libraries."""

"""The CUDA back end. Only `driver`, `compiler` and what uses them need CUDA's libraries."""

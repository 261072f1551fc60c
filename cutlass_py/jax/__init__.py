"""What `matmul` does under JAX's transformations. It has no public names, and is imported on demand."""

import jax

if jax.__version_info__ < (0, 10):
    raise ImportError(f"cutlass_py needs JAX 0.10 or later for a traced value, but this is {jax.__version__}")

"""``cutlass::gemm::kernel``: what one block of a grid does, from global memory to D."""

__all__: list[str] = []

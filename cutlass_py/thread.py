"""``cutlass::thread``: what one thread keeps in its registers."""

from .core.thread_matrix import Matrix

__all__ = ["Matrix"]

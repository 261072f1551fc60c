"""What the primitive is to compute, and the callback by which XLA has it done."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..backends.arrays import dlpack
from ..core.arrays import CPU, View, element_of, packed_strides
from ..core.elements import ElementType
from ..linalg._calls import CALLS
from ..linalg._checks import check
from ..linalg._recipe import Recipe
from ..linalg._scalars import Scalar
from ..linalg._types import Types


@dataclass(frozen=True)
class Work:
    """JAX keeps its compiled programs under this."""

    recipe: Recipe
    scalars: tuple[Scalar, ...] = field(compare=False)
    transposed: tuple[bool, bool] = (False, False)
    """Whether `a` and `b` are read so. XLA's buffers are row-major, and it would copy them."""
    may_use_tf32: bool = False
    _spelling: str = field(init=False, repr=False)
    """As numbers, -0.0 would pass for 0.0."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spelling", repr(self.scalars))

    def result(self, arrays: Sequence[Any]) -> tuple[tuple[int, ...], Types]:
        """The result's shape, and the types. Raises as `matmul` does."""
        named = zip(("a", "b", *self.recipe.names), arrays, strict=True)
        views = {name: _packed(0, x.shape, element_of(x, name), CPU) for name, x in named}
        views["a"], views["b"] = self._factors(views["a"], views["b"])
        kind, parts = check(self.recipe, views, None)
        return parts.shape, kind.types

    def __call__(self, context: Any, out: Any, *buffers: Any) -> None:
        """On a GPU the kernel is only enqueued, on XLA's stream, which orders all use of the buffers."""
        a, b, *rest = map(_view, (*buffers, out))
        recipe, stream = self.recipe, None
        if a.device != CPU:
            from ..backends.cuda.runtime import driver
            from ..backends.cuda.runtime.install import import_cuda

            import_cuda("cupy")  # Scratch memory comes from its pool.
            stream = context.stream
            if self.may_use_tf32 and driver.gpu(a.device).capability >= 80:
                recipe = recipe._replace(tf32=True)
        CALLS.run(recipe, self.scalars, (*self._factors(a, b), *rest), rest[-1], stream)

    def _factors(self, *views: View) -> list[View]:
        return [
            x._replace(shape=_swapped(x.shape), strides=_swapped(x.strides)) if is_transposed else x
            for x, is_transposed in zip(views, self.transposed, strict=True)
        ]


def _view(buffer: Any) -> View:
    (kind, device), memory = buffer.__dlpack_device__(), dlpack.export(buffer, None)
    if kind not in (dlpack.HOST, dlpack.CUDA):
        raise ValueError(f"JAX's device has DLPack type {kind}, but only the CPU and CUDA are supported")
    return _packed(memory.address, memory.shape, memory.element, CPU if kind == dlpack.HOST else device)


def _packed(address: int, shape: tuple[int, ...], element: ElementType, device: int) -> View:
    library: Any = "numpy" if device == CPU else "cupy"
    return View(address, shape, packed_strides(shape), element, device, True, library, None)


def _swapped(values: tuple[int, ...]) -> tuple[int, ...]:
    return (*values[:-2], values[-1], values[-2])

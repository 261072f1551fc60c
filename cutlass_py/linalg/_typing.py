"""For type checkers: a result is of `a`'s class, though perhaps not of its dtype."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypedDict, TypeVar

import numpy as np

AnyNumPy = np.ndarray[Any, np.dtype[Any]]
Array = TypeVar("Array")


class AnyArray(Protocol):
    def __dlpack__(self) -> Any: ...


Scale = complex | AnyArray


class Arrays(TypedDict, total=False):
    """The keywords of a plan's call."""

    alpha: Scale
    beta: Scale | None
    bias: Any
    epilogue_inputs: Sequence[Any]
    out: Any
    stream: Any


class Keywords(Arrays, total=False):
    """The keywords of `matmul`."""

    activation: str | None
    gated: bool
    epilogue: Callable[..., Any] | None
    out_dtype: Any
    tf32: bool
    batch_invariant: bool

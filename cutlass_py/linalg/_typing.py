"""For type checkers: a result is of `a`'s class, though perhaps not of its dtype."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, TypeVar

import numpy as np

AnyNumPy = np.ndarray[Any, np.dtype[Any]]
Array = TypeVar("Array")


class Arrays(TypedDict, total=False):
    """The keywords of a plan's call."""

    bias: Any
    epilogue_inputs: Sequence[Any]
    out: Any
    stream: Any


class Keywords(Arrays, total=False):
    """The keywords of `matmul`."""

    alpha: complex
    beta: complex | None
    activation: str | None
    epilogue: Callable[..., Any] | None
    out_dtype: Any
    tf32: bool
    batch_invariant: bool

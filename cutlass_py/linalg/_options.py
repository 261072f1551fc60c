"""`matmul`'s arguments after the two factors, as one value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Options(NamedTuple):
    """With `matmul`'s defaults. None has been checked."""

    c: Any = None
    alpha: Any = 1
    beta: Any = None
    bias: Any = None
    activation: str | None = None
    epilogue: Callable[..., Any] | None = None
    epilogue_inputs: Sequence[Any] = ()
    out: Any = None
    out_dtype: Any = None
    tf32: bool = False
    batch_invariant: bool = False
    stream: Any = None
    parts: tuple[Any, ...] | None = None
    """For a quantized, gated or grouped call, the fields of its `Form` and its `companion_names`' arrays."""

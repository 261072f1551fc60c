"""What a quantized, gated or grouped call has besides its arrays.

`matmul` takes its arguments apart into plain arrays and these facts, so that every later step, from the cache
of calls to PyTorch's operator, sees one flat list. The facts travel as plain tuples, for compilers' sake.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

CODE_TYPES = ("float8_e4m3fn", "float8_e5m2", "int8", "uint8")
PACKED_TYPES = ("int4", "uint4")
TABLE_TYPES = {
    "scale": ("float32", "float16", "bfloat16"),
    "zero": ("uint8", "int8", "int32", "float32", "float16", "bfloat16"),
}


class Coding(NamedTuple):
    """How to read a `Quantized`'s arrays. All of it describes them as they are stored."""

    dtype: str
    """NumPy's name for the type of a code."""
    block_rows: int | None
    block_columns: int | None
    zero: float | None
    """None if the zero points are an array."""
    rows: int
    """With `columns`, the size of a packed matrix without its padding. Both are 0 for other codes."""
    columns: int
    is_transposed: bool


class Form(NamedTuple):
    a: Coding | None
    b: Coding | None
    up: Coding | None
    """That of a pair's second factor."""
    gate: str
    """Empty, "halves" of one array, or a "pair" of them."""
    has_two_biases: bool
    is_grouped: bool

    @classmethod
    def of(cls, facts: Sequence[Any]) -> Form:
        """From the same fields as plain sequences."""
        a, b, up = (x and Coding(*x) for x in facts[:3])
        return cls(a, b, up, *facts[3:])

    @property
    def is_quantized(self) -> bool:
        return bool(self.a or self.b)


ORDINARY = Form(None, None, None, "", False, False)


def factor_names(is_grouped: bool) -> tuple[str, str]:
    return ("x", "w") if is_grouped else ("a", "b")


def companion_names(facts: Sequence[Any]) -> list[str]:
    """Those of the arrays that a call of this `Form` has last, before any `out`."""
    *codings, gate, has_two_biases, is_grouped = facts
    a, b = factor_names(is_grouped)
    names = [f"{b}[1]"] if gate == "pair" else []
    for factor, coding in zip((a, b, f"{b}[1]"), codings, strict=True):
        if coding is not None:
            names += [f"{factor}.scale", f"{factor}.zero"] if coding[3] is None else [f"{factor}.scale"]
    return names + ["bias[1]"] * has_two_biases + ["offsets"] * is_grouped


def count_blocks(shape: Sequence[int], block: Sequence[int | None]) -> list[int]:
    """Down, and across, a matrix of `shape`."""
    rows, columns = block
    return [
        (shape[-2] + rows - 1) // rows if rows else 1,
        (shape[-1] + columns - 1) // columns if columns else 1,
    ]


def check_table(
    name: str, dtype: str, shape: Sequence[int], codes: Sequence[int], block: Sequence[int | None]
) -> None:
    """`name` ends with "scale" or "zero", and is to have one element for each `block` of `codes`."""
    if dtype not in (types := TABLE_TYPES[name.rpartition(".")[2]]):
        raise TypeError(f"{name} has type {dtype}, but must have one of {', '.join(types)}")
    rows, columns = count_blocks(codes, block)
    if len(shape) == 0:
        fits = block[0] is None and block[1] is None
    else:
        fits = 2 <= len(shape) <= len(codes) and shape[-2] == rows and shape[-1] == columns
        for axis in range(-len(shape), -2):
            fits = fits and (shape[axis] == codes[axis] or shape[axis] == 1)
    if not fits:
        raise ValueError(
            f"{name} has shape {tuple(shape)}, but values of shape {tuple(codes)} in blocks of "
            f"{tuple(block)} need {(*codes[:-2], rows, columns)}"
        )

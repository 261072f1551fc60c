"""`Quantized`, and the taking apart of arguments that hold several arrays."""

from __future__ import annotations

import math
from typing import Any, final

import numpy as np

from ..backends import packing
from ..backends.arrays import generic
from ..backends.arrays.generic import type_name
from ..backends.problem import WHOLE
from ..core.arrays import LibraryName, check_unmasked, library_of
from ..core.elements import ElementType, element_type
from ..core.integers import round_up
from ._forms import CODE_TYPES, PACKED_TYPES, Coding, check_table
from ._scalars import as_flag, as_number

Block = tuple[int | None, int | None]

_SEQUENCES = (tuple, list)
_BLOCK_RULE = "block must be a pair, each None or an integer from 1 to 2**30 - 1"


@final
class Quantized:
    """Matrices of fp8 or integer codes, with a scale for each block of them, to use as a factor of a product.

    Element (i, j) of the last two axes is ``(values[i, j] - zero) * scale[i // block[0], j // block[1]]``.
    The arrays are of one library and on one device, and may have any strides. Only 4-bit codes are copied, so
    a product sees what is later written to the others.

    Args:
        values: The codes, with at least two axes: fp8, int8 or uint8.
        scale: float32, float16 or bfloat16. Its last two axes count the blocks, and any others broadcast
            against those of `values`. One scale for everything may also be 0-d.
        block: The rows and columns that share a scale. None spans the axis, and edge blocks may be partial.
        zero: A number, or an array shaped as `scale` may be, of uint8, int8, int32 or a type of `scale`'s.
        dtype: ``int4b_t`` or ``uint4b_t`` if `values` holds 4-bit codes, one a byte. They are checked, which
            waits for a GPU, and packed two a byte. CuPy has no fp8, so there it may be an fp8 type whose bits
            `values` holds as uint8.

    Raises:
        TypeError: An array's library or type is unsupported.
        ValueError: Shapes or devices disagree, or a 4-bit code is out of range.
    """

    _arrays: tuple[Any, ...]
    """The codes as they are stored, the scales, and any array of zero points."""
    _coding: tuple[Any, ...]
    """The fields of a `Coding`."""

    __array_ufunc__ = None  # Or NumPy's `x @ q` would take it for a 0-d array of objects.

    def __init__(self, values: Any, scale: Any, block: Block, *, zero: Any = None, dtype: Any = None) -> None:
        block = checked_block(block)
        library = check_matrices(values, "values")
        tables = {"scale": np.asarray(scale) if isinstance(scale, np.generic) else scale}
        if zero is not None and library_of(zero) and (zero.ndim or library_of(zero) != "numpy"):
            tables["zero"], zero = zero, None
        else:
            zero = _zero_point(zero)
        for name, table in tables.items():
            _check_beside(table, name, values, library)
            check_table(name, type_name(table.dtype), table.shape, values.shape, block)
        if library == "numpy":
            values, tables = _plain(values, "values"), {name: _plain(x, name) for name, x in tables.items()}
        code_type = _code_type(values, dtype)
        if code_type in PACKED_TYPES:
            values = _checked_codes(values, code_type)
        self._arrays, self._coding = stored(values, (*tables.values(),), block, zero, code_type)

    @classmethod
    def _of(cls, arrays: tuple[Any, ...], coding: tuple[Any, ...]) -> Quantized:
        """Nothing is checked until a product takes it."""
        self = object.__new__(cls)
        self._arrays, self._coding = arrays, coding
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the matrices that it stands for."""
        coding, shape = Coding(*self._coding), self._arrays[0].shape
        rows, columns = (coding.rows, coding.columns) if coding.dtype in PACKED_TYPES else shape[-2:]
        return (*shape[:-2], columns, rows) if coding.is_transposed else (*shape[:-2], rows, columns)

    @property
    def dtype(self) -> ElementType:
        """The type of a code."""
        return element_type(Coding(*self._coding).dtype)

    @property
    def block(self) -> Block:
        """The rows and columns that share a scale."""
        coding = Coding(*self._coding)
        block = coding.block_rows, coding.block_columns
        return block[::-1] if coding.is_transposed else block

    @property
    def values(self) -> Any:
        """The codes. 4-bit ones are unpacked into a new array, one a byte."""
        codes, coding = self._arrays[0], Coding(*self._coding)
        if coding.dtype in PACKED_TYPES:
            with generic.beside(codes):
                padded = generic.zeros(codes, (*codes.shape[:-1], 2 * codes.shape[-1]))
                codes = packing.unpack(codes, padded)[..., : coding.rows, : coding.columns]
                codes = (codes ^ 8) - 8 if coding.dtype == "int4" else codes
        return self._oriented(codes)

    @property
    def scale(self) -> Any:
        """The array of scales."""
        return self._oriented(self._arrays[1])

    @property
    def zero(self) -> Any:
        """The zero point, which is a number or an array."""
        zero = Coding(*self._coding).zero
        return self._oriented(self._arrays[2]) if zero is None else zero

    @property
    def mT(self) -> Quantized:
        """With the last two axes exchanged. Nothing is copied."""
        coding = self._coding
        return Quantized._of(self._arrays, (*coding[:-1], not coding[-1]))

    @property
    def T(self) -> Quantized:
        """The transpose of a single matrix."""
        if self._arrays[0].ndim != 2:
            raise ValueError(f"T is for one matrix, but the shape is {self.shape}; mT transposes each")
        return self.mT

    def dequantize(self) -> Any:
        """The elements, as a new float32 array of the same library."""
        values, zero = self.values, self.zero

        def spread(table: Any) -> Any:
            table = generic.converted(table, "float32")
            for axis, side in zip((-2, -1), self.block, strict=True):
                if side is not None and side > 1:
                    table = generic.repeated(table, min(side, values.shape[axis]), axis)
            return table[..., : values.shape[-2], : values.shape[-1]] if table.ndim else table

        with generic.beside(values):
            codes = generic.decoded(values, Coding(*self._coding).dtype)
            return (codes - (zero if isinstance(zero, float) else spread(zero))) * spread(self.scale)

    def __repr__(self) -> str:
        return f"<Quantized {self.dtype} of shape {self.shape} in blocks of {self.block}>"

    def _oriented(self, array: Any) -> Any:
        return _swapped(array) if Coding(*self._coding).is_transposed else array


@final
class Grouped:
    """`grouped_matmul`'s last two arrays, which it gives to `matmul` as `b`."""

    def __init__(self, w: Any, offsets: Any) -> None:
        self.w, self.offsets = w, offsets


def take_apart(a: Any, b: Any, bias: Any, gated: Any) -> tuple[Any, Any, Any, tuple[Any, ...] | None]:
    """`a`, `b` and `bias` as plain arrays, and `Options.parts`. Every call with parts asks, so it is fast."""
    companions: tuple[Any, ...] = ()
    last: tuple[Any, ...] = ()
    gate, has_two_biases, is_grouped = "", False, type(b) is Grouped
    up = coding_a = coding_b = coding_up = None
    if is_grouped:
        b, last = b.w, (b.offsets,)
    if gated is True or (gated is not False and as_flag(gated, "gated")):
        gate = "halves"
        if isinstance(b, _SEQUENCES):
            gate, (b, up) = "pair", _pair(b, "w" if is_grouped else "b")
            companions = (up._arrays[0] if type(up) is Quantized else up,)
        if isinstance(bias, _SEQUENCES):
            bias, up_bias = _pair(bias, "bias")
            has_two_biases, last = True, (up_bias, *last)
    if type(a) is Quantized:
        a, coding_a, companions = a._arrays[0], a._coding, companions + a._arrays[1:]
    if type(b) is Quantized:
        b, coding_b, companions = b._arrays[0], b._coding, companions + b._arrays[1:]
    if type(up) is Quantized:
        coding_up, companions = up._coding, companions + up._arrays[1:]
    if not (coding_b or coding_a or gate or is_grouped):
        return a, b, bias, None
    return a, b, bias, ((coding_a, coding_b, coding_up, gate, has_two_biases, is_grouped), companions + last)


def stored(
    values: Any, tables: tuple[Any, ...], block: Block, zero: float | None, code_type: str
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """A `Quantized`'s arrays and coding, from arguments that are known to be right."""
    if code_type not in PACKED_TYPES:
        return (values, *tables), (code_type, *block, zero, 0, 0, False)
    # Blocks are longest along K, and a kernel reads best where squares follow one another along K.
    is_transposed = (block[0] or WHOLE) > (block[1] or WHOLE)
    if is_transposed:
        values, tables, block = _swapped(values), tuple([_swapped(x) for x in tables]), (block[1], block[0])
    *batch, rows, columns = values.shape
    rows, columns = int(rows), int(columns)  # Under `torch.jit.trace` they are tensors.
    with generic.beside(values):
        if rows % packing.ROWS or columns % packing.DEPTH:
            shape = (*batch, round_up(rows, packing.ROWS), round_up(columns, packing.DEPTH))
            values, codes = generic.zeros(values, shape), values
            values[..., :rows, :columns] = codes
        return (packing.pack(values), *tables), (code_type, *block, zero, rows, columns, is_transposed)


def checked_block(block: Any) -> Block:
    if not isinstance(block, _SEQUENCES) or len(block) != 2:
        raise TypeError(f"{_BLOCK_RULE}, not {block!r}")
    return _side(block[0], block), _side(block[1], block)


def check_matrices(array: Any, name: str) -> LibraryName:
    if not (library := library_of(array)):
        raise TypeError(f"{name} must be a NumPy, CuPy or PyTorch array, not {type(array).__name__}")
    if getattr(array, "is_nested", False):
        raise TypeError(f"{name} must be a dense tensor, not a nested one")
    if array.ndim < 2:
        raise ValueError(f"{name} must have at least two axes, but has shape {tuple(array.shape)}")
    return library


def _side(side: Any, block: Any) -> int | None:
    if side is None:
        return None
    if isinstance(side, bool) or not isinstance(side, (int, np.integer)):
        raise TypeError(f"{_BLOCK_RULE}, not {block!r}")
    if not 0 < side < WHOLE:
        raise ValueError(f"{_BLOCK_RULE}, not {block!r}")
    return int(side)


def _check_beside(table: Any, name: str, values: Any, library: LibraryName) -> None:
    if library_of(table) != library:
        kind = f"{type(table).__module__}.{type(table).__name__}"
        raise TypeError(f"{name} must be an array of {library}, as values is, not {kind}")
    if library != "numpy" and table.device != values.device:
        raise ValueError(
            f"values is on {values.device}, but {name} is on {table.device}; move them to one device"
        )


def _plain(array: Any, name: str) -> Any:
    """A subclass of NumPy's has arithmetic of its own: ``*`` multiplies an ``np.matrix`` as a matrix."""
    check_unmasked(array, name)
    return np.asarray(array)


def _zero_point(zero: Any) -> float:
    number = 0 if zero is None else as_number(zero, "zero", "a number or an array")
    if isinstance(number, complex) or not abs(number) < 2.0**127:
        raise ValueError(f"zero must be a real number that float32 holds, not {zero!r}")
    return float(number)


def _code_type(values: Any, dtype: Any) -> str:
    held = type_name(values.dtype)
    if held not in CODE_TYPES and not (held in PACKED_TYPES and library_of(values) == "numpy"):
        raise TypeError(
            f"values has type {held}, but must have one of {', '.join(CODE_TYPES)}; quantize makes codes"
        )
    if dtype is None:
        return held
    wanted = type_name(dtype)
    holds_bits = library_of(values) == "cupy" and held == "uint8" and wanted.startswith("float8")
    if not (wanted == held or (wanted in PACKED_TYPES and held in ("int8", "uint8")) or holds_bits):
        raise TypeError(f"dtype is {wanted}, which values of type {held} cannot hold")
    return wanted


def _checked_codes(values: Any, code_type: str) -> Any:
    """`values` as bytes that are signed as the codes are."""
    low, high, byte = (-8, 7, "int8") if code_type == "int4" else (0, 15, "uint8")
    with generic.beside(values):
        if type_name(values.dtype) in PACKED_TYPES:
            return generic.converted(values, byte)
        has_codes = math.prod(values.shape) and not getattr(values, "is_meta", False)
        for code in (int(values.min()), int(values.max())) if has_codes else ():
            if not low <= code <= high:
                raise ValueError(f"values holds {code}, but {code_type} codes are from {low} to {high}")
        return generic.converted(values, byte)


def _pair(value: Any, name: str) -> Any:
    if len(value) != 2 or value[0] is None or value[1] is None:
        kinds = ", ".join([type(x).__name__ for x in value])
        raise ValueError(f"{name} must be one array or a pair (gate, up), but has the items ({kinds})")
    return value


def _swapped(array: Any) -> Any:
    return array.swapaxes(-1, -2) if array.ndim else array

"""`quantize`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable
from typing import Any

from ..backends import make_quantize_plan
from ..backends.arrays import libraries
from ..backends.arrays.generic import resolved, type_name
from ..backends.arrays.identity import identify
from ..backends.arrays.torch_internals import is_watched
from ..backends.problem import CODE_RANGES, WHOLE, Operand, address_alignment
from ..core import elements as e
from ..core.arrays import check_no_gradient, packed_strides, view
from ._calls import _remember
from ._checks import check_placement
from ._forms import count_blocks
from ._matmul import show_quantize_to_pytorch
from ._quantized import Block, Quantized, check_matrices, checked_block, stored

_SOURCE_TYPES = ("float16", "bfloat16", "float32", "float64")
_ZEROS = {element.dtype.name: float(zero) for element, (_, zero) in CODE_RANGES.items()}
BYTE_TYPES = {name: name.replace("int4", "int8") for name in _ZEROS}
"""For each type of code, the type that holds one in a byte."""

_known: dict[Hashable, Callable[[int], tuple[Any, Any]]] = {}


def quantize(x: Any, dtype: Any, block: Block) -> Quantized:
    """Round `x` to codes of `dtype`, with a float32 scale for each block of its last two axes.

    It is symmetric: a scale is its block's largest magnitude over the largest code, or 1 if all are zero.
    Codes are rounded to nearest, and a NaN or an infinity makes its whole block NaN. They are row-major, or
    column-major if `x` is. On a GPU it runs on the current stream, and gives the same bits as on a CPU.

    Args:
        x: A NumPy, CuPy or PyTorch array of a real floating-point type, which is read as float32.
        dtype: ``float_e4m3_t``, ``float_e5m2_t``, ``int8_t``, ``uint8_t``, ``int4b_t`` or ``uint4b_t``, or a
            library's name for one. The unsigned types have a zero point of 128 and 8.
        block: The rows and columns that share a scale. None spans the axis.

    Raises:
        TypeError: A library or a type is unsupported.
        ValueError: `x` has fewer than two axes, or requires a gradient, which codes cannot carry.
    """
    block, code_type = checked_block(block), type_name(dtype)
    is_tensor = check_matrices(x, "x") == "torch"
    if code_type not in _ZEROS:
        raise TypeError(f"dtype must be one of {', '.join(_ZEROS)}, not {code_type}")
    if (given := type_name(x.dtype)) not in _SOURCE_TYPES:
        raise TypeError(f"x has type {given}, but must have one of {', '.join(_SOURCE_TYPES)}")
    down, across = (x.stride() if is_tensor else x.strides)[-2:]
    is_transposed = 0 < abs(down) < abs(across) and x.shape[-2] > 1 and x.shape[-1] > 1
    if is_transposed:
        x, block = x.swapaxes(-1, -2), (block[1], block[0])
    if is_tensor:
        check_no_gradient(x, "x")
    is_shown = is_tensor and (is_watched(sys.modules["torch"]) or x.is_meta)
    values, scale = (show_quantize_to_pytorch if is_shown else codes_and_scales)(x, code_type, *block)
    result = Quantized._of(*stored(values, (scale,), block, _ZEROS[code_type], code_type))
    return result.mT if is_transposed else result


def codes_and_scales(x: Any, code_type: str, rows: int | None, columns: int | None) -> tuple[Any, Any]:
    """New packed arrays, with one code a byte."""
    shape, x = x.shape, resolved(x)
    if len(shape) > 4:  # A kernel has two batch axes.
        x = x.reshape(math.prod(shape[:-3]), *shape[-3:])
    layouts, (address,) = identify((x,))
    key = layouts, shape, code_type, rows, columns
    if (run := _known.get(key)) is None:
        run = _prepare(x, tuple(map(int, shape)), code_type, (rows, columns))
        _remember(_known, key, run)
    return run(address)


def _prepare(
    array: Any, shape: tuple[int, ...], code_type: str, block: Block
) -> Callable[[int], tuple[Any, Any]]:
    x = view(array, "x")._replace(array=None)
    check_placement({"x": x})
    library, byte = x.library, e.element_type(BYTE_TYPES[code_type])
    held = e.uint8_t if library == "cupy" and not byte.is_integer else byte
    blocks = count_blocks(shape, block)
    new_values = libraries.allocator(library, x.device, shape, held)
    new_scale = libraries.allocator(library, x.device, (*shape[:-2], *blocks), e.float32)
    outer, inner, m, n = (1, 1, *x.shape)[-4:]
    plan = None
    if 0 not in shape:
        strides: Any = (
            (0, 0, *x.strides)[-4:],
            *(packed_strides((outer, inner, *x)) for x in ((m, n), blocks)),
        )
        source = Operand(x.element, strides[0], address_alignment(x.address))
        operands = source, Operand(byte, strides[1]), Operand(e.float32, strides[2])
        sides = block[0] or WHOLE, block[1] or WHOLE
        plan = make_quantize_plan(x.device, m, n, (outer, inner), *operands, sides, e.element_type(code_type))

    def run(address: int) -> tuple[Any, Any]:
        (values, values_address), (scale, scale_address) = new_values(), new_scale()
        if plan:
            plan.run((address, values_address, scale_address), (), library)
        else:
            scale[...] = 1
        return values, scale

    return run

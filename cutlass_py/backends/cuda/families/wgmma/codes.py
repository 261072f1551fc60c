"""The host's half of ``kernels/wgmma/weights/``, which dequantizes A in registers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .....core.integers import ceil_div, round_up
from .... import packing
from ....problem import MAX_ALIGNMENT, WHOLE, KernelConfig, Operand, Problem
from ...common.kernel import TensorMap
from .design import ATOM_ROWS, ROW_BYTES, block_k, chunk, is_addressable, outputs, scales_sums, span

_INSTRUCTION_K = 16
_LARGEST_ZERO = 1 << 24


def weights_refusal(problem: Problem) -> str | None:
    """Why no kernel can dequantize the A of `problem`, for which `dequantizes` holds."""
    a, scale = problem.a, problem.a.scale
    assert scale
    if problem.b.up or (problem.groups and problem.groups.axis != "n"):
        return "wgmma dequantizes a factor only if the other has no gate, and any groups divide that one"
    if "shifted scales" in problem.features:
        return "wgmma cannot dequantize a gate's partner that starts inside a block"
    if block_k(problem) % _INSTRUCTION_K:
        return f"wgmma dequantizes blocks whose K is a multiple of {_INSTRUCTION_K}, not {scale.block[1]}"
    if not isinstance(scale.zero, Operand) and not abs(scale.zero) < _LARGEST_ZERO:
        return f"wgmma takes a zero point under {_LARGEST_ZERO}, not {scale.zero}"
    if a.up and _kind(a) != _kind(a.up):
        return "wgmma needs a gate and its partner to be quantized and ordered alike"
    if any(x and x.is_packed and not lies_in_place(x, problem.m) for x in (a, a.up)):
        return "wgmma needs 4-bit codes that start on 16 bytes"
    return None


def tile_refusal(problem: Problem, config: KernelConfig) -> str | None:
    rows = outputs(problem, config.tile).m
    if config.cluster != (1, 1):  # Sharing the tokens' loads gains nothing on an H100.
        return "the blocks of a kernel that dequantizes share no loads"
    if rows & rows - 1 and is_mn_major(problem.a):
        return f"codes that follow one another along M need a power of two of rows, not {rows}"
    return None


def is_mn_major(codes: Operand) -> bool:
    """Whether they follow one another along M. Those that TMA cannot address so are copied along K."""
    return codes.strides[3] != 1 and (codes.is_packed or lies_in_place(codes, 0))


def lies_in_place(codes: Operand, rows: int) -> bool:
    """Whether TMA can load `codes`, along either axis. It may not repeat a line whose stride is 0."""
    if codes.is_packed:
        batch_bytes = (codes.strides[0] | codes.strides[1]) // 2
        return codes.alignment == MAX_ALIGNMENT and batch_bytes % MAX_ALIGNMENT == 0 <= min(codes.strides)
    if codes.strides[3] == 1:
        return is_addressable(codes) and (codes.strides[2] > 0 or rows == 1)
    return is_addressable(codes.transposed()) and codes.strides[3] > 0


def constants(problem: Problem, config: KernelConfig) -> dict[str, Any]:
    """See ``kernels/wgmma/weights/constants.cuh``."""
    element, scale = problem.a.element, problem.a.scale
    assert scale
    zero = scale.zero
    return {
        "kAreCodesMnMajor": is_mn_major(problem.a),
        "kBlockRows": min(scale.block[0], WHOLE),
        "kBlockK": block_k(problem),
        "kSpan": span(problem, config),
        "kLaneSpans": 1 + (block_k(problem) > 0 and config.warp.m == ATOM_ROWS and config.tile.n <= 64),
        "kScalesSums": scales_sums(problem, config),
        "kChunk": chunk(config),
        "kHasZeroTable": isinstance(zero, Operand),
        "kLeastCode": -(1 << element.bits - 1) if element.kind == "int" else 0,
        "kZeroPoint": 0.0 if isinstance(zero, Operand) else float(zero),
    }


def macros(widths: Iterable[int]) -> dict[str, str]:
    """An instruction's A is the four operands of its ``asm`` that follow the sums."""
    fragments = (f'X({n}, {n // 2}, "{", ".join(f"%{n // 2 + i}" for i in range(3, 7))}")' for n in widths)
    return {
        "DEQUANTIZES": "1",
        "LOADER_A": "CodeLoader",
        "MAIN_LOOP": "DequantizingLoop",
        "FRAGMENT_WIDTHS(X)": " ".join(fragments),
    }


def code_maps(problem: Problem, config: KernelConfig) -> list[TensorMap]:
    """Of A, and of its partner or A again; see ``CodeLoader``."""
    parts = [("a", problem.a), ("a_up", problem.a.up) if problem.a.up else ("a", problem.a)]
    extents, box = (problem.k, problem.m), (config.tile.k, outputs(problem, config.tile).m)
    if is_mn_major(problem.a):
        parts, extents, box = [(name, x.transposed()) for name, x in parts], extents[::-1], box[::-1]
    return [_map(name, x, x.distinct_matrices(problem.batch), extents, box) for name, x in parts]


def _map(
    name: str, codes: Operand, batch: tuple[int, int], extents: tuple[int, int], box: tuple[int, int]
) -> TensorMap:
    """`codes` has contiguous rows, and `extents` and `box` start with that axis."""
    (outer, inner, row, _), (along, across) = codes.strides, extents
    if codes.is_packed:
        # An element is a strip's share of one column.
        size, strides = packing.ROWS // 2, (row * packing.ROWS // 2, inner // 2, outer // 2)
        along, across = round_up(along, packing.DEPTH), ceil_div(across, packing.ROWS)
        box = box[0], box[1] // packing.ROWS
    else:
        size, strides, box = 1, (row, inner, outer), (min(box[0], ROW_BYTES), box[1])
    # The stride of an axis of extent 1 is never used, but must be valid.
    valid = tuple(stride or round_up(along * size, MAX_ALIGNMENT) for stride in strides)
    return TensorMap(name, size, (along, across, batch[1], batch[0]), valid, (*box, 1, 1))


def _kind(codes: Operand) -> object:
    """What a kernel takes to be the same for a gate and its partner."""
    assert codes.scale
    values, block, zero, _ = codes.scale
    order = is_mn_major(codes), *map(bool, codes.strides[:2])
    return order, values.element, block, zero.element if isinstance(zero, Operand) else zero

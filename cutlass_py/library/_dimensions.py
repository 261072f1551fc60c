"""What any kind of configuration says, and how a host workspace keeps it."""

from __future__ import annotations

import struct
import zlib
from typing import Any, NamedTuple

from ..core.status import Status
from ..core.type_ids import GemmKind
from ..operators.checks import Refusal
from ..operators.request import Sizes
from ..operators.several import first_of
from . import _structs as structs

_CONFIGURATIONS = {
    GemmKind.kGemm: structs.GemmConfiguration,
    GemmKind.kBatched: structs.GemmBatchedConfiguration,
    GemmKind.kArray: structs.GemmArrayConfiguration,
    GemmKind.kPlanarComplex: structs.GemmPlanarComplexConfiguration,
    GemmKind.kPlanarComplexBatched: structs.GemmPlanarComplexBatchedConfiguration,
}
# The operation's checksum, the sizes, two strides for each operand, and the number of leading dimensions.
_HEADER = struct.Struct("15q")
_LEADING = struct.Struct("4q")


class Dimensions(NamedTuple):
    """Each run of four is for A, B, C and D."""

    sizes: Sizes
    batch_strides: tuple[int, ...]
    imaginary_strides: tuple[int, ...]
    leading_dimensions: list[tuple[int, ...]]
    """One run for the whole batch, or in a pointer array, one for each product."""

    def encode(self, name: str) -> bytes:
        strides = *self.batch_strides, *self.imaginary_strides
        header = _HEADER.pack(_checksum(name), *self.sizes, *strides, len(self.leading_dimensions))
        return header + b"".join(_LEADING.pack(*run) for run in self.leading_dimensions)


def dimensions_of(configuration: Any, kind: GemmKind) -> Dimensions:
    """Raises `Refusal` if a pointer array lacks leading dimensions."""
    check_kind(configuration, kind)
    count, slices = getattr(configuration, "batch_count", 1), getattr(configuration, "split_k_slices", 1)
    batch = "batched_stride" if kind is GemmKind.kPlanarComplexBatched else "batch_stride"
    strides = [
        tuple(getattr(configuration, f"{stem}_{x}", 0) for x in "ABCD") for stem in (batch, "imag_stride")
    ]
    leading = {name: getattr(configuration, name) for name in ("lda", "ldb", "ldc", "ldd")}
    if kind is GemmKind.kArray:
        runs = list(zip(*(first_of(values, count, name) for name, values in leading.items()), strict=True))
    else:
        runs = [tuple(leading.values())]
    m, n, k = configuration.problem_size
    return Dimensions(Sizes(m, n, k, count, slices), strides[0], strides[1], runs)


def check_kind(configuration: Any, kind: GemmKind) -> None:
    if not isinstance(configuration, expected := _CONFIGURATIONS[kind]):
        found = type(configuration).__name__
        raise TypeError(f"an operation of {kind} takes a {expected.__name__}, not a {found}")


def encoded_size(configuration: Any, kind: GemmKind) -> int:
    check_kind(configuration, kind)
    return _HEADER.size + _LEADING.size * (
        max(0, configuration.batch_count) if kind is GemmKind.kArray else 1
    )


def decode(raw: bytes, name: str) -> Dimensions:
    words = _HEADER.unpack_from(raw.ljust(_HEADER.size, b"\0"))
    end = _HEADER.size + _LEADING.size * words[-1]
    if words[0] != _checksum(name) or len(raw) < end:
        reason = "run() needs the host workspace that a successful initialize() of this operation filled"
        raise Refusal(Status.kErrorInternal, reason)
    return Dimensions(
        Sizes(*words[1:6]), words[6:10], words[10:14], [*_LEADING.iter_unpack(raw[_HEADER.size : end])]
    )


def _checksum(name: str) -> int:
    return 1 + zlib.crc32(name.encode())

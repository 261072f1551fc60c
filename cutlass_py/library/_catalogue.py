"""The kernels that a manifest lists: the families' own tiles for large problems, and CUTLASS's defaults."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ..backends.cuda.common.family import whole_bytes
from ..backends.cuda.common.gpu import TYPICAL_GPUS
from ..backends.cuda.families import FAMILIES
from ..backends.expression import ACCUMULATOR, Epilogue
from ..backends.problem import KernelConfig, Mnk, Operand, Problem
from ..core import elements as e
from ..core.elements import ElementType
from ..core.type_ids import GemmKind, OpcodeClassID
from ._listing import Elements, Listing

_SIDE = 1 << 14
_STRIDED = GemmKind.kGemm, GemmKind.kBatched
_PLANAR = GemmKind.kPlanarComplex, GemmKind.kPlanarComplexBatched


def _own(element: ElementType) -> Elements:
    return Elements(element, element, element)


_F16 = Elements(e.half_t, e.float32, e.float32), Elements(e.half_t, e.float32, e.half_t)
_BF16 = Elements(e.bfloat16_t, e.float32, e.float32), Elements(e.bfloat16_t, e.float32, e.bfloat16_t)
_TF32 = Elements(e.tfloat32_t, e.float32, e.float32)
_S8, _U8, _S4, _U4, _B1 = (
    Elements(element, e.int32_t, e.int32_t)
    for element in (e.int8_t, e.uint8_t, e.int4b_t, e.uint4b_t, e.uint1b_t)
)


class _Group(NamedTuple):
    family: str
    capability: int
    types: tuple[Elements, ...]
    tiles: int
    """How many of the family's candidates, largest first, to list."""
    given: tuple[KernelConfig, ...] = ()
    """CUTLASS's own, which come first."""


_SGEMM = KernelConfig("simt", Mnk(128, 128, 8), Mnk(32, 64, 8), Mnk(1, 1, 1), 2)
_WMMA = KernelConfig("wmma", Mnk(128, 128, 32), Mnk(64, 32, 32), Mnk(16, 16, 16), 2)
_TURING, _AMPERE = (
    tuple(
        KernelConfig("mma", Mnk(m, n, 32), Mnk(64, 64, 32), Mnk(16, 8, k), stages)
        for m, n in ((256, 128), (128, 256))
    )
    for k, stages in ((8, 2), (16, 3))
)
_GROUPS = (
    _Group("simt", 75, (_own(e.float32),), 3, (_SGEMM,)),
    _Group("simt", 75, (*map(_own, (e.half_t, e.float64, e.complex64, e.complex128)), _S8), 2),
    _Group("wmma", 75, _F16[:1], 0, (_WMMA,)),
    _Group("mma", 75, (*_F16, _own(e.half_t)), 1, _TURING),
    _Group("mma", 75, (_S8, _S4, _U4, _B1), 1),
    _Group("mma", 80, _F16, 3, _AMPERE),
    _Group("mma", 80, (*_BF16, _TF32, _S8, _U8, Elements(e.int8_t, e.int32_t, e.int8_t)), 3),
    _Group("mma", 80, (_own(e.float64), _own(e.complex128)), 2),
    _Group("wgmma", 90, (*_F16, *_BF16, _TF32, _S8, Elements(e.float_e4m3_t, e.float32, e.bfloat16_t)), 8),
)


@functools.cache
def listings() -> tuple[Listing, ...]:
    """Nothing is compiled, and no GPU is asked."""
    return tuple(
        listing
        for group in _GROUPS
        for types in group.types
        for layouts in map("".join, itertools.product("nt", repeat=3))
        for listing in _variants(group, types, layouts)
    )


def _variants(group: _Group, types: Elements, layouts: str) -> Iterator[Listing]:
    # A column-major output exchanges the factors, and transposes each.
    exchanged = layouts[1::-1].translate(str.maketrans("nt", "tn"))
    read = layouts[:2] if layouts[2] == "t" else exchanged
    # Conjugated and planar factors are unpacked along K, which takes the most shared memory.
    configs = _configs(group, types, "tn" if types.factor.kind == "complex" else read)
    family = FAMILIES[group.family]
    vector = (
        configs[0].instruction.k if family.opcode_class is OpcodeClassID.kSimt else 128 // types.factor.bits
    )
    plain = [Listing(GemmKind.kGemm, types, layouts, x, vector, group.capability) for x in configs]
    first = plain[len(group.given) if group.tiles else 0]

    if group.capability == 80 and types.factor.bits == 16:
        plain.append(first._replace(alignment=1))
    if types.factor.kind == "complex":
        a, b = ((letter, "c" if letter == "n" else "h") for letter in layouts[:2])
        plain += [first._replace(layouts=x + y + layouts[2]) for x, y in itertools.product(a, b)][1:]
        yield from (first._replace(kind=kind) for kind in _PLANAR)
    yield from (listing._replace(kind=kind) for kind in _STRIDED for listing in plain)
    # The unpacking pass takes one address for a whole batch.
    if family.takes_pointer_arrays and types.factor.bits >= 8:
        yield from (
            listing._replace(kind=GemmKind.kArray) for listing in plain if {*listing.layouts} <= {*"nt"}
        )


@functools.cache
def _configs(group: _Group, types: Elements, layouts: str) -> list[KernelConfig]:
    """For A and B of `layouts`, and a row-major output."""
    factor = whole_bytes(types.factor)
    a, b = (Operand(factor, (0, 0, _SIDE, 1) if letter == "t" else (0, 0, 1, _SIDE)) for letter in layouts)
    d, c = (Operand(types.output, (0, 0, _SIDE, 1)),) * 2
    epilogue = Epilogue(ACCUMULATOR, types.compute)
    problem = Problem(_SIDE, _SIDE, _SIDE, (1, 1), a, b, d, (c,), types.accumulator, epilogue)
    # Of the cards that a kernel of compute capability 8.0 must fit, the A10 has the least shared memory.
    gpu = TYPICAL_GPUS[86 if group.capability == 80 else group.capability]

    by_name: dict[object, KernelConfig] = {}
    for config in FAMILIES[group.family].candidates(problem, gpu):
        is_usual = config.tile.m.bit_count() == config.tile.n.bit_count() == 1 and config.cluster[1] == 1
        if is_usual and config.split_k == 1:
            by_name.setdefault(dataclasses.replace(config, warp=config.tile), config)
    ranked = sorted(by_name.values(), key=lambda config: -config.tile.m * config.tile.n)
    return [*group.given, *ranked[: group.tiles]]

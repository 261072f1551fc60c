"""One kernel of the library: its name, its description, and what it asks of its arguments."""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

from ..backends.cuda.families import family_of
from ..backends.describe import describe_tile
from ..backends.problem import KernelConfig
from ..core import arch
from ..core.descriptions import GemmDescription, TensorDescription
from ..core.elements import ElementType, element_type, float32, uint1b_t
from ..core.layouts import ColumnMajor, RowMajor
from ..core.shapes import GemmShape
from ..core.type_ids import (
    LAYOUT_TYPE_IDS,
    NUMERIC_TYPE_IDS,
    ComplexTransform,
    GemmKind,
    OpcodeClassID,
    OperationKind,
    SplitKMode,
)
from ..epilogue.thread import LinearCombination
from ..gemm.device import Gemm, GemmComplex
from ..gemm.device._operator import DeviceOperator
from ..operators.request import Signature

_LAYOUTS = {"n": ColumnMajor, "t": RowMajor, "c": ColumnMajor, "h": RowMajor}
_LETTERS = {"f16": "h", "f32": "s", "f64": "d", "s32": "i", "cf32": "c", "cf64": "z"}
_CLASSES = {
    OpcodeClassID.kSimt: ("simt", arch.OpClassSimt),
    OpcodeClassID.kWmmaTensorOp: ("wmma_tensorop", arch.OpClassWmmaTensorOp),
    OpcodeClassID.kTensorOp: ("tensorop", arch.OpClassTensorOp),
}
_KINDS = {
    GemmKind.kGemm: "gemm",
    GemmKind.kBatched: "gemm_batched",
    GemmKind.kArray: "gemm_array",
    GemmKind.kPlanarComplex: "gemm_planar_complex",
    GemmKind.kPlanarComplexBatched: "gemm_planar_complex_batched",
}


class Elements(NamedTuple):
    factor: ElementType
    accumulator: ElementType
    output: ElementType

    @property
    def compute(self) -> ElementType:
        """A quantized output takes fractional scales."""
        return float32 if self.output.is_integer and self.output is not self.accumulator else self.accumulator


class Listing(NamedTuple):
    kind: GemmKind
    types: Elements
    layouts: str
    """Of A, B and C: n or t, or if conjugated, c or h."""
    config: KernelConfig
    alignment: int
    """Of A and B, in elements."""
    capability: int

    @property
    def is_planar(self) -> bool:
        return self.kind in (GemmKind.kPlanarComplex, GemmKind.kPlanarComplexBatched)

    @property
    def opcode_class(self) -> OpcodeClassID:
        return family_of(self.config).opcode_class

    @property
    def is_simt(self) -> bool:
        return self.opcode_class is OpcodeClassID.kSimt

    @property
    def output_alignment(self) -> int:
        return 1 if self.is_simt else min(self.alignment, 128 // self.types.output.bits)

    def stored(self, element: ElementType) -> ElementType:
        """What a pointer to a matrix of `element` points to."""
        return element_type(element(0).real.dtype) if self.is_planar else element

    def name(self) -> str:
        """As CUTLASS names its kernels: Hopper's in the style of 3.x, and the others in that of 2.x."""
        config, (tile_m, tile_n, tile_k) = self.config, self.config.tile
        factor, total, output = (element.short_name.replace("fe", "e") for element in self.types)
        if self.capability >= 90:
            parts = ["cutlass3x_sm90_tensorop", _KINDS[self.kind], factor, factor, total, output, output]
            parts += [str(config.tile), "{}x{}x1".format(*config.cluster), str(config.stages), self.layouts]
        else:
            instruction = "" if self.is_simt else "".join(map(str, config.instruction))
            core = _LETTERS[total] + instruction + "xor" * (factor == "b1") + _KINDS[self.kind]
            parts = [
                "cutlass",
                _CLASSES[self.opcode_class][0],
                output * (total not in (factor, output)),
                core,
            ]
            parts += [factor * (factor != total), f"{tile_m}x{tile_n}_{tile_k}x{config.stages}"]
            parts.append(self.layouts.removesuffix("n"))
        return "_".join(filter(None, [*parts, f"align{self.alignment}", "pingpong" * config.ping_pong]))

    def description(self) -> GemmDescription:
        factor, accumulator, output = self.types
        operands = (factor, self.alignment), (factor, self.alignment), (output, self.output_alignment)
        a, b, c = (
            TensorDescription(
                NUMERIC_TYPE_IDS[self.stored(element)], LAYOUT_TYPE_IDS[_LAYOUTS[letter]], alignment, 30, 62
            )
            for (element, alignment), letter in zip(operands, self.layouts, strict=True)
        )
        split = SplitKMode.kParallel if self.kind is GemmKind.kGemm else SplitKMode.kNone
        compute = NUMERIC_TYPE_IDS[self.types.compute]
        description = GemmDescription(self.kind, a, b, c, compute, split, *self._transforms())
        description.name, description.kind = self.name(), OperationKind.kGemm
        description.tile_description = describe_tile(accumulator, self.config)
        description.tile_description.minimum_compute_capability = self.capability
        return description

    def signature(self) -> Signature:
        return _signature(self)

    def _transforms(self) -> tuple[ComplexTransform, ComplexTransform]:
        a, b = (ComplexTransform(int(letter in "ch")) for letter in self.layouts[:2])
        return a, b


@functools.lru_cache(maxsize=256)
def _signature(listing: Listing) -> Signature:
    """The nearest operator's, but with exactly the listed kernel, which template arguments cannot name."""
    signature = _operator(listing)._signature
    asked = signature.config
    # No swizzle was asked for, so Hopper's kernels take their tiles as `matmul`'s do.
    order = "bands" if listing.capability >= 90 else asked.tile_order
    config = dataclasses.replace(
        listing.config, access=asked.access, transposed=asked.transposed, tile_order=order
    )
    return signature._replace(config=config)


def _operator(listing: Listing) -> DeviceOperator:
    (factor, accumulator, output), config = listing.types, listing.config
    a, b, c = (_LAYOUTS[letter] for letter in listing.layouts)
    leading = (
        *(factor, a, factor, b, output, c, accumulator),
        _CLASSES[listing.opcode_class][1],
        arch.Sm90 if listing.capability >= 90 else arch.Sm80,
        *(GemmShape(*shape) for shape in (config.tile, config.warp, config.instruction)),
        LinearCombination(output, listing.output_alignment, accumulator, listing.types.compute),
    )
    if factor.kind == "complex":
        transform_a, transform_b = listing._transforms()
        return GemmComplex(*leading, Stages=config.stages, TransformA=transform_a, TransformB=transform_b)  # type: ignore[arg-type, misc]
    inner = arch.OpXorPopc if factor is uint1b_t else None
    alignments = {"AlignmentA": listing.alignment, "AlignmentB": listing.alignment}
    return Gemm(*leading, Stages=config.stages, **alignments, Operator=inner)  # type: ignore[arg-type, misc]

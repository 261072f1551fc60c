"""The default template arguments of the device-level operators."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...core import arch
from ...core.arch import ACCESS_BITS
from ...core.elements import (
    ElementType,
    element_type,
    float32,
    float64,
    int4b_t,
    int8_t,
    int32_t,
    uint4b_t,
    uint8_t,
)
from ...core.shapes import GemmShape
from ...core.template import TypeValue, static_assert
from ...epilogue.thread import LinearCombination, LinearCombinationClamp

_NARROW_INTEGERS = (int8_t, uint8_t, int4b_t, uint4b_t)


class _Tiling(NamedTuple):
    threadblock: GemmShape
    warp: GemmShape
    instruction: GemmShape
    stages: int = 2


def _eight_warps(k: int, instruction: tuple[int, int, int], stages: int = 2) -> _Tiling:
    return _Tiling(GemmShape(128, 256, k), GemmShape(64, 64, k), GemmShape(*instruction), stages)


class DefaultGemmConfiguration(TypeValue[Any]):
    """The tiling, alignments and epilogue that an operator takes when its template arguments stop short.

    They suit large problems. `OpClassTensorOp` has defaults for `Sm70`, `Sm75` and newer tags. Those
    from `Sm80` on extend CUTLASS 2.0, and may change between releases; `Sm90`'s 16-bit ones are a
    128x256x64 tile, two warpgroups of 64x256x64 and a 64x256x16 instruction, in four stages.
    `OpClassWmmaTensorOp` has no default shapes, so an operator must be given all three.

    Args:
        OperatorClass: Which unit multiplies.
        ArchTag: The oldest GPU to serve.
        ElementA: The type of A.
        ElementB: The type of B.
        ElementC: The type of C and D.
        ElementAccumulator: The type of the running sums.
    """

    def __init__(
        self,
        OperatorClass: Any,
        ArchTag: Any,
        ElementA: Any,
        ElementB: Any,
        ElementC: Any,
        ElementAccumulator: Any,
    ) -> None:
        elements = tuple(map(element_type, (ElementA, ElementB, ElementC, ElementAccumulator)))
        self._arguments = OperatorClass, ArchTag, *elements
        self.OperatorClass, self.ArchTag = OperatorClass, ArchTag
        self.ElementA, self.ElementB, self.ElementC, self.ElementAccumulator = elements
        check_tags(self.OperatorClass, self.ArchTag)
        static_assert(
            self.OperatorClass is not arch.OpClassTensorOp
            or self._capability == 70
            or self._capability >= 75,
            "OpClassTensorOp has defaults only for Sm70, Sm75 and newer",
            ArchTag=self.ArchTag,
        )

    @property
    def ThreadblockShape(self) -> GemmShape:
        """One block's tile of the output, and its step over K, in elements."""
        return self._tiling.threadblock

    @property
    def WarpShape(self) -> GemmShape:
        """One warp's share of that tile; with `Sm90`'s tensor cores, one warpgroup's."""
        return self._tiling.warp

    @property
    def InstructionShape(self) -> GemmShape:
        """What one instruction computes: 1x1x1 is a multiply-add, and 1x1x4 a dot product of bytes."""
        return self._tiling.instruction

    @property
    def kStages(self) -> int:
        """Steps over K that shared memory holds at once. Two lets one load while the other multiplies."""
        return 2 if self.OperatorClass is arch.OpClassWmmaTensorOp else self._tiling.stages

    @property
    def kAlignmentA(self) -> int:
        """Elements of A in one load: 128 bits' worth for tensor cores, else one instruction's worth."""
        return self._alignment(self.ElementA)

    @property
    def kAlignmentB(self) -> int:
        """Elements of B in one load. `Sm75`'s tensor cores reckon it from the width of A, as CUTLASS does."""
        is_turing = self.OperatorClass is arch.OpClassTensorOp and self.ArchTag is arch.Sm75
        return self._alignment(self.ElementA if is_turing else self.ElementB)

    @property
    def EpilogueOutputOp(self) -> LinearCombination | LinearCombinationClamp:
        """``alpha * sum + beta * C`` in the sum's type; after an integer instruction, clamped f32."""
        count = 1 if self._has_scalar_access else ACCESS_BITS // self.ElementC.bits
        if self._has_integer_instruction:
            return LinearCombinationClamp(self.ElementC, count, int32_t, float32)
        return LinearCombination(self.ElementC, count, self.ElementAccumulator, self.ElementAccumulator)

    @property
    def Operator(self) -> Any:
        """The inner operation: it saturates for 8-bit and 4-bit integers on tensor cores from `Sm75` on."""
        is_native = self.OperatorClass is arch.OpClassTensorOp and self._capability >= 75
        return (
            arch.OpMultiplyAddSaturate
            if is_native and self.ElementA in _NARROW_INTEGERS
            else arch.OpMultiplyAdd
        )

    def __repr__(self) -> str:
        members = (f"{name}={value}" for name, value in vars(self).items() if name[0] != "_")
        return f"DefaultGemmConfiguration({', '.join(members)})"

    @property
    def _capability(self) -> int:
        return int(self.ArchTag.kMinComputeCapability)

    @property
    def _has_integer_instruction(self) -> bool:
        a, b = self.ElementA, self.ElementB
        if self.ElementAccumulator is not int32_t:
            return False
        if self.OperatorClass is arch.OpClassSimt:
            return a is b is int8_t
        if self.OperatorClass is arch.OpClassWmmaTensorOp or self._capability < 75:
            return False
        if self._capability == 75:
            return a in _NARROW_INTEGERS and b in _NARROW_INTEGERS and a.bits == b.bits
        return bool(a.is_integer and b.is_integer and max(a.bits, b.bits) <= 8)

    @property
    def _has_scalar_access(self) -> bool:
        is_modern = self.OperatorClass is arch.OpClassTensorOp and self._capability >= 80
        return self.OperatorClass is arch.OpClassSimt or (is_modern and self.ElementA is float64)

    def _alignment(self, element: ElementType) -> int:
        if self._has_scalar_access:
            return 4 if self._has_integer_instruction else 1
        return ACCESS_BITS // element.bits

    @property
    def _tiling(self) -> _Tiling:
        if self.OperatorClass is arch.OpClassWmmaTensorOp:
            raise AttributeError("OpClassWmmaTensorOp has no default shapes")
        if self.OperatorClass is arch.OpClassSimt:
            width = self.kAlignmentA
            return _Tiling(
                GemmShape(128, 128, 8 * width), GemmShape(32, 64, 8 * width), GemmShape(1, 1, width)
            )

        # A tensor core takes a fixed number of bits along K, so narrower elements make deeper tiles.
        bits = max(self.ElementA.bits, self.ElementB.bits)
        if self._capability == 70:
            return _eight_warps(32, (16, 16, 4))
        if self._capability == 75:
            bits = bits if self._has_integer_instruction else 16
            return _eight_warps(512 // bits, (8 if self._has_integer_instruction else 16, 8, 128 // bits))
        if bits == 128:
            return _Tiling(GemmShape(64, 64, 8), GemmShape(32, 32, 8), GemmShape(8, 8, 4), 3)
        if bits == 64:
            return _Tiling(GemmShape(128, 128, 16), GemmShape(32, 64, 16), GemmShape(8, 8, 4), 3)
        if self._capability >= 90:
            k = 1024 // max(bits, 8)
            # fp8 kernels keep a second set of sums, in full precision, which leaves half the registers.
            n = 128 if self.ElementA.kind == "float" and bits == 8 else 256
            return _Tiling(GemmShape(128, n, k), GemmShape(64, n, k), GemmShape(64, n, k // 4), 4)
        # Only the A100 has the shared memory for three stages of 128-byte lines.
        line_bits = 1024 if self._capability == 80 and bits >= 16 else 512
        return _eight_warps(line_bits // bits, (16, 8, 256 // bits), 3)


def check_tags(operator_class: object, arch_tag: object) -> None:
    static_assert(
        operator_class in (arch.OpClassSimt, arch.OpClassTensorOp, arch.OpClassWmmaTensorOp),
        "OperatorClass must be OpClassSimt, OpClassTensorOp or OpClassWmmaTensorOp",
        OperatorClass=operator_class,
    )
    is_architecture = isinstance(arch_tag, type) and issubclass(arch_tag, arch.Architecture)
    static_assert(is_architecture, "ArchTag must be a tag such as Sm80", ArchTag=arch_tag)

"""What a kernel is, as plain data. Constructors copy their arguments, as C++ does."""

# Defaults are shared objects, but each is copied before it is kept.
# ruff: noqa: B008

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from .coord import CoordLike
from .named_coords import GemmCoord
from .overloads import integer
from .status import ScopedEnum
from .type_ids import (
    ComplexTransform,
    GemmKind,
    LayoutTypeID,
    NumericTypeID,
    OpcodeClassID,
    OperationKind,
    SplitKMode,
)

_T = TypeVar("_T")


def _copied(value: _T, kind: type[_T], name: str) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")
    # Constructors copy their arguments, so this is a deep copy, and far faster than `copy.deepcopy`.
    return value if isinstance(value, ScopedEnum | str) else kind(**vars(value))


@dataclass(init=False)
class MathInstructionDescription:
    """The innermost step of a kernel: the instruction that multiplies and accumulates."""

    instruction_shape: GemmCoord
    """The m, n and k of one instruction, in elements: 1x1x1 for a multiply-add, 64x256x16 for a ``wgmma``."""
    element_accumulator: NumericTypeID
    """The type of the running sums."""
    opcode_class: OpcodeClassID
    """Which unit executes it."""

    def __init__(
        self,
        instruction_shape: CoordLike = GemmCoord(),
        element_accumulator: NumericTypeID = NumericTypeID.kInvalid,
        opcode_class: OpcodeClassID = OpcodeClassID.kInvalid,
    ) -> None:
        """Describe an instruction; what is left out is zero or invalid."""
        self.instruction_shape = GemmCoord(instruction_shape)
        self.element_accumulator = _copied(element_accumulator, NumericTypeID, "element_accumulator")
        self.opcode_class = _copied(opcode_class, OpcodeClassID, "opcode_class")


@dataclass(init=False)
class TileDescription:
    """How a kernel divides a product among blocks, warps and instructions."""

    threadblock_shape: GemmCoord
    """One block's share of the output (m, n) and its step over K, in elements."""
    threadblock_stages: int
    """Steps over K that shared memory holds at once, so that loads can run ahead of the arithmetic."""
    warp_count: GemmCoord
    """Warps of a block along each axis. It counts warps, and is not one warp's shape."""
    math_instruction: MathInstructionDescription
    """The instruction that each warp repeats."""
    minimum_compute_capability: int
    """The oldest GPU that runs the kernel, as ten times the major version plus the minor."""
    maximum_compute_capability: int
    """The newest GPU that runs it, written the same way."""
    cluster_shape: GemmCoord
    """Blocks along each axis that share their loads; 1x1x1 before Hopper."""

    def __init__(
        self,
        threadblock_shape: CoordLike = GemmCoord(),
        threadblock_stages: int = 0,
        warp_count: CoordLike = GemmCoord(),
        math_instruction: MathInstructionDescription = MathInstructionDescription(),
        minimum_compute_capability: int = 0,
        maximum_compute_capability: int = 0,
        *,
        cluster_shape: CoordLike = GemmCoord(1, 1, 1),
    ) -> None:
        """Describe a tiling; what is left out is zero or invalid."""
        self.threadblock_shape = GemmCoord(threadblock_shape)
        self.threadblock_stages = integer(threadblock_stages, "threadblock_stages")
        self.warp_count = GemmCoord(warp_count)
        self.math_instruction = _copied(math_instruction, MathInstructionDescription, "math_instruction")
        self.minimum_compute_capability = integer(minimum_compute_capability, "minimum_compute_capability")
        self.maximum_compute_capability = integer(maximum_compute_capability, "maximum_compute_capability")
        self.cluster_shape = GemmCoord(cluster_shape)


@dataclass(init=False)
class OperationDescription:
    """What every kind of operation says about itself."""

    name: str
    """The kernel's name, which spells out its types, tile and layouts."""
    kind: OperationKind
    """What it computes, and so which subclass holds the rest."""
    tile_description: TileDescription
    """How it divides the work."""

    def __init__(
        self,
        name: str = "unknown",
        kind: OperationKind = OperationKind.kInvalid,
        tile_description: TileDescription = TileDescription(),
    ) -> None:
        """Describe an operation; what is left out is unknown or invalid."""
        self.name = _copied(name, str, "name")
        self.kind = _copied(kind, OperationKind, "kind")
        self.tile_description = _copied(tile_description, TileDescription, "tile_description")


@dataclass(init=False)
class TensorDescription:
    """What a kernel requires of one operand."""

    element: NumericTypeID
    """The type of its elements."""
    layout: LayoutTypeID
    """How they lie in memory."""
    alignment: int
    """Elements in one access. The pointer, the strides and the contiguous extent are multiples of it."""
    log_extent_range: int
    """The base-2 logarithm of the largest extent that the kernel is stated to handle."""
    log_stride_range: int
    """The base-2 logarithm of the largest stride that it is stated to handle, in elements."""

    def __init__(
        self,
        element: NumericTypeID = NumericTypeID.kInvalid,
        layout: LayoutTypeID = LayoutTypeID.kInvalid,
        alignment: int = 1,
        log_extent_range: int = 24,
        log_stride_range: int = 24,
    ) -> None:
        """Describe an operand."""
        self.element = _copied(element, NumericTypeID, "element")
        self.layout = _copied(layout, LayoutTypeID, "layout")
        self.alignment = integer(alignment, "alignment")
        self.log_extent_range = integer(log_extent_range, "log_extent_range")
        self.log_stride_range = integer(log_stride_range, "log_stride_range")


@dataclass(init=False)
class GemmDescription(OperationDescription):
    """A GEMM kernel. The ``description`` of an operator or a plan is one, and says what really runs."""

    gemm_kind: GemmKind
    """Whether it takes one product or many, and how it finds their matrices."""
    A: TensorDescription
    """The left operand, m by k."""
    B: TensorDescription
    """The right operand, k by n."""
    C: TensorDescription
    """The addend and the output D, both m by n."""
    element_epilogue: NumericTypeID
    """The type of alpha and beta, in which the scaling is computed."""
    split_k_mode: SplitKMode
    """How blocks that share a tile add up their sums."""
    transform_A: ComplexTransform
    """Whether A is conjugated."""
    transform_B: ComplexTransform
    """Whether B is conjugated."""

    def __init__(
        self,
        gemm_kind: GemmKind = GemmKind.kGemm,
        A: TensorDescription = TensorDescription(),
        B: TensorDescription = TensorDescription(),
        C: TensorDescription = TensorDescription(),
        element_epilogue: NumericTypeID = NumericTypeID.kInvalid,
        split_k_mode: SplitKMode = SplitKMode.kNone,
        transform_A: ComplexTransform = ComplexTransform.kNone,
        transform_B: ComplexTransform = ComplexTransform.kNone,
    ) -> None:
        """Describe a GEMM. `name`, `kind` and `tile_description` keep their defaults until assigned."""
        super().__init__()
        self.gemm_kind = _copied(gemm_kind, GemmKind, "gemm_kind")
        self.A = _copied(A, TensorDescription, "A")
        self.B = _copied(B, TensorDescription, "B")
        self.C = _copied(C, TensorDescription, "C")
        self.element_epilogue = _copied(element_epilogue, NumericTypeID, "element_epilogue")
        self.split_k_mode = _copied(split_k_mode, SplitKMode, "split_k_mode")
        self.transform_A = _copied(transform_A, ComplexTransform, "transform_A")
        self.transform_B = _copied(transform_B, ComplexTransform, "transform_B")

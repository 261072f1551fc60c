"""Says what really runs, in the terms of CUTLASS's library."""

from __future__ import annotations

from ..core.descriptions import (
    GemmDescription,
    MathInstructionDescription,
    TensorDescription,
    TileDescription,
)
from ..core.elements import ElementType
from ..core.type_ids import NUMERIC_TYPE_IDS, GemmKind, LayoutTypeID, OpcodeClassID, OperationKind, SplitKMode
from .cuda.families import family_of
from .problem import KernelConfig, Operand, Problem

_LAYOUT_LETTERS = {LayoutTypeID.kRowMajor: "t", LayoutTypeID.kColumnMajor: "n", LayoutTypeID.kUnknown: "s"}


def kernel_name(problem: Problem, config: KernelConfig | None) -> str:
    """Family; types of A, B, accumulator and D; tile and stages; layouts of A, B and D; what is unusual."""
    types = (problem.a.element, problem.b.element, problem.accumulator, problem.d.element)
    parts = ["cutlass_py", config.family if config else "cpu", *(element.short_name for element in types)]
    if config:
        parts.append(f"{config.tile}_{config.stages}")
    parts.append("".join(_LAYOUT_LETTERS[_layout(operand)] for operand in (problem.a, problem.b, problem.d)))
    if config:
        notes = {
            "cluster{}x{}".format(*config.cluster): config.cluster != (1, 1),
            "pingpong": config.ping_pong,
            f"{'cluster' * config.cluster_split}splitk{config.split_k}": config.split_k > 1,
            "transposed": config.transposed,
            "elastic": config.elastic,
        }
        parts += [note for note, applies in notes.items() if applies]
    return "_".join(parts)


def describe(problem: Problem, config: KernelConfig | None) -> GemmDescription:
    """`config` is None on the CPU, whose BLAS has no tiles to tell of."""
    access_a, access_b = (config and config.access) or (1, 1)
    description = GemmDescription(
        GemmKind.kBatched,
        _tensor(problem.a, access_a),
        _tensor(problem.b, access_b),
        _tensor(problem.d, 1),
        NUMERIC_TYPE_IDS[problem.epilogue.compute],
        SplitKMode.kParallel if config and config.split_k > 1 else SplitKMode.kNone,
    )
    description.name = kernel_name(problem, config)
    description.kind = OperationKind.kGemm
    description.tile_description = describe_tile(problem.accumulator, config)
    return description


def describe_tile(sums: ElementType, config: KernelConfig | None) -> TileDescription:
    accumulator = NUMERIC_TYPE_IDS[sums]
    if config is None:
        return TileDescription(
            math_instruction=MathInstructionDescription((1, 1, 1), accumulator, OpcodeClassID.kSimt)
        )
    family = family_of(config)
    return TileDescription(
        tuple(config.tile),
        config.stages,
        tuple(family.warps(config)),
        MathInstructionDescription(tuple(config.instruction), accumulator, family.opcode_class),
        *family.capabilities,
        cluster_shape=(*config.cluster, config.split_k if config.cluster_split else 1),
    )


def _tensor(operand: Operand, alignment: int) -> TensorDescription:
    return TensorDescription(NUMERIC_TYPE_IDS[operand.element], _layout(operand), alignment, 31, 63)


def _layout(operand: Operand) -> LayoutTypeID:
    row, column = operand.strides[2:]
    return (
        LayoutTypeID.kRowMajor
        if column == 1
        else LayoutTypeID.kColumnMajor
        if row == 1
        else LayoutTypeID.kUnknown
    )

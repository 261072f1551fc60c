"""An operator's template arguments, in the terms of `operators`."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

from ...backends.cuda.families import family_of
from ...backends.problem import MAX_ALIGNMENT, KernelConfig, Mnk
from ...core import arch
from ...core.affine_layouts import is_affine
from ...core.elements import float32, tfloat32_t
from ...core.layouts import ColumnMajor
from ...epilogue.thread import LinearCombination
from ...operators.request import Form, Signature
from ._arithmetic import ON_WARPS, inner_operation


@functools.lru_cache(maxsize=256)
def signature_of(operator: Any) -> Signature:
    forms, inner = {}, inner_operation(operator)
    has_old_rule = not operator._is_later and operator.ArchTag.kMinComputeCapability < 80
    for operand, typed_as, axes in (("A", "A", "mk"), ("B", "B", "kn"), ("C", "C", "mn"), ("D", "C", "mn")):
        element, layout, alignment = (
            getattr(operator, x + typed_as) for x in ("Element", "Layout", "kAlignment")
        )
        if (
            operand in "AB"
            and (element, inner) == (float32, "add")
            and operator.OperatorClass is not arch.OpClassSimt
        ):
            element = tfloat32_t  # Tensor cores have no other way to multiply f32 as it is.
        is_reordered = operand == "B" and getattr(operator, "ReorderedB", False)
        forms[operand] = Form(
            axes,
            element,
            layout,
            alignment,
            f"kAlignment{typed_as}",
            operator._conjugates(operand),
            has_old_rule,
            is_reordered,
        )
    shapes = operator.ThreadblockShape, operator.WarpShape, operator.InstructionShape
    tile, warp, instruction = (Mnk(x.kM, x.kN, x.kK) for x in shapes)
    asked = KernelConfig(
        _family(operator),
        tile,
        warp,
        instruction,
        operator.kStages,
        transposed=operator.LayoutC is ColumnMajor,
        tile_order=operator._tile_order,
    )
    op = operator.EpilogueOutputOp
    is_real_and_linear = isinstance(op, LinearCombination) and operator.ElementC.kind != "complex"
    may_stage = is_real_and_linear and not operator._is_later and not is_affine(operator.LayoutC)
    config = _kernel_config(asked, forms["A"], forms["B"], may_stage)
    return Signature(forms, operator.ElementAccumulator, inner, op, tile, config)


def _family(operator: Any) -> str:
    if operator.OperatorClass is arch.OpClassSimt:
        return "simt"
    if operator.OperatorClass is arch.OpClassWmmaTensorOp:
        return "wmma"
    is_hopper = operator.ArchTag.kMinComputeCapability >= 90
    return (
        "wgmma" if is_hopper and operator.ElementA.bits < 64 and operator.Operator not in ON_WARPS else "mma"
    )


def _kernel_config(asked: KernelConfig, a: Form, b: Form, may_stage: bool) -> KernelConfig:
    """The shapes that were `asked` for, completed with what the factors and the output operation imply."""
    family = family_of(asked)
    stored = max(x.element.bits for x in (a, b))
    unpacked = max(family.factor_type(x.element).bits for x in (a, b))
    config = asked if unpacked == stored else family.for_unpacked(asked, stored, unpacked)

    def access(factor: Form) -> int:
        read = family.factor_type(factor.element)
        if read is factor.element:
            return factor.alignment
        return math.gcd(factor.alignment, MAX_ALIGNMENT // read.size, config.tile.k)

    return dataclasses.replace(
        config,
        access=(access(b), access(a)) if config.transposed else (access(a), access(b)),
        staged_epilogue=may_stage and family.can_stage(config),
    )

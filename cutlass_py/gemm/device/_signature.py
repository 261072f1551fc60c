"""An operator's template arguments, in the terms of `operators`."""

from __future__ import annotations

import functools
from typing import Any

from ...backends.problem import KernelConfig, Mnk
from ...core import arch
from ...core.affine_layouts import is_affine
from ...core.elements import float32, tfloat32_t
from ...core.layouts import ColumnMajor
from ...epilogue.thread import LinearCombination
from ...operators.request import Form, Signature
from ._arithmetic import ON_WARPS, inner_operation
from ._kernel import family_for, kernel_config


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
        "mma"
        if operator.Operator in ON_WARPS
        else family_for(operator.OperatorClass, operator.ArchTag, operator.ElementA),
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
    config = kernel_config(asked, forms["A"], forms["B"], may_stage)
    return Signature(forms, operator.ElementAccumulator, inner, op, tile, config)

"""Which inner operations suit which types, and what the back ends call each."""

from __future__ import annotations

from typing import Any

from ...backends.problem import Operator
from ...core import arch
from ...core.elements import ElementType, complex64, complex128, float32, uint1b_t
from ...core.template import static_assert

_ON_ANY_UNIT: dict[type, Operator] = {
    arch.OpMultiplyAdd: "add",
    arch.OpMultiplyAddComplex: "add",
    arch.OpMultiplyAddSaturate: "saturate",
    arch.OpXorPopc: "xor_popc",
}
ON_WARPS: dict[type, tuple[Operator, ElementType]] = {
    arch.OpMultiplyAddFastF16: ("f16", float32),
    arch.OpMultiplyAddFastBF16: ("bf16", float32),
    arch.OpMultiplyAddFastF32: ("tf32x3", float32),
    arch.OpMultiplyAddComplexFastF32: ("tf32x3", complex64),
    arch.OpMultiplyAddGaussianComplex: ("gaussian", complex128),
}
"""The operations that change the factors in a warp's registers, and the one type that each takes."""


def inner_operation(op: Any) -> Operator:
    """What the back ends call the `Operator` of the operator `op`."""
    if op.Operator in ON_WARPS:
        return ON_WARPS[op.Operator][0]
    is_tf32 = op.OperatorClass is arch.OpClassTensorOp and op.ElementA is op.ElementB is complex64
    return "tf32" if is_tf32 else _ON_ANY_UNIT[op.Operator]


def check_arithmetic(op: Any) -> None:
    a, b, total = op.ElementA, op.ElementB, op.ElementAccumulator
    types = {"ElementA": a, "ElementB": b, "ElementAccumulator": total}
    are_integers = a.is_integer and b.is_integer
    static_assert(
        (are_integers or not total.is_integer)
        and (total.kind == "complex" or "complex" not in (a.kind, b.kind)),
        "the accumulator must be able to hold a product of A and B",
        **types,
    )
    if op.Operator in ON_WARPS:
        _, element = ON_WARPS[op.Operator]
        static_assert(a is b is total is element, f"{op.Operator} takes and sums only {element}", **types)
        static_assert(
            op.OperatorClass is arch.OpClassTensorOp and op.ArchTag.kMinComputeCapability >= 80,
            f"{op.Operator} needs OpClassTensorOp, and Sm80 or newer",
            OperatorClass=op.OperatorClass,
            ArchTag=op.ArchTag,
        )
        return
    rules = {
        arch.OpMultiplyAdd: True,
        arch.OpMultiplyAddComplex: total.kind == "complex",
        arch.OpMultiplyAddSaturate: are_integers and total.is_integer,
        arch.OpXorPopc: a is b is uint1b_t,
    }
    static_assert(
        rules.get(op.Operator, False),
        "Operator must be OpMultiplyAdd, OpMultiplyAddSaturate for integers, OpXorPopc for bits, "
        "or one of arch's others for float32 and complex numbers",
        Operator=op.Operator,
        **types,
    )

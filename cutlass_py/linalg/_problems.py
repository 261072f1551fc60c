"""Makes a `Problem` of a call's parts."""

from __future__ import annotations

from typing import Any

from ..backends.expression import ZERO, Epilogue, Expression
from ..backends.problem import (
    WHOLE,
    Groups,
    Operand,
    Problem,
    Scale,
    address_alignment,
    operand_fields,
    source_name,
)
from ..core.arrays import View
from ._parts import Factor, Parts
from ._shapes import Axis, Geometry, geometry
from ._types import Types


def product_problem(parts: Parts, types: Types, out: View) -> tuple[Problem, list[Axis]]:
    """The problem, and the batch axes that it lacks."""
    if parts.divides and not parts.space[0]:
        return filling_problem(out, ZERO)  # With no group, every row is past the last.
    arrays = {name: part.view for name, part in parts.operands().items()}
    elements = {"a": types.a, "b": types.b, "b_up": types.b}
    elements |= {source_name(slot): element for slot, element in enumerate(types.sources)}
    arrays = {
        name: x._replace(element=elements[name]) if name in elements else x for name, x in arrays.items()
    }
    arrays["d"] = out._replace(shape=parts.space, strides=(0, *out.strides)) if parts.divides == "m" else out
    groups, factors = None, parts.factors
    if offsets := arrays.pop("offsets", None):
        layout = Operand(offsets.element, (0, 0, 0, offsets.strides[0]), address_alignment(offsets.address))
        groups = Groups(layout, "m" if parts.divides == "m" else "k")
    axes = geometry(arrays, not groups and factors["a"].may_join(0), not groups and factors["b"].may_join(1))
    operands = _operands(axes, arrays)
    for name, factor in factors.items():
        if factor.tables:
            operands[name] = operands[name]._replace(scale=_take_scale(operands, name, factor, axes))
    if up := operands.pop("b_up", None):
        operands["b"] = operands["b"]._replace(up=up)
    recipe = parts.recipe
    epilogue = Epilogue(recipe.expression, types.compute)
    fields = {"accumulator": types.accumulator, "batch_invariant": recipe.batch_invariant, "groups": groups}
    return _problem(axes, operands, epilogue=epilogue, **fields), axes.loops


def filling_problem(out: View, expression: Expression, *sources: View) -> tuple[Problem, list[Axis]]:
    """A product over no K, which leaves its epilogue to fill `out`."""

    def nothing(*shape: int) -> View:
        return out._replace(address=0, shape=shape, strides=(0,) * len(shape))

    arrays = {"a": nothing(*out.shape[:-1], 0), "b": nothing(0, *out.shape[-1:]), "d": out}
    arrays |= {source_name(slot): x for slot, x in enumerate(sources)}
    axes, epilogue = geometry(arrays), Epilogue(expression, out.element)
    return _problem(axes, _operands(axes, arrays), accumulator=out.element, epilogue=epilogue), axes.loops


def _problem(axes: Geometry, operands: dict[str, Operand], **fields: Any) -> Problem:
    _, outer, inner, rows, columns, depth = axes
    batch = outer.extent, inner.extent
    return Problem(rows.extent, columns.extent, depth.extent, batch, **operand_fields(operands), **fields)


def _operands(axes: Geometry, arrays: dict[str, View]) -> dict[str, Operand]:
    operands = {}
    for name, array in arrays.items():
        starts = array.address, *(axis.strides[name] * array.element.bits // 8 for axis in axes.loops)
        outer, inner, down, across = (x.strides[name] for x in (axes.outer, axes.inner, *axes.of(name)))
        operands[name] = Operand(
            array.element, (outer, inner, down, across), min(map(address_alignment, starts))
        )
    return operands


def _take_scale(operands: dict[str, Operand], name: str, factor: Factor, axes: Geometry) -> Scale:
    """Removes the tables of the factor `name` from `operands`."""

    def side(given: int | None, axis: Axis) -> int:
        # Matrices of one row may have become the rows of one matrix, and each keeps its scale.
        steps = (step for each, step in axis.strides.items() if each.endswith(("_scale", "_zero")))
        return given or (1 if axis is not axes.depth and any(steps) else WHOLE)

    rows, columns = map(side, factor.block, axes.of(name))
    zero = operands.pop(f"{name}_zero") if factor.zero is None else factor.zero
    return Scale(operands.pop(f"{name}_scale"), (rows, columns), zero, (0, factor.shift))

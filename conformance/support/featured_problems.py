"""Grouped, gated and scaled problems without arrays."""

import dataclasses

from conformance.support.problems import packed_problem
from cutlass_py.backends.expression import UP, Epilogue, apply
from cutlass_py.backends.problem import Groups, Operand, Scale
from cutlass_py.core import elements as e


def featured_problem(m, n, k, type="bf16", orders="NT", *, groups=0, axis="m", gated=False, scaled=False):
    """If `scaled`, A has a scale for each 1x128 and B for each 128x128."""
    problem = packed_problem(groups or 1, m, n, k, type, orders)
    a, b, d = problem.a, problem.b, problem.d._replace(element=e.bfloat16_t)
    expression, accumulator = problem.epilogue.expression, e.float32 if scaled else problem.accumulator
    if groups:
        a = _shared(a)
        b, d = (_shared(b), d) if axis == "k" else (b, _shared(d))
    if scaled:
        a = a._replace(scale=Scale(Operand(e.float32, (0, 0, k, 1)), (1, 128)))
        b = b._replace(scale=Scale(Operand(e.float32, (0, n * k, n, 1)), (128, 128)))
    if gated:
        b, expression = b._replace(up=b), apply("multiply", apply("silu", expression), UP)
    return dataclasses.replace(
        problem,
        a=a,
        b=b,
        d=d,
        accumulator=accumulator,
        epilogue=Epilogue(expression, e.float32),
        groups=Groups(Operand(e.int32_t, (0, 0, 0, 1)), axis) if groups else None,
    ).normalized()


def _shared(operand):
    return operand._replace(strides=(0, 0, *operand.strides[2:]))

"""Epilogues as expression trees, which the CPU evaluates and the GPU compiles.

An epilogue maps one accumulator to one output. Its leaves are the accumulator, run-time scalars,
and input arrays that broadcast against the output, each converted to the compute type. Every
operation rounds to the compute type.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..core.elements import ElementType
from ..core.rounding import FloatRoundStyle

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh")


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """An operation on `operands`, or a leaf that `slot` numbers. Make one with the functions below.

    Operations have the names of NumPy's ufuncs, or are an activation, ``erf``, ``fma`` or ``where``.
    Equal expressions are one object, so hashing costs the same however deep they are.
    """

    op: str
    operands: tuple[Expression, ...]
    slot: int

    def walk(self) -> list[Expression]:
        """Every distinct node, operands first."""
        seen: dict[Expression, None] = {}

        def visit(node: Expression) -> None:
            if node not in seen:
                for operand in node.operands:
                    visit(operand)
                seen[node] = None

        visit(self)
        return list(seen)

    def evaluate(
        self, leaves: Mapping[str, Sequence[Any]], read: Callable[[Any], Any], apply: Callable[..., Any]
    ) -> Any:
        """The value, where a leaf's is ``read(leaves[op][slot])`` and another's is ``apply(op, *values)``."""
        nodes = self.walk()
        last_use = {operand: node for node in nodes for operand in node.operands}
        values: dict[Expression, Any] = {}
        for node in nodes:
            operands = [values[x] for x in node.operands]
            values[node] = apply(node.op, *operands) if operands else read(leaves[node.op][node.slot])
            for operand in set(node.operands):  # Each value may be as large as the result.
                if last_use[operand] is node:
                    del values[operand]
        return values[self]

    def substituted(self, leaves: Mapping[Expression, Expression]) -> Expression:
        """With each of `leaves` replaced by what it maps to."""
        new: dict[Expression, Expression] = {}
        for node in self.walk():
            operands = [new[x] for x in node.operands]
            new[node] = apply(node.op, *operands) if operands else leaves.get(node, node)
        return new[self]

    def __repr__(self) -> str:
        numbers = {node: number for number, node in enumerate(self.walk())}
        return " ".join(f"{node.op}{[numbers[x] for x in node.operands] or node.slot}" for node in numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _node, (self.op, self.operands, self.slot)


_nodes: WeakValueDictionary[tuple[Any, ...], Expression] = WeakValueDictionary()


def _node(op: str, operands: tuple[Expression, ...] = (), slot: int = 0) -> Expression:
    key = op, operands, slot
    return _nodes.get(key) or _nodes.setdefault(key, Expression(*key))


ACCUMULATOR = _node("accumulator")
UP = _node("up")
"""A gated product's second accumulator, that of `Operand.up`. `ACCUMULATOR` is then the gate's."""
ZERO = _node("zero")


def scalar(slot: int) -> Expression:
    """The run-time scalar number `slot`."""
    return _node("scalar", slot=slot)


def source(slot: int) -> Expression:
    """The element of the input array number `slot`."""
    return _node("source", slot=slot)


def apply(op: str, *operands: Expression) -> Expression:
    # The name is written into CUDA source, and a subclass of str may format as anything.
    return _node(str.__str__(op), operands)


ALPHA, BETA = scalar(0), scalar(1)


def linear(
    c: Expression | None = None,
    bias: Expression | None = None,
    alpha: Expression = ALPHA,
    beta: Expression = BETA,
    sums: Expression = ACCUMULATOR,
) -> Expression:
    """``alpha * sums + (beta * c + bias)``, in the order of operations that CUTLASS uses."""
    if c is None:
        addend = bias
    else:
        addend = apply("multiply", beta, c) if bias is None else apply("fma", beta, c, bias)
    return apply("multiply", alpha, sums) if addend is None else apply("fma", alpha, sums, addend)


class Epilogue(NamedTuple):
    """What turns an accumulator into an output.

    Conversions to the compute type and to the output type round by `rounding`, and saturate for
    integers and fp8. Arithmetic in an integer compute type wraps.
    """

    expression: Expression
    compute: ElementType
    rounding: FloatRoundStyle = FloatRoundStyle.round_to_nearest

    @property
    def scalar_count(self) -> int:
        return 1 + max((node.slot for node in self.expression.walk() if node.op == "scalar"), default=0)

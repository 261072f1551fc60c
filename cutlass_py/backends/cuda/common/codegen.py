"""Writes ``problem.cuh``: the types, constants and epilogue that specialise a kernel."""

from __future__ import annotations

import functools

from ....core.elements import ElementType, uint8_t
from ....core.rounding import FloatRoundStyle
from ...expression import Epilogue, Expression
from ...problem import MAX_ALIGNMENT, Operand, Problem, TileOrder, UnsupportedError
from .invariance import settles_nans, settles_zeros
from .scheduler import BAND_COLUMNS


def problem_header(
    problem: Problem,
    access: tuple[int, int] | None = None,
    output_access: int = 16,
    order: TileOrder = "bands",
    **constants: float,
) -> str:
    """The header for `problem`, with a family's `constants` in the namespace ``host``.

    `access` limits the vector widths of A and B, and `output_access` those of D and the sources. A
    family that cannot use wider accesses sets them, so that more problems share its kernels.
    """
    m, n, k = problem.m, problem.n, problem.k
    access_a, access_b = access or (16, 16)
    sources = ", ".join(_tensor(source, m, n, output_access) for source in problem.sources)
    rounding = problem.epilogue.rounding or FloatRoundStyle.round_to_nearest
    lines = [
        "namespace cutlass_py {",
        f"using TensorA = {_tensor(problem.a, m, k, access_a)};",
        f"using TensorB = {_tensor(problem.b, k, n, access_b)};",
        f"using TensorD = {_tensor(problem.d, m, n, output_access)};",
        f"using Sources = TensorList<{sources}>;",
        f"using Accumulator = {_type(problem.accumulator)};",
        f"using Compute = {_type(problem.epilogue.compute)};",
        f"constexpr auto kRounding = Rounding({int(rounding)});",
        f"constexpr int kSourceCount = {len(problem.sources)};",
        f"constexpr int kScalarCount = {problem.epilogue.scalar_count};",
        f"constexpr bool kBackAndForth = {order in ('bands', 'columns'):d};",
        f"constexpr bool kBandsOfColumns = {order in BAND_COLUMNS:d};",
        f"constexpr bool kSaturate = {problem.may_saturate:d};",
        f"constexpr auto kGroupAxis = Axis::k{problem.groups.axis.upper() if problem.groups else None};",
        f"constexpr bool kGatedA = {bool(problem.a.up):d}, kGatedB = {bool(problem.b.up):d};",
        f"#define COMPANION_FIELDS {' '.join(_companion_fields(problem))}",
        "namespace host {",
        *(f"constexpr auto {name} = {str(value).lower()};" for name, value in constants.items()),
        "}",
        "DEVICE Compute evaluate(Compute accumulator, Compute const* scalar, Compute const* source,",
        "                        Compute up = {}) {",
        *[f"  {sums} = op::add({sums}, Compute{{}});" for sums in ("accumulator", "up")]
        * settles_zeros(problem),
        *_statements(problem.epilogue, settles_nans(problem)),
        "}",
        "}",
    ]
    return "\n".join(lines) + "\n"


def widest_access(operand: Operand, rows: int, columns: int) -> int:
    """Elements that one aligned access can move along the contiguous axis, never across its end."""
    outer, inner, row, column = operand.strides
    if 1 not in (row, column):
        return 1
    multiples = (outer | inner | row | columns) if column == 1 else (outer | inner | column | rows)
    size = operand.element.size
    multiples = multiples * size | operand.alignment | MAX_ALIGNMENT
    return max(1, (multiples & -multiples) // size)


def _type(element: ElementType) -> str:
    if element.bits < 8:
        raise UnsupportedError(f"no GPU kernel reads or writes {element} here")
    return element.name


def _companion_fields(problem: Problem) -> list[str]:
    """Their strides are left to run time, since an extent of 1 would otherwise mean another kernel."""
    companions = [*problem.operands()][3 + len(problem.sources) :]
    return [f"{_of_any_strides(operand)} {name};" for name, operand, _ in companions]


def _of_any_strides(operand: Operand) -> str:
    """Packed codes are declared as bytes, though their strides count codes."""
    return f"Tensor<{_type(uint8_t if operand.is_packed else operand.element)}, Step::kAny, Step::kAny, 1>"


def _tensor(operand: Operand, rows: int, columns: int, most: int) -> str:
    if operand.is_packed:
        return _of_any_strides(operand)
    row, column = ({0: "kZero", 1: "kOne"}.get(stride, "kAny") for stride in operand.strides[2:])
    access = min(most, widest_access(operand, rows, columns))
    listing = f", Listing::k{operand.encoding.listing.title()}" if operand.encoding.listing else ""
    return f"Tensor<{_type(operand.element)}, Step::{row}, Step::{column}, {access}{listing}>"


@functools.lru_cache(maxsize=256)
def _statements(epilogue: Epilogue, one_nan: bool) -> list[str]:
    """One line an operation. Names come from the expression's fixed vocabulary, never from a user."""
    is_narrow = epilogue.compute.kind == "float" and epilogue.compute.bits < 32
    names: dict[Expression, str] = {}
    lines: list[str] = []
    for node in epilogue.expression.walk():
        if node.operands:
            operands = [names[operand] for operand in node.operands]
            if is_narrow:
                call = (
                    f"convert<Compute>(op::{node.op}({', '.join(f'convert<float>({x})' for x in operands)}))"
                )
            else:
                call = f"op::{node.op}({', '.join(operands)})"
            names[node] = f"t{len(lines)}"
            lines.append(f"  Compute const {names[node]} = {call};")
        else:
            leaves = {"accumulator": "accumulator", "up": "up", "zero": "Compute{}"}
            names[node] = leaves.get(node.op, f"{node.op}[{node.slot}]")
    result = names[epilogue.expression]
    return [*lines, f"  return op::one_nan({result});" if one_nan else f"  return {result};"]

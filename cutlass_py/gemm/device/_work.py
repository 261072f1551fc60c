"""From an operator and its arguments to the work that the back ends take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ...backends import expression
from ...backends.problem import PLAIN, Encoding, KernelConfig, Problem
from ...core import arch
from ...core.arrays import LibraryName
from ...core.blocked_layouts import Interleaved
from ...core.elements import ElementType, float32, tfloat32_t
from ...core.integers import ceil_div
from ...core.layouts import RowMajor
from ...core.pointer import Pointer
from ...core.status import Status
from ...epilogue.thread._params import ScalingParams
from ._arguments import GemmArguments
from ._kernel import kernel_config
from ._validation import (
    Matrices,
    Refusal,
    check_address,
    check_leading_dimension,
    check_memory,
    check_multiples,
    common_device,
)

if TYPE_CHECKING:
    from ._operator import DeviceOperator

_INNER_OPERATIONS: dict[type, Any] = {
    arch.OpMultiplyAdd: "add",
    arch.OpMultiplyAddSaturate: "saturate",
    arch.OpXorPopc: "xor_popc",
}
# The operand whose type, layout and alignment each has.
_TYPED_AS = {"A": "A", "B": "B", "C": "C", "D": "C"}
# CUTLASS 2.0 asks the alignment of both extents of each operand, although only the contiguous one needs it.
_AXES_OF = {"A": "mk", "B": "kn", "C": "mn", "D": "mn"}


class Sizes(NamedTuple):
    m: int
    n: int
    k: int
    batch_count: int = 1
    split_k_slices: int = 1


class Place(NamedTuple):
    """Where a caller says that A, B, C or D lies. Distances are in the pointer's elements."""

    name: str
    pointer: Pointer | None
    leading_dimension: int
    batch_stride: int = 0
    imaginary: int | None = None
    """If it is planar, from the real parts to the imaginary."""


class Work(NamedTuple):
    """Sound arguments, in the back ends' terms."""

    problem: Problem
    config: KernelConfig
    device: int
    library: LibraryName
    scalars: tuple[Any, ...]
    arguments: tuple[Matrices, ...]
    """A, B, D, the epilogue's sources, and any workspace. They keep the arrays alive."""


def reduce(operator: DeviceOperator, args: GemmArguments) -> Work:
    """Validate `args` and restate them. Raises `Refusal`."""
    operator._check_arguments(args)
    places = []
    for operand in "ABCD":
        ref = getattr(args, name := f"ref_{operand}")
        places.append(Place(name, ref._pointer, ref._layout._stride._values[0], args._batch_stride(operand)))
    m, n, k = args.problem_size
    return restate(operator, Sizes(m, n, k, args._batch_count(), args._slices()), places, args.epilogue)


def restate(operator: DeviceOperator, sizes: Sizes, places: Sequence[Place], params: Any) -> Work:
    """As `reduce`, given A, B, C and D in `places`, and the output operation's `params`."""
    check_shapes(operator, sizes, places)
    a, b, c, d = (_matrices(operator, sizes, *pair) for pair in zip("ABCD", places, strict=True))
    sources, scaled = _scaling(params, c)
    # A leading dimension of 0 is CUTLASS's way to add a bias.
    if c in sources and places[2].leading_dimension != 0:
        _check_lines(operator, sizes, "C", places[2])
    arguments = (a, b, d, *sources)
    device = common_device(arguments)
    check_memory(d, (a, b), sources)

    config = kernel_config(operator, any(source is not c for source in sources), sizes.split_k_slices)
    library = "numpy" if d.pointer is None else d.pointer._memory.library
    scalars = operator.EpilogueOutputOp._scalars(params)
    return Work(_problem(operator, arguments, scaled), config, device, library, scalars, arguments)


def check_sizes(sizes: Sizes) -> None:
    if min(sizes[:4]) < 0:
        found = f"problem_size is {sizes[:3]} and batch_count is {sizes.batch_count}"
        raise Refusal(Status.kErrorInvalidProblem, f"sizes must not be negative, but {found}")
    if sizes.split_k_slices < 1:
        reason = f"split_k_slices must be at least 1, but is {sizes.split_k_slices}"
        raise Refusal(Status.kErrorInvalidProblem, reason)


def check_shapes(operator: DeviceOperator, sizes: Sizes, places: Sequence[Place]) -> None:
    """The checks that null pointers pass."""
    check_sizes(sizes)
    for operand, place in zip("ABCD", places, strict=True):
        _check_alignment(operator, sizes, operand, place)
    for operand, place in zip("ABCD", places, strict=True):
        if operand != "C":
            _check_lines(operator, sizes, operand, place)


def typical_problem(operator: DeviceOperator) -> Problem:
    """One packed tile, to ask about the kernel of an operator that has no arguments yet."""
    sizes = Sizes(*operator.ThreadblockShape.toCoord())
    a, b, c, d = (
        _matrices(operator, sizes, operand, Place(operand, None, _lines(operator, sizes, operand)[1]))
        for operand in "ABCD"
    )
    return _problem(operator, (a, b, d, c), expression.linear(expression.source(0)))


def _check_alignment(operator: DeviceOperator, sizes: Sizes, operand: str, place: Place) -> None:
    constant = f"kAlignment{_TYPED_AS[operand]}"
    alignment = getattr(operator, constant)
    check_address(place.name, place.pointer, alignment, constant)
    if alignment > 1:
        quantities = {
            f"{place.name}'s leading dimension": place.leading_dimension,
            f"stride_{operand}": place.batch_stride,
            **{f"problem_size.{axis}()": getattr(sizes, axis) for axis in _AXES_OF[operand]},
        }
        check_multiples(quantities, alignment, constant)


def _orientation(operator: DeviceOperator, operand: str) -> tuple[bool, int]:
    """Whether the leading dimension separates rows, and how many at a time."""
    layout = getattr(operator, f"Layout{_TYPED_AS[operand]}")
    if isinstance(layout, Interleaved):
        return layout._is_row_major, layout.kInterleave
    return layout is RowMajor, 1


def _lines(operator: DeviceOperator, sizes: Sizes, operand: str) -> tuple[int, int]:
    """How many runs of neighbouring elements a matrix has, and their length."""
    is_row_major, group = _orientation(operator, operand)
    lines, length = (getattr(sizes, axis) for axis in _AXES_OF[operand][:: 1 if is_row_major else -1])
    return ceil_div(lines, group), length * group


def _check_lines(operator: DeviceOperator, sizes: Sizes, operand: str, place: Place) -> None:
    lines, length = _lines(operator, sizes, operand)
    if sizes.m and sizes.n and sizes.batch_count and length:
        check_leading_dimension(place.name, place.leading_dimension, lines, length)


def _matrices(operator: DeviceOperator, sizes: Sizes, operand: str, place: Place) -> Matrices:
    rows, columns = (getattr(sizes, axis) for axis in _AXES_OF[operand])
    (is_row_major, group), leading = _orientation(operator, operand), place.leading_dimension
    (row, column), groups = ((leading, group), (group, 1)) if is_row_major else ((group, leading), (1, group))
    element: ElementType = getattr(operator, f"Element{_TYPED_AS[operand]}")
    if operand in "AB" and element is float32 and operator.OperatorClass is not arch.OpClassSimt:
        element = tfloat32_t  # Tensor cores have no other way to multiply f32.
    encoding = Encoding(groups, operator._conjugates(operand), place.imaginary)
    return Matrices(
        place.name,
        place.pointer,
        element,
        (sizes.batch_count, rows, columns),
        (place.batch_stride, row, column),
        PLAIN if encoding == PLAIN else encoding,
    )


def _scaling(params: Any, c: Matrices) -> tuple[list[Matrices], expression.Expression]:
    """The arrays that ``alpha * accumulator + beta * C`` reads, and its expression."""
    if not isinstance(params, ScalingParams):
        return [], expression.ACCUMULATOR
    sources = [c] if params.beta_ptr is not None or params.beta != 0 else []
    addend = expression.source(0) if sources else None

    def factor(name: str, by_value: expression.Expression) -> expression.Expression:
        pointer = getattr(params, name)
        if pointer is None:
            return by_value
        check_address(f"epilogue.{name}", pointer, 1, "its alignment")
        sources.append(Matrices(f"epilogue.{name}", pointer, pointer.element, c.extents, (0, 0, 0)))
        return expression.source(len(sources) - 1)

    alpha, beta = factor("alpha_ptr", expression.ALPHA), factor("beta_ptr", expression.BETA)
    scaled = expression.linear(addend, alpha=alpha, beta=beta)
    if params.beta_ptr is not None:
        # Only the kernel learns whether this beta is zero, and 0 * NaN must not reach D.
        scaled = expression.apply("where", beta, scaled, expression.linear(alpha=alpha))
    return sources, scaled


def _problem(
    operator: DeviceOperator, arguments: tuple[Matrices, ...], scaled: expression.Expression
) -> Problem:
    a, b, d, *sources = arguments
    batch_count, m, n = d.extents
    return Problem(
        m,
        n,
        a.extents[2],
        (1, batch_count),
        a.operand,
        b.operand,
        d.operand,
        tuple(source.operand for source in sources),
        operator.ElementAccumulator,
        operator.EpilogueOutputOp._epilogue(scaled),
        _INNER_OPERATIONS[operator.Operator],
        tile_order=operator.ThreadblockSwizzle._order,
    )

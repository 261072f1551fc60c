"""From an operator and its arguments to the problem and the kernel that the back ends take."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

from ...backends import expression
from ...backends.cuda.simt import can_stage
from ...backends.problem import KernelConfig, Mnk, Problem
from ...core import arch
from ...core.arrays import LibraryName
from ...core.elements import ElementType, float32, tfloat32_t
from ...core.layouts import RowMajor
from ...core.shapes import GemmShape
from ...core.status import Status
from ...epilogue.thread import LinearCombination
from ._arguments import GemmArguments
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
_ALIGNMENT_OF = {"A": "kAlignmentA", "B": "kAlignmentB", "C": "kAlignmentC", "D": "kAlignmentC"}
# CUTLASS 2.0 asks this of both extents of each operand, although only the contiguous one needs it.
_AXES_OF = {"A": "mk", "B": "kn", "C": "mn", "D": "mn"}


class Work(NamedTuple):
    """Sound arguments, in the back ends' terms."""

    problem: Problem
    config: KernelConfig
    device: int
    library: LibraryName
    scalars: tuple[Any, ...]
    arguments: tuple[Matrices, ...]
    """A, B, D and the epilogue's sources. They keep the arrays alive."""


def reduce(operator: DeviceOperator, args: GemmArguments) -> Work:
    """Validate `args` and restate them. Raises `Refusal`."""
    if min(*args.problem_size, args._batch_count()) < 0:
        sizes = f"problem_size is {tuple(args.problem_size)} and batch_count is {args._batch_count()}"
        raise Refusal(Status.kErrorInvalidProblem, f"sizes must not be negative, but {sizes}")
    for operand in "ABCD":
        _check_alignment(operator, args, operand)

    a, b, c, d = (_matrices(operator, args, operand) for operand in "ABCD")
    sources, scaled = _scaling(args.epilogue, c)
    if not d.is_empty:
        for matrices in (a, b, d):
            _check_lines(matrices, getattr(args, matrices.name))
        # A leading dimension of 0 is CUTLASS's way to add a bias.
        if c in sources and args.ref_C.stride(0) != 0:
            _check_lines(c, args.ref_C)
    arguments = (a, b, d, *sources)
    device = common_device(arguments)
    check_memory(d, (a, b), sources)

    problem = _problem(operator, arguments, scaled)
    library = "numpy" if d.pointer is None else d.pointer._memory.library
    scalars = operator.EpilogueOutputOp._scalars(args.epilogue.alpha, args.epilogue.beta)
    config = kernel_config(operator, has_scalar_pointers=any(source is not c for source in sources))
    return Work(problem, config, device, library, scalars, arguments)


def typical_problem(operator: DeviceOperator) -> Problem:
    """One packed tile, to ask about the kernel of an operator that has no arguments yet."""
    args = operator.Arguments()
    args.problem_size = operator.ThreadblockShape.toCoord()
    for operand in "ABCD":
        ref = getattr(args, f"ref_{operand}")
        ref.reset(None, ref.Layout.packed(args.problem_size._pick(_AXES_OF[operand])))
    a, b, c, d = (_matrices(operator, args, operand) for operand in "ABCD")
    return _problem(
        operator, (a, b, d._replace(extents=(1, *d.extents[1:])), c), expression.linear(expression.source(0))
    )


def kernel_config(operator: DeviceOperator, has_scalar_pointers: bool = False) -> KernelConfig:
    """The kernel that the template arguments ask for."""
    is_transposed = operator.LayoutC is not RowMajor
    access = operator.kAlignmentA, operator.kAlignmentB
    config = KernelConfig(
        _family(operator),
        _mnk(operator.ThreadblockShape),
        _mnk(operator.WarpShape),
        _mnk(operator.InstructionShape),
        operator.kStages,
        access=access[::-1] if is_transposed else access,
        transposed=is_transposed,
    )
    # GemmEpilogue scales real sums and reads one array, C.
    is_linear = isinstance(operator.EpilogueOutputOp, LinearCombination) and not has_scalar_pointers
    if config.family == "simt" and is_linear and operator.ElementC.kind != "complex" and can_stage(config):
        return dataclasses.replace(config, staged_epilogue=True)
    return config


def _family(operator: DeviceOperator) -> Any:
    if operator.OperatorClass is arch.OpClassSimt:
        return "simt"
    if operator.OperatorClass is arch.OpClassWmmaTensorOp:
        return "wmma"
    has_wgmma = operator.ArchTag.kMinComputeCapability >= 90 and operator.ElementA.bits < 64
    return "wgmma" if has_wgmma else "mma"


def _mnk(shape: GemmShape) -> Mnk:
    return Mnk(shape.kM, shape.kN, shape.kK)


def _extent(args: GemmArguments, axis: str) -> int:
    return args.problem_size._values["mnk".index(axis)]


def _check_alignment(operator: DeviceOperator, args: GemmArguments, operand: str) -> None:
    name, constant = f"ref_{operand}", _ALIGNMENT_OF[operand]
    ref, alignment = getattr(args, name), getattr(operator, constant)
    check_address(name, ref._pointer, alignment, constant)
    quantities = {
        f"{name}'s leading dimension": ref._layout._stride._values[0],
        f"stride_{operand}": args._batch_stride(operand),
        **{f"problem_size.{axis}()": _extent(args, axis) for axis in _AXES_OF[operand]},
    }
    check_multiples(quantities, alignment, constant)


def _matrices(operator: DeviceOperator, args: GemmArguments, operand: str) -> Matrices:
    ref = getattr(args, f"ref_{operand}")
    rows, columns = (_extent(args, axis) for axis in _AXES_OF[operand])
    (leading,) = ref._layout._stride
    row, column = (leading, 1) if isinstance(ref._layout, RowMajor) else (1, leading)
    element: ElementType = ref._type.Element
    if operand in "AB" and element is float32 and operator.OperatorClass is not arch.OpClassSimt:
        element = tfloat32_t  # Tensor cores have no other way to multiply f32.
    extents = args._batch_count(), rows, columns
    return Matrices(
        f"ref_{operand}", ref._pointer, element, extents, (args._batch_stride(operand), row, column)
    )


def _check_lines(matrices: Matrices, ref: Any) -> None:
    if not matrices.is_empty:
        length, lines = ref._layout._split(matrices.extents[1:])
        check_leading_dimension(matrices.name, ref._layout._stride[0], lines, length)


def _scaling(params: Any, c: Matrices) -> tuple[list[Matrices], expression.Expression]:
    """The arrays that ``alpha * accumulator + beta * C`` reads, and its expression."""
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
        is_needed = expression.apply("not_equal", beta, expression.ZERO)
        scaled = expression.apply("where", is_needed, scaled, expression.linear(alpha=alpha))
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
    )

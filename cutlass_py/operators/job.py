"""A request, checked and restated in the back ends' terms."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..backends import expression
from ..backends.problem import PLAIN, Encoding, KernelConfig, Problem, operand_fields, source_name
from ..core.arrays import LibraryName
from ..epilogue.thread._params import ScalingParams
from .checks import Matrices, check_address, check_lines, check_memory, check_shapes, common_device
from .indices import check_distinct, index_array, indexed
from .request import Form, Place, Request, Signature, Sizes


class Job(NamedTuple):
    problem: Problem
    config: KernelConfig
    device: int
    library: LibraryName
    scalars: tuple[Any, ...]
    operands: Mapping[str, Matrices]
    """The memory of each of `problem`'s operands, by name."""
    arguments: tuple[Matrices, ...]
    """All the memory that a run touches, which this keeps alive."""
    outputs: tuple[Matrices, ...]
    """The part of it that a run writes."""
    processors: int = 0
    """For stream-K, the most multiprocessors to share the work among."""


def validate(request: Request) -> Job:
    """Raises `Refusal`."""
    signature, sizes, places, params = request
    params = signature.output_op._as_default(params)
    check_shapes(request)
    a, b, c, d = (matrices(*request.operand(operand)) for operand in "ABCD")
    sources, scaled = _scaling(params, c)
    # A leading dimension of 0 is CUTLASS's way to add a bias.
    if c in sources and places["C"].leading_dimension != 0:
        check_lines(*request.operand("C"))
    operands = {"a": a, "b": b, "d": d} | {source_name(slot): each for slot, each in enumerate(sources)}
    if any(place.indices for place in places.values()):
        operands |= _indexed_operands(request, operands, c in sources)
    device = common_device(operands.values())
    check_memory(operands)

    config = signature.config
    # GemmEpilogue reads one array, C, and so cannot take alpha or beta by pointer.
    is_staged = config.staged_epilogue and all(source is c for source in sources)
    if (sizes.split_k_slices, is_staged) != (config.split_k, config.staged_epilogue):
        config = dataclasses.replace(config, split_k=sizes.split_k_slices, staged_epilogue=is_staged)
    library = "numpy" if d.pointer is None else d.pointer._memory.library
    problem, scalars = _problem(request, operands, scaled), signature.output_op._scalars(params)
    return Job(problem, config, device, library, scalars, operands, tuple(operands.values()), (d,))


def typical_problem(signature: Signature) -> Problem:
    """One packed tile, to ask about the kernel of an operator that has no arguments yet."""
    sizes = Sizes(*signature.tile)
    places = {name: Place(name, None, form.lines(sizes)[1]) for name, form in signature.forms.items()}
    request = Request(signature, sizes, places)
    a, b, c, d = (matrices(*request.operand(operand)) for operand in "ABCD")
    operands = {"a": a, "b": b, "d": d, source_name(0): c}
    return _problem(request, operands, expression.linear(expression.source(0)))


def matrices(form: Form, place: Place, sizes: Sizes) -> Matrices:
    (is_row_major, group), leading = form.orientation, place.leading_dimension
    step = group * place.step
    (row, column), groups = ((leading, step), (group, 1)) if is_row_major else ((step, leading), (1, group))
    encoding = Encoding(groups, form.conjugate, place.imaginary, reordered=form.reordered)
    return Matrices(
        place.name,
        place.pointer,
        form.element,
        (sizes.batch_count, *form.extents(sizes)),
        (place.batch_stride, row, column),
        PLAIN if encoding == PLAIN else encoding,
    )


def _indexed_operands(request: Request, plain: Mapping[str, Matrices], reads_c: bool) -> dict[str, Matrices]:
    """Those of the operands `plain` whose lines are gathered or scattered, and their indices."""
    names = {"A": "a", "B": "b", "D": "d"}
    if reads_c and request.places["C"].leading_dimension:  # A bias is the same at every index.
        names["C"] = source_name(0)
    found = {}
    for operand, name in names.items():
        if request.places[operand].indices:
            found[name] = indexed(plain[name], *request.operand(operand))
            if operand != "C":
                found[f"{name}_indices"] = index_array(*request.operand(operand))
    if "d" in found and not plain["d"].is_empty:
        check_distinct(found["d_indices"])
    return found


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


def _problem(request: Request, operands: Mapping[str, Matrices], scaled: expression.Expression) -> Problem:
    signature, sizes = request.signature, request.sizes
    return Problem(
        *sizes[:3],
        (1, sizes.batch_count),
        **operand_fields({name: each.operand for name, each in operands.items()}),
        accumulator=signature.accumulator,
        epilogue=signature.output_op._epilogue(scaled),
        operator=signature.inner,
    )

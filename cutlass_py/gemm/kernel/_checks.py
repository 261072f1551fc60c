"""What a kernel checks of the whole problem before a block writes, since a GPU would fault or race."""

from __future__ import annotations

from typing import Any

from ...core.arrays import CPU, device_name
from ...core.blocked_layouts import is_operand_layout
from ...core.struct import Struct
from ...operators.checks import Matrices, Refusal, check_address, check_lines, check_memory
from ...operators.job import matrices
from ...operators.request import Form, Place, Sizes

_AXES = {"A": "mk", "B": "kn", "C": "mn", "D": "mn"}
_ROLES = {"A": "a", "B": "b", "C": "source", "D": "d"}


def check_operands(kernel: Any, params: Any, count: int, strides: dict[str, int]) -> None:
    """Check the operands that `strides` names, each of which is `count` matrices that lie so far apart."""
    m, n, k = params.problem_size
    sizes, operands = Sizes(m, n, k, count), {}
    try:
        for operand, stride in strides.items():
            ref = getattr(params, name := f"ref_{operand}")
            if (pointer := ref.data()) and pointer._memory.device != CPU:
                where = device_name(pointer._memory.device)
                raise TypeError(f"a kernel models threads on a CPU, so {name} must not be on {where}")
            derived = getattr(params, f"params_{operand}")
            if isinstance(derived, Struct) and derived != derived._type(ref.layout()):
                raise ValueError(
                    f"params_{operand} was made for another leading dimension than that of {name}; "
                    "assign both, or make a new Params"
                )
            # A layout of the user's own has no leading dimension, so only its accesses can be checked.
            if is_operand_layout(ref.Layout):
                alignment = kernel._alignment(operand), f"kAlignment{operand.replace('D', 'C')}"
                form = Form(_AXES[operand], ref.Element, ref.Layout, *alignment, False)
                place = Place(name, pointer, ref.stride(0), stride)
                operands[_ROLES[operand]] = _checked(operand, form, place, sizes)
        if "d" in operands:
            check_memory(operands)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None


def _checked(operand: str, form: Form, place: Place, sizes: Sizes) -> Matrices:
    check_address(place.name, place.pointer, form.alignment, form.alignment_name)
    # An access is masked whole or not at all, and so is a group of interleaved lines.
    (is_row_major, group), (_, length) = form.orientation, form.lines(sizes)
    across = form.axes[not is_row_major]
    multiples = {
        "its leading dimension": (place.leading_dimension, form.alignment),
        "the stride between its matrices": (place.batch_stride * (sizes.batch_count > 1), form.alignment),
        f"problem_size.{form.axes[is_row_major]}()": (length, form.alignment),
        f"problem_size.{across}()": (getattr(sizes, across), group),
    }
    for name, (value, unit) in multiples.items():
        if value % unit:
            raise ValueError(f"{place.name} moves {unit} elements at a time, but {name} is {value}")
    if operand != "C" or place.leading_dimension:  # A leading dimension of 0 adds one line to all.
        check_lines(form, place, sizes)
    return matrices(form, place, sizes)

"""Whether an operator may run. These are pure functions of addresses and extents, and touch no memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...backends.arrays import memory
from ...backends.problem import PLAIN, Encoding, Operand, address_alignment
from ...core.arrays import CPU, device_name
from ...core.elements import ElementType
from ...core.integers import ceil_div
from ...core.pointer import Pointer
from ...core.status import Status


class Refusal(Exception):
    """Why an operator returns `status`. It never reaches the caller."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Matrices(NamedTuple):
    """One argument of an operator: a batch of matrices, or a scalar that is broadcast to one."""

    name: str
    pointer: Pointer | None
    element: ElementType
    extents: tuple[int, int, int]
    """Batches, rows and columns."""
    strides: tuple[int, int, int]
    """Elements between batches, rows and columns."""
    encoding: Encoding = PLAIN

    @property
    def axes(self) -> list[tuple[int, int]]:
        """The extent and stride of each axis of its memory. A last partial group of lines counts as whole."""
        if self.encoding is PLAIN:
            return list(zip(self.extents, self.strides, strict=True))
        groups, imaginary = (1, *self.encoding.groups), self.encoding.imaginary
        axes = [
            (ceil_div(x, group), step)
            for x, group, step in zip(self.extents, groups, self.strides, strict=True)
        ]
        return [*axes, (max(groups), 1), (1, 0) if imaginary is None else (2, imaginary)]

    @property
    def span(self) -> tuple[int, int]:
        """Its lowest and highest elements, counted from the pointer."""
        low = high = 0
        for extent, stride in self.axes:
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        return low, high

    @property
    def is_empty(self) -> bool:
        return 0 in self.extents

    @property
    def address(self) -> int:
        return 0 if self.pointer is None else self.pointer.address

    @property
    def operand(self) -> Operand:
        return Operand(self.element, (0, *self.strides), address_alignment(self.address), self.encoding)


def check_multiples(quantities: dict[str, int], alignment: int, constant: str) -> None:
    """Each of `quantities`, in elements, must be a multiple of the operator's `constant`."""
    for name, value in quantities.items():
        if value % alignment:
            reason = f"{name} is {value}, which is not a multiple of {constant} = {alignment}"
            raise Refusal(Status.kErrorMisalignedOperand, reason)


def check_address(name: str, pointer: Pointer | None, alignment: int, constant: str) -> None:
    """A vector of `alignment` elements must be loadable at `pointer`, which must at least start a byte."""
    if pointer is None:
        return
    bits = max(alignment * pointer.element.bits, 8)
    if excess := pointer._bit % bits:
        raise Refusal(
            Status.kErrorMisalignedOperand,
            f"{name} starts {excess / 8:g} bytes past a {bits // 8}-byte boundary, "
            f"which {constant} = {alignment} elements of {pointer.element} need",
        )


def check_leading_dimension(name: str, leading_dimension: int, lines: int, length: int) -> None:
    """Lines of `length` elements must not run into each other."""
    if lines > 1 and leading_dimension < length:
        raise Refusal(
            Status.kErrorInvalidLayout,
            f"{name} has a leading dimension of {leading_dimension}, but lines of {length} elements",
        )


def check_memory(output: Matrices, factors: Sequence[Matrices], sources: Sequence[Matrices]) -> None:
    """Every element must exist, and writing `output` must change no input that is still to be read."""
    if output.is_empty:
        return
    inputs = [each for each in (*factors, *sources) if not each.is_empty]
    for each in (*inputs, output):
        _check_bounds(each)
    assert output.pointer is not None
    if not output.pointer._writable:
        raise Refusal(Status.kErrorInvalidProblem, f"{output.name} is read-only")
    if memory.overlaps_itself(_region(output)):
        raise Refusal(
            Status.kErrorInvalidLayout,
            f"{output.name} overlaps itself: its batches, rows and columns number {output.extents}, "
            f"and lie {output.strides} elements apart",
        )
    for each in inputs:
        # An epilogue reads an element just before it writes the same one, so C may be D.
        if not (any(each is source for source in sources) and _coincide(each, output)):
            check_apart(output, each)


def check_apart(output: Matrices, other: Matrices) -> None:
    (low, high), (other_low, other_high) = bit_range(output), bit_range(other)
    if low < other_high and other_low < high and memory.overlaps(_region(other), _region(output)):
        raise Refusal(
            Status.kErrorInvalidLayout,
            f"{output.name} (at {output.address:#x}, strides {output.strides}) "
            f"overlaps {other.name} (at {other.address:#x}, strides {other.strides})",
        )


def bit_range(matrices: Matrices) -> tuple[int, int]:
    """The address, in bits, of its lowest element and of what follows its highest."""
    pointer, (low, high) = matrices.pointer, matrices.span
    assert pointer is not None
    return pointer._bit + low * pointer.element.bits, pointer._bit + (high + 1) * pointer.element.bits


def common_device(arguments: Iterable[Matrices]) -> int:
    """The one device that holds all of `arguments`."""
    devices = {each.name: each.pointer._memory.device for each in arguments if each.pointer is not None}
    if len(set(devices.values())) > 1:
        places = ", ".join(f"{name} is on {device_name(device)}" for name, device in devices.items())
        raise Refusal(Status.kErrorInvalidProblem, f"the arguments must be on one device, but {places}")
    return next(iter(devices.values()), CPU)


def check_unmoved(arguments: Iterable[Matrices]) -> None:
    """PyTorch can give a tensor new memory and free the old, at which a pointer would still point."""
    for each in arguments:
        view = each.pointer and each.pointer._memory
        if view and view.library == "torch" and view.array.data_ptr() != view.address:
            reason = f"{each.name} points into a tensor that has since been resized or given other data"
            raise Refusal(Status.kErrorInvalidProblem, reason)


def _check_bounds(matrices: Matrices) -> None:
    name, pointer, _, extents, strides, _ = matrices
    if pointer is None:
        raise Refusal(Status.kErrorInvalidProblem, f"{name} is null")
    first, last = (pointer.offset + end for end in matrices.span)
    if first < 0 or last >= pointer._count:
        raise Refusal(
            Status.kErrorInvalidProblem,
            f"{name} needs elements {first} to {last} of an array that has {pointer._count}: "
            f"its batches, rows and columns number {extents}, and lie {strides} elements apart",
        )


def _coincide(a: Matrices, b: Matrices) -> bool:
    return a.pointer == b.pointer and _used_axes(a) == _used_axes(b)


def _used_axes(matrices: Matrices) -> list[tuple[int, int]]:
    return [(extent, stride * (extent > 1)) for extent, stride in matrices.axes]


def _region(matrices: Matrices) -> memory.Region:
    """Measured in bits, so that sub-byte elements have addresses too."""
    assert matrices.pointer is not None
    extents, strides = zip(*_used_axes(matrices), strict=True)
    return memory.Region(matrices.pointer._bit, extents, strides, matrices.pointer.element.bits)

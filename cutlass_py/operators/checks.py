"""Whether an operator may run. These are pure functions of addresses and extents, and touch no memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..backends.arrays import memory
from ..backends.problem import PLAIN, Encoding, Operand, address_alignment
from ..core.arrays import CPU, device_name
from ..core.elements import ElementType
from ..core.integers import ceil_div
from ..core.pointer import Pointer
from ..core.status import Status
from .request import Form, Place, Request, Sizes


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
        extents, strides = zip(*self.axes, strict=True)
        low, end = memory.Region(0, extents, strides, 1).bounds()
        return low, end - 1

    @property
    def is_empty(self) -> bool:
        return 0 in self.extents

    @property
    def address(self) -> int:
        return 0 if self.pointer is None else self.pointer.address

    @property
    def operand(self) -> Operand:
        return Operand(self.element, (0, *self.strides), address_alignment(self.address), self.encoding)


def check_sizes(sizes: Sizes) -> None:
    if min(sizes[:4]) < 0:
        found = f"problem_size is {sizes[:3]} and batch_count is {sizes.batch_count}"
        raise Refusal(Status.kErrorInvalidProblem, f"sizes must not be negative, but {found}")
    if sizes.split_k_slices < 1:
        reason = f"split_k_slices must be at least 1, but is {sizes.split_k_slices}"
        raise Refusal(Status.kErrorInvalidProblem, reason)


def check_shapes(request: Request) -> None:
    """The checks that null pointers pass. C's lines are left out, since it may be a bias or unread."""
    check_sizes(request.sizes)
    for operand in "ABCD":
        _check_alignment(request, operand)
    for operand in "ABD":
        check_lines(*request.operand(operand))


def _check_alignment(request: Request, operand: str) -> None:
    form, place = request.signature.forms[operand], request.places[operand]
    check_address(place.name, place.pointer, form.alignment, form.alignment_name)
    if form.reordered and request.sizes.n % (group := form.orientation[1]):
        reason = (
            f"problem_size.n() is {request.sizes.n}, but ReorderedB needs whole groups of {group} columns"
        )
        raise Refusal(Status.kErrorMisalignedOperand, reason)
    if form.alignment == 1:
        return
    if place.step != 1:
        found = f"{place.name}'s elements lie {place.step} apart"
        reason = f"{found}, but {form.alignment_name} = {form.alignment} needs them to be neighbours"
        raise Refusal(Status.kErrorMisalignedOperand, reason)
    # An access runs along a line, or across the lines that interleave.
    is_row_major, group = form.orientation
    axes = form.axes if form.aligns_both_extents else form.axes[is_row_major == (group == 1)]
    quantities = {
        f"{place.name}'s leading dimension": place.leading_dimension,
        place.batch_stride_name or f"stride_{operand}": place.batch_stride,
        **{f"problem_size.{axis}()": getattr(request.sizes, axis) for axis in axes},
    }
    for name, value in quantities.items():
        if value % form.alignment:
            reason = f"{name} is {value}, which is not a multiple of {form.alignment_name} = {form.alignment}"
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


def check_lines(form: Form, place: Place, sizes: Sizes) -> None:
    """An operand's lines must not run into each other."""
    if form.layout.kStrideRank > 1:
        return  # An affine layout may weave its lines. `check_memory` finds a D that overlaps itself.
    (lines, length), name, leading = form.lines(sizes), place.name, place.leading_dimension
    has_neighbours = lines > 1 or (lines and place.indices)  # An index picks one line among several.
    if sizes.m and sizes.n and sizes.batch_count and length and has_neighbours and leading < length:
        reason = f"{name} has a leading dimension of {leading}, but lines of {length} elements"
        raise Refusal(Status.kErrorInvalidLayout, reason)


def check_memory(product: Mapping[str, Matrices]) -> None:
    """Every element of the operands must exist, and the output, "d", must be fit to write."""
    output = product["d"]
    if output.is_empty:
        return
    for each in sorted(product.values(), key=lambda each: each is output):
        if not each.is_empty:
            check_bounds(each)
    assert output.pointer is not None
    if not output.pointer._writable:
        raise Refusal(Status.kErrorInvalidProblem, f"{output.name} is read-only")
    if memory.overlaps_itself(_region(output)):
        raise Refusal(
            Status.kErrorInvalidLayout,
            f"{output.name} overlaps itself: its batches, rows and columns number {output.extents}, "
            f"and lie {output.strides} elements apart",
        )
    check_overlaps([product])


def check_overlaps(products: Sequence[Mapping[str, Matrices]]) -> None:
    """No product's "d" may change what it or another still has to read, or what another writes."""
    spans = sorted(
        (*_region(each).bounds(), index, name)
        for index, product in enumerate(products)
        if not product["d"].is_empty
        for name, each in product.items()
        if not each.is_empty
    )
    # A sweep over addresses, so that only matrices whose spans meet are compared.
    inputs: list[tuple[int, int, str]] = []
    outputs: list[tuple[int, int, str]] = []
    for low, high, index, name in spans:
        for earlier in (outputs, inputs) if name == "d" else (outputs,):
            earlier[:] = [entry for entry in earlier if entry[0] > low]
            for _, other, other_name in earlier:
                writer, reader, read = (index, other, other_name) if name == "d" else (other, index, name)
                is_source = writer == reader and read.startswith("source")
                _check_apart(products[writer]["d"], products[reader][read], is_source)
        (outputs if name == "d" else inputs).append((high, index, name))


def _check_apart(output: Matrices, other: Matrices, is_source: bool) -> None:
    if memory.clobbers(_region(output), _region(other), is_source):
        raise Refusal(
            Status.kErrorInvalidLayout,
            f"{output.name} (at {output.address:#x}, strides {output.strides}) "
            f"overlaps {other.name} (at {other.address:#x}, strides {other.strides})",
        )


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


def check_bounds(matrices: Matrices) -> None:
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


def _region(matrices: Matrices) -> memory.Region:
    """Measured in bits, so that sub-byte elements have addresses too."""
    assert matrices.pointer is not None
    extents, strides = zip(
        *((extent, stride * (extent > 1)) for extent, stride in matrices.axes), strict=True
    )
    return memory.Region(matrices.pointer._bit, extents, strides, matrices.pointer.element.bits)

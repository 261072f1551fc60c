"""A kernel behind an interface that has no template arguments."""

from __future__ import annotations

import contextlib
import functools
import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import CPU, device_name
from ..core.descriptions import OperationDescription
from ..core.pointer import as_pointer
from ..core.status import Status
from ..core.type_ids import GemmKind, ScalarPointerMode
from ..operators.checks import Refusal, check_shapes, check_sizes
from ..operators.job import Job, validate
from ..operators.prepare import Ready, check, prepare, report
from ..operators.request import Place, Request
from ..operators.several import first_of, in_one_launch, independent, run_all, with_any_table
from ._dimensions import Dimensions, check_kind, decode, dimensions_of, encoded_size
from ._listing import Listing
from ._structs import GemmArguments, GemmArrayArguments


class Operation:
    """One kernel of a `Manifest`. Its `description` says which configuration and arguments it takes.

    It has no state: `initialize` writes the configuration into the caller's host workspace, and `run`
    reads it from there. NumPy arrays run on the CPU, and GPU arrays on their GPU. A failure returns a
    `Status` before anything is written, and logs the reason as a warning. To list a kernel of your own,
    derive from this class and override its methods.
    """

    def __del__(self) -> None:
        """Runs when the last reference goes. The library's operations own nothing that needs freeing."""

    def description(self) -> OperationDescription:
        """Its name, types, layouts, alignments and tiling. For a GEMM this is a `GemmDescription`."""
        return self._description

    def can_implement(self, configuration: Any, arguments: Any) -> Status:
        """Whether these can run, or else the kind of fault, which `explain` names. It compiles nothing."""
        refusal = self._refusal(configuration, arguments)
        return Status.kSuccess if refusal is None else refusal.status

    def explain(self, configuration: Any, arguments: Any) -> str:
        """Why `can_implement` refuses these, naming the argument and its values; empty if it does not."""
        return str(self._refusal(configuration, arguments) or "")

    def get_host_workspace_size(self, configuration: Any) -> int:
        """Bytes of host memory in which `initialize` keeps `configuration`. A ``bytearray`` serves."""
        return encoded_size(configuration, self._listing.kind)

    def get_device_workspace_size(self, configuration: Any) -> int:
        """Bytes of scratch memory on the operands' device: an accumulator for each output and slice of K.

        It is 0 unless `split_k_slices` exceeds 1.
        """
        check_kind(configuration, self._listing.kind)
        m, n, _ = configuration.problem_size
        return self._partials_size(m, n, getattr(configuration, "split_k_slices", 1))

    def initialize(
        self, configuration: Any, host_workspace: Any, device_workspace: Any, stream: Any = None
    ) -> Status:
        """Check what can be checked without pointers, and write `configuration` into `host_workspace`.

        After a failure the workspace holds no configuration. Nothing is queued on `stream`.
        """
        size = self.get_host_workspace_size(configuration)
        try:
            target = _host_bytes(host_workspace)
            if len(target) < size or target.readonly:
                found = "is read-only" if target.readonly else f"has {len(target)}"
                raise Refusal(Status.kErrorInvalidProblem, f"host_workspace needs {size} bytes, but {found}")
            target[:size] = bytes(size)
            dimensions = dimensions_of(configuration, self._listing.kind)
            self._check_dimensions(dimensions)
            if device_workspace is None and (needed := self.get_device_workspace_size(configuration)):
                reason = f"split-K needs a workspace of {needed} bytes, but it is null"
                raise Refusal(Status.kErrorWorkspaceNull, reason)
        except Refusal as refusal:
            return report(self._listing.name(), refusal)
        target[:size] = dimensions.encode(self._listing.name())
        return Status.kSuccess

    def run(
        self, arguments: Any, host_workspace: Any, device_workspace: Any = None, stream: Any = None
    ) -> Status:
        """Check `arguments` as `can_implement` does, compile the kernel if need be, and compute D.

        On a GPU the work is queued on `stream`, by default the current one of D's library. A call that
        repeats the last with this `arguments` object skips the checks, and can be captured in a graph.
        """
        try:
            host = bytes(_host_bytes(host_workspace))
            run_all(self._ready(arguments, host, device_workspace, stream), stream)
        except Refusal as refusal:
            return report(self._listing.name(), refusal)
        return Status.kSuccess

    @property
    def _listing(self) -> Listing:
        raise NotImplementedError(f"{type(self).__name__} must override this method of Operation")

    @functools.cached_property
    def _description(self) -> OperationDescription:
        return self._listing.description()

    def _partials_size(self, m: int, n: int, slices: int) -> int:
        return max(m, 0) * max(n, 0) * slices * self._listing.types.accumulator.size if slices > 1 else 0

    def _refusal(self, configuration: Any, arguments: Any) -> Refusal | None:
        try:
            self._check_kind(arguments)
            for job in self._jobs(dimensions_of(configuration, self._listing.kind), arguments):
                check(job)
        except Refusal as refusal:
            return refusal
        return None

    def _ready(self, arguments: Any, host: bytes, workspace: Any, stream: Any) -> list[Ready]:
        """The launches. `arguments` remembers them, so the arrays live no longer than it does."""
        self._check_kind(arguments)
        objects = [self, workspace]
        for value in vars(arguments).values():
            objects += [value, *value] if _holds_pointers(value) else [value]
        values = host, self._host_scalars(arguments)
        with contextlib.suppress(AttributeError):
            earlier_objects, earlier_values, launches = arguments._memo
            if values == earlier_values and _same(objects, earlier_objects):
                return launches  # type: ignore[no-any-return]

        dimensions, launches = decode(host, self._listing.name()), []
        size = self._partials_size(dimensions.sizes.m, dimensions.sizes.n, dimensions.sizes.split_k_slices)
        for job in self._jobs(dimensions, arguments):
            launches.append(with_any_table(prepare(job, workspace, size or None, may_pair=False), stream))
        object.__setattr__(arguments, "_memo", (objects, values, launches))
        return launches

    def _jobs(self, dimensions: Dimensions, arguments: Any) -> Sequence[Job]:
        params = self._params(arguments)
        if self._listing.kind is not GemmKind.kArray:
            return [validate(self._request(dimensions, 0, [getattr(arguments, x) for x in "ABCD"], params))]

        check_sizes(dimensions.sizes)
        count = dimensions.sizes.batch_count
        single = dimensions._replace(sizes=dimensions.sizes._replace(batch_count=1))
        arrays = (
            [None] * count if (values := getattr(arguments, name)) is None else first_of(values, count, name)
            for name in "ABCD"
        )
        products = enumerate(zip(*arrays, strict=True))
        return in_one_launch(independent(self._request(single, *product, params) for product in products))

    def _request(self, dimensions: Dimensions, index: int, pointers: Any, params: Any = None) -> Request:
        """`pointers` are to A, B, C and D: in a pointer array, to those of the product `index`."""
        listing, places = self._listing, {}
        suffix = f"[{index}]" if listing.kind is GemmKind.kArray else ""
        for slot, (operand, pointer) in enumerate(zip("ABCD", pointers, strict=True)):
            name = operand + suffix
            element = listing.stored(listing.types.factor if operand in "AB" else listing.types.output)
            imaginary = dimensions.imaginary_strides[slot] if listing.is_planar else None
            distances = dimensions.leading_dimensions[index][slot], dimensions.batch_strides[slot], imaginary
            places[operand] = Place(name, as_pointer(pointer, element, name), *distances)
        return Request(listing.signature(), dimensions.sizes, places, params)

    def _check_dimensions(self, dimensions: Dimensions) -> None:
        check_sizes(dimensions.sizes)
        for index in range(len(dimensions.leading_dimensions)):
            check_shapes(self._request(dimensions, index, [None] * 4))

    def _check_kind(self, arguments: Any) -> None:
        expected = GemmArrayArguments if self._listing.kind is GemmKind.kArray else GemmArguments
        if not isinstance(arguments, expected):
            raise TypeError(f"arguments must be {expected.__name__}, not {type(arguments).__name__}")

    def _params(self, arguments: Any) -> Any:
        mode, Params = arguments.pointer_mode, self._listing.signature().output_op.Params
        if not isinstance(mode, ScalarPointerMode):
            raise TypeError(f"pointer_mode must be a ScalarPointerMode, not {mode!r}")
        if mode is ScalarPointerMode.kInvalid:
            raise Refusal(Status.kErrorInvalidProblem, "pointer_mode is kInvalid")
        if null := [name for name in ("alpha", "beta") if getattr(arguments, name) is None]:
            raise Refusal(Status.kErrorInvalidProblem, f"{null[0]} is null")
        if mode is ScalarPointerMode.kDevice:
            return Params(alpha_ptr=arguments.alpha, beta_ptr=arguments.beta)
        return Params(*self._host_scalars(arguments))

    def _host_scalars(self, arguments: Any) -> list[Any]:
        """Alpha and beta as they are now, if they are on the host."""
        if arguments.pointer_mode is not ScalarPointerMode.kHost:
            return []
        return [self._host_scalar(arguments.alpha, "alpha"), self._host_scalar(arguments.beta, "beta")]

    def _host_scalar(self, value: Any, name: str) -> Any:
        if value is None or isinstance(value, (float, int, numbers.Number, np.generic)):
            return value
        pointer = as_pointer(value, self._listing.types.compute, name)
        assert pointer is not None
        if (device := pointer._memory.device) != CPU:
            reason = f"pointer_mode is kHost, but {name} is on {device_name(device)}"
            raise Refusal(Status.kErrorInvalidProblem, reason)
        if not 0 <= pointer.offset < pointer._count:
            raise Refusal(Status.kErrorInvalidProblem, f"{name} points outside its array")
        return pointer[0]


class ListedOperation(Operation):
    def __init__(self, listing: Listing) -> None:
        self._given = listing

    @property
    def _listing(self) -> Listing:
        return self._given

    def __repr__(self) -> str:
        return f"<Operation {self._given.name()}>"


def _host_bytes(workspace: Any) -> memoryview:
    if workspace is None:
        raise Refusal(Status.kErrorWorkspaceNull, "host_workspace is null")
    try:
        return memoryview(workspace).cast("B")
    except TypeError:
        found = type(workspace).__name__
        raise TypeError(f"host_workspace must be a bytearray or a dense NumPy array, not {found}") from None


def _holds_pointers(value: Any) -> bool:
    """Whether it is a pointer array, whose entries may be replaced while it stays the same object."""
    return value.dtype == object if isinstance(value, np.ndarray) else isinstance(value, Sequence)


def _same(objects: list[Any], others: list[Any]) -> bool:
    return len(objects) == len(others) and all(map(operator.is_, objects, others))

"""The list of the library's operations."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.overloads import integer
from ..core.status import Status
from ._catalogue import listings
from ._operation import ListedOperation, Operation

OperationVector = list[Operation]


class Manifest:
    """Holds operations: after `initialize`, the package's kernels. Iterate over it, and pick by description.

    Listing compiles nothing and needs no GPU. An operation's kernel is compiled when it first runs on one.
    """

    def __init__(self) -> None:
        """An empty manifest."""
        self._operations: OperationVector = []

    def initialize(self) -> Status:
        """Replace its operations with the package's kernels, for every GPU."""
        self._operations[:] = map(ListedOperation, listings())
        return Status.kSuccess

    def reserve(self, operation_count: int) -> None:
        """Only checks that `operation_count` is a size, since a Python list needs no room made ahead."""
        if integer(operation_count, "operation_count") < 0:
            raise ValueError(f"operation_count must not be negative, but is {operation_count}")

    def release(self) -> Status:
        """Drop every operation."""
        self._operations.clear()
        return Status.kSuccess

    def append(self, operation_ptr: Operation) -> None:
        """Add an operation at the end, and keep it alive."""
        if not isinstance(operation_ptr, Operation):
            raise TypeError(f"operation_ptr must be an Operation, not {operation_ptr!r}")
        self._operations.append(operation_ptr)

    def operations(self) -> OperationVector:
        """The operations, in order, as a new list."""
        return list(self._operations)

    def begin(self) -> Iterator[Operation]:
        """An iterator from the first operation on. ``for operation in manifest`` uses it."""
        return iter(self._operations)

    def end(self) -> Iterator[Operation]:
        """An iterator that is past the last operation, and so yields none."""
        return iter(())

    def __iter__(self) -> Iterator[Operation]:
        return self.begin()

    def __len__(self) -> int:
        return len(self._operations)

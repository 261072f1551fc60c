"""The result of a host API call."""

import enum
from typing import NoReturn


class ScopedEnum(enum.Enum):
    """A C++ ``enum class``: ``int()`` gives its number, but it equals no integer."""

    def __int__(self) -> int:
        return int(self.value)

    def __repr__(self) -> str:
        return str(self)


class Status(ScopedEnum):
    """How a call to an operator ended. Compare it with ``Status.kSuccess``; it has no truth value."""

    kSuccess = 0
    """The call did its work, or on a GPU, queued it."""
    kErrorMisalignedOperand = 1
    """An address, stride or extent is not a multiple of the operator's alignment."""
    kErrorInvalidLayout = 2
    """A leading dimension is too short, or the output overlaps itself or an input."""
    kErrorInvalidProblem = 3
    """A size is negative, or a buffer is null, too short, read-only or on another device."""
    kErrorNotSupported = 4
    """The arguments are sound, but this device has no kernel for the operator."""
    kErrorWorkspaceNull = 5
    """The operator needs a workspace and was given none."""
    kErrorInternal = 6
    """The operator could not start, for instance because it was never initialized."""
    kInvalid = 7
    """Not a result; it marks a status that was never set."""

    def __bool__(self) -> NoReturn:
        # kSuccess is 0, which suggests False, while Python's enums are true. Either answer would mislead.
        raise TypeError(f"{self} has no truth value; compare it with Status.kSuccess")


_STATUS_STRINGS = {
    Status.kSuccess: "Success",
    Status.kErrorMisalignedOperand: "Error Misaligned Operand",
    Status.kErrorInvalidLayout: "Error Invalid Layout",
    Status.kErrorInvalidProblem: "Error Invalid Problem",
    Status.kErrorNotSupported: "Error Not Supported",
    Status.kErrorWorkspaceNull: "Error Workspace Null",
    Status.kErrorInternal: "Error Internal",
    Status.kInvalid: "Invalid status",
}


def cutlassGetStatusString(status: Status) -> str:
    """A few words that name `status`. An operator's ``explain`` says which argument caused it."""
    if not isinstance(status, Status):
        raise TypeError(f"status must be a Status, not {status!r}")
    return _STATUS_STRINGS[status]

"""Names and properties of the library's enumerators."""

from __future__ import annotations

import builtins
from typing import Any, TypeVar, overload

from ..core.overloads import bind
from ..core.status import ScopedEnum, Status
from ..core.type_ids import LayoutTypeID, NumericTypeID, OpcodeClassID, OperationKind

_Enum = TypeVar("_Enum", OperationKind, NumericTypeID, Status, LayoutTypeID, OpcodeClassID)

_NOT_NUMBERS = NumericTypeID.kUnknown, NumericTypeID.kVoid, NumericTypeID.kInvalid
_NUMBERS = {each: each.name[1:] for each in NumericTypeID if each not in _NOT_NUMBERS}

# The plain name, the pretty name, and any others that are read. CUTLASS names no other enumerators.
_NAMES: dict[ScopedEnum, tuple[str, ...]] = {
    OperationKind.kGemm: ("gemm", "Gemm"),
    NumericTypeID.kUnknown: ("unknown", "<unkown>", "*", "<unkown/enumerate all>"),
    NumericTypeID.kVoid: ("void", "Void"),
    **{each: (name.lower(), name) for each, name in _NUMBERS.items()},
    Status.kSuccess: ("success", "Success"),
    Status.kErrorMisalignedOperand: ("misaligned_operand", "Error: misaligned operand"),
    Status.kErrorInvalidProblem: ("invalid_problem", "Error: invalid problem"),
    Status.kErrorNotSupported: ("not_supported", "Error: not supported"),
    Status.kErrorInternal: ("internal", "Error: internal"),
    LayoutTypeID.kUnknown: ("unknown", "unknown", "*"),
    LayoutTypeID.kColumnMajor: ("column", "column", "col", "n"),
    LayoutTypeID.kRowMajor: ("row", "row", "t"),
    LayoutTypeID.kTensorNCHW: ("nchw", "nchw"),
    LayoutTypeID.kTensorNHWC: ("packed_nhwc", "packed_nhwc"),
    OpcodeClassID.kSimt: ("simt", "<simt>"),
    OpcodeClassID.kTensorOp: ("tensorop", "<tensorop>"),
    OpcodeClassID.kWmmaTensorOp: ("wmmatensorop", "<wmmatensorop>", "wmma", "<wmma>"),
}
_NAMED = OperationKind, NumericTypeID, Status, LayoutTypeID, OpcodeClassID
_FP8 = NumericTypeID.kFE4M3, NumericTypeID.kFE5M2


@overload
def to_string(type: OperationKind | NumericTypeID | OpcodeClassID, pretty: bool = False) -> str: ...
@overload
def to_string(status: Status, pretty: bool = False) -> str: ...
@overload
def to_string(layout: LayoutTypeID, pretty: bool = False) -> str: ...
def to_string(*args: Any, **kwargs: Any) -> str:
    """An enumerator's name on a command line, such as ``f16``; or if `pretty`, in a report: ``F16``.

    As in CUTLASS, it is ``invalid`` for the interleaved layouts, ``kErrorInvalidLayout`` and
    ``kErrorWorkspaceNull``. `cutlassGetStatusString` names every status.
    """
    overloads = [(name, *rest) for name in ("type", "status", "layout") for rest in ((), ("pretty",))]
    value, *pretty = bind("to_string", overloads, args, kwargs).values()
    _check_named(type(value))
    return _NAMES.get(value, ("invalid", "Invalid"))[any(pretty)]


def from_string(T: type[_Enum], str: str) -> _Enum:
    """The enumerator of `T` that is called `str`, by its plain or its pretty name; else ``kInvalid``."""
    _check_named(T)
    if not isinstance(str, builtins.str):
        raise TypeError(f"str must be a string, not {str!r}")
    return next((each for each in T if str in _NAMES.get(each, ())), T.kInvalid)


def sizeof_bits(type: NumericTypeID) -> int:
    """The width of one element in memory; 0 for what is not a number's type."""
    name = _spelling(type)
    if type in _FP8:
        return 8
    return int(name.lstrip("BCFSTU") or 0) * (2 if name.startswith("C") else 1)


def is_complex_type(type: NumericTypeID) -> bool:
    """Whether it is a pair of floats. As in CUTLASS, a pair of integers does not count."""
    return _spelling(type).startswith("CF")


def get_real_type(type: NumericTypeID) -> NumericTypeID:
    """The type of each part if `is_complex_type`; otherwise `type` itself."""
    return NumericTypeID[f"k{_spelling(type)[1:]}"] if is_complex_type(type) else type


def is_integer_type(type: NumericTypeID) -> bool:
    """Whether it is a real integer of 4 bits or more, signed or not."""
    return _spelling(type).startswith(("S", "U"))


def is_signed_type(type: NumericTypeID) -> bool:
    """Whether it is real and can be negative: a float, or a signed integer."""
    return _spelling(type).startswith(("S", "F", "BF", "TF"))


def is_signed_integer(type: NumericTypeID) -> bool:
    """Whether it is a real integer that can be negative."""
    return _spelling(type).startswith("S")


def is_unsigned_integer(type: NumericTypeID) -> bool:
    """Whether it is a real integer of 4 bits or more that cannot be negative."""
    return _spelling(type).startswith("U")


def is_float_type(type: NumericTypeID) -> bool:
    """Whether it is a real floating-point type."""
    return _spelling(type).startswith(("F", "BF", "TF"))


def get_layout_stride_rank(layout_id: LayoutTypeID) -> int:
    """How many strides the layout stores. ``kUnknown`` and ``kInvalid`` raise ``RuntimeError``, as in C++."""
    if not isinstance(layout_id, LayoutTypeID):
        raise TypeError(f"layout_id must be a LayoutTypeID, not {layout_id!r}")
    if layout_id in (LayoutTypeID.kUnknown, LayoutTypeID.kInvalid):
        raise RuntimeError(f"{layout_id} is not a layout, so it has no strides")
    return 3 if layout_id.name.startswith("kTensor") else 1


def _spelling(type: NumericTypeID) -> str:
    """Letters for the kind, then the bits, as in ``CF32``; empty for what is not a number's type."""
    if not isinstance(type, NumericTypeID):
        raise TypeError(f"type must be a NumericTypeID, not {type!r}")
    return _NUMBERS.get(type, "")


def _check_named(kind: object) -> None:
    if kind not in _NAMED:
        names = ", ".join(each.__name__ for each in _NAMED)
        raise TypeError(f"only the enumerators of {names} have names, not those of {kind!r}")

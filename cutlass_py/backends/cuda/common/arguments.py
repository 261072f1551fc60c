"""Kernels' argument structs. Each is declared once, and every compile checks it against its CUDA twin."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from ctypes import c_char, c_int32, c_int64, c_uint32, c_uint64
from typing import Any, ClassVar

from ...problem import Problem


class Argument(ctypes.Structure):
    """Has the name and the fields of a struct in ``kernels/``. Fields that start with ``_`` are padding."""

    cuda_name: ClassVar[str] = ""
    """The struct's name in C++, if it is another."""
    spellings: ClassVar[dict[str, str]] = {}
    """The C++ for a field, where that is not its name."""


def argument(name: str, fields: dict[str, Any], **spellings: str) -> type[Argument]:
    """An `Argument` whose fields depend on the problem."""
    return type(name, (Argument,), {"_fields_": [*fields.items()], "spellings": spellings})


class Divisor(Argument):
    _fields_ = (("value", c_int32), ("multiplier", c_uint32), ("shift", c_uint32))


class Tensor(Argument):
    _fields_ = (
        ("data", c_uint64),
        *((f"{axis}_stride", c_int64) for axis in ("outer", "inner", "any_row", "any_column")),
    )


class EncodedTensorMap(Argument):
    """A ``CUtensorMap``, which the driver fills in."""

    cuda_name = "ptx::TensorMap"
    _fields_ = (("opaque", c_uint64 * 16),)


def divisor(value: int) -> tuple[int, int, int]:
    """The fields of `Divisor`: Granlund and Montgomery's round-up multiplier, less its top bit."""
    shift = (value - 1).bit_length()
    return value, (((1 << shift) - value) << 32) // value + 1, shift


def params(problem: Problem, slices: int, slice_k: int) -> Argument:
    """Every kernel's first argument, but for what a launch fills in: each operand's address, and scalars."""
    tensors = {name: (0, *operand.strides) for name, operand, _ in problem.operands()}
    return _params_type(tuple(tensors), problem.epilogue.compute.size, problem.epilogue.scalar_count)(
        **tensors,
        m=problem.m,
        n=problem.n,
        k=problem.k,
        batches=problem.batch_count,
        inner_batches=divisor(problem.batch[1]),
        outer_batches=problem.batch[0],
        slices=slices,
        slice_k=slice_k,
    )


@functools.cache
def _params_type(names: tuple[str, ...], scalar_size: int, scalar_count: int) -> type[Argument]:
    sources = [name for name in names if name.startswith("source")]
    fields: dict[str, Any] = {
        **dict.fromkeys(("a", "b", "d", *sources), Tensor),
        "_end_of_sources": c_int64,
        **dict.fromkeys(names[3 + len(sources) :], Tensor),
        **dict.fromkeys(("m", "n", "k", "batches"), c_int32),
        "inner_batches": Divisor,
        **dict.fromkeys(("outer_batches", "slices", "slice_k"), c_int32),
    }
    # The scalars are aligned to 16 bytes, which ctypes cannot say before Python 3.13.
    fields["_gap"] = c_char * (-sum(map(ctypes.sizeof, fields.values())) % 16)
    fields["scalars"] = c_char * scalar_size * scalar_count
    fields["_tail"] = c_char * (-scalar_size * scalar_count % 16)
    return argument("Params", fields, **{x: f"sources{'.rest' * i}.first" for i, x in enumerate(sources)})


@functools.cache
def layout_checks(entry: str, kinds: tuple[type[Argument], ...]) -> str:
    """C++ that compiles only if `entry` takes arguments of `kinds`, laid out as the host lays them."""
    names = [kind.cuda_name or kind.__name__ for kind in kinds]
    lines = [f"static_assert(kSame<decltype({entry}), void({', '.join(names)})>);"]
    for name, kind in dict(zip(names, kinds, strict=True)).items():
        lines.append(f"static_assert(sizeof({name}) == {ctypes.sizeof(kind)});")
        lines += [f"ASSERT_FIELD({name}, {path}, {at}, {size});" for path, at, size in _fields(kind)]
    return "\n".join(["namespace cutlass_py {", *lines, "}", ""])


def _fields(kind: type[Argument], prefix: str = "", start: int = 0) -> Iterator[tuple[str, int, int]]:
    """The C++ path, offset and size of each field, however nested. An array's first element stands for it."""
    fields: Any = kind._fields_
    for name, member in fields:
        path, offset = prefix + kind.spellings.get(name, name), start + getattr(kind, name).offset
        if issubclass(member, ctypes.Array):
            path, member = f"{path}[0]", member._type_
        if issubclass(member, Argument):
            yield from _fields(member, f"{path}.", offset)
        elif not name.startswith("_"):
            yield path, offset, ctypes.sizeof(member)

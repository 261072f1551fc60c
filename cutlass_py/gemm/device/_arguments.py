"""The run-time arguments of the device-level operators."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from ...core.elements import int32_t, int64_t
from ...core.named_coords import GemmCoord
from ...core.overloads import integer, integer_range
from ...core.pointer import Pointer, as_pointer
from ...core.struct import Struct
from ...core.tensor_ref import TensorRef, as_ref

_Derived = TypeVar("_Derived")

_UNSET = {
    "problem_size": (0, 0, 0),
    "split_k_slices": 1,
    **dict.fromkeys(("ref_A", "ref_B", "ref_C", "ref_D", "epilogue", "convert", "reduction"), ()),
}


def given_fields(
    required: Sequence[str], optional: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """A constructor's arguments by name. There may also be none at all."""
    given = dict(zip((*required, *optional), args, strict=False)) | kwargs
    is_complete = not given or {*required} <= given.keys() <= {*required, *optional}
    if not is_complete or len(given) != len(args) + len(kwargs):
        found = f"{len(args)} positional arguments" + (f" and {', '.join(kwargs)}" if kwargs else "")
        forms = f"() or ({', '.join(required)}), then optionally {', '.join(optional)}"
        raise TypeError(f"Arguments takes {forms}, but got {found}")
    return given


class OperatorArguments(Struct):
    """What every operator's ``Arguments`` can do."""

    _exchanged: ClassVar[dict[str, str]]
    """The fields that change places when the product is transposed."""

    __slots__ = ("_memo",)  # A slot, so that copies, pickles and comparisons leave it out.

    def _memoized(self, derive: Callable[[Any, Any], _Derived], workspace: Any) -> _Derived:
        """``derive(self, workspace)``, called again only after a change. Loops repeat one call many times."""
        if (leaves := self._leaves()) is None:
            return derive(self, workspace)
        leaves.append(workspace)
        with contextlib.suppress(AttributeError):
            earlier, derived = object.__getattribute__(self, "_memo")
            if all(map(operator.is_, leaves, earlier)):
                return derived  # type: ignore[no-any-return]
        derived = derive(self, workspace)
        object.__setattr__(self, "_memo", (leaves, derived))
        return derived

    def _leaves(self) -> list[Any] | None:
        """The objects that `_memoized` compares by identity: the fields, and the immutable values in them.

        None if that could miss a change, as it would in a list of pointers.
        """
        return None

    def _converted(self, field: str, value: Any) -> Any:
        if field == "problem_size":
            return GemmCoord(value)
        if field in ("epilogue", "output_op"):
            return self._type._owner.EpilogueOutputOp._as_params(value, field)
        kind = int64_t if "stride_" in field or field.startswith("ld") else int32_t
        if (number := integer(value, field)) not in integer_range(kind):
            raise OverflowError(f"{field} is {number}, which does not fit in {kind}")
        return number

    def _pointer(self, field: str, value: Any, name: str) -> Pointer | None:
        """`value` as a pointer for a `field` like ``ptr_A``. Errors call it `name`, as in ``ptr_A[2]``."""
        kind = getattr(self._type._owner, f"TensorRef{field[-1]}")
        return as_pointer(value, kind.Element, name, const=kind.const)

    def _transposed(self, kind: Any) -> Any:
        """The arguments, of type `kind`, for ``D.T = B.T @ A.T`` on the same memory."""
        other = kind()
        for field in self._fields:
            value = getattr(self, self._exchanged.get(field, field))
            setattr(
                other,
                field,
                (value._pointer, value._layout._stride) if isinstance(value, TensorRef) else value,
            )
        m, n, k = other.problem_size
        other.problem_size = n, m, k
        return other


class GemmArguments(OperatorArguments):
    """The fields that each operator of CUTLASS 2.0 has. A subclass may add integers."""

    problem_size: GemmCoord
    """The m, n and k of one product, in elements."""
    ref_A: TensorRef
    """The left operand, m by k: its first element and its leading dimension."""
    ref_B: TensorRef
    """The right operand, k by n."""
    ref_C: TensorRef
    """The addend, m by n. It may be D itself, null if beta is 0, or a bias: a leading dimension of 0."""
    ref_D: TensorRef
    """The output, m by n. It must not overlap A or B."""
    epilogue: Any
    """The output operation's ``Params``: alpha and beta."""

    _exchanged: ClassVar[dict[str, str]] = {"ref_A": "ref_B", "ref_B": "ref_A"}

    def _leaves(self) -> list[Any]:
        leaves = [*vars(self).values(), self.problem_size._values, *vars(self.epilogue).values()]
        for ref in (self.ref_A, self.ref_B, self.ref_C, self.ref_D):
            leaves += ref._pointer, ref._layout._stride._values
        return leaves

    def _converted(self, field: str, value: Any) -> Any:
        if field.startswith("ref_"):
            return as_ref(value, getattr(self._type._owner, f"TensorRef{field[-1]}"), field)
        return super()._converted(field, value)

    def _fill(self, given: dict[str, Any]) -> None:
        """Set every field: as `given`, or else to nothing: zero, null, one slice, default scalars."""
        for field in self._fields:
            setattr(self, field, given.get(field, _UNSET.get(field, 0)))

    def _batch_count(self) -> int:
        return 1

    def _slices(self) -> int:
        return 1

    def _batch_stride(self, operand: str) -> int:
        """Elements between the matrices of the operand "A", "B", "C" or "D"."""
        return 0

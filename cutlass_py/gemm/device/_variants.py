"""What some of the device-level operators have: conjugation, a reordered B, and a column-major form."""

from __future__ import annotations

import warnings
from typing import Any

from ...core import arch
from ...core.blocked_layouts import ColumnMajorInterleaved, RowMajorInterleaved
from ...core.template import static_assert
from ...core.type_ids import ComplexTransform
from ...operators.prepare import resident_blocks
from ._operator import DeviceOperator


class Conjugating(DeviceOperator):
    """An operator that can conjugate its factors."""

    kTransformA: ComplexTransform
    """Whether A is conjugated as it is read."""
    kTransformB: ComplexTransform
    """Whether B is conjugated as it is read."""

    def _check_types(self) -> None:
        static_assert(
            isinstance(self.kTransformA, ComplexTransform) and isinstance(self.kTransformB, ComplexTransform),
            "a transform must be a ComplexTransform",
            TransformA=self.kTransformA,
            TransformB=self.kTransformB,
        )
        super()._check_types()

    def _conjugates(self, operand: str) -> bool:
        is_asked = getattr(self, f"kTransform{operand}", None) is ComplexTransform.kConjugate
        return is_asked and getattr(self, f"Element{operand}").kind == "complex"


class LaterOperator(Conjugating):
    """An operator that came after CUTLASS 2.0."""

    _is_later = True

    def maximum_active_blocks(self, smem_capacity: int = -1) -> int:
        """The most blocks that one multiprocessor's threads and shared memory allow; -1 if none fits.

        It is for the first GPU, or without one for an H100. As in CUTLASS, `smem_capacity` is not used.
        """
        return resident_blocks(self._signature)[0]


class Reordering(DeviceOperator):
    """An operator for which CUTLASS has interleaved tensor-op kernels."""

    ReorderedB = False
    """Whether B is read as ``reorder_column`` leaves it, and not as its layout says.

    CUTLASS's interleaved tensor-op kernels always read it so. A port of one must give ``ReorderedB=True``.
    """

    def _instantiate(self, arguments: dict[str, Any]) -> None:
        super()._instantiate(arguments)
        asked = arguments["ReorderedB"]
        static_assert(asked in (None, False, True), "ReorderedB must be a bool", ReorderedB=asked)
        applies = (
            self.OperatorClass is arch.OpClassTensorOp
            and isinstance(self.LayoutB, RowMajorInterleaved)
            and isinstance(self.LayoutC, ColumnMajorInterleaved)
            and self.LayoutB.kInterleave % 8 == 0
        )
        static_assert(
            applies or not asked,
            "ReorderedB needs OpClassTensorOp, a B of RowMajorInterleaved by a multiple of 8, and a C of "
            "ColumnMajorInterleaved",
            **{name: getattr(self, name) for name in ("OperatorClass", "LayoutB", "LayoutC")},
        )
        if asked:
            vars(self)["ReorderedB"] = True  # Only then, so that a released pickle equals its operator.
        elif applies and asked is None:
            warnings.warn(
                f"CUTLASS's {self._name} reads an interleaved B as reorder_column leaves it, but this one "
                "reads it as its layout says. Give ReorderedB=True for CUTLASS's way, or False for this one",
                stacklevel=4,  # Past this method, the constructor and the wrapper that freezes it.
            )


class ColumnMajorForm(DeviceOperator):
    """An operator with a column-major output, which computes ``D.T = B.T @ A.T`` instead."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # The last base is the operator whose form this is.
        cls.__bases__[-1]._column_major_form = cls  # type: ignore[attr-defined]

    @property
    def UnderlyingOperator(self) -> Any:
        """The row-major operator that does the work: A and B change places, with all that belongs to each.

        Their layouts are transposed too, which names the same memory.
        """
        return self._exchanged()

    @property
    def UnderlyingArguments(self) -> Any:
        """The `Arguments` of `UnderlyingOperator`."""
        return self.UnderlyingOperator.Arguments

    def to_underlying_arguments(self, args: Any) -> Any:
        """`args` for `UnderlyingOperator`: m and n change places, as do A and B."""
        return self._as_arguments(args)._transposed(self.UnderlyingArguments)

"""Conversions between element types: of one value, and as an output operation."""

from __future__ import annotations

from typing import Any, ClassVar, overload

import numpy as np

from ...backends import expression
from ...backends.cpu.arithmetic import convert
from ...backends.expression import Epilogue, Expression
from ...core.elements import element_type, float32, half_t, int4b_t, int8_t, int32_t, uint1b_t
from ...core.overloads import bind
from ...core.registers import Registers, as_values
from ...core.rounding import FloatRoundStyle
from ...core.shapes import Array
from ...core.struct import EmptyParams
from ...core.template import Object, TypeValue, static_assert
from ._output_op import OutputOp
from ._params import as_scalar


class Converter(Object):
    _type: ClassVar[NumericConverter | NumericConverterClamp | NumericArrayConverter]

    def __call__(self, s: Any) -> Any:
        """`s` in the result type, as `convert` gives it."""
        return self._type.convert(s)


class NumericConverter(TypeValue[Converter]):
    """Converts between element types with one rounding, as the kernels do.

    Integers and fp8 saturate, and NaN becomes the integer 0. One integer type converts to a narrower one
    as in C++, by dropping the high bits.

    Args:
        T: The type of the result.
        S: The type of the source.
        Round: How a value that `T` cannot hold is rounded.
    """

    _object = Converter

    def __init__(self, T: Any, S: Any, Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest) -> None:
        result, source = element_type(T), element_type(S)
        static_assert(isinstance(Round, FloatRoundStyle), "Round must be a FloatRoundStyle", Round=Round)
        keeps_all = result.kind == "complex" or source.kind != "complex"
        static_assert(keeps_all, "a conversion must not drop an imaginary part", T=result, S=source)
        self._arguments = result, source, Round
        self.result_type = result
        """The type that it converts to."""
        self.source_type = source
        """The type that it converts from."""
        self.round_style = Round
        """How it rounds."""

    @overload
    def convert(self, s: Any) -> Any: ...
    @overload
    def convert(self, flt: Any) -> Any: ...
    def convert(self, *args: Any, **kwargs: Any) -> Any:
        """A number, or each element of a NumPy array of the source type, in the result type."""
        (s,) = bind("convert", (["s"], ["flt"]), args, kwargs).values()
        source, result = self.source_type, self.result_type
        if not isinstance(s, np.ndarray):
            s = as_scalar(s, source, "s")
        elif s.dtype != source.dtype:
            raise TypeError(f"s must hold {source}, not {s.dtype}")
        if source.is_integer and result.is_integer:
            wide = np.asarray(s).astype(np.int64)
            # A single bit is stored as a bool, which would be true for any value but zero.
            return (wide & 1 if result is uint1b_t else wide).astype(result.dtype)[()]
        return convert(np.array(s), result, self.round_style)[()]

    def __repr__(self) -> str:
        arguments: list[Any] = [self.result_type, self.source_type]
        if self.round_style is not FloatRoundStyle.round_to_nearest:
            arguments.append(f"FloatRoundStyle.{self.round_style.name}")
        return f"NumericConverter({', '.join(map(str, arguments))})"


class NumericConverterClamp(TypeValue[Converter]):
    """Converts to a signed integer type, and gives its nearest limit for a value beyond them.

    Floats round to nearest, and NaN becomes the lowest value.

    Args:
        T: The type of the result: ``int32_t``, ``int8_t`` or ``int4b_t``.
        S: The type of the source.
    """

    _object = Converter

    def __init__(self, T: Any, S: Any) -> None:
        self._arguments = result, source = element_type(T), element_type(S)
        static_assert(result in (int32_t, int8_t, int4b_t), "T must be int32_t, int8_t or int4b_t", T=result)
        static_assert(source.kind != "complex", "a conversion must not drop an imaginary part", S=source)
        self.result_type = result
        """The type that it converts to."""
        self.source_type = source
        """The type that it converts from."""

    def convert(self, s: Any) -> Any:
        """A number, or each element of a NumPy array of the source type, in the result type."""
        values = as_values(s, self.source_type, "s").astype(np.float64)
        return convert(np.where(np.isnan(values), -np.inf, values), self.result_type)[()]


class NumericArrayConverter(TypeValue[Converter]):
    """Converts a fragment, for one thread or many, as `NumericConverter` converts each element.

    So a narrower integer drops the high bits, as on a host. From Sm72 on, CUTLASS's device code saturates
    ``int32_t`` to ``int8_t``, and from Sm75 on to ``int4b_t``; `NumericConverterClamp` does that here.

    Args:
        T: The element type of the result.
        S: The element type of the source.
        N: Elements in a fragment.
        Round: How a value that `T` cannot hold is rounded.
    """

    _object = Converter

    def __init__(
        self, T: Any, S: Any, N: int, Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest
    ) -> None:
        self._each = each = NumericConverter(T, S, Round)
        self.result_type = Array(each.result_type, N)
        """The fragment that it converts to."""
        self.source_type = Array(each.source_type, N)
        """The fragment that it converts from."""
        is_half_pair = (self.result_type, self.source_type) == (Array(float32, 2), Array(half_t, 2))
        self.round_style = FloatRoundStyle.round_to_nearest if is_half_pair else Round
        """How it rounds. For two ``half_t`` to ``float32``, which is exact, it is always to nearest."""
        self._arguments = each.result_type, each.source_type, self.result_type.kElements, Round

    @overload
    def convert(self, s: Any) -> Registers: ...
    @overload
    def convert(self, source: Any) -> Registers: ...
    def convert(self, *args: Any, **kwargs: Any) -> Registers:
        """A new fragment, with each element in the result type."""
        ((name, value),) = bind("convert", (["s"], ["source"]), args, kwargs).items()
        return self.result_type(self._each.convert(self.source_type._checked(value, name)))


class ConvertFunctor(Object):
    _type: ClassVar[Convert]

    def __init__(self, params: Any = ()) -> None:
        """It has no state, so `params` is empty."""
        self._type._as_params(params, "params")

    def is_source_needed(self) -> bool:
        """False: a kernel skips the load of C."""
        return False

    def is_source_ever_needed(self) -> bool:
        """False whatever the arguments, so a kernel needs no code to load C."""
        return False

    def __call__(self, accumulator: Any, source: Any, uniform: Any = 0) -> np.ndarray[Any, Any]:
        """`accumulator` in the output type, for one fragment or many. `source` and `uniform` are unused."""
        op = self._type
        sums = op.FragmentAccumulator._checked(accumulator, "accumulator")
        return convert(sums.copy(), op.ElementOutput, op.kRound)


class Convert(OutputOp[ConvertFunctor]):
    """The epilogue that only converts: ``D = accumulator``. Split-K stores its partial sums with it.

    Its `ElementCompute` is the accumulator's type. Conversion to an integer or fp8 type saturates.

    Args:
        ElementOutput: The type of D.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        Round: How the conversion rounds.
    """

    _object = ConvertFunctor

    def __init__(
        self,
        ElementOutput: Any,
        Count: int,
        ElementAccumulator: Any = None,
        Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest,
    ) -> None:
        super().__init__(ElementOutput, Count, ElementAccumulator, ElementAccumulator, Round)
        self._arguments = self.ElementOutput, self.kCount, self.ElementAccumulator, Round

    def __setstate__(self, members: dict[str, Any]) -> None:
        del members["ElementCompute"]  # A member, but not an argument of this template.
        super().__setstate__(members)

    @property
    def Params(self) -> EmptyParams:
        """An empty struct, since a conversion takes no scalars."""
        return EmptyParams(self)

    def _epilogue(self, scaled: Expression) -> Epilogue:
        return super()._epilogue(expression.ACCUMULATOR)

    def _scalars(self, params: Any) -> tuple[Any, ...]:
        return ()

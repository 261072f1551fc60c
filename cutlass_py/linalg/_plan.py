"""`MatmulPlan`."""

from __future__ import annotations

import copy
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, Unpack, overload

from ..backends.arrays.generic import is_lazy, resolved
from ..backends.arrays.identity import identify
from ..backends.arrays.torch_internals import is_traced, is_watched
from ..backends.foreign import Loan
from ..backends.problem import KernelConfig, Problem
from ..core.arrays import CPU, NotPlainError, View, device_name, is_array, is_foreign, view
from ..core.descriptions import GemmDescription
from ._call import Call
from ._calls import CALLS, Calls
from ._forms import ORDINARY, Coding, Form
from ._matmul import show_plan_to_pytorch
from ._options import Options
from ._quantized import Quantized, take_apart
from ._recipe import Recipe, bind
from ._scalars import as_scalar
from ._typing import AnyNumPy, Array, Arrays, Scale


class MatmulPlan:
    """A `matmul` that is checked, traced and compiled once, and then called at little cost.

    It takes `matmul`'s arguments, and keeps the options and numbers among them but never the arrays.
    Nothing is computed until it is called. Threads may share it. On PyTorch tensors it ignores autocast,
    and refuses one that requires a gradient, has a tangent, or is of a subclass with its own operators.
    """

    def __init__(
        self,
        a: Any,
        b: Any,
        c: Any = None,
        *,
        alpha: Scale = 1,
        beta: Scale | None = None,
        bias: Any = None,
        activation: str | None = None,
        gated: bool = False,
        epilogue: Callable[..., Any] | None = None,
        epilogue_inputs: Sequence[Any] = (),
        out: Any = None,
        out_dtype: Any = None,
        tf32: bool = False,
        batch_invariant: bool = False,
        stream: Any = None,
    ) -> None:
        a, b, bias, parts = take_apart(a, b, bias, gated)
        options = Options(
            c, alpha, beta, bias, activation, epilogue, epilogue_inputs, out, out_dtype, tf32, batch_invariant
        )
        recipe, self._scalars, arrays = bind(a, b, options._replace(parts=parts))
        arrays = tuple(map(resolved, arrays))
        out = None if out is None else arrays[-1]
        self._numbers = {
            i: as_scalar(value) for i, value in enumerate(epilogue_inputs) if not is_array(value)
        }
        self._input_count, self._stream = len(epilogue_inputs), stream
        if any(map(is_foreign, arrays)):
            loan = Loan(arrays, recipe.arguments, out, stream)
            arrays, out = loan.arrays, loan.out
        self._calls = _PlannedCalls(Call.of_arrays(recipe, arrays, out))
        self._calls.known[recipe, identify(arrays)[0]] = self._planned
        self._planned.check_stream(stream)
        self._has_extras = bool(recipe.names or recipe.form)

    @overload
    def __call__(self, a: Quantized, b: Any, c: Any = None, **arrays: Unpack[Arrays]) -> Any: ...
    @overload
    def __call__(self, a: AnyNumPy, b: Any, c: Any = None, **arrays: Unpack[Arrays]) -> AnyNumPy: ...
    @overload
    def __call__(self, a: Array, b: Any, c: Any = None, **arrays: Unpack[Arrays]) -> Array: ...
    def __call__(
        self,
        a: Any,
        b: Any,
        c: Any = None,
        *,
        alpha: Any = None,
        beta: Any = None,
        bias: Any = None,
        epilogue_inputs: Sequence[Any] = (),
        out: Any = None,
        stream: Any = None,
    ) -> Any:
        """Run on these arrays, and return `out` or a new array.

        Every array that was planned must be passed, with the same shape, strides, type and device;
        `out` may be passed even if it was not planned. `epilogue_inputs` are as planned, or their arrays
        alone. `alpha` and `beta` are passed only if they were planned as arrays. `stream` overrides the
        planned one.
        """
        arrays: tuple[Any, ...] = (a, b) if out is None else (a, b, out)
        if self._has_extras or not (c is bias is alpha is beta is None) or len(epilogue_inputs):
            arrays = self._inputs(a, b, c, bias, alpha, beta, epilogue_inputs) + arrays[2:]
        if stream is None:
            stream = self._stream
        calls = self._calls
        if (torch := calls.torch) is not None:
            if is_traced(torch):
                return show_plan_to_pytorch(calls, self._scalars, arrays, out, stream)
            if (latest := calls.latest.get(True)) and (addresses := latest[0](arrays)):
                return latest[1].run(addresses, out, self._scalars, stream, arrays)
            if is_watched(torch):
                return show_plan_to_pytorch(calls, self._scalars, arrays, out, stream)
        try:
            return calls.run(calls.planned.recipe, self._scalars, arrays, out, stream, torch is not None)
        except NotPlainError:
            if torch is None or not any(map(is_lazy, arrays)):
                raise
        return show_plan_to_pytorch(calls, self._scalars, arrays, out, stream)

    @property
    def description(self) -> GemmDescription:
        """The kernel that runs for the planned arrays. Its name and tiles may change between releases."""
        from ..backends.describe import describe

        return describe(self._problem, self._planned.config)

    def autotune(self) -> None:
        """Time the most promising kernels on made-up data of the planned layouts, and keep the fastest.

        The winner is saved by card in the tuning file, where later plans and `matmul` calls of the same
        problem find it, in any process. It takes a few seconds, and as much memory as the arrays do or
        about 100 MB. On the CPU, or for an empty product, there is nothing to choose, and it does nothing.
        """
        planned = self._planned
        if planned.device == CPU or planned.problem.is_empty or not planned.problem.k:
            return
        from ..backends.cuda.autotune import autotune

        best = autotune(planned.problem, planned.device, self._scalars, planned.library)
        CALLS.clear()
        self._calls = _PlannedCalls(planned.with_config(best))

    def __deepcopy__(self, memo: dict[int, Any]) -> MatmulPlan:
        # Nothing that the two share ever changes, but for the cache of calls.
        return copy.copy(self)

    def __repr__(self) -> str:
        return f"<MatmulPlan {self.description.name} for a result of shape {self._planned.shape}>"

    @property
    def _planned(self) -> Call:
        return self._calls.planned

    @property
    def _problem(self) -> Problem:
        return self._planned.problem

    def _with_config(self, config: KernelConfig) -> MatmulPlan:
        """The same plan on a kernel of the caller's choice, to test or time it."""
        plan = copy.copy(self)
        plan._calls = _PlannedCalls(self._planned.with_config(config), config)
        return plan

    def _inputs(
        self, a: Any, b: Any, c: Any, bias: Any, alpha: Any, beta: Any, epilogue_inputs: Sequence[Any]
    ) -> tuple[Any, ...]:
        """The arrays but `out`, in the recipe's order."""
        recipe = self._calls.planned.recipe
        names, form, companions = recipe.names, recipe.form, ()
        if form:
            a, b, bias, parts = take_apart(a, b, bias, bool(form.gate))
            facts, companions = parts or (ORDINARY, ())
            if facts != form:
                _refuse_form(Form.of(facts), form)
            names = names[: len(names) - len(companions)]
        if c is alpha is beta is None and not (len(epilogue_inputs) or self._input_count):
            # A linear layer, which is worth a short cut.
            if bias is None:
                if not names:
                    return (a, b, *companions)
            elif names == ("bias",):
                return (a, b, bias, *companions) if companions else (a, b, bias)
        named = ("c", c), ("bias", bias), ("alpha", alpha), ("beta", beta)
        given = {name: array for name, array in named if array is not None}
        positions = [i for i in range(self._input_count) if i not in self._numbers]
        if len(epilogue_inputs) == self._input_count:
            for i, number in self._numbers.items():
                if (
                    repr(as_scalar(epilogue_inputs[i])) != repr(number)
                    and as_scalar(epilogue_inputs[i]) != number
                ):
                    raise ValueError(
                        f"epilogue_inputs[{i}] is {epilogue_inputs[i]!r}, but the plan keeps {number!r}"
                    )
            epilogue_inputs = [epilogue_inputs[i] for i in positions]
        elif len(epilogue_inputs) != len(positions):
            raise ValueError(
                f"epilogue_inputs has {len(epilogue_inputs)} items, but was planned with {self._input_count}"
            )
        given.update((f"epilogue_inputs[{i}]", x) for i, x in zip(positions, epilogue_inputs, strict=True))
        for name in given.keys() ^ names:
            raise ValueError(
                f"{name} was planned, so must be passed"
                if name in names
                else f"{name} was not planned as an array"
            )
        return (a, b, *(given[name] for name in names), *companions)


class _PlannedCalls(Calls):
    """Arrays of another alignment, or an `out` that was not planned, may need another kernel."""

    takes_irregular_arrays = takes_any_rows = False

    def __init__(self, planned: Call, forced: KernelConfig | None = None) -> None:
        super().__init__()
        self.planned, self._forced = planned, forced
        self.torch: Any = sys.modules["torch"] if planned.library == "torch" else None

    def __reduce__(self) -> tuple[Any, ...]:
        planned = self.planned
        return _replan, (planned.library, planned.recipe, planned.inputs, planned.out, self._forced)

    def make(self, recipe: Recipe, arrays: tuple[Any, ...], out: Any) -> Call:
        self.check(arrays, out)
        call = Call.of_arrays(recipe, arrays, out, self._forced)
        # A plan for another library's arrays does not ask who is watching.
        call.is_hidden |= bool(call.tensors) and self.torch is None
        return call

    def check(self, arrays: Sequence[Any], out: Any) -> None:
        planned = self.planned
        for (name, expected), array in zip(planned.inputs.items(), arrays, strict=False):
            _check_same(name, view(array, name), expected)
        if planned.out:
            if out is None:
                raise ValueError("out was planned, so must be passed")
            _check_same("out", view(out, "out"), planned.out)
        elif out is not None and (given := view(out, "out").element) is not planned.element:
            raise TypeError(
                f"out has type {given.dtype}, but the planned result has type {planned.element.dtype}"
            )


def _replan(
    library: str, recipe: Recipe, inputs: dict[str, View], out: View | None, forced: KernelConfig | None
) -> _PlannedCalls:
    """Kernels and allocators cannot be pickled, so a plan is made again where it is opened."""
    importlib.import_module(library)
    return _PlannedCalls(Call(recipe, inputs, out, forced), forced)


def _refuse_form(given: Form, planned: Form) -> None:
    def spelt(fact: Any) -> str:
        if not isinstance(fact, Coding):
            return "a pair" if fact in ("pair", True) else "one array"
        block = (fact.block_rows, fact.block_columns)[:: -1 if fact.is_transposed else 1]
        size = f", packed from {fact.rows} by {fact.columns}" * bool(fact.rows)
        zero = "an array" if fact.zero is None else fact.zero
        kind = "a transposed Quantized" if fact.is_transposed else "a Quantized"
        return f"{kind} of {fact.dtype} in blocks of {block}, whose zero is {zero}{size}"

    for name, i in ("a", 0), ("b", 1), ("b", 3), ("b[1]", 2), ("bias", 4):
        if given[i] != planned[i]:
            raise ValueError(f"{name} is {spelt(given[i])}, but was planned as {spelt(planned[i])}")


def _check_same(name: str, array: View, planned: View) -> None:
    if array.element is not planned.element:
        raise TypeError(
            f"{name} has type {array.element.dtype}, but was planned with {planned.element.dtype}"
        )
    if array.shape != planned.shape:
        raise ValueError(f"{name} has shape {array.shape}, but was planned with {planned.shape}")
    steps = zip(array.shape, array.strides, planned.strides, strict=True)
    if 0 not in array.shape and any(extent > 1 and stride != wanted for extent, stride, wanted in steps):
        raise ValueError(
            f"{name} has strides of {array.strides} elements, but was planned with {planned.strides}"
        )
    if array.device != planned.device:
        raise ValueError(
            f"{name} is on {device_name(array.device)}, but was planned on {device_name(planned.device)}"
        )

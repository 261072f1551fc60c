"""A checked and planned `matmul`, for any arrays laid out like those that it was made from."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..backends import Plan, make_plan
from ..backends.arrays import libraries
from ..backends.arrays.memory import clobbers
from ..backends.expression import source
from ..backends.problem import KernelConfig, Problem, replaced, source_name
from ..core.arrays import CPU, LibraryName, View, check_memory, packed_strides, view
from ._checks import bounds, check, region
from ._parts import Part, Parts
from ._problems import filling_problem, product_problem
from ._recipe import Recipe
from ._rows import with_a_row_each, with_rows
from ._scalars import Scalar
from ._shapes import Axis, broadcast_strides


class Call:
    """Keeps the arrays' layouts, never the arrays."""

    @classmethod
    def of_arrays(
        cls, recipe: Recipe, arrays: Sequence[Any], out: Any, config: KernelConfig | None = None
    ) -> Call:
        """`arrays` start with `a`, `b` and those that `recipe` names."""
        named = zip(recipe.arguments, arrays, strict=False)
        inputs = {name: view(array, name)._replace(array=None) for name, array in named}
        return cls(recipe, inputs, None if out is None else view(out, "out")._replace(array=None), config)

    def __init__(
        self,
        recipe: Recipe,
        inputs: dict[str, View],
        out: View | None,
        config: KernelConfig | None,
        derivation: tuple[Call, tuple[int, ...]] | None = None,
    ) -> None:
        """`derivation` is from `with_rows_of`: the call whose checks still hold, and the result's shape."""
        a = next(iter(inputs.values()))
        self.recipe, self.inputs, self.out, self._config = recipe, inputs, out, config
        self.device, self.library = a.device, a.library
        self._found: Parts | None = None
        self._detour: tuple[_Launches, _Launches] | None = None
        if derivation is None:
            self._kind, self._found = check(recipe, inputs, out)
            self.shape = self._found.shape
            product = self._plan_product(out or self._fresh())
            self.problem, self._plan, self._run_product = product.problem, product.plan, product.run
            self._arrange = _arrangement(self.problem, self._found.operands(), [*inputs])
        else:
            like, self.shape = derivation
            self._kind, self.problem = like._kind, replaced(like.problem, m=a.shape[0])
            self._plan = like._plan.resized(self.problem)
            self._run_product, self._arrange = self._plan.run, like._arrange
        types, self.tensors, self.is_hidden, others = self._kind
        self.element, self.config = types.out, self._plan.config
        self._mark_written = out and libraries.write_marker(out.library)

        # An input may touch `out` only if the difference of their addresses is inside its window.
        self._windows = []
        if out is None:
            self._allocate = libraries.allocator(self.library, self.device, self.shape, self.element)
        else:
            low, high = bounds(out)
            spans = [bounds(a), *others]
            for i in with_a_row_each(recipe)[1:]:
                spans[i] = bounds(inputs[recipe.arguments[i]])
            for i, (begin, end) in enumerate(spans):
                if begin < end:
                    self._windows.append((i, low - end, high - begin))

    def with_rows_of(self, arrays: Sequence[Any]) -> Call:
        """For `arrays` that are like this call's `without_rows`. It sees `a` and `out` as matrices."""
        # No layout says whether a tensor's storage is long enough.
        rowed, names = with_a_row_each(self.recipe), [*self.inputs]
        for i in (*rowed, len(names)):
            if i in self.tensors:
                check_memory(arrays[i], self.tensors[i])
        leading = arrays[0].shape[:-1]
        rows = math.prod(leading)
        inputs = self.inputs | {names[i]: with_rows(self.inputs[names[i]], rows) for i in rowed}
        out = self.out and with_rows(self.out, rows)
        return Call(self.recipe, inputs, out, None, (self, out.shape if out else (*leading, self.shape[-1])))

    def with_config(self, config: KernelConfig) -> Call:
        return Call(self.recipe, self.inputs, self.out, config)

    def run(
        self, addresses: list[int], out: Any, scalars: Sequence[Scalar], stream: Any, arrays: Any = None
    ) -> Any:
        """`addresses` are those of `arrays`, which end with `out` if it is given. The list is used up."""
        if stream is not None:
            stream = self.check_stream(stream)
            if arrays and stream is not None:
                from ..backends.cuda.runtime.lifetimes import hold

                out = self.run(addresses, out, scalars, stream)
                hold(arrays, self.library, self.device, stream)
                return out
        if out is None:
            out, target = self._allocate() if stream is None else self._allocate_on(stream)
            addresses.append(target)
        else:
            target = addresses[-1]
            if self._mark_written:
                self._mark_written((out,))
            for i, low, high in self._windows:
                if low < addresses[i] - target < high and self._is_clobbered(i, addresses[i], target):
                    self._run_by_detour(addresses, target, scalars, stream)
                    return out
        self._run_product(self._arrange(addresses), scalars, self.library, stream)
        return out

    def check_stream(self, stream: Any) -> int | None:
        if stream is not None and self.device == CPU:
            raise ValueError(f"stream is {stream!r}, but the arrays are on the CPU")
        return None if stream is None else libraries.stream_handle(stream)

    def _allocate_on(self, stream: int | None) -> tuple[Any, int]:
        return libraries.empty(self.library, self.device, self.shape, self.element, stream)

    def _fresh(self) -> View:
        """The layout of a new result."""
        packed = packed_strides(self.shape)
        return View(0, self.shape, packed, self._kind.types.out, self.device, True, self.library, None)

    def _parts(self) -> Parts:
        self._found = self._found or Parts(self.recipe, self.inputs)
        return self._found

    def _plan_product(self, out: View) -> _Launches:
        return _Launches(*product_problem(self._parts(), self._kind.types, out), self.device, self._config)

    def _is_clobbered(self, index: int, address: int, target: int) -> bool:
        assert self.out is not None
        name, parts = self.recipe.arguments[index], self._parts()
        read = self.inputs[name]
        is_source = name in parts.sources and not (parts.form.gate or parts.divides)
        if is_source:
            read = read._replace(shape=self.shape, strides=broadcast_strides(read, self.shape, name))
        return clobbers(region(self.out, target), region(read, address), is_source)

    def _run_by_detour(
        self, addresses: list[int], target: int, scalars: Sequence[Scalar], stream: int | None
    ) -> None:
        """Compute into a new array, then copy that to `out`, which overlaps an input."""
        if self._detour is None:
            assert self.out is not None
            copying = filling_problem(self.out, source(0), self._fresh())
            self._detour = self._plan_product(self._fresh()), _Launches(*copying, self.device)
        product, copy = self._detour
        with self._temporary(stream) as addresses[-1]:
            product.run(self._arrange(addresses), scalars, self.library, stream)
            places = {"a": 0, "b": 0, "d": target, source_name(0): addresses[-1]}
            copy.run([places[name] for name in copy.problem.names], scalars, self.library, stream)

    @contextlib.contextmanager
    def _temporary(self, stream: int | None) -> Iterator[int]:
        """The address of room for a packed result."""
        if self.device == CPU:
            _keep_alive, address = self._allocate_on(None)
            yield address
            return
        from ..backends.cuda.runtime.scratch import borrowed

        size = math.prod(self.shape) * self.element.size
        with borrowed(size, self.library, self.device, stream) as address:
            yield address


class _Launches:
    """A back end's plan, run once for each index of the batch axes that its kernel cannot walk."""

    def __init__(
        self,
        problem: Problem,
        loops: list[Axis],
        device: int,
        config: KernelConfig | None = None,
    ) -> None:
        self.problem = problem
        self.plan: Plan
        if problem.batch_invariant and device == CPU:
            from ._model import ModelPlan

            self.plan = ModelPlan(problem)
        else:
            self.plan = make_plan(problem, device, config)
        self._loops = loops
        self.run = self._run_loops if loops else self.plan.run

    def _run_loops(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        # For each operand, the bytes from one index to the next on each of the loops.
        steps = [
            [axis.strides[name] * operand.element.bits // 8 for axis in self._loops]
            for name, operand, _ in self.problem.operands()
        ]
        for index in itertools.product(*(range(axis.extent) for axis in self._loops)):
            moved = [
                x + sum(map(operator.mul, index, step)) for x, step in zip(addresses, steps, strict=True)
            ]
            self.plan.run(moved, scalars, library, stream)


def _arrangement(
    problem: Problem, parts: dict[str, Part], names: list[str]
) -> Callable[[Sequence[int]], Sequence[int]]:
    """From the addresses of the arrays with `names` and then of the result, to those of `problem`."""
    pick = operator.itemgetter(*(names.index(parts[x].name) if x != "d" else -1 for x in problem.names))
    offsets = [parts[x].offset if x != "d" else 0 for x in problem.names]
    return (lambda addresses: [*map(operator.add, pick(addresses), offsets)]) if any(offsets) else pick

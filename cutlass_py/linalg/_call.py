"""A checked and planned `matmul`, for any arrays laid out like those that it was made from."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from ..backends import Plan, make_plan
from ..backends.arrays import libraries
from ..backends.arrays.memory import clobbers
from ..backends.expression import Epilogue, source
from ..backends.problem import (
    KernelConfig,
    Operand,
    Problem,
    address_alignment,
    operand_fields,
    replaced,
    source_name,
)
from ..core.arrays import CPU, LibraryName, View, check_memory, packed_strides, view
from ..core.elements import ElementType
from ._checks import bounds, check, region
from ._model import ModelPlan
from ._recipe import Recipe
from ._rows import with_rows
from ._scalars import Scalar
from ._shapes import Axis, Geometry, broadcast_strides, geometry, result_shape


class Call:
    """Keeps the arrays' layouts, never the arrays."""

    @classmethod
    def of_arrays(
        cls, recipe: Recipe, arrays: Sequence[Any], out: Any, config: KernelConfig | None = None
    ) -> Call:
        """`arrays` start with `a`, `b` and those that `recipe` names."""
        named = zip(("a", "b", *recipe.names), arrays, strict=False)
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
        a = inputs["a"]
        self.recipe, self.inputs, self.out, self._config = recipe, inputs, out, config
        self.device, self.library = a.device, a.library
        self._read: dict[str, View] | None = None
        self._detour: tuple[_Launches, _Launches] | None = None
        if derivation is None:
            self._kind, self.shape = check(recipe, inputs, out), result_shape(a, inputs["b"])
            product = self._plan_product(out or self._fresh())
            self.problem, self._plan, self._run_product = product.problem, product.plan, product.run
            places = {name: i for i, name in enumerate(self._operands())} | {"d": -1}
            self._arrange = operator.itemgetter(*(places[name] for name in self.problem.names))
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
            for i, (begin, end) in enumerate((bounds(a), *others)):
                if begin < end:
                    self._windows.append((i, low - end, high - begin))

    def with_rows_of(self, arrays: Sequence[Any]) -> Call:
        """For `arrays` that are like this call's `without_rows`. It sees `a` and `out` as matrices."""
        # No layout says whether a tensor's storage is long enough.
        for i in (0, len(self.inputs)):
            if i in self.tensors:
                check_memory(arrays[i], self.tensors[i])
        leading = arrays[0].shape[:-1]
        rows = math.prod(leading)
        inputs = self.inputs | {"a": with_rows(self.inputs["a"], rows)}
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

    def _operands(self) -> dict[str, View]:
        """The inputs that are read, by their names in a `Problem`. Sources take the result's shape."""
        if self._read is None:
            (_, a), (_, b), *extras = self.inputs.items()
            types = self._kind.types
            self._read = {"a": a._replace(element=types.a), "b": b._replace(element=types.b)} | {
                source_name(slot): x._replace(
                    shape=self.shape, strides=broadcast_strides(x, self.shape, name), element=element
                )
                for slot, ((name, x), element) in enumerate(zip(extras, types.sources, strict=False))
            }
        return self._read

    def _plan_product(self, out: View) -> _Launches:
        operands, types = self._operands() | {"d": out}, self._kind.types
        axes, epilogue = _geometry(operands), Epilogue(self.recipe.expression, types.compute)
        problem = _problem(axes, operands, types.accumulator, epilogue, self.recipe.batch_invariant)
        return _Launches(problem, axes.loops, self.device, self._config)

    def _is_clobbered(self, index: int, address: int, target: int) -> bool:
        assert self.out is not None
        name, array = list(self._operands().items())[index]
        return clobbers(region(self.out, target), region(array, address), name not in ("a", "b"))

    def _run_by_detour(
        self, addresses: list[int], target: int, scalars: Sequence[Scalar], stream: int | None
    ) -> None:
        """Compute into a new array, then copy that to `out`, which overlaps an input."""
        if self._detour is None:
            assert self.out is not None
            # A product over no K, whose epilogue reads the new array, is a copy.
            operands = {name: self.inputs[name]._replace(address=0, element=self.element) for name in "ab"}
            operands |= {"d": self.out, source_name(0): self._fresh()}
            axes = _geometry(operands)
            axes = axes._replace(depth=axes.depth._replace(extent=0))
            problem = _problem(axes, operands, self.element, Epilogue(source(0), self.element))
            self._detour = self._plan_product(self._fresh()), _Launches(problem, axes.loops, self.device)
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
        is_modelled = problem.batch_invariant and device == CPU
        self.problem = problem
        self.plan: Plan = ModelPlan(problem) if is_modelled else make_plan(problem, device, config)
        self._loops = loops
        self.run = self._run_loops if loops else self.plan.run

    def _run_loops(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        # For each operand, the bytes from one index to the next on each of the loops.
        steps = [
            [axis.strides[name] * operand.element.size for axis in self._loops]
            for name, operand, _ in self.problem.operands()
        ]
        for index in itertools.product(*(range(axis.extent) for axis in self._loops)):
            moved = [
                x + sum(map(operator.mul, index, step)) for x, step in zip(addresses, steps, strict=True)
            ]
            self.plan.run(moved, scalars, library, stream)


def _problem(
    axes: Geometry,
    arrays: dict[str, View],
    accumulator: ElementType,
    epilogue: Epilogue,
    batch_invariant: bool = False,
) -> Problem:
    loops, outer, inner, rows, columns, depth = axes
    operands = {}
    for name, array in arrays.items():
        down, across = {"a": (rows, depth), "b": (depth, columns)}.get(name, (rows, columns))
        starts = array.address, *(axis.strides[name] * array.element.size for axis in loops)
        strides = outer.strides[name], inner.strides[name], down.strides[name], across.strides[name]
        operands[name] = Operand(array.element, strides, min(map(address_alignment, starts)))
    return Problem(
        rows.extent,
        columns.extent,
        depth.extent,
        (outer.extent, inner.extent),
        **operand_fields(operands),
        accumulator=accumulator,
        epilogue=epilogue,
        batch_invariant=batch_invariant,
    )


def _geometry(operands: dict[str, View]) -> Geometry:
    outputs = {name: array.strides for name, array in operands.items() if name not in ("a", "b")}
    return geometry(operands["a"], operands["b"], operands["d"].shape, outputs)

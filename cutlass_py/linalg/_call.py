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
from ..backends.arrays.memory import Region, clobbers, overlaps_itself
from ..backends.expression import Epilogue, source
from ..backends.problem import KernelConfig, Operand, Problem, address_alignment, operand_fields, source_name
from ..core.arrays import CPU, LibraryName, View, device_name, packed_strides, view
from ..core.elements import ElementType
from ._model import ModelPlan
from ._recipe import Recipe
from ._scalars import Scalar
from ._shapes import Geometry, broadcast_strides, geometry, result_shape
from ._types import resolve_types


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
        self, recipe: Recipe, inputs: dict[str, View], out: View | None, config: KernelConfig | None
    ) -> None:
        self.inputs, self.out = inputs, out
        a, b, *extras = self.inputs.values()
        self.recipe, self.device, self.library = recipe, a.device, a.library
        arrays = {**self.inputs, "out": self.out} if self.out else self.inputs
        _check_placement(arrays)
        self.tensors = {i: name for i, (name, x) in enumerate(arrays.items()) if x.library == "torch"}
        """The names of the arrays that are PyTorch's, by position."""
        self.is_hidden = 0 < len(self.tensors) < len(arrays)
        """Whether it has tensors, yet could not be shown to PyTorch as an operator."""

        sources = dict(zip(recipe.names[: recipe.source_count], extras, strict=False))
        types = self._types = resolve_types(recipe, a, b, sources, self.out)
        self.shape, self.element = result_shape(a, b), self._types.out
        strides = [broadcast_strides(inputs[name], self.shape, name) for name in recipe.names]
        packed = packed_strides(self.shape)
        self._fresh = View(0, self.shape, packed, self.element, self.device, True, self.library, None)
        if self.out:
            _check_out(self.out, self.shape)

        # By their names in a `Problem`, and in the order of a call's arrays. Sources take the result's shape.
        self._read = {"a": a._replace(element=types.a), "b": b._replace(element=types.b)} | {
            source_name(slot): x._replace(
                shape=self.shape, strides=strides[slot], element=types.sources[slot]
            )
            for slot, x in enumerate(sources.values())
        }
        self._config = config
        self._allocate = libraries.allocator(self.library, self.device, self.shape, self.element)
        self._mark_written = out and libraries.write_marker(out.library)
        product = self._plan_product(self.out or self._fresh)
        self.problem, self.config, self._run_product = product.problem, product.plan.config, product.run
        places = {name: i for i, name in enumerate(self._read)} | {"d": -1}
        self._arrange = operator.itemgetter(*(places[name] for name in self.problem.names))
        self._detour: tuple[_Launches, _Launches] | None = None
        # An input may touch `out` only if the difference of their addresses is inside its window.
        low, high = _region(self.out or self._fresh, 0).bounds()
        bounds = (_region(array, 0).bounds() for array in self._read.values())
        self._windows = [(i, low - end, high - begin) for i, (begin, end) in enumerate(bounds) if begin < end]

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

    def _plan_product(self, out: View) -> _Launches:
        operands, epilogue = self._read | {"d": out}, Epilogue(self.recipe.expression, self._types.compute)
        options = self._config, self.recipe.batch_invariant
        return _Launches(_geometry(operands), operands, self._types.accumulator, epilogue, *options)

    def _is_clobbered(self, index: int, address: int, target: int) -> bool:
        assert self.out is not None
        name, array = list(self._read.items())[index]
        return clobbers(_region(self.out, target), _region(array, address), name not in ("a", "b"))

    def _run_by_detour(
        self, addresses: list[int], target: int, scalars: Sequence[Scalar], stream: int | None
    ) -> None:
        """Compute into a new array, then copy that to `out`, which overlaps an input."""
        if self._detour is None:
            assert self.out is not None
            # A product over no K, whose epilogue reads the new array, is a copy.
            operands = {name: self._read[name]._replace(address=0, element=self.element) for name in "ab"}
            operands |= {"d": self.out, source_name(0): self._fresh}
            axes = _geometry(operands)
            axes = axes._replace(depth=axes.depth._replace(extent=0))
            copy = _Launches(axes, operands, self.element, Epilogue(source(0), self.element))
            self._detour = self._plan_product(self._fresh), copy
        product, copy = self._detour
        with self._temporary(stream) as addresses[-1]:
            product.run(self._arrange(addresses), scalars, self.library, stream)
            places = {"a": 0, "b": 0, "d": target, source_name(0): addresses[-1]}
            copy.run([places[name] for name in copy.problem.names], scalars, self.library, stream)

    @contextlib.contextmanager
    def _temporary(self, stream: int | None) -> Iterator[int]:
        """The address of room for a packed result."""
        if self.device == CPU:
            _keep_alive, address = self._allocate()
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
        axes: Geometry,
        arrays: dict[str, View],
        accumulator: ElementType,
        epilogue: Epilogue,
        config: KernelConfig | None = None,
        batch_invariant: bool = False,
    ) -> None:
        loops, outer, inner, rows, columns, depth = axes
        operands = {}
        for name, array in arrays.items():
            down, across = {"a": (rows, depth), "b": (depth, columns)}.get(name, (rows, columns))
            starts = array.address, *(axis.strides[name] * array.element.size for axis in loops)
            strides = outer.strides[name], inner.strides[name], down.strides[name], across.strides[name]
            operands[name] = Operand(array.element, strides, min(map(address_alignment, starts)))
        self.problem = Problem(
            rows.extent,
            columns.extent,
            depth.extent,
            (outer.extent, inner.extent),
            **operand_fields(operands),
            accumulator=accumulator,
            epilogue=epilogue,
            batch_invariant=batch_invariant,
        )
        device = arrays["a"].device
        is_modelled = batch_invariant and device == CPU
        self.plan: Plan = ModelPlan(self.problem) if is_modelled else make_plan(self.problem, device, config)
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


def _geometry(operands: dict[str, View]) -> Geometry:
    outputs = {name: array.strides for name, array in operands.items() if name not in ("a", "b")}
    return geometry(operands["a"], operands["b"], operands["d"].shape, outputs)


def _region(array: View, address: int) -> Region:
    strides = tuple(stride * (extent > 1) for extent, stride in zip(array.shape, array.strides, strict=True))
    return Region(address, array.shape, strides, array.element.size)


def _check_placement(arrays: dict[str, View]) -> None:
    device = arrays["a"].device
    for name, array in arrays.items():
        if array.device != device:
            raise ValueError(
                f"a is on {device_name(device)}, but {name} is on {device_name(array.device)}; "
                f"move them to one device"
            )
        if device != CPU and array.address % array.element.size:
            raise ValueError(
                f"{name} is at {array.address:#x}, which misaligns its {array.element.size}-byte elements"
            )


def _check_out(out: View, shape: tuple[int, ...]) -> None:
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.writable:
        raise ValueError("out is read-only")
    if overlaps_itself(_region(out, out.address)):
        raise ValueError(
            f"out overlaps itself: it has shape {out.shape} and strides of {out.strides} elements"
        )

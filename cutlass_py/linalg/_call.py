"""A checked and planned `matmul`, for any arrays laid out like those that it was made from."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ..backends import Plan, make_plan
from ..backends.arrays import libraries
from ..backends.arrays.memory import Region, overlaps, overlaps_itself
from ..backends.expression import Epilogue, source
from ..backends.problem import KernelConfig, Operand, Problem, address_alignment
from ..core.arrays import CPU, LibraryName, View, device_name, packed_strides, view
from ..core.elements import ElementType
from ._model import ModelPlan
from ._recipe import Recipe, Scalar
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
        _check_placement({**self.inputs, "out": self.out} if self.out else self.inputs)

        sources = dict(zip(recipe.names[: recipe.source_count], extras, strict=False))
        self._types = resolve_types(recipe, a, b, sources, self.out)
        self.shape, self.element = result_shape(a, b), self._types.out
        self._extra_strides = [
            broadcast_strides(self.inputs[name], self.shape, name) for name in recipe.names
        ]
        packed = packed_strides(self.shape)
        self._fresh = View(0, self.shape, packed, self.element, self.device, True, self.library, None)
        if self.out:
            _check_out(self.out, self.shape)

        self._read = [a, b, *sources.values()]
        self._has_extras = bool(extras)
        self._config = config
        self._allocate = libraries.allocator(self.library, self.device, self.shape, self.element)
        self._mark_written = out and libraries.write_marker(out.library)
        self._product = self._plan_product(self.out or self._fresh)
        self.problem, self.config = self._product.problem, self._product.plan.config
        self._detour: tuple[_Launches, _Launches] | None = None
        # An input may touch `out` only if the difference of their addresses is inside its window.
        low, high = _region(self.out or self._fresh, 0).bounds()
        bounds = (_region(array, 0).bounds() for array in self._read)
        self._windows = [(i, low - end, high - begin) for i, (begin, end) in enumerate(bounds) if begin < end]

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
        if self._has_extras:
            addresses = [addresses[0], addresses[1], target, *addresses[2 : len(self._read)]]
        self._product.run(addresses, scalars, self.library, stream)
        return out

    def check_stream(self, stream: Any) -> int | None:
        if stream is not None and self.device == CPU:
            raise ValueError(f"stream is {stream!r}, but the arrays are on the CPU")
        return None if stream is None else libraries.stream_handle(stream)

    def _allocate_on(self, stream: int | None) -> tuple[Any, int]:
        return libraries.empty(self.library, self.device, self.shape, self.element, stream)

    def _plan_product(self, out: View) -> _Launches:
        a, b, *sources = self._read
        types = self._types
        axes = geometry(a, b, self.shape, [out.strides, *self._extra_strides[: len(sources)]])
        elements = (types.a, types.b, types.out, *types.sources)
        arrays = [
            x._replace(element=element) for x, element in zip((a, b, out, *sources), elements, strict=True)
        ]
        epilogue = Epilogue(self.recipe.expression, types.compute)
        return _Launches(axes, arrays, types.accumulator, epilogue, self._config, self.recipe.batch_invariant)

    def _is_clobbered(self, index: int, address: int, target: int) -> bool:
        array, out = self._read[index], self.out
        assert out is not None
        # A source that is `out` itself is safe: each element is read just before it is written.
        is_alike = index >= 2 and (address, array.element.size) == (target, out.element.size)
        if is_alike and self._extra_strides[index - 2] == broadcast_strides(out, self.shape, "out"):
            return False
        return overlaps(_region(array, address), _region(out, target))

    def _run_by_detour(
        self, addresses: list[int], target: int, scalars: Sequence[Scalar], stream: int | None
    ) -> None:
        """Compute into a new array, then copy that to `out`, which overlaps an input."""
        if self._detour is None:
            assert self.out is not None
            # A product over no K, whose epilogue reads the new array, is a copy.
            a, b = (x._replace(address=0, element=self.element) for x in self._read[:2])
            axes = geometry(a, b, self.shape, [self.out.strides, self._fresh.strides])
            axes = axes._replace(depth=axes.depth._replace(extent=0))
            copy = _Launches(
                axes, [a, b, self.out, self._fresh], self.element, Epilogue(source(0), self.element)
            )
            self._detour = self._plan_product(self._fresh), copy
        product, copy = self._detour
        _keep_alive, result = self._allocate_on(stream)
        product.run([*addresses[:2], result, *addresses[2 : len(self._read)]], scalars, self.library, stream)
        copy.run([*addresses[:2], target, result], scalars, self.library, stream)


class _Launches:
    """A back end's plan, run once for each index of the batch axes that its kernel cannot walk."""

    def __init__(
        self,
        axes: Geometry,
        arrays: list[View],
        accumulator: ElementType,
        epilogue: Epilogue,
        config: KernelConfig | None = None,
        batch_invariant: bool = False,
    ) -> None:
        loops, outer, inner, rows, columns, depth = axes
        operands = []
        for i, array in enumerate(arrays):
            matrix = ((rows, depth), (depth, columns), (rows, columns))[min(i, 2)]
            alignment = min(
                map(address_alignment, (array.address, *(x.strides[i] * array.element.size for x in loops)))
            )
            strides = outer.strides[i], inner.strides[i], matrix[0].strides[i], matrix[1].strides[i]
            operands.append(Operand(array.element, strides, alignment))
        a, b, d, *sources = operands
        batch = outer.extent, inner.extent
        sizes = rows.extent, columns.extent, depth.extent
        self.problem = Problem(
            *sizes, batch, a, b, d, tuple(sources), accumulator, epilogue, batch_invariant=batch_invariant
        )
        device = arrays[0].device
        is_modelled = batch_invariant and device == CPU
        self.plan: Plan = ModelPlan(self.problem) if is_modelled else make_plan(self.problem, device, config)
        self._loops, self._sizes = loops, [array.element.size for array in arrays]
        self.run = self._run_loops if loops else self.plan.run

    def _run_loops(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        for index in itertools.product(*(range(axis.extent) for axis in self._loops)):
            moved = [
                address
                + size * sum(step * axis.strides[i] for step, axis in zip(index, self._loops, strict=True))
                for i, (address, size) in enumerate(zip(addresses, self._sizes, strict=True))
            ]
            self.plan.run(moved, scalars, library, stream)


def _region(array: View, address: int) -> Region:
    return Region(address, array.shape, array.strides, array.element.size)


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

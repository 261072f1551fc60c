"""A product's arrays, and the float64 result that they should give."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from ...backends.cpu.arithmetic import convert
from ...core import elements
from ...core.elements import ElementType
from ...core.integers import ceil_div
from ...reference._bounds import Expected, expect
from .._devices import Device
from .._problems import Matrices, Product
from .options import Options

_PERIOD = 8 * 131_071  # Whole bytes of any type, and a prime so that no stride is in step with it.
_BLOCK = 1 << 22  # Elements checked at once, which bounds the float64 temporaries.
_CACHE_TURNS, _MOST_COPIES = 3, 64

_SMALLER = "give a smaller --dist, --alpha or --beta"
_TIGHTER = "give another --epsilon, or a --dist whose sums are neither huge nor tiny"

Block = tuple[slice, slice]


def _copy_count(product: Product, options: Options, device: Device) -> int:
    """Sets of arrays to rotate, so that none is still in the cache when its turn comes again."""
    if options.mode == "trace" or not options.profiling_enabled:
        return 1
    cache = device.cache_bytes if options.llc_capacity is None else options.llc_capacity << 10
    return options.workspace_count or max(1, min(_MOST_COPIES, ceil_div(_CACHE_TURNS * cache, product.bytes)))


def memory_needs(product: Product, options: Options, device: Device, checker: Device) -> Counter[Device]:
    """About the bytes that a `Workspace` takes in each place."""
    wide = 16 if product.is_complex else 8
    needs = Counter({device: product.bytes * _copy_count(product, options, device)})
    if options.verification_enabled and options.mode != "trace":
        # The expected values and their bounds, a few copies of one B, and the arrays if they are elsewhere.
        needs[checker] += wide * (2 * product.D.size + 4 * product.B.plane_stride)
        needs[checker] += product.bytes * (checker is not device)
    if not _repeats(options):
        needs[device.host] += 3 * wide * max(each.size for each in product.operands)
    return needs


def _is_random(options: Options) -> bool:
    return options.dist is None or options.dist.name in ("uniform", "gaussian")


def _repeats(options: Options) -> bool:
    return _is_random(options) and options.initialization_provider == "device"


class Workspace:
    """`checker` is where results are compared with float64: the device itself, or the CPU."""

    def __init__(self, product: Product, options: Options, device: Device, checker: Device) -> None:
        self._product, self._options, self._device, self._checker = product, options, device, checker
        # The error bound of f16 sums soon exceeds the sums, so these inputs leave them nothing to round.
        self._has_exact_sums = product.accumulator is elements.half_t and options.dist is None
        inputs = product.A, product.B, product.C if product.beta else product.C._replace(batch=0)
        first = [self._filled(each, index) for index, each in enumerate(inputs)]
        first.append(device.arrays.zeros(product.D.bytes, np.uint8))
        count = _copy_count(product, options, device)
        self.copies = [first, *([each.copy() for each in first] for _ in range(count - 1))]

    def reset_output(self, holds_c: bool) -> None:
        """All bits set is NaN in every floating-point type, so an element that is never written shows."""
        *_, c, d = self.copies[0]
        d[:] = c if holds_c and self._product.beta else 0xFF

    def verdict(self) -> tuple[str, str | None]:
        """D's disposition, and the reason unless it passed."""
        d, count, overflows, first = self._decoder(3), 0, 0, ""
        for block, expected in self._expected:
            actual = d(block)
            wrong, is_finite = expected.wrong(actual), np.isfinite(actual)
            if (wrong & ~is_finite).any():
                wrong &= is_finite | ~self._may_overflow(block)
            overflows += int((~is_finite | ~np.isfinite(expected.value)).sum())
            count += int(wrong.sum())
            if count and not first:
                place = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
                index = block[0].start + place[0], block[1].start + place[1], place[2]
                arrays: Any = actual, expected.value, expected.radius
                found, value, radius = (each[place].item() for each in arrays)
                first = f"the first, at {index}, is {found:.6g} and not {value:.6g} ± {radius:.2g}"
        size = self._product.D.size // self._product.D.planes
        if count:
            return "incorrect", f"{count:,} of {size:,} elements are wrong; {first}"
        if overflows:
            lost = "nothing could" if overflows == size else f"{overflows:,} of {size:,} elements could not"
            return "not_verified", f"{lost} be verified, because the values overflow; {_SMALLER}"
        if not any(not x.value.any() or x.wrong(np.zeros_like(x.value)).any() for _, x in self._expected):
            return "not_verified", f"nothing could be verified, because a D of zeros would pass; {_TIGHTER}"
        return "passed", None

    def save(self, path: Path) -> None:
        names = {index: "ABCD"[index] for index in range(4) if index != 2 or self._product.beta}
        whole = np.s_[:, :]
        np.savez(path, **{name: self._checker.download(self._decoder(i)(whole)) for i, name in names.items()})

    @np.errstate(all="ignore")  # The verdict tells of an overflow.
    def _filled(self, each: Matrices, index: int) -> Any:
        options, arrays = self._options, self._device.arrays
        if not (options.initialization_enabled and each.size):
            return arrays.zeros(each.bytes, np.uint8)
        count = min(each.size, _PERIOD) if _repeats(options) else each.size
        random = np.random.default_rng([options.seed, index])
        values = self._draw(each, count, random)
        if each.element.kind == "complex" and _is_random(options):
            values = values + 1j * self._draw(each, count, random)
        drawn = arrays.asarray(_encoded(convert(values, each.element), each.element))
        return drawn if count == each.size else arrays.tile(drawn, ceil_div(each.size, count))[: each.bytes]

    def _draw(self, each: Matrices, count: int, random: np.random.Generator) -> Any:
        dist, element = self._options.dist, each.element
        if dist is None:
            if self._has_exact_sums:
                density = min(2 / 3, math.sqrt(1000 / self._product.A.columns))
                return random.choice([-1.0, 1.0], count) * (random.random(count) < density)
            if element.is_integer:
                return random.integers(-4 * (element.kind == "int"), 2 if element.bits == 1 else 5, count)
            return random.standard_normal(count, np.float64 if element.bits >= 64 else np.float32)
        if dist.name == "identity":
            stored = np.zeros(_stored_shape(each), np.float32)
            stored[:, 0] = np.eye(stored.shape[2], stored.shape[3], dtype=np.float32)
            return stored.ravel()
        x, y = dist.parameters
        if dist.name == "sequential":
            values = x + y * np.arange(count, dtype=np.float64)
        else:
            unit = random.random(count) if dist.name == "uniform" else random.standard_normal(count)
            values = x * (1 - unit) + y * unit if dist.name == "uniform" else x + y * unit
        return values if dist.scale < 0 else np.ldexp(np.trunc(np.ldexp(values, dist.scale)), -dist.scale)

    def _decoder(self, index: int) -> Any:
        """A function from batches and rows of an operand to their values, in float64 or complex128."""
        each, arrays = self._product.operands[index], self._checker.arrays
        element, data = each.element, self.copies[0][index]
        if self._checker is not self._device:
            data = self._device.download(data)
        if element.bits < 8:
            shifts = arrays.arange(0, 8, element.bits, dtype=np.uint8)
            data = (data[:, None] >> shifts & (1 << element.bits) - 1).ravel()[: each.size]
        # CuPy lacks most of the narrow types, so their values come from a table.
        codes = f"u{element.size}" if element.bits <= 16 else element.dtype
        table = arrays.asarray(_values_by_code(element)) if element.bits <= 16 else None
        stored = data.view(codes).reshape(_stored_shape(each))
        stored = stored if each.layout == "row" else stored.swapaxes(2, 3)

        def decode(block: Block) -> Any:
            part = stored[block[0], :, block[1]]
            values = part.astype(np.promote_types(part.dtype, np.float64)) if table is None else table[part]
            values = values[:, 0] if each.planes == 1 else values[:, 0] + 1j * values[:, 1]
            return values.conj() if index < 2 and self._product.conjugated[index] else values

        return decode

    def _input_decoder(self) -> Any:
        """A function from a block of D to the values that make it: A's, B's and, unless beta is 0, C's."""
        a, b, *c = (self._decoder(index) for index in range(2 + bool(self._product.beta)))
        return lambda block: [a(block), b((block[0], slice(None))), *(each(block) for each in c)]

    def _may_overflow(self, block: Block) -> Any:
        """Where a correct kernel's partial results may overflow, which the error bound does not allow for."""
        product = self._product
        a, b, *c = map(np.abs, self._input_decoder()(block))
        sums = a @ b
        scaled = abs(product.alpha) * sums + sum(abs(product.beta) * each for each in c)
        return ~((sums <= _largest(product.accumulator)) & (scaled <= _largest(product.compute)))

    @functools.cached_property
    def _expected(self) -> list[tuple[Block, Expected]]:
        product, options, found = self._product, self._options, []
        inputs = self._input_decoder()
        for block in self._blocks():
            a, b, *c = inputs(block)
            if product.A.element is elements.uint1b_t:  # The sum counts the bits that differ.
                a, b = np.concatenate([a, 1 - a], axis=2), np.concatenate([1 - b, b], axis=1)
            expected = expect(
                a,
                b,
                *c,
                alpha=product.alpha,
                beta=product.beta,
                out_dtype=product.D.element,
                operands=(product.A.element, product.B.element),
                accumulator=elements.float32 if self._has_exact_sums else product.accumulator,
                compute=product.compute,
            )
            if options.epsilon is not None:
                radius = options.epsilon * np.maximum(np.abs(expected.value), options.nonzero_floor)
                expected = dataclasses.replace(expected, radius=radius)
            found.append((block, expected))
        return found

    def _blocks(self) -> Iterator[Block]:
        m, n, k = self._product.mnk
        batches, rows = max(1, _BLOCK // max(m * n, m * k, k * n)), max(_BLOCK // max(n, k), min(n, k, 1024))
        for batch in range(0, self._product.D.batch, batches):
            for row in range(0, m, rows):
                yield slice(batch, batch + batches), slice(row, row + rows)


def _largest(element: ElementType) -> float:
    return math.inf if element.is_integer else float(ml_dtypes.finfo(element.dtype).max)


def _stored_shape(each: Matrices) -> tuple[int, ...]:
    return each.batch, each.planes, each.plane_stride // each.leading, each.leading


def _encoded(values: Any, element: ElementType) -> Any:
    """The bytes of `values` in memory, where narrow ones are packed from the low bits up."""
    data = np.ascontiguousarray(values).view(np.uint8)
    if element.bits >= 8:
        return data
    bits = np.unpackbits(data[:, None], axis=1, count=element.bits, bitorder="little")
    return np.packbits(bits, bitorder="little")


@functools.cache
def _values_by_code(element: ElementType) -> Any:
    with np.errstate(invalid="ignore"):
        return np.arange(1 << element.bits).astype(f"u{element.size}").view(element.dtype).astype(np.float64)

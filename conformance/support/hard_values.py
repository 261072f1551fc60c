"""Operands that tell one way of adding from another, and the check of a product on them.

Values come from PCG64's raw bits by exact arithmetic, so they are the same in every release of NumPy.
"""

import dataclasses
import math

import ml_dtypes
import numpy as np

import cutlass_py as cutlass
from cutlass_py import reference
from cutlass_py.core.elements import element_type
from cutlass_py.reference._bounds import default_output, expect

from .libraries import PACKED, Placed, poisoned
from .products import TYPES

BOUNDED_KINDS = ["whole", "normal", "spread", "subnormal"]
"""Those on which no sum overflows, so that the error bound holds."""
KINDS = [*BOUNDED_KINDS, "underflowing", "overflowing", "special", "bits"]

EPILOGUES = {  # Each takes a column, and is exact on whole numbers.
    "gate": lambda x, y: x * y - 2,
    "leaky": lambda x, y: np.where(x > y, x, -x * 0.25),
    "clip": lambda x, y: np.clip(x + y, -5, 40),
    "mask": lambda x, y: abs(x) * ((x < 9) & (y != 0)),
    "truths": lambda x, y: x * (np.where(x > y, y > 0, np.True_) + (x < 0)) - 3 * ~np.maximum(y < 0, False),
}


class Values:
    def __init__(self, seed):
        self._raw = np.random.PCG64(seed).random_raw

    def integers(self, low, high, shape):
        return (self._raw(shape) % np.uint64(high - low)).astype(np.int64) + low

    def normal(self, shape):
        """Bell-shaped, with unit variance and every fraction bit in use."""
        return sum(self._raw(shape).view(np.int64).astype(np.float64) for _ in range(3)) * 2.0**-63

    @np.errstate(all="ignore")
    def draw(self, kind, shape, dtype, depth=1):
        """An array of `dtype`, of which `depth` elements will meet in one sum."""
        dtype = np.dtype(dtype)
        if not shape:
            return self.draw(kind, (1,), dtype, depth).reshape(())
        if dtype.kind == "c":
            return self.draw(kind, (*shape, 2), f"f{dtype.itemsize // 2}", 4 * depth).view(dtype)[..., 0]
        if kind == "whole":
            return self.integers(-3 * (dtype.kind != "u"), 4, shape).astype(np.float32).astype(dtype)
        if dtype.kind in "iu":
            return self.integers(-128, 128, shape).astype(dtype)
        info, values = ml_dtypes.finfo(dtype), self.normal(shape)
        exponents = {
            "spread": (max(info.minexp, -24), min(info.maxexp - 3, 24)),
            "subnormal": (info.minexp - info.nmant, info.minexp + 2),
            "underflowing": (info.minexp // 2 - info.nmant // 2 - 8, info.minexp // 2),
            "overflowing": (info.maxexp // 2 - 5, info.maxexp // 2),
        }
        if kind in exponents:
            values = np.ldexp(values, self.integers(*exponents[kind], shape))
        # Rare enough that most sums stay finite.
        is_rare = self.integers(0, 6 * depth + 6, shape) == 0
        if kind == "special":
            specials = np.array([np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal], float)
            values = np.where(self.integers(0, 3, shape) == 0, 0 * values, values)
            values = np.where(is_rare, specials[self.integers(0, len(specials), shape)], values)
        array = values.astype(np.float32 if dtype.itemsize < 8 else dtype).astype(dtype)
        if kind == "bits":  # Any pattern at all, and NaNs with any payload.
            bits, noise = array.view(f"u{dtype.itemsize}"), self._raw(shape).astype(f"u{dtype.itemsize}")
            payloads = noise % 4 | np.array(np.inf, dtype).view(bits.dtype)
            bits[is_rare] = np.where(noise & 4, noise, payloads)[is_rare]
        return array


def arguments(case, kind):
    """The NumPy arrays of a `Product`, by argument name, and its other arguments."""
    values, operand = Values(case.seed), np.dtype(TYPES[case.type])
    output = np.dtype(TYPES[case.out_type]) if case.out_type else default_output(element_type(operand)).dtype
    # A subnormal's products all vanish unless the other factor is large.
    arrays = {
        "a": values.draw(kind, case.a, operand, case.a[-1]),
        "b": values.draw(
            kind.replace("subnormal", "spread"), case.b, TYPES[case.b_type or case.type], case.a[-1]
        ),
    }
    shapes = {"c": case.c, "bias": case.bias}
    options = case.options | {"out_dtype": output, "tf32": case.type == "tf32"}
    if "epilogue" in options:
        options["epilogue"], shapes["column"] = EPILOGUES[options["epilogue"]], (case.a[-2], 1)
    for name, shape in shapes.items():
        if shape is not None:
            arrays[name] = values.draw("normal" if kind in BOUNDED_KINDS[1:] else kind, shape, output, 2)
    return arrays, options


def call(function, arrays, options, **more):
    arrays = dict(arrays)
    if "column" in arrays:
        more["epilogue_inputs"] = (arrays.pop("column"),)
    return function(arrays.pop("a"), arrays.pop("b"), **arrays, **options, **more)


def compute(library, case, arrays, options, run=None, in_place=False):
    """The result of `matmul`, or of `run`, on arrays between guard bands. `in_place` makes `c` the output."""
    inputs = {name: Placed(library, each, case.layouts.get(name, PACKED)) for name, each in arrays.items()}
    given = {name: placed.array for name, placed in inputs.items()}
    batch = np.broadcast_shapes(case.a[:-2], case.b[:-2])
    shape, layout = (*batch, case.a[-2], case.b[-1]), case.layouts.get("out", PACKED)
    out = inputs.pop("c") if in_place else poisoned(library, shape, options["out_dtype"], layout)
    call(run or cutlass.matmul, given, options, out=out.array)
    for name, placed in inputs.items():
        assert placed.is_untouched(), f"{name} was written"
    return out.read()


def verify(library, case, kind, run=None, in_place=False):
    """Compare with the model's bits where they are promised, and otherwise with exact sums or the bound."""
    arrays, options = arguments(case, kind)
    actual = compute(library, case, arrays, options, run, in_place)
    is_modelled = options.get("activation") in (None, "relu")
    if options.get("batch_invariant") and is_modelled:
        assert_same_bits(actual, call(reference.matmul, arrays, options))
    elif "epilogue" in options:
        assert kind == "whole" and is_modelled, "nothing bounds an epilogue function's error"
        np.testing.assert_array_equal(actual, call(reference.matmul, arrays, options))
    else:
        options.pop("batch_invariant", None)
        expected = expect(**arrays, **options)
        if kind == "whole" and is_modelled and all(x == x.real // 1 for x in scales(options)):
            expected = dataclasses.replace(expected, radius=0)
        assert (mismatch := expected.mismatch(actual)) is None, mismatch


def scales(options):
    return [options.get(name, 1) for name in ("alpha", "beta")]


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() == expected.tobytes():
        return
    left, right = (np.frombuffer(x.tobytes(), f"V{x.itemsize}") for x in (actual, expected))
    wrong = np.flatnonzero(left != right)
    index = tuple(map(int, np.unravel_index(wrong[0], actual.shape)))
    bits = [x[wrong[0]].tobytes()[::-1].hex() for x in (left, right)]
    raise AssertionError(
        f"{len(wrong)} of {math.prod(actual.shape)} elements differ; "
        f"at {index}, {actual[index]} ({bits[0]}) is not {expected[index]} ({bits[1]})"
    )

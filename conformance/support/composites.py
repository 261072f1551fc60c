"""Describes a grouped, quantized or gated product, and checks every element of its result against float64."""

import itertools
from dataclasses import dataclass, field

import numpy as np

import cutlass_py as cutlass
from cutlass_py.core.elements import element_type
from cutlass_py.linalg._quantized import Grouped
from cutlass_py.reference._bounds import Expected
from cutlass_py.reference._operations import ACTIVATIONS

from .hard_values import assert_same_bits
from .libraries import PACKED, Layout, Lent, Placed, poisoned
from .products import TYPES

CODE_TYPES = {"s4": "int4", "u4": "uint4"} | {x: TYPES[x] for x in ("s8", "u8", "e4m3", "e5m2")}

_CODE_RANGES = {"s4": (-8, 8), "u4": (0, 16), "s8": (-128, 128), "u8": (0, 256)}
_WEIGHT_ROUNDING = {"bf16": 2 * 2.0**-8, "f16": 2 * 2.0**-11}
_FP8_TRUNCATION = 4 * 34 * 2.0**-13  # Four instructions, each of which cuts 33 terms and their sum.


@dataclass(frozen=True)
class Codes:
    """A quantized factor."""

    type: str
    block: tuple
    scale: str = "f32"
    zero: float | str | None = None
    """A number, or the type of an array."""
    is_flipped: bool = False
    """Whether it is built as its transpose, as a linear layer's weight is."""


@dataclass(frozen=True)
class Composite:
    m: int
    n: int
    """The result's columns. A gated `b` has twice as many."""
    k: int
    a: str | Codes = "bf16"
    b: str | Codes = "bf16"
    batches: tuple = ((), ())
    """The leading axes of `a` and of `b`, unless there are groups."""
    ends: tuple | None = None
    """The offsets, if there are groups."""
    divides: str = "m"
    """The axis that they divide: "m" or "k"."""
    offsets: str = "int32"
    gate: str = ""
    """Empty, "halves" or "pair"."""
    bias: str = ""
    """Empty, "one" or "pair"."""
    alpha: int = 1
    beta: int = 0
    """If it is not 0, there is a `c`."""
    has_array_scales: bool = False
    """Whether `alpha` and `beta` are 0-d arrays."""
    activation: str | None = None
    has_epilogue: bool = False
    """Whether a function subtracts another array last."""
    out_type: str | None = None
    batch_invariant: bool = False
    layouts: dict[str, Layout] = field(default_factory=dict)
    """For a, b, table, c, bias, offsets and out. Those of a flipped factor describe its transpose."""
    whole: bool = True
    """Whether values are small integers and scales are powers of two, so that sums are exact."""
    seed: int = 0

    @property
    def types(self):
        return [getattr(x, "type", x) for x in (self.a, self.b)]

    @property
    def result_type(self):
        plain = [x for x in (self.a, self.b) if isinstance(x, str)]
        return self.out_type or next((x for x in plain if x in ("f16", "f32", "f64")), "bf16")

    @property
    def needs_fp8_arrays(self):
        return any(x in ("e4m3", "e5m2") for x in (self.a, self.b))

    def spans(self):
        """Each group's range, clamped as a kernel clamps it."""
        extent = self.m if self.divides == "m" else self.k
        ends = itertools.accumulate(self.ends, lambda start, end: min(max(start, end), extent), initial=0)
        return [slice(*pair) for pair in itertools.pairwise(ends)]


def spread(table, block, shape):
    """`table`'s entry for each element of matrices of `shape`."""
    rows, columns = (np.arange(n) // (side or max(n, 1)) for n, side in zip(shape[-2:], block, strict=True))
    return table.astype(np.float64)[..., rows[:, None], columns]


class _Arguments:
    """Draws a case's arrays between guard bands, each with its meaning in float64."""

    def __init__(self, library, case):
        self.library, self.case, self.rng, self.placed = library, case, np.random.default_rng(case.seed), []

    def place(self, values, name):
        self.placed.append(Placed(self.library, values, self.case.layouts.get(name, PACKED)))
        return self.placed[-1].array

    def numbers(self, type, shape):
        if self.case.whole or type in ("s8", "u8"):
            return self.rng.integers(-3 * (type != "u8"), 4, shape).astype(np.float32).astype(TYPES[type])
        return self.rng.standard_normal(shape).astype(np.float32).astype(TYPES[type])

    def plain(self, type, shape, name):
        values = self.numbers(type, shape)
        return self.place(values, name), values.astype(np.float64)

    def scalar(self, value):
        if not self.case.has_array_scales:
            return value
        array = self.place(np.array(value, np.float32), "scalar")
        return array if self.library.on_gpu else Lent(array)  # NumPy's own count as numbers.

    def factor(self, kind, shape, name):
        if isinstance(kind, str):
            return self.plain(kind, shape, name)
        if not kind.is_flipped:
            return self.quantized(kind, kind.block, shape, name)
        q, meaning = self.quantized(kind, kind.block[::-1], (*shape[:-2], *shape[:-3:-1]), name)
        return q.mT, meaning.mT

    def quantized(self, kind, block, shape, name):
        rng, dtype = self.rng, CODE_TYPES[kind.type]
        if kind.type in _CODE_RANGES:
            low, high = _CODE_RANGES[kind.type]
            codes = rng.integers(low, high, shape).astype("int8" if low else "uint8")
        else:
            (low, high), codes = (-3, 4), self.numbers(kind.type, shape)
        blocks = (
            *shape[:-2],
            *(-(-n // side) if side else 1 for n, side in zip(shape[-2:], block, strict=True)),
        )
        scale = 2.0 ** rng.integers(-1, 2, blocks) if self.case.whole else rng.uniform(0.5, 2, blocks)
        scale = (scale / 2 ** (high.bit_length() - 3)).astype(np.float32).astype(TYPES[kind.scale])
        zero, meaning = kind.zero, codes.astype(np.float64)
        if isinstance(zero, str):
            points = rng.integers(max(low, 0), min(high, 128), blocks).astype(np.float32).astype(TYPES[zero])
            zero, meaning = self.place(points, "table"), meaning - spread(points, block, shape)
        elif zero:
            meaning -= zero
        values = self.place(codes if self.library.has(codes.dtype) else codes.view(np.uint8), name)
        q = cutlass.Quantized(values, self.place(scale, "table"), block, zero=zero, dtype=dtype)
        return q, meaning * spread(scale, block, shape)

    def halves(self, draw, is_pair, leading):
        """An argument with a gated product's 2N columns or another's N, and its meaning as one array."""
        if not is_pair:
            return draw((*leading, self.case.n * (2 if self.case.gate else 1)))
        arguments, meanings = zip(draw((*leading, self.case.n)), draw((*leading, self.case.n)), strict=True)
        return arguments, np.concatenate(meanings, -1)


def verify(library, case, run=None):
    """Run `case`, by `run` in place of the public function if it is given, and check all memory."""
    made, groups = _Arguments(library, case), () if case.ends is None else (len(case.ends),)
    batches = ((), groups * (case.divides == "m")) if groups else case.batches
    a, left = made.factor(case.a, (*batches[0], case.m, case.k), "a")
    b, right = made.halves(lambda x: made.factor(case.b, x, "b"), case.gate == "pair", (*batches[1], case.k))
    bias, addend = None, None
    if case.bias:
        bias, addend = made.halves(
            lambda x: made.plain(case.result_type, x, "bias"), case.bias == "pair", groups
        )
    extras, c, subtrahend = {}, None, None
    if case.alpha != 1:
        extras["alpha"] = made.scalar(case.alpha)
    if case.beta:
        extras["beta"] = made.scalar(case.beta)
        extras["c"], c = made.plain(case.result_type, (case.m, right.shape[-1]), "c")
    if case.has_epilogue:
        array, subtrahend = made.plain(case.result_type, (case.m, case.n), "c")
        extras |= {"epilogue": np.subtract, "epilogue_inputs": (array,)}
    expected = _expected(case, left, right, addend, c, subtrahend)
    out = poisoned(library, expected.value.shape, TYPES[case.result_type], case.layouts.get("out", PACKED))
    offsets = [made.place(np.array(case.ends, case.offsets), "offsets")] if groups else []
    options = {
        "activation": case.activation,
        "gated": bool(case.gate),
        "batch_invariant": case.batch_invariant,
    }
    run = run or (cutlass.grouped_matmul if groups else cutlass.matmul)
    run(a, b, *offsets, bias=bias, out=out.array, **options, **extras)

    actual = out.read()
    assert (mismatch := expected.mismatch(actual)) is None, f"{mismatch}, in {case}"
    assert all(placed.is_untouched() for placed in made.placed), f"an input was written, in {case}"
    if case.batch_invariant and case.activation in (None, "relu") and not extras:
        x, w = (each.astype(TYPES[type]) for each, type in zip((left, right), case.types, strict=True))
        for group, rows in enumerate(case.spans()) if groups else [(..., ...)]:
            row = None if addend is None else addend[group]
            model = cutlass.reference.matmul(x[rows], w[group], bias=row, out_dtype=actual.dtype, **options)
            assert_same_bits(actual[rows], model)


@np.errstate(over="ignore")
def _expected(case, a, b, bias, c, subtrahend):
    sums, sizes = _product(case, a, b), _product(case, abs(a), abs(b))
    relative = (case.k + 16) * (2.0**-50 if case.a == "f64" else 2.0**-22)
    if all(x in ("e4m3", "e5m2") for x in case.types):
        relative += _FP8_TRUNCATION
    elif isinstance(case.a, str) != isinstance(case.b, str):
        relative += sum(_WEIGHT_ROUNDING.get(x, 0) for x in case.types)
    # Whole values are multiples of a power of two, and float32 holds 2**24 of it.
    units = [next(2.0**-i for i in range(40) if not (x * 2.0**i % 1).any()) for x in (a, b) if case.whole]
    radius = np.where(sizes < 2**24 * np.prod(units) * case.whole, 0, relative * sizes)
    is_inside = True
    if case.ends is not None and case.divides == "m":
        group_of = np.searchsorted([x.stop for x in case.spans()], np.arange(case.m), "right")
        is_inside = (group_of < len(case.ends))[:, None]
        bias = None if bias is None else np.pad(bias, [(0, 1), (0, 0)])[group_of]
    elif case.ends is not None and bias is not None:
        bias = bias[:, None]
    if case.alpha != 1:
        sums, radius = case.alpha * sums, abs(case.alpha) * (radius + 2.0**-23 * abs(sums))
    if c is not None:
        sums, radius = sums + case.beta * c, radius + 2.0**-22 * (abs(sums) + abs(case.beta * c))
    if bias is not None:
        sums, radius = sums + bias, radius + 2.0**-23 * (abs(sums) + abs(bias))

    value, error = sums[..., : case.n], radius[..., : case.n]
    if case.activation:
        error = 1.13 * error + 2.0**-20 * (abs(value) + 1) * (case.activation != "relu")
        value = ACTIVATIONS[case.activation](value)
    if case.gate:
        up, up_error = sums[..., case.n :], radius[..., case.n :]
        error = error * (abs(up) + up_error) + abs(value) * (up_error + 2.0**-23 * abs(up))
        value = value * up
    if subtrahend is not None:
        value, error = value - subtrahend, error + 2.0**-23 * (abs(value) + abs(subtrahend))
    return Expected(value * is_inside, error * is_inside, element_type(TYPES[case.result_type]))


def _product(case, a, b):
    if case.ends is None:
        return a @ b
    if case.divides == "k":
        return np.array([a[:, span] @ b[span] for span in case.spans()]).reshape(
            len(case.ends), case.m, case.n
        )
    result = np.zeros((case.m, b.shape[-1]))
    for span, matrix in zip(case.spans(), b, strict=True):
        result[span] = a[span] @ matrix
    return result


def planned(a, b, *offsets, **options):
    """`matmul` or `grouped_matmul` by way of a plan that is used once, and so chooses its kernel anew."""
    b = Grouped(b, *offsets) if offsets else b
    names = "c", "alpha", "beta", "bias", "epilogue_inputs", "out"
    arrays = {name: x for name, x in options.items() if name in names and not isinstance(x, int)}
    return cutlass.MatmulPlan(a, b, **options)(a, b, **arrays)


def quantized(library, codes, type, scale, block, **options):
    """A `Quantized` of `library`, from values of NumPy's."""
    dtype = CODE_TYPES[type]
    values = np.asarray(codes).astype(np.float32).astype(dtype.replace("int4", "int8"))
    values = library.array(values if library.has(values.dtype) else values.view(np.uint8))
    return cutlass.Quantized(values, library.array(scale, "float32"), block, dtype=dtype, **options)

"""Describes a product, draws such descriptions, and checks every element of a result."""

import dataclasses
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import cutlass_py as cutlass
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.reference._bounds import expect

from .libraries import PACKED, Layout, Placed, poisoned

TYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "tf32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
    "s8": "int8",
    "u8": "uint8",
    "s32": "int32",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
}
OPERAND_TYPES = [name for name in TYPES if name != "s32"]
ACTIVATIONS = ["relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"]

_RESULT_TYPES = {"s8": "s32", "u8": "s32", "e4m3": "bf16", "e5m2": "bf16"}


@dataclass(frozen=True)
class Product:
    """The arguments of one `matmul`, less the values, which come from `seed`."""

    a: tuple[int, ...]
    b: tuple[int, ...]
    type: str = "f32"
    b_type: str | None = None
    out_type: str | None = None
    c: tuple[int, ...] | None = None
    bias: tuple[int, ...] | None = None
    layouts: dict[str, Layout] = field(default_factory=dict)
    """By argument name; packed where there is none."""
    options: dict[str, object] = field(default_factory=dict)
    """Any of alpha, beta and activation."""
    whole: bool = False
    """Whether the values are small integers, so that nothing rounds before the output does."""
    seed: int = 0


def product(batch, m, n, k, type="f32", orders="NNN", **fields):
    """A product whose A, B and D have the three `orders` and one batch shape, which may be a number."""
    batch = (batch,) if isinstance(batch, int) else batch
    layouts = {name: Layout(order) for name, order in zip(("a", "b", "out"), orders, strict=True)}
    return Product(
        (*batch, m, k), (*batch, k, n), type, layouts=layouts | fields.pop("layouts", {}), **fields
    )


def random_values(shape, dtype, rng, whole=False):
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        real, imaginary = (random_values(shape, "float64", rng, whole) for _ in range(2))
        return np.asarray(real + 1j * imaginary, dtype)
    if dtype.kind in "iu":  # Integers never round, so they may as well fill a byte.
        return np.asarray(rng.integers(-128, 128, shape)).astype(dtype)
    return np.asarray(rng.integers(-3, 4, shape) if whole else rng.standard_normal(shape)).astype(dtype)


def check(library, case, run=None):
    """Run `case` through `matmul`, or through `run` with the same arguments, and check all memory.

    Every element must be within the bound, or exact if `case.whole`. The output starts as NaN, and
    so does everything around the inputs, so a missed write or a stray read shows in the result.
    """
    out_dtype = TYPES[case.out_type or _RESULT_TYPES.get(case.type, case.type)]
    dtypes = {"a": TYPES[case.type], "b": TYPES[case.b_type or case.type], "c": out_dtype, "bias": out_dtype}
    if not all(map(library.has, dtypes.values())):
        pytest.skip(f"{library} lacks the type")

    rng = np.random.default_rng(case.seed)
    shapes = {name: getattr(case, name) for name in dtypes if getattr(case, name) is not None}
    values = {name: random_values(shape, dtypes[name], rng, case.whole) for name, shape in shapes.items()}
    options = case.options | ({"tf32": True} if case.type == "tf32" else {})
    expected = expect(**values, **options, out_dtype=out_dtype)
    if case.whole:
        expected = dataclasses.replace(expected, radius=0)

    inputs = {name: Placed(library, each, case.layouts.get(name, PACKED)) for name, each in values.items()}
    out = poisoned(library, expected.value.shape, out_dtype, case.layouts.get("out", PACKED))
    arrays = {name: placed.array for name, placed in inputs.items()}
    (run or cutlass.matmul)(arrays.pop("a"), arrays.pop("b"), **arrays, **options, out=out.array)

    mismatch = expected.mismatch(out.read())
    assert mismatch is None, f"{mismatch}, in {case}"
    for name, placed in inputs.items():
        assert placed.is_untouched(), f"{name} was written, in {case}"


def choosing(choose):
    """A context in which `choose` picks every kernel, a layer's too, and a route plans it."""
    return mock.patch.multiple(selection, choose=choose, planner=lambda problem, gpu: None)


def forced(config):
    """A `run` for `check` that takes the kernel `config`, in place of the one that `matmul` would choose."""

    def run(a, b, c=None, *, bias=None, out, **options):
        with choosing(lambda problem, gpu: config):  # Spares a second compile.
            plan = cutlass.MatmulPlan(a, b, c, bias=bias, out=out, **options)
        plan._with_config(config)(a, b, c, bias=bias, out=out)

    return run


def check_drawn(library, cases, run=None, examples=None):
    """`check` cases from a strategy. A GPU gets fewer and no shrinking, as each may need a compile."""
    examples = examples or settings().max_examples // (5 if library.on_gpu else 2)
    phases = [Phase.generate] + [Phase.shrink] * (not library.on_gpu)

    @settings(max_examples=examples, phases=phases, report_multiple_bugs=False)
    @given(cases)
    def each(case):
        check(library, case, run)

    each()


# Hypothesis favours the start of a list, so the sizes that exercise most come first.
sizes = st.sampled_from([136, 67, 264, 129, 200, 72, 255, 257, 256, 128, 64, 40, 33, 32, 17, 16, 8, 5, 2, 1])
orders = st.sampled_from("NTH")
aligned_layouts = st.builds(Layout, orders, st.sampled_from([0, 16]), st.just(16))
layouts = aligned_layouts | st.builds(
    Layout,
    orders,
    padding=st.sampled_from([0, 1, 2, 4]),
    step=st.sampled_from([1, 1, 1, 2]),
    offset=st.sampled_from([0, 1, 2, 4]),
    reversed_axis=st.sampled_from([None, None, None, -1, -2, 0]),
)


@st.composite
def broadcastable(draw, shape):
    """A shape that broadcasts to `shape`, and is often `shape` itself."""
    dropped = min(draw(st.sampled_from([0, 0, 0, 1, 2, 3])), len(shape))
    return tuple(draw(st.sampled_from([extent, extent, 1])) for extent in shape[dropped:])


@st.composite
def products(draw, type, sizes=sizes, layouts=layouts, epilogues=True):
    """Products of `type`: any broadcasting, strides and offsets, and perhaps C, a bias and an activation."""
    m, n, k = draw(sizes), draw(sizes), draw(sizes)
    batch = draw(st.sampled_from([(2,), (), (2, 3), (5,), (2, 2, 2)]))
    a, b = (*draw(broadcastable(batch)), m, k), (*draw(broadcastable(batch)), k, n)
    result = (*np.broadcast_shapes(a[:-2], b[:-2]), m, n)
    whole = draw(st.booleans())
    is_integer, is_complex = type in ("s8", "u8"), type in ("c64", "c128")

    fields, options = {}, {}
    if epilogues:
        scales = st.sampled_from([1, -2, 3] if whole else [1, -2, 0.3 - 0.7j if is_complex else 0.3])
        options["alpha"] = draw(scales)
        if draw(st.booleans()):
            fields["c"], options["beta"] = draw(broadcastable(result)), draw(scales)
        if draw(st.booleans()):
            fields["bias"] = draw(st.sampled_from([(n,), (m, 1), (*result[:-2], 1, n)]))
        if not is_complex and draw(st.booleans()):
            options["activation"] = draw(st.sampled_from(["relu"] if whole or is_integer else ACTIVATIONS))
    drawn = {name: draw(layouts) for name in ("a", "b", "out", *fields)}
    return Product(a, b, type, **fields, layouts=drawn, options=options, whole=whole, seed=m + n + k)


def assert_equal(library, actual, expected):
    """`actual`, an array of `library`, has exactly the shape and the values of `expected`."""
    assert library.owns(actual), f"the result is a {type(actual)}"
    actual, expected = library.download(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual.astype(np.complex128), expected.astype(np.complex128))


def whole_values(*shapes, dtype="float32"):
    """A NumPy array of small integers for each shape. NumPy's own product of them is exact."""
    rng = np.random.default_rng(0)
    return [random_values(shape, dtype, rng, whole=True) for shape in shapes]

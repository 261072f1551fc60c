"""The `wgmma` kernels that dequantize weights in registers."""

from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import NUMPY, PACKED, TORCH_CUDA, Layout, Placed, on_hopper, poisoned
from conformance.support.products import choosing
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families.wgmma import weight_only
from cutlass_py.backends.cuda.families.wgmma.weight_only import Shape
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.linalg._quantized import Grouped

RANGES = {"int4": (-8, 8), "uint4": (0, 16), "int8": (-128, 128), "uint8": (0, 256)}
NARROW, WIDE = Shape(128, 16, splits=True), Shape(128, 128, splits=True)
"""The first scales a block's sums, and the second its weights."""


@dataclass(frozen=True)
class Weights:
    """How matrices of K by N are quantized."""

    code: str = "uint4"
    block: tuple = (128, 1)
    scale: str = "bfloat16"
    zero: float | str = 0
    """A number, or the type of a table."""
    activation: str = "bfloat16"
    order: str = "T"
    """T has the codes along K."""
    layouts: dict = field(default_factory=dict, repr=False)

    def draw(self, library, shape, rng, whole=True):
        """A `Quantized`, and in float64 its codes less their zero points, and each one's scale.

        If `whole`, products of small integers with them are exact.
        """
        *batch, k, n = shape
        rows, columns = self.block[0] or k, self.block[1] or n
        blocks = *batch, -(-k // rows), -(-n // columns)
        if self.code in RANGES:
            codes = rng.integers(*RANGES[self.code], shape).astype(self.code[:-1] + "8")
        elif whole:
            codes = rng.integers(-8, 8, shape).astype(self.code)
        else:
            codes = rng.integers(0, 256, shape, np.uint8).view(self.code)
            codes[~np.isfinite(codes.astype(np.float32))] = 0
        scale = rng.choice([0.125, 0.25, -0.5, 1], blocks) if whole else rng.uniform(0.01, 0.1, blocks)
        scale, zero = scale.astype(self.scale), self.zero
        if isinstance(zero, str):
            low, high = RANGES.get(self.code, (-8, 8))
            is_whole = whole or "int" in zero
            zero = (
                rng.integers(low, high, blocks) if is_whole else rng.uniform(low - 3, high + 3, blocks)
            ).astype(zero)

        def spread(table):
            return table.astype(np.float64).repeat(rows, -2).repeat(columns, -1)[..., :k, :n]

        def placed(name, values):
            return Placed(library, values, self.layouts.get(name, PACKED)).array

        held = Placed(library, codes, self.layouts.get("codes", Layout(self.order, multiple=16))).array
        quantized = cutlass.Quantized(
            held,
            placed("scale", scale),
            self.block,
            zero=placed("zero", zero) if isinstance(self.zero, str) else zero,
            dtype={"int4": cutlass.int4b_t, "uint4": cutlass.uint4b_t}.get(self.code),
        )
        centred = codes.astype(np.float64) - (spread(zero) if isinstance(self.zero, str) else zero)
        return quantized, centred, spread(scale)

    def exact(self, library, shape, rng):
        """A `Quantized`, and its weights, which the activations' type holds exactly."""
        quantized, centred, scale = self.draw(library, shape, rng)
        return quantized, centred * scale


def run(a, b, shape, out, slices=1, **options):
    """The product, by the kernel of `shape` and no other, or if there is none by the one that is chosen."""
    if shape is None:
        return cutlass.MatmulPlan(a, b, out=out, **options)(a, b, out=out, bias=options.get("bias"))

    def choose(problem, gpu):
        return weight_only.configure(problem.normalized(), gpu, shape, slices)

    with choosing(choose):
        plan = cutlass.MatmulPlan(a, b, out=out, **options)
        assert is_one_kernel(plan._problem, choose(plan._problem, H100))
        plan(a, b, out=out, bias=options.get("bias"))


def is_one_kernel(problem, config):
    return len(Route(problem.normalized(), config).steps) == 1


def assert_same(actual, expected):
    wrong = np.argwhere(actual.astype(np.float64) != expected.astype(actual.dtype).astype(np.float64))
    axes = [np.unique(x)[:40].tolist() for x in wrong.T]
    assert not len(wrong), (
        f"{len(wrong)} differ, at {axes}: {actual[tuple(wrong[0])]} for {expected[tuple(wrong[0])]}"
    )


def check(weights, shape, m, n, k, batch=(), gated=False, library=TORCH_CUDA, **launch):
    """With a bias, and exactly."""
    rng, dtype = np.random.default_rng(m + n + k), weights.activation
    x, bias = rng.integers(-3, 4, (*batch, m, k)), rng.integers(-3, 4, n << gated)
    q, w = weights.exact(library, (*batch, k, n << gated), rng)
    expected = x @ w + bias
    if gated:
        expected = (np.maximum(expected[..., :n], 0) * expected[..., n:]).astype(np.float32)
    out = poisoned(library, expected.shape, dtype)
    options = {"gated": True, "activation": "relu"} if gated else {}
    x = Placed(library, x.astype(dtype), Layout(multiple=8)).array
    run(x, q, shape, out.array, bias=library.array(bias, dtype), **options, **launch)
    assert_same(out.read(), expected)


KINDS = [
    Weights("uint4", zero=8),
    Weights("int4", (32, 1), "float32"),
    Weights("uint4", (64, 1), "float16", "uint8"),
    Weights("uint4", (128, 1), "float16", "float16", "float16"),
    Weights("int4", (48, 3), "float32", "float32", "float16"),
    Weights("int4", (None, 1), "float32", -2.5, "float16"),
    Weights("uint4", (16, 128), "bfloat16", 7),
    Weights("int8", (None, 1)),
    Weights("int8", (None, None), "float32", 0, "float16", "N"),
    Weights("uint8", (128, 1), "float32", "uint8", order="N"),
    Weights("uint8", (None, 1), "float16", 128),
    Weights("int8", (64, 1), "float16", "int32", "float16"),
    Weights("float8_e4m3fn", (128, 128), "float32"),
    Weights("float8_e4m3fn", (None, 1), "float32", 0, "float16", "N"),
    Weights("float8_e5m2", (None, 1), "bfloat16"),
    Weights("float8_e5m2", (32, 1), "float16", 0, "float16", "N"),
    Weights("float8_e4m3fn", (128, 1), "float16", "float16", "float16"),
    Weights("float8_e4m3fn", (None, 1), "float32", 1.5),
]


def check_rounding(weights, shape):
    """The identity reads each weight back. A kernel that scales sums rounds the output too."""
    k, n, dtype = 400, 72, weights.activation
    q, centred, scale = weights.draw(TORCH_CUDA, (k, n), np.random.default_rng(0), whole=False)
    out, bias = poisoned(TORCH_CUDA, (k, n), dtype), TORCH_CUDA.array(np.zeros(n), dtype)
    run(TORCH_CUDA.array(np.eye(k), dtype), q, shape, out.array, bias=bias)

    limits, exact = ml_dtypes.finfo(dtype), centred * scale
    roundings = 1.01 if np.all(centred == centred.round()) else 2.01 + (shape == NARROW)
    bound = roundings * np.maximum(abs(exact) * float(limits.eps), float(limits.smallest_subnormal)) / 2
    assert np.all(abs(out.read().astype(np.float64) - exact) <= bound)


@on_hopper
@pytest.mark.parametrize("shape", [NARROW, WIDE], ids=["narrow", "wide"])
@pytest.mark.parametrize("weights", KINDS, ids=str)
def test_each_kind_of_weights(weights, shape):
    check(weights, shape, shape.n + 5, 200, 4616, slices=2)
    check_rounding(weights, shape)


@on_hopper
@pytest.mark.parametrize(
    ("weights", "shape", "gated"),
    [
        *((KINDS[0], shape, False) for shape in weight_only._DENSE),
        *((KINDS[7], shape, False) for shape in weight_only._DENSE[::3]),
        *((KINDS[2], shape, True) for shape in weight_only._GATED),
        *((KINDS[9], shape, True) for shape in weight_only._GATED[::4]),
    ],
    ids=str,
)
def test_each_listed_kernel_at_its_edges(weights, shape, gated):
    cases = [
        (2, 16, 136, 1),
        (shape.n, 256, 2048, 4),
        (shape.n + 3, 336, 1800, 3),
        (2 * shape.n - 1, 144, 2304, 8),
    ]
    for m, n, k, slices in [*cases, (700, 4112, 264, 1)]:
        check(weights, shape, m, n, k, gated=gated, slices=slices if shape.splits else 1)
    for n in range(shape.n - 48, shape.n, 16) if shape.elastic else ():
        check(weights, shape._replace(n=n), 2 * n + 5, 144, 328, batch=(3,), gated=gated)


def check_experts(weights, shape, gated, n=208, out_dtype=None):
    rng, counts, k = np.random.default_rng(0), [3, 0, 70, 1, 0, 300, 17, 64, 41], 328
    ends, x = np.cumsum(counts), rng.integers(-3, 4, (sum(counts) + 5, k))
    q, w = weights.exact(TORCH_CUDA, (len(counts), k, n << gated), rng)
    parts = zip(np.split(x, ends), [*w, 0 * w[0]], strict=True)
    expected = np.concatenate([rows @ each for rows, each in parts])
    if gated:
        expected = (np.maximum(expected[:, :n], 0) * expected[:, n:]).astype(np.float32)
    options = {"gated": True, "activation": "relu"} if gated else {}
    experts = Grouped(q, TORCH_CUDA.array(ends, "int32"))
    out = poisoned(TORCH_CUDA, expected.shape, out_dtype or weights.activation)
    run(TORCH_CUDA.array(x, weights.activation), experts, shape, out.array, **options)
    assert_same(out.read(), expected)


@on_hopper
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize(("kind", "index"), [(0, 0), (2, 1), (7, 0)])
def test_experts(kind, index, gated):
    check_experts(KINDS[kind], (weight_only._GATED_GROUPS if gated else weight_only._GROUPS)[index], gated)


@on_hopper
def test_experts_whose_output_tma_cannot_store():
    check_experts(KINDS[0], weight_only._GROUPS[1]._replace(elastic=False), False, n=203)
    shape = weight_only._GATED_GROUPS[0]._replace(elastic=False)
    check_experts(KINDS[7], shape, True, out_dtype="float32")


@on_hopper
def test_tables_of_any_strides():
    layouts = {"scale": Layout("T", padding=1, offset=1), "zero": Layout(step=3, offset=2)}
    check(Weights("uint4", (64, 1), "float16", "uint8", layouts=layouts), NARROW, 9, 100, 1000, batch=(2, 3))


@on_hopper
@pytest.mark.parametrize("order", "NT")
def test_codes_of_one_row_or_column_or_unaligned(order):
    weights = Weights("int8", (32, 1), layouts={"codes": Layout(order)})
    for n, k in (1, 208), (208, 1), (203, 77):
        check(weights, None, 5, n, k)


@on_hopper
@pytest.mark.parametrize("order", "NT")
def test_weights_on_the_left(order):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, (520, 72))
    q, w = KINDS[0].exact(TORCH_CUDA, (520, 200), rng)
    out = poisoned(TORCH_CUDA, (200, 72), "bfloat16")
    run(
        q.T,
        Placed(TORCH_CUDA, x.astype("bfloat16"), Layout(order)).array,
        Shape(128, 64, splits=True),
        out.array,
    )
    assert_same(out.read(), w.T @ x)


@on_hopper
def test_the_chosen_kernel_at_each_number_of_tokens():
    for m in 1, 2, 9, 31, 64, 100, 257, 1100:
        check(KINDS[0], None, m, 1024, 1024)


@pytest.mark.parametrize("weights", KINDS[:3], ids=str)
def test_the_cases_hold_on_a_cpu(weights):
    check(weights, None, 13, 24, 264, library=NUMPY)

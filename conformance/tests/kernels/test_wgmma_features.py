"""Every listed `wgmma` kernel for groups, gates and scales, in every cluster.

Values are small integers and scales powers of two, so every order of adding gives the same bits.
The oracle runs on the GPU: `support.composites` takes a second on the host to check one large result.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import on_hopper
from conformance.support.products import choosing
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.linalg._quantized import Grouped

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
DEVICE = "cuda"


class Kind(NamedTuple):
    dtype: str = "bfloat16"
    blocks: tuple | None = None
    """Of the scales of x and w."""
    gate: str = ""
    has_bias: bool = False
    is_k_major: bool = True
    """Of w."""
    out_dtype: str = "bfloat16"
    offsets_dtype: str = "int32"


BLOCKS, ROWS = ((1, 128), (128, 128)), ((1, None), (None, 1))
FP8 = "float8_e4m3fn"


def integers(*shape):
    return torch.randint(-2, 3, shape, device=DEVICE).double()


def factor(values, dtype, block):
    """What a call takes, with the strides of `values`, and the numbers that it means."""
    codes = values.to(getattr(torch, dtype))
    if not block:
        return codes, values
    sides = [side or extent for side, extent in zip(block, values.shape[-2:], strict=True)]
    rows, columns = (
        torch.arange(x, device=DEVICE) // s for x, s in zip(values.shape[-2:], sides, strict=True)
    )
    scale = 2 ** integers(*values.shape[:-2], int(rows[-1]) + 1, int(columns[-1]) + 1).clamp(-1, 1)
    return cutlass.Quantized(codes, scale.float(), block), values * scale[..., rows[:, None], columns]


def weights(kind, batch, k, n):
    """What a call takes, and the numbers that it means, the gate's first."""

    def one(width):
        values = integers(*batch, width, k).mT if kind.is_k_major else integers(*batch, k, width)
        return factor(values, kind.dtype, kind.blocks and kind.blocks[1])

    if kind.gate != "pair":
        return one(2 * n if kind.gate else n)
    given, meant = zip(one(n), one(n), strict=True)
    return given, torch.cat(meant, -1)


def finished(kind, sums):
    if not kind.gate:
        return sums.relu() if kind.has_bias else sums
    gate, up = sums.float().chunk(2, -1)
    return gate.relu() * up


def options(kind, bias):
    activation = "relu" if kind.gate or kind.has_bias else None
    given = bias.to(getattr(torch, kind.out_dtype)) if kind.has_bias else None
    return {"bias": given, "activation": activation, "gated": bool(kind.gate)}


def ranges(offsets, extent):
    ends = np.maximum.accumulate(np.clip(offsets, 0, extent))
    return [slice(*pair) for pair in itertools.pairwise([0, *ends])]


def check_each_launch(x, w, expected, out_dtype, **options):
    """The output has margins on every side, which must stay NaN."""
    *batch, m, n = expected.shape
    whole = torch.empty(*batch, m + 16, n + 16, device=DEVICE, dtype=getattr(torch, out_dtype))
    out, wanted = whole[..., 8:-8, 8:-8], torch.full_like(whole, torch.nan)
    wanted[..., 8:-8, 8:-8] = expected
    choose = selection.choose
    with choosing(choose):
        plan = cutlass.MatmulPlan(x, w, out=out, **options)
    configs = [config for _, config in selection.considered(plan._problem, H100)]
    assert {config.family for config in configs} == {"wgmma"}
    for config in (None, *configs):
        whole.fill_(torch.nan)
        if config:
            plan._with_config(config)(x, w, bias=options.get("bias"), out=out)
        else:
            cutlass.matmul(x, w, out=out, **options)
        wrong = ((whole != wanted) & ~(whole.isnan() & wanted.isnan())).nonzero()
        assert not len(wrong), f"{config}, {expected.shape}: {len(wrong)} wrong, {wrong[:4]} to {wrong[-1]}"


def named(kinds):
    return pytest.mark.parametrize("kind", kinds.values(), ids=list(kinds))


SIZES = np.random.default_rng(0)
# The extent, and offsets: ragged and empty groups, more than a warp reads at once, more strips than a band,
# a tail, and offsets that fall or overrun.
GROUPINGS = [
    (1500, np.cumsum([0, 1, 7, 8, 9, 0, 63, 65, 130, 257, 300, 520, 0])),
    (9000, np.cumsum(SIZES.integers(0, 90, 200) * SIZES.integers(0, 2, 200) + 2400 * (np.arange(200) == 70))),
    (300, [40, 10, -5, 200, 1 << 30, 250]),
    (3, [0, 0]),
    (1, [0, 1]),
]


@on_hopper
@named(
    {
        "bias": Kind(has_bias=True),
        "n-major": Kind("float16", is_k_major=False, out_dtype="float16", offsets_dtype="int64"),
        "float32": Kind(has_bias=True, out_dtype="float32"),
        "gated": Kind(gate="halves", has_bias=True),
        "gated-n-major": Kind(gate="pair", is_k_major=False),
        "fp8-rows": Kind(FP8, ROWS),
        "fp8-rows-gated": Kind(FP8, ROWS, "halves"),
        "int8-rows": Kind("int8", ROWS, has_bias=True),
        "fp8-blocks": Kind(FP8, BLOCKS),
        "fp8-narrow-blocks": Kind(FP8, ((1, None), (128, 5))),
        "int8-blocks-gated": Kind("int8", BLOCKS, "pair", has_bias=True),
    }
)
def test_groups_of_rows(kind):
    for (m, offsets), (n, k) in zip(GROUPINGS, itertools.cycle([(328, 400), (520, 144), (136, 1040)])):
        spans, values = ranges(offsets, m), integers(m, k)
        if kind.dtype != "int8":
            values[spans[-1].stop :] = torch.nan
        x, rows = factor(values, kind.dtype, kind.blocks and kind.blocks[0])
        w, matrices = weights(kind, [len(spans)], k, n)
        bias = integers(len(spans), matrices.shape[-1]) * kind.has_bias
        expected = torch.zeros(m, n, device=DEVICE)
        for group, span in enumerate(spans):
            expected[span] = finished(kind, rows[span] @ matrices[group] + bias[group])
        ends = torch.tensor(offsets, device=DEVICE, dtype=getattr(torch, kind.offsets_dtype))
        check_each_launch(x, Grouped(w, ends), expected, kind.out_dtype, **options(kind, bias))


@on_hopper
@pytest.mark.parametrize("out_dtype", ["bfloat16", "float32"])
def test_groups_along_k_keep_their_neighbours_nans_out(out_dtype):
    for (k, offsets), (m, n) in zip(GROUPINGS, itertools.cycle([(328, 520), (136, 264)])):
        spans, x, w = ranges(offsets, k), integers(k, m).T, integers(k, n)
        for poisoned in [*spans[3::4], slice(spans[-1].stop, k)]:
            x[:, poisoned] = w[poisoned] = torch.nan
        expected = torch.stack([x[:, span] @ w[span] for span in spans])
        ends = torch.tensor(offsets, device=DEVICE, dtype=torch.int32)
        check_each_launch(x.bfloat16(), Grouped(w.bfloat16(), ends), expected, out_dtype)


@on_hopper
@named(
    {
        "gated": Kind(gate="halves", has_bias=True),
        "gated-n-major": Kind("float16", gate="pair", is_k_major=False, out_dtype="float32"),
        "fp8-rows": Kind(FP8, ROWS, has_bias=True),
        "fp8-rows-gated": Kind(FP8, ROWS, "pair"),
        "fp8-blocks": Kind(FP8, BLOCKS),
        "fp8-lines-gated": Kind(FP8, ((1, 128), (128, 1)), "pair"),
        "int8-blocks-gated": Kind("int8", ((3, 256), (128, 64)), "pair", has_bias=True),
    }
)
def test_gates_and_scales(kind):
    for m, n, k in (2201, 2120, 528), (70, 584, 1040), (2, 520, 656):
        x, rows = factor(integers(m, k), kind.dtype, kind.blocks and kind.blocks[0])
        w, matrix = weights(kind, [], k, n)
        bias = integers(matrix.shape[-1]) * kind.has_bias
        check_each_launch(x, w, finished(kind, rows @ matrix + bias), kind.out_dtype, **options(kind, bias))


@on_hopper
@pytest.mark.parametrize(("groups", "gate"), [((), "halves"), ((4,), "halves"), ((4,), "")])
def test_batch_invariant_launches_give_the_bits_of_the_cpu(groups, gate):
    kind, m, k, width = Kind(gate=gate, has_bias=True), 150, 400, 272
    arrays = torch.randn(m, k), torch.randn(*groups, width, k).mT, torch.randn(*groups, width)

    def arguments(device):
        x, w, bias = (array.to(device, torch.bfloat16) for array in arrays)
        w = Grouped(w, torch.tensor([3, 3, 140, 149], device=device, dtype=torch.int32)) if groups else w
        return x, w, options(kind, bias) | {"batch_invariant": True}

    x, w, keywords = arguments("cpu")
    expected = cutlass.matmul(x, w, **keywords)
    x, w, keywords = arguments(DEVICE)
    check_each_launch(x, w, expected, kind.out_dtype, **keywords)

"""For each row of `workloads.csv`: inputs, our call and PyTorch's on them, and the check before timing."""

import functools
import math
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch.nn import functional

import cutlass_py as cutlass

from .contenders import OURS, normal
from .timing import rotation, sample_on_gpu

BLOCK = 128
_BF16, _FP8 = torch.bfloat16, torch.float8_e4m3fn


class Case(NamedTuple):
    """One set of inputs. Weights are stored as a model stores them, with K last."""

    calls: dict[str, Callable]
    expected: Callable
    """Gives the result in float32."""
    bytes: int
    """The least traffic: each input that we use, and the output, once."""


def grouped(row):
    x, weights = _normal(_BF16, row.m, row.k), _normal(_BF16, row.experts, row.n, row.k)
    counts, ends = _routing(row)
    calls = {
        OURS: lambda: cutlass.grouped_matmul(x, weights.mT, ends),
        "_grouped_mm": lambda: torch._grouped_mm(x, weights.mT, offs=ends),
    }
    used = weights[: row.experts - counts.count(0)]
    return Case(calls, lambda: _by_expert(x, weights, counts), _bytes(row, x, used))


def grouped_wgrad(row):
    x, grad = _normal(_BF16, row.m, row.k), _normal(_BF16, row.m, row.n)
    counts, ends = _routing(row)
    calls = {
        OURS: lambda: cutlass.grouped_matmul(grad.T, x, ends),
        "_grouped_mm": lambda: torch._grouped_mm(grad.T, x, offs=ends),
    }

    def expected():
        return torch.stack([*map(torch.mm, grad.float().T.split(counts, 1), x.float().split(counts))])

    return Case(calls, expected, x.nbytes + grad.nbytes + 2 * row.experts * row.n * row.k)


def fp8_row(row):
    (x, x_scale, a), (weight, scale, b) = _fp8((row.m, row.k), (1, None)), _fp8((row.n, row.k), (1, None))
    calls = {
        OURS: functools.partial(cutlass.matmul, a, b.T),
        "_scaled_mm": lambda: torch._scaled_mm(x, weight.T, x_scale, scale.T, out_dtype=_BF16),
    }
    return Case(calls, lambda: _scaled(x, x_scale) @ _scaled(weight, scale).T, _bytes(row, x, weight))


def fp8_block(row):
    x, x_scale, a = _fp8((row.m, row.k), (1, BLOCK), is_column_major=True)  # As PyTorch needs them.
    weight, scale, b = _fp8((row.n, row.k), (BLOCK, BLOCK))
    by_rows, by_squares = functional.ScalingType.BlockWise1x128, functional.ScalingType.BlockWise128x128
    calls = {
        OURS: functools.partial(cutlass.matmul, a, b.T),
        "F.scaled_mm": lambda: functional.scaled_mm(x, weight.T, x_scale, by_rows, scale.T, by_squares),
    }
    return Case(calls, lambda: _scaled(x, x_scale) @ _scaled(weight, scale).T, _bytes(row, x, weight))


def fp8_grouped(row):
    x, x_scale, a = _fp8((row.m, row.k), (1, None))
    weights, scale, b = _fp8((row.experts, row.n, row.k), (1, None))
    counts, ends = _routing(row)
    arguments = x, weights.mT, x_scale[..., 0], scale[..., 0]
    peer = functools.partial(torch._scaled_grouped_mm, *arguments, offs=ends, out_dtype=_BF16)
    calls = {
        OURS: functools.partial(cutlass.grouped_matmul, a, b.mT, ends),
        "_scaled_grouped_mm": peer,
        "_scaled_grouped_mm, fast": functools.partial(peer, use_fast_accum=True),
    }
    traffic = _bytes(row, x, weights[: row.experts - counts.count(0)])
    return Case(calls, lambda: _by_expert(_scaled(x, x_scale), _scaled(weights, scale), counts), traffic)


def int4(row):
    codes = torch.randint(16, (row.n, row.k), dtype=torch.uint8, device="cuda")
    scale = _scales(row.k // BLOCK, row.n).to(_BF16).T
    weight = cutlass.Quantized(codes, scale, (1, BLOCK), zero=8, dtype=cutlass.uint4b_t)
    return _weight_only(row, weight, _scaled(codes.float() - 8, scale), codes.nbytes // 2 + scale.nbytes)


def int8(row):
    codes = torch.randint(-128, 128, (row.n, row.k), dtype=torch.int8, device="cuda")
    scale = _scales(row.n, 1).to(_BF16)
    return _weight_only(row, cutlass.Quantized(codes, scale, (1, None)), _scaled(codes, scale), codes.nbytes)


def swiglu(row):
    x, weight = _normal(_BF16, row.m, row.k), _normal(_BF16, 2 * row.n, row.k).div_(math.sqrt(row.k))
    calls = {
        OURS: lambda: cutlass.matmul(x, weight.T, activation="silu", gated=True),
        "mm, then a compiled gate": lambda: _compiled_gate()(x @ weight.T),
    }
    return Case(calls, lambda: _gate(x.float() @ weight.float().T), _bytes(row, x, weight))


_BUILDERS = {
    x.__name__: x for x in (grouped, grouped_wgrad, fp8_row, fp8_block, fp8_grouped, int4, int8, swiglu)
}


def build(row):
    return _BUILDERS[row.kind.replace("-", "_")](row)


def compile_all(rows):
    """Call ours on each row, on many threads, because compiling is most of a cold run."""
    torch.cuda.init()
    with ThreadPoolExecutor(8, initializer=torch.cuda.synchronize) as pool:
        for row in rows:  # One that fails here fails again in its own test.
            pool.submit(lambda row: build(row).calls[OURS]() is None, row)
        for row in (row for row in rows if row.kind == "swiglu"):
            _compiled_gate()(_normal(_BF16, row.m, 2 * row.n))


def check(row, case):
    """Compare every element of each contender's output with float32."""
    expected = case.expected()
    typical = expected.norm() / math.sqrt(expected.numel())
    tolerance = expected.abs().add_(2 * typical).mul_(2**-6)
    for name, call in case.calls.items():
        slack = 4 if name.endswith("fast") else 1  # Fast accumulation keeps about 14 bits of a sum.
        wrong = ~((call() - expected).abs_() <= slack * tolerance)
        assert not wrong.any(), f"{name} is wrong in {int(wrong.sum())} of {wrong.numel()} elements of {row}"


def race(row):
    """Check and time ours and PyTorch's: microseconds in each round, by name; and the bytes moved."""
    torch.manual_seed(0)
    check(row, first := build(row))
    contenders = {name: lambda case, name=name: case.calls[name]() for name in first.calls}
    return sample_on_gpu(contenders, rotation(lambda: build(row), first.bytes)), first.bytes


def _routing(row):
    """Each expert's number of tokens, and the offsets. The most popular gets about seven times the least."""
    generator = random.Random(row.seed)
    shares = [math.exp(2 * generator.random()) for _ in range(row.experts)]
    for idle in sorted(range(row.experts), key=shares.__getitem__)[: row.empty]:
        shares[idle] = 0
    counts = torch.tensor(generator.choices(range(row.experts), shares, k=row.m)).bincount(None, row.experts)
    return counts.tolist(), counts.cumsum(0).to("cuda", torch.int32)


def _by_expert(x, weights, counts):
    return torch.cat([part.float() @ weights[i].float().T for i, part in enumerate(x.split(counts))])


def _weight_only(row, weight, exact, weight_bytes):
    """The peer is cuBLAS on weights that were never quantized."""
    x, plain = _normal(_BF16, row.m, row.k), exact.to(_BF16)
    calls = {OURS: functools.partial(cutlass.matmul, x, weight.T), "mm in bf16": lambda: x @ plain.T}
    return Case(calls, lambda: x.float() @ exact.T, _bytes(row, x) + weight_bytes)


def _fp8(shape, block, is_column_major=False):
    """Values, their scales, and both as a `Quantized`."""
    *batch, rows, depth = shape
    values, scale = _normal(_FP8, *shape), _scales(*batch, rows // block[0], depth // (block[1] or depth))
    scale = scale.mT.contiguous().mT if is_column_major else scale
    return values, scale, cutlass.Quantized(values, scale, block)


def _scaled(values, scale):
    *batch, down, across = scale.shape
    blocks = values.float().view(*batch, down, values.shape[-2] // down, across, -1)
    return (blocks * scale[..., None, :, None]).reshape(values.shape)


def _normal(dtype, *shape):
    return normal(shape, dtype, "cuda")


def _scales(*shape):
    return torch.empty(shape, device="cuda").uniform_(1 / 32, 3 / 32)


def _bytes(row, *inputs):
    return sum(x.nbytes for x in inputs) + 2 * row.m * row.n


def _gate(halves):
    width = halves.shape[-1] // 2
    return functional.silu(halves[:, :width]) * halves[:, width:]


@functools.cache
def _compiled_gate():
    return torch.compile(_gate, fullgraph=True, dynamic=False)

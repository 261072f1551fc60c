"""The problems that are recorded. They are drawn, and the benchmarks' are not among them."""

import math
from dataclasses import replace
from random import Random

from conformance.benchmarks.problems import Row, layer_rows, random_rows, suite
from conformance.support.problems import packed_problem

SEED = 7
HELD_OUT = 5
"""One problem in this many is left out of the fit, to test it."""

_ORDERS = ["NN", "NT", "TN", "TT"]
_EPILOGUES = ["beta", "beta", "bias_relu", "bias_gelu", "bias_gelu_tanh", "bias_silu"]
# Roughly an H100's operations in a microsecond, to size the batches.
_RATES = {
    "bf16": 7e8,
    "tf32": 3.5e8,
    "s8": 14e8,
    "e4m3": 12e8,
    "f64": 5e7,
    "f32": 5e7,
    "c64": 5e7,
    "c128": 3e7,
}
_LONGEST_MICROSECONDS = 3000
_MOST_PRODUCTS = 15e10  # Of a made-up model's layer: about 400 microseconds.


def problem_of(row):
    """A third letter of `order` says that A's lines are padded (P), or that it is every other element (S)."""
    problem = packed_problem(*row._replace(order=row.order[:2])[2:])
    outer, inner, down, across = problem.a.strides
    strides = {"P": (outer, 2 * inner, 2 * down, across), "S": (outer, 2 * inner, 2 * down, 2 * across)}
    return replace(problem, a=problem.a._replace(strides=strides.get(row.order[2:], problem.a.strides)))


def drawn_rows():
    draw, rows = Random(SEED), {}
    benchmarked = {row[2:] for row in suite() + layer_rows() + random_rows()}
    for kind, count in _KINDS.items():
        count += len(rows)
        while len(rows) < count:
            row = Row(kind.__name__[1:], "", *kind(draw))
            if _least_microseconds(row) < _LONGEST_MICROSECONDS and row[2:] not in benchmarked:
                rows.setdefault(row[2:], row)
    return list(rows.values())


def _least_microseconds(row):
    return max(row.flops / _RATES[row.dtype], row.bytes / 3e6)


def _size(draw, least, most, multiple=1):
    """Log-uniform."""
    return multiple * max(1, round(least * (most / least) ** draw.random() / multiple))


def _batched(draw, *fields, microseconds=(10, 200)):
    return math.ceil(_size(draw, *microseconds) / _least_microseconds(Row("", "", 1, *fields))), *fields


def _layer(draw):
    """A linear layer's product, or one of its two gradients."""
    tokens, outputs, inputs = _size(draw, 1, 8192), _size(draw, 768, 65536, 128), _size(draw, 512, 16384, 128)
    steps = [(tokens, outputs, inputs, "bf16", "NT")] * 3
    if tokens >= 256:
        steps += (tokens, inputs, outputs, "bf16", "NN"), (outputs, inputs, tokens, "bf16", "TN")
    return 1, *draw.choice(steps)


def _round(draw):
    """Sizes that people choose, often batched."""
    m, n, k = (_size(draw, 64, 12288, draw.choice([64, 256, 256])) for _ in range(3))
    return _batched(draw, m, n, k, "bf16", draw.choice(_ORDERS[:3]))


def _large(draw):
    return 1, *(_size(draw, 1536, 16384, 256) for _ in range(3)), "bf16", draw.choice(_ORDERS[:3])


def _deep(draw):
    """Few tiles and a long K."""
    m, n = (_size(draw, 16, 1024, 16) for _ in range(2))
    return 1, m, n, _size(draw, 4096, 131072, 64), "bf16", draw.choice(_ORDERS)


def _any(draw):
    multiple = draw.choice([1, 8])
    return _batched(draw, *(_size(draw, 8, 8192, multiple) for _ in range(3)), "bf16", draw.choice(_ORDERS))


def _fused(draw):
    sizes = _size(draw, 256, 16384, 128), _size(draw, 256, 8192, 128), _size(draw, 64, 4096, 64)
    if draw.random() < 0.25:
        sizes = (_size(draw, 16, 1024) for _ in range(3))
    return _batched(draw, *sizes, "bf16", "NT", draw.choice(_EPILOGUES))


def _narrow(draw):
    sizes = (_size(draw, 128, 12288, 128) for _ in range(3))
    return _batched(
        draw, *sizes, draw.choice(["tf32", "s8", "e4m3", "e4m3"]), draw.choice(["NT", "NT", "NN"])
    )


def _wide(draw):
    multiple = draw.choice([1, 16, 128, 128])
    sizes = (_size(draw, 32 if multiple < 128 else 128, 6144, multiple) for _ in range(3))
    dtype = draw.choice(["f32", "f32", "f32", "f64", "f64", "c64", "c64", "c128"])
    return _batched(draw, *sizes, dtype, draw.choice(_ORDERS[:2]))


def _tiny(draw):
    multiple, most = draw.choice([(1, 12), (1, 48), (8, 72)])
    sizes = (_size(draw, 2 * multiple, most, multiple) for _ in range(3))
    dtype = draw.choice(["bf16", "bf16", "f32", "f64"])
    return _batched(draw, *sizes, dtype, draw.choice(_ORDERS[:2]), draw.choice(["none"] * 4 + ["beta"]))


def _strided(draw):
    *fields, _, epilogue = _tiny(draw)
    return (*fields, "NNP", epilogue) if draw.random() < 0.5 else (*_round(draw)[:-1], "NTS")


def _attention(draw):
    """Scores, perhaps plus a mask, or their product with the values."""
    queries, keys, head = (
        _size(draw, 128, 4096, 64),
        _size(draw, 128, 4096, 64),
        draw.choice([32, 64, 80, 128]),
    )
    steps = [
        (keys, head, "bf16", "NT"),
        *[(keys, head, "bf16", "NT", "beta")] * 2,
        (head, keys, "bf16", "NN"),
    ]
    return _batched(draw, queries, *draw.choice(steps))


def _large_narrow(draw):
    return *_large(draw)[:4], draw.choice(["e4m3", "e4m3", "s8"]), "NT"


def _forward(draw):
    """A layer of a model that is being served. Its widths are rounder, and its tokens fewer."""
    multiple = draw.choice([128, 256, 512, 1024])
    inputs = _size(draw, 640, 12288, multiple)
    outputs = _size(draw, inputs, draw.choice([1, 2, 4, 16]) * inputs, multiple)
    outputs = min(outputs, 2**30 // (inputs * multiple) * multiple)  # What the recorder has room for.
    sizes = (inputs, outputs) if outputs <= 6 * inputs and draw.random() < 0.4 else (outputs, inputs)
    epilogue = draw.choice(["none"] * 8 + ["bias_relu", "bias_gelu"])
    return 1, _size(draw, 1, 2048), *sizes, "bf16", draw.choice(["NT"] * 5 + ["NN"]), epilogue


def _prompt(draw):
    """A layer or its input's gradient, at enough tokens for the tiles' fit to matter."""
    _, _, n, k, *_ = _forward(draw)
    epilogue = draw.choice(["none"] * 10 + ["bias_relu", "bias_gelu"])
    return 1, _size(draw, 65, 4096), n, k, "bf16", draw.choice(["NT", "NT", "NN"]), epilogue


def _gram(draw):
    """A narrow layer's weight gradient, over many tokens."""
    m, n = (_size(draw, 128, 768, 128) for _ in range(2))
    return 1, m, n, _size(draw, 8192, 131072, 1024), "bf16", draw.choice(["TN", "TN", "NT"])


def _masked(draw):
    """Scores plus a mask, at round lengths."""
    queries, keys = (_size(draw, 256, 4096, 256) for _ in range(2))
    return _batched(draw, queries, keys, draw.choice([64, 64, 128, 256]), "bf16", "NT", "beta")


def _large_wide(draw):
    sizes = (_size(draw, 1024, 6144, 256) for _ in range(3))
    return 1, *sizes, draw.choice(["f64", "f64", "f32"]), draw.choice(_ORDERS[:3])


def _transformer(draw):
    """Tokens, outputs and inputs of a layer of a made-up model that has real ones' proportions."""
    unit = draw.choice([128, 256, 512, 1024])
    hidden = _size(draw, 640, 9216, unit)
    qkv = 128 * round(hidden * draw.choice([1.125, 1.25, 1.5, 2, 3, 3]) / 128)
    mlp, vocabulary = _size(draw, 2.5 * hidden, 5.5 * hidden, unit), _size(draw, 30000, 160000, 64)
    layers = (qkv, hidden), (hidden, hidden), (mlp, hidden), (hidden, mlp)
    outputs, inputs = draw.choice(layers * 2 + ((vocabulary, min(hidden, 6144)),))
    return _size(draw, draw.choice([1, 24, 24]), 4096), outputs, inputs


def _served(draw):
    """Such a layer, or its input's gradient. Long ones are left out: their kernels hardly differ."""
    tokens, outputs, inputs = _transformer(draw)
    if tokens * outputs * inputs > _MOST_PRODUCTS:
        return _served(draw)
    if tokens >= 256 and draw.random() < 0.3:
        return 1, tokens, inputs, outputs, "bf16", "NN"
    return 1, tokens, outputs, inputs, "bf16", "NT"


def _trained(draw):
    """Its weight's gradient."""
    tokens, outputs, inputs = _transformer(draw)
    if tokens < 256 or tokens * outputs * inputs > _MOST_PRODUCTS:
        return _trained(draw)
    return 1, outputs, inputs, tokens, "bf16", "TN"


def _aligned(draw):
    """Any sizes that TMA can load."""
    sizes = (_size(draw, 8, 8192, draw.choice([8, 8, 8, 64])) for _ in range(3))
    return _batched(draw, *sizes, "bf16", draw.choice(_ORDERS))


def _heads(draw):
    """`_attention` at round lengths."""
    queries, keys = (_size(draw, 256, 4096, 256) for _ in range(2))
    head = draw.choice([64, 64, 96, 128, 128, 256])
    scores = keys, head, "bf16", "NT"
    return _batched(
        draw, queries, *draw.choice([scores, scores, (*scores, "beta"), (head, keys, "bf16", "NN")])
    )


def _published(draw):
    """A real model's layer, as the benchmark draws them, but from seeds that nobody would type."""
    (row,) = layer_rows(draw.randrange(1 << 20, 1 << 30), count=1)
    is_wanted = row.flops < 4 * _MOST_PRODUCTS and (row.group != "decode" or draw.random() < 0.3)
    return row[2:] if is_wanted else _published(draw)


def _random(draw):
    """The same for the random problems whose sizes are multiples of 8."""
    return draw.choice(random_rows(draw.randrange(1 << 20, 1 << 30), count=8)[::2])[2:]


def _vocabulary(draw):
    """The input's gradient of a made-up model's last layer, whose K is very long."""
    hidden = _size(draw, 640, 5120, draw.choice([128, 256, 512]))
    sizes = _size(draw, 200, 4096), hidden, _size(draw, 30000, 160000, 64)
    return (1, *sizes, "bf16", "NN") if math.prod(sizes) < 2.5 * _MOST_PRODUCTS else _vocabulary(draw)


def _tall(draw):
    """Very many short rows, of any lengths."""
    n, k = _size(draw, 8, 320), _size(draw, 8, 96)
    return 1, _size(draw, 3e7, 2e8) // (n + k), n, k, "bf16", draw.choice(_ORDERS[:2])


def _covariance(draw):
    """`_gram`, often square."""
    _, m, n, *rest = _gram(draw)
    return 1, m, draw.choice([m, n, 64]), *rest


def _long(draw):
    """Attention's products and round ones, in batches that take 40 to 400 microseconds."""
    _, *fields = draw.choice([_heads, _heads, _masked, _round])(draw)
    if tuple(fields[:3]) in {(row.m, row.n, row.k) for row in suite()}:
        return _long(draw)
    return _batched(draw, *fields, microseconds=(40, 400))


def _odd(draw):
    """Many small matrices of any sizes, where `small` and `mma` compete."""
    return _batched(draw, *(_size(draw, 12, 140) for _ in range(3)), "bf16", draw.choice(_ORDERS))


_KINDS = {
    _layer: 220,
    _round: 120,
    _large: 30,
    _deep: 30,
    _any: 220,
    _fused: 80,
    _narrow: 50,
    _wide: 110,
    _tiny: 90,
    _strided: 30,
    _attention: 50,
    _large_narrow: 20,
    _forward: 210,
    _prompt: 280,
    _gram: 24,
    _masked: 24,
    _large_wide: 24,
    _served: 1300,
    _trained: 260,
    _aligned: 520,
    _heads: 120,
    _published: 1000,
    _random: 1200,
    _tall: 50,
    _covariance: 60,
    _vocabulary: 200,
    _long: 500,
    _odd: 400,
}

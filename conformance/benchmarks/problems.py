"""The problems that are timed: the rows of `suite.csv` and `layers.csv`, and seeded random ones."""

import csv
import math
import random
from pathlib import Path
from typing import NamedTuple

DEFAULT_SEED = 2019

# An H100's ceilings, which size the random problems' batches.
_FLOPS_A_MICROSECOND = 800e6
_BYTES_A_MICROSECOND = 3e6

_OPERAND_AND_OUTPUT_BYTES = {
    "f16": (2, 2),
    "bf16": (2, 2),
    "f32": (4, 4),
    "tf32": (4, 4),
    "f64": (8, 8),
    "c64": (8, 8),
    "c128": (16, 16),
    "s8": (1, 4),
    "e4m3": (1, 2),
}

MODELS = {  # The hidden size, and the widths of the fused QKV layer, the MLP and the vocabulary.
    "gpt2": (768, 2304, 3072, 50304),
    "bert-large": (1024, 3072, 4096, 30528),
    "qwen-0.5b": (896, 1152, 4864, 151936),
    "llama-1b": (2048, 3072, 8192, 128256),
    "phi-3": (3072, 9216, 8192, 32064),
    "qwen-7b": (3584, 4608, 18944, 152064),
    "llama-8b": (4096, 6144, 14336, 128256),
    "llama-13b": (5120, 15360, 13824, 32000),
    "llama-70b": (8192, 10240, 28672, 128256),
}


class Row(NamedTuple):
    """One problem. In `order`, for A then B, N is packed row-major and T is the transposed view of one."""

    group: str
    name: str
    batch: int
    m: int
    n: int
    k: int
    dtype: str = "bf16"
    order: str = "NT"
    epilogue: str = "none"

    def __str__(self):
        return f"{self.group}:{self.name}"

    @property
    def activation(self):
        return self.epilogue.removeprefix("bias_") if self.epilogue.startswith("bias_") else None

    @property
    def flops(self):
        return (8 if self.dtype in ("c64", "c128") else 2) * self.batch * self.m * self.n * self.k

    @property
    def bytes(self):
        """The least traffic: each of A, B, C and D once."""
        operand, output = _OPERAND_AND_OUTPUT_BYTES[self.dtype]
        outputs = 2 if self.epilogue == "beta" else 1
        return self.batch * (operand * self.k * (self.m + self.n) + outputs * output * self.m * self.n)


def suite():
    return _read("suite.csv")


def layer_rows(seed=DEFAULT_SEED, count=150):
    """Real models' linear layers at 1 to 4096 tokens. `layers.csv` has those of seed 1."""
    if seed == DEFAULT_SEED:
        return _read("layers.csv")
    generator, rows = random.Random(seed), []
    for _ in range(count):
        model, (hidden, qkv, mlp, vocabulary) = generator.choice([*MODELS.items()])
        layers = [("qkv", qkv, hidden), ("out", hidden, hidden), ("up", mlp, hidden), ("down", hidden, mlp)]
        layer, outputs, inputs = generator.choice([*layers, ("head", vocabulary, hidden)])
        tokens = round(4096 ** generator.random())
        steps = [("forward", tokens, outputs, inputs, "NT")] * 3
        if tokens >= 256:
            steps += (
                ("input-grad", tokens, inputs, outputs, "NN"),
                ("weight-grad", outputs, inputs, tokens, "TN"),
            )
        step, m, n, k, order = generator.choice(steps)
        group = "decode" if tokens <= 32 else "middle" if tokens <= 512 else "prefill"
        rows.append(Row(group, f"{model}-{layer}-{step}-{tokens}", 1, m, n, k, "bf16", order))
    return rows


def _read(name):
    with Path(__file__).with_name(name).open(newline="") as file:
        return [
            Row(**{column: int(text) if text.isdigit() else text for column, text in fields.items()})
            for fields in csv.DictReader(file)
        ]


def random_rows(seed=DEFAULT_SEED, count=60):
    """Sizes log-uniform from 8 to 8192, all multiples of 8 in every other problem; 50 µs or more each."""
    generator = random.Random(seed)
    rows = []
    for index in range(count):
        step = 8 if index % 2 == 0 else 1
        m, n, k = (step * round(8 * 1024 ** generator.random() / step) for _ in range(3))
        order = ("NN", "NT", "TN", "TT")[index // 2 % 4]
        one = Row("random", f"{index:02}-{m}x{n}x{k}-{order}", 1, m, n, k, "bf16", order)
        least_microseconds = max(one.flops / _FLOPS_A_MICROSECOND, one.bytes / _BYTES_A_MICROSECOND)
        rows.append(one._replace(batch=math.ceil(50 / least_microseconds)))
    return rows

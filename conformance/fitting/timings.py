"""`timings.csv`: the microseconds that an H100 took for each of several kernels of each problem."""

import csv
from pathlib import Path

from conformance.benchmarks.problems import Row
from cutlass_py.backends.problem import KernelConfig, Mnk

TIMINGS = Path(__file__).with_name("timings.csv")

_PROBLEM = ["group", *Row._fields[2:]]
_KERNEL = [
    "family",
    "tile",
    "warp",
    "instruction",
    "stages",
    "cluster",
    "split_k",
    "cluster_split",
    "ping_pong",
    "transposed",
    "elastic",
]


def read(path=TIMINGS):
    """{row: {config: microseconds}}."""
    timings = {}
    with path.open(newline="") as file:
        for fields in csv.DictReader(file):
            row = Row(name="", **{name: _value(fields[name]) for name in _PROBLEM})
            config = KernelConfig(**{name: _value(fields[name]) for name in _KERNEL})
            timings.setdefault(row, {})[config] = float(fields["microseconds"])
    return timings


def write(timings, path=TIMINGS):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*_PROBLEM, *_KERNEL, "microseconds"])
        for row, times in timings.items():
            for config, microseconds in times.items():
                kernel = (_text(getattr(config, name)) for name in _KERNEL)
                writer.writerow([*(getattr(row, name) for name in _PROBLEM), *kernel, f"{microseconds:.4g}"])


def _text(value):
    return (
        "x".join(map(str, value))
        if isinstance(value, tuple)
        else int(value)
        if isinstance(value, bool)
        else value
    )


def _value(text):
    if not text[0].isdigit():
        return text
    numbers = tuple(map(int, text.split("x")))
    return numbers[0] if len(numbers) == 1 else Mnk(*numbers) if len(numbers) == 3 else numbers

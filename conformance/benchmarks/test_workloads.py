"""Grouped, quantized and gated products against PyTorch's, on the rows of `workloads.csv`."""

import csv
from pathlib import Path
from typing import NamedTuple

import pytest

_DECODE_ROWS = 64


class Workload(NamedTuple):
    """``x[m, k] @ weight[n, k].T``. A gated weight has 2 n rows, and `empty` of the experts get no tokens."""

    kind: str
    name: str
    dtype: str
    m: int
    n: int
    k: int
    experts: int = 1
    empty: int = 0
    seed: int = 0

    def __str__(self):
        return f"{self.kind}:{self.name}"

    @property
    def group(self):
        if self.kind not in ("int4", "int8"):
            return self.kind
        return f"{self.kind}, M up to 64" if self.m <= _DECODE_ROWS else "int4 and int8, larger M"

    @property
    def flops(self):
        return (4 if self.kind == "swiglu" else 2) * self.m * self.n * self.k


def workloads():
    """Each group's rows are together."""
    with Path(__file__).with_name("workloads.csv").open(newline="") as file:
        rows = [
            Workload(*(int(x) if x.isdigit() else x for x in line if x)) for line in [*csv.reader(file)][1:]
        ]
    last = {row.group: i for i, row in enumerate(rows)}
    return sorted(rows, key=lambda row: last[row.group])


@pytest.fixture(scope="module")
def race(request, gpu):
    from .workloads import compile_all, race

    parameters = (item.callspec.params for item in request.session.items if hasattr(item, "callspec"))
    compile_all([each["workload"] for each in parameters if "workload" in each])
    return race


@pytest.mark.parametrize("workload", workloads(), ids=str)
def test_row(workload, race, compare, result):
    result.update(workload._asdict(), group=workload.group, batch=workload.experts)
    if workload.group != workload.kind:
        result["name"] = f"{workload.kind}-{workload.name}"
    samples, traffic = race(workload)
    compare(samples)
    microseconds = result["ours_us"]
    result.update(tflops=workload.flops / microseconds / 1e6, tb_per_s=traffic / microseconds / 1e6)

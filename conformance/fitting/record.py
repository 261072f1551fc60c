"""Times several kernels for each drawn problem on an H100, and rewrites `timings.csv`. It takes minutes."""

import functools
import itertools
import math
from random import Random

from conformance.benchmarks.timing import ROTATED_BYTES, capture, capture_stream, free_old_pools, medians
from cutlass_py.backends import make_plan
from cutlass_py.backends.arrays.memory import Region
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import compiler, driver
from cutlass_py.backends.cuda.runtime.timing import in_turns
from cutlass_py.core.integers import round_up

from . import timings
from .problems import drawn_rows, problem_of

_POOL_BYTES = 2 << 30
_MOST_SETS = 128
_GRAPH_MICROSECONDS = 600


def kernels_to_time(row):
    """The best by today's weights, each family's best, and a few more in case those weights are wrong."""
    problem = problem_of(row)
    ranking = selection.ranked(problem, H100)
    families = ([x for x in ranking if x[1].family == name] for name in FAMILIES)
    rivals = [config for entries in families for config in _leaders(entries, ranking[0][0])]
    shortlist = list(selection.considered(problem, H100)) if selection.shortlist(problem, H100) else []
    # Memory bounds most kernels of a long batch, so their estimates tell few apart.
    counts = (1, 0) if shortlist else (24, 14) if row.group == "long" else (10, 8)
    sampled = _sample(row, shortlist, 10, 3) + _sample(row, ranking, *counts)
    return [*dict.fromkeys([*sampled, *rivals])]


def _leaders(entries, best):
    """A family's first, unless it is hopeless, and the next three if they come near the `best` time."""
    return [config for i, (time, config) in enumerate(entries[:4]) if time < best * (1.25 if i else 3)]


def _sample(row, ranking, leaders, others):
    plausible = [config for time, config in ranking[leaders:] if time < 1.3 * ranking[0][0]]
    best = [config for time, config in ranking[:leaders] if time < 3 * ranking[0][0]]
    return best + Random(str(row[2:])).sample(plausible, min(others, len(plausible)))


def compile_all(kernels):
    routes = (Route(problem_of(row), config) for row, configs in kernels.items() for config in configs)
    sources = {kernel.source for route in routes for _, kernel in route.kernels(H100)}
    print(f"{sum(map(len, kernels.values()))} timings of {len(kernels)} problems take {len(sources)} kernels")
    compiler.cubins(sources)


def graphs_of(row, configs):
    """For each kernel, a graph of whole passes over the problem's sets, and its number of calls."""
    problem, graphs = problem_of(row), {}
    sets = _address_sets(problem, row)
    estimate, _ = next(selection.considered(problem, H100))
    sets *= max(1, round(_GRAPH_MICROSECONDS / estimate / len(sets)))
    for config in configs:
        call = functools.partial(make_plan(problem, 0, config).run, scalars=(1, 1), library="torch")
        graphs[config] = capture(call, sets), len(sets)
    return graphs


def time_all(kernels):
    """Yields each row and its times. A row's graphs are captured while those of the one before it run."""
    import torch

    # Neighbours then draw about the same power, so the clock holds steady during a row.
    rows = sorted(kernels, key=lambda row: (row.dtype, row.flops / row.bytes))
    coming, ready = iter(rows), []

    def prepare():
        free_old_pools()
        ready.extend(graphs_of(row, kernels[row]) for row in itertools.islice(coming, 1))

    with torch.cuda.stream(capture_stream()):
        prepare()
        for row in rows:
            graphs = ready.pop()
            replays = {config: graph.replay for config, (graph, _) in graphs.items()}
            times = medians(in_turns(replays, capture_stream().cuda_stream, rounds=3, meanwhile=prepare))
            yield row, {config: times[config] / calls for config, (_, calls) in graphs.items()}


def _address_sets(problem, row):
    """Enough sets that none is still in L2 when its turn comes again, unless the problem is tiny."""
    count = min(_MOST_SETS, math.ceil(ROTATED_BYTES / row.bytes))
    columns = []
    for name, operand, extents in problem.operands():
        _, end = Region(0, (*problem.batch, *extents), operand.strides, operand.element.size).bounds()
        size = round_up(end, 512)
        assert count * size <= _POOL_BYTES, row
        columns.append([_pool(name, operand.element.dtype.name).data_ptr() + i * size for i in range(count)])
    return list(zip(*columns, strict=True))


@functools.lru_cache(maxsize=8)
def _pool(name, dtype):
    """Random values for one operand of every problem: zeros would draw less power, and so run faster."""
    import torch

    from conformance.benchmarks.contenders import normal

    dtype = getattr(torch, dtype)
    return (torch.empty if name == "d" else normal)(
        (_POOL_BYTES // dtype.itemsize,), dtype=dtype, device="cuda"
    )


def record(rows, path=timings.TIMINGS):
    if (card := driver.gpu(0)).name != H100.name:
        raise SystemExit(f"the weights are for the {H100.name}, but this is the {card.name}")
    kernels = {row: kernels_to_time(row) for row in rows}
    compile_all(kernels)
    timed = dict(time_all(kernels))
    timings.write({row: timed[row] for row in rows}, path)


if __name__ == "__main__":
    record(drawn_rows())

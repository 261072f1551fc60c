"""Times contenders against each other. Clocks sag under load, so only interleaved runs compare."""

import functools
import math
import statistics
import time

from cutlass_py.backends.cuda.runtime import timing

ROTATED_BYTES = 200e6  # Four times an H100's L2.
GRAPH_MICROSECONDS = 4000
ROUNDS = 11
WARM_UP_REPLAYS = 24  # Some 100 ms, by when the card's power limit has settled its clock.


def rotation(make_inputs, bytes_a_set):
    """Enough input sets that none is still in the cache when its turn comes again."""
    return [make_inputs() for _ in range(math.ceil(ROTATED_BYTES / bytes_a_set))]


def medians(samples):
    return {name: statistics.median(times) for name, times in samples.items()}


def sample_on_gpu(contenders, input_sets, rounds=ROUNDS, graph_microseconds=GRAPH_MICROSECONDS):
    """Microseconds of one call in each round, for each of `contenders`: {name: function(input set)}.

    The calls must go to PyTorch's current stream.
    """
    import torch

    free_old_pools()
    torch.cuda.synchronize()
    with torch.cuda.stream(capture_stream()):
        graphs = {
            name: _long_graph(call, input_sets, graph_microseconds) for name, call in contenders.items()
        }
        replays = {name: graph.replay for name, (graph, _) in graphs.items()}
        warm_ups = math.ceil(WARM_UP_REPLAYS / len(contenders))
        times = timing.in_turns(replays, capture_stream().cuda_stream, rounds, warm_ups)
    return {name: [time / calls for time in times[name]] for name, (_, calls) in graphs.items()}


def sample_on_host(contenders, input_sets, rounds=ROUNDS, settle=lambda: None):
    """Microseconds until one call returns, in each round. `settle` runs untimed between turns."""
    samples = {name: [] for name in contenders}
    for name in [*contenders] * rounds:
        call = contenders[name]
        settle()
        start = time.perf_counter()
        for inputs in input_sets:
            call(inputs)
        samples[name].append((time.perf_counter() - start) * 1e6 / len(input_sets))
    settle()
    return samples


def free_old_pools():
    """Earlier graphs leave pools of memory behind, which a capture cannot free."""
    import torch

    if torch.cuda.memory_reserved() > 0.4 * torch.cuda.get_device_properties(0).total_memory:
        torch.cuda.empty_cache()


@functools.cache
def capture_stream():
    import torch

    return torch.cuda.Stream()


def _long_graph(call, input_sets, wanted):
    """A graph of whole passes over `input_sets` that takes about `wanted` µs, and its number of calls."""
    call(input_sets[0])  # Compiling, loading and cuBLAS's workspace cannot happen in a capture.
    one_pass = capture(call, input_sets)
    _, microseconds = timing.microseconds([one_pass.replay] * 2, capture_stream().cuda_stream)
    passes = round(wanted / microseconds)
    if passes <= 1:
        return one_pass, len(input_sets)
    return capture(call, list(input_sets) * passes), len(input_sets) * passes


def capture(call, input_sets):
    import torch

    # `torch.cuda.graph` would collect garbage and empty the pool, which takes longer than the timing.
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        for inputs in input_sets:
            call(inputs)
    finally:
        graph.capture_end()
    return graph

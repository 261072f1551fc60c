"""How many calls are made, in which order, and on which arrays."""

import functools

import pytest

from conformance.support.profiler import SMALL, rows
from cutlass_py.cli import _devices
from cutlass_py.cli._profile import measure, options


@pytest.mark.parametrize(
    ("flags", "calls"),
    [
        ("--mode=trace", 1),
        ("--mode=dry", 0),
        ("--profiling-enabled=false", 1),
        # One call is verified and one gauged, and each further copy of the arrays is tried once.
        ("--warmup-iterations=3 --profiling-iterations=7", 2 + 3 + 7),
        ("--warmup-iterations=0 --profiling-iterations=0 --profiling-duration=0 --min-iterations=5", 2 + 5),
        ("--warmup-iterations=0 --profiling-iterations=6 --workspace-count=3", 2 + 2 + 6),
    ],
)
def test_calls_are_counted(after_each_call, flags, calls):
    outputs = []
    after_each_call(outputs.append)
    rows(f"{SMALL} {flags}")
    assert len(outputs) == calls


def test_kernels_that_take_turns_each_get_their_own_mean():
    order, costs = [], {"a": 2.0, "b": 5.0}

    class Clock(_devices.Device):
        def seconds(self, turns, in_graph):
            for turn in turns:
                turn.take()
            return [turn.length * costs[turn.calls[0].args[0]] for turn in turns]

    bench = measure.Bench(options.parse(["--warmup-iterations=1", "--profiling-iterations=7"]), Clock(), None)
    assert bench._seconds([[functools.partial(order.append, x)] for x in costs]) == pytest.approx([2, 5])
    assert "".join(order) == "ab" + "ab" + "ab" + "bbaa" + "aabb" + "bbaa"


def test_arrays_rotate_through_three_times_the_cache(after_each_call):
    outputs = []
    after_each_call(outputs.append)
    rows("--m=16 --n=16 --k=16 --A=f32 --llc-capacity=5")
    assert len(set(map(id, outputs))) == 3 * 5 // 3

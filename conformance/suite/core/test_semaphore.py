"""How blocks are launched, and how they take turns."""

import numpy as np
import pytest

from conformance.harness.host import Probe
from cutlass_py import AlignedBuffer, KernelLaunchConfiguration, Pointer, Semaphore, dim3, int32_t
from cutlass_py.core.threads import gather, scatter

LAUNCHES = {"launched({})": (), "launched({dim3(5, 6, 7), 128, 4096})": (dim3(5, 6, 7), 128, 4096)}
PROBE = Probe("block_turns", ["turns()", *LAUNCHES])


@pytest.mark.spec(
    "Semaphore", members="Semaphore lock wait_thread state fetch get_state wait release", oracle="headers"
)
def test_blocks_take_turns_as_nvidias_do():
    expected, lock = PROBE["turns()"], np.zeros(1, np.int32)
    found = {label: [] for label in expected}
    for turn in range(3):
        semaphore = Semaphore(lock, np.arange(4))
        found["wait_thread"].extend(semaphore.wait_thread)
        found["made"].extend(semaphore.state)
        if turn == 1:
            semaphore.fetch()
        found["fetched"].append(semaphore.get_state()[0])
        semaphore.wait(turn)
        found["waited"].append(semaphore.get_state()[0])
        semaphore.release(turn + 1)
        found["lock"].append(semaphore.lock[0])
    found["negative"].append(Semaphore(lock, -1).wait_thread)
    assert found == {label: values.tolist() for label, values in expected.items()}


def test_every_thread_fetches_but_only_one_releases():
    locks = np.array([0, 7], np.int32)
    semaphore = Semaphore(Pointer(locks, 1), 5)
    semaphore.fetch()
    semaphore.wait(3)
    semaphore.release(4)
    assert (semaphore.get_state(), locks.tolist()) == (7, [0, 7])


@pytest.mark.parametrize("step", ["wait", "release"])
def test_step_is_a_barrier(step):
    shared, places = AlignedBuffer(int32_t, 2)().data(), np.arange(2, dtype=np.int32)[:, None]
    scatter(shared, places, places)
    getattr(Semaphore(np.zeros(1, np.int32), np.arange(2)), step)()
    assert gather(shared, 1 - places).tolist() == [[1], [0]]


@pytest.mark.spec("KernelLaunchConfiguration", members="__init__ grid block dynamic_smem", oracle="headers")
@pytest.mark.parametrize("call", LAUNCHES)
def test_launch_configuration_is_nvidias(call):
    launch, emitted = KernelLaunchConfiguration(*LAUNCHES[call]), PROBE[call]
    assert (launch.grid, launch.block) == (dim3(*emitted["grid"]), dim3(*emitted["block"]))
    assert launch.dynamic_smem == emitted["dynamic_smem"]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (
            lambda: Semaphore(np.zeros(1, np.int32), 0).wait(1),
            RuntimeError,
            "deadlock.* hold 1, but it holds 0",
        ),
        (lambda: Semaphore(None, 0).fetch(), ValueError, "null"),
        (lambda: Semaphore(np.zeros(1), 0), TypeError, "lock must hold int32_t"),
        (lambda: Semaphore(None, 0.0), TypeError, "thread_id"),
        (lambda: Semaphore(np.zeros(1, np.int32), 0).release(2**31), OverflowError, "int32_t"),
        (lambda: KernelLaunchConfiguration((1, -1)), ValueError, "grid must not be negative"),
    ],
)
def test_refusal_gives_its_reason(make, error, message):
    with pytest.raises(error, match=message):
        make()

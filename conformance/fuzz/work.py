"""What the fuzzer's processes do, and how the problems are dealt to them."""

import threading

from conformance.support.hard_values import verify
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA

from .cases import GROUP, Case, case
from .entries import entry_point

_TORCH_TASKS = 3
_PATIENCE = 15  # Seconds.


def check(seed, number, device):
    drawn = case(seed, number)
    library = NUMPY if device == "cpu" else TORCH_CUDA if drawn.needs_torch else CUPY
    if isinstance(drawn, Case):
        verify(library, drawn.product, drawn.kind, entry_point(drawn, library), drawn.entry == "in place")
    else:
        drawn.check(library)


def failures(seed, numbers, device):
    lines = []
    for number in numbers:
        command = f"python -m conformance.fuzz --device {device} --seed {seed} --only {number}"
        # A kernel that hangs never lets this function return.
        watchdog = threading.Timer(_PATIENCE, print, [f"{command}  # slow, or hung"], {"flush": True})
        watchdog.start()
        try:
            check(seed, number, device)
        except Exception as error:
            lines.append(f"{command}  # {' '.join(f'{type(error).__name__}: {error}'.split())[:200]}")
        finally:
            watchdog.cancel()
    return lines


def tasks(seed, count):
    """A group each, but those that need PyTorch come first and together, as it takes seconds to import."""
    groups = [range(first, min(first + GROUP, count)) for first in range(0, count, GROUP)]
    slow = [group for group in groups if case(seed, group[0]).needs_torch]
    joined = ([number for group in slow[i::_TORCH_TASKS] for number in group] for i in range(_TORCH_TASKS))
    return [*joined, *(group for group in groups if group not in slow)]

"""How much of the host's memory a call takes."""

import tracemalloc


def with_peak_bytes(function, *arguments):
    """The call's result, and the most memory that it held at once."""
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

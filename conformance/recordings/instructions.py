"""Records what a GPU's tensor cores and ``ldmatrix`` leave in each lane.

The inputs are seeded whole numbers, so the results depend on the lane layouts and on no rounding.
`python -m conformance.recordings.instructions [FILE]` needs CuPy, and Turing or a later GPU.
"""

import sys
from pathlib import Path

from conformance.support.instructions import LOADS, TENSOR_CORES, observed
from conformance.support.libraries import CUPY

from .bits import digest
from .shared_memory import save

RECORDING = Path(__file__).with_name("instructions.json")
NAMES = [*TENSOR_CORES, *LOADS]


def entry(name, library):
    """The inputs' hash shows whether a mismatch is the model's fault."""
    inputs, lanes = observed(name, library)
    hashed = digest(*(each.astype("<i8").tobytes() for each in inputs))
    return {"instruction": name, "inputs": hashed, "lanes": lanes.astype(int).tolist()}


def main(file=RECORDING):
    card = CUPY.module.cuda.runtime.getDeviceProperties(0)["name"].decode()
    save(Path(file), card, [entry(name, CUPY) for name in NAMES])


if __name__ == "__main__":
    main(*sys.argv[1:])

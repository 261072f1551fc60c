"""Where expected values come from. None of these is the code under test."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

GOLDEN = Path(__file__).parents[1] / "golden"

ORACLES = {
    "golden": "values printed by real CUTLASS",
    "headers": "NVIDIA's CUTLASS 4.2 headers, evaluated by NVRTC or a host compiler",
    "cuda": "the CUDA struct of the same name: its constants by NVRTC, or its bits on a GPU",
    "numpy": "NumPy, in float64 or exact integers",
    "property": "a law, such as that an iterator covers its tile exactly once",
    "recorded": "outputs recorded on an H100",
    "spec": "the defining expression in CUTLASS's header",
}
AGAINST_CUTLASS, AGAINST_NUMPY, BY_DEFINITION = "against CUTLASS", "against NumPy", "by definition"
KINDS = {
    AGAINST_CUTLASS: ("golden", "headers", "recorded"),
    AGAINST_NUMPY: ("numpy",),
    BY_DEFINITION: ("spec", "property", "cuda"),
}
"""The oracles by kind of proof, the strongest first. The last kind rests on our own reading of CUTLASS."""


@functools.cache
def golden(name: str) -> Any:
    """The contents of ``conformance/golden/<name>.json``. They are shared, so do not change them."""
    path = GOLDEN / f"{name}.json"
    if not path.is_file():
        known = ", ".join(sorted(file.stem for file in GOLDEN.glob("*.json")))
        raise LookupError(f"no golden file is called {name!r}; there are {known}")
    return json.loads(path.read_text(encoding="utf-8"))

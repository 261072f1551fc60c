"""Runs NVIDIA's own classes, from the ``nvidia-cutlass`` wheel, with a host compiler.

A probe is a header in ``conformance/probes/`` whose functions drive those classes and ``emit`` what they
see. Compiling takes minutes in all, so the output is kept in ``conformance/recordings/headers/``, with a
digest of the source that gave it.
"""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import json
import lzma
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .nvrtc import ProbeError

PROBES = Path(__file__).parents[1] / "probes"
RECORDINGS = Path(__file__).parents[1] / "recordings" / "headers"

_PRELUDE = ("device.h", "emit.h", "members.h")
_PARSERS = {"i": int, "f": float, "s": str}
# g++ is stricter than nvcc about names, and CUTLASS reads one type through pointers to another.
_FLAGS = ("-std=c++20", "-fpermissive", "-fno-strict-aliasing", "-ffp-contract=off", "-w", "-fmax-errors=5")
_FLAGS += ("-fno-pretty-templates",)  # So that a type's name lists its default arguments too.


class Probe:
    """What each of `calls`, a C++ statement, emits after the header ``probes/<header or name>.h``.

    ``probe[call][label]`` is a flat array. With ``CUTLASS_PY_RECORD=1`` a changed probe is compiled and
    recorded anew, and with ``CUTLASS_PY_RECORD=all`` every probe is.
    """

    def __init__(self, name: str, calls: Iterable[str], *, header: str | None = None) -> None:
        self.name, self.header = name, f"{header or name}.h"
        self.calls = tuple(dict.fromkeys(calls))

    def __getitem__(self, call: str) -> dict[str, np.ndarray[Any, Any]]:
        return {label: np.array(values) for label, values in self._emitted[call].items()}

    @functools.cached_property
    def _emitted(self) -> dict[str, dict[str, list[Any]]]:
        path, asked = RECORDINGS / f"{self.name}.json.xz", os.environ.get("CUTLASS_PY_RECORD")
        saved = json.loads(lzma.decompress(path.read_bytes())) if path.is_file() else {}
        source = self._source()
        # Without white space, so that reformatting a probe does not outdate its recording.
        digest = hashlib.sha256("".join(_with_probes(source).split()).encode()).hexdigest()
        if asked == "all" or saved.get("digest") != digest:
            if not asked:
                raise ProbeError(f"{path.name} is not of today's probe; rerun with CUTLASS_PY_RECORD=1")
            emitted = dict(zip(self.calls, _run(source), strict=True))
            saved = {
                "cutlass": importlib.metadata.version("nvidia-cutlass"),
                "digest": digest,
                "calls": emitted,
            }
            RECORDINGS.mkdir(exist_ok=True)
            path.write_bytes(lzma.compress(json.dumps(saved, separators=(",", ":")).encode()))
        return saved["calls"]

    def _source(self) -> str:
        statements = "".join(f'  puts("call");\n  [] {{ {call}; }}();\n' for call in self.calls)
        return f'#include "{self.header}"\nint main() {{\n{statements}}}\n'


def _with_probes(source: str) -> str:
    """`source`, followed by the probes and stand-ins that it includes by name."""
    names = re.findall(r'#include "([\w.]+)"', source)
    included = (folder / name for name in names for folder in (PROBES, PROBES / "host"))
    return source + "".join(_with_probes(path.read_text("utf-8")) for path in included if path.is_file())


def _run(source: str) -> list[dict[str, list[Any]]]:
    """What each call emits, by label."""
    from cuda.pathfinder import find_nvidia_header_directory

    wheel = importlib.metadata.distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
    # The stand-ins in host/ come first, and so hide the wheel's headers of the same name.
    utilities = Path(str(wheel)).parent / "tools/util/include"
    folders = (
        PROBES / "host",
        PROBES,
        wheel,
        utilities,
        *map(find_nvidia_header_directory, ("cudart", "cccl")),
    )
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "probe")
        options = [*_FLAGS, *(f"-I{each}" for each in folders), *(f"-include{each}" for each in _PRELUDE)]
        expanded = _output(["g++", *options, "-E", "-x", "c++", "-"], source)
        # The device-level classes parse once their launches look like plain calls.
        expanded = re.sub(r"<<<[\w ,.]+>>>", "", expanded)
        _output(["g++", *_FLAGS, "-x", "c++-cpp-output", "-", "-o", program], expanded)
        printed = _output([program], "")

    calls: list[dict[str, list[Any]]] = []
    for line in printed.splitlines():
        if line == "call":
            calls.append({})
        else:
            label, kind, value = line.split("\t")
            calls[-1].setdefault(label, []).append(_PARSERS[kind](value))
    return calls


def _output(command: list[Any], text: str) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise ProbeError(
            f"{Path(command[0]).name} ended with status {done.returncode}:\n{done.stderr[:8000]}"
        )
    return done.stdout

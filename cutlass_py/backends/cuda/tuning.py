"""The tuning file: the kernels that `autotune` found fastest, by card and problem.

It is JSON: ``{"version": 1, "cards": {card: {problem: {field of KernelConfig: value}}}}``. An entry that
names a kernel which can run is used, whatever the cost model offers. Any other is kept, with a warning.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import logging
import os
import threading
from pathlib import Path
from typing import Any

from ...core.elements import float32, int32_t
from ...core.rounding import FloatRoundStyle
from ..problem import PLAIN, KernelConfig, Mnk, Problem, UnsupportedError
from .common.gpu import Gpu
from .common.rules import require
from .planning import selection
from .runtime import cache

VERSION = 1
MAX_ENTRIES = 10_000
"""For one card. Those that were tuned longest ago make room."""

Cards = dict[str, dict[str, Any]]

# The fields that `autotune` chooses, and their types in JSON. The rest are for operators alone.
_FIELDS = {
    "family": str,
    **dict.fromkeys(("tile", "warp", "instruction"), [int] * 3),
    "stages": int,
    "cluster": [int] * 2,
    "split_k": int,
    "cluster_split": bool,
    "ping_pong": bool,
    "elastic": bool,
    "transposed": bool,
}

_log = logging.getLogger("cutlass_py")
_lock = threading.Lock()


def path() -> Path:
    return _path(cache.folder())


@functools.lru_cache(maxsize=1)
def _path(folder: Path) -> Path:
    return folder / "tuning.json"


def lookup(problem: Problem, gpu: Gpu, file: str | None = None) -> KernelConfig | None:
    """`file` is `path()`, if the caller has kept it."""
    file = file or str(path())
    # There is seldom a file, and an exception or a key would each take far longer than these tests.
    if not os.access(file, os.F_OK):
        return None
    try:
        status = os.stat(file)
    except OSError:
        return None
    cards, sizes = _read_once(file, (status.st_ino, status.st_mtime_ns))
    entry = cards.get(gpu.name, {}).get(_key(problem)) if _sizes(problem) in sizes else None
    if entry is None:
        return None
    try:
        config = _config(entry)
        selection.check(problem, config, gpu)
    except UnsupportedError as reason:
        message = "the entry %r of %s names no kernel that can run (%s); autotune() replaces it"
        _log.warning(message, _key(problem), file, reason)
        return None
    return config


def store(problem: Problem, gpu: Gpu, config: KernelConfig) -> None:
    with _lock:
        cards = read()
        key = _key(problem)
        others = [item for item in cards.get(gpu.name, {}).items() if item[0] != key]
        cards[gpu.name] = dict([*others, (key, _entry(config))][-MAX_ENTRIES:])
        cache.write_atomically(path(), json.dumps({"version": VERSION, "cards": cards}, indent=1).encode())


def read(file: Path | None = None) -> Cards:
    """Raises `ValueError` if the file is damaged or from a later release, so that it is never overwritten."""
    file = file or path()
    try:
        content = json.loads(file.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(
            f"the tuning file {file} cannot be read ({error}); delete it to tune afresh"
        ) from None
    version, cards = (
        (content.get("version"), content.get("cards")) if isinstance(content, dict) else (None, None)
    )
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"the tuning file {file} has version {version}, but this release reads up to {VERSION}"
        )
    if (
        version != VERSION
        or not isinstance(cards, dict)
        or not all(isinstance(x, dict) for x in cards.values())
    ):
        raise ValueError(f"the tuning file {file} is damaged; delete it to tune afresh")
    return cards


@functools.lru_cache(maxsize=1)
def _read_once(file: str, stamp: object) -> tuple[Cards, set[str]]:
    """The entries, and the `_sizes` that any has."""
    try:
        cards = read(Path(file))
    except ValueError as error:
        _log.warning("kernels are chosen without tuning, because %s", error)
        cards = {}
    return cards, {key.partition(" ")[0] for entries in cards.values() for key in entries}


def _sizes(problem: Problem) -> str:
    return f"{problem.batch[0]}x{problem.batch[1]}x{problem.m}x{problem.n}x{problem.k}"


def _key(problem: Problem) -> str:
    """All that decides which kernel suits. What `matmul` always has is left out, as in version 1."""
    problem = problem.normalized()
    operands = [
        f"{x.element.short_name}:{','.join(map(str, x.strides))}:{x.alignment}"
        + f":{','.join(map(str, (*x.encoding.groups, *x.encoding[1:])))}" * (x.encoding != PLAIN)
        for _, x, _ in problem.operands()
    ]
    expression, compute, rounding = problem.epilogue
    factor = problem.a.element
    usual_sums = int32_t if factor.is_integer else float32 if factor.bits <= 32 else factor
    unusual = {
        "invariant": problem.batch_invariant,
        f"sums:{problem.accumulator.short_name}": problem.accumulator is not usual_sums,
        problem.operator: problem.operator != "add",
        rounding.name: rounding is not FloatRoundStyle.round_to_nearest,
    }
    notes = [note for note, applies in unusual.items() if applies]
    return " ".join((_sizes(problem), *operands, compute.short_name, repr(expression), *notes))


def _entry(config: KernelConfig) -> dict[str, Any]:
    """Fields at their defaults are left out, so that a new field does not outdate stored entries."""
    values = ((field, getattr(config, field.name)) for field in dataclasses.fields(config))
    return {field.name: list(x) if isinstance(x, tuple) else x for field, x in values if x != field.default}


def _config(entry: Any) -> KernelConfig:
    """The inverse of `_entry`. Raises `UnsupportedError` for what that could not have written."""
    required = ["family", "tile", "warp", "instruction", "stages"]
    require(isinstance(entry, dict) and entry.keys() >= {*required}, f"it needs {', '.join(required)}")
    fields: dict[str, Any] = {}
    for name, value in entry.items():
        is_list = isinstance(value, list)
        is_typed = _FIELDS.get(name) == ([*map(type, value)] if is_list else type(value))
        sizes = [x for x in (value if is_list else [value]) if type(x) is int]
        require(is_typed and all(0 < x <= selection.MAX_EXTENT for x in sizes), f"{name} cannot be {value!r}")
        fields[name] = value if not is_list else Mnk(*value) if len(value) == 3 else tuple(value)
    return KernelConfig(**fields)

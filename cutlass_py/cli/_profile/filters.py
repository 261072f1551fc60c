"""Picks the library's kernels by the flags, and says why when there is none."""

from __future__ import annotations

import difflib
import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from ... import library
from ...core.descriptions import GemmDescription, TensorDescription
from ...core.type_ids import NUMERIC_TYPE_IDS, GemmKind
from .._problems import Case
from .._values import Tensor
from .options import GEMM_KINDS, Options

ELEMENTS = {identifier: element for element, identifier in NUMERIC_TYPE_IDS.items()}
KINDS = dict(zip(GemmKind, GEMM_KINDS, strict=False))

_SINGLE_KINDS = ("gemm", "planar_complex")
_NEAREST = 5

# The flags that shape a kernel, from those that matter most to its speed to those that matter least.
_SHAPE_FLAGS = (
    ("inst_m", "inst_k"),
    ("cta_m", "cta_n", "cta_k"),
    ("cluster_m", "cluster_n", "cluster_k"),
    ("stages", "warps_m", "warps_n", "warps_k", "inst_n"),
)


class Entry(NamedTuple):
    """An operation of the manifest, in the flags' terms."""

    operation: library.Operation
    description: GemmDescription
    facts: dict[str, Any]
    """Its value for each flag that can filter it."""

    @property
    def name(self) -> str:
        return self.description.name


class _Test(NamedTuple):
    text: str
    passes: Callable[[Entry], bool]
    fact: str | None = None
    """The one whose values are worth showing if nothing passes."""


def tiling(description: GemmDescription) -> dict[str, Any]:
    """The values of the filters' flags, in the order of the CSV's columns."""
    tile = description.tile_description
    instruction = tile.math_instruction

    def along_axes(name: str, shape: Any) -> dict[str, int]:
        return {f"{name}_{axis}": extent for axis, extent in zip("mnk", shape, strict=True)}

    return {
        "op_class": library.to_string(instruction.opcode_class),
        "accum": ELEMENTS[instruction.element_accumulator].short_name,
        **along_axes("cta", tile.threadblock_shape),
        **along_axes("cluster", tile.cluster_shape),
        "stages": tile.threadblock_stages,
        **along_axes("warps", tile.warp_count),
        **along_axes("inst", instruction.instruction_shape),
        "min_cc": tile.minimum_compute_capability,
        "max_cc": tile.maximum_compute_capability,
    }


@functools.cache
def _entries() -> list[Entry]:
    def tensor(operand: TensorDescription) -> Tensor:
        return Tensor(ELEMENTS[operand.element], library.to_string(operand.layout))

    manifest, entries = library.Manifest(), []
    manifest.initialize()
    for operation in manifest:
        each = cast(GemmDescription, operation.description())
        facts = dict(zip("ABCD", map(tensor, (each.A, each.B, each.C, each.C)), strict=True))
        entries.append(Entry(operation, each, facts | tiling(each) | {"gemm_kind": KINDS[each.gemm_kind]}))
    return entries


class Picker:
    """Applies one command line's filters. `capability` is the GPU's, or None to admit any kernel."""

    def __init__(self, options: Options, capability: int | None) -> None:
        self._patterns = options.kernels + options.kernels_file
        filters, shaping = dict(options.filters), [name for names in _SHAPE_FLAGS for name in names]
        # An Arguments line gives a whole shape, which CUTLASS's library may have and ours lack.
        is_whole = not self._patterns and all(x in filters or x.startswith("cluster") for x in shaping)
        self._shape = {name: filters.pop(name) for name in shaping if is_whole and name in filters}
        self.stand_ins: dict[str, str] = {}
        """The kernels admitted so far that lack the shape asked for, and the values by which they differ."""
        self._tests = [_filter(name, admitted) for name, admitted in filters.items()]
        if self._patterns:
            named = _Test(f"--kernels={_abridged(self._patterns)}", lambda x: _is_named(x, self._patterns))
            self._tests.insert(0, named)
        if ignored := options.ignore_kernels:
            self._tests.append(
                _Test(f"--ignore-kernels={_abridged(ignored)}", lambda x: not _is_named(x, ignored))
            )
        if capability is not None:
            self._tests.append(
                _Test(
                    f"this GPU's compute capability, {capability}",
                    lambda x: x.facts["min_cc"] <= capability <= x.facts["max_cc"],
                )
            )
        self._found: dict[Case, list[Entry]] = {}

    def admitted(self, case: Case) -> list[Entry]:
        """Those of any kind that pass the filters and have `case`'s tensors."""
        tests = [*self._tests, *_tests_of(case)]
        found = [entry for entry in _entries() if all(test.passes(entry) for test in tests)]
        return self._nearest(found) if found and self._shape else found

    def _nearest(self, entries: list[Entry]) -> list[Entry]:
        def gap(entry: Entry, name: str) -> float:
            return min((abs(math.log2(entry.facts[name] / x)) for x in self._shape.get(name, ())), default=0)

        distances = [[sum(gap(entry, x) for x in names) for names in _SHAPE_FLAGS] for entry in entries]
        least = min(distances)
        nearest = [entry for entry, distance in zip(entries, distances, strict=True) if distance == least]
        if any(least):
            first = nearest[0]
            self.stand_ins[first.name] = " ".join(
                f"--{x}={first.facts[x]}" for x in self._shape if gap(first, x)
            )
        return nearest

    def stray_patterns(self) -> str:
        """Those that name no kernel of the library, which the others would hide; empty if there is none."""
        return _abridged([x for x in self._patterns if not any(_is_named(each, [x]) for each in _entries())])

    def for_case(self, case: Case) -> list[Entry]:
        """Those to run. Unless a kind is asked for, they are the plain ones, if any of those is admitted."""
        key = case._replace(m=0, n=0, k=0, alpha=0, beta=0, batch_count=min(case.batch_count, 2))
        if key not in self._found:
            admitted = self.admitted(case)
            plain = "batched" if case.batch_count > 1 else "gemm"
            self._found[key] = [x for x in admitted if x.facts["gemm_kind"] == plain] or admitted
        return self._found[key]

    def why_none(self, case: Case) -> str:
        """The first test that leaves nothing, and the kernels that fail the fewest."""
        tests, left = [*self._tests, *_tests_of(case)], _entries()
        passed: list[str] = []
        for test in tests:
            if not (fewer := list(filter(test.passes, left))):
                break
            left, passed = fewer, [*passed, test.text]
        text = f"none of the {len(left):,} kernels "
        text += f"that match {' and '.join(passed)} also" if passed else "in the library"
        text += f" matches {test.text}."
        if test.fact:
            found = sorted({entry.facts[test.fact] for entry in left}, key=lambda x: (len(str(x)), str(x)))
            text += f" Their values of {test.fact} are {', '.join(map(str, found))}."
        if any(pattern.startswith("cutlass_py") for pattern in self._patterns):
            text += (
                " A name that starts with cutlass_py is matmul's choice, which runs if there is no filter."
            )

        def distance(entry: Entry) -> tuple[int, float]:
            matchers = (difflib.SequenceMatcher(None, x[:200], entry.name) for x in self._patterns[:3])
            return sum(not x.passes(entry) for x in tests), -max((x.ratio() for x in matchers), default=0)

        return "\n  ".join(
            [f"{text} The nearest are:", *(x.name for x in sorted(left, key=distance)[:_NEAREST])]
        )


def _filter(name: str, admitted: tuple[Any, ...]) -> _Test:
    text = f"--{name}={_abridged(admitted)}"
    # CUTLASS prints a range for each kernel, which differs from ours; any overlap will do.
    if name == "min_cc":
        return _Test(text, lambda x: x.facts["max_cc"] >= min(admitted), "max_cc")
    if name == "max_cc":
        return _Test(text, lambda x: x.facts["min_cc"] <= max(admitted), "min_cc")
    values = set(admitted)
    return _Test(text, lambda x: x.facts[name] in values, name)


def _tests_of(case: Case) -> list[_Test]:
    def of_tensor(name: str) -> _Test:
        return _Test(
            f"--{name}={getattr(case, name)}", lambda x: getattr(case, name).admits(x.facts[name]), name
        )

    def of_kinds(name: str, kinds: Sequence[str]) -> _Test:
        return _Test(f"--{name}={getattr(case, name)}", lambda x: x.facts["gemm_kind"] in kinds, "gemm_kind")

    tests = [of_tensor(name) for name in "ABCD" if getattr(case, name) != Tensor()]
    if case.gemm_kind != "universal":
        tests.append(of_kinds("gemm_kind", [case.gemm_kind]))
    if case.batch_count > 1:
        tests.append(of_kinds("batch_count", [kind for kind in GEMM_KINDS if kind not in _SINGLE_KINDS]))
    if (case.split_k_slices or 1) > 1:
        tests.append(of_kinds("split_k_slices", ["gemm"]))
    return tests


def _is_named(entry: Entry, patterns: Sequence[str]) -> bool:
    return any(_has_pieces(name, pattern) for name in _spellings(entry.name) for pattern in patterns)


@functools.cache
def _spellings(name: str) -> set[str]:
    """With and without its kind, and also as 2.0 has it: with no alignment, nor K for two stages."""
    names = {name, re.sub(r"(?<=gemm)_(batched|array)", "", name)}
    return names | {re.sub(r"_\d+x2(?=_[ntch])|_align\d+", "", each) for each in names}


def _has_pieces(name: str, pattern: str) -> bool:
    for piece in filter(None, pattern.split("*")):
        _, found, name = name.partition(piece)
        if not found:
            return False
    return True


def _abridged(values: Sequence[Any]) -> str:
    return ",".join(map(str, values[:4])) + ",..." * (len(values) > 4)

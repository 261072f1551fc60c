"""The data that all generated pages share: the spec, the verdicts and the names in the index."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from conformance.harness.spec import Entity, Spec

from .markup import blocks, box, plain
from .proof import Proof


@dataclass
class Site:
    spec: Spec
    proof: Proof
    cuda_structs: frozenset[str] = frozenset()
    """The qualified names of the structs in the CUDA reference."""
    _described: set[str] = field(default_factory=set)

    def is_first_to_describe(self, python_path: str) -> bool:
        """Whether no page has indexed this name yet. A template's specializations share its Python names."""
        is_first = python_path not in self._described
        self._described.add(python_path)
        return is_first

    def notes(self, ids: Iterable[str]) -> str:
        """The deviations and later changes that concern these members."""
        ids = set(ids)
        deviations = [
            box(
                "note deviation",
                f":ref:`Deviation: {plain(each.id)} <deviation-{label(each.id)}>`",
                f"**CUTLASS:** {plain(each.upstream)}",
                f"**Here:** {plain(each.ours)}",
            )
            for each in self.spec.deviations.values()
            if ids.intersection(each.members)
        ]
        changes = [
            box("note change", f"**From CUTLASS {plain(each.since)}.** {plain(each.what)}")
            for each in self.spec.changes
            if ids.intersection(each.members)
        ]
        return blocks(*deviations, *changes)


def label(name: str) -> str:
    """`name` with only the characters that are safe in a file name or an anchor."""
    return re.sub(r"[^\w.]+", "-", name.replace("::", ".")).replace("-.", ".").strip("-")


def page_of(entity: Entity) -> str:
    return f"/reference/{label(entity.id)}"


def title_of(entity: Entity) -> str:
    """Its id without the namespace."""
    return entity.id.removeprefix(f"{entity.namespace}::").replace(",", ", ")


def cpp_namespace(namespace: str) -> str:
    return f"cutlass::{namespace}".removesuffix("::")

"""The data that all generated pages share: the spec, the verdicts and the names in the index."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from conformance.harness.spec import PACKAGE, Entity, Spec

from .markup import blocks, box, plain
from .proof import Proof


@dataclass
class Site:
    spec: Spec
    proof: Proof
    xml: Path
    """Where each page leaves its declarations for Breathe."""
    cuda_structs: frozenset[str] = frozenset()
    """The qualified names of the structs in the CUDA reference."""
    entries: dict[str, tuple[Entity, object]] = field(default_factory=dict)
    """For each Python name in the index, whose page describes it, and with what."""

    def __post_init__(self) -> None:
        self.children: dict[Entity | None, list[Entity]] = defaultdict(list)
        """The nested classes and the specializations of each entity."""
        for entity in self.spec.entities.values():
            self.children[entity.parent or entity.primary].append(entity)

    def is_first_to_describe(self, python_path: str, page: Entity, description: object = None) -> bool:
        """Whether no page has indexed this name yet. A template's specializations share its Python names."""
        is_first = python_path not in self.entries
        self.entries.setdefault(python_path, (page, description))
        return is_first

    def family(self, entity: Entity) -> list[Entity]:
        """The specializations whose members the page of this primary template describes, once for all."""
        forms = [each for each in self.children[entity] if each.primary and each.members]
        return forms if len(forms) > 1 and not entity.members else []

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
            box("note change", f"**Changed in CUTLASS {plain(each.since)}.** {plain(each.what)}")
            for each in self.spec.changes
            if ids.intersection(each.members)
        ]
        return blocks(*deviations, *changes)


def label(name: str) -> str:
    """`name` with only the characters that are safe in a file name or an anchor."""
    return re.sub(r"[^\w.]+", "-", name.replace("::", ".")).replace("-.", ".").strip("-")


def page_of(entity: Entity) -> str:
    return f"/reference/{label(entity.id)}"


def address_of(entity: Entity) -> str:
    """Its page's URL, from another page of the reference."""
    return f"{label(entity.id)}.html"


def title_of(entity: Entity) -> str:
    """Its id without the namespace."""
    return entity.id.removeprefix(f"{entity.namespace}::").replace(",", ", ")


def release(version: str) -> str:
    """A version as people say it: 2.10 for 2.10.0."""
    return version.removesuffix(".0") if version.count(".") > 1 else version


def module_of(namespace: str) -> str:
    return f"{PACKAGE}.{namespace.replace('::', '.')}".rstrip(".")


def cpp_namespace(namespace: str) -> str:
    return f"cutlass::{namespace}".removesuffix("::")

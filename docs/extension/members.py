"""The members' part of an entity's page."""

from __future__ import annotations

import enum
import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.harness import binding
from conformance.harness.spec import LISTED_TIERS, Entity, Member

from . import doxygen_xml
from .markup import blocks, box, directive, heading, link, raw
from .python_text import prose, signature_texts, summary, unique, value_text
from .site import Site, page_of

_SECTIONS = {
    "Constructors": ("constructor",),
    "Destructor": ("destructor",),
    "Methods": ("method", "static_method"),
    "Operators": ("operator",),
    "Overloads": ("function",),
    "Constants": ("constant",),
    "Enumerators": ("enumerator",),
    "Data members": ("attribute",),
    "Types": ("nested", "typedef"),
}


@dataclass
class Members:
    """Writes the member sections of one entity."""

    site: Site
    entity: Entity

    def sections(self) -> Iterator[str]:
        for title, kinds in _SECTIONS.items():
            groups = defaultdict(list)
            for member in self.entity.members:
                if member.kind in kinds:
                    groups[member.python_name].append(member)
            if groups:
                yield blocks(heading(title), *map(self._listed, groups.values()))
        if extras := self._extra_names():
            is_listed = self.entity.tier in LISTED_TIERS
            yield blocks(heading("Extensions" if is_listed else "Members"), *map(self._extra, extras))

    def _listed(self, overloads: Sequence[Member]) -> str:
        """One Python name: its signature or value, its meaning, its C++ declarations and its verdict."""
        first, ids = overloads[0], [member.id for member in overloads]
        declared = [each for each in self.entity.members if doxygen_xml.is_declared(each.declaration)]
        own = self.entity.kind != "function"
        numbers = [str(declared.index(member) + own) for member in overloads if member in declared]
        body = [
            raw(self.site.proof.badge(ids)),
            self._prose(first),
            box("cpp-source", directive("spec-declaration", " ".join(numbers)) if numbers else None),
            self.site.notes(ids),
        ]
        if not binding.is_implemented(first):
            return self._describe("attribute", first.python_name, [""], *body)

        value = binding.lookup(first)
        if first.declaration.parameters is None:
            return self._describe("attribute", first.python_name, [""], *body, **self._value(first, value))
        function = binding.holder(first) if first.kind == "constructor" else value
        forms = signature_texts(function)
        if first.kind == "function" and inspect.ismodule(binding.holder(first)):
            return self._describe("function", first.python_name, forms, *body)
        static = {"staticmethod": ""} if first.kind == "static_method" else {}
        return self._describe("method", first.python_name, forms, *body, **static)

    def _prose(self, member: Member) -> str | None:
        if not binding.is_implemented(member):
            return "Not implemented."
        written = binding.member_docstring(member)
        if nested := self.site.spec.entities.get(member.id):
            return f"{summary(written)} See {link(nested.name, page_of(nested))}."
        is_shown_above = written == inspect.getdoc(self.entity.resolve())
        return None if is_shown_above else prose(written)

    def _value(self, member: Member, value: Any) -> dict[str, str]:
        if member.kind == "enumerator":
            return {"value": str(value.value)}
        if member.kind == "nested":
            return {}
        return {"value": value_text(value)}

    def _extra_names(self) -> list[str]:
        """Public members that the spec names without declaring, in the order of their definitions."""
        entity = self.entity
        if entity.kind in ("function", "typedef") or not binding.is_implemented(entity):
            return []
        if entity.tier in LISTED_TIERS:
            return list(entity.extensions)
        sample = entity.sample()
        owners = reversed(binding.classes_of(sample))
        names = unique(name for owner in owners for name in binding.defined_names(owner))
        shown = binding.public_names(sample) | {
            "__init__",
            "__call__",
            "__add__",
            "__sub__",
            "__getitem__",
            "__setitem__",
        }
        return [name for name in names if name in shown and binding.docstring(sample, name)]

    def _extra(self, name: str) -> str:
        sample, ids = self.entity.sample(), [f"{self.entity.id}::{name}"]
        body = [
            raw(self.site.proof.badge(ids)) if self.site.proof.checks(ids) else None,
            prose(binding.docstring(sample, name)),
            self.site.notes(ids),
        ]
        defined = next(
            (vars(owner)[name] for owner in binding.classes_of(sample) if name in vars(owner)), None
        )
        function = getattr(defined, "__func__", defined)
        if inspect.isfunction(function):
            return self._describe("method", name, signature_texts(function), *body)
        value = getattr(sample, name, None)
        if isinstance(value, enum.Enum) and value.name == name:
            return self._describe("attribute", name, [""], *body, value=str(value.value))
        is_per_object = value is None or inspect.isdatadescriptor(value)
        options = {} if is_per_object else {"value": value_text(value)}
        return self._describe("attribute", name, [""], *body, **options)

    def _describe(self, kind: str, name: str, forms: Sequence[str], *body: str | None, **options: str) -> str:
        """A Python domain entry. Only the first page to describe a name puts it in the index."""
        path = self.entity.python_path
        if not self.site.is_first_to_describe(path if self.entity.kind == "function" else f"{path}.{name}"):
            options["no_index"] = ""
        return directive(f"py:{kind}", "\n".join(name + form for form in forms), *body, **options)

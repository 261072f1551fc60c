"""The members' part of an entity's page."""

from __future__ import annotations

import enum
import functools
import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from conformance.harness import binding
from conformance.harness.spec import LISTED_TIERS, PACKAGE, Entity, Member

from . import doxygen_xml
from .markup import Html, blocks, box, directive, heading, inline, link, raw, tag
from .python_text import prose, signature_texts, summary, unique
from .site import Site, address_of, page_of, release
from .values import value_html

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

    @functools.cached_property
    def _described(self) -> list[list[Member]]:
        """The overloads of each name that this page describes. The others get a row with a link."""
        groups = (overloads for groups in self._groups().values() for overloads in groups)
        return [overloads for overloads in groups if not self._is_described_elsewhere(overloads)]

    @functools.cached_property
    def declared(self) -> list[Member]:
        """Those whose C++ goes through Breathe, in the spec's order."""
        shown = (overloads for overloads in self._described if not self._varies(overloads[0]))
        chosen = {each for overloads in shown for each in overloads if each.entity is overloads[0].entity}
        owners = self.site.family(self.entity) or [self.entity]
        return [each for owner in owners for each in owner.members if each in chosen]

    def _varies(self, member: Member) -> bool:
        """Whether it is a family's typedef or constant, whose value is on each specialization's page."""
        return member.entity is not self.entity and member.declaration.parameters is None

    def sections(self) -> Iterator[str]:
        repeated = []
        for title, groups in self._groups().items():
            repeated += [overloads for overloads in groups if overloads not in self._described]
            if entries := [self._entry(overloads) for overloads in groups if overloads in self._described]:
                yield blocks(heading(title), *entries)
        if repeated:
            yield blocks(
                heading("Shared members"),
                "These mean the same in every specialization. Each name leads to its description.",
                raw(tag("div", *map(self._row, repeated), class_="rows")),
            )
        if extras := self._extra_names():
            is_listed = self.entity.tier in LISTED_TIERS
            yield blocks(heading("Extensions" if is_listed else "Members"), *map(self._extra, extras))
        if self.entity.unported:
            yield blocks(heading("Not in Python"), raw(tag("div", *self._unported(), class_="rows")))

    def _groups(self) -> dict[str, list[list[Member]]]:
        """The members with each Python name, by section. A family's are those of all its specializations."""
        groups = defaultdict(list)
        for entity in self.site.family(self.entity) or [self.entity]:
            for member in entity.members:
                groups[member.python_name].append(member)
        return {
            title: [group for group in groups.values() if group[0].kind in kinds]
            for title, kinds in _SECTIONS.items()
        }

    def _path(self, name: str) -> str:
        path = self.entity.python_path
        return path if self.entity.kind == "function" else f"{path}.{name}"

    def _anchor(self, name: str) -> str:
        return f"{PACKAGE}.{self._path(name)}"

    def _is_described_elsewhere(self, overloads: Sequence[Member]) -> bool:
        """Whether another page says all that this one would say of a name, apart from its value."""
        first = overloads[0]
        _, description = self.site.entries.get(self._path(first.python_name), (None, None))
        if description is None or first.kind in ("function", "nested"):
            return False
        return description == self._description(first) and not self.site.notes(each.id for each in overloads)

    def _description(self, member: Member) -> tuple[str | None, list[str]]:
        """A member's prose, and its Python signatures."""
        if member.declaration.parameters is None or not binding.is_implemented(member):
            return self._prose(member), [""]
        function = binding.holder(member) if member.kind == "constructor" else binding.lookup(member)
        return self._prose(member), signature_texts(function)

    def _cpp(self, overloads: Sequence[Member]) -> Html:
        """Declarations as text. That of a nested class links to its page."""
        lines = []
        for each in overloads:
            nested = self.site.spec.entities.get(each.id) if each.kind == "nested" else None
            text = tag("a", each.text, href=address_of(nested)) if nested else each.text
            lines.append(tag("div", text, class_="cpp-code"))
        return tag("div", *lines, class_="cpp-source")

    def _placed(self, overloads: Sequence[Member]) -> str | None:
        """Breathe's rendering of these members. Number 0 is the class itself."""
        rendered = [each for each in self.declared if doxygen_xml.is_declared(each.declaration)]
        first = self.entity.kind != "function"
        numbers = [str(rendered.index(each) + first) for each in overloads if each in rendered]
        return box("cpp-source", directive("spec-declaration", " ".join(numbers))) if numbers else None

    def _entry(self, overloads: Sequence[Member]) -> str:
        """One Python name: its signature or value, its meaning, its C++ declarations and its verdict."""
        first, ids = overloads[0], [member.id for member in overloads]
        name, (text, forms) = first.python_name, (description := self._description(first))
        body = [raw(self.site.proof.badge(ids)), text, _since(overloads), self._placed(overloads)]
        body.append(self.site.notes(ids))

        kind, options = "method", {"staticmethod": ""} if first.kind == "static_method" else {}
        if not binding.is_implemented(first):
            kind, options = "attribute", {}
        elif first.declaration.parameters is None:
            value = None if self._varies(first) else self._value(first)
            kind, options = "attribute", {"shown": value} if value else {}
        elif first.kind == "function" and inspect.ismodule(binding.holder(first)):
            kind = "function"

        is_indexed = self.site.is_first_to_describe(self._path(name), self.entity, description)
        return _describe(kind, name, forms, is_indexed, *body, **options)

    def _row(self, overloads: Sequence[Member]) -> Html:
        """What one specialization adds to a description elsewhere: its value, its C++ and its verdict."""
        first, name = overloads[0], overloads[0].python_name
        page, _ = self.site.entries[self._path(name)]
        is_data = first.declaration.parameters is None and binding.is_implemented(first)
        target = tag("a", name, href=f"{address_of(page)}#{self._anchor(name)}")
        value = self._value(first) if is_data else None
        head = tag("div", target, *((" = ", value) if value else ()), class_="python-code")
        return tag("div", head, self.site.proof.badge([each.id for each in overloads]), self._cpp(overloads))

    def _unported(self) -> Iterator[Html]:
        reasons = defaultdict(list)
        for member in self.entity.unported:
            reasons[member.reason].append(member)
        for reason, members in reasons.items():
            is_said_above = reason == self.entity.reason
            yield tag("div", self._cpp(members), "" if is_said_above else tag("p", *inline(reason or "")))

    def _prose(self, member: Member) -> str | None:
        if not binding.is_implemented(member):
            return "Not implemented."
        written = binding.member_docstring(member)
        if member.kind == "nested" and (nested := self.site.spec.entities.get(member.id)):
            return f"{summary(written)} See {link(nested.name, page_of(nested))}."
        is_shown_above = written == inspect.getdoc(member.entity.resolve())
        return None if is_shown_above else prose(written)

    def _extra_names(self) -> list[str]:
        """Public members that the spec names without declaring, in the order of their definitions."""
        entity = self.entity
        if entity.kind in ("function", "typedef") or entity.reason or not binding.is_implemented(entity):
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
            return self._describe(
                "attribute", name, [""], *body, shown=value_html(value.value, self.site.spec)
            )
        is_per_object = value is None or inspect.isdatadescriptor(value)
        options = {} if is_per_object else {"shown": value_html(value, self.site.spec)}
        return self._describe("attribute", name, [""], *body, **options)

    def _describe(self, kind: str, name: str, forms: Sequence[str], *body: str | None, **options: str) -> str:
        is_indexed = self.site.is_first_to_describe(self._path(name), self.entity)
        return _describe(kind, name, forms, is_indexed, *body, **options)

    def _value(self, member: Member) -> Html | None:
        """A data member's, constant's or typedef's value in the example."""
        if member.kind == "nested":
            return None
        value = binding.lookup(member)
        return value_html(value.value if member.kind == "enumerator" else value, self.site.spec)


def _since(overloads: Sequence[Member]) -> str | None:
    """The release that brought a member, or some of its overloads, after its class."""
    if not (releases := unique(release(each.since) for each in overloads if each.since)):
        return None
    opening = "Since" if all(each.since for each in overloads) else "Some overloads since"
    return box("since", f"{opening} CUTLASS {' and '.join(releases)}.")


def _describe(
    kind: str, name: str, forms: Sequence[str], is_indexed: bool, *body: str | None, **options: str
) -> str:
    """A Python domain entry. Only the first page to describe a name puts it in the index."""
    options |= {} if is_indexed else {"no_index": ""}
    return directive(f"py:{kind}", "\n".join(name + form for form in forms), *body, **options)

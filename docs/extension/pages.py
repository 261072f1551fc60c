"""A page for each entity of the spec, and one for each namespace."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from conformance.harness import binding, ledger
from conformance.harness.spec import LISTED_TIERS, PACKAGE, Entity

from . import doxygen_xml
from .example import example, template_parameters
from .markup import blocks, box, code, directive, heading, link, raw, table, tag
from .members import Members
from .python_text import prose, signature_texts, split_arguments, summary
from .site import Site, cpp_namespace, label, page_of, title_of

_UPSTREAM = "https://github.com/NVIDIA/cutlass/blob"


def pages(site: Site) -> dict[str, str]:
    """The reStructuredText of every reference page, by its name."""
    namespaces = defaultdict(list)
    for entity in site.spec.entities.values():
        namespaces[entity.namespace].append(entity)
    # Functions go last: the free operator/ is a method of Coord, whose page should own it.
    entities = sorted(site.spec.entities.values(), key=lambda entity: entity.kind == "function")
    found = {page_of(entity): EntityPage(site, entity).text() for entity in entities}
    for namespace, members in namespaces.items():
        found[f"/reference/{label('namespace::' + cpp_namespace(namespace))}"] = _namespace_page(
            namespace, members
        )
    return found


def _module(namespace: str) -> str:
    return f"{PACKAGE}.{namespace.replace('::', '.')}".rstrip(".")


def _summary(entity: Entity) -> str:
    if entity.kind == "typedef":
        return f"Another name for {code(entity.value or '')}."
    return summary(inspect.getdoc(entity.resolve())) if binding.is_implemented(entity) else "Not implemented."


def _toctree(entities: list[Entity]) -> str | None:
    titles = (
        f"for {title_of(each).partition('<')[2][:-1]}" if each.primary else title_of(each)
        for each in entities
    )
    lines = [
        f"{title.rpartition('::')[2]} <{page_of(each)}>" for title, each in zip(titles, entities, strict=True)
    ]
    return directive("toctree", "", "\n".join(lines), hidden="") if lines else None


def _namespace_page(namespace: str, entities: list[Entity]) -> str:
    outer = sorted(
        (each for each in entities if not (each.parent or each.primary)), key=lambda e: e.id.lower()
    )
    sections = defaultdict(list)
    for entity in outer:
        version = "Extensions" if entity.tier == "extension" else f"From CUTLASS {entity.version}"
        sections[version].append((link(title_of(entity), page_of(entity)), _summary(entity)))
    return blocks(
        heading(cpp_namespace(namespace), "="),
        directive("py:module", _module(namespace)),
        f"In Python, {code(_module(namespace))}.",
        *(
            blocks(heading(title), table((), sections[title], "index"))
            for title in sorted(sections, reverse=True)
        ),
        _toctree(outer),
    )


@dataclass
class EntityPage:
    site: Site
    entity: Entity

    def text(self) -> str:
        entity = self.entity
        others = self.site.spec.entities.values()
        children = [each for each in others if entity in (each.parent, each.primary)]
        scope = entity.python_path.removeprefix(f"{entity.namespace.replace('::', '.')}.")
        is_class = entity.kind not in ("function", "typedef")
        return blocks(
            heading(title_of(entity), "="),
            directive("spec-scope", f"{_module(entity.namespace)} {scope if is_class else ''}"),
            self._breathe(),
            self._facts(),
            self._lead(),
            self.site.notes([entity.id]),
            self._relatives(),
            *(example(entity) if self._is_described else ()),
            *(self._declaration(scope) if entity.kind != "function" else ()),
            *self._specializations([each for each in children if each.primary]),
            *Members(self.site, entity).sections(),
            _toctree(children),
        )

    @property
    def _is_described(self) -> bool:
        return self.entity.kind != "typedef" and binding.is_implemented(self.entity)

    def _breathe(self) -> str | None:
        """Declare the entity in its C++ scope, and keep the declarations for the sections to place."""
        entity, kind = self.entity, doxygen_xml.compound_kind(self.entity)
        if entity.tier not in LISTED_TIERS:
            return None
        scope = cpp_namespace("::".join(entity.id.partition("<")[0].split("::")[:-1]))
        if parent := entity.parent:
            template = (
                ""
                if parent.template is None
                else f"template <{', '.join(doxygen_xml.template_text(parent))}>"
            )
            scope = f"{template} {cpp_namespace(parent.namespace)}::{doxygen_xml.cpp_name(parent)}"
        options = {"project": label(entity.id)}
        options |= {} if kind == "union" else {"members": "", "undoc_members": ""}
        options |= {"content_only": ""} if kind == "group" else {}
        return blocks(
            directive("cpp:namespace", scope),
            directive(
                "spec-declarations", "", directive(f"doxygen{kind}", doxygen_xml.cpp_name(entity), **options)
            ),
        )

    def _facts(self) -> str:
        entity = self.entity
        facts = [tag("span", entity.kind), tag("code", cpp_namespace(entity.namespace))]
        if entity.tier == "extension":
            facts.append(tag("span", "an extension of CUTLASS 2.0"))
        else:
            address = f"{_UPSTREAM}/v{entity.version}/{entity.header}"
            facts += [tag("span", f"CUTLASS {entity.version}"), tag("a", entity.header, href=address)]
        if ids := [member.id for member in entity.members]:
            for backend in ledger.BACKENDS:
                checked = sum(self.site.proof.verdict([each], backend) == ledger.CHECKED for each in ids)
                style = "checked" if checked == len(ids) or backend == "gpu" else "not-run"
                text = f"{checked} of {len(ids)} checked on the {backend.upper()}"
                facts += [tag("span", text, class_=f"verdict {style}")] if checked or backend == "cpu" else []
        return raw(tag("p", *facts, class_="facts"))

    def _relatives(self) -> str:
        entity, sentences = self.entity, []
        for relation, other in (("A member of", entity.parent), ("A specialization of", entity.primary)):
            sentences += [f"{relation} {link(title_of(other), page_of(other))}."] if other else []
        for base in (self.site.spec.entity(base.partition("<")[0]) for base in entity.bases):
            sentences.append(f"It has the members of {link(base.name, page_of(base))} too.")
        twin = f"{PACKAGE}::{(entity.primary or entity).id}"
        if twin in self.site.cuda_structs:
            sentences.append(f"Its CUDA twin is :cpp:any:`{twin}`.")
        return " ".join(sentences)

    def _lead(self) -> str | None:
        if not self._is_described:
            return _summary(self.entity)
        written = inspect.getdoc(self.entity.resolve())
        return box("lead", prose(split_arguments(written)[0] if self.entity.sample_code else written))

    def _python_forms(self, name: str) -> list[str]:
        """A template's signature. That of a plain class is its constructor's, among the members."""
        entity = self.entity
        if not self._is_described or (entity.template is None and not entity.sample_code):
            return [name]
        signatures = signature_texts(binding.template_of(entity))
        if hasattr(entity.resolve(), "of"):
            return [name, *(f"{name}.of{text}" for text in signatures)]
        return [name + text for text in signatures]

    def _declaration(self, name: str) -> Iterator[str | None]:
        entity, module = self.entity, _module(self.entity.namespace)
        options = {} if self.site.is_first_to_describe(entity.python_path) else {"no_index": ""}
        python = directive("py:class", "\n".join(self._python_forms(name)), no_contents_entry="", **options)
        cpp = directive("spec-declaration", "0") if entity.tier in LISTED_TIERS else None
        yield heading("Declaration")
        yield directive("spec-scope", module)
        yield box("declaration", box("python-side", python), box("cpp-side", cpp))
        yield directive("spec-scope", f"{module} {name}")
        if shared := doxygen_xml.shared_default(entity):
            yield f"``Default`` stands for {code(shared)}. In Python, ``None`` asks for that default."
        if self._is_described and entity.sample_code:
            yield from template_parameters(entity)

    def _specializations(self, entities: list[Entity]) -> Iterator[str]:
        if entities:
            yield heading("Specializations")
            yield "Python has one name for them all, and the arguments choose among them."
            yield "\n".join(f"- {link(title_of(each), page_of(each))}" for each in entities)

"""A page for each entity of the spec, and one for each namespace."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from conformance.harness import binding, ledger
from conformance.harness.spec import LISTED_TIERS, PACKAGE, Entity, Member

from . import doxygen_xml
from .example import example, template_parameters
from .markup import blocks, box, breadcrumb, code, directive, heading, link, plain, raw, table, tag
from .members import Members
from .python_text import prose, signature_texts, split_arguments, summary
from .site import Site, address_of, cpp_namespace, label, module_of, page_of, release, title_of

_UPSTREAM = "https://github.com/NVIDIA/cutlass/blob"


def pages(site: Site) -> dict[str, str]:
    """The reStructuredText of every reference page, by its name."""
    # The first page to describe a name owns it. So a primary template goes before its specializations,
    # and functions go last: the free operator/ is a method of Coord.
    entities = sorted(site.spec.entities.values(), key=lambda e: (e.kind == "function", "<" in e.id))
    found = {page_of(entity): EntityPage(site, entity).text() for entity in entities}
    namespaces: dict[str, list[Entity]] = defaultdict(list)
    for entity in site.children[None]:
        namespaces[entity.namespace].append(entity)
        for outer in _enclosing(entity.namespace):
            namespaces.setdefault(outer, [])
    return found | {_namespace_path(name): _namespace_page(name, namespaces) for name in namespaces}


def _is_alias(entity: Entity) -> bool:
    """Whether it is just another name. A typedef that is a template has arguments of its own to describe."""
    return entity.kind == "typedef" and entity.template is None


def _summary(entity: Entity) -> str:
    if entity.reason:
        return f"**Not in Python.** {plain(entity.reason)}"
    if _is_alias(entity):
        return f"Another name for {code(entity.value or '')}."
    return summary(inspect.getdoc(entity.resolve())) if binding.is_implemented(entity) else "Not implemented."


def _short_title(entity: Entity) -> str:
    """Its title, where the sidebar has its class or its primary template just above."""
    title = title_of(entity)
    if entity.primary:
        return f"for {title.partition('<')[2][:-1]}"
    return title.rpartition("::")[2] if entity.parent else title


def _toctree(entities: list[Entity]) -> str | None:
    lines = [f"{_short_title(each)} <{page_of(each)}>" for each in entities]
    return directive("toctree", "", "\n".join(lines), hidden="") if lines else None


def _namespace_path(namespace: str) -> str:
    return f"/reference/{label('namespace::' + cpp_namespace(namespace))}"


def _enclosing(namespace: str) -> list[str]:
    """The namespaces from the outermost, which is "", to this one."""
    names = namespace.split("::") if namespace else []
    return ["::".join(names[:depth]) for depth in range(len(names) + 1)]


def _steps(namespaces: list[str]) -> list[tuple[str, str]]:
    return [
        (cpp_namespace(name).rpartition("::")[2], f"{_namespace_path(name).rpartition('/')[2]}.html")
        for name in namespaces
    ]


def _owners(entity: Entity) -> list[Entity]:
    """The classes and primary templates that it belongs to, the outermost first."""
    owner = entity.parent or entity.primary
    return [*_owners(owner), owner] if owner else []


def _python_path(entity: Entity) -> str:
    """What a program calls it. A nested class is a member of an instantiation, not of the template."""
    if entity.parent is None:
        return f"{PACKAGE}.{entity.python_path}"
    parent = entity.parent
    call = "" if parent.template is None else ".of(…)" if hasattr(parent.resolve(), "of") else "(…)"
    return f"{_python_path(parent)}{call}.{entity.name}"


def _section(entity: Entity) -> tuple[int, str]:
    """The rank and the title of the part of its namespace's page that lists it."""
    if entity.reason:
        return 4, "Not in Python"
    if entity.tier == "extension":
        return 3, "Extensions"
    if entity.since:
        return 1, "From later releases of CUTLASS 2"
    return (2, "From CUTLASS 1.x") if entity.version.startswith("1.") else (0, "From CUTLASS 2.0")


def _namespace_page(namespace: str, namespaces: dict[str, list[Entity]]) -> str:
    inner = [name for name in sorted(namespaces) if name and name.rpartition("::")[0] == namespace]
    links = ", ".join(link(name, _namespace_path(name)) for name in inner)
    outer = sorted(namespaces[namespace], key=lambda each: each.id.lower())
    sections = defaultdict(list)
    for entity in sorted(outer, key=_section):
        sections[_section(entity)[1]].append((link(title_of(entity), page_of(entity)), _summary(entity)))
    return blocks(
        breadcrumb(_steps(_enclosing(namespace)[:-1])) if namespace else None,
        heading(cpp_namespace(namespace), "="),
        directive("py:module", module_of(namespace)),
        f"In Python, {code(module_of(namespace))}." + f" It holds the namespaces {links}." * bool(inner),
        *(blocks(heading(title), table((), rows, "index")) for title, rows in sections.items()),
        _toctree(outer),
    )


@dataclass
class EntityPage:
    site: Site
    entity: Entity

    def text(self) -> str:
        entity = self.entity
        children = self.site.children[entity]
        scope = entity.python_path.removeprefix(f"{entity.namespace.replace('::', '.')}.")
        is_class = entity.kind not in ("function", "typedef")
        members = Members(self.site, entity)
        breathe = self._breathe(members.declared)
        owners = [(title_of(each).rpartition("::")[2], address_of(each)) for each in _owners(entity)]
        return blocks(
            breadcrumb(_steps(_enclosing(entity.namespace)) + owners),
            heading(title_of(entity), "="),
            directive("spec-scope", f"{module_of(entity.namespace)} {scope if is_class else ''}"),
            breathe,
            self._facts(),
            self._lead(),
            self.site.notes({entity.id} - {each.id for each in entity.members}),
            self._relatives(),
            *(self._example() if self._is_described else ()),
            *(self._declaration(scope, has_cpp=bool(breathe)) if entity.kind != "function" else ()),
            *self._specializations([each for each in children if each.primary]),
            *members.sections(),
            _toctree(children),
        )

    @property
    def _is_described(self) -> bool:
        return not _is_alias(self.entity) and not self.entity.reason and binding.is_implemented(self.entity)

    @property
    def _is_in_a_family(self) -> bool:
        return self.entity.primary is not None and bool(self.site.family(self.entity.primary))

    def _example(self) -> Iterator[str]:
        """Its own; or for a primary template that has none, that of its first specialization."""
        entity = self.entity
        forms = (each for each in self.site.children[entity] if each.primary and each.sample_code)
        return example(entity if entity.sample_code else next(forms, entity), entity)

    def _breathe(self, members: list[Member]) -> str | None:
        """Declare the entity in its C++ scope, and keep the declarations for the sections to place."""
        entity, kind = self.entity, doxygen_xml.compound_kind(self.entity)
        if entity.tier not in LISTED_TIERS and not members:
            return None
        doxygen_xml.write(entity, members, self.site.xml / label(entity.id))
        scope = cpp_namespace("::".join(entity.id.partition("<")[0].split("::")[:-1]))
        if parent := entity.parent:
            parameters = ", ".join(doxygen_xml.template_text(parent))
            template = "" if parent.template is None else f"template <{parameters}>"
            scope = f"{template} {cpp_namespace(parent.namespace)}::{doxygen_xml.cpp_name(parent)}"
        options = {"project": label(entity.id)}
        options |= {} if kind == "union" else {"members": "", "undoc_members": ""}
        options |= {"content_only": ""} if kind == "group" else {}
        breathe = directive(f"doxygen{kind}", doxygen_xml.cpp_name(entity), **options)
        return blocks(directive("cpp:namespace", scope), directive("spec-declarations", "", breathe))

    def _facts(self) -> str:
        entity = self.entity
        facts = [] if entity.reason else [tag("code", _python_path(entity), class_="python-path")]
        facts.append(tag("span", entity.kind))
        if entity.tier == "extension":
            facts.append(tag("span", "an extension of CUTLASS 2.0"))
        else:
            address = f"{_UPSTREAM}/v{entity.version}/{entity.header}"
            origin = f"CUTLASS {release(entity.version)}"
            if entity.since not in (None, entity.version):
                origin = f"since CUTLASS {release(entity.since)}, as in {release(entity.version)}"
            facts += [tag("span", origin), tag("a", entity.header, href=address)]
        if ids := [member.id for member in entity.members]:
            for backend in ledger.BACKENDS:
                checked = sum(self.site.proof.verdict([each], backend) == ledger.CHECKED for each in ids)
                style = "checked" if checked == len(ids) or backend == "gpu" else "not-run"
                text = f"{checked} of {len(ids)} checked on the {backend.upper()}"
                facts += [tag("span", text, class_=f"verdict {style}")] if checked or backend == "cpu" else []
        if entity.unported and not entity.reason:
            facts.append(tag("span", f"{len(entity.unported)} unported", class_="verdict unported"))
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
        entity, written = self.entity, inspect.getdoc(self.entity.resolve())
        if self._is_in_a_family:
            return box("lead", summary(written))  # The rest is on the primary template's page.
        return box("lead", prose(split_arguments(written)[0] if entity.sample_code else written))

    def _python_forms(self, name: str) -> list[str]:
        """A template's signature. That of a plain class is its constructor's, among the members."""
        entity = self.entity
        if not self._is_described or (entity.template is None and not entity.sample_code):
            return [name]
        signatures = signature_texts(binding.template_of(entity))
        if hasattr(entity.resolve(), "of"):
            return [name, *(f"{name}.of{text}" for text in signatures)]
        return [name + text for text in signatures]

    def _declaration(self, name: str, *, has_cpp: bool) -> Iterator[str | None]:
        entity, module = self.entity, module_of(self.entity.namespace)
        options = {} if self.site.is_first_to_describe(entity.python_path, entity) else {"no_index": ""}
        python = directive("py:class", "\n".join(self._python_forms(name)), no_contents_entry="", **options)
        source = directive("spec-declaration", "0") if has_cpp else None
        yield heading("Declaration")
        yield directive("spec-scope", module)
        yield box(
            "declaration", box("python-side", None if entity.reason else python), box("cpp-side", source)
        )
        yield directive("spec-scope", f"{module} {name}")
        if shared := doxygen_xml.shared_default(entity):
            yield f"``Default`` stands for {code(shared)}. In Python, ``None`` asks for that default."
        if self._is_described and entity.sample_code and not self._is_in_a_family:
            yield from template_parameters(entity, self.site.spec)

    def _specializations(self, entities: list[Entity]) -> Iterator[str]:
        if entities:
            yield heading("Specializations")
            yield (
                "Python has one name for them all, and the arguments choose among them. "
                "Each one's page has an example, with the values of its constants and types."
            )
            rows = (
                tag(
                    "div",
                    tag("a", title_of(each), href=address_of(each)),
                    tag("div", f"<{each.arguments}>", class_="cpp-code"),
                )
                for each in entities
            )
            yield raw(tag("div", *rows, class_="rows"))

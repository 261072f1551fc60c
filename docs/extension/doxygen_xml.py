"""Writes one entity of the spec as the XML that Doxygen would make of it, for Breathe to render."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from conformance.harness.declarations import Declaration, Parameter
from conformance.harness.spec import Entity, Member

_ROOT = {"version": "1.9.4", "xml:lang": "en-US"}


def compound_kind(entity: Entity) -> str:
    """Doxygen's kind for the entity. What is not a class stands alone in a group."""
    kind = (entity.primary or entity).kind
    return kind if kind in ("struct", "class", "union") else "group"


def cpp_name(entity: Entity) -> str:
    """Its name within its scope, with the arguments of a specialization."""
    return entity.name if entity.arguments is None else f"{entity.name}<{entity.arguments}>"


def shared_default(entity: Entity) -> str | None:
    """A long instantiation that several template defaults repeat, which the page shortens to ``Default``."""
    defaults = " ".join(parameter.default or "" for parameter in entity.template or ())
    repeated = Counter(re.findall(r"\w+<[^<>]{40,}>", defaults)).most_common(1)
    return repeated[0][0] if repeated and repeated[0][1] > 2 else None


def template_text(entity: Entity) -> list[str]:
    """Each template parameter as C++."""
    texts = [_text(parameter) for parameter in entity.template or ()]
    shared = shared_default(entity)
    return [text.replace(shared, "Default") for text in texts] if shared else texts


def write(entity: Entity, members: Iterable[Member], folder: Path) -> None:
    """Make `folder` a Doxygen project that holds only this entity, with these of its members."""
    kind, name = compound_kind(entity), cpp_name(entity)
    identifier = "spec_" + re.sub(r"\W", "_", entity.id)
    compound = Element("compounddef", id=identifier, kind=kind, language="C++", prot="public")
    _add(compound, compoundname=name)
    for base in entity.bases:
        SubElement(compound, "basecompoundref", prot="public", virt="non-virtual").text = base
    if entity.template is not None:
        _add_template(compound, template_text(entity))

    section = SubElement(compound, "sectiondef", kind="user-defined")
    declarations = [member.declaration for member in members]
    if entity.kind == "enum":
        declarations.insert(0, Declaration("nested", name, "enum"))
    elif entity.kind == "typedef":
        declarations.insert(0, Declaration("typedef", name, value=entity.value, template=entity.template))
    for number, declaration in enumerate(declarations):
        if declaration.kind == "enumerator":
            value = SubElement(section[-1], "enumvalue", id=f"{identifier}_{number}", prot="public")
            _add(value, name=declaration.name, initializer=f"= {declaration.value}")
        elif is_declared(declaration):
            _add_member(section, declaration, f"{identifier}_{number}")

    write_project(folder, [compound])


def write_project(folder: Path, compounds: Iterable[Element]) -> None:
    """Write a file for each ``<compounddef>``, and their index."""
    files = {"index": Element("doxygenindex", _ROOT)}
    for compound in compounds:
        entry = SubElement(
            files["index"], "compound", refid=compound.attrib["id"], kind=compound.attrib["kind"]
        )
        _add(entry, name=compound.findtext("compoundname"))
        files.setdefault(compound.attrib["id"], Element("doxygen", _ROOT)).append(compound)
    folder.mkdir(parents=True, exist_ok=True)
    for stem, root in files.items():
        ElementTree(root).write(folder / f"{stem}.xml", encoding="utf-8")


def is_declared(declaration: Declaration) -> bool:
    """Whether it is declared on its owner's page. A nested class is declared on its own."""
    return declaration.kind != "nested" or declaration.type == "enum"


def _add_member(section: Element, declaration: Declaration, identifier: str) -> None:
    kind = {"typedef": "typedef", "nested": "enum"}.get(declaration.kind, "variable")
    kind = kind if declaration.parameters is None else "function"
    is_static = declaration.kind in ("constant", "static_method")
    member = SubElement(section, "memberdef", kind=kind, id=identifier, prot="public")
    member.set("static", "yes" if is_static else "no")
    member.set("virt", "virtual" if declaration.is_virtual else "non-virtual")
    if declaration.template is not None:
        _add_template(member, map(_text, declaration.template))
    if kind == "typedef":
        _add(member, type=declaration.value or "", definition=f"using {declaration.name}")
    elif kind == "function":
        ending = " const" * declaration.is_const + " = 0" * (declaration.value == "0")
        parameters = ", ".join(map(_text, declaration.parameters or ()))
        _add(member, type=declaration.type, argsstring=f"({parameters}){ending}")
    elif kind == "variable":
        element, bracket, size = declaration.type.partition("[")
        initializer = declaration.value and f"= {declaration.value}"
        _add(member, type=element, argsstring=bracket + size, initializer=initializer)
    _add(member, name=declaration.name)
    SubElement(member, "location", file="spec.h")


def _add_template(parent: Element, parameters: Iterable[str]) -> None:
    template = SubElement(parent, "templateparamlist")
    for parameter in parameters:
        _add(SubElement(template, "param"), type=parameter)


def _add(parent: Element, **children: str | None) -> None:
    for tag, text in children.items():
        if text is not None:
            SubElement(parent, tag).text = text


def _text(parameter: Parameter) -> str:
    kind, name = parameter.type, parameter.name or ""
    named = kind.replace("(&)", f"(&{name})") if "(&)" in kind else f"{kind} {name}"
    return named + (f" = {parameter.default}" if parameter.default else "")

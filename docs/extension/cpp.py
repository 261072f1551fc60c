"""The spec's C++ declarations as HTML, and their names in the search index.

Sphinx's C++ domain would parse each of some 7,000 declarations again, which takes minutes.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

from sphinx.domains import Domain, ObjType

from conformance.harness.declarations import Parameter
from conformance.harness.spec import Entity, Member, Spec

from .markup import Html, tag
from .site import address_of

_KEYWORDS = re.compile(
    "bool|char|class|const|double|enum|false|float|int|long|nullptr|sizeof|static|struct|template|true|"
    "typename|union|unsigned|using|virtual|void"
)
_LONGEST_LINE = 60


class CutlassDomain(Domain):
    """Lets a search for a C++ name find its page."""

    name, label = "cutlass", "C++"
    object_types: ClassVar[dict[str, ObjType]] = {"name": ObjType("name")}
    initial_data: ClassVar[dict[str, Any]] = {"places": {}}

    def get_objects(self) -> Iterator[tuple[str, str, str, str, str, int]]:
        for name, (page, anchor) in self.data["places"].items():
            yield name, name, "name", page.lstrip("/"), anchor, 1

    def resolve_any_xref(self, *_: Any, **__: Any) -> list[Any]:
        return []


def shared_default(entity: Entity) -> str | None:
    """A long instantiation that several template defaults repeat, which the page shortens to ``Default``."""
    defaults = " ".join(parameter.default or "" for parameter in entity.template or ())
    repeated = Counter(re.findall(r"\w+<[^<>]{40,}>", defaults)).most_common(1)
    return repeated[0][0] if repeated and repeated[0][1] > 2 else None


def entity_declaration(entity: Entity, spec: Spec) -> Html:
    """The head of a class, with a line for each parameter of a long template."""
    if entity.kind == "typedef":
        return _code(f"using {entity.name} = {entity.value}", entity.name, entity, spec)
    text = f"{(entity.primary or entity).kind} {entity.name}"
    text += f"<{entity.arguments}>" if entity.arguments else ""
    text += f" : public {', '.join(entity.bases)}" if entity.bases else ""
    if entity.template is not None:
        parameters = ", ".join(texts := [*map(_parameter, entity.template)])
        if len(parameters) > _LONGEST_LINE:
            parameters = ",".join(f"\n    {each}" for each in texts) + "\n"
        if shared := shared_default(entity):
            parameters = parameters.replace(shared, "Default")
        text = f"template <{parameters}>\n{text}"
    return _code(text, entity.name, entity, spec)


def member_declaration(member: Member, spec: Spec) -> Html:
    head, equals, value = member.text.partition(" = ")
    product = re.sub(r"(?<=\w) \*(?=\w)", " * ", value) if member.declaration.parameters is None else value
    return _code(head + equals + product, member.name, member.entity, spec)


def _parameter(parameter: Parameter) -> str:
    return f"{parameter.type} {parameter.name or ''}".strip() + f" = {parameter.default}" * bool(
        parameter.default
    )


def _code(text: str, name: str, scope: Entity, spec: Spec) -> Html:
    """`text`, which declares `name`, with its keywords marked and a link on each entity that it mentions."""
    parts: list[str] = []
    for number, part in enumerate(re.split(r"([A-Za-z_]\w*(?:::\w+)*)", text)):
        if number % 2 == 0:
            parts.append(part)
        elif part == name:
            parts.append(tag("b", part))
            name = ""
        elif _KEYWORDS.fullmatch(part):
            parts.append(tag("i", part))
        elif entity := _meaning(part, scope, spec):
            parts.append(tag("a", part, href=address_of(entity)))
        else:
            parts.append(part)
    return tag("div", *parts, class_="cpp-code")


def _meaning(name: str, scope: Entity, spec: Spec) -> Entity | None:
    """The entity that C++ would find under `name` from inside `scope`."""
    name = name.removeprefix("cutlass::")
    for owner in filter(None, (scope, scope.parent)):
        if nested := spec.entities.get(f"{owner.id}::{name}"):
            return nested
        if any(each.name == name for each in (*owner.declared, *(owner.template or ()))):
            return None
    namespaces = scope.namespace.split("::")
    names = ("::".join([*namespaces[:depth], name]) for depth in range(len(namespaces), -1, -1))
    found = next((spec.entities[each] for each in names if each in spec.entities), None)
    return found if found and found.kind != "function" else None

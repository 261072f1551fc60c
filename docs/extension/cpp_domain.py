"""Sphinx's C++ domain, with its links and its search entries put right for CUTLASS's habits."""

from __future__ import annotations

import re
from collections.abc import Iterator

from docutils import nodes
from sphinx import addnodes
from sphinx.builders import Builder
from sphinx.domains.cpp import CPPDomain
from sphinx.environment import BuildEnvironment

_UNSEARCHED = -1
_TEMPLATE_ID = "_CPPv4I"


class Domain(CPPDomain):
    def resolve_xref(
        self,
        env: BuildEnvironment,
        fromdocname: str,
        builder: Builder,
        typ: str,
        target: str,
        node: addnodes.pending_xref,
        contnode: nodes.Element,
    ) -> nodes.reference | None:
        """Look further out while a member hides the class that a declaration names.

        Sphinx takes the nearest name. In ``using TensorRef = TensorRef<Element, Layout>`` that is the
        typedef itself, and a class's own name finds its constructor.
        """
        if typ != "identifier":
            return super().resolve_xref(env, fromdocname, builder, typ, target, node, contnode)
        # Sphinx finds no template that has specializations by its arguments, so they are left out.
        name, is_template = target.partition("<")[0], target.endswith(">")
        name = name if is_template and "::" not in _without_arguments(target).removeprefix(name) else target
        while True:
            link = super().resolve_xref(env, fromdocname, builder, typ, name, node, contnode)
            # Within a specialization, Sphinx finds nothing by its template's name.
            if _is_meant(link, node, is_template=is_template) if link else not is_template:
                return link
            scope = node["cpp:parent_key"]
            if not scope.data:
                return None
            node["cpp:parent_key"] = type(scope)(scope.data[:-1])

    def get_objects(self) -> Iterator[tuple[str, str, str, str, str, int]]:
        """Search shows no parameters, and no template arguments: a hit's page names the specialization."""
        for name, shown, kind, page, anchor, priority in super().get_objects():
            is_parameter = kind in ("functionParam", "templateParam")
            yield (
                name,
                _without_arguments(shown),
                kind,
                page,
                anchor,
                _UNSEARCHED if is_parameter else priority,
            )


def _is_meant(link: nodes.reference, mention: nodes.Element, *, is_template: bool) -> bool:
    """Whether `link` can be what a name in a declaration stands for."""
    anchor = link.get("refid") or link["refuri"].partition("#")[2]
    signature = mention
    while signature is not None and not isinstance(signature, addnodes.desc_signature):
        signature = signature.parent
    is_itself = signature is not None and anchor in signature["ids"]
    is_constructor = re.search(r"\b(\w+)::\1$", _without_arguments(link["reftitle"]))
    return not is_itself and not is_constructor and (anchor.startswith(_TEMPLATE_ID) or not is_template)


def _without_arguments(name: str) -> str:
    count = 1
    while count:
        name, count = re.subn(r"(?<!operator)<[^<>]*>", "", name)
    return name

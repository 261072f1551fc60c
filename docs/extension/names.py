"""How a name in a docstring becomes a link."""

from __future__ import annotations

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import SphinxDirective, SphinxRole
from sphinx.util.nodes import make_refnode


class Name(SphinxRole):
    """Single backticks in a docstring: code, and a link if it names a member or an entity."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        reference = addnodes.pending_xref(
            "", nodes.literal(self.text, self.text), refdomain="py", reftype="obj", reftarget=self.text
        )
        reference.attributes |= {key: self.env.ref_context.get(key) for key in ("py:module", "py:class")}
        reference["may_be_prose"] = True
        return [reference], []


def resolve_optional(
    app: Sphinx, env: BuildEnvironment, reference: addnodes.pending_xref, content: nodes.Element
) -> nodes.Element | None:
    """Leave as text the two kinds of reference that need no target. Any other still fails the build.

    A CUDA signature mentions types that no page describes (``cudaStream_t``, ``Traits::Params``), and a
    docstring mentions parameters.
    """
    if (reference.get("refdomain"), reference["reftype"]) == ("cpp", "identifier"):
        return content
    if not reference.get("may_be_prose"):
        return None
    objects = env.domains.python_domain.objects
    ending = "." + reference["reftarget"]
    found = [entry for name, entry in objects.items() if name.endswith(ending)]
    found = found if "." in reference["reftarget"] else [each for each in found if each.objtype == "class"]
    if len(found) != 1:
        return content
    page = reference.get("refdoc", env.docname)
    return make_refnode(app.builder, page, found[0].docname, found[0].node_id, content)


class Scope(SphinxDirective):
    """Sets the Python module, and optionally the class, that the entries after it belong to."""

    required_arguments = 1
    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        module, owner = (*self.arguments, None)[:2]
        self.env.ref_context.update(
            {"py:module": module, "py:class": owner, "py:classes": [owner] * bool(owner)}
        )
        return []

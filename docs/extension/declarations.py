"""Directives that put Breathe's rendering of a C++ declaration beside the Python that stands for it."""

from __future__ import annotations

import ast
import itertools

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.domains.python import PyAttribute
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import SphinxDirective, SphinxRole
from sphinx.util.nodes import make_refnode

_RENDERED = "spec_declarations"
_LONGEST_TEMPLATE_LINE = 60


class Declarations(SphinxDirective):
    """Runs the Breathe directive in its body, and keeps each declaration for `Declaration` to place."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        found = [each for node in self.parse_content_to_nodes() for each in node.findall(addnodes.desc)]
        for declaration in found:
            signature, content = declaration.children
            content.children.clear()
            signature["_toc_name"] = ""
        self.env.current_document[_RENDERED] = found
        return []


class Declaration(SphinxDirective):
    """Places declarations by their number in the last `Declarations`."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        return [self.env.current_document[_RENDERED][int(number)] for number in self.arguments[0].split()]


class Attribute(PyAttribute):
    """``py:attribute``, with a value in HTML as ``:shown:``. Sphinx's ``:value:`` cannot hold links."""

    option_spec = PyAttribute.option_spec | {"shown": directives.unchanged}

    def handle_signature(self, sig: str, signode: addnodes.desc_signature) -> tuple[str, str]:
        names = super().handle_signature(sig, signode)
        if "shown" in self.options:
            signode += nodes.raw("", f" = {self.options['shown']}", format="html")
        return names


def _one_parameter_a_line(line: nodes.Element) -> None:
    depth, children = 0, []
    for child in line.children:
        text = child.astext()
        depth += (text == "<") - (text == ">")
        if text == ">" and depth == 0:
            children.append(nodes.raw("", "<br>", format="html"))
        if text != " " or not children or not isinstance(children[-1], nodes.raw):
            children.append(child)
        if depth == 1 and text in ("<", ","):
            children.append(nodes.raw("", '<br><span class="indent"></span>', format="html"))
    line.children.clear()
    line.extend(children)


def break_long_templates(app: Sphinx, document: nodes.document) -> None:
    """Give each parameter of a long template its own line."""
    for line in document.findall(addnodes.desc_signature_line):
        if line.sphinx_line_type == "templateParams" and len(line.astext()) > _LONGEST_TEMPLATE_LINE:
            _one_parameter_a_line(line)


def mark_diagrams(app: Sphinx, document: nodes.document) -> None:
    """Take a docstring's ``::`` block for plain text, with no colours or copy button, unless it is Python."""
    for block in document.findall(nodes.literal_block):
        if "language" not in block and not block.astext().startswith(">>>"):
            try:
                ast.parse(block.astext())
            except SyntaxError:
                block["language"] = "text"


def drop_index_entries(app: Sphinx, document: nodes.document) -> None:
    """The site has no index, and search would list each entry's member a second time."""
    for index in document.findall(addnodes.index):
        index["entries"] = []


class Name(SphinxRole):
    """Single backticks in a docstring: code, and a link if it names a member or an entity."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        reference = addnodes.pending_xref(
            "", nodes.literal(self.text, self.text), refdomain="py", reftype="obj", reftarget=self.text
        )
        reference.attributes |= {key: self.env.ref_context.get(key) for key in ("py:module", "py:class")}
        reference["may_be_prose"] = True
        return [reference], []


def unlink_parameters(app: Sphinx, document: nodes.document) -> None:
    """In a function's docstring, a parameter's name means the parameter, and not a member of that name."""
    for entry in document.findall(addnodes.desc):
        *signatures, content = entry.children
        if entry["objtype"] in ("function", "method"):
            names = (each.findall(addnodes.desc_sig_name) for each in signatures)
            parameters = {name.astext() for name in itertools.chain(*names)}
            for reference in list(content.findall(addnodes.pending_xref)):
                if reference.get("may_be_prose") and reference["reftarget"] in parameters:
                    reference.replace_self(reference.children)


def resolve_optional(
    app: Sphinx, env: BuildEnvironment, reference: addnodes.pending_xref, content: nodes.Element
) -> nodes.Element | None:
    """Leave as text the two kinds of reference that need no target. Any other still fails the build.

    A C++ signature mentions types that no page describes (``cudaStream_t``, ``Traits::Params``), and a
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

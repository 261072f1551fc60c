"""The part of a page that shows one real instantiation: its code, its figure and its arguments."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import cutlass_py
from conformance.harness import binding
from conformance.harness.spec import PACKAGE, Entity, Member, Spec, evaluate
from cutlass_py.explain import explain

from .markup import Html, code, directive, heading, link, raw, table, tag
from .python_text import split_arguments, summary, wrapped
from .site import page_of, release, title_of
from .values import value_html


def figure(subject: Any) -> Html:
    """The picture that `explain` draws. Raises `TypeError` if it has none."""
    caption = tag("figcaption", "Drawn by ", tag("code", "cutlass_py.explain"))
    return tag("figure", Html(explain(subject).svg()), caption, class_="explanation")


def example(entity: Entity, page: Entity) -> Iterator[str]:
    """The code behind an entity's values, and its figure, for its own page or its primary template's."""
    assigned = _assignments(entity)
    if not assigned:
        return
    yield heading("Example")
    yield directive("code-block", "python", _program(assigned))
    if page is entity:
        holders = " and ".join(map(code, assigned))
        yield f"The values on this page are those of {holders}."
    else:
        yield f"This is {link(title_of(entity), page_of(entity))}, whose page has its members' values."
    try:
        yield raw(figure(entity.sample() if entity.sample_code else entity.sample_object()))
    except TypeError:
        return


def _assignments(entity: Entity) -> dict[str, str]:
    """The code of an instantiation ``T``, and of an object ``x`` where the page shows data members."""
    kind = _type_code(entity)
    made = entity.object_code or "T()" * any(member.kind == "attribute" for member in entity.members)
    if "(" in kind:
        return {"T": kind} | ({"x": made} if made else {})
    return {"x": re.sub(r"\bT\b", kind, made)} if made else {}


def _type_code(entity: Entity) -> str:
    if entity.sample_code:
        return entity.sample_code
    return f"{_type_code(entity.parent)}.{entity.name}" if entity.parent else entity.python_path


def _program(assigned: dict[str, str]) -> str:
    """The assignments, after the imports that they need."""
    trees = {name: ast.parse(text.strip(), mode="eval").body for name, text in assigned.items()}
    used = {node.id for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = ", ".join(sorted(used.intersection(cutlass_py.__all__)))
    if len(lines := textwrap.wrap(names, 64)) > 1:
        names = "(\n" + "".join(f"    {line}\n" for line in lines) + ")"
    imports = "import numpy as np\n" * ("np" in used) + f"from {PACKAGE} import {names}\n"
    return "\n".join([imports, *(wrapped(tree, f"{name} = ") for name, tree in trees.items())])


def template_parameters(entity: Entity, spec: Spec) -> Iterator[str]:
    """A row for each parameter: its meaning, and its value in the example."""
    _, described = split_arguments(inspect.getdoc(entity.resolve()))
    signature = binding.signatures(binding.template_of(entity))[0]
    sample, given, rows = entity.sample(), _given_arguments(entity, signature), []
    for keyword in signature.parameters:
        # A member that repeats a parameter supplies its docstring, and the value that None stands for.
        echoes = [each.python_name for each in entity.members if _repeats(each, keyword)]
        names = [name for name in (keyword, f"k{keyword}", *echoes) if hasattr(sample, name)]
        if given.get(keyword) is not None:
            # Not every member does: `ReshapeTile`'s `Tile` is its result.
            names = [name for name in names if getattr(sample, name) == given[keyword]]
        meanings = [described.get(keyword), *(summary(binding.docstring(sample, name)) for name in names)]
        meaning = next(filter(None, meanings), "")
        if since := entity.later.get(keyword):
            meaning += f" Since CUTLASS {release(since)}."
        values = [getattr(sample, name) for name in names] + ([given[keyword]] if keyword in given else [])
        rows.append((code(keyword), meaning.strip(), raw(value_html(values[0], spec)) if values else ""))
    if any(meaning for _, meaning, _ in rows):
        yield table(("Parameter", "Meaning", "In the example"), rows, "parameters")


def _repeats(member: Member, keyword: str) -> bool:
    return (member.declaration.value or "").strip("_") == keyword


def _given_arguments(entity: Entity, signature: inspect.Signature) -> dict[str, Any]:
    """The sample's arguments and defaults by name, if it is a plain call of the template."""
    call = ast.parse(entity.sample_code or "", mode="eval").body
    if not isinstance(call, ast.Call) or evaluate(ast.unparse(call.func)) != binding.template_of(entity):
        return {}
    named = {each.arg or "": evaluate(ast.unparse(each.value)) for each in call.keywords}
    bound = signature.bind(*(evaluate(ast.unparse(each)) for each in call.args), **named)
    bound.apply_defaults()
    return bound.arguments

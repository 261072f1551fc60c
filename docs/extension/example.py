"""The part of a page that shows one real instantiation: its code, its figure and its arguments."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from typing import Any

from conformance.harness import binding
from conformance.harness.spec import Entity, Member, evaluate
from cutlass_py.explain import explain

from .markup import Html, code, directive, heading, raw, table, tag
from .python_text import split_arguments, summary, value_text, wrapped_call


def figure(subject: Any) -> Html:
    """The picture that `explain` draws. Raises `TypeError` if it has none."""
    caption = tag("figcaption", "Drawn by ", tag("code", "cutlass_py.explain"))
    return tag("figure", Html(explain(subject).svg()), caption, class_="explanation")


def example(entity: Entity, *, has_values: bool = True) -> Iterator[str]:
    """The code behind the page's values, and its figure."""
    template = entity if entity.sample_code else entity.parent
    lines = []
    if template and template.sample_code:
        lines.append(
            wrapped_call(f"T = {template.sample_code}") + f".{entity.name}" * (template is not entity)
        )
    if entity.object_code:
        lines.append(wrapped_call(f"x = {entity.object_code}"))
    if not lines:
        return
    yield heading("Example")
    yield directive("code-block", "python", "\n".join(lines))
    if has_values:
        yield "The values on this page are those of this example."
    try:
        yield raw(figure(entity.sample() if entity.sample_code else entity.sample_object()))
    except TypeError:
        return


def template_parameters(entity: Entity) -> Iterator[str]:
    """A row for each parameter: its meaning, and its value in the example."""
    _, described = split_arguments(inspect.getdoc(entity.resolve()))
    signature = binding.signatures(binding.template_of(entity))[0]
    sample, given, rows = entity.sample(), _given_arguments(entity, signature), []
    for keyword in signature.parameters:
        # A member that repeats a parameter supplies its docstring, and its value with defaults applied.
        echoes = [each.python_name for each in entity.members if _repeats(each, keyword)]
        names = [name for name in (keyword, f"k{keyword}", *echoes) if hasattr(sample, name)]
        meanings = [described.get(keyword), *(summary(binding.docstring(sample, name)) for name in names)]
        values = [getattr(sample, name) for name in names] + ([given[keyword]] if keyword in given else [])
        rows.append(
            (code(keyword), next(filter(None, meanings), ""), code(value_text(values[0])) if values else "")
        )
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

"""The part of a page that shows one real instantiation: its code, its figure and its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from conformance.harness import binding
from conformance.harness.spec import Entity
from cutlass_py.explain import explain

from .markup import Html, code, directive, heading, raw, table, tag
from .python_text import split_arguments, summary, value_text, wrapped_call


def figure(subject: Any) -> Html:
    """The picture that `explain` draws. Raises `TypeError` if it has none."""
    return tag("figure", Html(explain(subject).svg()), class_="explanation")


def example(entity: Entity) -> Iterator[str]:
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
    yield "The values on this page are those of this example."
    try:
        yield raw(figure(entity.sample() if entity.sample_code else entity.sample_object()))
    except TypeError:
        return


def template_parameters(entity: Entity) -> Iterator[str]:
    """A row for each parameter: its meaning, and its value in the example."""
    _, described = split_arguments(inspect.getdoc(entity.resolve()))
    sample, rows = entity.sample(), []
    for keyword in binding.signatures(binding.template_of(entity))[0].parameters:
        # A member that only repeats a parameter has its meaning and its value.
        echoes = [
            each.python_name
            for each in entity.members
            if (each.declaration.value or "").strip("_") == keyword
        ]
        names = [name for name in (keyword, f"k{keyword}", *echoes) if hasattr(sample, name)]
        meanings = [described.get(keyword), *(summary(binding.docstring(sample, name)) for name in names)]
        value = code(value_text(getattr(sample, names[0]))) if names else ""
        rows.append((code(keyword), next(filter(None, meanings), ""), value))
    if any(meaning for _, meaning, _ in rows):
        yield table(("Parameter", "Meaning", "In the example"), rows, "parameters")

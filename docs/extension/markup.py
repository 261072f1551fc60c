"""Small builders of reStructuredText and HTML. Text from the spec goes through `plain` or `tag`."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Sequence

from sphinx.util import rst


class Html(str):
    """Markup that is already escaped."""


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An HTML element. Every child but an `Html` is escaped, as is every attribute."""
    opening = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    content = "".join(child if isinstance(child, Html) else html.escape(str(child)) for child in children)
    return Html(f"<{name}{opening}>{content}</{name}>")


def plain(text: str) -> str:
    """`text` as one paragraph in which only backticks mean anything: they enclose code."""
    parts = " ".join(text.split()).split("`")
    return "".join(
        f"\\ {code(part)}\\ " if i % 2 and part.strip() else rst.escape(part) for i, part in enumerate(parts)
    )


def inline(text: str) -> list[str]:
    """`text` as the children of a `tag`. Backticks enclose code."""
    return [tag("code", part, class_="literal") if i % 2 else part for i, part in enumerate(text.split("`"))]


def code(text: str) -> str:
    return f"``{' '.join(text.replace('`', chr(39)).split())}``"


def link(title: str, page: str) -> str:
    """A link to another page."""
    return f":doc:`{rst.escape(title)} <{page}>`"


def heading(title: str, underline: str = "-") -> str:
    title = rst.escape(title)
    return f"{title}\n{underline * max(4, len(title))}"


def blocks(*parts: str | None) -> str:
    """The parts that are not empty, a blank line apart."""
    return "\n\n".join(part for part in parts if part)


def directive(name: str, argument: str = "", *body: str | None, **options: str) -> str:
    arguments = argument.replace("\n", "\n   ")
    lines = [f".. {name}:: {arguments}".rstrip()]
    lines += [f"   :{key.rstrip('_').replace('_', '-')}: {value}".rstrip() for key, value in options.items()]
    return blocks("\n".join(lines), textwrap.indent(blocks(*body), "   "))


def box(classes: str, *body: str | None) -> str | None:
    """A ``<div>``, unless it would be empty."""
    return directive("container", classes, *body) if any(body) else None


def raw(*markup: Html) -> str:
    return directive("raw", "html", "".join(markup))


def breadcrumb(steps: Iterable[tuple[str, str]]) -> str:
    """The way to a page from the top: the title and the URL of each step."""
    links = (tag("li", tag("a", title, href=address)) for title, address in steps)
    return raw(tag("nav", tag("ol", *links), class_="breadcrumb", aria_label="Breadcrumb"))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], classes: str) -> str:
    """A table of reStructuredText cells; with no header row if `header` is empty."""
    items = (
        "* " + "\n  ".join("- " + cell.replace("\n", "\n    ") for cell in row)
        for row in (header, *rows)
        if row
    )
    return directive("list-table", "", "\n".join(items), header_rows=str(int(bool(header))), class_=classes)

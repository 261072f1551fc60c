"""The class pages of CUTLASS 2.0's own site, which are the measure of how much the spec covers."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass

from .loader import SPEC
from .spec import LISTED_TIERS, Entity, Spec, squeeze

PAGES = SPEC / "pages-2.0.json"


@dataclass(frozen=True)
class Page:
    """The page of one class, struct or union. `members` are the names of its own public members."""

    name: str
    header: str
    members: tuple[str, ...]


@functools.cache
def pages() -> tuple[Page, ...]:
    """Every page, apart from implementation details and classes that the headers lack."""
    rows = json.loads(PAGES.read_text(encoding="utf-8"))
    return tuple(Page(row["name"], row["header"], tuple(row["members"])) for row in rows)


def _title(entity: Entity) -> str:
    """What Doxygen calls it. A primary template shows the names of its parameters."""
    scope = _title(entity.parent) if entity.parent else f"cutlass::{entity.namespace}".removesuffix("::")
    arguments = entity.arguments or ", ".join(each.name or each.type for each in entity.template or ())
    return f"{scope}::{entity.name}" + f"<{arguments}>" * bool(arguments)


def _key(title: str, header: str | None) -> tuple[str, str | None]:
    # Sphinx refuses two titles that do not compile upstream, so the spec spells those a little differently:
    # without a stray comma, with a qualified GemmShape, or with an underscore after a parameter.
    return re.sub(r",(?=>)|gemm::(?=GemmShape<)|_\b", "", squeeze(title)), header


def entities_by_page(spec: Spec) -> dict[Page, Entity | None]:
    """The entity that lists each page's members; None where the spec has none."""
    listed = (entity for entity in spec.entities.values() if entity.tier in LISTED_TIERS)
    found = {_key(_title(entity), entity.header): entity for entity in listed}
    return {page: found.get(_key(page.name, page.header)) for page in pages()}


def lacking(spec: Spec) -> list[str]:
    """The names of the pages that the spec lacks."""
    return [page.name for page, entity in entities_by_page(spec).items() if entity is None]


def coverage(spec: Spec) -> str:
    """A sentence on how many pages the spec has."""
    entities = [entity for entity in entities_by_page(spec).values() if entity]
    marked = sum(entity.reason is not None for entity in entities)
    ending = f", of which {marked} are unported" * bool(marked)
    return f"The spec has {len(entities)} of CUTLASS 2.0's {len(pages())} class pages{ending}."

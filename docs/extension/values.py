"""A value as a page shows it: whole, with its long arguments folded away, and linked to its class."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from conformance.harness import binding
from conformance.harness.spec import Entity, Spec
from cutlass_py.core.elements import ElementType
from cutlass_py.core.template import Object, TypeValue

from .markup import Html, tag
from .python_text import value_text
from .site import address_of

_LONGEST_UNFOLDED = 64


def value_html(value: Any, spec: Spec) -> Html:
    """`value_text`, as markup for a page of the reference."""
    text, pages = value_text(value), _pages_by_name(value, spec)
    pieces: list[str] = []
    for is_arguments, piece in _split_at_arguments(text):
        if not is_arguments:
            words = re.split(r"(\w+)", piece)
            pieces += [
                tag("a", word, href=address_of(pages[word])) if word in pages else word for word in words
            ]
        elif len(text) > _LONGEST_UNFOLDED and len(piece) > _LONGEST_UNFOLDED / 2:
            opener = tag("summary", title="The arguments", aria_label="The arguments")
            pieces.append(tag("details", opener, piece, class_="fold"))
        else:
            pieces.append(piece)
    return tag("span", *pieces, class_="value")


def _split_at_arguments(text: str) -> Iterator[tuple[bool, str]]:
    """What lies outside the outermost parentheses (False) and inside them (True), in order."""
    depth = start = 0
    for at, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if (character, depth) in (("(", 1), (")", 0)):
            end = at + depth
            yield not depth, text[start:end]
            start = end
    yield False, text[start:]


def _pages_by_name(value: Any, spec: Spec) -> dict[str, Entity]:
    """The entities of a value's class and of the classes that it is nested in, by the names in its text."""
    kind = _type_of(value)
    owner = getattr(kind, "_owner", None) if isinstance(kind, TypeValue) else None
    outer = {} if owner is None else _pages_by_name(owner, spec)
    candidates = _entities_by_class(spec).get(_class_of(kind), [])
    pages = dict(outer)
    # One Python class may serve as the `Params` of many templates: the very same type is the best match.
    for each in sorted(candidates, key=lambda each: not (each.parent and each.sample() == kind)):
        if owner is None or not each.parent or (each.parent.primary or each.parent) in outer.values():
            pages.setdefault(each.python_path.rpartition(".")[2], each)
    return pages


def _type_of(value: Any) -> Any:
    """A type itself, and the type of anything else."""
    if isinstance(value, type | TypeValue | ElementType):
        return value
    return value._type if isinstance(value, Object) and not value._is_subclassed else type(value)


def _class_of(kind: Any) -> Any:
    """What all instantiations of one template have in common."""
    return kind if isinstance(kind, type | ElementType) else type(kind)


@functools.cache
def _entities_by_class(spec: Spec) -> dict[Any, list[Entity]]:
    found = defaultdict(list)
    for entity in spec.entities.values():
        if (
            entity.kind not in ("function", "typedef")
            and not entity.reason
            and binding.is_implemented(entity)
        ):
            sample = entity.sample()
            found[_class_of(sample)].append(entity.primary or entity)
            # The enumerators of `GemmOperand::Kind` are written as members of the struct.
            if isinstance(sample, type) and "Kind" in vars(sample):
                found[sample.Kind].append(entity)
    return found

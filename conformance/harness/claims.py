"""How a test says which members it compares with which oracle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import pytest

from .loader import load
from .oracles import ORACLES
from .spec import LISTED_TIERS, Entity, Spec, SpecError

Names = str | Sequence[str]


@dataclass(frozen=True)
class Claim:
    """One ``@pytest.mark.spec``, with its names resolved."""

    members: tuple[str, ...]
    oracle: str
    deviation: str | None = None


def _split(names: Names) -> list[str]:
    return names.split() if isinstance(names, str) else list(names)


def make_claim(
    spec: Spec, *ids: str, members: Names = (), oracle: str | None = None, deviation: str | None = None
) -> Claim:
    """Resolve the arguments of a ``spec`` marker. Raises `SpecError`."""
    if oracle is None or oracle not in ORACLES:
        raise SpecError(f"oracle must be one of {', '.join(ORACLES)}, not {oracle!r}")
    if deviation is not None and deviation not in spec.deviations:
        raise SpecError(f"the spec has no deviation {deviation!r}; it has {', '.join(spec.deviations)}")
    if not ids:
        raise SpecError("the marker names no member")
    names = [f"{spec.entity(each).id}::{member}" for each in ids for member in _split(members)] or ids
    found = tuple(each for name in names for each in spec.find(name))
    for each in found:
        entity = spec.entities.get(each)
        if entity and entity.members and entity.tier in LISTED_TIERS and each not in spec.members:
            raise SpecError(f"say which members of {each} the test compares, with members=...")
    return Claim(found, oracle, deviation)


def each_member(
    entities: Names,
    names: Names = (),
    *,
    kinds: Names = (),
    without: Names = (),
    oracle: str | Callable[[Entity, str], str],
) -> pytest.MarkDecorator:
    """Run a test once for each `member`, given by name or by kind, claiming only that one.

    Given a list of entities, the test takes `entity` too. `oracle` may depend on the entity and the member.
    `kinds` leaves out what a later release added to an entity, which needs an oracle of its own.
    """

    def chosen(entity: Entity) -> list[str]:
        by_kind = [each.name for each in entity.members if each.kind in _split(kinds) and not each.since]
        found = [name for name in dict.fromkeys(_split(names) + by_kind) if name not in _split(without)]
        if not found:
            raise SpecError(f"{entity.id} has no such members")
        return found

    is_one = isinstance(entities, str)
    cases = [
        pytest.param(
            *((name,) if is_one else (entity, name)),
            marks=pytest.mark.spec(
                entity.id, members=[name], oracle=oracle(entity, name) if callable(oracle) else oracle
            ),
            # pytest reads "::" in an id as the start of another scope.
            id=name
            if is_one
            else f"{entity.id.removeprefix(entity.namespace + '::').replace('::', '.')}.{name}",
        )
        for entity in map(load().entity, [entities] if isinstance(entities, str) else entities)
        for name in chosen(entity)
    ]
    return pytest.mark.parametrize("member" if is_one else ("entity", "member"), cases)


def each_name(
    names: Iterable[str],
    members: Names | Callable[[str], Names] = (),
    *,
    oracle: str,
    spelt: str = "{}",
    deviation: str | Mapping[str, str] | None = None,
) -> pytest.MarkDecorator:
    """Run a test once for each `name`, claiming only that entity's `members`, or with none, that member.

    `spelt` makes the spec's id from a name. `members` may depend on the name, and so may `deviation`.
    """
    cases = [
        pytest.param(
            name,
            marks=pytest.mark.spec(
                spelt.format(name),
                members=members(name) if callable(members) else members,
                oracle=oracle,
                deviation=deviation.get(name) if isinstance(deviation, Mapping) else deviation,
            ),
            id=name.replace("::", "."),
        )
        for name in names
    ]
    return pytest.mark.parametrize("name", cases)

"""Reads ``conformance/spec/``. Its README describes the format."""

from __future__ import annotations

import difflib
import functools
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .declarations import Declaration, parse, parse_parameter
from .oracles import golden
from .spec import TIERS, Change, Deviation, Entity, Member, Spec, SpecError, overload_key

SPEC = Path(__file__).parents[1] / "spec"

LATER_VERSION = "2.11.0"
"""The release whose declarations the spec has for whatever came after 2.0."""

_KINDS = ("struct", "class", "union", "enum", "specialization", "typedef", "function")

# The keys of each kind of table. A name that ends in "?" is optional.
_TEXT, _TEXTS, _TABLES, _NAMES = "a string", "a list of strings", "a list of tables", "a table of strings"
_REASONS = "a reason, or a table of reasons"
_FILE = {"version?": _TEXT, "header?": _TEXT, "entity": _TABLES, "deviation?": _TABLES, "change?": _TABLES}
_ENTITY = {
    **dict.fromkeys(("name", "kind", "tier", "arguments?", "value?", "python?", "sample?", "object?"), _TEXT),
    **dict.fromkeys(("template?", "bases?", "members?", "extensions?"), _TEXTS),
    **dict.fromkeys(("python_names?", "later?"), _NAMES),
    "since?": _TEXT,
    "unported?": _REASONS,
}
_DEVIATION = {**dict.fromkeys(("id", "upstream", "ours", "golden?", "rows?"), _TEXT), "members": _TEXTS}
_CHANGE = {"members": _TEXTS, "since": _TEXT, "what": _TEXT}


@functools.cache
def load(folder: Path = SPEC) -> Spec:
    """The spec in `folder`. Raises `SpecError`, naming the file, the entry and the fault."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.toml"))
    files = {name: _read(folder, name) for name in names}
    if not files:
        raise SpecError(f"{folder} holds no TOML file")

    entities: dict[str, Entity] = {}
    sources = {}
    for name, file in files.items():
        for number, table in enumerate(file["entity"], 1):
            with _within(place := f"{name}: entity {table.get('name', number)}"):
                entity = _entity(table, file)
                if entity.id in entities:
                    raise ValueError("it is declared twice")
                entities[entity.id], sources[entity] = entity, (place, table)
    # A parent or primary template may be in any file, and has a shorter name than what belongs to it.
    for entity in sorted(sources, key=lambda entity: len(entity.id)):
        with _within(sources[entity][0]):
            _link(entity, entities)
    for entity, (place, table) in sources.items():
        with _within(place):
            entity.declared = _members(entity, table, entities)

    spec = Spec(entities.values())
    for name, file in files.items():
        for number, table in enumerate(file.get("deviation", ()), 1):
            with _within(f"{name}: deviation {table.get('id', number)}"):
                deviation = _deviation(table, spec)
                spec.deviations[deviation.id] = deviation
        for number, table in enumerate(file.get("change", ()), 1):
            with _within(f"{name}: change {number}"):
                _check_keys(table, _CHANGE)
                spec.changes.append(Change(**table | {"members": _ids(table["members"], spec)}))
    return spec


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError) as error:
        raise SpecError(f"{place}: {error}") from None


def _read(folder: Path, name: str) -> dict[str, Any]:
    with _within(name):
        try:
            file = tomllib.loads((folder / name).read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8; save it in that encoding") from None
        _check_keys(file, _FILE)
        return file


def _has_type(value: object, expected: str) -> bool:
    if expected == _TEXT:
        return isinstance(value, str) and bool(value.strip())
    if expected == _NAMES:
        return isinstance(value, dict) and all(_has_type(item, _TEXT) for item in value.values())
    if expected == _REASONS:
        return _has_type(value, _TEXT) or _has_type(value, _NAMES)
    item_type = str if expected == _TEXTS else dict
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _check_keys(table: Mapping[str, object], schema: Mapping[str, str]) -> None:
    types = {key.removesuffix("?"): expected for key, expected in schema.items()}
    for key, value in table.items():
        if key not in types:
            nearest = difflib.get_close_matches(key.lower(), types, n=1) or types
            raise ValueError(f"unknown key {key!r}; use {', '.join(nearest)}")
        if not _has_type(value, types[key]):
            raise ValueError(f"{key} must be {types[key]}, not {value!r}")
    if missing := [key for key in schema if key in types and key not in table]:
        raise ValueError(f"it lacks {' and '.join(missing)}")


def _entity(table: Mapping[str, Any], file: Mapping[str, Any]) -> Entity:
    _check_keys(table, _ENTITY)
    for key, choices in (("kind", _KINDS), ("tier", TIERS)):
        if table[key] not in choices:
            raise ValueError(f"{key} is {table[key]!r}; use one of {', '.join(choices)}")
    name = table["name"].strip().removeprefix("cutlass::")
    if not re.fullmatch(r"\w+(<[\w,]+>)?(::\w+(<[\w,]+>)?)*|operator\S+", name, re.ASCII):
        raise ValueError("name must be a C++ name without spaces, such as gemm::GetExtent<kA>")
    if table["tier"] != "extension" and not {"version", "header"} <= file.keys():
        raise ValueError("only an extension may be in a file that lacks `version` or `header`")
    if (table["tier"] == "later") != ("since" in table):
        raise ValueError("an entity of the tier `later` needs `since`, and no other may have it")

    entity = Entity(
        name,
        table["kind"],
        table["tier"],
        LATER_VERSION if "since" in table else file.get("version"),
        file.get("header"),
        since=table.get("since"),
        later=table.get("later", {}),
        template=tuple(map(parse_parameter, table["template"])) if "template" in table else None,
        arguments=table.get("arguments"),
        bases=tuple(table.get("bases", ())),
        value=table.get("value"),
        python=table.get("python"),
        sample_code=table.get("sample"),
        object_code=table.get("object"),
        extensions=tuple(table.get("extensions", ())),
        python_names=table.get("python_names", {}),
        reason=table["unported"] if isinstance(table.get("unported"), str) else None,
    )
    for key in ("sample", "object"):
        try:
            compile(table.get(key, "0").strip(), key, "eval")
        except SyntaxError as error:
            raise ValueError(f"{key} is not a Python expression: {error.msg}") from None
    return entity


def _link(entity: Entity, entities: Mapping[str, Entity]) -> None:
    """Find its parent and its primary template. What belongs to an unported entity is unported too."""
    if entity.python is None:
        entity.parent = entities.get(entity.id.rpartition("::")[0])
    if entity.kind == "specialization":
        entity.primary = entities.get(entity.id.partition("<")[0])
        if entity.primary in (None, entity) or entity.arguments is None:
            raise ValueError("a specialization needs `arguments`, a label, and its primary template")
    if owner := entity.parent or entity.primary:
        entity.reason = entity.reason or owner.reason


def _members(entity: Entity, table: Mapping[str, Any], entities: Mapping[str, Entity]) -> tuple[Member, ...]:
    declarations = []
    for text in table.get("members", ()):
        with _within(f"member {text!r}"):
            declarations.append(parse(text, None if entity.kind == "function" else entity.name))
    labels = _labels(declarations)
    reasons = table["unported"] if isinstance(table.get("unported"), dict) else {}
    for key in reasons.keys() - {*labels, *(declaration.name for declaration in declarations)}:
        nearest = difflib.get_close_matches(key, labels, n=3, cutoff=0)
        raise ValueError(f"unported names no member {key!r}; the nearest are {', '.join(nearest)}")

    members = []
    for declaration, text, label in zip(declarations, table.get("members", ()), labels, strict=True):
        owner = entities.get(f"{entity.id}::{label}", entity)  # A nested class has an entity of its own.
        reason = reasons.get(label) or reasons.get(declaration.name) or owner.reason
        members.append(Member(entity, declaration, text, label, reason))
    if entity.template is not None and not entity.sample_code and any(not each.reason for each in members):
        raise ValueError("a template with members needs a `sample` instantiation")
    return tuple(members)


def _labels(declarations: Sequence[Declaration]) -> list[str]:
    """Each member's name, with just enough of its signature to tell it from its overloads."""
    labels = [declaration.name for declaration in declarations]
    for name in [name for name, count in Counter(labels).items() if count > 1]:
        group = {index: each for index, each in enumerate(declarations) if each.name == name}
        keys = {index: overload_key(each) for index, each in group.items()}
        if len({(keys[index], each.is_const) for index, each in group.items()}) < len(group):
            keys = {i: each.parameters[0].type if each.parameters else "" for i, each in group.items()}
        if len({(keys[index], each.is_const) for index, each in group.items()}) < len(group):
            keys = {i: ",".join(p.type for p in each.parameters or ()) for i, each in group.items()}
        for index, each in group.items():
            has_twin = list(keys.values()).count(keys[index]) > 1
            labels[index] += f"({keys[index]})" + (" const" if has_twin and each.is_const else "")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"it declares {repeated[0]} twice")
    return labels


def _ids(names: Sequence[str], spec: Spec) -> tuple[str, ...]:
    return tuple(found for name in names for found in spec.find(name))


def _deviation(table: Mapping[str, Any], spec: Spec) -> Deviation:
    _check_keys(table, _DEVIATION)
    if table["id"] in spec.deviations:
        raise ValueError("another deviation has this id")
    if ("golden" in table) != ("rows" in table):
        raise ValueError("`golden` and `rows` go together: a file, and its rows that record the fault")
    if "golden" in table:
        golden(table["golden"])
    return Deviation(**{**table, "members": _ids(table["members"], spec)})

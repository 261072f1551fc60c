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

_KINDS = ("struct", "class", "union", "enum", "specialization", "typedef", "function")

# The keys of each kind of table. A name that ends in "?" is optional.
_TEXT, _TEXTS, _TABLES, _NAMES = "a string", "a list of strings", "a list of tables", "a table of strings"
_FILE = {"version?": _TEXT, "header?": _TEXT, "entity": _TABLES, "deviation?": _TABLES, "change?": _TABLES}
_ENTITY = {
    **dict.fromkeys(("name", "kind", "tier", "arguments?", "value?", "python?", "sample?", "object?"), _TEXT),
    **dict.fromkeys(("template?", "bases?", "members?", "extensions?"), _TEXTS),
    "python_names?": _NAMES,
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
    for name, file in files.items():
        for number, table in enumerate(file["entity"], 1):
            with _within(f"{name}: entity {table.get('name', number)}"):
                entity = _entity(table, file, entities)
                entities[entity.id] = entity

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
        return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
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


def _entity(table: Mapping[str, Any], file: Mapping[str, Any], earlier: Mapping[str, Entity]) -> Entity:
    _check_keys(table, _ENTITY)
    for key, choices in (("kind", _KINDS), ("tier", TIERS)):
        if table[key] not in choices:
            raise ValueError(f"{key} is {table[key]!r}; use one of {', '.join(choices)}")
    name = table["name"].strip().removeprefix("cutlass::")
    if not re.fullmatch(r"\w+(<[\w,]+>)?(::\w+(<[\w,]+>)?)*|operator\S+", name, re.ASCII):
        raise ValueError("name must be a C++ name without spaces, such as gemm::GetExtent<kA>")
    if name in earlier:
        raise ValueError("it is declared twice")
    if table["tier"] != "extension" and not {"version", "header"} <= file.keys():
        raise ValueError("only an extension may be in a file that lacks `version` or `header`")

    entity = Entity(
        name,
        table["kind"],
        table["tier"],
        file.get("version"),
        file.get("header"),
        template=tuple(map(parse_parameter, table["template"])) if "template" in table else None,
        arguments=table.get("arguments"),
        bases=tuple(table.get("bases", ())),
        value=table.get("value"),
        python=table.get("python"),
        sample_code=table.get("sample"),
        object_code=table.get("object"),
        extensions=tuple(table.get("extensions", ())),
        python_names=table.get("python_names", {}),
        parent=None if "python" in table else earlier.get(name.rpartition("::")[0]),
    )
    if entity.kind == "specialization":
        entity.primary = earlier.get(name.partition("<")[0])
        if entity.primary is None or entity.arguments is None:
            raise ValueError("a specialization needs `arguments`, and its primary template above it")
    for key in ("sample", "object"):
        try:
            compile(table.get(key, "0").strip(), key, "eval")
        except SyntaxError as error:
            raise ValueError(f"{key} is not a Python expression: {error.msg}") from None

    declarations = []
    for text in table.get("members", ()):
        with _within(f"member {text!r}"):
            declarations.append(parse(text, None if entity.kind == "function" else entity.name))
    if entity.template is not None and declarations and not entity.sample_code:
        raise ValueError("a template with members needs a `sample` instantiation")
    entity.members = tuple(
        Member(entity, *pair) for pair in zip(declarations, _labels(declarations), strict=True)
    )
    return entity


def _labels(declarations: Sequence[Declaration]) -> list[str]:
    """Each member's name, with just enough of its signature to tell it from its overloads."""
    labels = [declaration.name for declaration in declarations]
    for name in [name for name, count in Counter(labels).items() if count > 1]:
        group = {index: each for index, each in enumerate(declarations) if each.name == name}
        keys = {index: overload_key(each) for index, each in group.items()}
        if len({(keys[index], each.is_const) for index, each in group.items()}) < len(group):
            keys = {i: each.parameters[0].type if each.parameters else "" for i, each in group.items()}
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

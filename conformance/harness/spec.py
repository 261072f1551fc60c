"""The spec: what CUTLASS documents, and where each name lives in Python."""

from __future__ import annotations

import difflib
import functools
import importlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .declarations import Declaration, Parameter

PACKAGE = "cutlass_py"

TIERS = {
    "core": "the 1.x epilogue and shared tiles, the WMMA iterator, GemmBatched, and what they use",
    "device": "the rest of CUTLASS 2.0's device-level API, and its library",
    "parts": "CUTLASS 2.0's classes below the device level, from which a GEMM is built",
    "later": "what CUTLASS 2.1 to 2.11 added at the device level, and the utilities around it",
    "support": "CUTLASS's names that the others need; their members are not listed",
    "extension": "names that CUTLASS 2.0 lacks",
}
LISTED_TIERS = ("core", "device", "parts", "later")

_OPERATORS = {
    "()": "call", "[]": "getitem", " bool": "bool", "!": "bool",
    "+": "add", "-": "sub", "*": "mul", "/": "truediv",
    "+=": "iadd", "-=": "isub", "*=": "imul", "/=": "itruediv",
    "&": "and", "|": "or", "^": "xor", "&=": "iand", "|=": "ior", "^=": "ixor",
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
    " int": "int", " int64_t": "int", " uint64_t": "int", " float": "float", " double": "float",
    " cuFloatComplex": "complex", " cuDoubleComplex": "complex",
}  # fmt: skip
_UNARY_OPERATORS = {"++": "increment", "--": "decrement", "-": "__neg__", "*": "get", "->": "get"}
_BINARY_OPERATORS = {"++": "post_increment", "--": "post_decrement", "=": "set"}


class SpecError(ValueError):
    """The spec is malformed, or lacks something that was asked for."""


@dataclass(frozen=True, eq=False)
class Member:
    """A member of a class, or one overload of a free function."""

    entity: Entity = field(repr=False)
    declaration: Declaration = field(repr=False)
    text: str = field(repr=False)
    """The declaration as the spec spells it."""
    label: str
    """Its name, and for an overload its parameters' too: ``stride(idx) const``."""
    reason: str | None = None
    """Why it has no counterpart in Python; None if it has one."""

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def kind(self) -> str:
        return self.declaration.kind

    @property
    def since(self) -> str | None:
        """The release that brought it, if that is later than its entity's."""
        return self.entity.later.get(self.label) or self.entity.later.get(self.name)

    @functools.cached_property
    def id(self) -> str:
        scope = self.entity.namespace if self.kind == "function" else self.entity.id
        return f"{scope}::{self.label}".removeprefix("::")

    @functools.cached_property
    def python_name(self) -> str:
        """The attribute that stands for it."""
        for key in (self.label, self.name):
            if key in self.entity.python_names:
                return self.entity.python_names[key]
        if self.kind == "constructor":
            return "__init__"
        if self.name == "operator[]" and not self.declaration.is_const:
            return "__setitem__"
        if not re.match(r"operator\W", self.name):
            return self.name.partition("<")[0]
        symbol = self.name.removeprefix("operator")
        is_unary = len(self.declaration.parameters or ()) == (self.kind == "function")
        if name := (_UNARY_OPERATORS if is_unary else _BINARY_OPERATORS).get(symbol):
            return name
        return f"__{_OPERATORS[symbol]}__" if symbol in _OPERATORS else "get"


@dataclass(eq=False, repr=False)
class Entity:
    """A class, enum, specialization, typedef or set of overloaded functions."""

    id: str
    """Its name under ``cutlass::``. A specialization has a short label: ``gemm::GetExtent<kA>``."""
    kind: str
    tier: str
    version: str | None
    header: str | None
    since: str | None = None
    """The release that brought it, if that is before `version`, whose declarations the spec has."""
    later: dict[str, str] = field(default_factory=dict)
    """The release that brought each member, or template keyword, that is younger than the entity."""
    template: tuple[Parameter, ...] | None = None
    arguments: str | None = None
    """The template arguments that a specialization is for."""
    bases: tuple[str, ...] = ()
    value: str | None = None
    python: str | None = None
    sample_code: str | None = None
    object_code: str | None = None
    extensions: tuple[str, ...] = ()
    python_names: dict[str, str] = field(default_factory=dict)
    declared: tuple[Member, ...] = ()
    """Every public member, ported or not."""
    reason: str | None = None
    """Why the whole entity has no counterpart in Python; None if it has one."""
    parent: Entity | None = None
    primary: Entity | None = None

    def __repr__(self) -> str:
        return self.id

    @functools.cached_property
    def members(self) -> tuple[Member, ...]:
        """The members that the package must have."""
        return tuple(member for member in self.declared if member.reason is None)

    @functools.cached_property
    def unported(self) -> tuple[Member, ...]:
        """The members that have no meaning in Python."""
        return tuple(member for member in self.declared if member.reason is not None)

    @functools.cached_property
    def name(self) -> str:
        """Its own name, without scope or template arguments."""
        return re.sub(r"<.*?>", "", self.id).rpartition("::")[2]

    @functools.cached_property
    def namespace(self) -> str:
        """The C++ namespace under ``cutlass``; empty at the top level."""
        if self.parent:
            return self.parent.namespace
        return "::".join(scope for scope in self.id.partition("<")[0].split("::")[:-1] if scope.islower())

    @property
    def python_path(self) -> str:
        """Its dotted name under the package."""
        if self.parent:
            return f"{self.parent.python_path}.{self.name}"
        return self.python or self.id.partition("<")[0].replace("::", ".")

    def resolve(self) -> Any:
        """Its class or function in Python. Raises `AttributeError` if the package lacks it."""
        if self.parent:
            return getattr(self.parent.sample(), self.name)
        return resolve_path(self.python_path)

    def sample(self) -> Any:
        """A real instantiation of a template; any other entity itself."""
        return self._sample

    @functools.cached_property
    def _sample(self) -> Any:
        resolved = self.resolve()
        return evaluate(self.sample_code) if self.sample_code else resolved

    def sample_object(self) -> Any:
        """An object of the sample type."""
        return evaluate(self.object_code or "T()", T=self.sample())


@dataclass(frozen=True)
class Deviation:
    """A fault of CUTLASS that the package does not copy."""

    id: str
    members: tuple[str, ...]
    upstream: str
    ours: str
    golden: str | None = None
    rows: str | None = None


@dataclass(frozen=True)
class Change:
    """A known difference between the documented version and CUTLASS 4.2."""

    members: tuple[str, ...]
    since: str
    what: str


def resolve_path(path: str) -> Any:
    """The value of a dotted name under the package; the package itself for an empty one."""
    return functools.reduce(getattr, filter(None, path.split(".")), importlib.import_module(PACKAGE))


def evaluate(code: str, **names: Any) -> Any:
    """The value of a Python expression over the package's top-level names and ``np``."""
    package = importlib.import_module(PACKAGE)
    exported = {name: getattr(package, name) for name in package.__all__}
    return eval(code, {**exported, "np": np, **names})


class Spec:
    """Every entity, deviation and known change, and the ways to name them."""

    def __init__(self, entities: Iterable[Entity]) -> None:
        self.entities = {entity.id: entity for entity in entities}
        self.members = {member.id: member for entity in self.entities.values() for member in entity.members}
        self.unported = {member.id: member for entity in self.entities.values() for member in entity.unported}
        self.deviations: dict[str, Deviation] = {}
        self.changes: list[Change] = []
        self._meanings: dict[str, set[tuple[Entity, str]]] = defaultdict(set)
        self._ids: dict[tuple[Entity, str], list[str]] = defaultdict(list)
        for entity in self.entities.values():
            for spelling, name in _spellings(entity):
                self._ids[entity, spelling].append(name)
                scopes = squeeze(spelling).split("::")
                for start in range(len(scopes)):
                    self._meanings["::".join(scopes[start:])].add((entity, spelling))

    def entity(self, name: str) -> Entity:
        """The entity called `name`, with or without its leading namespaces."""
        entity, spelling = self._meaning(name)
        if spelling != entity.id:
            raise SpecError(f"{name!r} is a member of {entity.id}, not an entity")
        return entity

    def find(self, name: str) -> list[str]:
        """The ids that `name` stands for: an entity's, or those of a member's overloads."""
        scope, _, member = name.rpartition("::")
        if not self._candidates(name) and member.isidentifier():
            owners = self._candidates(scope)
            if len(owners) == 1 and owners[0][0].tier not in LISTED_TIERS:
                return [f"{owners[0][0].id}::{member}"]
        return list(dict.fromkeys(self._ids[self._meaning(name)]))

    def _candidates(self, name: str) -> list[tuple[Entity, str]]:
        key = squeeze(name).removeprefix("cutlass::")
        found = sorted(self._meanings.get(key, ()), key=lambda meaning: meaning[1])
        whole = [(entity, spelling) for entity, spelling in found if squeeze(spelling) == key]
        entities = [(entity, spelling) for entity, spelling in found if spelling == entity.id]
        # `A::Params` is a member of A and an entity too, and both have one id.
        return (whole and ([each for each in whole if each in entities] or whole)) or entities or found

    def _meaning(self, name: str) -> tuple[Entity, str]:
        found = self._candidates(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise SpecError(f"{name!r} could be {' or '.join(spelling for _, spelling in found[:6])}")
        ending = "::" + squeeze(name).removeprefix("cutlass::")
        for each in self.unported.values():
            spellings = (f"::{each.id}", f"::{each.entity.id}::{each.name}")
            if any(squeeze(spelling).endswith(ending) for spelling in spellings):
                raise SpecError(f"{each.id} is marked as unported, so nothing can be said of it")
        nearest = difflib.get_close_matches(squeeze(name).removeprefix("cutlass::"), self._meanings, n=3)
        hint = f"; the nearest are {', '.join(nearest)}" if nearest else ""
        raise SpecError(f"the spec has no {name!r}{hint}")


def squeeze(name: str) -> str:
    """`name` without its spaces."""
    return "".join(name.split())


def _spellings(entity: Entity) -> Iterator[tuple[str, str]]:
    """Each way to name the entity or one of its members, and the id that it stands for."""
    if entity.kind != "function":
        yield entity.id, entity.id
    for name in entity.extensions:
        yield f"{entity.id}::{name}", f"{entity.id}::{name}"
    for member in entity.members:
        scope = member.id.removesuffix(member.label)
        names = {member.name, member.python_name} | ({entity.name} if member.kind == "function" else set())
        overload = member.label.removeprefix(member.name)
        endings = {overload, overload.removesuffix(" const"), f"({overload_key(member.declaration)})"}
        # A test of the bare name knows nothing of an overload that a later release added.
        for ending in endings if overload and member.label in entity.later else {"", *endings}:
            yield from ((f"{scope}{name}{ending}", member.id) for name in names)


def explicit_parameters(declaration: Declaration) -> tuple[Parameter, ...]:
    """What a Python call passes: the template parameters that C++ cannot deduce, then the function's own."""
    parameters = declaration.parameters or ()
    deduced = {word for parameter in parameters for word in re.findall(r"\w+\b(?!::)", parameter.type)}
    explicit = tuple(parameter for parameter in declaration.template or () if parameter.name not in deduced)
    if re.fullmatch(r"\w+<\w+>", declaration.name):
        explicit = (Parameter("typename"),)
    return explicit + parameters


def overload_key(declaration: Declaration) -> str:
    """The parameters' names, which tell one overload from another."""
    if declaration.name in ("operator++", "operator--"):
        return "int" if declaration.parameters else ""
    return ",".join(each.python_name or each.name or "T" for each in explicit_parameters(declaration))

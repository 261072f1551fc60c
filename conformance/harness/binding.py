"""Finds a spec member in the package: its holder, its signatures and its docstring."""

from __future__ import annotations

import ast
import enum
import functools
import importlib
import inspect
import itertools
import sys
import typing
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .spec import PACKAGE, Entity, Member, resolve_path

TYPE_LEVEL_KINDS = ("constant", "typedef", "enumerator", "nested", "static_method")


def object_class(sample: Any) -> type:
    """The Python class of the objects that a plain class or an instantiated template makes."""
    return sample if isinstance(sample, type) else sample._object


def classes_of(sample: Any) -> tuple[type, ...]:
    """Every Python class that may define a member of `sample`, the most derived first."""
    if isinstance(sample, type):
        instantiation = getattr(sample, "_type", None)
        return sample.__mro__ + (() if instantiation is None else type(instantiation).__mro__)
    return getattr(sample, "_object", object).__mro__[:-1] + type(sample).__mro__


def holder(member: Member) -> Any:
    """The type, object or module that has `member` as an attribute."""
    entity = member.entity
    if member.kind == "function":
        return resolve_path(entity.python_path.rpartition(".")[0])
    if member.kind in TYPE_LEVEL_KINDS:
        return entity.sample()
    return entity.sample_object() if member.kind == "attribute" else object_class(entity.sample())


def lookup(member: Member) -> Any:
    """The member's value in its entity's sample. Raises `AttributeError` if the package lacks it."""
    owner = holder(member)
    if member.kind == "operator":
        # `getattr` would find the metaclass's __call__.
        for base in owner.__mro__:
            if member.python_name in vars(base):
                return getattr(base, member.python_name)
        raise AttributeError(f"{owner.__name__} has no {member.python_name}")
    return getattr(owner, member.python_name)


def is_implemented(thing: Entity | Member) -> bool:
    """Whether the package has this name."""
    try:
        lookup(thing) if isinstance(thing, Member) else thing.resolve()
    except AttributeError:
        return False
    return True


def template_of(entity: Entity) -> Callable[..., Any]:
    """What takes the entity's template arguments."""
    resolved = entity.resolve()
    return typing.cast("Callable[..., Any]", getattr(resolved, "of", resolved))


def signatures(function: Callable[..., Any]) -> list[inspect.Signature]:
    """The declared overloads of a function or class, or else its one signature; without ``self``."""
    if isinstance(function, type):
        function = function.__init__ if function.__init__ is not object.__init__ else function.__new__  # type: ignore[misc]
    if function in (object.__init__, object.__new__):
        return [inspect.Signature()]
    overloads = typing.get_overloads(function) if inspect.isroutine(function) else []
    found = [inspect.signature(getattr(each, "__func__", each)) for each in overloads or [function]]
    return [
        each.replace(parameters=[p for name, p in each.parameters.items() if name not in ("self", "cls")])
        for each in found
    ]


def docstring(sample: Any, name: str) -> str | None:
    """The docstring of a member: a function's or property's own, or the string after its assignment."""
    for owner in classes_of(sample):
        if owner.__module__ in ("builtins", enum.__name__):
            continue
        if written := _docstrings(owner.__module__).get(f"{owner.__qualname__}.{name}"):
            return written
        value = vars(owner).get(name)
        is_described = inspect.isroutine(value) or isinstance(value, property | functools.cached_property)
        if is_described and value.__doc__:
            return inspect.cleandoc(value.__doc__)
    return None


def member_docstring(member: Member) -> str | None:
    """The prose for `member`. A constructor or nested class without its own has its class's."""
    if member.kind == "function":
        return inspect.getdoc(lookup(member))
    sample = member.entity.sample()
    written = docstring(sample, member.python_name)
    if written is None and member.kind in ("nested", "constructor"):
        return inspect.getdoc(lookup(member) if member.kind == "nested" else sample)
    if written is None and member.python_name == "__ne__":
        return "The opposite of ``==``."
    return written


@functools.cache
def _docstrings(module: str) -> dict[str, str]:
    """The strings that follow assignments in a module's classes and their ``__init__``, by qualified name."""
    found = {}

    def visit(body: list[ast.stmt], scope: str) -> None:
        for statement, following in itertools.zip_longest(body, body[1:]):
            if isinstance(statement, ast.ClassDef):
                visit(statement.body, f"{scope}{statement.name}.")
            elif isinstance(statement, ast.FunctionDef) and statement.name == "__init__":
                visit(statement.body, scope)
            match following:
                case ast.Expr(ast.Constant(str(text))) if isinstance(statement, ast.Assign | ast.AnnAssign):
                    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                    for target in targets:
                        found[scope + ast.unparse(target).removeprefix("self.")] = inspect.cleandoc(text)

    visit(ast.parse(inspect.getsource(sys.modules[module])).body, "")
    return found


def defined_names(owner: type) -> list[str]:
    """The names that one class annotates, then those that its ``__init__`` documents, then the rest."""
    documented = _docstrings(owner.__module__) if owner.__module__.startswith(PACKAGE) else {}
    paths = (path.rpartition(".") for path in documented)
    assigned = [name for scope, _, name in paths if scope == owner.__qualname__ and name not in vars(owner)]
    return [*inspect.get_annotations(owner), *assigned, *vars(owner)]


def public_names(sample: Any) -> set[str]:
    """The public attributes that a type and its objects' class have, apart from Python's own."""
    if isinstance(sample, enum.EnumType):
        return {*sample.__members__, *(name for name in vars(sample) if name[0] != "_")}
    owners = [owner for owner in classes_of(sample) if owner.__module__.startswith(PACKAGE)]
    names = {name for owner in owners for name in defined_names(owner)}
    names |= set() if isinstance(sample, type) else set(getattr(sample, "__dict__", ()))
    return {name for name in names if name[0] != "_"}


def public_modules() -> list[ModuleType]:
    """The package's public namespaces, apart from the one that needs PyTorch."""
    found = [importlib.import_module(name) for name in (PACKAGE, f"{PACKAGE}.explain")]
    for module in found:
        children = (getattr(module, name) for name in module.__all__)
        found += [child for child in children if isinstance(child, ModuleType) and child not in found]
    return found

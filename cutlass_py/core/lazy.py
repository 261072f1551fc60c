"""Namespaces whose members load on first use, and which say so of a name that is not ported."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Mapping
from typing import Any


def load_on_first_use(
    namespace: dict[str, Any], imports: Mapping[str, str], *, optional: Collection[str] = ()
) -> None:
    """Put off a package's ``from module import names`` until one of the names is asked for.

    The package repeats the imports under ``if TYPE_CHECKING``, where type checkers and freezers find them.

    Args:
        namespace: The package's ``globals()``.
        imports: The names, separated by spaces, that come from each relative module. "." gives submodules.
        optional: Public submodules that a program imports by itself. ``dir()`` lists them once it has.
    """
    package = namespace["__name__"]
    homes = {name: module for module, names in imports.items() for name in names.split()}

    def __getattr__(name: str) -> Any:
        if name not in homes:
            raise _missing(package, name)
        if homes[name] == ".":
            return importlib.import_module(f".{name}", package)
        namespace[name] = getattr(importlib.import_module(homes[name], package), name)
        return namespace[name]

    def __dir__() -> list[str]:
        others = (name for name in namespace if name.startswith("__") or name in optional)
        return sorted({*namespace["__all__"], *others})

    namespace.update(__getattr__=__getattr__, __dir__=__dir__)


def explain_missing_names(namespace: dict[str, Any]) -> None:
    """For a package, given by its ``globals()``, that does not call `load_on_first_use`."""

    def __getattr__(name: str) -> Any:
        raise _missing(namespace["__name__"], name)

    namespace["__getattr__"] = __getattr__


def _missing(package: str, name: str) -> AttributeError:
    message = f"module {package!r} has no attribute {name!r}"
    if name.startswith("_"):
        return AttributeError(message)

    from .unported import UNPORTED

    scope = package.partition(".")[2]
    if name in UNPORTED.get(scope, "").split():
        message += f": CUTLASS's {'::'.join(filter(None, [*scope.split('.'), name]))} is not ported"
    return AttributeError(
        f"{message}. The manual's Limits page (docs/limits.md) says what the package leaves out"
    )

"""Namespaces whose members load on first use."""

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
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if homes[name] == ".":
            return importlib.import_module(f".{name}", package)
        namespace[name] = getattr(importlib.import_module(homes[name], package), name)
        return namespace[name]

    def __dir__() -> list[str]:
        others = (name for name in namespace if name.startswith("__") or name in optional)
        return sorted({*namespace["__all__"], *others})

    namespace.update(__getattr__=__getattr__, __dir__=__dir__)

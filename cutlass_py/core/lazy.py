"""Namespaces whose members load on first use."""

from __future__ import annotations

import importlib
from typing import Any


def load_on_first_use(namespace: dict[str, Any], **homes: str) -> None:
    """Make a package import each name from its submodule `homes[name]` when it is first asked for.

    `namespace` is the package's ``globals()``. A name that is its own home is the submodule itself.
    """
    package = namespace["__name__"]

    def __getattr__(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f".{homes[name]}", package)
        namespace[name] = module if homes[name] == name else getattr(module, name)
        return namespace[name]

    namespace.update(__getattr__=__getattr__, __dir__=lambda: sorted({*namespace, *namespace["__all__"]}))

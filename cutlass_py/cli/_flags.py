"""Flags that several commands have."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

ANY_TENSOR = "*:column"

_T = TypeVar("_T")


def flag(name: str, metavar: str, help: str, **options: Any) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=help, **options)


def parsed(name: str, text: str, parse: Callable[[str], _T]) -> _T:
    """The value of a flag in the profiler's syntax."""
    try:
        return parse(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=f"--{name}") from None


TensorA = Annotated[str, flag("A", "TYPE:LAYOUT", "A's type and layout; * is B's type, or f16.")]
TensorB = Annotated[str, flag("B", "TYPE:LAYOUT", "B's type and layout; * is A's type.")]
TensorC = Annotated[str, flag("C", "TYPE:LAYOUT", "Those of C and the output; * is matmul's default.")]

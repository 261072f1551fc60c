"""Flags that several commands have."""

from typing import Annotated, Any

import typer

ANY_TENSOR = "*:column"


def flag(name: str, metavar: str, help: str, **options: Any) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=help, **options)


TensorA = Annotated[str, flag("A", "TYPE:LAYOUT", "A's type and layout; * is B's type, or f16.")]
TensorB = Annotated[str, flag("B", "TYPE:LAYOUT", "B's type and layout; * is A's type.")]
TensorC = Annotated[str, flag("C", "TYPE:LAYOUT", "Those of C and the output; * is matmul's default.")]

"""``cutlass-py explain``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..explain import explain as explanation_of
from ._flags import ANY_TENSOR, TensorA, TensorB, TensorC, flag, parsed
from ._problems import Case, matmul_product, plan_without_memory
from ._types import parse_type
from ._values import listed, tensor


def explain(
    context: typer.Context,
    type: Annotated[
        str | None, typer.Argument(help="An instantiated template, as in C++ or Python.", show_default=False)
    ] = None,
    m: Annotated[int, flag("m", "N", "Rows of A and C.", min=1)] = 1024,
    n: Annotated[int, flag("n", "N", "Columns of B and C.", min=1)] = 1024,
    k: Annotated[int, flag("k", "N", "Columns of A and rows of B.", min=1)] = 1024,
    batch_count: Annotated[int, flag("batch_count", "N", "Products in a batch.", min=1)] = 1,
    a: TensorA = ANY_TENSOR,
    b: TensorB = ANY_TENSOR,
    c: TensorC = ANY_TENSOR,
    compute_capability: Annotated[
        int | None, flag("cc", "N", "The compute capability of the card.", show_default="90")
    ] = None,
    skew: Annotated[int | None, flag("skew", "N", "A skew to try in place of the type's own.")] = None,
    svg: Annotated[Path | None, flag("svg", "FILE", "Also write the figure here.")] = None,
) -> None:
    """Explain a type's threads and bank conflicts, or the kernel that matmul would choose for a problem."""
    problem_flags = ("m", "n", "k", "batch_count", "a", "b", "c")
    if type and any(getattr(context.get_parameter_source(x), "name", "") != "DEFAULT" for x in problem_flags):
        raise typer.BadParameter("give either a type or a problem's flags, not both")
    tensors = [parsed(name, text, listed(tensor)) for name, text in {"A": a, "B": b, "C": c}.items()]
    if max(map(len, tensors)) > 1:
        raise typer.BadParameter("explain takes one problem, not a list")
    try:
        case = Case(m, n, k, batch_count, tensors[0][0], tensors[1][0], tensors[2][0])
        subject = plan_without_memory(matmul_product(case)) if type is None else parse_type(type)
        explanation = explanation_of(subject, skew=skew, compute_capability=compute_capability)
        if svg:
            svg.write_text(explanation.svg(), encoding="utf-8")
    except (TypeError, ValueError, OverflowError, OSError) as error:
        raise typer.BadParameter(str(error)) from None
    typer.echo(str(explanation))

"""``cutlass-py profile``. Its flags are ``cutlass_profiler``'s."""

from __future__ import annotations

import itertools
import math
from typing import Annotated, Any, Literal

import typer

from ._devices import Cpu, best_device
from ._flags import ANY_TENSOR, TensorA, TensorB, TensorC, flag
from ._measure import Arguments, Result, Settings, measure
from ._values import MAX_PROBLEMS, scalar, sizes, sweep, tensor

_COLUMNS = "{:>6} {:>6} {:>6} {:>7}  {:<12} {:<12} {:<12} {:>5} {:>5}  {:<13} {:>11} {:>8} {:>9}  {}"
_HEADINGS = "m,n,k,batch,A,B,C,alpha,beta,Disposition,Runtime ms,GiB/s,GFLOP/s,Kernel"


def profile(
    operation: Annotated[
        Literal["gemm"], flag("operation", "gemm", "What to profile.", case_sensitive=False)
    ] = "gemm",
    m: Annotated[str | None, flag("m", "SIZES", "Rows of A and C.", show_default="1024")] = None,
    n: Annotated[str | None, flag("n", "SIZES", "Columns of B and C.", show_default="1024")] = None,
    k: Annotated[str | None, flag("k", "SIZES", "Columns of A and rows of B.", show_default="1024")] = None,
    batch_count: Annotated[
        str | None,
        flag("batch_count", "SIZES", "Products in a batch.", show_default="1; 8 if no size is given"),
    ] = None,
    a: TensorA = ANY_TENSOR,
    b: TensorB = ANY_TENSOR,
    c: TensorC = ANY_TENSOR,
    alpha: Annotated[str, flag("alpha", "NUMBERS", "The scale of the product.")] = "1",
    beta: Annotated[str, flag("beta", "NUMBERS", "The scale of C.")] = "0",
    seed: Annotated[int, flag("seed", "N", "The seed of the random inputs.", min=0)] = 2019,
    warmup_iterations: Annotated[
        int | None, flag("warmup-iterations", "N", "Untimed calls.", min=0, show_default="10; fewer if slow")
    ] = None,
    profiling_iterations: Annotated[
        int | None,
        flag("profiling-iterations", "N", "Timed calls.", min=1, show_default="100; fewer if slow"),
    ] = None,
    verification_enabled: Annotated[
        Literal["true", "false", "1", "0"],
        flag(
            "verification-enabled", "true|false", "Check every element against float64.", case_sensitive=False
        ),
    ] = "true",
) -> None:
    """Run, verify and time GEMMs on the best device here.

    Every combination of the values is run. A problem's flags take comma lists.
    Sizes also take first:last:step. A tensor is type:layout, as in --A=f16:row.
    """
    batch_count = batch_count or ("1" if m or n or k else "8")
    size_flags = {"m": m, "n": n, "k": k, "batch_count": batch_count}
    axes: list[list[Any]] = [
        sweep(flag, "1024" if text is None else text, sizes) for flag, text in size_flags.items()
    ]
    axes += [sweep(flag, text, tensor) for flag, text in {"A": a, "B": b, "C": c}.items()]
    axes += [sweep(flag, text, scalar) for flag, text in {"alpha": alpha, "beta": beta}.items()]
    settings = Settings(seed, warmup_iterations, profiling_iterations, verification_enabled in ("true", "1"))
    device = best_device()
    problems = _problems(axes, device)

    typer.echo(f"{operation.upper()} on {device.name}\n")
    typer.echo(_COLUMNS.format(*_HEADINGS.split(",")))
    failed = False
    for arguments in problems:
        result = measure(arguments, settings, device)
        typer.echo(_row(arguments, result))
        if result.reason:
            typer.echo(result.reason, err=True)
            failed = True
    raise typer.Exit(int(failed))


def _problems(axes: list[list[Any]], device: Cpu) -> list[Arguments]:
    """Every combination. A sweep that could not finish is refused before it starts."""
    if (count := math.prod(map(len, axes))) > MAX_PROBLEMS:
        raise typer.BadParameter(f"the sweep has {count:,} problems, but may have {MAX_PROBLEMS:,}")
    problems = [Arguments(*values) for values in itertools.product(*axes)]
    largest = max(problems, key=lambda arguments: arguments.bytes)
    # Each array is drawn in a wider type, and kept for the check.
    if (needed := 4 * largest.bytes) > device.memory_bytes():
        raise typer.BadParameter(
            f"m={largest.m}, n={largest.n}, k={largest.k}, batch_count={largest.batch_count} needs about "
            f"{needed // 10**9:,} GB, but there are {device.memory_bytes() / 1e9:.0f}"
        )
    return problems


def _row(arguments: Arguments, result: Result) -> str:
    types = [f"{element.short_name}:{layout}" for element, layout, _, _ in arguments.matrices]
    speeds = ["", "", ""]
    if seconds := result.seconds:
        rates = arguments.bytes / seconds / 2**30, arguments.flops / seconds / 1e9
        speeds = [f"{seconds * 1e3:.4f}", *(f"{rate:.1f}" for rate in rates)]
    scales = f"{arguments.alpha:g}", f"{arguments.beta:g}"
    return _COLUMNS.format(*arguments[:4], *types, *scales, result.disposition, *speeds, result.kernel)

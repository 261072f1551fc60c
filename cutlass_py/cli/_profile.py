"""``cutlass-py profile``. Its flags are ``cutlass_profiler``'s."""

from __future__ import annotations

import itertools
import math
from typing import Annotated, Any, Literal

import typer

from ._devices import Cpu, best_device
from ._measure import Arguments, Result, Settings, measure
from ._values import MAX_PROBLEMS, scalar, sizes, sweep, tensor

_COLUMNS = "{:>6} {:>6} {:>6} {:>7}  {:<12} {:<12} {:<12} {:>5} {:>5}  {:<13} {:>11} {:>8} {:>9}  {}"
_HEADINGS = "m,n,k,batch,A,B,C,alpha,beta,Disposition,Runtime ms,GiB/s,GFLOP/s,Kernel"


def _flag(names: str, metavar: str, help: str, **options: Any) -> Any:
    return typer.Option(*(f"--{name}" for name in names.split()), metavar=metavar, help=help, **options)


def profile(
    operation: Annotated[
        Literal["gemm"], _flag("operation", "gemm", "What to profile.", case_sensitive=False)
    ] = "gemm",
    m: Annotated[str | None, _flag("m", "SIZES", "Rows of A and C.", show_default="1024")] = None,
    n: Annotated[str | None, _flag("n", "SIZES", "Columns of B and C.", show_default="1024")] = None,
    k: Annotated[str | None, _flag("k", "SIZES", "Columns of A and rows of B.", show_default="1024")] = None,
    batch_count: Annotated[
        str | None,
        _flag("batch_count", "SIZES", "Products in a batch.", show_default="1; 8 if no size is given"),
    ] = None,
    a: Annotated[str, _flag("A", "TENSORS", "A's type and layout; * is B's type, or f16.")] = "*:column",
    b: Annotated[str, _flag("B", "TENSORS", "B's type and layout; * is A's type.")] = "*:column",
    c: Annotated[
        str, _flag("C", "TENSORS", "Those of C and the output; * is matmul's default.")
    ] = "*:column",
    alpha: Annotated[str, _flag("alpha", "NUMBERS", "The scale of the product.")] = "1",
    beta: Annotated[str, _flag("beta", "NUMBERS", "The scale of C.")] = "0",
    seed: Annotated[int, _flag("seed", "N", "The seed of the random inputs.", min=0)] = 2019,
    warmup_iterations: Annotated[
        int | None, _flag("warmup-iterations", "N", "Untimed calls.", min=0, show_default="10; fewer if slow")
    ] = None,
    profiling_iterations: Annotated[
        int | None,
        _flag("profiling-iterations", "N", "Timed calls.", min=1, show_default="100; fewer if slow"),
    ] = None,
    verification_enabled: Annotated[
        Literal["true", "false", "1", "0"],
        _flag(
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
    tensors = (arguments.A, arguments.B, arguments.C)
    types = [
        str(each._replace(element=element)) for each, element in zip(tensors, arguments.types, strict=True)
    ]
    speeds = ["", "", ""]
    if seconds := result.seconds:
        rates = arguments.bytes / seconds / 2**30, arguments.flops / seconds / 1e9
        speeds = [f"{seconds * 1e3:.4f}", *(f"{rate:.1f}" for rate in rates)]
    scales = f"{arguments.alpha:g}", f"{arguments.beta:g}"
    return _COLUMNS.format(*arguments[:4], *types, *scales, result.disposition, *speeds, result.kernel)

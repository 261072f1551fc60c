"""``cutlass-py cache``."""

from __future__ import annotations

import itertools
import math
import re
from datetime import datetime
from typing import Annotated, Any

import typer

from ..backends.cuda import tuning
from ..backends.cuda.common.gpu import TYPICAL_GPUS, Gpu
from ..backends.cuda.common.kernel import Source
from ..backends.cuda.planning import selection
from ..backends.cuda.planning.route import Route
from ..backends.cuda.runtime import cache, compiler
from ..backends.problem import Problem
from ._devices import driver_version
from ._flags import TensorA, TensorB, TensorC, flag, parsed
from ._problems import Case, matmul_product, plan_without_memory
from ._values import MAX_RUNS, Tensor, listed, scalar, sizes, tensor

app = typer.Typer(help="List, clear or prebuild the kernels in the disk cache.", no_args_is_help=True)


@app.command("list")
def list_kernels() -> None:
    """Show each cached kernel."""
    total = 0
    entries = cache.entries()
    for path in entries:
        cubin = cache.read(path.stem)
        if cubin is None:
            typer.echo(f"{path.stem[:12]}  damaged or unreadable")
            continue
        architecture, entry = (re.search(pattern, cubin) for pattern in (rb"(sm_\d+a?)", rb"\.text\.(\w+)"))
        names = [found[1].decode() if found else "?" for found in (architecture, entry)]
        built = datetime.fromtimestamp(path.stat().st_mtime).strftime("%Y-%m-%d %H:%M")
        typer.echo(f"{path.stem[:12]}  {names[0]:7} {len(cubin) / 1e3:7.1f} kB  {built}  {names[1]}")
        total += len(cubin)
    typer.echo(f"{len(entries)} kernels, {total / 1e6:.1f} MB, in {cache.folder()}")


@app.command()
def clear(
    also_tuning: Annotated[
        bool, typer.Option("--tuning", help="Also delete what autotune measured.")
    ] = False,
) -> None:
    """Delete the cached kernels, and no other file."""
    entries = cache.entries()
    try:
        for path in entries + [tuning.path()] * also_tuning:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise _failure(error) from None
    typer.echo(f"Deleted {len(entries)} kernels{' and the tuning file' * also_tuning} from {cache.folder()}")


@app.command()
def build(
    m: Annotated[str, flag("m", "SIZES", "Rows of A and C.")],
    n: Annotated[str, flag("n", "SIZES", "Columns of B and C.")],
    k: Annotated[str, flag("k", "SIZES", "Columns of A and rows of B.")],
    batch_count: Annotated[str, flag("batch_count", "SIZES", "Products in a batch.")] = "1",
    a: TensorA = "*:row",
    b: TensorB = "*:row",
    c: TensorC = "*:row",
    alpha: Annotated[str, flag("alpha", "NUMBERS", "The scale of the product.")] = "1",
    beta: Annotated[str, flag("beta", "NUMBERS", "The scale of C.")] = "0",
    bias: Annotated[str, flag("bias", "TYPES", "The type of a bias for each column, or none.")] = "none",
    activation: Annotated[str, flag("activation", "NAMES", "One of matmul's, or none.")] = "none",
    compute_capability: Annotated[
        int | None, flag("cc", "N", "The compute capability to build for.", show_default="this GPU's")
    ] = None,
    candidates: Annotated[
        int, flag("candidates", "N", "Build the best N kernels of each problem.", min=1)
    ] = 1,
) -> None:
    """Compile the kernels that matmul would choose for these problems. With --cc it needs no GPU.

    The flags take lists and ranges, as profile's do, but a matrix is row-major unless it is given a layout.
    """
    gpu = _gpu(compute_capability)
    size_flags = {"m": m, "n": n, "k": k, "batch_count": batch_count}
    axes: list[tuple[Any, ...]] = [parsed(name, text, sizes) for name, text in size_flags.items()]
    axes += [parsed(name, text, listed(_row_major)) for name, text in {"A": a, "B": b, "C": c}.items()]
    axes.append((Tensor(),))  # D is like C.
    axes += [parsed(name, text, listed(scalar)) for name, text in {"alpha": alpha, "beta": beta}.items()]
    axes.append(parsed("bias", bias, listed(lambda item: None if item == "none" else tensor(item))))
    axes.append(parsed("activation", activation, listed(lambda item: None if item == "none" else item)))
    if (count := math.prod(map(len, axes))) > MAX_RUNS:
        raise typer.BadParameter(f"the sweep has {count:,} problems, but may have {MAX_RUNS:,}")

    sources: set[Source] = set()
    try:
        for *values, addend, function in itertools.product(*axes):
            plan = plan_without_memory(matmul_product(Case(*values)), addend, function)
            sources |= _sources(plan._problem, gpu, candidates)
    except (TypeError, ValueError, OverflowError) as error:
        raise typer.BadParameter(str(error)) from None
    try:
        keys = {source: compiler.cache_key(source) for source in sources}
        missing = [source for source, key in keys.items() if cache.read(key) is None]
        compiler.cubins(missing)
    except (ImportError, RuntimeError) as error:
        raise _failure(error) from None
    if lost := sum(cache.read(key) is None for key in keys.values()):
        raise _failure(f"{lost} kernels were not kept, as {cache.folder()} cannot be written or is full")
    typer.echo(
        f"{count} problems take {len(sources)} kernels on {gpu.name} ({gpu.architecture}); "
        f"compiled {len(missing)} into {cache.folder()}"
    )


def _row_major(item: str) -> Tensor:
    return tensor(item if ":" in item else f"{item}:row")


def _gpu(capability: int | None) -> Gpu:
    if capability is None and driver_version():
        from ..backends.cuda.runtime import driver

        return driver.gpu(0)
    if capability not in TYPICAL_GPUS:
        reason = "there is no GPU here, so give" if capability is None else f"{capability} is not"
        raise typer.BadParameter(f"{reason} one of {', '.join(map(str, TYPICAL_GPUS))}", param_hint="--cc")
    return TYPICAL_GPUS[capability]


def _sources(problem: Problem, gpu: Gpu, candidates: int) -> set[Source]:
    shortlist = selection.shortlist(problem, gpu)
    configs = [] if shortlist else [config for _, config in selection.ranked(problem, gpu)[:candidates]]
    if tuned := tuning.lookup(problem, gpu):
        configs.append(tuned)
    routes = (Route(problem.normalized(), config) for config in configs)
    return {*shortlist, *(kernel.source for route in routes for _, kernel in route.kernels(gpu))}


def _failure(reason: object) -> typer.Exit:
    typer.echo(f"Error: {reason}", err=True)
    return typer.Exit(1)

"""The results as text, with the labels that ``cutlass_profiler`` prints."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ... import library
from .files import arguments, row, telling
from .measure import Result
from .options import Options


def block(result: Result, problem_count: int) -> str:
    kernel, figures = result.kernel, row(result)
    flags = arguments(result) | kernel.flags
    lines = {
        "Problem ID": f"{result.problem} of {problem_count}",
        "Provider": kernel.provider,
        "Operation": kernel.name,
        "Status": library.to_string(result.status, True),
        "Disposition": _disposition(result),
        "Reason": result.reason,
        "Arguments": " ".join(f"--{name}={shlex.quote(str(value))}" for name, value in flags.items()),
        "Bytes": f"{figures['Bytes']} bytes",
        "FLOPs": f"{figures['Flops']} flops",
    }
    if result.seconds:
        lines |= {
            "Runtime": f"{figures['Runtime']} ms",
            "Memory": f"{figures['GB/s']} GiB/s",
            "Math": f"{figures['GFLOPs']} GFLOP/s",
        }
    return "\n" + "\n".join(f"{label:>12}: {text}" for label, text in lines.items() if text)


def summary(results: Sequence[Result], options: Options) -> str:
    """A line for each result. Of the arguments, it has the sizes and whichever others vary."""
    peers = {(x.problem, x.kernel.product): x.seconds for x in results if x.kernel.provider == "cuBLAS"}
    ours = [each for each in results if each.kernel.provider != "cuBLAS"] or list(results)
    if options.sort_results:
        ours.sort(key=lambda result: result.kernel.product.flops / result.kernel.product.bytes)
    if options.sort_results_flops_per_sec:
        ours.sort(key=lambda result: -result.gflops)
    problems = list(map(arguments, ours))
    names = [*"mnk", *telling(problems, "mnk")]

    table = [[*names, "Disposition", "ms", "GFLOP/s", *["vs cuBLAS"] * any(peers.values()), "Operation"]]
    for result, problem in zip(ours, problems, strict=True):
        seconds, peer = result.seconds, peers.get((result.problem, result.kernel.product))
        speeds = [f"{seconds * 1e3:.4f}", f"{result.gflops:,.1f}"] if seconds else ["", ""]
        speeds += [f"{peer / seconds:.2f}x" if peer and seconds else ""] * any(peers.values())
        table.append(
            [*(str(problem[name]) for name in names), _disposition(result), *speeds, result.kernel.name]
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    widths[-1] = 0
    return "\n" + "\n".join("  ".join(map(str.rjust, line, widths)) for line in table)


def fastest(results: Sequence[Result], scope: str) -> str | None:
    timed = [each for each in results if each.seconds and each.kernel.provider == "CUTLASS"]
    if not timed:
        return None
    best = max(timed, key=lambda result: result.gflops)
    sizes = "x".join(map(str, best.kernel.product.mnk))
    return f"\nFastest {scope}: {best.kernel.name}, with {best.gflops:,.1f} GFLOP/s at {sizes}"


def _disposition(result: Result) -> str:
    return result.disposition.replace("_", " ").capitalize()

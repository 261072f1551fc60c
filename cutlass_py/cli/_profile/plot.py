"""``--plot``: speed against the size that a sweep varies most, or a bar for each result."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from .._problems import SIZES
from .files import arguments, telling
from .kernels import Chosen
from .measure import Result

_MOST_LINES = 8
_MOST_BARS = 40

# Text stays searchable in the SVG, and is never read as a formula, whatever the user's matplotlibrc says.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False}


def plot(results: Sequence[Result], device: str, path: Path) -> None:
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(8, 4))
        if timed := [result for result in results if result.seconds]:
            _draw(figure, timed, device)
        else:
            figure.suptitle("Nothing was timed")
        figure.savefig(path, bbox_inches="tight")  # The page grows to fit long names.


def _draw(figure: Figure, timed: Sequence[Result], device: str) -> None:
    problems = list(map(arguments, timed))
    counts = {name: len({problem[name] for problem in problems}) for name in problems[0]}
    axis = max(SIZES, key=counts.__getitem__)
    has_lines = counts[axis] > 1
    unit, scale = ("TFLOP/s", 1e-3) if max(each.gflops for each in timed) >= 1e4 else ("GFLOP/s", 1.0)

    others = telling(problems, [axis])
    series: dict[str, dict[int, float]] = defaultdict(dict)
    for result, problem in zip(timed, problems, strict=True):
        kernel = result.kernel
        name = "cuBLAS" if kernel.provider == "cuBLAS" else kernel.name
        if isinstance(kernel, Chosen) and has_lines:
            name = "matmul"  # Its kernel changes along the axis.
        varying = [f"{each}={problem[each]}" for each in others]
        varying += [
            f"{x}={kernel.flags[x]}"
            for x in ("split_k_slices", "raster_order")
            if kernel.flags.get(x, 1) != 1
        ]
        # A search times several kernels at one size, and the fastest is drawn.
        speeds, size = series[" ".join([name, *varying])], problem[axis]
        speeds[size] = max(speeds.get(size, 0), result.gflops * scale)

    best = {name: max(speeds.values()) for name, speeds in series.items()}
    names = sorted(best, key=best.__getitem__, reverse=True)[: _MOST_LINES if has_lines else _MOST_BARS]
    axes = figure.add_subplot()
    if has_lines:
        for name in names:
            points = sorted(series[name].items())
            axes.plot(*zip(*points, strict=True), marker="o" if len(points) <= 50 else "", label=name)
        axes.set(xlabel=axis, ylabel=unit, ylim=(0, 1.05 * best[names[0]]))
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.15), frameon=False)
    else:
        figure.set_figheight(0.5 + 0.3 * len(names))
        colours = ["grey" if name.startswith("cuBLAS") else "C0" for name in names]
        axes.bar_label(axes.barh(names, [best[x] for x in names], color=colours), fmt="%.4g", padding=3)
        axes.set(xlabel=unit, xlim=(0, 1.12 * best[names[0]]), ylim=(len(names) - 0.4, -0.6))

    notes = textwrap.wrap(" ".join(f"{x}={problems[0][x]}" for x in counts if counts[x] == 1), 80)
    if len(names) < len(series):
        notes.append(f"These are the fastest {len(names)} of {len(series)}.")
    subtitle = axes.set_title("\n".join(notes), loc="left", fontsize="medium")
    axes.annotate(f"{unit} on {device}", (0, 1.0), (0, 6), subtitle, "offset points", weight="bold", size=12)

"""``--plot``: speed against the size that a sweep varies most, or a bar for each result."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from ...explain._svg import PALETTE, WIDTH, Figure
from .._problems import SIZES
from .files import arguments, telling
from .kernels import Chosen
from .measure import Result

_LEFT, _HEIGHT, _MOST_BARS = 44, 220, 40
_BAR = 30


def plot(results: Sequence[Result], device: str) -> str:
    timed = [result for result in results if result.seconds]
    figure = Figure("cutlass-py profile")
    if not timed:
        figure.heading("Nothing was timed")
        return str(figure)
    problems = list(map(arguments, timed))
    counts = {name: len({problem[name] for problem in problems}) for name in problems[0]}
    axis = max(SIZES, key=counts.__getitem__)
    unit, scale = ("TFLOP/s", 1e-3) if max(each.gflops for each in timed) >= 1e4 else ("GFLOP/s", 1.0)
    figure.heading(f"{unit} on {device}")
    figure.paragraph(" ".join(f"{name}={problems[0][name]}" for name in counts if counts[name] == 1))

    others = telling(problems, [axis])
    series: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for result, problem in zip(timed, problems, strict=True):
        kernel = result.kernel
        name = "cuBLAS" if kernel.provider == "cuBLAS" else kernel.name
        if isinstance(kernel, Chosen) and counts[axis] > 1:
            name = "matmul"  # Its kernel changes along the axis.
        varying = [f"{each}={problem[each]}" for each in others]
        varying += [
            f"{x}={kernel.flags[x]}"
            for x in ("split_k_slices", "raster_order")
            if kernel.flags.get(x, 1) != 1
        ]
        series[" ".join([name, *varying])].append((problem[axis], result.gflops * scale))

    ranked = sorted(series.items(), key=lambda item: -max(speed for _, speed in item[1]))
    shown = ranked[: len(PALETTE) if counts[axis] > 1 else _MOST_BARS]
    if counts[axis] > 1:
        _draw_lines(figure, shown, axis)
    else:
        _draw_bars(figure, [(name, max(speed for _, speed in points)) for name, points in shown])
    if len(shown) < len(ranked):
        figure.paragraph(f"These are the fastest {len(shown)} of {len(ranked)}.")
    return str(figure)


def _draw_bars(figure: Figure, bars: Sequence[tuple[str, float]]) -> None:
    for name, speed in bars:
        length = (WIDTH - _LEFT) * speed / bars[0][1]
        _label(figure, 0, 6, name)
        figure.box(0, 12, length, 10, PALETTE[6 if name.startswith("cuBLAS") else 0], 0.8)
        figure.label(length + 4, 17, f"{speed:.4g}", 10, "start")
        figure.y += _BAR


def _draw_lines(figure: Figure, series: Sequence[tuple[str, list[tuple[int, float]]]], axis: str) -> None:
    sizes = sorted({size for _, points in series for size, _ in points})
    highest = max(speed for _, points in series for _, speed in points)
    decade = 10 ** math.floor(math.log10(highest / 5))
    step = next((digit * decade for digit in (1, 2, 5) if 5 * digit * decade >= highest), 10 * decade)
    ticks = math.ceil(highest / step)

    def place(size: float, speed: float) -> tuple[float, float]:
        across = (size - sizes[0]) / max(1, sizes[-1] - sizes[0])
        return _LEFT + (WIDTH - _LEFT - 20) * across, 8 + _HEIGHT * (1 - speed / (ticks * step))

    for tick in range(ticks + 1):
        start = place(sizes[0], tick * step)
        figure.line([start, (WIDTH - 20, start[1])], PALETTE[6], 0.4)
        figure.label(_LEFT - 6, start[1], f"{tick * step:g}", 10, "end")
    taken = -math.inf
    for size in sizes:
        if (x := place(size, 0)[0]) >= taken + 50:
            figure.label(taken := x, _HEIGHT + 20, size)
    figure.label((WIDTH + _LEFT) / 2, _HEIGHT + 34, axis, 11)
    for (_, points), colour in zip(series, PALETTE, strict=False):
        best = dict(sorted(points))  # A search has several speeds at a size, and the last is the highest.
        figure.line([place(*point) for point in best.items()], colour, 1.6)
        for x, y in (place(*point) for point in best.items() if len(best) <= 50):
            figure.box(x - 2.5, y - 2.5, 5, 5, colour, 1)
    figure.y += _HEIGHT + 44
    for (name, _), colour in zip(series, PALETTE, strict=False):
        figure.box(0, 2, 10, 10, colour, 1)
        _label(figure, 14, 7, name)
        figure.y += 15


def _label(figure: Figure, x: float, y: float, name: str) -> None:
    figure.label(x, y, name, min(10, (WIDTH - x) / (0.6 * len(name))), "start")

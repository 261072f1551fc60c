"""A saved part of the benchmark, as tables and a chart."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from .markup import Html, blocks, plain, raw, table, tag

_Row = dict[str, Any]

# Results get three decimals, so that a near miss does not round to its target.
_GROUP_COLUMNS = {
    "rows": ("Rows", "d"),
    "geometric_mean": ("Geometric mean", ".3f"),
    "geometric_mean_target": ("Target", ".2f"),
    "least": ("Worst row", ".3f"),
    "least_target": ("Target", ".2f"),
    "against_tuned": ("Against tuned", ".3f"),
}


def benchmark_text(result: dict[str, Any]) -> str:
    machine, rows = result["machine"], result["rows"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    source = plain(f"Measured on {machine['device']} at commit `{machine['commit']}`, with {versions}.")
    if not any("group" in row for row in rows):
        header = "Measure", "Result", "Target", "Verdict"
        return blocks(table(header, map(_figure_row, rows), "index figures"), source)
    groups = _groups(result["groups"]) if result["groups"] else None  # There are none if every row failed.
    return blocks(groups, raw(_chart(rows), _details(rows)), source)


def readable(value: float) -> str:
    """Three significant digits, with no exponent: 9,120 and 0.00123."""
    return f"{Decimal(f'{value:.3g}'):,f}"


def _verdict(figures: _Row) -> str:
    """Nothing for a figure that has no target."""
    return {True: "met", False: "**missed**", None: ""}[figures.get("met")]


def _number(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)


def _figure_row(row: _Row) -> tuple[str, ...]:
    targets = (
        f"{key.replace('_', ' ')} {readable(row[key])}" for key in ("at_most", "at_least") if key in row
    )
    found = f"{readable(row['value'])} {row['unit']}" if row.get("value") is not None else row["status"]
    return plain(row["name"]), plain(found), plain(next(targets, "")), _verdict(row)


def _groups(groups: dict[str, _Row]) -> str:
    columns = {
        key: column
        for key, column in _GROUP_COLUMNS.items()
        if any(group.get(key) is not None for group in groups.values())
    }
    rows = [
        (plain(name), *(_number(group.get(key), form) for key, (_, form) in columns.items()), _verdict(group))
        for name, group in groups.items()
    ]
    return table(("Group", *(title for title, _ in columns.values()), "Verdict"), rows, "numbers")


def _chart(rows: Sequence[_Row]) -> Html:
    """Bars from the line of equal speed, on a log scale so that a loss looks as large as the same gain."""
    logs = [math.log2(row["ratio"]) for row in rows if row["status"] == "ok"]
    low, high = min([-1, *map(math.floor, logs)]), max([1, *map(math.ceil, logs)])

    def percent(log: float) -> float:
        return 100 * (log - low) / (high - low)

    def line(name: str, track: Sequence[Html], figure: str, style: str = "") -> Html:
        cells = tag("span", name), tag("span", *track, class_="track"), tag("span", figure)
        return tag("div", *cells, class_=f"bar-row {style}")

    def bar(row: _Row) -> Html:
        if row["status"] != "ok":
            return line(row["name"], [], row["status"], "loss")
        start, end = sorted((percent(0), percent(math.log2(row["ratio"]))))
        span = tag("b", style=f"left:{start:.2f}%;width:{end - start:.2f}%")
        return line(row["name"], [span], f"{row['ratio']:.2f}", "loss" if row["ratio"] < 1 else "gain")

    labelled = [log for log in range(low, high + 1) if log % math.ceil((high - low) / 5) == 0]
    ticks = [tag("i", f"{2.0**log:g}", style=f"left:{percent(log):.2f}%") for log in labelled]
    lines = []
    for group in dict.fromkeys(row["group"] for row in rows):
        members = [row for row in rows if row["group"] == group]
        lines.append(line(group, ticks, "", "group"))
        lines += map(bar, sorted(members, key=lambda row: -row.get("ratio", 0)))
    caption = tag("figcaption", "The peer's time over ours, on a log scale. Above 1, cutlass_py is faster.")
    return tag("figure", caption, *lines, class_="chart", style=f"--even:{percent(0):.2f}%")


def _joined(*keys: str, by: str = " ") -> Callable[[_Row], str]:
    return lambda row: by.join(str(row[key]) for key in keys if row.get(key) not in (None, "none"))


def _figure(key: str, form: str) -> Callable[[_Row], str]:
    return lambda row: "" if row.get(key) is None else format(row[key], form)


_ROW_COLUMNS = {
    "Row": _joined("name"),
    "Ratio": _figure("ratio", ".2f"),
    "Ours, µs": _figure("ours_us", ",.1f"),
    "Peer, µs": _figure("peer_us", ",.1f"),
    "Tuned, µs": _figure("tuned_us", ",.1f"),
    "TFLOP/s": _figure("tflops", ",.1f"),
    "TB/s": _figure("tb_per_s", ".2f"),
    "Batch, M, N, K": _joined("batch", "m", "n", "k", by=", "),
    "Type": _joined("dtype", "order", "epilogue"),
    "Peer": _joined("peer"),
    "Kernel": lambda row: row.get("reason") or row.get("kernel") or "",
}


def _details(rows: Sequence[_Row]) -> Html:
    """A table with each column that some row fills."""
    columns = {title: cell for title, cell in _ROW_COLUMNS.items() if any(map(cell, rows))}
    head = tag("thead", tag("tr", *(tag("th", title) for title in columns)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell(row)) for cell in columns.values())) for row in rows))
    scroller = tag("div", tag("table", head, body, class_="docutils numbers"), tabindex=0)
    return tag("details", tag("summary", "Every row's sizes, times and kernel"), scroller, class_="all-rows")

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
        return blocks(_figures(rows), source)
    groups = _groups(result["groups"]) if result["groups"] else None  # There are none if every row failed.
    return blocks(groups, raw(_chart(rows), _details(rows)), source)


def _readable(value: float, target: float | None) -> str:
    """Three significant digits, as in 9,120 and 0.00123, or more where those would round to the target."""
    if value == round(value) and abs(value) < 1000:
        return str(round(value))
    roundings = [Decimal(f"{value:#.{digits}g}") for digits in (3, 4, 5)]
    return f"{next((each for each in roundings if float(each) != target), roundings[0]):,f}"


def _verdict(figures: _Row) -> str:
    """Nothing for a figure that has no target."""
    return {True: "met", False: "**missed**", None: ""}[figures.get("met")]


def _group_figure(group: _Row, key: str, form: str) -> str:
    """In bold if it misses its target."""
    if group.get(key) is None:
        return "n/a"
    text = format(group[key], form)
    return f"**{text}**" if group[key] < group.get(f"{key}_target", 0) else text


def _figure_row(row: _Row) -> tuple[str, ...]:
    side = "at_most" if "at_most" in row else "at_least"
    value, target = row.get("value"), row.get(side)
    found = f"{_readable(value, target)} {row['unit']}" if row["status"] == "ok" else row["status"]
    wanted = "" if target is None else f"{side.replace('_', ' ')} {target:,}"
    return plain(row["name"]), plain(found), wanted, _verdict(row)


def _figures(rows: Sequence[_Row]) -> str:
    count = 4 if any("met" in row for row in rows) else 2
    header = "Measure", "Result", "Target", "Verdict"
    return table(header[:count], (_figure_row(row)[:count] for row in rows), "index figures")


def _groups(groups: dict[str, _Row]) -> str:
    columns = {
        key: column
        for key, column in _GROUP_COLUMNS.items()
        if any(group.get(key) is not None for group in groups.values())
    }
    rows = [
        (
            plain(name),
            *(_group_figure(group, key, form) for key, (_, form) in columns.items()),
            _verdict(group),
        )
        for name, group in groups.items()
    ]
    return table(("Group", *(title for title, _ in columns.values()), "Verdict"), rows, "numbers")


def _chart(rows: Sequence[_Row]) -> Html:
    groups = {row["group"]: [each for each in rows if each["group"] == row["group"]] for row in rows}
    caption = "The peer's time over ours, so above 1 cutlass_py is faster. Each group has its own log scale."
    return tag("figure", tag("figcaption", caption), *map(_bars, groups, groups.values()), class_="chart")


def _bars(group: str, rows: Sequence[_Row]) -> Html:
    """Bars from the line of equal speed, on a log scale so that a loss looks as large as the same gain."""
    timed = sorted((row for row in rows if row["status"] == "ok"), key=lambda row: -row["ratio"])
    logs = [math.log2(row["ratio"]) for row in timed]
    low, high = min([-1, *map(math.floor, logs)]), max([1, *map(math.ceil, logs)])

    def percent(log: float) -> float:
        return 100 * (log - low) / (high - low)

    def line(name: str, track: Sequence[Html], figure: str, style: str) -> Html:
        cells = tag("span", name), tag("span", *track, class_="track"), tag("span", figure)
        return tag("div", *cells, class_=f"bar-row {style}")

    labelled = [log for log in range(low, high + 1) if log % math.ceil((high - low) / 5) == 0]
    ticks = [tag("i", f"{2.0**log:g}", style=f"left:{percent(log):.2f}%") for log in labelled]
    lines = [line(group, ticks, "", "group")]
    for row, log in zip(timed, logs, strict=True):
        start, end = sorted((percent(0), percent(log)))
        bar = tag("b", style=f"left:{start:.2f}%;width:{end - start:.2f}%")
        lines.append(line(row["name"], [bar], f"{row['ratio']:.2f}", "loss" if log < 0 else "gain"))
    lines += [line(row["name"], [], row["status"], "loss") for row in rows if row["status"] != "ok"]
    return tag("div", *lines, style=f"--even:{percent(0):.2f}%")


def _joined(*keys: str, by: str = " ") -> Callable[[_Row], str]:
    return lambda row: by.join(str(row[key]) for key in keys if row.get(key) not in (None, "none"))


def _figure(key: str, form: str) -> Callable[[_Row], str]:
    return lambda row: "" if row.get(key) is None else format(row[key], form)


_ROW_COLUMNS = {
    "Row": _joined("name"),
    "Group": _joined("group"),
    "Ratio": _figure("ratio", ".2f"),
    "Ours, µs": _figure("ours_us", ",.1f"),
    "Peer, µs": _figure("peer_us", ",.1f"),
    "Tuned, µs": _figure("tuned_us", ",.1f"),
    "TFLOP/s": _figure("tflops", ",.1f"),
    "TB/s": _figure("tb_per_s", ".2f"),
    "Batch": lambda row: "" if "experts" in row else _joined("batch")(row),
    "Experts": _joined("experts"),
    "M, N, K": _joined("m", "n", "k", by=", "),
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
    return tag(
        "details",
        tag("summary", "Every row's times and sizes, in a table that scrolls"),
        scroller,
        class_="all-rows",
    )

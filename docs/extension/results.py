"""Directives that show saved results: the ledger, the deviations and the benchmark."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from conformance.harness import ledger, load, pages
from conformance.harness.ledger import CHECKED, FAILED, NOT_RUN
from conformance.harness.oracles import KINDS, ORACLES
from conformance.harness.spec import Spec
from cutlass_py.cli._types import parse_type

from .example import figure
from .markup import Html, blocks, box, code, link, plain, raw, table, tag
from .proof import Proof, chip, disclosure
from .site import label, page_of, title_of

RESULTS = ledger.SAVED.parent


class _Generated(SphinxDirective):
    """A directive whose content is reStructuredText made from files that Sphinx does not track."""

    def text(self) -> str:
        raise NotImplementedError

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        return self.parse_text_to_nodes(self.text())

    @property
    def spec(self) -> Spec:
        return load(self.config.spec_folder)


class Explained(SphinxDirective):
    """The figure of a type, spelt as for ``cutlass-py explain``."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        return [nodes.raw("", figure(parse_type(self.arguments[0])), format="html")]


class LedgerTable(_Generated):
    """The members of each namespace by kind of proof, and the runs that they come from."""

    def text(self) -> str:
        return ledger_text(self.spec, Proof.read())


def ledger_text(spec: Spec, proof: Proof) -> str:
    rows = []
    for title, members in ledger.groups(spec).items():
        ported = [member for member in members if member.reason is None]
        kinds, on_gpu = proof.ledger.kinds(ported), proof.ledger.tally(ported, "gpu")[CHECKED]
        counts = len(members), *(kinds[name] for name in (*KINDS, None)), len(members) - len(ported), on_gpu
        rows.append(
            (
                "**All**" if title == ledger.ALL else code(title.removeprefix("cutlass::")),
                *(f"{n:,}" for n in counts),
            )
        )
    kind_titles = (name[0].upper() + name[1:] for name in KINDS)
    header = ("Namespace", "Members", *kind_titles, "Not checked", "Unported", "Run on a GPU")

    failed = proof.ledger.tally(ledger.listed(spec))[FAILED]
    totals = proof.ledger.shares(spec) + f" **{failed:,} failed**, and count as not checked." * bool(failed)
    cpu_run = "No run is recorded: run `nox -s conformance` before building the site."
    if proof.cpu.checks:
        cpu_run = _run("The run on a CPU was", proof.cpu, spec)
    gpu_run = "No run on a GPU is recorded."
    if proof.gpu.card:
        gpu_run = _run(f"The run on a GPU was on an {proof.gpu.card},", proof.gpu, spec)
    lacking = [f"- {code(name)}" for name in pages.lacking(spec)]
    return blocks(
        table(header, rows, "numbers"),
        totals,
        plain(f"{cpu_run} {gpu_run}"),
        plain(pages.coverage(spec) + " It lacks these:" * bool(lacking)),
        "\n".join(lacking),
    )


def _run(opening: str, run: ledger.Ledger, spec: Spec) -> str:
    """When a run was made, and how much of today's spec it predates."""
    newer = sum(member.id not in run.checks for member in ledger.listed(spec))
    ending = f" It predates {newer:,} of the members, and says nothing of them." * bool(newer)
    return f"{opening} at commit `{run.commit or 'unknown'}`.{ending}"


class OracleTable(_Generated):
    """Each oracle, its kind, and how many members it checked."""

    def text(self) -> str:
        proof = Proof.read()
        counts = Counter(
            oracle
            for member in ledger.listed(self.spec)
            for oracle in {check.oracle for check in proof.checks([member.id]) if check.passed}
        )
        rows = [
            (code(name), plain(ORACLES[name]), kind, f"{counts[name]:,}")
            for kind, names in KINDS.items()
            for name in names
        ]
        return table(("Oracle", "Expected values come from", "Kind", "Members"), rows, "index")


class Deviations(_Generated):
    """Every deviation, with its members and its verdict."""

    def text(self) -> str:
        spec, proof, parts = self.spec, Proof.read(), []
        for each in spec.deviations.values():
            checks = proof.checks([each.id], of="deviations")
            by_backend = {
                name: [check for check in checks if check.backend == name] for name in ledger.BACKENDS
            }
            chips = [chip(ledger.verdict(found), name) for name, found in by_backend.items() if found]
            rows = f"In {code(f'golden/{each.golden}.json')}: {plain(each.rows)}" if each.rows else None
            body = blocks(
                raw(disclosure(chips or [chip(NOT_RUN, "cpu")], checks)),
                f"**{plain(each.id)}**: {_links(each.members, spec)}",
                f"**CUTLASS:** {plain(each.upstream)}",
                f"**Here:** {plain(each.ours)}",
                rows,
            )
            parts += [f".. _deviation-{label(each.id)}:", box("deviation-entry", body)]
        return blocks(*parts) or "There are none."


def _links(ids: Sequence[str], spec: Spec) -> str:
    found = {}
    for name in ids:
        member = spec.members.get(name)
        entity = member.entity if member else spec.entities.get(name) or spec.entity(name.rpartition("::")[0])
        ending = f"::{member.name}" if member and member.kind != "function" else ""
        found[title_of(entity) + ending] = page_of(entity)
    return ", ".join(link(title, page) for title, page in found.items())


class Benchmark(_Generated):
    """One saved part of the benchmark: a chart and tables of every row, won or lost."""

    required_arguments = 1

    def text(self) -> str:
        path = RESULTS / f"benchmark-{self.arguments[0]}.json"
        if not path.is_file():
            return f"No result is saved as {code(f'conformance/results/{path.name}')}. Run ``nox -s bench``."
        return benchmark_text(json.loads(path.read_text(encoding="utf-8")))


def benchmark_text(result: dict[str, Any]) -> str:
    machine = result["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    source = plain(f"Measured on {machine['device']} at commit `{machine['commit']}`, with {versions}.")
    if not result["groups"]:
        return blocks(
            table(("Measure", "Result", "Target", "Verdict"), map(_figure_row, result["rows"]), "numbers"),
            source,
        )

    header = ("Group", "Rows", "Geometric mean", "Target", "Worst row", "Target", "Against tuned", "Verdict")
    keys = ("geometric_mean", "geometric_mean_target", "least", "least_target", "against_tuned")
    groups = [
        (
            plain(name),
            str(group["rows"]),
            # Results get three decimals, so that a near miss does not round to its target.
            *(_number(group[key], ".2f" if key.endswith("target") else ".3f") for key in keys),
            _verdict(group),
        )
        for name, group in result["groups"].items()
    ]
    return blocks(
        table(header, groups, "numbers"), raw(_chart(result["rows"]), _details(result["rows"])), source
    )


def _verdict(figures: dict[str, Any]) -> str:
    return "met" if figures["met"] else "**missed**"


def _number(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)


def _figure_row(row: dict[str, Any]) -> tuple[str, ...]:
    target = next(
        (f"{key.replace('_', ' ')} {row[key]:g}" for key in ("at_most", "at_least") if key in row), ""
    )
    found = f"{row['value']:.3g} {row['unit']}" if row.get("value") is not None else row["status"]
    return plain(row["name"]), plain(found), plain(target), _verdict(row)


def _chart(rows: Sequence[dict[str, Any]]) -> Html:
    """Bars from the line of equal speed, on a log scale so that a loss looks as large as the same gain."""
    logs = [math.log2(row["ratio"]) for row in rows if row["status"] == "ok"]
    low, high = min([-1, *map(math.floor, logs)]), max([1, *map(math.ceil, logs)])

    def percent(log: float) -> float:
        return 100 * (log - low) / (high - low)

    def line(name: str, track: Sequence[Html], figure: str, style: str = "") -> Html:
        cells = tag("span", name), tag("span", *track, class_="track"), tag("span", figure)
        return tag("div", *cells, class_=f"bar-row {style}")

    labelled = [log for log in range(low, high + 1) if log % math.ceil((high - low) / 5) == 0]
    ticks = [tag("i", f"{2.0**log:g}", style=f"left:{percent(log):.2f}%") for log in labelled]
    lines, group = [line("", ticks, "", "axis")], None
    for row in rows:
        if row["group"] != group:
            lines.append(line(group := row["group"], [], "", "group"))
        if row["status"] != "ok":
            lines.append(line(row["name"], [], row["status"], "loss"))
            continue
        start, end = sorted((percent(0), percent(math.log2(row["ratio"]))))
        bar = tag("b", style=f"left:{start:.2f}%;width:{end - start:.2f}%")
        lines.append(line(row["name"], [bar], f"{row['ratio']:.2f}", "loss" if row["ratio"] < 1 else "gain"))
    caption = tag("figcaption", "cuBLAS's time over ours, on a log scale. Above 1, cutlass_py is faster.")
    return tag("figure", caption, *lines, class_="chart", style=f"--even:{percent(0):.2f}%")


def _details(rows: Sequence[dict[str, Any]]) -> Html:
    header = (
        "Row",
        "Batch, M, N, K",
        "Type",
        "Ours, µs",
        "cuBLAS, µs",
        "Ratio",
        "Tuned, µs",
        "TFLOP/s",
        "TB/s",
        "Kernel",
    )
    lines = [tag("tr", *(tag("th", title) for title in header))]
    for row in rows:
        cells = (
            row["name"],
            ", ".join(str(row[key]) for key in ("batch", "m", "n", "k")),
            " ".join(row[key] for key in ("dtype", "order", "epilogue") if row[key] != "none"),
            *(_number(row.get(key), form) for key, form in _COLUMNS.items()),
            row.get("reason") or row.get("kernel") or "",
        )
        lines.append(tag("tr", *(tag("td", cell) for cell in cells)))
    wrapper = tag("div", tag("table", *lines, class_="docutils numbers"), class_="table-wrapper")
    return tag("details", tag("summary", "Every row's sizes, times and kernel"), wrapper, class_="all-rows")


_COLUMNS = {
    "ours_us": ".1f",
    "peer_us": ".1f",
    "ratio": ".2f",
    "tuned_us": ".1f",
    "tflops": ".1f",
    "tb_per_s": ".2f",
}

"""Directives that show saved results: the ledger, the deviations and the benchmark."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from conformance.harness import ledger, load, pages
from conformance.harness.ledger import CHECKED, FAILED, NOT_RUN
from conformance.harness.oracles import KINDS, ORACLES
from conformance.harness.spec import Spec
from cutlass_py.cli._types import parse_type

from .benchmark import benchmark_text
from .example import figure
from .markup import blocks, box, code, link, plain, raw, table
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

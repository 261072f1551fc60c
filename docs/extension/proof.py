"""The ledger's verdicts, as the site shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.harness import ledger
from conformance.harness.ledger import CHECKED, FAILED, UNCHECKED, Check, Ledger
from conformance.harness.oracles import ORACLES

from .markup import Html, tag


@dataclass(frozen=True)
class Proof:
    """For each back end, the test run whose verdicts the site shows."""

    cpu: Ledger
    gpu: Ledger

    @classmethod
    def read(cls, local: Path = ledger.LOCAL, saved: Path = ledger.SAVED) -> Proof:
        """This checkout's last run where it has one, and otherwise the saved run on a GPU."""
        runs = [Ledger.read(path) for path in (local, saved) if path.is_file()]
        return cls(
            next(iter(runs), Ledger()), next((run for run in runs if run.card), next(iter(runs), Ledger()))
        )

    def checks(self, members: Sequence[str], *, of: str = "checks") -> list[Check]:
        """The distinct tests of these members, or with ``of="deviations"``, of these deviations."""
        found = {
            (check.backend, check.test, check.oracle): check
            for backend in ledger.BACKENDS
            for member in members
            for check in getattr(getattr(self, backend), of).get(member, ())
            if check.backend == backend
        }
        return [found[key] for key in sorted(found)]

    def verdict(self, members: Sequence[str], backend: str) -> str:
        """The worst verdict on these overloads. On a GPU, those that no test claims do not count."""
        run: Ledger = getattr(self, backend)
        if not run.checks:
            return ledger.NOT_RUN if backend == "cpu" else UNCHECKED
        found = {run.verdict(member, backend) for member in members}
        found -= {UNCHECKED} if backend == "gpu" and found != {UNCHECKED} else set()
        return FAILED if FAILED in found else max(found, key=ledger.VERDICTS.index)

    def badge(self, members: Sequence[str]) -> Html:
        """A badge of a member's verdicts, which expands to list their tests and oracles."""
        verdicts = {backend: self.verdict(members, backend) for backend in ledger.BACKENDS}
        chips = [chip(found, name) for name, found in verdicts.items() if (name, found) != ("gpu", UNCHECKED)]
        return disclosure(chips, self.checks(members))


def chip(verdict: str, backend: str) -> Html:
    text = f"✓ {backend.upper()}" if verdict == CHECKED else f"{backend.upper()} {verdict}"
    title = f"{verdict} on the {backend.upper()}"
    return tag("span", text, class_=f"verdict {verdict.replace(' ', '-')}", title=title)


def disclosure(chips: Sequence[Html], checks: Sequence[Check]) -> Html:
    items = [_test(check) for check in checks] or [tag("li", "No recorded test compared it with an oracle.")]
    return tag("details", tag("summary", *chips), tag("ul", *items), class_="proof")


def _test(check: Check) -> Html:
    counts = {"passed": check.passed, "failed": check.failed, "not run": check.skipped}
    outcome = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    name = check.test.rpartition("/")[2]
    return tag(
        "li", tag("code", name), f" against {ORACLES[check.oracle]} ({check.backend.upper()}: {outcome})"
    )

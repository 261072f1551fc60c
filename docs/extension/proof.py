"""The ledger's verdicts, as the site shows them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.harness.ledger import (
    BACKENDS,
    CHECKED,
    FAILED,
    LOCAL,
    NOT_RUN,
    SAVED,
    UNCHECKED,
    VERDICTS,
    Check,
    Ledger,
)
from conformance.harness.oracles import KINDS, ORACLES

from .markup import Html, tag


@dataclass(frozen=True)
class Proof:
    """For each back end, the test run whose verdicts the site shows."""

    cpu: Ledger
    gpu: Ledger

    @classmethod
    @functools.cache
    def read(cls, local: Path = LOCAL, saved: Path = SAVED) -> Proof:
        """This checkout's last run where it has one, and otherwise the saved run on a GPU."""
        runs = [Ledger.read(path) for path in (local, saved) if path.is_file()]
        return cls(
            next(iter(runs), Ledger()), next((run for run in runs if run.card), next(iter(runs), Ledger()))
        )

    @functools.cached_property
    def ledger(self) -> Ledger:
        """Both runs as one. A GPU test that is newer than the run on a GPU stays as one that was not run."""

        def merged(cpu: dict[str, list[Check]], gpu: dict[str, list[Check]]) -> dict[str, list[Check]]:
            found = {}
            for name in cpu.keys() | gpu.keys():
                on_gpu = [check for check in gpu.get(name, ()) if check.backend == "gpu"]
                tests = {(check.test, check.backend) for check in on_gpu}
                found[name] = on_gpu + [c for c in cpu.get(name, ()) if (c.test, c.backend) not in tests]
            return found

        checks, deviations = (
            merged(self.cpu.checks, self.gpu.checks),
            merged(self.cpu.deviations, self.gpu.deviations),
        )
        return Ledger(missing=self.cpu.missing, checks=checks, deviations=deviations)

    def checks(self, members: Sequence[str], *, of: str = "checks") -> list[Check]:
        """The distinct tests of these members, or with ``of="deviations"``, of these deviations."""
        found = {
            (check.backend, check.test, check.oracle): check
            for member in members
            for check in getattr(self.ledger, of).get(member, ())
        }
        return [found[key] for key in sorted(found)]

    def verdict(self, members: Sequence[str], backend: str) -> str:
        """The worst verdict on these overloads. On a GPU, those that no test claims do not count."""
        found = {
            # A saved run has a row for each member of its day, so one without a row is newer.
            NOT_RUN
            if backend == "cpu" and each not in self.cpu.checks
            else self.ledger.verdict(each, backend)
            for each in members
        }
        found -= {UNCHECKED} if backend == "gpu" and found != {UNCHECKED} else set()
        return FAILED if FAILED in found else max(found, key=VERDICTS.index)

    def badge(self, members: Sequence[str]) -> Html:
        """A badge of a member's verdicts, which expands to list their tests and oracles."""
        verdicts = {backend: self.verdict(members, backend) for backend in BACKENDS}
        chips = [chip(found, name) for name, found in verdicts.items() if (name, found) != ("gpu", UNCHECKED)]
        kinds = {self.ledger.kind(member) for member in members}
        if None not in kinds:
            weakest = next(name for name in reversed(KINDS) if name in kinds)
            chips.insert(0, tag("span", weakest, class_="kind"))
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

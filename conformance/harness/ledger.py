"""The ledger: which tests compared each member with which oracle, and the verdict."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rich import box
from rich.table import Column, Table

from . import pages
from .oracles import KINDS
from .spec import LISTED_TIERS, Member, Spec

ROOT = Path(__file__).parents[2]
LOCAL = ROOT / "build" / "ledger.json"
SAVED = ROOT / "conformance" / "results" / "ledger-gpu.json"

ALL = "all"
BACKENDS = ("cpu", "gpu")
CHECKED, FAILED, NOT_RUN, UNCHECKED, MISSING = VERDICTS = (
    "checked",
    "failed",
    "not run",
    "unchecked",
    "missing",
)


@dataclass
class Check:
    """The cases of one test function that claim one member."""

    test: str
    oracle: str
    backend: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0


@dataclass
class Ledger:
    """The outcome of one run. `checks` is keyed by member id, and `deviations` by deviation id."""

    commit: str | None = None
    card: str | None = None
    missing: list[str] = field(default_factory=list)
    checks: dict[str, list[Check]] = field(default_factory=dict)
    deviations: dict[str, list[Check]] = field(default_factory=dict)

    def kind(self, member: str) -> str | None:
        """The strongest kind of proof among a member's passing tests; None unless it is checked."""
        return kind(self.checks[member]) if self.verdict(member) == CHECKED else None

    def verdict(self, member: str, backend: str | None = None) -> str:
        """The verdict on a member, on one back end or on all."""
        if member in self.missing:
            return MISSING
        return verdict(check for check in self.checks.get(member, ()) if backend in (None, check.backend))

    def faults(self, spec: Spec) -> list[str]:
        """What keeps a full run from passing: implemented members and deviations with no passing test."""
        members = [(member.id, self.verdict(member.id)) for member in listed(spec)]
        deviations = [
            (f"deviation {name}", verdict(self.deviations.get(name, ()))) for name in spec.deviations
        ]
        return [f"{name}: {found}" for name, found in members + deviations if found not in (CHECKED, MISSING)]

    def tally(self, members: Iterable[Member], backend: str | None = None) -> Counter[str]:
        """How many of `members` have each verdict."""
        return Counter(self.verdict(member.id, backend) for member in members)

    def kinds(self, members: Iterable[Member]) -> Counter[str | None]:
        """How many of `members` have each kind of proof as their strongest."""
        return Counter(self.kind(member.id) for member in members)

    def save(self, path: Path, spec: Spec) -> None:
        """Write JSON with a line for each member, so that two ledgers diff well."""

        def section(rows: Mapping[str, object]) -> str:
            lines = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
            return "{\n" + ",\n".join(lines) + "\n}"

        def row(found: str, checks: list[Check]) -> dict[str, object]:
            proof = kind(checks) if found == CHECKED else None
            return {"verdict": found, "kind": proof, "checks": [*map(vars, checks)]}

        names = dict.fromkeys([*(member.id for member in listed(spec)), *sorted(self.checks)])
        kinds = self.kinds(listed(spec))
        sections = {
            "totals": {name: kinds[name] for name in KINDS}
            | {"not checked": kinds[None], "unported": len(spec.unported)},
            "pages": {"all": len(pages.pages()), "lacking": pages.lacking(spec)},
            "deviations": {name: row(verdict(each), each) for name, each in sorted(self.deviations.items())},
            "members": {name: row(self.verdict(name), self.checks.get(name, [])) for name in names},
            "unported": {name: member.reason for name, member in spec.unported.items()},
        }
        parts = [f'"commit": {json.dumps(self.commit)}, "card": {json.dumps(self.card)}']
        parts += [f'"{name}": {section(rows)}' for name, rows in sections.items()]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{" + ",\n".join(parts) + "}\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Ledger:
        """The ledger that `save` wrote."""
        saved = json.loads(path.read_text(encoding="utf-8"))
        checks, deviations = (
            {name: [Check(**check) for check in row["checks"]] for name, row in saved[key].items()}
            for key in ("members", "deviations")
        )
        missing = [name for name, row in saved["members"].items() if row["verdict"] == MISSING]
        return cls(saved["commit"], saved["card"], missing, checks, deviations)

    def table(self, spec: Spec) -> Table:
        """The members of each namespace by kind of proof, and those that have none."""
        table = Table(Column("namespace", no_wrap=True), box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in ("members", *KINDS, "failed", "not checked", "unported", "on GPU", "GPU not run"):
            table.add_column(heading.replace(" ", "\n", 1), justify="right")
        for title, members in groups(spec).items():
            ported = [member for member in members if member.reason is None]
            kinds, failed, gpu = self.kinds(ported), self.tally(ported)[FAILED], self.tally(ported, "gpu")
            counts = [len(members), *(kinds[name] for name in KINDS), failed, kinds[None] - failed]
            counts += [len(members) - len(ported), gpu[CHECKED], gpu[NOT_RUN]]
            table.add_row(title, *(str(count or "-") for count in counts))
        return table

    def totals(self, spec: Spec) -> list[str]:
        """A line for each tier, such as ``core: 762 of 762 members checked``; then the kinds and pages."""
        parts = {
            f"{tier}: %s members": [m for m in listed(spec) if m.entity.tier == tier and m.kind != "function"]
            for tier in LISTED_TIERS
        }
        parts["%s free functions"] = [member for member in listed(spec) if member.kind == "function"]
        lines = [
            text % f"{self.tally(each)[CHECKED]} of {len(each)}" + " checked" for text, each in parts.items()
        ]
        proven = sum(verdict(self.deviations.get(name, ())) == CHECKED for name in spec.deviations)
        lines += [f"{proven} of {len(spec.deviations)} deviations checked", self.shares(spec)]
        lines.append(pages.coverage(spec))
        if lacking := Counter(name.partition("<")[0] for name in pages.lacking(spec)):
            names = (name + f" ({count})" * (count > 1) for name, count in sorted(lacking.items()))
            lines.append(f"It lacks {', '.join(names)}.".replace("cutlass::", ""))
        return lines

    def shares(self, spec: Spec) -> str:
        """A sentence on how the checked members divide among the kinds of proof."""
        kinds = self.kinds(listed(spec))
        total = sum(kinds[name] for name in KINDS)
        shares = ", ".join(f"{kinds[name]:,} ({kinds[name] / max(total, 1):.1%}) {name}" for name in KINDS)
        return f"{total:,} are checked: {shares}. Another {len(spec.unported):,} are unported."


def kind(checks: Iterable[Check]) -> str | None:
    """The strongest kind of proof that a passing test gives."""
    oracles = {check.oracle for check in checks if check.passed}
    return next((name for name, each in KINDS.items() if oracles.intersection(each)), None)


def verdict(checks: Iterable[Check]) -> str:
    """The combined verdict: one failure outweighs any passes, and skipped tests do not count."""
    checks = list(checks)
    if any(check.failed for check in checks):
        return FAILED
    if any(check.passed for check in checks):
        return CHECKED
    return NOT_RUN if checks else UNCHECKED


def listed(spec: Spec) -> list[Member]:
    """The members and free functions that the ledger accounts for."""
    return [member for member in spec.members.values() if member.entity.tier in LISTED_TIERS]


def groups(spec: Spec) -> dict[str, list[Member]]:
    """The members and free functions, ported or not, by namespace; and then all of them."""
    members = [*listed(spec), *spec.unported.values()]
    found = defaultdict(list)
    for member in members:
        found[f"cutlass::{member.entity.namespace}".removesuffix("::")].append(member)
    return dict(sorted(found.items())) | {ALL: members}

"""The ledger: which tests compared each member with which oracle, and the verdict."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rich import box
from rich.table import Table

from .spec import LISTED_TIERS, Member, Spec

ROOT = Path(__file__).parents[2]
LOCAL = ROOT / "build" / "ledger.json"
SAVED = ROOT / "conformance" / "results" / "ledger-gpu.json"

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

    def save(self, path: Path, spec: Spec) -> None:
        """Write JSON with a line for each member, so that two ledgers diff well."""

        def section(rows: dict[str, tuple[str, list[Check]]]) -> str:
            lines = (
                f"{json.dumps(name)}: {json.dumps({'verdict': found, 'checks': [*map(asdict, checks)]})}"
                for name, (found, checks) in rows.items()
            )
            return "{\n" + ",\n".join(lines) + "\n}"

        names = dict.fromkeys([*(member.id for member in listed(spec)), *sorted(self.checks)])
        members = {name: (self.verdict(name), self.checks.get(name, [])) for name in names}
        deviations = {name: (verdict(checks), checks) for name, checks in sorted(self.deviations.items())}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            f'{{"commit": {json.dumps(self.commit)}, "card": {json.dumps(self.card)},\n'
            f'"deviations": {section(deviations)},\n"members": {section(members)}}}\n',
            encoding="utf-8",
        )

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
        """The verdicts by namespace and back end."""
        table = Table("namespace", box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in ("members", "on CPU", "on GPU", "GPU not run", *VERDICTS[1:]):
            table.add_column(heading, justify="right")
        for title, members in groups(spec).items():
            cpu, gpu, both = (self.tally(members, backend) for backend in (*BACKENDS, None))
            counts = (
                len(members),
                cpu[CHECKED],
                gpu[CHECKED],
                gpu[NOT_RUN],
                *(both[v] for v in VERDICTS[1:]),
            )
            table.add_row(title, *(str(count or "-") for count in counts))
        return table

    def totals(self, spec: Spec) -> list[str]:
        """A line for each tier, such as ``core: 762 of 762 members checked``."""
        parts = {
            f"{tier}: %s members": [m for m in listed(spec) if m.entity.tier == tier and m.kind != "function"]
            for tier in LISTED_TIERS
        }
        parts["%s free functions"] = [member for member in listed(spec) if member.kind == "function"]
        lines = [
            text % f"{self.tally(each)[CHECKED]} of {len(each)}" + " checked" for text, each in parts.items()
        ]
        proven = sum(verdict(self.deviations.get(name, ())) == CHECKED for name in spec.deviations)
        lines.append(f"{len(spec.unported)} members marked as unported")
        return [*lines, f"{proven} of {len(spec.deviations)} deviations checked"]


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
    """The members by namespace, and then the free functions."""
    found = defaultdict(list)
    for member in listed(spec):
        namespace = f"cutlass::{member.entity.namespace}".removesuffix("::")
        found["free functions" if member.kind == "function" else namespace].append(member)
    return dict(sorted(found.items()))

"""The pytest plugin that resolves ``spec`` markers and keeps the ledger."""

from __future__ import annotations

import functools
import os
import subprocess
from collections.abc import Generator
from dataclasses import astuple
from pathlib import Path

import pytest
from rich.console import Console

from . import ledger
from .binding import is_implemented
from .claims import Claim, make_claim
from .ledger import Check, Ledger
from .loader import SPEC, load
from .spec import Spec, SpecError

CLAIMS = pytest.StashKey[list[Claim]]()
_BAD_MARKER = pytest.StashKey[str]()


@functools.cache
def gpu_name() -> str | None:
    """The card that GPU tests run on, if there is one."""
    try:
        import cupy

        return str(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    except (ImportError, RuntimeError):
        return None


def _commit() -> str | None:
    if given := os.environ.get("CUTLASS_PY_COMMIT"):
        return given
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=ledger.ROOT, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:
        return None


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("conformance").addoption
    add("--ledger", action="store_true", help="print and save the ledger; fail if a member is unchecked")
    add("--ledger-json", type=Path, metavar="PATH", help="print the ledger and save it here")
    add("--ledger-only", metavar="TEXT", help="list the unchecked members whose id contains TEXT")
    add("--spec", type=Path, default=SPEC, metavar="FOLDER", help="the spec to check the package against")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: needs an NVIDIA GPU, and is skipped without one")
    config.addinivalue_line(
        "markers", "spec(*ids, members, oracle, deviation): compares these with an oracle"
    )
    is_wanted = config.option.ledger or config.option.ledger_json or config.option.ledger_only is not None
    if is_wanted and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Bookkeeper(config, spec_of(config)))


def spec_of(config: pytest.Config) -> Spec:
    """The spec of this run."""
    try:
        return load() if config.option.spec == SPEC else load(config.option.spec)
    except SpecError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_itemcollected(item: pytest.Item) -> None:
    if markers := list(item.iter_markers("spec")):
        spec = spec_of(item.config)
        try:
            item.stash[CLAIMS] = [make_claim(spec, *marker.args, **marker.kwargs) for marker in markers]
        except (SpecError, TypeError) as error:
            item.stash[_BAD_MARKER] = str(error)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if _BAD_MARKER in item.stash:
        pytest.fail(f"bad spec marker: {item.stash[_BAD_MARKER]}", pytrace=False)
    if item.get_closest_marker("gpu") and gpu_name() is None:
        pytest.skip("needs a GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    # The claims travel on the report, because under xdist only the workers collect.
    report = yield
    backend = "gpu" if item.get_closest_marker("gpu") else "cpu"
    vars(report)["claims"] = [(backend, *astuple(claim)) for claim in item.stash.get(CLAIMS, [])]
    return report


class Bookkeeper:
    """Enters each test's outcome under the members that it claims."""

    def __init__(self, config: pytest.Config, spec: Spec) -> None:
        self.options = config.option
        self.spec = spec
        self.ledger = Ledger()
        self.faults: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when != "call":
            return
        test = report.nodeid.partition("[")[0].removeprefix("conformance/")
        # An expected failure is still a member that disagrees with its oracle.
        outcome = "failed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        for backend, members, oracle, deviation in vars(report).get("claims", ()):
            rows = [self.ledger.checks.setdefault(member, []) for member in members]
            rows += [self.ledger.deviations.setdefault(deviation, [])] if deviation else []
            for row in rows:
                same = (c for c in row if (c.test, c.oracle, c.backend) == (test, oracle, backend))
                if (check := next(same, None)) is None:
                    row.append(check := Check(test, oracle, backend))
                vars(check)[outcome] += 1

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for checks in (*self.ledger.checks.values(), *self.ledger.deviations.values()):
            checks.sort(key=astuple)
        self.ledger.commit, self.ledger.card = _commit(), gpu_name()
        self.ledger.missing = [member.id for member in ledger.listed(self.spec) if not is_implemented(member)]
        if self.options.ledger or self.options.ledger_json:
            self.ledger.save(self.options.ledger_json or ledger.LOCAL, self.spec)
        if self.options.ledger_only is not None:
            every = self.ledger.faults(self.spec) + [f"{name}: missing" for name in self.ledger.missing]
            self.faults = [fault for fault in every if self.options.ledger_only in fault]
        elif self.options.ledger:
            self.faults = self.ledger.faults(self.spec)
            if self.faults and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("ledger")
        lines = self.faults or ["Every such member is checked."]
        if self.options.ledger_only is None:
            console = Console(width=140, color_system=None)
            with console.capture() as table:
                console.print(self.ledger.table(self.spec))
            lines = [*table.get().splitlines(), *self.ledger.totals(self.spec), *self.faults]
        for line in lines:
            terminalreporter.write_line(line.rstrip())

"""Proof that the suite can fail: corrupt one member at a time, and expect a test that claims it to notice."""

from __future__ import annotations

import gc
import os
import random
import signal
import sys
import traceback
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import Phase, settings

from .binding import is_implemented
from .corruptions import corrupt
from .ledger import listed
from .oracles import KINDS
from .plugin import CLAIMS, spec_of
from .spec import Member

_SECONDS_FOR_A_MEMBER = 300
_CAUGHT = "caught by "


@dataclass
class Sabotage:
    """A pytest plugin that replaces the run: after collection, it forks once for each corruption."""

    patterns: Sequence[str] = ()
    sample: int | None = 60
    seed: int = 0
    tier: str | None = None
    outcomes: dict[str, str] = field(default_factory=dict)

    @property
    def survivors(self) -> list[str]:
        """The members whose corruption no test caught."""
        return [name for name, outcome in self.outcomes.items() if not outcome.startswith(_CAUGHT)]

    def pytest_collection(self) -> None:
        # Shrinking a failure would take most of the time, and nobody reads these failures.
        settings.register_profile("sabotage", settings(), phases=(Phase.explicit, Phase.generate))
        settings.load_profile("sabotage")

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("the suite could not be collected")
        tests = _strongest_tests(session.items)

        members = listed(spec_of(session.config))
        members = [each for each in members if self.tier in (None, each.entity.tier)]
        members = [each for each in members if any(text in each.id for text in self.patterns or [""])]
        if not members:
            raise pytest.UsageError(
                f"no member is selected by {[*self.patterns]} in {self.tier or 'any'} tier"
            )
        if self.sample is not None:
            members = random.Random(self.seed).sample(members, min(self.sample, len(members)))

        gc.freeze()  # Garbage collection in a forked child would copy every page of the parent.
        write = session.config.get_terminal_writer().line
        healthy: dict[str, bool] = {}
        for member in members:
            self.outcomes[member.id] = outcome = _try(member, tests.get(member.id, []), healthy)
            write(f"{member.id}: {outcome}", red=not outcome.startswith(_CAUGHT))
        write(f"\ncaught {len(members) - len(self.survivors)} of {len(members)} corruptions")
        for name in self.survivors:
            write(f"  {name}: {self.outcomes[name]}", red=True)
        session.testsfailed = len(self.survivors)
        return True


def _strongest_tests(items: Sequence[pytest.Item]) -> dict[str, list[pytest.Item]]:
    """For each member, the CPU tests of the kind of proof that the ledger credits it with."""
    found: dict[str, list[pytest.Item]] = {}
    runnable = sorted((item for item in items if not item.get_closest_marker("gpu")), key=_compiles)
    for oracles in KINDS.values():
        tests = defaultdict(list)
        for item in runnable:
            claims = (claim for claim in item.stash.get(CLAIMS, []) if claim.oracle in oracles)
            for member in {name for claim in claims for name in claim.members}:
                tests[member].append(item)
        found = tests | found
    return dict(found)


def _compiles(item: pytest.Item) -> bool:
    """Whether a test waits for NVRTC. Such tests come last, since a quicker one usually fails first."""
    return any(claim.oracle in ("cuda", "headers") for claim in item.stash.get(CLAIMS, []))


def _try(member: Member, tests: Sequence[pytest.Item], healthy: dict[str, bool]) -> str:
    """Whether a test catches a corrupt `member`. `healthy` caches which tests pass on the intact package."""
    if not tests:
        return "SURVIVED: no test claims it"
    failed = _first_failure(tests, member)
    if failed is None:
        return "SURVIVED: the tests that claim it pass"
    culprit = next((test for test in tests if test.nodeid == failed), None)
    if culprit is None:
        return f"NOT TRIED: {failed}"
    if failed not in healthy:
        healthy[failed] = _first_failure([culprit], None) is None
    return _CAUGHT + culprit.name if healthy[failed] else f"NOT TRIED: {culprit.name} fails anyway"


def _first_failure(tests: Sequence[pytest.Item], member: Member | None) -> str | None:
    """In a child process with `member` corrupted: the first test to fail, or what went wrong instead."""
    reader, writer = os.pipe()
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(_SECONDS_FOR_A_MEMBER)
            os.write(writer, _run(tests, member).encode())
        except BaseException as error:
            os.write(writer, traceback.format_exception_only(error)[-1].strip().encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        message = pipe.read()
    _, status = os.waitpid(child, 0)
    return (
        f"the tests ended with {signal.Signals(os.WTERMSIG(status)).name}"
        if os.WIFSIGNALED(status)
        else message or None
    )


def _run(tests: Sequence[pytest.Item], member: Member | None) -> str:
    if member is not None:
        if not is_implemented(member):
            return "the package lacks it"
        corrupt(member)
    for test, following in zip(tests, [*tests[1:], None], strict=True):
        if any(report.failed for report in runtestprotocol(test, log=False, nextitem=following)):
            return test.nodeid
    return ""

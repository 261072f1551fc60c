"""``python -m conformance.harness``: list the spec's ids, or sabotage members."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import pytest

from .ledger import ROOT
from .loader import SPEC, load
from .sabotage import Sabotage
from .spec import LISTED_TIERS, SpecError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.harness")
    commands = parser.add_subparsers(dest="command", required=True)
    listing = commands.add_parser("list", help="print each member's id and kind")
    sabotage = commands.add_parser("sabotage", help="corrupt members, and expect the suite to name each")
    for command in (listing, sabotage):
        command.add_argument("text", nargs="*", help="only members whose id contains one of these")
        command.add_argument("--spec", type=Path, default=SPEC, help="the spec's folder")
    sabotage.add_argument("--all", action="store_true", help="every member, not a sample")
    sabotage.add_argument("--tier", choices=LISTED_TIERS, help="only the members of this tier")
    sabotage.add_argument("--sample", type=int, default=60, help="how many members (default: 60)")
    sabotage.add_argument("--seed", type=int, default=0, help="which sample (default: 0)")
    sabotage.add_argument("--tests", type=Path, nargs="+", default=[ROOT / "conformance" / "suite"])
    options = parser.parse_args()

    if options.command == "list":
        try:
            entities = load(options.spec).entities.values()
        except SpecError as error:
            parser.exit(2, f"error: {error}\n")
        for member in (member for entity in entities for member in entity.declared):
            if any(text in member.id for text in options.text or [""]):
                print(f"{'unported' if member.reason else member.kind:14}{member.id}")
        return 0

    if options.sample < 1:
        parser.error("--sample must be at least 1")
    plugin = Sabotage(options.text, None if options.all else options.sample, options.seed, options.tier)
    arguments = [
        *map(str, options.tests),
        f"--spec={options.spec}",
        "-qq",
        "--tb=line",
        "--assert=plain",
        "-p",
        "no:cacheprovider",
    ]
    return int(pytest.main(arguments, plugins=[plugin]))


if __name__ == "__main__":
    sys.exit(main())

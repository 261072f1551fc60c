"""``--append``."""

from pathlib import Path

import pytest

from conformance.support.profiler import SMALL, column, run, saved

OUT = Path("out.gemm.csv")


@pytest.mark.parametrize("rest", ["", "x\r\n" * 100_000], ids=["short", "long"])
@pytest.mark.parametrize("line", [1, 2, 3])
def test_an_unclosed_quote_is_refused_by_its_line(line, rest):
    run(f"{SMALL} --beta=0,1 --output=out")
    lines = OUT.read_text().splitlines(keepends=True)
    lines[line - 1] = lines[line - 1].replace(",", ',"', 1)
    OUT.write_bytes(before := "".join([*lines, rest]).encode())
    result = run(f"{SMALL} --output=out --append")
    assert (result.exit_code, result.stdout, OUT.read_bytes()) == (2, "", before)
    assert f"line {line} of out.gemm.csv has an unclosed" in result.stderr


def test_a_tag_may_hold_quotes_and_line_breaks():
    for _ in range(2):
        assert run(f"{SMALL} --output=out --append --tags='note:\"a\nb'").exit_code == 0
    assert column(saved(), "note", "m") == ['"a\nb 48'] * 2

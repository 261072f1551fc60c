"""Every code block of the manual and the README runs. The blocks of one page share their variables."""

import doctest
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from conformance.harness.nvrtc import our_values, upstream_values
from conformance.support.processes import ROOT
from cutlass_py.cli import app

FENCE = re.compile(r"^(?P<gpu><!-- gpu -->\n)?```(?P<language>.*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE)
PYTHON, SHELL, CPP = ("python", "pycon"), ("sh", "bash", "console"), ("cpp", "cuda")


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    code: str
    needs_gpu: bool


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(
            page,
            text.count("\n", 0, found.start("code")),
            *found.group("language", "code"),
            bool(found["gpu"]),
        )
        for found in FENCE.finditer(text)
    ]


PAGES = {page.name: blocks_of(page) for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [block for blocks in PAGES.values() for block in blocks]


def case(value, name, needs_gpu):
    marks = [pytest.mark.gpu] * needs_gpu + [pytest.mark.torch] * ("import torch" in repr(value))
    return pytest.param(value, id=name, marks=marks)


def python_cases():
    for name, blocks in PAGES.items():
        blocks = [block for block in blocks if block.language in PYTHON]
        if on_cpu := [block for block in blocks if not block.needs_gpu]:
            yield case(on_cpu, name, needs_gpu=False)
        if on_cpu != blocks:
            yield case(blocks, f"{name}-gpu", needs_gpu=True)


def command_cases():
    """The package's own commands. Those of pip and nox are what CI itself runs."""
    seen = set()
    for block in BLOCKS:
        lines = block.code.replace("\\\n", " ") if block.language in SHELL else ""
        for command in re.findall(r"(?:^|\$ |&& )cutlass-py (.*)", lines, re.MULTILINE):
            arguments = tuple(shlex.split(command, comments=True))
            if arguments not in seen:
                seen.add(arguments)
                yield case(arguments, f"{block.page.name}:{block.line}", block.needs_gpu)


def run_python(blocks):
    names = {"__name__": "manual"}
    for block in blocks:
        if block.language == "python":
            exec(compile("\n" * block.line + block.code, block.page, "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(block.code, names, "", str(block.page), block.line)
            assert not doctest.DocTestRunner(verbose=False).run(session, clear_globs=False).failed
            names |= session.globs


@pytest.mark.parametrize("blocks", list(python_cases()))
def test_python_runs(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(blocks)


@pytest.mark.parametrize("arguments", list(command_cases()))
def test_command_succeeds(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    "block",
    [case(block, f"{block.page.name}:{block.line}", False) for block in BLOCKS if block.language in CPP],
)
def test_cpp_compiles(block):
    """A ``cpp`` block is CUTLASS code, and a ``cuda`` block uses the package's headers."""
    assert (upstream_values if block.language == "cpp" else our_values)(block.code, ["7"]) == [7]


def test_no_block_escapes_by_its_language():
    known = (*PYTHON, *SHELL, *CPP, "text", "toml")
    unknown = [
        block for block in BLOCKS if block.language not in known and not block.language.startswith("{")
    ]
    assert [f"{block.page.name}:{block.line}" for block in unknown] == []


@pytest.mark.parametrize("block", ["```python\nassert x == 2\n```", "```pycon\n>>> x\n2\n```"])
def test_a_wrong_block_fails(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nx = 1\n```\n\nProse.\n\n{block}\n")
    with pytest.raises(AssertionError):
        run_python(blocks_of(page))

"""The rules of `conformance/README.md` that a test can hold."""

import re

import pytest

from conformance.harness.oracles import GOLDEN
from conformance.support.processes import ROOT

FOLDER = ROOT / "conformance"


def test_nothing_imports_a_test_module():
    imports_a_test = re.compile(r"^\s*(from|import) .*\btest_\w+", re.MULTILINE)
    assert [path for path in FOLDER.rglob("*.py") if imports_a_test.search(path.read_text("utf-8"))] == []


def test_the_readme_has_every_folder():
    readme = (FOLDER / "README.md").read_text("utf-8")
    folders = [path.name for path in FOLDER.iterdir() if path.is_dir() and path.name[0].isalpha()]
    assert [name for name in folders if f"`{name}/`" not in readme] == []


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("*.json")))
def test_the_suite_uses_every_golden_file(name):
    paths = [*FOLDER.glob("suite/**/*.py"), *FOLDER.glob("support/*.py")]
    assert any(f'golden("{name}")' in path.read_text("utf-8") for path in paths)

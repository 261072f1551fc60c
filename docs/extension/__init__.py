"""The Sphinx extension that makes the reference from the spec, the docstrings and the ledger."""

from __future__ import annotations

import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.errors import ExtensionError
from sphinx.util.typing import ExtensionMetadata

from conformance.harness.loader import SPEC, load
from conformance.harness.spec import SpecError

from . import cpp, cuda_reference, names, pages, results
from .proof import Proof
from .site import Site


def generate(app: Sphinx) -> None:
    """Write Doxygen's XML beside the doctrees, and the pages in the source's ``reference/``."""
    try:
        spec = load(app.config.spec_folder)
    except SpecError as error:
        raise ExtensionError(str(error)) from None
    xml = Path(app.doctreedir, "xml")
    shutil.rmtree(xml, ignore_errors=True)
    headers = xml / cuda_reference.PROJECT
    has_doxygen = cuda_reference.run_doxygen(headers)
    site = Site(spec, Proof.read(), cuda_reference.structs(headers) if has_doxygen else frozenset())
    _replace(Path(app.srcdir), pages.pages(site) | cuda_reference.pages(headers if has_doxygen else None))
    app.config.breathe_projects = {folder.name: str(folder) for folder in xml.glob("*")}
    app.env.get_domain(cpp.CutlassDomain.name).data["places"] = site.cpp_places


def _replace(source: Path, texts: dict[str, str]) -> None:
    folder = source / "reference"
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("*.rst"):
        stale.unlink()
    for name, text in texts.items():
        (source / f"{name.lstrip('/')}.rst").write_text(text + "\n", encoding="utf-8")


def setup(app: Sphinx) -> ExtensionMetadata:
    app.setup_extension("breathe")
    app.add_config_value("spec_folder", SPEC, "env", Path)
    app.add_domain(cpp.CutlassDomain)
    app.add_role("name", names.Name())
    app.add_directive("spec-scope", names.Scope)
    app.add_directive("explain", results.Explained)
    app.add_directive("ledger", results.LedgerTable)
    app.add_directive("oracles", results.OracleTable)
    app.add_directive("deviations", results.Deviations)
    app.add_directive("benchmark", results.Benchmark)
    app.connect("builder-inited", generate)
    app.connect("missing-reference", names.resolve_optional)
    return {"parallel_read_safe": False, "parallel_write_safe": True}

"""The Sphinx extension that makes the reference from the spec, the docstrings and the ledger."""

from __future__ import annotations

import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ExtensionError
from sphinx.util.typing import ExtensionMetadata

from conformance.harness.loader import SPEC, load
from conformance.harness.spec import SpecError

from . import cpp_domain, cuda_reference, declarations, pages, results
from .proof import Proof
from .site import Site


def generate(app: Sphinx, config: Config) -> None:
    """Write the XML for Breathe beside the doctrees, and the pages in the source's ``reference/``."""
    try:
        spec = load(config.spec_folder)
    except SpecError as error:
        raise ExtensionError(str(error)) from None
    xml = Path(app.doctreedir, "xml")
    shutil.rmtree(xml, ignore_errors=True)
    headers = xml / cuda_reference.PROJECT
    has_doxygen = cuda_reference.run_doxygen(headers)
    site = Site(spec, Proof.read(), xml, cuda_reference.structs(headers) if has_doxygen else frozenset())
    _replace(Path(app.srcdir), pages.pages(site) | cuda_reference.pages(headers if has_doxygen else None))
    config.breathe_projects = {folder.name: str(folder) for folder in xml.iterdir()}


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
    app.add_domain(cpp_domain.Domain, override=True)
    app.add_directive_to_domain("py", "attribute", declarations.Attribute, override=True)
    app.add_role("name", declarations.Name())
    app.add_directive("spec-scope", declarations.Scope)
    app.add_directive("spec-declarations", declarations.Declarations)
    app.add_directive("spec-declaration", declarations.Declaration)
    app.add_directive("explain", results.Explained)
    app.add_directive("ledger", results.LedgerTable)
    app.add_directive("oracles", results.OracleTable)
    app.add_directive("deviations", results.Deviations)
    app.add_directive("benchmark", results.Benchmark)
    app.connect("config-inited", generate)
    app.connect("doctree-read", declarations.break_long_templates)
    app.connect("doctree-read", declarations.mark_diagrams)
    app.connect("doctree-read", declarations.drop_index_entries)
    app.connect("doctree-read", declarations.unlink_parameters)
    app.connect("missing-reference", declarations.resolve_optional)
    return {"parallel_read_safe": False, "parallel_write_safe": True}

"""The reference of ``kernels/``, by Doxygen and Breathe."""

from __future__ import annotations

import itertools
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sphinx.errors import ExtensionError

from .doxygen_xml import write_project
from .markup import blocks, box, breadcrumb, directive, heading, link, plain, table
from .site import label

DOCS = Path(__file__).parents[1]
KERNELS = DOCS.parent / "kernels"
PROJECT = "kernels"

_TITLE = "CUDA headers"
_HOW_TO_INCLUDE = "Compile as C++17, with ``-I`` and the folder that :func:`cutlass_py.get_include` returns."

_WITHOUT_DOXYGEN = """\
This section is built from the headers in ``kernels/`` by Doxygen, which was not found. Install it
(``apt-get install doxygen``, ``brew install doxygen``, or from doxygen.nl) and run ``nox -s docs`` again."""

_INTRODUCTION = """\
The headers under ``cutlass_py/`` hold the structs that have a Python class of the same name. They are public:
pass ``-I`` and :func:`cutlass_py.get_include` to your compiler. The others are the kernels' own parts, which
may change in any release."""


def run_doxygen(output: Path) -> bool:
    """Write the headers' XML to `output`. False where Doxygen is not installed."""
    if shutil.which("doxygen") is None:
        return False
    output.mkdir(parents=True)
    settings = (DOCS / "Doxyfile").read_text(encoding="utf-8") + f'\nXML_OUTPUT = "{output}"\n'
    done = subprocess.run(["doxygen", "-"], input=settings, cwd=KERNELS, capture_output=True, text=True)
    if done.returncode:
        raise ExtensionError(f"Doxygen found faults in kernels/:\n{done.stderr}")
    for path in output.glob("*.xml"):
        tree = ElementTree.parse(path)
        for section in tree.iter("sectiondef"):
            _drop_split_values(section)
        tree.write(path, encoding="utf-8")
    return True


def _drop_split_values(section: Element) -> None:
    """Doxygen ends ``a = n >= 8 && kSame<T, U>`` at the comma, and takes the rest for another member."""
    for member, following in itertools.pairwise(section.findall("memberdef")):
        value = member.find("initializer")
        if value is not None and re.search(r">=.*\w<\w+$", "".join(value.itertext()), re.DOTALL):
            member.remove(value)
            section.remove(following)


def structs(xml: Path) -> frozenset[str]:
    """The qualified names of the documented structs."""
    compounds = ElementTree.parse(xml / "index.xml").getroot()
    return frozenset(
        each.findtext("name", "") for each in compounds if each.get("kind") in ("struct", "class")
    )


@dataclass
class _Header:
    brief: str = ""
    classes: list[tuple[int, str]] = field(default_factory=list)
    """The line and the Breathe directive of each."""
    loose: dict[str, list[Element]] = field(default_factory=lambda: defaultdict(list))
    """Its functions, typedefs, enums and constants, by namespace."""


def _headers(xml: Path) -> dict[str, _Header]:
    """Doxygen's output, sorted by header. Breathe's own file pages would declare each namespace twice."""
    headers: dict[str, _Header] = defaultdict(_Header)
    classes = structs(xml)
    for entry in ElementTree.parse(xml / "index.xml").getroot():
        (compound,) = ElementTree.parse(xml / f"{entry.get('refid')}.xml").getroot()
        kind, name = entry.attrib["kind"], entry.findtext("name", "")
        if kind == "file":
            headers[_place(compound)[0]].brief = "".join(compound.findall("briefdescription")[0].itertext())
        elif kind == "namespace":
            for member in compound.iter("memberdef"):
                headers[_place(member)[0]].loose[name].append(member)
        elif name in classes and name.rpartition("::")[0] not in classes:
            path, line = _place(compound)
            options = {"project": PROJECT, "members": "", "undoc_members": ""}
            headers[path].classes.append((line, directive(f"doxygen{kind}", name, **options)))
    return headers


def _place(definition: Element) -> tuple[str, int]:
    location = definition.findall("location")[0]
    return location.attrib["file"], int(location.get("line", 0))


def _header_page(path: str, header: _Header, folder: Path) -> str:
    classes = [directive("cpp:namespace", "0"), *(text for _, text in sorted(header.classes))]
    groups, loose = [], []
    for namespace, members in header.loose.items():
        name = re.sub(r"\W", "_", f"{path}_{namespace}")
        group = Element("compounddef", id=name, kind="group", language="C++")
        SubElement(group, "compoundname").text = name
        SubElement(group, "sectiondef", kind="user-defined").extend(sorted(members, key=_place))
        groups.append(group)
        loose += [
            heading(f"In {namespace}"),
            directive("cpp:namespace", namespace),
            box("cuda-header", directive("doxygengroup", name, project=folder.name, content_only="")),
        ]
    write_project(folder, groups)
    structs_section = [heading("Structs"), box("cuda-header", *classes)] if header.classes else []
    return blocks(
        breadcrumb([(_TITLE, "cuda.html")]),
        heading(path, "="),
        plain(header.brief),
        directive("code-block", "cpp", f'#include "{path}"'),
        _HOW_TO_INCLUDE if _is_public(path) else "It is internal, and may change in any release.",
        *structs_section,
        *loose,
    )


def _is_public(path: str) -> bool:
    return path.startswith("cutlass_py/")


def pages(xml: Path | None) -> dict[str, str]:
    """A page for each header and one that lists them, or without `xml`, one that says how to get them.

    Each header gets a Breathe project of its own, beside `xml`.
    """
    title = heading(_TITLE, "=")
    if xml is None:
        return {"/reference/cuda": blocks(title, _WITHOUT_DOXYGEN)}

    headers = _headers(xml)
    names = {path: f"cuda-{label(path)}" for path in sorted(headers)}
    found = {name: _header_page(path, headers[path], xml.with_name(name)) for path, name in names.items()}
    sections = []
    for section, is_public in (("Public", True), ("Internal", False)):
        paths = [path for path in names if _is_public(path) == is_public]
        rows = [(link(path, names[path]), plain(headers[path].brief)) for path in paths]
        entries = "\n".join(f"{path.removeprefix('cutlass_py/')} <{names[path]}>" for path in paths)
        sections += [heading(section), table((), rows, "index"), directive("toctree", "", entries, hidden="")]
    found["cuda"] = blocks(title, _INTRODUCTION, *sections)
    return {f"/reference/{name}": text for name, text in found.items()}

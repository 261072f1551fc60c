"""On every page of the built site, the links lead where they should."""

import json
import re

from conformance.support.processes import ROOT
from docs.__main__ import SITE
from docs.extension.results import RESULTS

from .anchors import released
from .built import code_blocks, pages, reference, text_of


def links(markup):
    return re.findall(r'<a [^>]*?href="(?!https?:)([^"]*)"', markup)


def breadcrumb(page):
    return [page.follow(href)[0] for href in links(page.find(r'<nav class="breadcrumb"(.*?)</nav>'))]


def test_no_page_loads_anything_from_elsewhere():
    loads = re.compile(r'(?:src=|<link [^>]*href=|url\(|@import )["\']?(?:https?:)?//')
    texts = {file.name: file.read_text(encoding="utf-8") for file in SITE.rglob("*.css")}
    texts |= {name: page.whole for name, page in pages().items()}
    assert [name for name, text in texts.items() if loads.search(text)] == []


def test_every_link_has_its_target():
    # Values, breadcrumbs and shared members are written as HTML, whose links Sphinx does not check.
    broken = []
    for page in pages().values():
        for href in set(links(page.article)):
            target, anchor = page.follow(href)
            broken += [] if target and anchor in target.anchors else [(page.name, href)]
    assert broken == []


def test_released_pages_and_anchors_remain():
    kept = {name: page.anchors for name, page in pages().items()}
    lost = [
        (name, anchor) for name, anchors in released().items() for anchor in anchors - kept.get(name, set())
    ]
    assert lost == []


def test_a_breadcrumb_leads_up_one_step_at_a_time_and_each_step_links_back_down():
    tops = []
    for page in reference():
        if steps := breadcrumb(page):
            assert steps[:-1] == breadcrumb(steps[-1]), page.name
            below = {steps[-1].follow(href)[0].name for href in links(steps[-1].article)}
            assert page.name in below, page.name
        else:
            tops.append(page.name)
    assert tops == ["reference/cuda.html", "reference/namespace.cutlass.html"]


def test_the_sidebar_marks_each_page_and_opens_only_its_branch():
    for page in reference():
        sidebar = page.whole.partition('<div class="sidebar-tree">')[2].partition("</aside>")[0]
        assert sidebar.count("current-page") == 1, page.name
        assert sidebar.count("<li") < len(pages()) / 4, page.name


def test_no_cpp_declaration_links_to_itself_or_takes_a_constructor_for_a_type():
    wrong, count = [], 0
    for page in reference():
        for own, markup in re.findall(
            r'<dt class="sig sig-object cpp" id="(.*?)">(.*?)</dt>', page.article, re.S
        ):
            for href, title in re.findall(
                r'<a class="reference internal" href="(.*?)" title="(.*?)"', markup
            ):
                scopes = re.sub(r"<.*>", "", text_of(title)).split("::")
                wrong += [(page.name, title)] * (href.endswith(f"#{own}") or scopes[-2:-1] == scopes[-1:])
                count += 1
    assert count > 2000
    assert wrong == []


def test_a_typedef_links_to_the_class_that_it_hides():
    for name, typedef, target in (
        ("epilogue.warp.TileIteratorWmmaTensorOp-RowMajor", "TensorRef", "TensorRef"),
        ("gemm.device.GemmBatched-ColumnMajor", "UnderlyingOperator", "gemm.device.GemmBatched"),
    ):
        page = pages()[f"reference/{name}.html"]
        declaration = page.find(rf'<dt class="sig sig-object cpp" id="\w+\d{typedef}E">(.*?)</dt>')
        assert links(declaration)[0].startswith(f"{target}.html#_CPPv4I")


def test_a_docstring_does_not_take_its_parameter_for_a_member():
    wrong = []
    for page in pages().values():
        for signatures, text in re.findall(r'<dl class="py method">(.*?)<dd>(.*?)</dd>', page.article, re.S):
            parameters = set(re.findall(r'"sig-param"><span class="n"><span class="pre">(\w+)', signatures))
            linked = re.findall(r'<span class="pre">(\w+)</span></code></a>', text)
            wrong += [(page.name, name) for name in parameters.intersection(linked)]
    assert wrong == []


def test_a_header_gives_its_include_line():
    headers = [page for page in reference() if page.name.startswith("reference/cuda-")]
    assert headers
    for page in headers:
        path = text_of(page.find("<h1>(.*?)<a"))
        assert ("cpp", f'#include "{path}"\n') in code_blocks(page.article)
        assert (ROOT / "kernels" / path).is_file()


def test_the_readme_calls_the_benchmarks_groups_as_the_site_does():
    saved = {
        name for path in RESULTS.glob("benchmark-*.json") for name in json.loads(path.read_bytes())["groups"]
    }
    heads = re.findall(
        r"^\|(.*)\|\n\|[-:| ]+\n\| Geometric mean", (ROOT / "README.md").read_text("utf-8"), re.M
    )
    named = {cell.strip().lower() for head in heads for cell in head.split("|")[1:]}
    assert named
    assert named <= {name.lower() for name in saved}

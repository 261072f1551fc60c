"""The built site, in headless Chromium. ``nox -s docs`` builds it and then runs this."""

import os
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from docs.__main__ import SITE, server

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
MAIN_PAGES = [
    "index",
    "porting",
    "performance",
    "profiler",
    "conformance",
    "reference/gemm.device.GemmBatched",
    "reference/gemm.GemmEpilogue",
    "reference/gemm.GemmSharedLoadTileATraits",
    "reference/epilogue.warp.TileIteratorWmmaTensorOp-RowMajor",
    "reference/namespace.cutlass.gemm.warp",
    "reference/gemm.warp.MmaTensorOpMultiplicandTileIterator",
    "reference/gemm.threadblock.DefaultMmaCore-Sm75-Row-Column",
    "reference/library.MathInstructionDescription",
]

pytestmark = pytest.mark.skipif(CHROMIUM is None and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture(scope="module")
def address():
    with server(SITE, 0) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield "http://{}:{}".format(*httpd.server_address)
        httpd.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def page(browser, address):
    """A tab that fails its test on any console error, and on any request that would leave the site."""
    faults = []

    def refuse(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    tab = browser.new_page(base_url=address)
    tab.route(lambda url: not url.startswith(f"{address}/"), refuse)
    tab.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    tab.on("pageerror", lambda error: faults.append(str(error)))
    yield tab
    tab.close()
    assert faults == []


def search(page, words):
    page.goto("/index.html")
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    return page.locator("ul.search > li > a")


def test_a_search_leads_to_the_declaration_signature_figure_and_verdicts(page):
    search(page, "GemmEpilogue").first.click(timeout=60_000)

    expect(page).to_have_url(re.compile(r"reference/gemm\.GemmEpilogue\.html"))
    expect(page.locator(".cpp-side")).to_contain_text(
        re.compile(r"typename GemmEpilogueTraits_>\s*struct GemmEpilogue")
    )
    expect(page.locator(".python-side")).to_contain_text("GemmEpilogue(GemmEpilogueTraits)")
    expect(page.locator("figure.explanation > svg")).to_be_visible()
    expect(page.locator(".proof > summary")).to_have_count(28)
    expect(page.locator(".proof .verdict.checked", has_text="CPU")).to_have_count(28)
    page.locator(".proof > summary").first.click()
    expect(page.locator(".proof li").first).to_be_visible()


@pytest.mark.parametrize(
    "name",
    ["cutlass::gemm::device::GemmBatched::can_implement", "cutlass_py.gemm.device.GemmBatched.can_implement"],
)
def test_search_finds_a_name_in_either_language(page, name):
    expect(search(page, name).first).to_have_attribute(
        "href", re.compile(r"gemm\.device\.GemmBatched\.html#"), timeout=60_000
    )


@pytest.mark.parametrize("name", MAIN_PAGES)
def test_a_page_fits_a_phone(page, name):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"/{name}.html")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_and_its_figure_follow_the_colour_scheme(page, scheme):
    def is_light(selector, style):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) > 3 * 128

    page.emulate_media(color_scheme=scheme)
    page.goto("/reference/gemm.GemmEpilogue.html")
    assert is_light("body", "backgroundColor") == (scheme == "light")
    assert is_light("figure.explanation text", "fill") == (scheme == "dark")


def test_no_page_loads_anything_from_elsewhere():
    loads = re.compile(r'(?:src=|<link [^>]*href=|url\(|@import )["\']?(?:https?:)?//')
    files = [*SITE.rglob("*.html"), *SITE.rglob("*.css")]
    assert files
    assert [file.name for file in files if loads.search(file.read_text(encoding="utf-8"))] == []


def test_every_link_in_the_reference_has_its_target():
    # The shared members are written as HTML, whose links Sphinx does not check.
    texts = {file.name: file.read_text(encoding="utf-8") for file in (SITE / "reference").glob("*.html")}
    anchors = {name: {"", *re.findall(r' id="([^"]+)"', text)} for name, text in texts.items()}
    links = {
        link for text in texts.values() for link in re.findall(r'<a href="([\w.-]+\.html)#?([^"]*)"', text)
    }
    assert links
    assert [(page, anchor) for page, anchor in links if anchor not in anchors.get(page, ())] == []

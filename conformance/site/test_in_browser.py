"""Search, the sidebar and the buttons of the built site, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from .built import WIDTHS

# A search reads the whole index, which is slow on a busy machine.
expect.set_options(timeout=60_000)


def search(page, words):
    page.goto("/index.html")
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    return page.locator("ul.search > li > a")


def test_a_search_leads_to_the_declaration_signature_figure_and_verdicts(page):
    search(page, "GemmEpilogue").first.click()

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
        "href", re.compile(r"gemm\.device\.GemmBatched\.html#")
    )


def test_no_name_in_the_search_is_escaped_or_a_parameter(page):
    page.goto("/search.html")
    # The empty term is part of every name.
    hits = page.evaluate(
        "Search.performObjectSearch('', new Set()).map((hit) => `${hit[1]} ${hit[3]}`).join('\\n')"
    )
    assert "cutlass::Coord::operator< C++ function" in hits
    assert re.findall(r".*(?:&\w+;|C\+\+ (?:function|template) parameter).*", hits) == []


def test_a_summary_is_a_whole_paragraph_or_row(page):
    search(page, "stale")
    summary = page.locator('ul.search > li:has(> a[href="install.html"]) .context')
    expect(summary).to_contain_text("Can a kernel be stale? · No. It is looked up")


def test_a_class_is_found_first_with_its_lead_and_without_its_members(page):
    hits = search(page, "TileIteratorWmmaTensorOp")
    expect(page.locator("ul.search > li").first.locator(".context")).to_have_text(
        re.compile(r"^Moves one row of a warp.*\.$", re.DOTALL)
    )
    expect(page.locator(".search-summary")).to_contain_text("Search finished")
    assert hits.first.get_attribute("href") == "reference/epilogue.warp.TileIteratorWmmaTensorOp.html"
    assert [name for name in hits.all_text_contents() if name.endswith("add_tile_offset")] == []


def test_classes_of_one_name_are_told_apart(page):
    hits = search(page, "GemmBatched")
    for number, namespace in enumerate(("device", "kernel")):
        expect(hits.nth(number)).to_have_text(f"gemm::{namespace}::GemmBatched")


@pytest.mark.parametrize("width", WIDTHS)
def test_a_hit_in_cpp_lands_with_the_whole_member_in_view(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto("/search.html?q=cutlass::gemm::device::GemmBatched::can_implement")
    page.locator('ul.search a[href*="GemmBatched.html#_CPP"]').first.click()
    member = page.locator("dl.py:has(:target)")
    expect(member).to_be_in_viewport(ratio=1)
    page.wait_for_timeout(500)  # Furo scrolls smoothly, so the page could still move.
    header = page.locator(".mobile-header").bounding_box() or {"height": 0}
    assert header["height"] <= member.bounding_box()["y"] < 200


def test_the_sidebar_keeps_its_place(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto("/reference/gemm.threadblock.DefaultMmaCore-Sm75-Row-Column.html")
    current = page.locator(".current-page > a")
    expect(current).to_be_in_viewport(ratio=1)

    # This closes the long branch above it.
    entry = page.locator('.sidebar-tree a[href="gemm.threadblock.MmaPipelined.html"]')
    entry.evaluate("entry => entry.scrollIntoView({behavior: 'instant', block: 'center'})")
    before = entry.bounding_box()["y"]
    entry.click()
    page.wait_for_url("**/gemm.threadblock.MmaPipelined.html")
    assert current.bounding_box()["y"] == pytest.approx(before, abs=2)


@pytest.mark.parametrize("name", ["reference/gemm.GemmEpilogue", "index"])
def test_what_a_button_copies_runs(page, name):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"/{name}.html")
    page.locator(":is(.highlight-python, .highlight-pycon) button.copybtn").last.click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("from cutlass_py import")
    assert "(GemmShape(" not in copied  # The session's output.
    exec(copied, {})


def test_a_long_value_unfolds(page):
    page.goto("/reference/gemm.GemmEpilogue.html")
    value = page.locator('[id="cutlass_py.gemm.GemmEpilogue.Params"] .value')
    expect(value).to_have_text("SimplifiedGemmEpilogueTraits().Params", use_inner_text=True)
    value.locator("summary").click()
    expect(value).to_contain_text("LinearScaling(float32", use_inner_text=True)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_and_its_figure_follow_the_colour_scheme(page, scheme):
    def is_light(selector, style):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) > 3 * 128

    page.emulate_media(color_scheme=scheme)
    page.goto("/reference/gemm.GemmEpilogue.html")
    assert is_light("body", "backgroundColor") == (scheme == "light")
    assert is_light("figure.explanation text", "fill") == (scheme == "dark")

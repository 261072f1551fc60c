"""Every page fits a phone's and a laptop's window, and what is wider than that scrolls by itself."""

import functools
import json
import re

import pytest

from .built import WIDTHS, pages

# Loading each page would take minutes. All have the same frame, so their articles take turns in one.
# Furo's headings overhang by 8 px.
TOO_WIDE = """(articles) => {
  const article = document.querySelector("article");
  return JSON.parse(articles).flatMap(([name, markup]) => {
    article.innerHTML = markup;
    article.querySelectorAll(".all-rows, .fold").forEach((details) => (details.open = true));
    return article.scrollWidth > article.clientWidth + 8 ? [`${name}: ${article.scrollWidth} px`] : [];
  });
}"""
# A figure scales to its box and a closed list of tests takes no room, but they are half of the markup.
INNER_PARTS = re.compile(r"(<svg [^>]*>).*?(?=</svg>)|<ul><li><code>test_.*?</ul>", re.DOTALL)


@functools.cache
def articles():
    return {name: INNER_PARTS.sub(r"\1", each.article.partition(">")[2]) for name, each in pages().items()}


def test_the_frame_fits_a_window_of_any_width(page):
    page.goto("/install.html")
    for width in (*WIDTHS, *range(320, 2000, 64)):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", WIDTHS)
def test_no_article_is_wider_than_its_column(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto("/install.html")
    # A phone is the hard case. Wider windows get the whole manual, and a sample of the reference.
    chosen = [
        article
        for number, article in enumerate(articles().items())
        if width == min(WIDTHS) or "/" not in article[0] or number % 10 == 0
    ]
    assert page.evaluate(TOO_WIDE, json.dumps(chosen)) == []


@pytest.mark.parametrize("name", ["conformance", "performance"])
def test_a_table_of_totals_needs_no_scrolling_on_a_laptop(page, name):
    page.set_viewport_size({"width": WIDTHS[1], "height": 800})
    page.goto(f"/{name}.html")
    boxes = page.locator(".table-wrapper.numbers")
    assert set(boxes.evaluate_all("boxes => boxes.map((box) => box.scrollWidth - box.clientWidth)")) == {0}


@pytest.mark.parametrize("width", WIDTHS)
def test_the_benchmarks_tables_scroll_to_their_last_column_and_no_label_breaks(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto("/performance.html")
    tables = page.locator(".all-rows").all()
    assert tables
    for table in tables:
        table.locator("summary").click()
        table.locator("div").evaluate("box => box.scrollTo(box.scrollWidth, 0)")
        last = table.locator("th").last.bounding_box()
        assert last["x"] + last["width"] <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    broken = page.locator(".bar-row > span:not(.track), .bar-row i").evaluate_all(
        """labels => labels.filter((label) => {
          const text = new Range();
          text.selectNodeContents(label);
          return text.getClientRects().length > 1 || text.getBoundingClientRect().right > innerWidth;
        }).map((label) => label.textContent)"""
    )
    assert broken == []

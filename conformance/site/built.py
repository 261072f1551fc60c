"""The pages in ``build/site``, read with regular expressions: an HTML parser needs a minute for them all."""

import functools
import html
import posixpath
import re
from dataclasses import dataclass

import cutlass_py
from docs.__main__ import SITE

WIDTHS = (390, 1280, 1440)  # A phone's window and two laptops', in pixels.

_CODE = re.compile(
    r'<div class="highlight-(\w+) notranslate"><div class="highlight"><pre>(.*?)</pre>', re.DOTALL
)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


def code_blocks(markup):
    """The language and the text of each block of code."""
    return [(language, text_of(code)) for language, code in _CODE.findall(markup)]


@dataclass
class Page:
    name: str
    """Its path in the site, such as ``reference/Array.html``."""
    whole: str

    def find(self, pattern):
        """The first group of the first match in the article, or nothing."""
        found = re.search(pattern, self.article, re.DOTALL)
        return found[1] if found else ""

    def follow(self, href):
        """The page that a link leads to, or None, and the anchor."""
        path, _, anchor = html.unescape(href).partition("#")
        name = posixpath.normpath(posixpath.join(posixpath.dirname(self.name), path)) if path else self.name
        return pages().get(name), anchor

    @functools.cached_property
    def article(self):
        return self.whole.partition("<article")[2].partition("</article>")[0]

    @functools.cached_property
    def anchors(self):
        return {"", *map(html.unescape, re.findall(r' id="([^"]+)"', self.whole))}

    @functools.cached_property
    def path(self):
        """The Python name under its title."""
        return text_of(self.find(r'<code class="python-path">(.*?)</code>'))

    @functools.cached_property
    def example(self):
        return "".join(code for _, code in code_blocks(self.find(r'<section id="example">(.*?)</section>')))

    @functools.cached_property
    def names(self):
        """What its example defines, when run alone. Without a template, ``T`` is the page's class."""
        exec(compile(self.example, self.name, "exec"), names := {})
        if self.path and "T" not in names:
            names["T"] = eval(self.path, {"cutlass_py": cutlass_py})
        return names


@functools.cache
def pages():
    found = {path.relative_to(SITE).as_posix(): path for path in sorted(SITE.rglob("*.html"))}
    assert found, "build the site first, with `python -m docs`"
    return {name: Page(name, path.read_text(encoding="utf-8")) for name, path in found.items()}


def reference():
    return [page for name, page in pages().items() if name.startswith("reference/")]

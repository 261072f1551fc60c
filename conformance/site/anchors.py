"""``python -m conformance.site.anchors`` adds the built site's pages and anchors to those that must remain.

Each line of the file is a page, and its anchors. A word that ends in a dot is the start of those after it.
"""

import itertools
import re

from conformance.released import SITE_ANCHORS

from .built import pages


def released():
    """The anchors of each released page, among them the empty one."""
    found = {}
    for name, *words in map(str.split, SITE_ANCHORS.read_text(encoding="utf-8").splitlines()):
        scope, found[name] = "", {""}
        for word in words:
            if word.endswith("."):
                scope = word
            else:
                found[name].add(scope + word)
    return found


def _worth_keeping(page):
    """The Python names, and the sections of the manual."""
    sections = re.findall(r'<section id="(.*?)"', page.article) * ("/" not in page.name)
    return {*sections, *(anchor for anchor in page.anchors if anchor.startswith("cutlass_py."))}


def _line(name, anchors):
    words = [name]
    parts = sorted(anchor.rpartition(".") for anchor in anchors if anchor)
    for scope, group in itertools.groupby(parts, key=lambda part: part[0]):
        words += [f"{scope}."] * bool(scope) + [last for _, _, last in group]
    return " ".join(words) + "\n"


if __name__ == "__main__":
    kept = released()
    for name, page in pages().items():
        # An internal header may go in any release.
        if not re.match(r"reference/cuda-(?!cutlass_py)", name):
            kept.setdefault(name, set()).update(_worth_keeping(page))
    SITE_ANCHORS.write_text("".join(_line(name, kept[name]) for name in sorted(kept)), encoding="utf-8")

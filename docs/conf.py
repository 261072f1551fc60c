"""Sphinx's settings. Build with ``nox -s docs``."""

import os
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from cutlass_py import __version__

project = "cutlass_py"
release = __version__

extensions = [
    "docs.extension",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]
exclude_patterns = ["examples"]
nitpicky = True
default_role = "name"
highlight_language = "python"
myst_enable_extensions = ["colon_fence", "deflist"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"
napoleon_use_param = False
add_function_parentheses = False
add_module_names = False
toc_object_entries_show_parents = "hide"
breathe_domain_by_extension = {"cuh": "cpp", "h": "cpp"}
breathe_show_enumvalue_initializer = True
breathe_show_include = False

# Prompts, output and tracebacks are not copied, and diagrams get no button.
copybutton_exclude = ".gp, .go, .gt, .gr"
copybutton_selector = "div:not(.highlight-text) > .highlight > pre"

html_theme = "furo"
html_title = "cutlass_py"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_js_files = [("site.js", {"defer": "defer"})]
html_favicon = "_static/icon.svg"
html_copy_source = False
html_show_copyright = False
html_domain_indices = False
html_use_index = False
pygments_style = "a11y-light"
pygments_dark_style = "github-dark"


def _colours(brand: str) -> dict[str, str]:
    return {
        f"color-{name}": brand for name in ("brand-primary", "brand-content", "brand-visited", "api-name")
    }


html_theme_options = {
    "light_css_variables": _colours("#0b63b8")
    | {"color-pass": "#17713a", "color-fail": "#c2331f", "color-warn": "#8a5a00"},
    "dark_css_variables": _colours("#6cb6ff")
    | {"color-pass": "#5fd08a", "color-fail": "#ff8b7a", "color-warn": "#e3b341"},
    "top_of_page_buttons": [],
}


def _open_only_the_current_branch(app, page, template, context, doctree):
    # Furo renders all the pages' entries into each one's sidebar, which takes most of the build.
    toctree = context["toctree"]
    context["toctree"] = lambda **options: _wrap_between_words(toctree(**options | {"collapse": True}))


def _wrap_between_words(links):
    joint = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[/_])")
    return re.sub(r">[\w/.]{20,}(?=</a>)", lambda name: joint.sub("<wbr>", name[0]), links)


def _adjust_the_search(app, page, template, context, doctree):
    if page == "search":
        app.add_js_file("search.js", loading_method="defer")


def _let_the_title_and_paths_wrap(app, page, template, context, doctree):
    if "body" in context:
        body = re.sub(r"(<h1>[\w:]+)&lt;", r"\1<wbr>&lt;", context["body"], count=1)
        paths = r'(?<="python-path">)[^<]+|(?<=\.h">)[^<]+'
        context["body"] = re.sub(paths, lambda path: re.sub(r"(?<=[./])(?!h$)", "<wbr>", path[0]), body)


def _write_in_parallel(app, env):
    # Sphinx's -j would read in parallel too, and merging the C++ symbols costs more than that saves.
    app.parallel = min(os.cpu_count() or 1, 4)


def setup(app):
    app.connect("env-updated", _write_in_parallel)
    app.connect("html-page-context", _adjust_the_search)
    app.connect("html-page-context", _let_the_title_and_paths_wrap, priority=0)
    app.connect("html-page-context", _open_only_the_current_branch, priority=0)

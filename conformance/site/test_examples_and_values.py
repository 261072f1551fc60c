"""On every page of the built site, the code runs as copied and the values are the package's."""

import ast
import doctest
import enum
import functools
import inspect
import re

import numpy as np

import cutlass_py
from cutlass_py.core.template import TypeValue

from .built import code_blocks, pages, reference, text_of

VALUE = r'<span class="value">(.*?)</span>'
MEMBER = re.compile(rf">(\w+)(?:</span></span>|</a>) = {VALUE}")
PARAMETER = re.compile(
    rf'<tr[^>]*><td><p><code[^>]*><span class="pre">(\w+)<(?:(?!</tr>).)*{VALUE}', re.DOTALL
)


def docstring_blocks(page):
    """The code of a reference page, or of the docstrings in a page of the manual."""
    entries = re.findall(r'<dl class="py .*?(?=</?section)', page.article, re.DOTALL)
    return code_blocks(page.article if page.name.startswith("reference/") else "".join(entries))


def test_every_snippet_runs_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snippets = {
        code: page.name
        for page in pages().values()
        for language, code in docstring_blocks(page)
        if language in ("python", "pycon", "default") and code != page.example
    }
    assert any("Sgemm" in code for code in snippets)
    for code, name in snippets.items():
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, {}, name, name, 0)
            assert not doctest.DocTestRunner(verbose=False).run(session).failed, name
        else:
            exec(compile(code, name, "exec"), {})


def test_no_snippet_passes_for_a_diagram():
    diagrams = [code for page in pages().values() for kind, code in docstring_blocks(page) if kind == "text"]
    assert diagrams
    assert [code for code in diagrams if re.search(r"\bimport |\w\(", code)] == []


def test_every_example_runs_alone_and_is_of_the_class_whose_path_the_page_gives():
    examples = [page for page in reference() if page.example]
    assert len(examples) > 500
    for page in examples:
        outermost, _, nested = page.path.partition("(…).")
        template, kind = eval(outermost, {"cutlass_py": cutlass_py}), page.names["T"]
        if nested:
            assert page.path.rpartition(".")[2] in page.example, page.name
        else:
            is_called = outermost.removeprefix("cutlass_py.") in page.example
            assert is_called or isinstance(kind, template), page.name


def test_only_what_is_unported_has_no_python_path():
    entities = [page for page in reference() if 'class="facts"' in page.article]
    assert all(bool(page.path) != ("<strong>Not in Python." in page.article) for page in entities)
    assert all(page.names["T"] is not None for page in entities if page.path)


def test_a_primary_template_has_the_example_and_figure_of_a_specialization():
    checked = []
    for page in reference():
        links = re.findall(
            r'<div><a href="(.*?)"', page.find(r'<section id="specializations">(.*?)</section>')
        )
        forms = [page.follow(link)[0] for link in links]
        if any(form.example for form in forms):
            assert page.example, page.name
            for form in forms:
                assert form.example != page.example or ("<figure" in form.article) == (
                    "<figure" in page.article
                )
            checked.append(page.name)
    assert "reference/epilogue.warp.TileIteratorWmmaTensorOp.html" in checked


def test_a_typedef_that_is_a_template_shows_its_parameters_in_both_languages():
    page = text_of(pages()["reference/epilogue.thread.LinearCombinationGELU.html"].article)
    assert "LinearCombinationGELU(ElementOutput, Count" in page
    assert "template<typename ElementOutput_,int Count" in page


def is_written_as(value, text):
    if isinstance(value, enum.Enum):
        owner = type(value).__qualname__.removesuffix(".Kind")
        return text.removeprefix("v1.") in (f"{owner}.{value.name}", str(value.value))
    if isinstance(value, type):
        return text == value.__name__
    if isinstance(value, np.generic):
        return type(value)(ast.literal_eval(text)) == value
    whole = " ".join(repr(value).split())
    if whole.startswith("<"):
        return text == f"{getattr(value, '_type', type(value).__name__)}(…)"
    # What Python prints in angle brackets, inside another value, has no spelling to compare.
    return re.fullmatch(".+".join(map(re.escape, re.split("<.*?>", whole))), text)


@functools.cache
def shown_members():
    """The page, the name, the value in the example, and the markup of each member that shows a value."""
    found = []
    for page in reference():
        for name, markup in MEMBER.findall(page.article):
            holder = page.names["x"] if hasattr(page.names.get("x"), name) else page.names["T"]
            found.append((page, name, getattr(holder, name), markup))
    return found


def test_every_member_shows_its_value_in_the_example():
    assert len(shown_members()) > 4000
    wrong = [
        (page.name, name, text_of(markup), value)
        for page, name, value, markup in shown_members()
        if not is_written_as(value, text_of(markup))
    ]
    assert wrong == []


def test_a_nested_type_is_not_cut_down_to_its_owner():
    shown = dict(MEMBER.findall(pages()["reference/gemm.GemmEpilogue.html"].article))
    for name in ("Params", "SharedStorage"):
        assert text_of(shown[name]) == f"{text_of(shown['Traits'])}.{name}"
        assert f'<a href="gemm.GemmEpilogueTraits.{name}.html">{name}</a>' in shown[name]


def test_every_type_that_has_a_page_links_to_a_page_of_its_own_class():
    def class_of(kind):
        return kind if isinstance(kind, type) else type(kind)

    documented = {class_of(page.names["T"]) for page in reference() if page.path}
    for page, name, value, markup in shown_members():
        if isinstance(value, type | TypeValue) and class_of(value) in documented:
            targets = [page.follow(href)[0] for href in re.findall(r'href="(.*?)"', markup)]
            assert targets, (page.name, name)
            # A nested type with no page of its own links only to its owner.
            meant = [value, getattr(value, "_owner", value)]
            assert class_of(targets[-1].names["T"]) in map(class_of, meant), (page.name, name)


def test_every_template_parameter_shows_the_argument_that_the_example_gives():
    checked = 0
    for page in reference():
        shown = dict(PARAMETER.findall(page.find(r'<table class="parameters(.*?)</table>')))
        if not shown:
            continue
        call = next(line for line in ast.parse(page.example).body if isinstance(line, ast.Assign)).value
        if isinstance(call, ast.Call) and page.path.endswith(ast.unparse(call.func).removesuffix(".of")):
            template, *arguments = (eval(ast.unparse(each), page.names) for each in (call.func, *call.args))
            function = template.__init__ if isinstance(template, type) else template
            keywords = [name for name in inspect.signature(function).parameters if name != "self"]
            for keyword, argument in zip(keywords, arguments, strict=False):
                if argument is not None:
                    assert is_written_as(argument, text_of(shown[keyword])), (page.name, keyword)
                    checked += 1
    assert checked > 500

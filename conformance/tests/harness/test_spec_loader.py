"""The spec's format: what it accepts, how members are named, and what it says of a malformed file."""

from collections import Counter

import pytest

from conformance.harness import load, pages
from conformance.harness.claims import make_claim
from conformance.harness.declarations import Declaration, Parameter, parse
from conformance.harness.spec import SpecError

GOOD = """\
version = "2.0.0"
header = "include/cutlass/matrix_shape.h"

[[entity]]
name = "MatrixShape"
kind = "struct"
tier = "core"
template = ["int Row_", "int Column_"]
sample = "MatrixShape(16, 6)"
members = ["static int const kRow = Row_", "static Coord<2> toCoord()"]
"""
DEVIATION = '[[deviation]]\nid = "d"\nmembers = ["kRow"]\nupstream = "Wrong."\nours = "Right."\n'


def load_text(folder, text, encoding="utf-8"):
    (folder / "shape.toml").write_bytes(text.encode(encoding))
    return load(folder)


def test_the_spec_lists_all_that_cutlass_documents():
    entities, members = Counter(), Counter()
    for entity in load().entities.values():
        if str(entity.header).startswith("tools/util/"):
            continue  # The count leaves out the utilities, of which only some are ported.
        is_function = entity.kind == "function"
        documented = [member for member in entity.members if member.since is None]
        entities[entity.tier] += len(documented) if is_function else 1
        members[entity.tier] += 0 if is_function else len(documented)
    # Counted by Doxygen in CUTLASS's headers, with each overload of a free function as an entity.
    assert (entities["core"], members["core"]) == (114, 762)
    assert (entities["device"], members["device"]) == (84, 624)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("using Tile = Shape<1, kH / 2>;", Declaration("typedef", "Tile", value="Shape<1, kH / 2>")),
        ("static int const kN = f(a, b) < 2", Declaration("constant", "kN", "int const", "f(a, b) < 2")),
        ("void const *const *A", Declaration("attribute", "A", "void const *const *")),
        ("Kind::kB = 1", Declaration("enumerator", "kB", value="1", enum="Kind")),
        ("bool mask[kN * 2]", Declaration("attribute", "mask", "bool[kN * 2]")),
        ("void skip() {}", Declaration("method", "skip", "void", "{}", parameters=())),
        ("union Storage", Declaration("nested", "Storage", "union")),
        ("operator bool() const", Declaration("operator", "operator bool", parameters=(), is_const=True)),
        (
            "bool operator<(Coord<2, int> const &b = Coord(1, 2))",
            Declaration(
                "operator",
                "operator<",
                "bool",
                parameters=(Parameter("Coord<2, int> const &", "b", "Coord(1, 2)"),),
            ),
        ),
        (
            "template <int N> Coord(Index const (&_idx)[N])",
            Declaration(
                "constructor",
                "Coord",
                template=(Parameter("int", "N"),),
                parameters=(Parameter("Index const (&)[N]", "_idx"),),
            ),
        ),
    ],
)
def test_declaration(text, expected):
    assert parse(text, "Coord") == expected


@pytest.mark.parametrize("text", [GOOD, "\ufeff" + GOOD, GOOD.replace("\n", "\r\n"), GOOD.rstrip()])
def test_a_file_reads_the_same_as_any_editor_saves_it(text, tmp_path):
    assert list(load_text(tmp_path, text).members) == ["MatrixShape::kRow", "MatrixShape::toCoord"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace('"core"', "core"), r"shape.toml: .*line 7"),
        (GOOD.replace("members", "member"), "entity MatrixShape: unknown key 'member'; use members"),
        (GOOD.replace('"2.0.0"', "2.0"), "version must be a string, not 2.0"),
        (GOOD.replace('version = "2.0.0"', ""), "lacks `version`"),
        (GOOD.replace('kind = "struct"', ""), "it lacks kind"),
        (GOOD.replace('"core"', '"Core"'), "tier is 'Core'; use one of core, device"),
        (GOOD.replace("[[entity]]", "[entity]"), "entity must be a list of tables"),
        (GOOD.replace("Coord<2> toCoord()", "toCoord()"), "member 'static toCoord..': it has no result type"),
        (GOOD.replace("toCoord()", "toCoord(Coord<2 a)"), "brackets do not match"),
        (GOOD.replace("static Coord<2> toCoord()", "int kRow"), "declares kRow.* twice"),
        (GOOD.replace("static Coord<2> toCoord()", "kColumn"), "member 'kColumn': it is not a typedef"),
        (GOOD.replace("(16, 6)", "(16, 6"), "sample is not a Python expression"),
        (GOOD.replace('sample = "MatrixShape(16, 6)"', ""), "needs a `sample`"),
        (GOOD.replace('"struct"', '"specialization"'), "and its primary template"),
        (GOOD.replace('"MatrixShape"', '"Matrix Shape"'), "name must be"),
        (GOOD + GOOD[GOOD.index("[[") :], "declared twice"),
        (
            GOOD + DEVIATION.replace("kRow", "kRows"),
            "deviation d: the spec has no 'kRows'; the nearest are kRow",
        ),
        (GOOD + DEVIATION * 2, "another deviation has this id"),
        (GOOD + DEVIATION + 'golden = "library"', "`golden` and `rows` go together"),
        (GOOD + DEVIATION + 'golden = "lib"\nrows = "All."', "no golden file is called 'lib'"),
        (GOOD + 'unported.kRows = "Why."', "unported names no member 'kRows'; the nearest are kRow"),
        (GOOD + 'unported.kRow = ""', "unported must be a reason, or a table of reasons"),
        (GOOD + 'unported.kRow = "Why."\n' + DEVIATION, "MatrixShape::kRow is marked as unported"),
        ("", "it lacks entity"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_malformed_file_is_refused_with_its_place_and_fault(text, message, tmp_path):
    with pytest.raises(SpecError, match=message):
        load_text(tmp_path, text)


def test_operators_have_python_names(tmp_path):
    names = {
        "It &operator++()": "increment",
        "It operator++(int)": "post_increment",
        "It &operator--()": "decrement",
        "T operator*() const": "get",
        "It operator*(It b) const": "__mul__",
        "It operator-() const": "__neg__",
        "It &operator&=(It b)": "__iand__",
        "It &operator=(T x)": "set",
        "operator int64_t() const": "__int__",
        "operator Element() const": "get",
    }
    text = GOOD[: GOOD.index("members")] + f"members = {list(names)}"
    assert [each.python_name for each in load_text(tmp_path, text).members.values()] == [*names.values()]


def test_what_is_nested_in_an_unported_entity_is_unported_and_so_is_its_name_in_its_parent(tmp_path):
    nested = '[[entity]]\nname = "MatrixShape::{}"\nkind = "class"\ntier = "core"\nmembers = ["int at"]\n'
    text = GOOD.replace('"static Coord<2> toCoord()"', '"class It"')
    spec = load_text(tmp_path, text + nested.format("It::Inner") + nested.format("It") + 'unported = "Why."')
    assert list(spec.members) == ["MatrixShape::kRow"]
    assert {name: each.reason for name, each in spec.unported.items()} == {
        f"MatrixShape::{name}": "Why." for name in ("It", "It::Inner::at", "It::at")
    }


def test_a_page_is_lacking_until_an_entity_has_its_header_and_parameters(tmp_path):
    for name, text in {"same": GOOD, "other": GOOD.replace("Row_", "Rows")}.items():
        (tmp_path / name).mkdir()
        lacking = pages.lacking(load_text(tmp_path / name, text))
        assert ("cutlass::MatrixShape<Row_, Column_>" in lacking) == (name == "other")


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(SpecError, match=r"shape\.toml: it is not UTF-8"):
        load_text(tmp_path, GOOD, "utf-16")


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("cutlass::layout::RowMajor::operator()", ["layout::RowMajor::operator()"]),
        ("RowMajor::__call__", ["layout::RowMajor::operator()"]),
        ("RowMajor::stride(idx)", ["layout::RowMajor::stride(idx) const", "layout::RowMajor::stride(idx)"]),
        ("GemmCoord::__init__(m, n, k)", ["gemm::GemmCoord::GemmCoord(m,n,k)"]),
        ("Copy::transform", ["Copy::transform(src,dst)", "Copy::transform(src,offset,dst)"]),
        ("to_string(Status)", ["library::to_string(Status)"]),
        ("GemmBatched<ColumnMajor>::Arguments", ["gemm::device::GemmBatched<ColumnMajor>::Arguments"]),
    ],
)
def test_a_name_stands_for_its_overloads(name, ids):
    assert load().find(name) == ids


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("GemmShape::kMM", {"oracle": "golden"}, "the nearest are .*GemmShape::kM"),
        ("kStages", {"oracle": "golden"}, "could be"),
        ("gemm::GemmShape", {"oracle": "golden"}, "say which members"),
        ("GemmShape::kM", {}, "oracle must be one of"),
        ("GemmShape::kM", {"oracle": "golden", "deviation": "none"}, "no deviation 'none'"),
    ],
)
def test_a_bad_claim_is_refused(name, options, message):
    with pytest.raises(SpecError, match=message):
        make_claim(load(), name, **options)

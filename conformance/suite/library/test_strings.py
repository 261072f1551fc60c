"""The library's names, type queries and casts."""

import numpy as np
import pytest

from conformance.harness import each_name, golden
from cutlass_py import Status, bfloat16_t, library
from cutlass_py.library import LayoutTypeID, NumericTypeID, from_string, lexical_cast, to_string

GOLDEN = golden("library")
QUERIES = [key for key in GOLDEN["enums"]["NumericTypeID"][0] if key.startswith(("is_", "get_"))]
BYTES = {"kS8": np.int8, "kU8": np.uint8}


def kind_of(name):
    return Status if name == "Status" else getattr(library, name)


@pytest.mark.spec("library::to_string", "library::from_string", oracle="golden", deviation="layout-names")
@pytest.mark.parametrize("name", GOLDEN["from_string"])
def test_names(name):
    kind = kind_of(name)
    for row in GOLDEN["enums"][name]:
        assert to_string(kind[row["name"]]) == (row["to_string"] or "invalid")
        assert to_string(kind[row["name"]], pretty=True) == (row["pretty"] or "Invalid")
    for text, value in GOLDEN["from_string"][name].items():
        assert from_string(kind, text) is (kind.kInvalid if value == "crash" else kind(value))


@each_name(QUERIES, spelt="library::{}", oracle="golden")
def test_type_queries(name):
    for row in GOLDEN["enums"]["NumericTypeID"]:
        assert int(getattr(library, name)(NumericTypeID[row["name"]])) == row[name], row["name"]


@pytest.mark.spec("library::sizeof_bits", oracle="golden", deviation="complex-bits")
def test_a_complex_type_is_twice_as_wide_as_its_parts():
    bits = {row["name"]: row["sizeof_bits"] for row in GOLDEN["enums"]["NumericTypeID"]}
    for name, expected in bits.items():
        right = 2 * bits[f"k{name[2:]}"] if name.startswith("kC") else expected
        assert library.sizeof_bits(NumericTypeID[name]) == right


@pytest.mark.parametrize(("name", "bits"), [("bf16", 16), ("tf32", 32), ("fe4m3", 8), ("fe5m2", 8)])
def test_the_newer_types_are_signed_floats(name, bits):
    kind = from_string(NumericTypeID, name)
    assert (to_string(type=kind), library.sizeof_bits(kind), library.get_real_type(kind)) == (
        name,
        bits,
        kind,
    )
    holding = {query for query in QUERIES if query.startswith("is_") and getattr(library, query)(kind)}
    assert holding == {"is_float_type", "is_signed_type"}


@pytest.mark.spec("library::get_layout_stride_rank", oracle="golden")
def test_stride_ranks():
    for row in GOLDEN["enums"]["LayoutTypeID"]:
        if row["get_layout_stride_rank"] == "throws":
            with pytest.raises(RuntimeError, match=row["name"]):
                library.get_layout_stride_rank(LayoutTypeID[row["name"]])
        else:
            assert library.get_layout_stride_rank(LayoutTypeID[row["name"]]) == row["get_layout_stride_rank"]


@pytest.mark.spec("library::lexical_cast", oracle="golden", deviation="bytes-are-numbers")
@each_name(
    ["cast_from_int64", "cast_from_uint64", "cast_from_double", "lexical_cast"],
    spelt="library::{}",
    oracle="golden",
)
def test_casts(name):
    for kind, value, succeeds, pattern, text in GOLDEN[name]:
        if kind in BYTES:
            pattern = f"{int(float(value)):02x}" if name == "lexical_cast" else pattern
            text = str(np.frombuffer(bytes.fromhex(pattern), BYTES[kind])[0])
        raw = bytearray(b"stale")
        assert getattr(library, name)(raw, NumericTypeID[kind], value) is succeeds
        assert (raw.hex(), lexical_cast(raw, NumericTypeID[kind])) == (pattern, text)
    for number, text in GOLDEN["lexical_cast_int64"].items():
        assert lexical_cast(int(number)) == text


@pytest.mark.parametrize(
    ("name", "text"), [("kS8", "128"), ("kU16", "-1"), ("kS32", "x"), ("kF32", ""), ("kS64", "9" * 99)]
)
def test_text_that_is_no_such_number_is_not_read(name, text):
    raw = bytearray(4)
    assert (lexical_cast(raw, NumericTypeID[name], text), raw) == (False, b"")


def test_a_newer_type_is_cast_too():
    raw = bytearray()
    assert library.cast_from_double(raw, NumericTypeID.kBF16, 0.1)
    assert raw == bfloat16_t(0.1).tobytes()


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: to_string(library.GemmKind.kGemm), TypeError, "only the enumerators of"),
        (lambda: from_string(NumericTypeID, b"f16"), TypeError, "must be a string"),
        (lambda: library.sizeof_bits(13), TypeError, "must be a NumericTypeID"),
        (lambda: library.cast_from_double(b"", NumericTypeID.kF32, 1), TypeError, "must be a bytearray"),
        (lambda: library.cast_from_uint64(bytearray(), NumericTypeID.kF32, -1), OverflowError, "uint64_t"),
        (lambda: lexical_cast(bytearray(3), NumericTypeID.kF32), ValueError, "takes 4"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()

"""The types and accessors of coordinates, layouts, references and views, against NVIDIA's headers."""

import re

import numpy as np

import cutlass_py as cutlass
from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import Pointer, TensorRef, TensorView, float32, gemm, layout

test_typedefs_and_constants = members_test(
    "views_members",
    {
        "BatchedGemmCoord": ["BatchedGemmCoord"],
        **{f"layout::{name}": [name] for name in ("ContiguousMatrix", "GeneralMatrix")},
        **{f"layout::{way}MajorInterleaved": [f"{way}MajorInterleaved<3>"] for way in ("Row", "Column")},
        **{f"layout::{way}MajorBlockLinear": [f"{way}MajorBlockLinear<3, 5>"] for way in ("Row", "Column")},
        **{f"LayoutTranspose<{way}Major>": [f"LayoutTranspose<{way}Major>"] for way in ("Row", "Column")},
        **{
            name: [f"{name}<half_t, ColumnMajor>", f"{name}<int8_t const, PitchLinear>"]
            for name in ("TensorRef", "TensorView")
        },
    },
    header="views",
)

AXES = {
    "MatrixCoord": "row column",
    "PitchLinearCoord": "contiguous strided",
    "GemmCoord": "m n k",
    "BatchedGemmCoord": "m n k batch",
}
REF = "Ref(memory + 5, RowMajor(7))"
VIEW = "View(memory + 5, RowMajor(7), MatrixCoord(5, 6))"
BATCHED = "BatchedGemmCoord(17, -9, 6, 40)", "make_Coord(5, 2, -4, 7)"


def expressions():
    """For each member, expressions that use it. Each is C++, and but for ``::`` Python too."""
    for name, axes in AXES.items():
        values = ", ".join("2357"[: len(axes.split())])
        yield f"{name}::{name}", [f"{name}()", f"{name}({values})", f"{name}(make_Coord({values}))"]
        for axis in axes.split():
            yield f"{name}::{axis}", [f"{name}({values}).{axis}()"]
    for name in ("mnk", "mnkb"):
        yield f"BatchedGemmCoord::{name}", [f"{BATCHED[0]}.{name}()"]
    for sign in "+-*/":
        yield f"BatchedGemmCoord::operator{sign}", [f" {sign} ".join(BATCHED)]
        yield f"BatchedGemmCoord::operator{sign}=", [f"AFTER({BATCHED[0]}, x {sign}= {BATCHED[1]})"]
    yield "make_Coord", [f"make_Coord({', '.join('7253'[:rank])})" for rank in (1, 2, 3, 4)]
    yield "Coord::Coord(coord)", ["Coord3(make_Coord(7, 2, 5))"]
    yield "Coord::at", ["make_Coord(7, 2, 5).at(2)"]
    yield "Coord::operator[]", ["make_Coord(7, 2, 5)[1]", "AFTER(make_Coord(7, 2, 5), x[2] = 9)"]
    for name in ("RowMajor", "ColumnMajor", "PitchLinear"):
        yield (
            f"layout::{name}::stride",
            [f"{name}(7).stride()", f"AFTER({name}(7), x.stride()[0] = 9).stride(0)"],
        )
    ways = [f"GeneralMatrix(MatrixLayout::k{way}Major, 8, 2).layout_id()" for way in ("Row", "Column")]
    yield "GeneralMatrix::layout_id", ways

    yield "make_TensorRef", ["make_TensorRef(memory + 5, ColumnMajor(7)).at(MatrixCoord(2, 3))"]
    yield "TensorRef::good", [f"{REF}.good()", f"AFTER({REF}, x.reset()).good()"]
    yield "TensorRef::layout", [f"{REF}.layout().stride(0)"]
    yield "TensorRef::stride()", [f"{REF}.stride()"]
    origins = {
        "TensorRef::TensorRef(ref)": f"Ref({REF})",
        "TensorRef::const_ref": f"{REF}.const_ref()",
        "TensorRef::non_const_ref": f"{REF}.const_ref().non_const_ref()",
        "TensorRef::reset(ptr,layout)": f"AFTER({REF}, x.reset(memory + 9, RowMajor(11)))",
        "TensorView::const_ref": f"{VIEW}.const_ref()",
    }
    yield from ((name, [f"{ref}.at(MatrixCoord(2, 3))"]) for name, ref in origins.items())
    views = {
        "const_view": f"{VIEW}.const_view()",
        "operator-=": f"AFTER({VIEW}, x -= MatrixCoord(0, 3))",
        # These two are faults in 2.0, which later releases mend.
        "reset": f"AFTER({VIEW}, x.reset(memory + 9, RowMajor(11), MatrixCoord(2, 3)))",
        "subview": f"{VIEW}.subview(MatrixCoord(3, 9), MatrixCoord(1, 2))",
    }
    for name, view in views.items():
        yield f"TensorView::{name}", [f"{view}.at(MatrixCoord(1, 2))", f"{view}.extent()"]


EXPRESSIONS = dict(expressions())
CALLS = {text: f'emit("value", {text})' for texts in EXPRESSIONS.values() for text in texts}
PROBE = Probe("views", CALLS.values())


def in_python(text):
    names = {
        name: getattr(cutlass, name)
        for name in ("MatrixCoord", "MatrixLayout", "make_Coord", "make_TensorRef")
    }
    names |= {name: getattr(gemm, name) for name in ("GemmCoord", "BatchedGemmCoord")}
    names |= {name: getattr(layout, name) for name in layout.__all__}
    names |= {"Ref": TensorRef.of(float32, layout.RowMajor), "View": TensorView.of(float32, layout.RowMajor)}
    names["Coord3"] = cutlass.Coord.of(3)
    names["memory"] = Pointer(np.arange(200, dtype=np.float32))
    text = text.replace("::", ".")
    if after := re.fullmatch(r"AFTER\((.*), (x\b.*?)\)((?:\.\w+\(.*\))?)", text):
        exec(f"x = {after[1]}\n{after[2]}", names)
        text = f"x{after[3]}"
    return eval(text, names)


@each_name(EXPRESSIONS, oracle="headers")
def test_an_expression_has_the_same_value_in_both_languages(name):
    for text in EXPRESSIONS[name]:
        value = in_python(text)
        values = list(value) if isinstance(value, cutlass.Coord) else [int(value)]
        assert values == PROBE[CALLS[text]]["value"].tolist(), text

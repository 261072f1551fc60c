"""The device-side classes' typedefs and constants against C++, over drawn template arguments.

There are three sources of C++, and one compile for each: our CUDA structs, the declarations in the spec,
and NVIDIA's headers.
"""

import functools
import itertools
import random
import re
from collections import defaultdict

import pytest

import cutlass_py as cutlass
from conformance.harness import load
from conformance.harness.nvrtc import ProbeError, our_values, upstream_values
from conformance.support.tiles import (
    WARP,
    WMMA_ELEMENTS,
    WMMA_SHAPES,
    epilogue_of,
    every_config,
    make_config,
    wmma_iterator,
)
from cutlass_py import GemmOperand, Shape, gemm
from cutlass_py.core.cpp import cpp
from cutlass_py.core.struct import NestedType
from cutlass_py.core.tensor_ref import TensorRefType
from cutlass_py.v1 import MatrixLayout

DRAWS = 24
ITERATOR, POLICY = "TileIteratorWmmaTensorOp<RowMajor>", "WmmaTensorOpPolicy<RowMajor>"
BINARY = [f"Shape{name}" for name in ("Add", "Sub", "Mul", "Div", "DivCeiling", "Max", "Min")]
TRAITS = [
    *(f"GemmShared{name}Traits" for name in ("LoadTileA", "LoadTileB", "StoreTileD", "LoadTileD")),
    *("GemmGlobalTileTraits", "GemmGlobalTileCdTraits"),
]
LEAVES = [
    *("Shape", "ShapeCount", "ShapeScale", "ShapeStrides", *BINARY),
    *("ReshapeTile", "ReshapeTile<true>", "GetExtent<kA>", "GetExtent<kB>"),
]
EPILOGUE = ["gemm::GemmEpilogue", "gemm::GemmEpilogueTraits", "LinearScaling", "Copy"]

SAME = """
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> using PointerType = T*;
"""
OURS = """
#include "cutlass_py/epilogue/warp/tile_iterator_wmma_tensor_op.cuh"
#include "cutlass_py/gemm/gemm_epilogue.cuh"
using namespace cutlass_py;
"""
# What the spec's declarations name but do not define.
UNLISTED = """
using namespace cutlass_py::gemm;
using v1::MatrixLayout;
namespace platform {
template <class T> struct remove_const { using type = T; };
template <class T> struct remove_const<T const> { using type = T; };
}
template <class Tile, class Given, bool = (Tile::kW < Given::kW)>
struct ReshapeThreads { using Threads = Given; };
template <class Tile, class Given>
struct ReshapeThreads<Tile, Given, true> {
  using Threads = Shape<Given::kD, Given::kH * Given::kW / Tile::kW, Tile::kW>;
};
"""
NVIDIAS = """
#include "cutlass/epilogue/warp/tile_iterator_wmma_tensor_op.h"
using namespace cutlass;
namespace cutlass::arch {
template <class Shape, class T>
using WmmaAccumulator = nvcuda::wmma::fragment<nvcuda::wmma::accumulator, Shape::kM, Shape::kN, Shape::kK, T>;
}
"""


def draw_leaves(draw):
    a, b = (Shape(*(draw.choice([-1, 1]) * draw.randint(least, 30) for _ in "dhwc")) for least in (0, 1))
    access = draw.choice([2, 4, 8])
    depth, height, width = (draw.randint(1, 9) for _ in "dhw")
    return {
        "Shape": a,
        "ShapeCount": cutlass.ShapeCount(a),
        "ShapeScale": cutlass.ShapeScale(a, draw.randint(-5, 5)),
        "ShapeStrides": cutlass.ShapeStrides(a, access),
        **{name: getattr(cutlass, name)(a, b) for name in BINARY},
        "ReshapeTile": cutlass.ReshapeTile(Shape(depth, height, width, access + draw.randint(0, 2)), access),
        "ReshapeTile<true>": cutlass.ReshapeTile(Shape(depth, height, width * access, access // 2), access),
        "GetExtent<kA>": gemm.GetExtent(GemmOperand.kA, a),
        "GetExtent<kB>": gemm.GetExtent(GemmOperand.kB, a),
    }


def draw_traits(draw):
    """Arguments that compile, whether or not they make sense, so that every division gets a remainder."""
    number = draw.randint
    scalar = draw.choice([cutlass.half_t, cutlass.float32, cutlass.float64, cutlass.int8_t])
    access, const = 2 ** number(0, 3), draw.random() < 0.5
    tile = Shape(number(1, 32), access * number(1, 80), access * number(1, 80))
    block = (
        scalar,
        tile,
        Shape(number(1, 2), number(1, 4), number(1, 4)),
        Shape(1, number(2, 8), number(2, 8)),
    )
    main_loop = Shape(number(1, 4)), number(1, 3), access, access * number(0, 4)
    matrix = scalar, Shape(1, number(1, 99), tile.kW), Shape(1, number(1, 8), draw.choice([8, WARP]))
    arguments = (
        (*block, *main_loop),
        (*block, *main_loop),
        (*block, access, number(0, 16)),
        (*block, number(1, 40), access, number(0, 16)),
        (draw.choice([*GemmOperand.Kind]), draw.choice([*MatrixLayout]), *matrix, access),
        (*matrix, number(1, 4), access),
    )
    return {
        name: getattr(gemm, name)(*each, const=const) for name, each in zip(TRAITS, arguments, strict=True)
    }


def draw_epilogue(draw):
    config = make_config(*draw.choice(every_config()))
    Epilogue = epilogue_of(config, Index=draw.choice([cutlass.int32_t, cutlass.int64_t]))
    parts = Epilogue, Epilogue.Traits, Epilogue.Functor, Epilogue.SharedLoadTransformerD
    return dict(zip(EPILOGUE, parts, strict=True)) | {"config": config}


def draw_wmma(draw):
    warp = gemm.GemmShape(8 * draw.randint(1, 20), 8 * draw.randint(4, 20), 16 * draw.randint(1, 4))
    Iterator = wmma_iterator(warp, draw.choice(WMMA_SHAPES), draw.choice(WMMA_ELEMENTS))
    return {ITERATOR: Iterator, POLICY: Iterator.Policy}


@functools.cache
def drawn():
    """The instantiations of each entity."""
    draw, found = random.Random(0), defaultdict(list)
    for drawer, _ in itertools.product((draw_leaves, draw_traits, draw_epilogue, draw_wmma), range(DRAWS)):
        for name, value in drawer(draw).items():
            found[name].append(value)
    return found


def spell(value):
    """C++ for a typedef's or a constant's value."""
    match value:
        case NestedType():
            return f"{spell(value._owner)}::{type(value).__name__}"
        case cutlass.MatrixShape():
            return f"MatrixShape<{value.kRow}, {value.kColumn}>"
        case TensorRefType():
            return f"TensorRef<{spell(value.Element)}, {spell(value.Layout)}>"
    return "MatrixCoord" if value is cutlass.MatrixCoord else cpp(value)


def members_of(name):
    return [each.name for each in load().entity(name).members if each.kind in ("typedef", "constant")]


def agreements(value, members):
    """For each member, C++ that is true if it is what Python says."""
    for member in members:
        theirs, ours = f"{spell(value)}::{member}", spell(getattr(value, member))
        yield f"{theirs} == {ours}" if member[0] == "k" else f"same<{theirs}, {ours}>"


def claims_about(names):
    return {
        name: [claim for value in drawn()[name] for claim in agreements(value, members_of(name))]
        for name in names
    }


def judge(evaluate, prelude, claims):
    """The false claims of each group, from one compile."""
    assert all(claims.values())
    verdicts = iter(evaluate(prelude + SAME, itertools.chain(*claims.values())))
    return {name: [claim for claim in group if not next(verdicts)] for name, group in claims.items()}


def offset_claims(traits, draw):
    for thread in draw.sample(range(1024), 6):
        offset = traits.ThreadOffset()(thread)
        yield " && ".join(f"{spell(traits)}::ThreadOffset()({thread})[{i}] == {offset[i]}" for i in range(4))


def function_claims(draw):
    for shape in drawn()["Shape"]:
        place, thread = [draw.randint(-9, 9) for _ in "dhwc"], draw.randrange(1024)
        threads, strides = (Shape(*(draw.choice([1, 1, 2, 5]) for _ in "dhwc")) for _ in "ts")
        for compute, arguments in (
            (cutlass.ComputeOffsetFromShape(shape), place),
            (cutlass.ComputeOffsetFromStrides(shape), place),
            (cutlass.ComputeThreadOffsetFromStrides(threads, strides), [thread]),
        ):
            yield f"{spell(compute)}::get({', '.join(map(str, arguments))}) == {compute.get(*arguments)}"


def storage_claims():
    for Epilogue in drawn()["gemm::GemmEpilogue"]:
        tile = Epilogue.SharedStorage().shared_stream.load
        yield f"sizeof({spell(Epilogue)}::SharedStorage) == {tile.nbytes}"


@functools.cache
def against_our_structs():
    draw, claims = random.Random(1), claims_about([*LEAVES, *TRAITS, *EPILOGUE, ITERATOR, POLICY])
    for name in TRAITS:
        claims[f"{name}::ThreadOffset"] = [x for traits in drawn()[name] for x in offset_claims(traits, draw)]
    settings = [name for name in vars(drawn()["config"][0]) if name[0] != "_"]
    claims["config"] = [claim for config in drawn()["config"] for claim in agreements(config, settings)]
    claims |= {"get": [*function_claims(draw)], "storage": [*storage_claims()]}
    return judge(our_values, OURS, claims)


def declaration_of(name):
    """A C++ struct with the typedefs and constants of a spec entry."""
    entity = load().entity(name)
    parameters = ", ".join(f"{each.type} {each.name}" for each in entity.template)
    members = "".join(
        f"  using {each.name} = {each.declaration.value};\n"
        if each.kind == "typedef"
        else f"  static constexpr auto {each.name} = {each.declaration.value};\n"
        for each in entity.members
        if each.kind in ("typedef", "constant")
    )
    return f"template <{parameters}>\nstruct Documented{name} {{\n{members}}};\n"


@functools.cache
def against_the_spec():
    claims = {
        name: [claim.replace(f"gemm::{name}<", f"Documented{name}<") for claim in group]
        for name, group in claims_about(TRAITS).items()
    }
    # The spec leaves out `typename`, as C++20 may.
    evaluate = functools.partial(our_values, standard="c++20")
    return judge(evaluate, OURS + UNLISTED + "".join(map(declaration_of, TRAITS)), claims)


@functools.cache
def against_nvidias_headers():
    def respell(claim):
        # In memory, CUTLASS has a half of its own.
        return re.sub(r"(::Element, |TensorRef<)__half", r"\1half_t", claim).replace("long long", "int64_t")

    claims = {name: [*map(respell, group)] for name, group in claims_about([ITERATOR, POLICY]).items()}
    return judge(upstream_values, NVIDIAS, claims)


def case(group, *claimed, **options):
    return pytest.param(group, marks=pytest.mark.spec(*claimed, **options), id=group.replace("::", "."))


def each_entity(names, oracle, *others):
    cases = [case(name, name, members=members_of(name), oracle=oracle) for name in names]
    return pytest.mark.parametrize("group", [*cases, *others])


@each_entity(
    [*LEAVES, *TRAITS, *EPILOGUE, ITERATOR, POLICY],
    "cuda",
    *(case(f"{name}::ThreadOffset", f"{name}::ThreadOffset::operator()", oracle="cuda") for name in TRAITS),
    case("config", "gemm::SgemmConfig", "gemm::DgemmConfig", oracle="cuda"),
    case("storage", "gemm::GemmEpilogueTraits", members="SharedStorage", oracle="cuda"),
    case(
        "get",
        *("ComputeOffsetFromShape", "ComputeOffsetFromStrides", "ComputeThreadOffsetFromStrides"),
        members="get",
        oracle="cuda",
    ),
)
def test_python_agrees_with_our_cuda_structs(group):
    assert against_our_structs()[group] == []


@each_entity(TRAITS, "spec")
def test_python_agrees_with_the_documented_expressions(group):
    assert against_the_spec()[group] == []


@each_entity([ITERATOR, POLICY], "headers")
def test_python_agrees_with_nvidias_headers(group):
    assert against_nvidias_headers()[group] == []


def test_a_false_claim_is_found():
    true = [*agreements(cutlass.ShapeCount(Shape(2, 3)), ["kHw"]), "same<Shape<2>, Shape<2, 1>>"]
    false = ["Shape<2>::kD == 1", "same<PointerType<float>, float const*>"]
    prelude = '#include "cutlass_py/shape.cuh"\nusing namespace cutlass_py;'
    assert judge(our_values, prelude, {"true": true, "false": false}) == {"true": [], "false": false}


def helper(config):
    return f"GemmEpilogueTraitsHelper<{config}, LinearScaling<float>>"


@pytest.mark.parametrize(
    ("spelt", "rule"),
    [
        ("ReshapeTile<Shape<1, 8, 130>, 4>", "positive multiple of the access size"),
        ("GetExtent<GemmOperand::kC, Shape<>>", "must be A or B"),
        ("SgemmConfig<Shape<8, 100, 128>, Shape<8, 8, 8>>", "whole number of warps"),
        ("SgemmConfig<Shape<8, 24, 48>, Shape<8, 6, 6>>", "whole loads from shared memory"),
        (helper("SgemmConfig<Shape<8, 16, 96>, Shape<8, 4, 4>>"), "must be 1, 2 or 4"),
        (helper("DgemmConfig<Shape<8, 8, 48>, Shape<8, 2, 6>>"), "multiple of 32"),
    ],
)
def test_our_cuda_structs_refuse_what_python_does(spelt, rule):
    prelude = (
        '#include "cutlass_py/gemm/gemm_epilogue.cuh"\nusing namespace cutlass_py;\nusing namespace gemm;'
    )
    with pytest.raises(ProbeError, match=f"static assertion failed with .*{rule}"):
        our_values(prelude, [f"sizeof({spelt})"])

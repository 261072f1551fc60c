"""Gemm's, GemmComplex's and GemmSplitKParallel's typedefs, arguments and checks."""

import copy
import logging
import pickle
import re
from unittest import mock

import numpy as np
import pytest

from conformance.harness import each_member, load
from conformance.support.golden_cases import HOST_API, right_status
from conformance.support.spelling import UNPACKED, from_cpp, from_golden
from conformance.support.stored import phantom
from cutlass_py import (
    ComplexTransform,
    Pointer,
    Status,
    TensorRef,
    arch,
    complex64,
    complex128,
    float32,
    half_t,
)
from cutlass_py.backends.cpu import CpuPlan
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.epilogue.thread import Convert, LinearCombination
from cutlass_py.gemm import GemmShape, device, threadblock
from cutlass_py.gemm.device import Gemm, GemmComplex, GemmSplitKParallel
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, RowMajor
from cutlass_py.operators import prepare
from cutlass_py.operators.job import typical_problem

CASES = [case for case in HOST_API["cases"] if case["class"] != "GemmBatched"]
FORMS = [
    f"device::{name}{form}"
    for name in ("Gemm", "GemmComplex", "GemmSplitKParallel")
    for form in ("", "<ColumnMajor>")
]
SGEMM_TYPES = float32, RowMajor, float32, RowMajor, float32, RowMajor


def instantiate(case):
    return getattr(device, case["class"])(*from_cpp(case["template_arguments"]))


def claiming(members, cases=CASES, deviations=False):
    """Runs a test for each golden operator, which it takes as `case`."""

    def mark(case):
        form = f"device::{case['class']}" + "<ColumnMajor>" * ("UnderlyingOperator" in case)
        deviation = (
            {"Gemm": "gemm-validates"}.get(case["class"], "parallel-validates") if deviations else None
        )
        return pytest.mark.spec(
            form, members=members or list(case["members"]), oracle="golden", deviation=deviation
        )

    return pytest.mark.parametrize("case", [pytest.param(case, marks=mark(case)) for case in cases])


@claiming(None)
def test_golden_typedefs_and_constants(case):
    Operator = instantiate(case)
    for member, expected in case["members"].items():
        assert getattr(Operator, member) == from_golden(expected)


@claiming("GemmKernel")
def test_thread_count(case):
    assert instantiate(case).GemmKernel.kThreadCount == case["kThreadCount"]


@claiming("can_implement get_workspace_size initialize ThreadblockSwizzle", deviations=True)
def test_verdicts_workspaces_and_grids(case):
    Operator, scratch = instantiate(case), phantom(float32, 4)
    members = {f"kAlignment{name}": 1 for name in "ABC"} | case["members"]
    for values in case["rows"]:
        row = dict(zip(HOST_API["header"]["columns_gemm"], values, strict=True))
        refs = [
            (phantom(getattr(Operator, f"TensorRef{x}").Element, i, row[f"byte_{x}"]), row[f"ld{x.lower()}"])
            for i, x in enumerate("ABCD")
        ]
        args = Operator.Arguments((row["m"], row["n"], row["k"]), *refs, (1, 1), row["split_k_slices"])
        expected = right_status(members, row | {"batch_count": 1})
        verdicts = (
            Operator.can_implement(args),
            Operator().initialize(args, scratch),
            Operator().update(args, scratch),
        )
        assert verdicts == (expected,) * 3, (row, Operator.explain(args))
        without = Status(row["initialize_null"]) if expected is Status.kSuccess else expected
        assert Operator().initialize(args, None) is without
        assert Operator.get_workspace_size(args) == row["get_workspace_size"]

        args = Operator.to_underlying_arguments(args) if "UnderlyingOperator" in case else args
        swizzle, tile = Operator.ThreadblockSwizzle(), Operator.ThreadblockShape.toCoord()
        grid = swizzle.get_grid_shape(swizzle.get_tiled_shape(args.problem_size, tile, args.split_k_slices))
        assert row["grid"] in (None, list(grid))


@claiming(
    "UnderlyingOperator to_underlying_arguments", [case for case in CASES if "UnderlyingOperator" in case]
)
def test_golden_exchanges(case):
    Operator = instantiate(case)
    for name, expected in case["UnderlyingOperator"].items():
        assert getattr(Operator.UnderlyingOperator, name) == from_golden(expected)
    pointers = {x: phantom(getattr(Operator, f"TensorRef{x}").Element, i) for i, x in enumerate("ABCD")}
    given, expected = (
        {
            name: (pointers[value[0]], value[1]) if name.startswith("ref") else value
            for name, value in side.items()
        }
        for side in case["to_underlying_arguments"].values()
    )
    exchanged = Operator.to_underlying_arguments(Operator.Arguments(**given))
    assert exchanged == Operator.UnderlyingOperator.Arguments(**expected)


def template_arguments(entity):
    """An argument for each of its template's parameters, unlike its default and unlike its neighbours."""
    a, b, c = (complex64, complex128, complex128) if "Complex" in entity.id else (half_t, float32, half_t)
    total = complex128 if "Complex" in entity.id else float32
    values = {
        "ElementA": a,
        "LayoutA": ColumnMajor,
        "ElementB": b,
        "LayoutB": ColumnMajorInterleaved(2),
        "ElementC": c,
        "LayoutC": ColumnMajor if "<" in entity.id else RowMajor,
        "ElementAccumulator": total,
        "OperatorClass": arch.OpClassSimt,
        "ArchTag": arch.Sm61,
        "ThreadblockShape": GemmShape(64, 128, 16),
        "WarpShape": GemmShape(32, 32, 16),
        "InstructionShape": GemmShape(1, 1, 1),
        "Stages": 3,
        "EpilogueOutputOp": LinearCombination(c, 4, total, total),
        "ThreadblockSwizzle": threadblock.GemmHorizontalThreadblockSwizzle,
        "AlignmentA": 8,
        "kAlignmentA": 8,
        "AlignmentB": 2,
        "kAlignmentB": 2,
        "Operator": arch.OpMultiplyAdd,
        "SplitKSerial": True,
        "IsBetaZero": True,
        "ConvertScaledOp": Convert(total, 2),
        "ReductionOp": None,
        "TransformA": ComplexTransform.kConjugate,
        "TransformB": ComplexTransform.kNone,
    }
    return {each.python_name: values[each.python_name] for each in (entity.primary or entity).template}


@each_member(FORMS, kinds="typedef constant", without="UnderlyingOperator UnderlyingArguments", oracle="spec")
def test_template_arguments_become_members(entity, member):
    given = template_arguments(entity)
    Operator = entity.resolve()(*given.values())
    value = getattr(Operator, member)
    if member.startswith("TensorRef"):
        of = member[-1].replace("D", "C")
        assert value == TensorRef.of(given[f"Element{of}"], given[f"Layout{of}"], const=member[-1] != "D")
    elif member == "GemmKernel":
        assert (value.Shape, value.WarpCount, value.kThreadCount) == (
            given["ThreadblockShape"],
            GemmShape(2, 4),
            256,
        )
    elif member == "ReductionKernel":
        assert (value.OutputOp, value.ReductionOp.kCount) == (given["EpilogueOutputOp"], 4)
    elif member == "ReductionOp":
        assert (value.ElementAccumulator, value.Element, value.kCount) == (float32, float32, 4)
    else:
        assert value == (given | {"AlignmentC": 4})[member.removeprefix("k")]
    assert pickle.loads(pickle.dumps(Operator)) == Operator == entity.resolve()(**given)


def sample_arguments(entity):
    """An operator, and a value for each field of its arguments."""
    Operator = entity.resolve()(**template_arguments(entity))
    kinds = [getattr(Operator, f"TensorRef{name}") for name in "ABCD"]
    refs = [TensorRef(np.zeros(4, kind.Element), kind.Layout(11 + i)) for i, kind in enumerate(kinds)]
    values = [(5, 6, 7), *refs, Operator.EpilogueOutputOp.Params(2, 3), 8]
    if "Parallel" in entity.id:
        values += Operator.ConvertScaledOp.Params(), Operator.ReductionOp.Params()
    fields = [
        each.name for each in load().entity(f"{entity.id}::Arguments").members if each.kind == "attribute"
    ]
    return Operator, dict(zip(fields, values, strict=True))


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(
            form,
            marks=[
                pytest.mark.spec(form, members="Arguments", oracle="spec"),
                pytest.mark.spec(*(x.id for x in load().entity(f"{form}::Arguments").members), oracle="spec"),
            ],
        )
        for form in FORMS
    ],
)
def test_arguments_hold_copies_of_what_they_are_given(form):
    Operator, given = sample_arguments(load().entity(form))
    expected = copy.deepcopy({name: value for name, value in given.items() if not name.startswith("ref")})
    expected |= {name: copy.copy(value) for name, value in given.items() if name.startswith("ref")}
    args, filled, short = Operator.Arguments(*given.values()), Operator.Arguments(), [*given.values()][:5]
    for each in (filled, Operator.Arguments(*short)):
        assert (each.epilogue.alpha, each.epilogue.beta, each.split_k_slices) == (1, 0, 1)
    assert (filled.problem_size, filled.ref_D.good()) == ((0, 0, 0), False)
    for name, value in given.items():
        setattr(filled, name, value)
    given["ref_A"].stride()[0] = given["epilogue"].alpha = 99
    for each in (args, filled):
        assert {name: getattr(each, name) for name in given} == expected


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(
            form,
            marks=pytest.mark.spec(
                form,
                members="UnderlyingOperator UnderlyingArguments to_underlying_arguments",
                oracle="spec",
                deviation=deviation,
            ),
        )
        for form, deviation in zip(
            FORMS[1::2], (None, "transforms-exchanged", "alignments-exchanged"), strict=True
        )
    ],
)
def test_a_column_major_output_exchanges_all_that_belongs_to_a_and_b(form):
    entity = load().entity(form)
    (Operator, fields), given = sample_arguments(entity), template_arguments(entity)
    exchanged = {name: given[re.sub("[AB]$", lambda x: "BA"[x[0] == "B"], name)] for name in given}
    layouts = {"LayoutA": from_cpp("RowMajorInterleaved<2>"), "LayoutB": RowMajor, "LayoutC": RowMajor}
    Underlying = entity.resolve()(**exchanged | layouts)
    assert (Operator.UnderlyingOperator, Operator.UnderlyingArguments) == (Underlying, Underlying.Arguments)

    args = Operator.to_underlying_arguments(Operator.Arguments(**fields))
    assert isinstance(args, Underlying.Arguments)
    assert (args.problem_size, args.epilogue.beta, args.split_k_slices) == ((6, 5, 7), 3, 8)
    for ours, theirs in zip("ABCD", "BACD", strict=True):
        ref, original = getattr(args, f"ref_{ours}"), fields[f"ref_{theirs}"]
        assert (ref.data(), ref.stride()) == (original.data(), original.stride())


@each_member(FORMS, "get_workspace_size", oracle="spec")
def test_the_workspace_has_a_semaphore_a_tile_or_a_sum_a_slice(entity, member):
    Operator, fields = sample_arguments(entity)
    args = Operator.Arguments(**fields | {"problem_size": (65, 300, 7)})
    tiles = 5 * 1 if "<" in entity.id else 2 * 3
    assert Operator.get_workspace_size(args) == 4 * (65 * 300 * 8 if "Parallel" in entity.id else tiles)


@each_member(FORMS, kinds="constructor", oracle="spec")
def test_a_new_operator_has_nothing_to_run(entity, member):
    assert entity.sample()().run() is Status.kErrorInternal


def test_the_defaults_of_the_split_and_of_the_complex_operator():
    assert GemmSplitKParallel(*SGEMM_TYPES).ConvertScaledOp == Convert(float32, 1, float32)
    for Operator in (
        Gemm(*SGEMM_TYPES),
        GemmComplex(complex64, RowMajor, complex64, RowMajor, complex64, ColumnMajor),
    ):
        assert from_cpp(repr(Operator)) == Operator


@pytest.mark.parametrize(
    ("options", "slices", "scratch", "status", "words"),
    [
        ({}, 2, lambda x: None, "kErrorInvalidProblem", "SplitKSerial = False"),
        ({}, 0, lambda x: None, "kErrorInvalidProblem", "split_k_slices must be at least 1"),
        ({"IsBetaZero": True}, 1, lambda x: None, "kErrorInvalidProblem", "beta is 1.0, but"),
        (None, 2, lambda x: None, "kErrorWorkspaceNull", "workspace of 128 bytes"),
        (None, 2, lambda x: x[64:95], "kErrorInvalidProblem", "workspace has 124 bytes, but 128"),
        (None, 2, lambda x: Pointer(x[64:], -1), "kErrorInvalidProblem", "workspace needs elements -1"),
        (None, 2, lambda x: np.frombuffer(bytes(128)), "kErrorInvalidProblem", "workspace is read-only"),
        (None, 2, lambda x: x[63:], "kErrorInvalidLayout", "workspace .* overlaps ref_D"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(options, slices, scratch, status, words, caplog):
    Operator = GemmSplitKParallel(*SGEMM_TYPES) if options is None else Gemm(*SGEMM_TYPES, **options)
    buffer = np.arange(96, dtype=np.float32)
    args = Operator.Arguments((4, 4, 4), *((buffer[i : i + 16], 4) for i in range(0, 64, 16)), (1, 1), slices)
    with caplog.at_level(logging.WARNING, "cutlass_py"):
        assert Operator()(args, scratch(buffer)) is Status[status]
    assert re.search(words, caplog.messages[0])
    assert buffer.tolist() == list(range(96))


@pytest.mark.parametrize(
    ("ld", "size", "words"),
    [(11, 32, "leading dimension of 11, but lines of 12"), (12, 23, "elements 0 to 23")],
)
def test_an_interleaved_matrix_takes_whole_groups(ld, size, words):
    Operator, (a, b, d) = Gemm(float32, ColumnMajorInterleaved(4), *SGEMM_TYPES[2:]), np.zeros((3, 32), "f4")
    assert words in Operator.explain(((3, 2, 5), (a[:size], ld), (b, 2), (), (d, 2)))


@pytest.mark.parametrize("step", ["__init__", "run"])
def test_a_failure_of_the_compiler_or_the_driver_is_a_status(step, caplog):
    Operator, (a, d) = Gemm(*SGEMM_TYPES), np.zeros((2, 9), "f4")
    prepare._plan.cache_clear()
    with mock.patch.object(CpuPlan, step, side_effect=RuntimeError("NVRTC could not compile")):
        assert Operator()(((3, 3, 3), (a, 3), (a, 3), (), (d, 3))) is Status.kErrorInternal
    assert "NVRTC could not compile" in caplog.text


@pytest.mark.parametrize("spelt", UNPACKED)
def test_a_tags_own_gpu_has_kernels_for_operands_that_are_unpacked(spelt):
    Operator = Gemm(*from_cpp(spelt), ReorderedB=False)
    gpu = TYPICAL_GPUS[max(75, Operator.ArchTag.kMinComputeCapability)]
    config = prepare.as_run(typical_problem(Operator._signature), Operator._signature.config, gpu)
    assert config.tile[:2] == (Operator.ThreadblockShape.kM, Operator.ThreadblockShape.kN)


def test_the_unpacking_and_packing_kernels_compile():
    pytest.importorskip("cuda.bindings.nvrtc")
    Operator = Gemm(*from_cpp(UNPACKED[1]), ReorderedB=False)
    kernels = Route(typical_problem(Operator._signature).normalized(), Operator._signature.config).kernels(
        TYPICAL_GPUS[75]
    )
    assert [kernel.entry for _, kernel in kernels] == ["recode", "recode", "mma_gemm", "recode"]
    for _, kernel in (kernels[0], kernels[-1]):
        assert compiler.compile_source(kernel.source).spilled_bytes == 0


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Gemm(*SGEMM_TYPES, SplitKSerial="no"), ValueError, "SplitKSerial must be a bool"),
        (
            lambda: Gemm(*SGEMM_TYPES, ThreadblockSwizzle=threadblock.GemmBatchedIdentityThreadblockSwizzle),
            ValueError,
            "ThreadblockSwizzle must",
        ),
        (
            lambda: Gemm(float32, from_cpp("RowMajorBlockLinear<2,2>"), *SGEMM_TYPES[2:]),
            ValueError,
            "LayoutA must",
        ),
        (lambda: GemmComplex(*SGEMM_TYPES, TransformB=True), ValueError, "TransformB = True"),
        (
            lambda: GemmSplitKParallel(*SGEMM_TYPES, ConvertScaledOp=Convert(half_t, 1)),
            ValueError,
            "ConvertScaledOp",
        ),
        (lambda: GemmSplitKParallel(*SGEMM_TYPES, ReductionOp=max), ValueError, "ReductionOp must be None"),
        (lambda: Gemm(*SGEMM_TYPES).Arguments((1, 1, 1), (), ()), TypeError, "Arguments takes"),
        (lambda: Gemm(*SGEMM_TYPES).Arguments((1, 1, 1), (), (), (), (), ref_A=()), TypeError, "and ref_A"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()

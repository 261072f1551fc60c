"""GemmBatched's typedefs, arguments and checks: everything short of computing."""

import copy
import logging
import pickle
import re

import numpy as np
import pytest

from conformance.harness import each_member
from conformance.support.golden_cases import HOST_API, right_status
from conformance.support.spelling import from_cpp, from_golden
from conformance.support.stored import phantom
from cutlass_py import Pointer, Status, TensorRef, arch, float32, half_t, int4b_t, int8_t, int32_t
from cutlass_py.epilogue.thread import LinearCombination
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.device import GemmBatched
from cutlass_py.layout import ColumnMajor, PitchLinear, RowMajor
from cutlass_py.library import GemmKind, LayoutTypeID, NumericTypeID, OpcodeClassID

CASES = [case for case in HOST_API["cases"] if case["class"] == "GemmBatched"]
FORMS = ["device::GemmBatched", "GemmBatched<ColumnMajor>"]
FIELDS = "problem_size ref_A stride_A ref_B stride_B ref_C stride_C ref_D stride_D epilogue batch_count"


def form_of(case):
    return FORMS["UnderlyingOperator" in case]


def instantiate(case):
    return GemmBatched(*from_cpp(case["template_arguments"]))


def cases_of(entity):
    return [case for case in CASES if ("UnderlyingOperator" in case) == ("<" in entity.id)]


def claiming(members, forms=FORMS, deviations=(None,)):
    """Runs a test for each golden operator of these forms, which it takes as `case`."""

    def marks(case):
        return [
            pytest.mark.spec(form_of(case), members=members, oracle="golden", deviation=each)
            for each in deviations
        ]

    chosen = [(number, case) for number, case in enumerate(CASES) if form_of(case) in forms]
    return pytest.mark.parametrize(
        "case", [pytest.param(case, marks=marks(case), id=str(n)) for n, case in chosen]
    )


def phantom_arguments(Gemm, row):
    operands = []
    for number, name in enumerate("ABCD"):
        pointer = phantom(getattr(Gemm, f"TensorRef{name}").Element, number, row[f"byte_{name}"])
        operands += [(pointer, row[f"ld{name.lower()}"]), row[f"stride_{name}"]]
    return Gemm.Arguments((row["m"], row["n"], row["k"]), *operands, (1, 1), row["batch_count"])


def golden_rows(case):
    return [dict(zip(HOST_API["header"]["columns_batched"], row, strict=True)) for row in case["rows"]]


@each_member(FORMS, list(CASES[0]["members"]), oracle="golden")
def test_typedefs_and_constants(entity, member):
    for case in cases_of(entity):
        assert getattr(instantiate(case), member) == from_golden(case["members"][member])


@each_member(FORMS, "TensorRefA TensorRefB TensorRefC TensorRefD", oracle="spec")
def test_reference_types(entity, member):
    operand = member[-1].replace("D", "C")
    for case in cases_of(entity):
        element, layout = (from_cpp(case["members"][part + operand]) for part in ("Element", "Layout"))
        assert getattr(instantiate(case), member) == TensorRef.of(
            element, layout, const=member != "TensorRefD"
        )


@claiming("GemmKernel")
def test_thread_count(case):
    assert instantiate(case).GemmKernel.kThreadCount == case["kThreadCount"]


@claiming("DefaultGemmKernel", FORMS[:1])
def test_the_default_kernel_has_the_same_threads(case):
    assert instantiate(case).DefaultGemmKernel.kThreadCount == case["kThreadCount"]


@claiming(
    "can_implement get_workspace_size initialize",
    deviations=("alignment-in-bytes", "overlapping-lines", "initialize-validates"),
)
def test_verdicts(case):
    Gemm = instantiate(case)
    for row in golden_rows(case):
        args, expected = phantom_arguments(Gemm, row), right_status(case["members"], row)
        verdicts = Gemm.can_implement(args), Gemm().initialize(args), Gemm().update(args)
        assert verdicts == (expected,) * 3, (row, Gemm.explain(args))
        assert (Gemm.explain(args) == "") == (expected is Status.kSuccess)
        assert Gemm.get_workspace_size(args) == row["get_workspace_size"]


@claiming("ThreadblockSwizzle ThreadblockShape", deviations=("batches-fill-the-grid",))
def test_grids(case):
    Gemm = instantiate(case)
    swizzle = Gemm.ThreadblockSwizzle()
    for row in golden_rows(case):
        args = phantom_arguments(Gemm, row)
        args = Gemm.to_underlying_arguments(args) if "UnderlyingOperator" in case else args
        tiles = swizzle.get_tiled_shape(args.problem_size, args.batch_count, Gemm.ThreadblockShape.toCoord())
        x, y, z = row["grid"]
        assert swizzle.get_grid_shape(tiles) == (x, y, 65535 if row["batch_count"] == 65536 else z)


@claiming("UnderlyingOperator UnderlyingArguments to_underlying_arguments", FORMS[1:])
def test_a_column_major_output_exchanges_the_operands(case):
    Gemm = instantiate(case)
    for name, expected in case["UnderlyingOperator"].items():
        assert getattr(Gemm.UnderlyingOperator, name) == from_golden(expected)

    pointers = {name: phantom(getattr(Gemm, f"TensorRef{name}").Element, i) for i, name in enumerate("ABCD")}
    given, expected = (
        {
            name: (pointers[value[0]], value[1]) if name.startswith("ref") else value
            for name, value in side.items()
        }
        for side in case["to_underlying_arguments"].values()
    )
    exchanged = Gemm.to_underlying_arguments(Gemm.Arguments(**given, epilogue=(2, 3)))
    assert isinstance(exchanged, Gemm.UnderlyingArguments)
    assert exchanged == Gemm.UnderlyingOperator.Arguments(**expected, epilogue=(2, 3))


@pytest.mark.spec("GemmBatched<ColumnMajor>::kSplitKSerial", oracle="spec")
def test_batches_are_never_split():
    assert instantiate(CASES[1]).kSplitKSerial is False


@pytest.mark.spec("device::GemmBatched::Operator", oracle="spec")
@pytest.mark.spec(
    "GemmBatched<ColumnMajor>::UnderlyingOperator", oracle="spec", deviation="operator-passed-on"
)
@pytest.mark.parametrize("layout", [RowMajor, ColumnMajor])
@pytest.mark.parametrize("inner", [arch.OpMultiplyAdd, arch.OpMultiplyAddSaturate])
def test_the_inner_operation_is_kept(layout, inner):
    types = int8_t, RowMajor, int8_t, ColumnMajor, int32_t, layout
    Gemm = GemmBatched(*types, int32_t, arch.OpClassTensorOp, arch.Sm75, Operator=inner)
    assert Gemm.Operator is inner
    assert layout is RowMajor or Gemm.UnderlyingOperator.Operator is inner


@pytest.mark.parametrize(
    "layout",
    [
        pytest.param(
            layout,
            marks=[
                pytest.mark.spec(f"{form}::Arguments", members=f"Arguments {FIELDS}", oracle="spec"),
                pytest.mark.spec(form, members="Arguments", oracle="spec"),
            ],
        )
        for form, layout in zip(FORMS, (RowMajor, ColumnMajor), strict=True)
    ],
)
def test_arguments_hold_copies_of_what_they_are_given(layout):
    Gemm = GemmBatched(float32, RowMajor, float32, ColumnMajor, float32, layout)
    layouts = RowMajor(11), ColumnMajor(12), layout(13), layout(14)
    refs = [TensorRef(np.zeros(4, np.float32), each) for each in layouts]
    params = Gemm.EpilogueOutputOp.Params(2, 3)
    given = [(5, 6, 7), refs[0], 21, refs[1], 22, refs[2], 23, refs[3], 24, params, 8]
    expected = [copy.copy(value) for value in given]

    args, filled = Gemm.Arguments(*given), Gemm.Arguments()
    assert (filled.problem_size, filled.ref_A.good(), filled.epilogue.alpha, filled.batch_count) == (
        (0, 0, 0),
        False,
        1,
        0,
    )
    for name, value in zip(FIELDS.split(), given, strict=True):
        setattr(filled, name, value)
    refs[0].stride()[0] = params.alpha = 99
    for each in (args, filled):
        assert [getattr(each, name) for name in FIELDS.split()] == expected


SGEMM_TYPES = float32, RowMajor, float32, RowMajor, float32, RowMajor
Sgemm = GemmBatched(*SGEMM_TYPES)


def sound_arguments(buffer):
    """Two 4x4x4 products, with A, B, C and D in four quarters of `buffer`."""
    operands = [part for start in range(0, 128, 32) for part in ((buffer[start : start + 32], 4), 16)]
    return Sgemm.Arguments((4, 4, 4), *operands, (1, 1), 2)


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


FAULTS = [
    ("problem_size", lambda x: (4, -4, 4), "kErrorInvalidProblem", r"negative.*\(4, -4, 4\)"),
    ("batch_count", lambda x: -1, "kErrorInvalidProblem", "batch_count is -1"),
    (
        "batch_count",
        lambda x: 3,
        "kErrorInvalidProblem",
        "ref_A needs elements 0 to 47 of an array that has 32",
    ),
    ("stride_B", lambda x: -16, "kErrorInvalidProblem", "ref_B needs elements -16 to 15"),
    ("ref_A", lambda x: (None, 4), "kErrorInvalidProblem", "ref_A is null"),
    ("ref_C", lambda x: (None, 4), "kErrorInvalidProblem", "ref_C is null"),
    (
        "ref_D",
        lambda x: (x[96:127], 4),
        "kErrorInvalidProblem",
        "ref_D needs elements 0 to 31 of an array that has 31",
    ),
    ("ref_D", lambda x: (read_only(x[96:]), 4), "kErrorInvalidProblem", "ref_D is read-only"),
    (
        "ref_D",
        lambda x: TensorRef(x[96:], RowMajor(4)).const_ref(),
        "kErrorInvalidProblem",
        "ref_D is read-only",
    ),
    (
        "ref_B",
        lambda x: (x[32:64], 3),
        "kErrorInvalidLayout",
        "ref_B has a leading dimension of 3.* 4 elements",
    ),
    ("ref_D", lambda x: (x[96:], 0), "kErrorInvalidLayout", "ref_D has a leading dimension of 0"),
    ("stride_D", lambda x: 15, "kErrorInvalidLayout", "ref_D overlaps itself"),
    ("ref_D", lambda x: (x[:32], 4), "kErrorInvalidLayout", "ref_D .* overlaps ref_A"),
    ("ref_D", lambda x: (x[63:95], 4), "kErrorInvalidLayout", "overlaps ref_B"),
    ("ref_D", lambda x: (x[68:100], 4), "kErrorInvalidLayout", "overlaps ref_C"),
    ("epilogue", lambda x: (x[100:], x), "kErrorInvalidLayout", "overlaps epilogue.alpha_ptr"),
    (
        "epilogue",
        lambda x: (x, Pointer(x, 128)),
        "kErrorInvalidProblem",
        "epilogue.beta_ptr needs elements 128",
    ),
    (
        "ref_A",
        lambda x: (x.view("u1")[1:129].view("f4"), 4),
        "kErrorMisalignedOperand",
        "ref_A starts 1 bytes past",
    ),
]


@pytest.mark.parametrize(("field", "value", "status", "words"), FAULTS, ids=[fault[-1] for fault in FAULTS])
def test_a_fault_is_named_before_anything_is_written(field, value, status, words, caplog):
    buffer = np.arange(128, dtype=np.float32)
    args = sound_arguments(buffer)
    assert Sgemm.can_implement(args) is Status.kSuccess
    setattr(args, field, value(buffer))
    with caplog.at_level(logging.WARNING, "cutlass_py"):
        assert Sgemm.can_implement(args) is Sgemm()(args) is Status[status]
    assert re.search(words, Sgemm.explain(args))
    assert caplog.messages == [f"GemmBatched returned {status}: {Sgemm.explain(args)}"]
    assert buffer.tolist() == list(range(128))


@each_member(FORMS, "GemmBatched", oracle="spec")
def test_a_new_operator_has_nothing_to_run(entity, member):
    assert instantiate(cases_of(entity)[0])().run() is Status.kErrorInternal


def test_a_failed_update_leaves_nothing_to_run():
    buffer, gemm = np.arange(128, dtype=np.float32), Sgemm()
    args = sound_arguments(buffer)
    assert gemm.initialize(args) is Status.kSuccess
    assert pickle.loads(pickle.dumps(gemm)).run() is Status.kErrorInternal
    args.batch_count = 3
    assert (gemm.update(args), gemm.run()) == (Status.kErrorInvalidProblem, Status.kErrorInternal)
    assert buffer.tolist() == list(range(128))


def test_a_sub_byte_operand_must_start_a_byte():
    Gemm = GemmBatched(int4b_t, RowMajor, int4b_t, RowMajor, int32_t, RowMajor)
    args = Gemm.Arguments()
    args.ref_A = Pointer(np.zeros(4, np.uint8), 1, element=int4b_t), 2
    assert "ref_A starts 0.5 bytes past" in Gemm.explain(args)


HGEMM_TYPES = half_t, RowMajor, half_t, ColumnMajor, half_t, RowMajor, float32


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: GemmBatched(*SGEMM_TYPES[:5], PitchLinear), ValueError, "LayoutC = PitchLinear"),
        (lambda: GemmBatched(*SGEMM_TYPES[:5], RowMajor(4)), ValueError, "LayoutC must be"),
        (lambda: GemmBatched(*SGEMM_TYPES, int32_t), ValueError, "ElementAccumulator = int32_t"),
        (lambda: GemmBatched(*SGEMM_TYPES, float32, arch.Sm80), ValueError, "OperatorClass = Sm80"),
        (lambda: GemmBatched(*SGEMM_TYPES, ArchTag=80), ValueError, "ArchTag = 80"),
        (
            lambda: GemmBatched(*SGEMM_TYPES, WarpShape=GemmShape(48, 64, 8)),
            ValueError,
            "WarpShape must divide",
        ),
        (lambda: GemmBatched(*SGEMM_TYPES, WarpShape=(32, 64, 8)), ValueError, "must be a GemmShape"),
        (lambda: GemmBatched(*SGEMM_TYPES, Stages=0), ValueError, "Stages = 0"),
        (lambda: GemmBatched(*SGEMM_TYPES, AlignmentB=3), ValueError, "AlignmentB = 3"),
        (lambda: GemmBatched(*SGEMM_TYPES, Operator=arch.OpXorPopc), ValueError, "Operator = OpXorPopc"),
        (
            lambda: GemmBatched(*SGEMM_TYPES, ThreadblockSwizzle=RowMajor),
            ValueError,
            "ThreadblockSwizzle must",
        ),
        (lambda: GemmBatched(*SGEMM_TYPES, EpilogueOutputOp=abs), ValueError, "cannot run Python"),
        (
            lambda: GemmBatched(*HGEMM_TYPES, EpilogueOutputOp=LinearCombination(half_t, 8)),
            ValueError,
            "accumulator",
        ),
        (
            lambda: GemmBatched(*HGEMM_TYPES, arch.OpClassWmmaTensorOp),
            ValueError,
            "ThreadblockShape must be given",
        ),
        (lambda: setattr(Sgemm.Arguments(), "ref_B", (np.zeros(4), 2)), TypeError, "ref_B must hold float32"),
        (lambda: setattr(Sgemm.Arguments(), "ref_B", np.zeros(4)), TypeError, "ref_B must be a TensorRef"),
        (lambda: setattr(Sgemm.Arguments(), "stride_A", 1.5), TypeError, "stride_A must be an integer"),
        (lambda: setattr(Sgemm.Arguments(), "batch_count", 2**31), OverflowError, "batch_count"),
        (lambda: Sgemm.Arguments((1, 1, 1)), TypeError, "Arguments takes"),
        (lambda: Sgemm()(GemmBatched(*HGEMM_TYPES).Arguments()), TypeError, "another operator's"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


@pytest.mark.torch
def test_a_tensor_that_requires_a_gradient_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match="ref_A requires a gradient"):
        Sgemm.Arguments().ref_A = torch.ones(4, requires_grad=True), 2


@pytest.mark.parametrize("case", CASES[:2])
def test_operator_types_are_values_and_base_classes(case):
    Gemm = instantiate(case)
    assert {Gemm, instantiate(case), pickle.loads(pickle.dumps(Gemm)), from_cpp(repr(Gemm))} == {Gemm}

    class Mine(Gemm):
        pass

    assert Mine.kStages == Mine().kStages == 2
    assert Mine()(Mine.Arguments()) is Status.kSuccess


def test_a_type_describes_its_gpu_kernel_and_an_object_what_runs():
    description = GemmBatched(*HGEMM_TYPES, arch.OpClassTensorOp, arch.Sm90).description
    tile = description.tile_description
    assert "wgmma" in description.name and description.gemm_kind is GemmKind.kBatched
    assert (tile.threadblock_shape, tile.threadblock_stages, tile.warp_count) == (
        (128, 256, 64),
        4,
        (8, 1, 1),
    )
    assert tile.math_instruction.instruction_shape == (64, 256, 16)
    assert tile.math_instruction.opcode_class is OpcodeClassID.kTensorOp
    assert (description.B.element, description.B.layout) == (NumericTypeID.kF16, LayoutTypeID.kColumnMajor)
    assert (description.C.alignment, description.element_epilogue) == (8, NumericTypeID.kF32)

    gemm = Sgemm()
    assert "simt" in gemm.description.name
    gemm.initialize(sound_arguments(np.zeros(128, np.float32)))
    assert "cpu" in gemm.description.name


@pytest.mark.parametrize(
    "change",
    [
        lambda args: args.problem_size.__setitem__(0, 40),
        lambda args: args.ref_A.stride().__setitem__(0, 40),
        lambda args: args.ref_B.add_pointer_offset(1),
        lambda args: args.ref_D.reset(args.ref_A.non_const_ref().data()),
        lambda args: setattr(args.epilogue, "beta_ptr", args.ref_D.data()),
        lambda args: setattr(args, "stride_C", 17),
    ],
)
def test_arguments_changed_in_place_are_checked_again(change):
    args = sound_arguments(np.zeros(128, np.float32))
    assert Sgemm()(args) is Status.kSuccess
    assert copy.copy(args) == args
    change(args)
    assert Sgemm()(args) is Sgemm.can_implement(args) is not Status.kSuccess


@pytest.mark.torch
def test_a_tensor_that_was_given_other_memory_is_refused():
    torch = pytest.importorskip("torch")
    gemm, args, d = Sgemm(), sound_arguments(torch.zeros(128)), torch.zeros(32)
    args.ref_D = d, 4
    assert gemm(args) is Status.kSuccess
    d.data = torch.zeros(32)
    assert gemm.run() is gemm(args) is Status.kErrorInvalidProblem
    assert "ref_D points into a tensor that has since been resized" in Sgemm.explain(args)

"""Status, the architecture tags, and the library's enums and descriptions."""

import dataclasses
import enum

import pytest

import cutlass_py as cutlass
from conformance.harness import each_member, golden
from cutlass_py import Status, library
from cutlass_py.gemm import GemmCoord
from cutlass_py.library import (
    ComplexTransform,
    GemmKind,
    LayoutTypeID,
    MathInstructionDescription,
    NumericTypeID,
    OpcodeClassID,
    OperationKind,
    SplitKMode,
    TensorDescription,
    TileDescription,
)

GOLDEN = golden("library")
CAPABILITIES = golden("default_gemm_configuration")["kMinComputeCapability"]
DESCRIPTIONS = [f"library::{name}" for name in GOLDEN["defaults"]]


def plain(value):
    """A description as the golden file prints it."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name != "cluster_shape"]
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, enum.Enum):
        return value.value
    return list(value) if isinstance(value, GemmCoord) else value


def distinct_arguments(name):
    """Constructor arguments in C++'s order, none of them a default or equal to another."""
    instruction = MathInstructionDescription((16, 8, 8), NumericTypeID.kF32, OpcodeClassID.kTensorOp)
    tile = TileDescription((128, 64, 32), 3, (2, 1, 1), instruction, 75, 90)
    tensors = [TensorDescription(NumericTypeID.kF16, LayoutTypeID.kRowMajor, width) for width in (2, 4, 8)]
    return {
        "MathInstructionDescription": [GemmCoord(8, 8, 4), NumericTypeID.kF64, OpcodeClassID.kSimt],
        "TileDescription": [GemmCoord(128, 64, 32), 3, GemmCoord(2, 1, 1), instruction, 75, 90],
        "OperationDescription": ["sgemm", OperationKind.kGemm, tile],
        "TensorDescription": [NumericTypeID.kS8, LayoutTypeID.kColumnMajor, 16, 20, 30],
        "GemmDescription": [
            *(GemmKind.kArray, *tensors, NumericTypeID.kCF32, SplitKMode.kSerial),
            *(ComplexTransform.kConjugate, ComplexTransform.kNone),
        ],
    }[name]


@each_member(
    [name if name == "Status" else f"library::{name}" for name in GOLDEN["enums"]],
    kinds="enumerator",
    oracle="golden",
)
def test_enumerator(entity, member):
    (row,) = (row for row in GOLDEN["enums"][entity.name] if row["name"] == member)
    assert int(entity.resolve()[member]) == row["value"]


def test_newer_types_are_numbered_after_invalid():
    assert [each.name for each in NumericTypeID][-5:] == ["kInvalid", "kBF16", "kTF32", "kFE4M3", "kFE5M2"]
    assert [int(each) for each in NumericTypeID] == list(range(34))


@pytest.mark.spec("cutlassGetStatusString", oracle="golden")
def test_status_strings():
    for row in GOLDEN["enums"]["Status"]:
        assert cutlass.cutlassGetStatusString(Status[row["name"]]) == row["cutlassGetStatusString"]


@pytest.mark.parametrize("status", [Status.kSuccess, Status.kErrorInternal])
def test_a_status_has_no_truth_value(status):
    with pytest.raises(TypeError, match=r"compare it with Status\.kSuccess"):
        bool(status)


def test_enums_of_different_types_never_compare_equal():
    assert NumericTypeID.kUnknown != LayoutTypeID.kUnknown != 0


@each_member([f"arch::{name}" for name in CAPABILITIES], "kMinComputeCapability", oracle="golden")
def test_compute_capability(entity, member):
    assert getattr(entity.resolve(), member) == CAPABILITIES[entity.name]


@each_member(DESCRIPTIONS, kinds="attribute constructor", oracle="golden")
def test_default_descriptions(entity, member):
    assert plain(entity.resolve()()) == GOLDEN["defaults"][entity.name]


@each_member(DESCRIPTIONS, kinds="constructor", oracle="spec")
def test_each_argument_sets_the_member_in_its_place(entity, member):
    arguments = distinct_arguments(entity.name)
    description = entity.resolve()(*arguments)
    names = [each.name for each in entity.members if each.kind == "attribute"]
    assert [getattr(description, name) for name in names] == arguments


def test_descriptions_share_nothing():
    shape, first = GemmCoord(16, 8, 8), TileDescription()
    first.math_instruction.instruction_shape[0] = 99
    instruction = MathInstructionDescription(shape)
    shape[0] = 1
    assert TileDescription().math_instruction.instruction_shape == (0, 0, 0)
    assert instruction.instruction_shape == (16, 8, 8)


def test_a_description_refuses_the_wrong_enum():
    with pytest.raises(TypeError, match="element must be a NumericTypeID"):
        library.TensorDescription(LayoutTypeID.kRowMajor)

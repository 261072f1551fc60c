"""The 2.x classes' typedefs and constants, against NVIDIA's own 4.2 headers.

One C++ spelling makes the Python value and the C++ type, and NVRTC says whether each member agrees.
Members that the spec lists as changed since 2.0 are left out.
"""

import functools
import itertools
import random

import pytest

from conformance.harness import golden, load
from conformance.harness.nvrtc import upstream_values
from conformance.support.golden_cases import DEFINED, specialization_of
from conformance.support.spelling import from_cpp, to_cpp

PRELUDE = """
#include "cutlass/gemm/device/gemm_batched.h"
#include "cutlass/layout/pitch_linear.h"
using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::layout;
using namespace cutlass::gemm;
using namespace cutlass::gemm::device;
using namespace cutlass::gemm::threadblock;
using namespace cutlass::epilogue::thread;
using Kind = ScaleType::Kind;
"""
# These lead outside the documented classes, or are references, which Python lacks.
NOT_COMPARABLE = ("GemmKernel", "DefaultGemmKernel", "Reference")


def instantiations():
    """Spellings for each entity: the golden files' argument lists, and seeded draws."""
    draw = random.Random(0)
    elements, layouts = (
        ["half_t", "float", "double", "int8_t", "int32_t"],
        ["RowMajor", "ColumnMajor", "PitchLinear"],
    )
    spellings = {f"layout::{name}": [name] for name in (*layouts, "PitchLinearCoord")}
    spellings |= {f"arch::Sm{number}": [f"Sm{number}"] for number in (50, 60, 61, 70, 72, 75)}
    spellings |= {
        "MatrixCoord": ["MatrixCoord"],
        "gemm::GemmCoord": ["GemmCoord"],
        "Coord": ["Coord<1>", "Coord<4>", "Coord<2, int16_t, int32_t>"],
        "gemm::GemmShape": [
            "GemmShape<{}, {}, {}>".format(*draw.sample(range(1, 300), 3)) for _ in range(20)
        ],
        "MatrixShape": ["MatrixShape<{}, {}>".format(*draw.sample(range(300), 2)) for _ in range(20)],
        "TensorRef": [f"TensorRef<{e}, {layout}>" for e, layout in itertools.product(elements, layouts)],
    }
    for name in ("LinearCombination", "LinearCombinationClamp"):
        spellings[name] = [f"{name}<{element}, 2>" for element in elements]
        spellings[name] += [
            f"{name}<{draw.choice(elements)}, {2**i}, {draw.choice(elements)}, float>" for i in range(5)
        ]
    for case in DEFINED:
        # Since 2.0, bits have a specialization of their own.
        if case["args"][1:3] != ["Sm75", "uint1b_t"] or case["args"][0] != "OpClassTensorOp":
            spelt = f"DefaultGemmConfiguration<{', '.join(case['args'])}>"
            spellings.setdefault(specialization_of(case), []).append(spelt)
    for case in golden("device_gemm_host_api")["cases"]:
        if case["class"] == "GemmBatched":
            form = "GemmBatched<ColumnMajor>" if "UnderlyingOperator" in case else "device::GemmBatched"
            spellings.setdefault(form, []).append(f"GemmBatched<{case['template_arguments']}>")
    return spellings


SPELLINGS = instantiations()
NEWER_DEFAULTS = [
    f"DefaultGemmConfiguration<OpClassTensorOp, {arguments}>"
    for arguments in (
        "Sm80, half_t, half_t, half_t, float",
        "Sm80, bfloat16_t, bfloat16_t, float, float",
        "Sm80, double, double, double, double",
        "Sm80, int8_t, uint8_t, int8_t, int32_t",
        "Sm80, int4b_t, int4b_t, int32_t, int32_t",
        "Sm80, int4b_t, int8_t, int32_t, int32_t",
        "Sm80, uint1b_t, uint1b_t, int32_t, int32_t",
        "Sm89, float_e4m3_t, float_e5m2_t, half_t, float",
    )
]


def members_of(name):
    entity = load().entity(name)
    changed = {member for change in load().changes for member in change.members}
    members = [
        each for each in entity.members if each.kind in ("typedef", "constant") and each.id not in changed
    ]
    return [each.name for each in members if each.name not in NOT_COMPARABLE]


def agreement(spelt, member):
    """C++ that is true if the member has the value that Python gives it."""
    value = getattr(from_cpp(spelt), member)
    if member.startswith("k"):
        return f"{spelt}::{member} == {int(value) if type(value) is bool else to_cpp(value)}"
    assert not isinstance(value, type) or from_cpp(to_cpp(value)) is value  # Only its name reaches C++.
    return f"cuda::std::is_same_v<{spelt}::{member}, {to_cpp(value)}>"


@functools.cache
def verdicts():
    """Every comparison, in one compile."""
    groups = {name: itertools.product(SPELLINGS[name], members_of(name)) for name in SPELLINGS}
    groups["newer"] = itertools.product(NEWER_DEFAULTS, members_of("DefaultGemmConfiguration<Sm75>"))
    claims = [(name, agreement(*pair)) for name, pairs in groups.items() for pair in pairs]
    claims += [("newer", agreement(f"Sm{number}", "kMinComputeCapability")) for number in (80, 86, 89, 90)]
    return list(zip(claims, upstream_values(PRELUDE, [claim for _, claim in claims]), strict=True))


@pytest.mark.parametrize(
    "group",
    [
        *(
            pytest.param(name, marks=pytest.mark.spec(name, members=members_of(name), oracle="headers"))
            for name in SPELLINGS
        ),
        "newer",
    ],
    ids=lambda name: name.replace("::", "."),
)
def test_members_agree_with_nvidias_headers(group):
    results = {claim: holds for (name, claim), holds in verdicts() if name == group}
    assert results
    assert [claim for claim, holds in results.items() if not holds] == []

"""The device-level operators' types and arguments, against NVIDIA's headers."""

import numpy as np
import pytest

from conformance.harness import load
from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.printed_types import from_printed
from cutlass_py import Pointer, gemm

REAL = "half_t, ColumnMajor, half_t, RowMajor, float, {}, float, OpClassTensorOp, Sm75"
SHAPES = "GemmShape<64, 128, 32>, GemmShape<32, 64, 32>, GemmShape<16, 8, 8>, LinearCombination<float, 2>"
SWIZZLE = "gemm::threadblock::GemmHorizontalThreadblockSwizzle"
CONJUGATE = "ComplexTransform::kConjugate"
COMPLEX = (
    "complex<double>, ColumnMajor, complex<double>, RowMajor, complex<double>, {}, complex<double>, "
    "OpClassTensorOp, Sm80, GemmShape<32, 64, 16>, GemmShape<16, 32, 16>, GemmShape<8, 8, 4>, "
    f"LinearCombination<complex<double>, 1>, {SWIZZLE}, 3"
)
TEMPLATE_ARGUMENTS = {
    "Gemm": f"{REAL}, {SHAPES}, {SWIZZLE}, 2, 8, 8, true",
    "GemmBatched": f"{REAL}, {SHAPES}",
    "GemmSplitKParallel": f"{REAL}, {SHAPES}",
    "GemmComplex": f"{COMPLEX}, {CONJUGATE}, {CONJUGATE}, OpMultiplyAddComplex, true",
}
FORMS = {
    f"device::{name}{form}": f"device::{name}<{arguments.format(layout)}>"
    for name, arguments in TEMPLATE_ARGUMENTS.items()
    for form, layout in (("", "RowMajor"), ("<ColumnMajor>", "ColumnMajor"))
}
# Later releases put other arguments where this has IsBetaZero.
TEMPLATES = {"gemm::device::Gemm": lambda *arguments: gemm.device.Gemm(*arguments[:19])}

test_typedefs_and_constants = members_test(
    "operators_members",
    {form: [spelt] for form, spelt in FORMS.items()},
    header="operators",
    without={"*": "GemmKernel DefaultGemmKernel ReductionKernel"},
    templates=TEMPLATES,
)

CALLS = {
    form: f'arguments<{spelt}>(); emit("type", host::type_name<{spelt}>())' for form, spelt in FORMS.items()
}
PROBE = Probe("operators", CALLS.values())


def printed(value):
    """A field as the probe emits it."""
    if hasattr(value, "good"):
        return [value.data().offset if value.good() else -1, value.stride(0)]
    if hasattr(value, "alpha"):
        scalars = np.array([value.alpha, value.beta])
        return scalars.view(scalars.real.dtype).tolist()
    return [value] if isinstance(value, int) else list(value)


def claims(form):
    members = "Arguments get_workspace_size" + " to_underlying_arguments" * ("<" in form)
    fields = [
        x.id for x in load().entity(f"{form}::Arguments").members if x.name not in ("convert", "reduction")
    ]
    return [
        pytest.mark.spec(form, members=members, oracle="headers"),
        pytest.mark.spec(*fields, oracle="headers"),
    ]


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=claims(form), id=form.partition("::")[2]) for form in FORMS]
)
def test_arguments_and_workspaces(form):
    expected = PROBE[CALLS[form]]
    Operator = from_printed(str(expected.pop("type")[0]), TEMPLATES)
    elements = Operator.ElementA, Operator.ElementB, Operator.ElementC, Operator.ElementC
    operands = []
    for index, element in enumerate(elements):
        operands.append((Pointer(np.zeros(256, element), 64 * index), 304 + 8 * index))
        operands += [21 + index] * ("Batched" in form)
    found = {"": Operator.Arguments((136, 264, 40), *operands, (2, 3), 5), "default": Operator.Arguments()}
    if "<" in form:
        found["underlying"] = Operator.to_underlying_arguments(found[""])

    assert [Operator.get_workspace_size(found[""])] == expected.pop("workspace").tolist()
    for label, values in expected.items():
        which, _, field = label.rpartition(" ")
        assert printed(getattr(found[which], field)) == values.tolist(), label

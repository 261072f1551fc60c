"""`GemmUniversal` against NVIDIA's own, whose SIMT kernels the probe runs on a host."""

import numpy as np
import pytest

from conformance.harness import each_name, load
from conformance.support.later_operators import (
    ENUMERATORS,
    FIELDS,
    LAYOUTS,
    MODES,
    NUMBERS,
    PLANS,
    PROBE,
    RUNS,
    STREAM_K,
    beta,
    numbers,
    ours,
    tensor_op,
)
from conformance.support.libraries import CUPY, NUMPY, on
from conformance.support.members import members_test
from conformance.support.stored import phantom, workspace
from cutlass_py import Pointer, Status
from cutlass_py.gemm import GemmUniversalMode

FORMS = dict(zip(LAYOUTS, ("GemmUniversal", "GemmUniversal<ColumnMajor>"), strict=True))
COMPLEX = (
    "device::GemmUniversal<complex<double>, ColumnMajor, complex<double>, RowMajor, complex<double>, {}, "
    "complex<double>, OpClassTensorOp, Sm80, GemmShape<32, 64, 16>, GemmShape<16, 32, 16>, "
    "GemmShape<8, 8, 4>, LinearCombination<complex<double>, 1>, GemmHorizontalThreadblockSwizzle, "
    "3, 1, 1, OpMultiplyAddGaussianComplex, ComplexTransform::kConjugate>"
)
# CUTLASS's UnderlyingOperator is a base class, which here is the row-major operator itself.
test_typedefs_and_constants = members_test(
    "universal_members",
    {form: [tensor_op(c), COMPLEX.format(c)] for c, form in FORMS.items()},
    header="later_operators",
    without={"*": "GemmKernel UnderlyingOperator"},
)


def claim(spelt, members):
    return pytest.mark.spec(FORMS[str(ours(spelt).LayoutC)], members=members, oracle="headers")


@on(NUMPY, CUPY)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "spelt",
    [
        pytest.param(spelt, marks=claim(spelt, "GemmUniversal initialize run operator()"), id=str(index))
        for index, spelt in enumerate(RUNS)
    ],
)
def test_every_mode_writes_what_cutlass_does(library, spelt, mode):
    Operator = ours(spelt)
    indices = [library.array((np.arange(20) * (3 + 4 * x) + x) % 20, np.int32) for x in range(3)]
    for call, (its_mode, size, count) in RUNS[spelt].items():
        for start in ("at once", "run", "call") if its_mode == mode else ():
            pointers = memory = [library.array(numbers(seed)) for seed in (1, 2, 3, 4)]
            if mode == "kArray":
                pointers = [[Pointer(memory[x], (i + x) % 3 * 500) for i in range(3)] for x in range(4)]
            distances = 480, 484, 488, 492, 20, 21, 22, 23
            args = Operator.Arguments(
                GemmUniversalMode[mode], size, count, (2, beta(spelt)), *pointers, *distances, *indices
            )
            gemm, lent = Operator(), workspace(library, Operator.get_workspace_size(args))
            assert gemm.run() is Status.kErrorInternal
            if start == "at once":
                assert gemm(args, lent) is Status.kSuccess, Operator.explain(args)
            else:
                assert (
                    gemm.initialize(args, lent)
                    is (gemm.run() if start == "run" else gemm())
                    is Status.kSuccess
                )
            np.testing.assert_array_equal(library.download(memory[3]), PROBE[call]["D"], call)


@pytest.mark.parametrize(
    "c",
    [
        pytest.param(c, marks=claim(tensor_op(c), "can_implement get_workspace_size get_grid_shape"))
        for c in LAYOUTS
    ],
)
def test_alignments_grids_and_workspaces(c):
    Operator = ours(tensor_op(c))
    elements = Operator.ElementA, Operator.ElementB, Operator.ElementC
    for call, (mode, size, count) in PLANS[c].items():
        a, b, d = (phantom(element, number) for number, element in enumerate(elements))
        if mode == "kArray":
            a, b, d = [a] * count, [b] * count, [d + (index << 20) for index in range(count)]
        args = Operator.Arguments(
            GemmUniversalMode[mode], size, count, (), a, b, None, d, 0, 0, 0, 1 << 20, *[1024] * 4
        )
        found = {
            "grid": list(Operator.get_grid_shape(args)),
            "workspace": [Operator.get_workspace_size(args)],
            "status": [int(Operator.can_implement(args))],
        }
        assert found == {label: values.tolist() for label, values in PROBE[call].items()}, call


def printed(value):
    """A field as the probe emits it."""
    if value is None or isinstance(value, Pointer):
        return [value.offset * value.element.size if value else -1]
    if hasattr(value, "alpha"):
        return [value.alpha, value.beta]
    return list(value) if hasattr(value, "__len__") else [int(value)]


def field_claims(form):
    fields = pytest.mark.spec(*(x.id for x in load().entity(f"{form}::Arguments").members), oracle="headers")
    return [fields, pytest.mark.spec(form, members="Arguments", oracle="headers")]


@pytest.mark.parametrize(
    "spelt",
    [
        pytest.param(tensor_op("RowMajor"), marks=field_claims("GemmUniversal"), id="plain"),
        pytest.param(STREAM_K, marks=field_claims("GemmUniversal<StreamK>"), id="stream-K"),
        pytest.param(
            tensor_op("ColumnMajor"),
            marks=claim(tensor_op("ColumnMajor"), "Arguments to_underlying_arguments"),
            id="column-major",
        ),
    ],
)
def test_the_arguments(spelt):
    Operator = ours(spelt)
    Arguments = Operator.Arguments
    pointers = [
        Pointer(np.zeros(512, kind), 64 * x // np.dtype(kind).itemsize) for x, kind in enumerate("eeffiii")
    ]
    first = GemmUniversalMode.kBatched, (136, 264, 40), 5, (2, 3), *pointers[:4], 21, 22, 23, 24
    last = [7] if spelt == STREAM_K else pointers[4:]
    found = {
        "default": Arguments(),
        "leading": Arguments(*first, 304, 312, 320, 328, *last),
        "strides": Arguments(*first, (304,), (312,), (320,), (328,), *last),
    }
    found["transposed"] = found["leading"].transposed_problem()
    if hasattr(Operator, "UnderlyingOperator"):
        found["underlying"] = Operator.to_underlying_arguments(found["leading"])
    for label, values in PROBE[FIELDS[spelt]].items():
        which, field = label.split()
        assert printed(getattr(found[which], field)) == values.tolist(), label


@each_name(ENUMERATORS, ENUMERATORS.get, oracle="headers")
def test_the_enumerators(name):
    assert [int(getattr(ours(name), each)) for each in ENUMERATORS[name]] == PROBE[NUMBERS][name].tolist()

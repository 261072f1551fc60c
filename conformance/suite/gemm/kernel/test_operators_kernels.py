"""A device operator's `GemmKernel`."""

import pickle
import subprocess
import sys

import pytest

from conformance.harness import each_member, each_name
from conformance.harness.host import Probe
from conformance.support.spelling import from_cpp
from cutlass_py import ComplexTransform, arch, complex64, gemm
from cutlass_py.backends.cuda.families import family_of
from cutlass_py.epilogue.warp import TileIteratorWmmaTensorOp
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import RowMajor

from .operators import HALVES, KINDS, TEMPLATES, arguments, operator
from .spellings import type_of

FORMS = {
    "device::Gemm::GemmKernel": ("Gemm", "volta", "Column Row Row"),
    "device::Gemm<ColumnMajor>::GemmKernel": ("Gemm", "turing", "Row Row Column"),
    "device::GemmBatched::GemmKernel": ("GemmBatched", "simt", "Row Column Row"),
    "device::GemmBatched::DefaultGemmKernel": ("GemmBatched", "wmma", "Column Column Row"),
    "device::GemmBatched<ColumnMajor>::GemmKernel": ("GemmBatched", "simt", "Row Row Column"),
}


def naming(member):
    template, kind, orders = FORMS[member]
    name = f"gemm::device::{template}<{arguments(kind, orders)}>::{member.rpartition('::')[2]}"
    return f'emit("", host::type_name<{name}>())'


PROBE = Probe("gemm_operators_kernels", map(naming, FORMS))


@each_name(FORMS, oracle="headers")
def test_it_is_nvidias(name):
    template, kind, orders = FORMS[name]
    ours = getattr(operator(kind, orders, template=template), name.rpartition("::")[2])
    assert ours == type_of(PROBE[naming(name)])


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("orders", ["Row Row Row", "Row Row Column"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_real_and_describes_the_gpus_kernel(kind, orders, template):
    Operator = operator(kind, orders, template=template)
    kernel, config = Operator.GemmKernel, Operator._signature.config
    family = family_of(config)
    assert isinstance(kernel, getattr(gemm.kernel, template))
    assert (kernel.family, kernel.kThreadCount) == (family.name, family.threads(config))
    assert (kernel.Shape, kernel.WarpCount) == (Operator.ThreadblockShape, GemmShape(*family.warps(config)))
    assert (kernel.OutputOp, kernel.ThreadblockSwizzle) == (
        Operator.EpilogueOutputOp,
        Operator.ThreadblockSwizzle,
    )
    assert kernel.Mma.IteratorA.Layout.__name__.startswith(orders.split()[2])


def test_it_is_a_value():
    for template in TEMPLATES:
        kernel = operator(template=template).GemmKernel
        assert {kernel} == {pickle.loads(pickle.dumps(kernel))}


def test_the_batched_kernel_borrows_the_default_ones_parts():
    Operator = operator(template="GemmBatched")
    default, batched = Operator.DefaultGemmKernel, Operator.GemmKernel
    assert default == gemm.kernel.Gemm(batched.Mma, batched.Epilogue, batched.ThreadblockSwizzle, False)


def test_voltas_default_instruction_has_a_kernel():
    Operator = from_cpp(f"gemm.device.Gemm<{HALVES.format('Row', 'Row', 'Row')}, OpClassTensorOp, Sm70>")
    assert isinstance(Operator.GemmKernel.Mma.Operator, gemm.warp.MmaVoltaTensorOp)


def test_wmma_uses_the_released_iterator():
    assert isinstance(operator("wmma").GemmKernel.Epilogue.WarpTileIterator, TileIteratorWmmaTensorOp)


@pytest.mark.parametrize(
    ("Operator", "reason"),
    [
        (
            from_cpp(f"gemm.device.Gemm<{HALVES.format('Row', 'Row', 'Row')}, OpClassTensorOp, Sm80>"),
            "for Sm75, but ArchTag = Sm80",
        ),
        (operator(Stages=3), "one stage or two"),
        (operator(types="float, RowMajorInterleaved<3>, float, RowMajor, float, RowMajor, float"), "LayoutA"),
        (operator("turing", shapes="48,64,32 48,32,32 16,8,8"), "48"),
        (
            gemm.device.GemmComplex(*(complex64, RowMajor) * 3, TransformB=ComplexTransform.kConjugate),
            "conjugates",
        ),
    ],
    ids=["Sm80", "stages", "layout", "tile", "conjugate"],
)
def test_without_a_kernel_in_cutlass_it_stays_a_description(Operator, reason):
    kernel = pickle.loads(pickle.dumps(Operator.GemmKernel))
    assert (kernel.Shape, kernel.OutputOp) == (Operator.ThreadblockShape, Operator.EpilogueOutputOp)
    assert kernel.family == ("simt" if Operator.OperatorClass is arch.OpClassSimt else "mma")
    assert kernel.kThreadCount == 32 * kernel.WarpCount.kCount
    with pytest.raises(AttributeError, match=f"has no Mma: .*{reason}"):
        _ = kernel.Mma
    with pytest.raises(TypeError, match=f"cannot run: .*{reason}"):
        kernel()


def test_an_operator_runs_without_loading_the_parts():
    script = """if True:
        import sys, numpy as np, cutlass_py as cutlass
        Gemm = cutlass.gemm.device.Gemm(*(cutlass.float32, cutlass.layout.RowMajor) * 3)
        a, d = np.ones((2, 4), np.float32)
        Gemm()(((2, 2, 2), (a, 2), (a, 2), (), (d, 2)))
        parts = "gemm.kernel gemm.warp gemm.thread gemm.threadblock._cores transform epilogue.threadblock"
        print(d[0], *(name for name in parts.split() if f"cutlass_py.{name}" in sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["2.0"]


@pytest.mark.spec(
    "DefaultMmaCore<Simt,Column,Row,sm50>::WarpMma", oracle="spec", deviation="sm50-core-exists"
)
def test_the_sm50_core():
    shapes, types = (
        "GemmShape<64,64,8>, GemmShape<32,64,8>",
        "float, ColumnMajor, float, RowMajor, float, RowMajor",
    )
    core = from_cpp(f"DefaultMmaCore<{shapes}, GemmShape<1,1,1>, {types}, OpClassSimt>")
    policy = "gemm.warp.MmaSimtPolicy<MatrixShape<4,8>, RowMajorInterleaved<2>, GemmShape<4,4,1>>"
    assert core.WarpMma == from_cpp(f"gemm.warp.MmaSimt<GemmShape<32,64,8>, {types}, {policy}>")


@each_member("gemm::Operand", kinds="enumerator", oracle="spec")
def test_operands_are_numbered_in_order(member):
    assert getattr(gemm.Operand, member).value == "ABCD".index(member[1])


@pytest.mark.spec("gemm::GemmShapeTranspose", oracle="spec")
def test_a_transposed_shape():
    assert gemm.GemmShapeTranspose(GemmShape(2, 3, 5)) == GemmShape(3, 2, 5)

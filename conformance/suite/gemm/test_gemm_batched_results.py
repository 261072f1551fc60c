"""What GemmBatched computes, on the CPU and on each kernel family. Small integers keep it exact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import golden
from conformance.support.libraries import (
    CUPY,
    GUARD_BYTES,
    NUMPY,
    TORCH_CPU,
    Layout,
    Placed,
    on,
    on_each_device,
    on_gpu_libraries,
    poisoned,
)
from conformance.support.spelling import from_cpp
from cutlass_py import Pointer, Status, arch, int4b_t, int32_t, uint1b_t, uint8_t
from cutlass_py.gemm.device import GemmBatched
from cutlass_py.layout import ColumnMajor, RowMajor

from . import golden_runs

FORMS = {RowMajor: "device::GemmBatched", ColumnMajor: "GemmBatched<ColumnMajor>"}
WMMA = "OpClassWmmaTensorOp, Sm70, GemmShape<128,64,32>, GemmShape<64,32,32>, GemmShape<16,16,16>"
HOPPER = "OpClassTensorOp, Sm90"
SGEMM = "float, RowMajor, float, RowMajor, float, RowMajor"
SGEMM_NN = "float, ColumnMajor, float, ColumnMajor, float, ColumnMajor"
HGEMM = f"half_t, RowMajor, half_t, ColumnMajor, half_t, RowMajor, float, {HOPPER}"
BY_FAMILY = {
    SGEMM: "simt",
    SGEMM_NN: "simt",
    "double, RowMajor, double, ColumnMajor, double, ColumnMajor": "simt",
    "half_t, ColumnMajor, half_t, RowMajor, half_t, RowMajor, float": "simt",
    "int8_t, RowMajor, int8_t, ColumnMajor, int32_t, RowMajor": "simt",
    f"half_t, RowMajor, half_t, ColumnMajor, float, RowMajor, float, {WMMA}": "wmma",
    f"half_t, ColumnMajor, half_t, ColumnMajor, half_t, ColumnMajor, float, {WMMA}": "wmma",
    "half_t, ColumnMajor, half_t, RowMajor, float, ColumnMajor, float, OpClassTensorOp, Sm70": "mma",
    "int8_t, RowMajor, int8_t, ColumnMajor, int32_t, ColumnMajor, int32_t, OpClassTensorOp, Sm75": "mma",
    "half_t, RowMajor, half_t, ColumnMajor, half_t, RowMajor, float, OpClassTensorOp, Sm80": "mma",
    HGEMM: "wgmma",
    f"bfloat16_t, ColumnMajor, bfloat16_t, ColumnMajor, float, ColumnMajor, float, {HOPPER}": "wgmma",
    f"half_t, ColumnMajor, half_t, RowMajor, float, RowMajor, float, {HOPPER}, "
    "GemmShape<128,128,64>, GemmShape<64,128,64>, GemmShape<64,128,16>": "wgmma",
}
GOLDEN_OPERATORS = [
    case["template_arguments"]
    for case in golden("device_gemm_host_api")["cases"]
    if case["class"] == "GemmBatched"
]


def operator(template_arguments):
    return GemmBatched(*from_cpp(template_arguments))


def claim(template_arguments, members, oracle="numpy", deviation=None):
    form = FORMS[from_cpp(template_arguments)[5]]
    return pytest.mark.spec(form, members=members, oracle=oracle, deviation=deviation)


def claiming(operators, members, deviation=None):
    """Runs a test for each list of template arguments, which it takes as `spelt`."""
    cases = [pytest.param(each, marks=claim(each, members, deviation=deviation)) for each in operators]
    return pytest.mark.parametrize("spelt", cases)


class Product:
    """A batch of padded operands between guard bands, with the operator's arguments for it."""

    def __init__(self, Gemm, library, size, batch_count, scalars=(2, -1), padding=1):
        (m, n, k), random = size, np.random.default_rng(sum(size))
        self.values = [random.integers(-2, 3, (batch_count, *shape)) for shape in ((m, k), (k, n), (m, n))]
        placed, operands = [], []
        for name, values in zip("ABCD", (*self.values, None), strict=True):
            ref, alignment = (
                getattr(Gemm, f"TensorRef{name}"),
                getattr(Gemm, f"kAlignment{name.replace('D', 'C')}"),
            )
            layout = Layout("N" if ref.Layout is RowMajor else "T", padding * (len(placed) + 1), alignment)
            if values is None:
                matrices = poisoned(library, (batch_count, m, n), ref.Element.dtype, layout)
            else:
                matrices = Placed(library, values.astype(ref.Element.dtype), layout)
            whole = library.view(
                matrices.buffer, matrices.dtype, (matrices.before.size // ref.Element.size,), (1,), 0
            )
            pointer = Pointer(whole, GUARD_BYTES // ref.Element.size)
            operands += [(pointer, max(matrices.strides[1:])), matrices.strides[0]]
            placed.append(matrices)
        self.a, self.b, self.c, self.d = placed
        self.args = Gemm.Arguments(size, *operands, scalars, batch_count)

    def check(self, alpha=2, beta=-1, output=None):
        a, b, c = (values.astype(np.float64) for values in self.values)
        np.testing.assert_array_equal(
            (output or self.d).read().astype(np.float64), alpha * (a @ b) + beta * c
        )


def succeed(Gemm, args):
    assert Gemm()(args) is Status.kSuccess, Gemm.explain(args)


def golden_arguments(Gemm, library, run):
    """The golden file's buffers for one run, and D among them."""
    buffers, operands = golden_runs.buffers(library, run, Gemm.ElementC.dtype), []
    for name, buffer in zip("ABCD", buffers, strict=True):
        operands += [(buffer, run[f"ld{name.lower()}"]), run[f"stride_{name}"]]
    scalars = run["alpha"], run["beta"]
    return Gemm.Arguments(run["problem_size"], *operands, scalars, run["batch_count"]), buffers[-1]


@on_each_device
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case, marks=claim(case["template_arguments"], "initialize update run", "golden", "batched-update")
        )
        for case in golden_runs.cases_of("GemmBatched")
    ],
)
def test_cutlasss_own_results(library, case):
    Gemm = operator(case["template_arguments"])
    for run in case["runs"]:
        gemm, (args, d) = Gemm(), golden_arguments(Gemm, library, run)
        first, first_d = golden_arguments(Gemm, library, run) if run["update"] else (args, None)
        assert gemm.initialize(first) is Status(run["status"])
        if run["update"]:
            assert gemm.update(args) is Status.kSuccess
        assert gemm.run() is Status.kSuccess
        golden_runs.assert_is_cutlasss(library.download(d), run)

        if run["update"]:
            assert (library.download(first_d) == golden_runs.UNWRITTEN).all()
            ones = {"problem_size": (1, 1, 1), "batch_count": 1, "alpha": 9, "beta": 9}
            ones |= {f"ld{name}": 1 for name in "abcd"} | {f"stride_{name}": 0 for name in "ABCD"}
            args, d = golden_arguments(Gemm, library, run | ones)
            assert (gemm.update(args), gemm.run()) == (Status.kSuccess,) * 2
            golden_runs.assert_is_one_product(library.download(d))


@claiming(dict.fromkeys([*GOLDEN_OPERATORS, *BY_FAMILY]), "operator()(args,workspace,stream)")
@settings(max_examples=8)
@given(st.tuples(*[st.integers(0, 5)] * 3), st.integers(0, 3), st.integers(0, 2))
def test_every_operator_runs_on_the_cpu(spelt, size, batch_count, padding):
    Gemm = operator(spelt)
    unit = max(Gemm.kAlignmentA, Gemm.kAlignmentB, Gemm.kAlignmentC)
    product = Product(Gemm, NUMPY, tuple(unit * extent for extent in size), batch_count, padding=padding)
    succeed(Gemm, product.args)
    product.check()


@on_gpu_libraries
@claiming(BY_FAMILY, "can_implement initialize update run operator()")
def test_each_family(library, spelt):
    Gemm = operator(spelt)
    if BY_FAMILY[spelt] == "wgmma" and CUPY.module.cuda.Device().compute_capability != "90":
        pytest.skip("needs Hopper")
    unit = max(Gemm.kAlignmentA, Gemm.kAlignmentB, Gemm.kAlignmentC)
    gemm = Gemm()
    for size in ((144 + unit, 272 + unit, 144 + unit), (unit, unit, unit), (3 * unit, 5 * unit, 0)):
        product = Product(Gemm, library, size, 3)
        assert Gemm.can_implement(product.args) is Status.kSuccess, Gemm.explain(product.args)
        assert (gemm.update(product.args), gemm()) == (Status.kSuccess,) * 2
        product.check()
        if size[2]:
            assert f"_{BY_FAMILY[spelt]}_" in gemm.description.name
            assert gemm.description.tile_description.threadblock_shape == Gemm.ThreadblockShape.toCoord()


@on(NUMPY, TORCH_CPU)
@claiming([SGEMM, SGEMM_NN], "operator()(stream)")
def test_a_call_without_arguments_reads_the_arrays_afresh(library, spelt):
    Gemm = operator(spelt)
    gemm, product = Gemm(), Product(Gemm, library, (3, 4, 5), 2)
    assert gemm.initialize(product.args) is Status.kSuccess
    product.args.batch_count = 0  # The operator has its own copy.
    product.a.array *= 3
    assert gemm() is Status.kSuccess
    product.check(alpha=6)


@on_each_device
@pytest.mark.parametrize("spelt", [SGEMM_NN, HGEMM])
def test_scalars_behind_pointers_are_read_at_each_run(library, spelt):
    Gemm, scalars = operator(spelt), library.array([2, -1], np.float32)
    gemm, product = Gemm(), Product(Gemm, library, (16, 24, 8), 2, (scalars, Pointer(scalars, 1)))
    assert gemm(product.args) is Status.kSuccess, Gemm.explain(product.args)
    product.check()
    scalars[0], scalars[1], product.c.array[...] = 3, 0, np.nan
    assert gemm() is Status.kSuccess
    product.check(3, 0)


@on_each_device
@pytest.mark.parametrize("spelt", [SGEMM, SGEMM_NN, HGEMM])
def test_c_may_be_null_a_bias_or_d_itself(library, spelt):
    Gemm = operator(spelt)
    product = Product(Gemm, library, (16, 24, 8), 2, (2, 0))
    args, c = product.args, product.args.ref_C
    args.ref_C = None, 0
    succeed(Gemm, args)
    product.check(beta=0)

    args.ref_C, args.epilogue = (c.data(), 0), (2, -1)
    succeed(Gemm, args)
    whole = product.values[2]
    product.values[2] = whole[:, :1] if Gemm.LayoutC is RowMajor else whole[:, :, :1]
    product.check()

    args.ref_C, args.ref_D, args.stride_D = c, c.non_const_ref(), args.stride_C
    succeed(Gemm, args)
    product.values[2] = whole
    product.check(output=product.c)


@on_each_device
def test_batches_may_run_backwards_and_interleave(library):
    Gemm, (a, b) = operator(SGEMM), np.arange(24.0).reshape(2, 3, 2, 2)
    inputs, d = library.array([a, b], np.float32), library.array(np.zeros((2, 3, 2)), np.float32)
    operands = (Pointer(inputs, 8), 2), -4, (Pointer(inputs, 12), 2), 4, (), 0, (d, 6), 2
    succeed(Gemm, Gemm.Arguments((2, 2, 2), *operands, (), 3))
    assert library.download(d).tolist() == (a[::-1] @ b).transpose(1, 0, 2).tolist()


@pytest.mark.spec(
    "DefaultGemmConfiguration<Sm70>::InstructionShape", oracle="numpy", deviation="volta-default-runs"
)
@pytest.mark.parametrize("tag", ["Sm70", "Sm75", "Sm80", "Sm86", "Sm89", "Sm90"])
@pytest.mark.parametrize("types", ["half_t float", "float float", "double double", "int8_t int32_t"])
def test_tensor_core_defaults_run_on_the_cpu(tag, types):
    a, c = types.split()
    Gemm = operator(f"{a}, RowMajor, {a}, ColumnMajor, {c}, RowMajor, {c}, OpClassTensorOp, {tag}")
    product = Product(Gemm, NUMPY, (16, 32, 48), 2)
    succeed(Gemm, product.args)
    product.check()


@pytest.mark.parametrize(
    ("element", "inner"), [(int4b_t, arch.OpMultiplyAddSaturate), (uint1b_t, arch.OpXorPopc)]
)
@pytest.mark.parametrize("layout", [RowMajor, ColumnMajor])
def test_sub_byte_operands(element, inner, layout):
    types = element, RowMajor, element, ColumnMajor, int32_t, layout, int32_t
    Gemm = GemmBatched(*types, arch.OpClassTensorOp, arch.Sm75, Operator=inner)
    low, high = (-8, 8) if element is int4b_t else (0, 2)
    a, b = values = np.random.default_rng(0).integers(low, high, (2, 128, 128))
    bits = values[..., None] >> np.arange(element.bits) & 1
    packed, d = np.packbits(bits.reshape(2, -1), axis=1, bitorder="little"), np.zeros((128, 128), np.int32)
    succeed(
        Gemm, Gemm.Arguments((128,) * 3, (packed[0], 128), 0, (packed[1], 128), 0, (), 0, (d, 128), 0, (), 1)
    )
    expected = a @ b.T if element is int4b_t else (a[:, None] ^ b).sum(-1)
    np.testing.assert_array_equal(d if layout is RowMajor else d.T, expected)


@pytest.mark.parametrize("layout", [RowMajor, ColumnMajor])
@pytest.mark.parametrize("inner", [arch.OpMultiplyAdd, arch.OpMultiplyAddSaturate])
def test_an_integer_sum_wraps_or_saturates(layout, inner):
    Gemm, k = GemmBatched(uint8_t, RowMajor, uint8_t, ColumnMajor, int32_t, layout, Operator=inner), 40000
    a, d = np.full(k, 255, np.uint8), np.zeros(1, np.int32)
    succeed(Gemm, Gemm.Arguments((1, 1, k), (a, k), 0, (a, k), 0, (), 0, (d, 1), 0, (), 1))
    assert d[0] == (255 * 255 * k - 2**32 if inner is arch.OpMultiplyAdd else 2**31 - 1)


@on_gpu_libraries
def test_mixed_devices_are_refused(library):
    Gemm = operator(SGEMM)
    product = Product(Gemm, library, (4, 4, 4), 1)
    product.args.ref_B = np.ones(16, np.float32), 4
    assert Gemm()(product.args) is Status.kErrorInvalidProblem
    assert "ref_A is on GPU 0, ref_B is on the CPU" in Gemm.explain(product.args)
    assert product.d.is_untouched()


@on_gpu_libraries
@pytest.mark.parametrize("spelt", [SGEMM, HGEMM])
def test_a_tile_too_large_for_shared_memory_is_refused(library, spelt):
    Gemm = GemmBatched(*from_cpp(spelt), Stages=64)
    product = Product(Gemm, library, (8, 8, 8), 1)
    assert Gemm.can_implement(product.args) is Gemm()(product.args) is Status.kErrorNotSupported
    assert Gemm.explain(product.args)
    assert product.d.is_untouched()

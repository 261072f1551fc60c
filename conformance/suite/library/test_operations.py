"""The manifest, and what its operations compute from each kind of configuration."""

import collections
import dataclasses
import fnmatch
import functools
import logging
import re
import subprocess
import sys

import numpy as np
import pytest

from conformance.harness import each_member
from conformance.support.libraries import CUPY, NUMPY, on, on_each_device, on_gpu_libraries
from conformance.support.stored import Operands, workspace
from cutlass_py import Pointer, Status, uint1b_t
from cutlass_py import library as cutlass_library
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.describe import describe
from cutlass_py.core.type_ids import NUMERIC_TYPE_IDS
from cutlass_py.gemm import GemmCoord
from cutlass_py.layout import ColumnMajor, RowMajor
from cutlass_py.library import (
    ComplexTransform,
    GemmArguments,
    GemmArrayArguments,
    GemmArrayConfiguration,
    GemmBatchedConfiguration,
    GemmConfiguration,
    GemmKind,
    LayoutTypeID,
    Manifest,
    Operation,
    ScalarPointerMode,
)
from cutlass_py.operators.job import typical_problem
from cutlass_py.operators.prepare import as_run

ELEMENTS = {type_id: element for element, type_id in NUMERIC_TYPE_IDS.items()}
LAYOUTS = {LayoutTypeID.kRowMajor: RowMajor, LayoutTypeID.kColumnMajor: ColumnMajor}
METHODS = "description can_implement get_host_workspace_size get_device_workspace_size initialize run"
SGEMM = "cutlass_simt_sgemm_128x128_8x2_nn_align1"
LEADING = "problem_size lda ldb ldc ldd"
claims_methods = pytest.mark.spec("library::Operation", members=METHODS, oracle="numpy")


def claims(struct, members, prefix=None):
    members += "".join(f" {stem}_{name}" for stem in (prefix or "").split() for name in "ABCD")
    return pytest.mark.spec(f"library::{struct}", members=members, oracle="numpy")


@functools.cache
def listed():
    manifest = Manifest()
    manifest.initialize()
    return {operation.description().name: operation for operation in manifest}


def find(pattern, arrays=NUMPY):
    operation = listed()[fnmatch.filter(listed(), f"*{pattern}*")[0]]
    tile = operation.description().tile_description
    if arrays.on_gpu:
        capability = int(CUPY.module.cuda.Device().compute_capability)
        if not tile.minimum_compute_capability <= capability <= tile.maximum_compute_capability:
            pytest.skip("needs another GPU")
    return operation


def operands_for(operation, arrays, size, **options):
    """Laid out as the description says, and by nothing else."""
    description = operation.description()
    tensors = description.A, description.B, description.C
    return Operands(
        arrays, [(ELEMENTS[x.element], LAYOUTS[x.layout], x.alignment) for x in tensors], size, **options
    )


def size_for(operation, size):
    return [-(-extent // (unit := operation.description().A.alignment)) * unit for extent in size]


def product(operation, a, b):
    description = operation.description()
    if ELEMENTS[description.A.element] is uint1b_t:
        return a @ (1 - b) + (1 - a) @ b
    a = a.conj() if description.transform_A is ComplexTransform.kConjugate else a
    return a @ (b.conj() if description.transform_B is ComplexTransform.kConjugate else b)


def rounded(operation, values):
    element = ELEMENTS[operation.description().C.element]
    return (
        np.clip(values, -128, 127) if element.bits == 8 else values.astype(element.dtype).astype(values.dtype)
    )


def execute(operation, arrays, configuration, arguments):
    assert operation.can_implement(configuration, arguments) is Status.kSuccess, operation.explain(
        configuration, arguments
    )
    host = bytearray(operation.get_host_workspace_size(configuration))
    size = operation.get_device_workspace_size(configuration)
    scratch = workspace(arrays, size) if size else None
    assert operation.initialize(configuration, host, scratch) is Status.kSuccess
    assert operation.run(arguments, host, scratch) is Status.kSuccess
    return host


def check_strided(operation, arrays, size, slices=1):
    size, is_batched = size_for(operation, size), operation.description().gemm_kind is GemmKind.kBatched
    x = operands_for(operation, arrays, size, count=3 if is_batched else 1)
    leading = [each.ld for each in x.stored]
    if is_batched:
        configuration = GemmBatchedConfiguration(size, *leading, *(each.stride for each in x.stored), 3)
    else:
        configuration = GemmConfiguration(size, *leading, slices)
        accumulator = operation.description().tile_description.math_instruction.element_accumulator
        partials = size[0] * size[1] * slices * ELEMENTS[accumulator].size
        assert operation.get_device_workspace_size(configuration) == (partials if slices > 1 else 0)
    execute(operation, arrays, configuration, GemmArguments(*(each.pointer for each in x.stored), 2, -1))
    x.check(rounded(operation, 2 * product(operation, x.a, x.b) - x.c))


@on_each_device
@claims_methods
@claims("GemmConfiguration", f"{LEADING} split_k_slices")
@claims("GemmArguments", "A B C D alpha beta")
@pytest.mark.parametrize(
    "pattern",
    [
        SGEMM,
        "simt_cgemm_*_hct_",
        "simt_igemm_s8_*_tn_",
        "wmma_tensorop_s161616gemm_f16*_nt_",
        "tensorop_s1688gemm_f16_256x128_32x2_nt_align8",
        "tensorop_f16_s16816gemm_f16_*_tt_align1",
        "tensorop_s8_i16832gemm_s8_*_tnt_",
        "gemm_s4_*_tn_",
        "xorgemm_b1_*_tn_",
        "z884gemm_*_nh_",
        "sm90_tensorop_gemm_bf16_*_2x1x1_*_tnn_",
        "sm90_tensorop_gemm_e4m3_*_tnt_",
    ],
)
def test_one_product(library, pattern):
    for slices in (1, 3):
        check_strided(find(pattern, library), library, (137, 265, 201), slices)


@on_each_device
@claims_methods
@claims("GemmBatchedConfiguration", f"{LEADING} batch_count", "batch_stride")
@pytest.mark.parametrize(
    "pattern", ["dgemm_batched_*_ntt_", "gemm_batched_tf32_*_tn_", "gemm_batched_f16_f16_*_nnn_"]
)
def test_a_batch(library, pattern):
    check_strided(find(pattern, library), library, (137, 41, 73))


def test_operations_of_every_type_layout_and_tile_run_as_described():
    kinds = GemmKind.kGemm, GemmKind.kBatched
    strided = [each for each in listed().values() if each.description().gemm_kind in kinds]
    for operation in strided[::7]:
        check_strided(operation, NUMPY, (3, 5, 7))


def pointer_array(operation, arrays, size, paddings):
    batch = [
        operands_for(operation, arrays, size, seed=i, padding=padding) for i, padding in enumerate(paddings)
    ]
    columns = [[x.stored[slot] for x in batch] for slot in range(4)]
    leading, pointers = (
        [[getattr(x, name) for x in column] for column in columns] for name in ("ld", "pointer")
    )
    return batch, GemmArrayConfiguration(size, *leading, len(batch)), GemmArrayArguments(*pointers, 2, -1)


@on_each_device
@claims_methods
@claims("GemmArrayConfiguration", f"{LEADING} batch_count")
@claims("GemmArrayArguments", "A B C D alpha beta pointer_mode")
@pytest.mark.parametrize("paddings", [(0, 0, 0), (1, 0, 3, 2)], ids=["alike", "differing"])
@pytest.mark.parametrize(
    "pattern", ["sgemm_array_*_nt_", "f16_s16816gemm_array_*_tnt_", "d884gemm_array_*_tt_"]
)
def test_a_pointer_array(library, pattern, paddings):
    operation = find(pattern, library)
    for size in ((137, 265, 73), (1, 1, 1), (9, 9, 0)):
        batch, configuration, arguments = pointer_array(
            operation, library, size_for(operation, size), paddings
        )
        host = execute(operation, library, configuration, arguments)
        for x in batch:
            x.check()

    batch, configuration, arguments = pointer_array(operation, library, (8, 16, 8), paddings)
    scalars = library.array([3, 0], ELEMENTS[operation.description().element_epilogue].dtype)
    arguments.alpha, arguments.beta = scalars, Pointer(scalars, 1)
    arguments.pointer_mode = ScalarPointerMode.kDevice
    host = execute(operation, library, configuration, arguments)
    arguments.A[0] = arguments.A[0] + 0
    scalars[0] = 5
    assert operation.run(arguments, host) is Status.kSuccess
    for x in batch:
        x.check(5 * (x.a @ x.b))


@on_gpu_libraries
@pytest.mark.parametrize("paddings", [[1] * 300, [0, 1, 2] * 100], ids=["alike", "differing"])
def test_a_pointer_array_is_one_kernel(library, paddings):
    operation = find("f16_s16816gemm_array_*_tnt_", library)
    batch, configuration, arguments = pointer_array(operation, library, (136, 136, 16), paddings)
    execute(operation, library, configuration, arguments)
    (ready,) = arguments._memo[-1]
    assert len(Route(ready.job.problem.normalized(), ready.plan.config).kernels(TYPICAL_GPUS[90])) == 1
    for x in batch:
        x.check()


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        (lambda x: x.D.__setitem__(2, x.D[0] + 1), "kErrorInvalidLayout", r"D\[\d\] .* overlaps D\[\d\]"),
        (lambda x: x.A.__setitem__(0, x.D[1]), "kErrorInvalidLayout", r"D\[1\] .* overlaps A\[0\]"),
        (lambda x: x.C.__setitem__(0, x.D[2]), "kErrorInvalidLayout", r"D\[2\] .* overlaps C\[0\]"),
        (lambda x: x.B.__setitem__(1, None), "kErrorInvalidProblem", r"B\[1\] is null"),
        (lambda x: x.B.pop(), "kErrorInvalidProblem", "B has 2 entries, but batch_count is 3"),
    ],
)
def test_a_pointer_array_is_checked_again_after_a_change(change, status, words):
    operation = find("sgemm_array_*_nt_")
    _, configuration, arguments = pointer_array(operation, NUMPY, (4, 4, 4), (0, 0, 0))
    host = execute(operation, NUMPY, configuration, arguments)
    change(arguments)
    assert operation.run(arguments, host) is Status[status]
    assert re.search(words, operation.explain(configuration, arguments))


@pytest.mark.parametrize("sequence", [list, collections.deque, lambda x: np.fromiter(x, object)])
def test_a_run_reads_the_pointer_that_replaced_another(sequence):
    operation, a, d = find("sgemm_array_*_ttt_"), np.ones(4, "f4"), np.zeros(4, "f4")
    arguments = GemmArrayArguments(sequence([a]), [a], None, [d], 1, 0)
    host = execute(operation, NUMPY, GemmArrayConfiguration((2, 2, 2), *[[2]] * 4, 1), arguments)
    arguments.A[0] = 3 * a
    assert operation.run(arguments, host) is Status.kSuccess
    assert d.tolist() == [6] * 4


@pytest.mark.torch
def test_no_product_runs_if_a_later_ones_tensor_was_given_other_memory():
    torch = pytest.importorskip("torch")
    operation, a, outputs = find("sgemm_array_*_ttt_"), torch.ones(4), [torch.zeros(4), torch.zeros(4)]
    arguments = GemmArrayArguments([a, a], [a, a], None, outputs, 1, 0)
    host = execute(operation, NUMPY, GemmArrayConfiguration((2, 2, 2), *[[2, 2]] * 4, 2), arguments)
    outputs[0].zero_()
    outputs[1].data = torch.zeros(4)
    assert operation.run(arguments, host) is Status.kErrorInvalidProblem
    assert not outputs[0].any()


def test_the_outputs_of_a_pointer_array_may_interleave_and_be_their_own_addends():
    operation, a, d = find("sgemm_array_*_ttt_"), np.arange(4, dtype="f4"), np.ones((2, 4), "f4")
    outputs = [Pointer(d, 2), Pointer(d, 0)]
    configuration = GemmArrayConfiguration((2, 2, 2), [2, 2], [2, 2], [4, 4], [4, 4], 2)
    execute(operation, NUMPY, configuration, GemmArrayArguments([a, a], [a, a], outputs, outputs, 1, 1))
    assert d.tolist() == [[3, 4, 3, 4], [7, 12, 7, 12]]


@on_each_device
@claims_methods
@pytest.mark.parametrize(
    "count",
    [
        pytest.param(1, marks=claims("GemmPlanarComplexConfiguration", LEADING, "imag_stride")),
        pytest.param(
            3, marks=claims("GemmPlanarComplexBatchedConfiguration", LEADING, "imag_stride batched_stride")
        ),
    ],
)
@pytest.mark.parametrize(
    "pattern", ["cgemm_planar_complex{}_[0-9]*_nt_", "z884gemm_planar_complex{}_[0-9]*_tnt_"]
)
def test_planar_complex(library, pattern, count):
    operation, size = find(pattern.format("_batched" * (count > 1)), library), (67, 133, 41)
    x = operands_for(operation, library, size, count=2 * count)
    fields = [size, *(each.ld for each in x.stored), *(each.stride for each in x.stored)]
    if count == 1:
        configuration = cutlass_library.GemmPlanarComplexConfiguration(*fields)
    else:
        strides = [2 * each.stride for each in x.stored]
        configuration = cutlass_library.GemmPlanarComplexBatchedConfiguration(*fields, *strides, count)
    execute(
        operation, library, configuration, GemmArguments(*(each.pointer for each in x.stored), 2 - 1j, 3j)
    )
    a, b, c, d = (planes[::2] + 1j * planes[1::2] for planes in (x.a, x.b, x.c, x.d.read()))
    np.testing.assert_array_equal(d, (2 - 1j) * (a @ b) + 3j * c)


def test_planes_must_not_overlap():
    operation, (a, d) = find("cgemm_planar_complex_[0-9]*_nn_"), np.zeros((2, 8), "f4")
    configuration = cutlass_library.GemmPlanarComplexConfiguration((2, 2, 2), 2, 2, 2, 2, 4, 4, 4, 3)
    assert "D overlaps itself" in operation.explain(configuration, GemmArguments(a, a, None, d, 1, 0))
    configuration.imag_stride_D = 5
    assert "D needs elements 0 to 8" in operation.explain(configuration, GemmArguments(a, a, None, d, 1, 0))


@on(NUMPY, CUPY)
@claims("GemmArguments", "alpha beta pointer_mode")
@pytest.mark.parametrize("mode", [ScalarPointerMode.kHost, ScalarPointerMode.kDevice])
def test_scalars_behind_pointers_are_read_at_each_run(library, mode):
    operation, scalars = find(SGEMM), (library if mode.name == "kDevice" else NUMPY).array([2, -1], "f4")
    x = operands_for(operation, library, (5, 6, 7))
    arguments = GemmArguments(*(each.pointer for each in x.stored), scalars, Pointer(scalars, 1), mode)
    host = execute(
        operation, library, GemmConfiguration((5, 6, 7), *(each.ld for each in x.stored)), arguments
    )
    x.check()
    scalars[0] = 4
    assert operation.run(arguments, host) is Status.kSuccess
    x.check(4 * (x.a @ x.b) - x.c)


def test_one_operation_serves_two_workspaces():
    operation, (a, d) = find(SGEMM), np.ones((2, 16), "f4")
    arguments, hosts = GemmArguments(a, a, None, d, 1, 0), []
    for k in (2, 3):
        hosts.append(execute(operation, NUMPY, GemmConfiguration((4, 4, k), 4, 4, 4, 4), arguments))
    assert operation.run(arguments, np.frombuffer(hosts[0], np.uint8)) is Status.kSuccess
    assert (d == 2).all()


@pytest.mark.parametrize(
    ("step", "status", "words"),
    [
        (lambda op, c, x, h: op.initialize(c, None, None), "kErrorWorkspaceNull", "host_workspace is null"),
        (lambda op, c, x, h: op.initialize(c, h[1:], None), "kErrorInvalidProblem", r"needs \d+ bytes"),
        (lambda op, c, x, h: op.initialize(c, bytes(h), None), "kErrorInvalidProblem", "read-only"),
        (
            lambda op, c, x, h: op.initialize(dataclasses.replace(c, split_k_slices=2), h, None),
            "kErrorWorkspaceNull",
            "workspace of 128 bytes",
        ),
        (
            lambda op, c, x, h: op.initialize(dataclasses.replace(c, ldb=3), h, None),
            "kErrorInvalidLayout",
            "B has a leading dimension of 3",
        ),
        (
            lambda op, c, x, h: (
                op.initialize(dataclasses.replace(c, split_k_slices=0), h, None),
                op.run(x, h),
            )[1],
            "kErrorInternal",
            "a successful initialize",
        ),
        (lambda op, c, x, h: find("sgemm_*_tt_").run(x, h), "kErrorInternal", "of this operation"),
        (lambda op, c, x, h: op.run(dataclasses.replace(x, beta=1), h), "kErrorInvalidProblem", "C is null"),
        (
            lambda op, c, x, h: op.run(dataclasses.replace(x, alpha=None), h),
            "kErrorInvalidProblem",
            "alpha is null",
        ),
        (
            lambda op, c, x, h: op.run(dataclasses.replace(x, pointer_mode=ScalarPointerMode.kInvalid), h),
            "kErrorInvalidProblem",
            "pointer_mode",
        ),
    ],
)
def test_a_fault_is_named_before_anything_is_written(step, status, words, caplog):
    operation, (a, d) = find(SGEMM), np.ones((2, 16), "f4")
    configuration = GemmConfiguration((4, 4, 4), 4, 4, 4, 4)
    host = bytearray(operation.get_host_workspace_size(configuration))
    assert operation.initialize(configuration, host, None) is Status.kSuccess
    with caplog.at_level(logging.WARNING, "cutlass_py"):
        assert step(operation, configuration, GemmArguments(a, a, None, d, 1, 0), host) is Status[status]
    assert re.search(words, caplog.messages[-1])
    assert (d == 1).all()


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (
            lambda: find(SGEMM).get_host_workspace_size(GemmBatchedConfiguration()),
            TypeError,
            "a GemmConfiguration",
        ),
        (lambda: find(SGEMM).run(GemmArrayArguments(), bytearray(1)), TypeError, "must be GemmArguments"),
        (lambda: find(SGEMM).initialize(GemmConfiguration(), [], None), TypeError, "must be a bytearray"),
        (
            lambda: find(SGEMM).can_implement(
                GemmConfiguration(), GemmArguments(np.ones(1), alpha=1, beta=0)
            ),
            TypeError,
            "A must hold float32",
        ),
        (lambda: GemmConfiguration(lda=1.5), TypeError, "lda must be an integer"),
        (lambda: GemmBatchedConfiguration(batch_count=2**31), OverflowError, "batch_count"),
        (lambda: setattr(GemmConfiguration(), "batch_count", 2), AttributeError, "not among the fields"),
        (lambda: setattr(GemmArguments(), "a", None), AttributeError, "not among the fields"),
        (lambda: Manifest().append(SGEMM), TypeError, "must be an Operation"),
        (lambda: Operation().description(), NotImplementedError, "must override"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


@each_member(
    [
        f"library::Gemm{kind}Configuration"
        for kind in ("", "Batched", "PlanarComplex", "PlanarComplexBatched")
    ],
    kinds="attribute",
    oracle="spec",
)
def test_fields_come_in_the_order_of_the_header(entity, member):
    names = [each.name for each in entity.members]
    struct = entity.resolve()((1, 2, 3), *range(11, 10 + len(names)))
    assert getattr(struct, member) == (
        GemmCoord(1, 2, 3) if member == "problem_size" else 10 + names.index(member)
    )
    assert getattr(struct, "batch_count", 1) == (19 if "batch_count" in names else 1)


@pytest.mark.spec(
    "library::Manifest", members="initialize release append operations begin end", oracle="property"
)
@pytest.mark.spec("library::Operation::~Operation", oracle="property")
def test_a_manifest_owns_its_operations_in_order():
    freed = []

    class Mine(Operation):
        def __del__(self):
            freed.append(super().__del__())

    manifest = Manifest()
    assert manifest.operations() == cutlass_library.OperationVector() == []
    manifest.append(Mine())
    assert manifest.initialize() is Status.kSuccess
    assert freed == [None]
    manifest.append(Mine())
    assert len(manifest) == len(listed()) + 1
    assert isinstance(manifest.operations()[-1], Mine)
    assert list(manifest.begin()) == list(manifest) == manifest.operations()
    assert list(manifest.end()) == []
    assert manifest.release() is Status.kSuccess
    assert (manifest.operations(), freed) == ([], [None, None])


@pytest.mark.spec("library::Manifest::reserve", oracle="property")
def test_reserving_adds_nothing():
    manifest = Manifest()
    manifest.reserve(operation_count=10)
    assert len(manifest) == 0
    with pytest.raises(ValueError, match="operation_count"):
        manifest.reserve(-1)


def test_listing_touches_no_part_of_cuda():
    code = (
        "import sys; from cutlass_py.library import Manifest; manifest = Manifest(); manifest.initialize();"
        "[each.description() for each in manifest]; assert not {'cuda', 'cupy', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_description_is_of_a_kernel_that_fits_its_oldest_gpu():
    assert {each.description().gemm_kind for each in listed().values()} == {*GemmKind} - {GemmKind.kInvalid}
    for name, operation in listed().items():
        stated = operation.description()
        if stated.gemm_kind is not GemmKind.kGemm:
            continue
        signature = operation._listing.signature()
        problem = typical_problem(signature)
        oldest = stated.tile_description.minimum_compute_capability
        gpu = TYPICAL_GPUS[86 if oldest == 80 and "884" not in name else oldest]
        actual = describe(problem, as_run(problem, signature.config, gpu, may_pair=False))
        actual.tile_description.minimum_compute_capability = oldest
        assert actual.tile_description == stated.tile_description, name
        m, n, k = stated.tile_description.threadblock_shape
        assert (
            f"_{m}x{n}x{k}_" in name or f"_{m}x{n}_{k}x{stated.tile_description.threadblock_stages}_" in name
        )

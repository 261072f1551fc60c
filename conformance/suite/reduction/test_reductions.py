"""A thread's sums, and the kernel that adds the slices of a split K."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.printed_types import from_printed
from cutlass_py import (
    AlignedArray,
    Array,
    Kernel,
    MatrixCoord,
    MatrixShape,
    float32,
    float64,
    gemm,
    half_t,
    int8_t,
    int32_t,
    minus,
    plus,
)
from cutlass_py.epilogue.thread import LinearCombination
from cutlass_py.layout import RowMajor
from cutlass_py.reduction.kernel import ReduceSplitK
from cutlass_py.reduction.thread import Reduce, ReduceAdd

ELEMENTS = {"float": float32, "double": float64, "int": int32_t, "int8_t": int8_t}
FRAGMENTS = {
    "Array": ["Array<float, 19>", "Array<double, 3>", "Array<int8_t, 12>", "Array<float, 1>"],
    "Array_f16": ["Array<half_t, 16>", "Array<half_t, 7>", "Array<half_t, 1>"],
    "AlignedArray_f16": ["AlignedArray<half_t, 8>"],
}
SCALARS = ["float", "half_t", "int"]
ADDS = [
    "ReduceAdd<float, float, 4>",
    "ReduceAdd<int, int>",
    "ReduceAdd<float, half_t, 8>",
    "ReduceAdd<half_t, float, 3>",
]
# Each kernel's problem: rows, columns, partitions, alpha and beta.
KERNELS = {
    f"ReduceSplitK<MatrixShape<{tile}>, LinearCombination<{finish}>, ReduceAdd<{add}>, {stage}>": problem
    for tile, finish, add, stage, problem in [
        ("4, 16", "half_t, 4, float, float", "float, float, 4", 4, (7, 40, 5, 0.5, -2)),
        ("3, 10", "half_t, 2", "half_t, half_t, 2", 2, (5, 14, 7, 2, 0)),
        ("2, 8", "double, 1", "double, float, 1", 3, (5, 9, 1, 1, 1)),
    ]
}


def split_k_call(spelling):
    return f"split_k<{spelling}>{KERNELS[spelling]}"


PROBE = Probe(
    "reduction",
    [
        *(f"add_two<{each}>()" for each in SCALARS),
        *(f"add_all<{each}>()" for spellings in FRAGMENTS.values() for each in spellings),
        *(f"add_fragments<{each}>()" for each in ADDS),
        *map(split_k_call, KERNELS),
    ],
)

test_members = members_test(
    "reduction_members",
    {"reduction::thread::ReduceAdd": ADDS, "reduction::kernel::ReduceSplitK": [*KERNELS]},
    header="reduction",
)


def build(spelling):
    return eval(
        spelling.replace("<", "(").replace(">", ")"), globals() | ELEMENTS | {"AlignedArray": AlignedArray}
    )


@pytest.mark.spec("reduction::thread::Reduce<T>::operator()", oracle="headers")
def test_two_numbers():
    for spelling in SCALARS:
        element, theirs = build(spelling), PROBE[f"add_two<{spelling}>()"]
        total = Reduce(plus(element), element)()(*theirs["terms"].astype(element.dtype))
        assert total.dtype == element.dtype and total == theirs["sum"]


@each_name(FRAGMENTS, spelt="reduction::thread::Reduce<{}>::operator()", oracle="headers")
def test_a_fragment_is_added_in_order(name):
    for spelling in FRAGMENTS[name]:
        kind, theirs = build(spelling), PROBE[f"add_all<{spelling}>()"]
        add, terms = (
            Reduce(plus(kind.Element), kind)(),
            theirs["terms"].astype(kind.Element.dtype).reshape(8, -1),
        )
        assert add(terms).dtype == terms.dtype and add(terms).tolist() == theirs["sum"][:, None].tolist()
        assert add(terms[3]).tolist() == [theirs["sum"][3]]


def test_a_sum_starts_from_positive_zero():
    assert not np.signbit(Reduce(plus(float32), Array(float32, 2))()([-0.0, -0.0]))
    assert np.signbit(Reduce(plus(half_t), Array(half_t, 1))()([-0.0]))


@pytest.mark.spec("reduction::thread::ReduceAdd", members="__init__ operator()", oracle="headers")
@pytest.mark.spec(
    "reduction::thread::ReduceAdd::operator()", oracle="headers", deviation="reduce-add-converts"
)
def test_reduce_add():
    for spelling in ADDS:
        kind, theirs = build(spelling), PROBE[f"add_fragments<{spelling}>()"]
        total, terms = (
            theirs["total"].astype(kind.ElementAccumulator.dtype),
            theirs["terms"].astype(kind.Element.dtype),
        )
        add = kind(kind.Params())
        assert add(total, terms).dtype == total.dtype and add(total, terms).tolist() == theirs["sum"].tolist()
        assert (add(np.stack([total] * 3), np.stack([terms] * 3)) == theirs["sum"]).all()
        assert add.params == kind.Params()


@pytest.mark.spec("reduction::thread::ReduceAdd", members="Params params", oracle="spec")
@pytest.mark.spec(
    "reduction::thread::ReduceAdd::Params", "reduction::kernel::ReduceSplitK::SharedStorage", oracle="spec"
)
def test_the_empty_structs():
    Add, Kernel = ReduceAdd(float32, float32, 4), build(next(iter(KERNELS)))
    for kind, name in (Add.Params, f"{Add}.Params"), (Kernel.SharedStorage, f"{Kernel}.SharedStorage"):
        assert repr(kind) == name and vars(kind()) == {} and kind() == kind()
    assert Add().params == Add.Params()


def prepared(spelling):
    """A kernel, its parameters for the probe's problem, the destination, and what NVIDIA's kernel gave."""
    Kernel, theirs, (rows, columns, partitions, *scalars) = (
        build(spelling),
        PROBE[split_k_call(spelling)],
        KERNELS[spelling],
    )
    workspace, source = (
        theirs["workspace"].astype(Kernel.ElementWorkspace.dtype),
        theirs["source"].astype(Kernel.ElementOutput.dtype),
    )
    destination = np.full(theirs["destination"].size, -1, source.dtype)
    refs = (workspace, columns + 8), (destination, columns + 24), (source, columns + 16)
    params = Kernel.Params((rows, columns), partitions, rows * (columns + 8) + 8, *refs, tuple(scalars))
    return Kernel, params, destination, theirs


def launch(Kernel, params):
    for block in np.ndindex(Kernel.grid_shape(params.problem_size)):
        Kernel()(params, Kernel.SharedStorage(), block)


@pytest.mark.spec(
    "reduction::kernel::ReduceSplitK",
    members="Params grid_shape block_shape operator()",
    oracle="headers",
)
@pytest.mark.spec(
    "reduction::kernel::ReduceSplitK::Params",
    members="__init__ problem_size partitions partition_stride workspace destination source output",
    oracle="headers",
)
def test_split_k():
    for spelling in KERNELS:
        Kernel, params, destination, theirs = prepared(spelling)
        assert params.problem_size == tuple(theirs["size"]) and params.partitions == theirs["partitions"]
        assert params.partition_stride == theirs["partition_stride"]
        assert [ref.stride(0) for ref in (params.workspace, params.source, params.destination)] == [
            *theirs["strides"]
        ]
        assert Kernel.block_shape() == tuple(theirs["threads"])
        # The headers' grid has x and y exchanged: see the spec's change.
        down, across, depth = theirs["grid"]
        assert Kernel.grid_shape(params.problem_size) == (across, down, depth)
        Kernel()(params, (), (across - 1, 0, 0))
        assert np.array_equal(destination, theirs["one block"])
        launch(Kernel, params)
        assert np.array_equal(destination, theirs["destination"])


@pytest.mark.spec("reduction::kernel::ReduceSplitK", members="SharedStorage", oracle="headers")
@pytest.mark.spec("reduction::kernel::ReduceSplitK::Params::Params()", oracle="headers")
def test_default_params_and_storage():
    spelling = next(iter(KERNELS))
    call = (
        f'using K = {spelling}; K::Params p; emit("size", p.problem_size); emit("good", p.workspace.good()); '
        'emit("storage", host::type_name<K::SharedStorage>())'
    )
    Kernel, theirs = build(spelling), Probe("reduction_defaults", [call], header="reduction")[call]
    params = Kernel.Params()
    assert (params.problem_size, params.workspace.good()) == (tuple(theirs["size"]), *theirs["good"])
    owner, _, name = theirs["storage"][0].rpartition("::")
    assert repr(Kernel.SharedStorage) == f"{from_printed(owner)}.{name}"


@pytest.mark.spec("reduction::kernel::ReduceSplitK::Params", members="__init__ reduction", oracle="spec")
def test_params_are_filled_by_assignment():
    Kernel, params, destination, theirs = prepared(next(iter(KERNELS)))
    filled = Kernel.Params()
    assert (filled.problem_size, filled.partitions, filled.partition_stride) == ((0, 0), 0, 0)
    assert not filled.workspace.good() and filled.reduction == params.reduction == Kernel.ReductionOp.Params()
    for field in vars(params):
        setattr(filled, field, getattr(params, field))
    assert filled == params == copy.copy(params)
    launch(pickle.loads(pickle.dumps(Kernel)), filled)
    assert np.array_equal(destination, theirs["destination"])


counts = st.integers(1, 5)


@pytest.mark.spec("reduction::kernel::ReduceSplitK::operator()", oracle="numpy")
@settings(max_examples=25)
@given(
    rows=st.integers(0, 7),
    accesses=counts,
    partitions=st.integers(0, 6),
    vector=st.sampled_from([1, 2, 8]),
    tile=st.tuples(counts, counts),
)
def test_any_problem_in_place(rows, accesses, partitions, vector, tile):
    Kernel = ReduceSplitK(
        MatrixShape(tile[0], tile[1] * vector),
        LinearCombination(int32_t, vector),
        ReduceAdd(int32_t, int32_t, vector),
    )
    columns = accesses * vector
    *slices, D = buffer = np.random.default_rng(rows).integers(
        -99, 99, (partitions + 1, rows, columns), np.int32
    )
    expected = 3 * sum(slices) - 2 * D
    launch(
        Kernel,
        Kernel.Params(
            (rows, columns), partitions, D.size, (buffer, columns), (D, columns), (D, columns), (3, -2)
        ),
    )
    assert np.array_equal(D, expected)


def test_a_users_operation_and_a_null_source():
    class Largest(ReduceAdd(float32, float32, 2)):
        def __call__(self, accumulator, element):
            return np.maximum(accumulator, element)

    Kernel = ReduceSplitK(MatrixShape(2, 4), LinearCombination(float32, 2), Largest)
    slices, D = np.random.default_rng(0).random((5, 3, 6), np.float32), np.zeros((3, 6), np.float32)
    launch(Kernel, Kernel.Params((3, 6), 5, 18, (slices, 6), (D, 6), (None, 0)))
    assert np.array_equal(D, slices.max(axis=0))


def test_the_device_operator_names_these_types():
    Gemm = gemm.device.GemmSplitKParallel(float32, RowMajor, float32, RowMajor, float32, RowMajor)
    assert Gemm.ReductionKernel == ReduceSplitK(
        MatrixShape(4, 32), Gemm.EpilogueOutputOp, ReduceAdd(float32, float32, 1)
    )
    Named = gemm.device.GemmSplitKParallel(*[float32, RowMajor] * 3, ReductionOp=ReduceAdd(float32, float32))
    assert Named == Gemm


@pytest.mark.spec(
    "reduction::kernel::ReduceSplitK::operator()",
    oracle="property",
    deviation="reduction-stores-whole-vectors",
)
@pytest.mark.parametrize(
    ("change", "block", "error", "message"),
    [
        (
            lambda p: setattr(p, "problem_size", MatrixCoord(7, 38)),
            (2, 0, 0),
            ValueError,
            "whole number of accesses",
        ),
        (lambda p: None, (3, 0, 0), ValueError, "outside the grid"),
        (lambda p: setattr(p, "partitions", 6), (0, 0, 0), IndexError, "would reach element"),
        (lambda p: setattr(p, "partitions", -1), (0, 0, 0), ValueError, "must not be negative"),
        (lambda p: setattr(p, "partition_stride", 6), (0, 0, 0), ValueError, "6 bytes"),
        (lambda p: p.source.reset(), (0, 0, 0), ValueError, "null"),
        (lambda p: p.destination.reset(p.destination.data(), 8), (0, 0, 0), ValueError, "shorter than a row"),
        (lambda p: p.destination.add_pointer_offset(1), (0, 0, 0), ValueError, "misaligned"),
    ],
)
def test_bad_input_writes_nothing(change, block, error, message):
    Kernel, params, destination, _ = prepared(next(iter(KERNELS)))
    with pytest.raises(error, match=message):
        change(params), Kernel()(params, (), block)
    assert (destination == -1).all()


@pytest.mark.parametrize(
    ("first", "error", "message"), [(16, ValueError, "overlaps the destination"), (264, IndexError, "reach")]
)
def test_a_launch_is_refused_before_any_block_writes(first, error, message):
    kind = ReduceSplitK(MatrixShape(1, 8), LinearCombination(float32, 1), ReduceAdd(float32, float32))
    sums, memory = np.ones(64, np.float32), np.arange(288, dtype=np.float32)

    def launch(first):
        refs = (sums, 8), (memory[first:], 8), (memory, 8)
        Kernel(kind, kind.Params((4, 8), 2, 32, *refs, (1, 1)), kind.grid_shape((4, 8)))

    with pytest.raises(error, match=message):
        launch(first)
    assert np.array_equal(memory, np.arange(288))
    launch(0)
    assert np.array_equal(memory[:32], np.arange(32) + 2)


def test_a_source_is_refused_exactly_when_it_shares_an_element_with_the_destination():
    kind = ReduceSplitK(MatrixShape(1, 8), LinearCombination(float32, 4), ReduceAdd(float32, float32, 4))
    sums, elements = np.zeros(32, np.float32), np.add.outer(20 * np.arange(4), np.arange(8))
    for first in range(81):
        memory = np.arange(160, dtype=np.float32)
        params = kind.Params((4, 8), 1, 32, (sums, 8), (memory[40:], 20), (memory[first:], 20), (1, 1))
        if first != 40 and np.isin(first + elements, 40 + elements).any():
            with pytest.raises(ValueError, match="overlaps the destination"):
                Kernel(kind, params, kind.grid_shape((4, 8)))
        else:
            Kernel(kind, params, kind.grid_shape((4, 8)))
            assert np.array_equal(memory[40 + elements], first + elements)


def test_refusals():
    finish, add = LinearCombination(float32, 4), ReduceAdd(float32, float32, 4)
    for make, rule in [
        (lambda: Reduce(minus(float32), float32), "Op must be plus"),
        (lambda: Reduce(plus(half_t), Array(float32, 4)), "Op must be plus"),
        (lambda: ReduceAdd(float32, np.complex64), "imaginary"),
        (lambda: ReduceSplitK(MatrixShape(4, 30), finish, add), "whole number of accesses"),
        (lambda: ReduceSplitK(MatrixShape(64, 128), finish, add), "1024 threads"),
        (
            lambda: ReduceSplitK(MatrixShape(4, 32), finish, ReduceAdd(float32, float32)),
            "must take the fragment",
        ),
        (lambda: ReduceSplitK(MatrixShape(4, 32), finish, add, 0), "PartitionsPerStage"),
    ]:
        with pytest.raises(ValueError, match=rule):
            make()

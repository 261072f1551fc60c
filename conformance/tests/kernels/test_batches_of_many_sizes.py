"""`GemmGrouped`'s products, which one launch finds through tables."""

import dataclasses

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, GUARD_BYTES, Layout, Placed, poisoned
from conformance.support.problems import compile_route, packed_problem
from conformance.support.products import random_values
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.problem import Encoding, KernelConfig, Mnk, UnsupportedError
from cutlass_py.core.elements import element_type

SHAPES = {
    "mma": ((64, 32, 32), (32, 16, 32), (16, 8, 8)),
    "simt": ((64, 32, 8), (32, 32, 8), (1, 1, 1)),
}
LAYOUTS = {"N": cutlass.layout.RowMajor, "T": cutlass.layout.ColumnMajor}


def listed(family, type, **fields):
    """Three sizes, with a conjugated A if it is complex."""
    problem = packed_problem(3, 200, 100, 50, type, epilogue="beta")
    tables = {x: getattr(problem, x)._replace(encoding=Encoding(listing="strides")) for x in "abd"}
    tables["a"] = tables["a"]._replace(encoding=Encoding(conjugate=type == "c128", listing="strides"))
    sizes = Mnk(200, 1, 50), Mnk(1, 100, 0), Mnk(65, 33, 7)
    problem = dataclasses.replace(problem, **tables, sources=(tables["d"],), sizes=sizes)
    return problem, KernelConfig(family, *(Mnk(*shape) for shape in SHAPES[family]), 2, **fields)


@pytest.mark.parametrize(("family", "type"), [("mma", "c128"), ("simt", "f32")])
def test_one_kernel_has_a_block_for_each_tile_of_each_size(family, type):
    problem, config = listed(family, type)
    ((_, kernel),) = Route(problem, config).kernels(H100)
    assert kernel.blocks == 4 * 1 + 1 * 4 + 2 * 2 and not kernel.persistent
    assert compile_route(problem, config)[kernel.entry].cubin


def test_what_needs_a_pass_is_refused():
    with pytest.raises(UnsupportedError, match="not split"):
        Route(*listed("simt", "f32", split_k=2)).kernels(H100)
    with pytest.raises(UnsupportedError, match="no pointer arrays"):
        Route(*listed("mma", "e4m3")).kernels(H100)


def first_element(placed):
    start = GUARD_BYTES // placed.dtype.itemsize + placed.layout.offset
    return cutlass.Pointer(placed.buffer.view(placed.dtype)) + start


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("family", "dtype", "orders", "conjugates", "multiple"),
    [
        ("mma", "float16", "NTN", "", 8),
        ("mma", "float16", "TNT", "", 1),
        ("mma", "complex64", "TTN", "a", 1),
        ("mma", "complex128", "NNT", "ab", 1),
        ("simt", "float32", "NNT", "", 1),
        ("simt", "complex64", "TNN", "b", 1),
    ],
)
def test_seventy_sizes_in_one_launch(family, dtype, orders, conjugates, multiple):
    rng, element = np.random.default_rng(0), element_type(np.dtype(dtype))
    total = cutlass.float32 if dtype == "float16" else element
    factors = [
        (element, LAYOUTS[order], cutlass.ComplexTransform(int(name in conjugates)), multiple)
        for name, order in zip("ab", orders, strict=False)
    ]
    kernel = cutlass.gemm.kernel.DefaultGemmGrouped(
        *(*factors[0], *factors[1], element, LAYOUTS[orders[2]], total),
        cutlass.arch.OpClassSimt if family == "simt" else cutlass.arch.OpClassTensorOp,
        cutlass.arch.Sm80,
        *(cutlass.gemm.GemmShape(*shape) for shape in SHAPES[family]),
        cutlass.epilogue.thread.LinearCombination(element, multiple, total, total),
        cutlass.gemm.threadblock.GemmBatchedIdentityThreadblockSwizzle,
        3,
    )
    sizes = [
        (1, 1, 1),
        (5, 7, 0),
        (0, 3, 3),
        (1, 130, 9),
        *rng.integers(1, 160 // multiple, (66, 3)).tolist(),
    ]
    sizes = [[multiple * x for x in size] for size in sizes]

    columns, wanted = [], []
    for index, (m, n, k) in enumerate(sizes):
        a, b, c = (random_values(shape, dtype, rng, whole=True) for shape in ((m, k), (k, n), (m, n)))
        layouts = [Layout(x, multiple * (1 + index % 3), multiple, offset=multiple * index) for x in orders]
        inputs = [Placed(CUPY, *each) for each in zip((a, b, c), layouts, strict=True)]
        columns.append([*inputs, poisoned(CUPY, (m, n), dtype, layouts[2])])
        a, b = (x.conj() if name in conjugates else x for name, x in zip("ab", (a, b), strict=True))
        wanted.append((2 * (a.astype(complex) @ b) - c).astype(complex))

    by_operand = list(zip(*columns, strict=True))
    pointers = [[first_element(x) for x in each] for each in by_operand]
    distances = [[max(x.strides) for x in each] for each in by_operand]
    Grouped = cutlass.gemm.device.GemmGrouped(kernel.GemmKernel)
    args = Grouped.Arguments(sizes, len(sizes), 1, (2, -1), *pointers, *distances)
    assert len(Grouped._jobs(args)) == 1
    assert Grouped()(args) == cutlass.Status.kSuccess
    for size, d, each in zip(sizes, by_operand[3], wanted, strict=True):
        np.testing.assert_array_equal(d.read(), each, str(size))

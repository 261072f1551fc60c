"""A warp's products: which fragments meet in which instruction, and whole tiles from memory to memory."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness.host import Probe
from cutlass_py import (
    ComplexTransform,
    MatrixShape,
    Pointer,
    arch,
    complex128,
    float32,
    float64,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    layout,
    uint1b_t,
    uint4b_t,
    uint8_t,
)
from cutlass_py.core.shared_memory import shared_array
from cutlass_py.gemm import GemmShape, warp
from cutlass_py.layout import ColumnMajor, RowMajor

from .cases import COMPLEX, FLOAT64_MMA, PRODUCTS, ours, scrambled

TRACED = {
    name: [re.sub(r"arch::Mma<.*?arch::Op\w+>", r"Traced<\g<0>>", each) for each in spellings]
    for name, spellings in PRODUCTS.items()
}
PROBE = Probe(
    "warp_products", (f"multiply<{each}>()" for some in TRACED.values() for each in some), header="warp"
)
INSTRUCTIONS = {"MmaTensorOp": "mma", "MmaVoltaTensorOp": "mma", "MmaTensorOpWmma": "wmma"}
PLAIN = st.sampled_from([RowMajor, ColumnMajor])
ONE = MatrixShape(1, 1)


def registers(kind, warps):
    """Fragments of zeros for a block. A WMMA fragment belongs to a warp, and any other to a thread."""
    one = kind()
    return np.stack([one] * 32 * warps) if one.ndim == 1 else one if warps == 1 else np.stack([one] * warps)


def small(kind, seed):
    frag = registers(kind, 1)
    numbers = frag.view(frag.real.dtype).reshape(32 if frag.ndim == 2 else 1, -1)
    numbers[...] = scrambled(seed * (2 if frag.dtype.kind == "c" else 1), numbers.shape[1]) % 15 - 7
    return frag


def claim(name):
    members = [name.partition("<")[0], "operator()", *INSTRUCTIONS.get(name, "").split()]
    members += ["FragmentA", "FragmentB", "FragmentC"] * (name == "MmaTensorOpWmma")
    return pytest.mark.spec(f"warp::{name}", members=members, oracle="headers")


@pytest.mark.parametrize(
    "spelling",
    [
        pytest.param(each, marks=claim(name), id=name)
        for name, spellings in TRACED.items()
        for each in spellings
    ],
)
def test_one_call_pairs_the_fragments_as_nvidia_does(spelling):
    kind = ours(spelling)
    a, b, c, d = (
        small(kind.FragmentA, 0),
        small(kind.FragmentB, 10000),
        small(kind.FragmentC, 20000),
        small(kind.FragmentC, 1),
    )
    before = c.copy()
    kind()(d, a, b, c)
    expected = PROBE[f"multiply<{spelling}>()"]["d"]
    assert (d.reshape(-1, expected.size) == expected).all()
    assert np.array_equal(c, before)


def in_shared_memory(element, kind, values):
    packed = kind.packed(values.shape)
    pointer = Pointer(shared_array(element, packed.capacity(values.shape)), element=element)
    pointer[packed(tuple(np.indices(values.shape)))] = values.astype(element.dtype)
    return pointer, packed


def drawn(rng, element, shape):
    if element.kind == "complex":
        return rng.integers(-3, 4, shape) + 1j * rng.integers(-3, 4, shape)
    return rng.integers(0 if element.kind == "uint" else -3, 2 if element.bits == 1 else 4, shape)


def check_block(kind, down, across, partitions=1, product=np.matmul, calls=((),)):
    """A block of warps multiplies two stages of K from shared memory, and adds the result to C."""
    (m, n, k), warps, rng = kind.Shape.toCoord(), down * across * partitions, np.random.default_rng(0)
    rows, columns, depth, groups = m * down, n * across, 2 * k * partitions, k // kind.Policy.MmaShape.kK
    # The swizzles need whole periods of their pattern.
    a = drawn(rng, kind.ElementA, (-(-rows // 64) * 64, depth))
    b = drawn(rng, kind.ElementB, (depth, -(-columns // 64) * 64))
    c = drawn(rng, kind.ElementC, (partitions * rows, columns))
    index, lane = np.divmod(np.arange(32 * warps), 32)
    part, column, row = np.unravel_index(index, (partitions, across, down))

    from_a = kind.IteratorA(in_shared_memory(kind.ElementA, kind.LayoutA, a), lane).add_tile_offset(
        (row, part * groups)
    )
    from_b = kind.IteratorB(in_shared_memory(kind.ElementB, kind.LayoutB, b), lane).add_tile_offset(
        (part * groups, column)
    )
    pointer, packed = in_shared_memory(kind.ElementC, kind.LayoutC, c)
    at_c = kind.IteratorC((pointer, packed), lane).add_tile_offset((part * down + row, column))
    x, y, sums = (registers(each, warps) for each in (kind.FragmentA, kind.FragmentB, kind.FragmentC))
    at_c.load(sums)
    for _ in range(2 * groups):
        from_a.load(x), from_b.load(y), from_a.increment(), from_b.increment()
        for arguments in calls:
            kind()(sums, x, y, sums, *arguments)
    at_c.store(sums)

    d = (pointer[packed(tuple(np.indices(c.shape)))] - c).reshape(partitions, rows, columns).sum(0)
    assert np.array_equal(d, product(a[:rows], b[:, :columns]))


def upto(count):
    return st.integers(1, count)


@pytest.mark.spec("MmaSimt::operator()", oracle="numpy")
@settings(max_examples=25)
@given(st.data())
def test_simt_multiplies(data):
    down, interleaved = data.draw(st.sampled_from([1, 2, 4, 8, 16, 32])), data.draw(st.booleans())
    block = GemmShape(data.draw(upto(4)), data.draw(upto(4)), 4 if interleaved else data.draw(upto(3)))
    policy = warp.MmaSimtPolicy(MatrixShape(down, 32 // down), data.draw(PLAIN), block)
    repeats = [data.draw(upto(2)) for _ in range(3)]
    shape = GemmShape(down * block.kM * repeats[0], 32 // down * block.kN * repeats[1], block.kK * repeats[2])
    if interleaved:
        operands = int8_t, layout.ColumnMajorInterleaved(4), int8_t, layout.RowMajorInterleaved(4), int32_t
    else:
        element = data.draw(st.sampled_from([half_t, float32, float64, int32_t, complex128]))
        operands = element, ColumnMajor, element, RowMajor, element
    partitions = data.draw(upto(3))
    check_block(
        warp.MmaSimt(shape, *operands, data.draw(PLAIN), policy, partitions),
        data.draw(upto(2)),
        data.draw(upto(2)),
        partitions,
    )


@pytest.mark.spec(
    "MmaSimtTileIterator<kA,ColumnMajor>",
    "MmaSimtTileIterator<kB,RowMajor>",
    members="operator++",
    oracle="numpy",
    deviation="simt-sliced-k",
)
def test_plain_simt_warps_share_out_k():
    policy = warp.MmaSimtPolicy(MatrixShape(4, 8), RowMajor, GemmShape(2, 2, 1))
    check_block(
        warp.MmaSimt(
            GemmShape(8, 16, 3), float32, ColumnMajor, float32, RowMajor, float32, RowMajor, policy, 2
        ),
        1,
        2,
        2,
    )


@pytest.mark.spec(
    "MmaSimtTileIterator<kA,ColumnMajorInterleaved>",
    "MmaSimtTileIterator<kB,RowMajorInterleaved>",
    members="load",
    oracle="numpy",
    deviation="simt-interleaved-lanes",
)
@pytest.mark.parametrize("down", [2, 16])
def test_interleaved_simt_takes_a_narrow_grid_of_lanes(down):
    policy = warp.MmaSimtPolicy(MatrixShape(down, 32 // down), RowMajor, GemmShape(4, 4, 4))
    operands = (
        int8_t,
        layout.ColumnMajorInterleaved(4),
        int8_t,
        layout.RowMajorInterleaved(4),
        int32_t,
        RowMajor,
    )
    check_block(warp.MmaSimt(GemmShape(8 * down, 256 // down, 4), *operands, policy), 1, 1)


def differences(a, b):
    return (a[:, :, None] != b).sum(1)


@pytest.mark.spec("warp::MmaTensorOp::operator()", oracle="numpy")
@settings(max_examples=25)
@given(st.data())
def test_turing_multiplies(data):
    element = data.draw(
        st.sampled_from([half_t, half_t, half_t, int8_t, uint8_t, int4b_t, uint4b_t, uint1b_t])
    )
    bits, step = element.bits, GemmShape(16 if element is half_t else 8, 8, 128 // element.bits)
    groups, partitions = data.draw(st.sampled_from([(1, 1), (2, 1), (4, 1), (8, 1), (1, 2), (2, 2), (2, 4)]))
    crosswise = bits, groups * partitions * step.kK
    a, b = (
        layout.RowMajorTensorOpMultiplicandCrosswise(*crosswise),
        layout.ColumnMajorTensorOpMultiplicandCrosswise(*crosswise),
    )
    m, n = (data.draw(st.sampled_from([least, 16, 32, 96])) for least in (step.kM, 8))
    if element is half_t and data.draw(st.booleans()):
        a, m = layout.ColumnMajorTensorOpMultiplicandCongruous(16, 64), max(m, 32)
    if element is half_t and data.draw(st.booleans()):
        b, n = layout.RowMajorTensorOpMultiplicandCongruous(16, 64), max(n, 32)
    sums = data.draw(st.sampled_from([half_t, float32])) if element is half_t else int32_t
    operator, product = (arch.OpXorPopc, differences) if bits == 1 else (arch.OpMultiplyAdd, np.matmul)
    kind = warp.DefaultMmaTensorOp(
        GemmShape(m, n, groups * step.kK),
        step,
        element,
        a,
        element,
        b,
        sums,
        data.draw(PLAIN),
        operator,
        partitions,
    )
    check_block(kind.Type, data.draw(upto(3 if m < 96 else 2)), data.draw(upto(2)), partitions, product)


@pytest.mark.spec("MmaVoltaTensorOp::operator()", oracle="numpy")
@settings(max_examples=12)
@given(PLAIN, PLAIN, st.sampled_from([half_t, float32]), upto(4), upto(3), upto(3), upto(2))
def test_volta_multiplies(a, b, sums, m, n, down, across):
    layouts_a = {
        RowMajor: layout.RowMajorVoltaTensorOpMultiplicandCrosswise(16, 32),
        ColumnMajor: layout.ColumnMajorVoltaTensorOpMultiplicandCongruous(16),
    }
    layouts_b = {
        RowMajor: layout.RowMajorVoltaTensorOpMultiplicandBCongruous(16),
        ColumnMajor: layout.ColumnMajorVoltaTensorOpMultiplicandCrosswise(16, 32),
    }
    instruction = arch.Mma(GemmShape(16, 16, 4), 32, half_t, a, half_t, b, sums, RowMajor, arch.OpMultiplyAdd)
    operands = half_t, layouts_a[a], half_t, layouts_b[b], sums, b
    check_block(
        warp.MmaVoltaTensorOp(
            GemmShape(32 * m, 32 * n, 16), *operands, warp.MmaTensorOpPolicy(instruction, ONE)
        ),
        down,
        across,
    )


@pytest.mark.spec("MmaTensorOpWmma::operator()", oracle="numpy")
@settings(max_examples=15)
@given(st.data())
def test_wmma_multiplies(data):
    element = data.draw(st.sampled_from([half_t, half_t, int8_t, uint8_t, int4b_t, uint1b_t]))
    step, a, b = GemmShape(8, 8, 128 // element.bits), RowMajor, ColumnMajor
    if element.bits >= 8:
        step, a, b = (
            GemmShape(*data.draw(st.sampled_from([(16, 16), (32, 8), (8, 32)])), 16),
            data.draw(PLAIN),
            data.draw(PLAIN),
        )
    sums = data.draw(st.sampled_from([half_t, float32])) if element is half_t else int32_t
    operator, product = (
        (arch.OpXorPopc, differences) if element.bits == 1 else (arch.OpMultiplyAdd, np.matmul)
    )
    shape = GemmShape(max(step.kM, 16) * data.draw(upto(3)), max(step.kN, 16) * data.draw(upto(2)), step.kK)
    kind = warp.DefaultMmaTensorOpWmma(shape, step, element, a, element, b, sums, data.draw(PLAIN), operator)
    check_block(kind.Type, data.draw(upto(2)), data.draw(upto(2)), product=product)


@pytest.mark.spec(
    COMPLEX,
    members="IteratorA IteratorB FragmentC operator()",
    oracle="numpy",
    deviation="warp-complex-instantiation",
)
@settings(max_examples=10)
@given(st.tuples(PLAIN, PLAIN, PLAIN), st.tuples(*[st.sampled_from(ComplexTransform)] * 2), upto(3), upto(5))
def test_complex_multiplies(layouts, transforms, m, n):
    def product(*factors):
        return np.matmul(
            *(
                x.conj() if how is ComplexTransform.kConjugate else x
                for x, how in zip(factors, transforms, strict=True)
            )
        )

    operands = [each for kind in layouts for each in (complex128, kind)]
    kind = warp.MmaComplexTensorOp(
        GemmShape(8 * m, 8 * n, 8), *operands, warp.MmaTensorOpPolicy(ours(FLOAT64_MMA), ONE), *transforms
    )
    check_block(kind, 2, 1, product=product)


def partitioned(name, parts):
    if name == "wmma":
        operands = half_t, RowMajor, half_t, RowMajor, float32, RowMajor
        return warp.DefaultMmaTensorOpWmma(
            GemmShape(32, 64, 32), GemmShape(16, 16, 16), *operands, PartitionsN=parts
        ).Type
    a, b = (
        layout.RowMajorTensorOpMultiplicandCrosswise(16, 32),
        layout.ColumnMajorTensorOpMultiplicandCrosswise(16, 32),
    )
    return warp.DefaultMmaTensorOp(
        GemmShape(32, 64, 32), GemmShape(16, 8, 8), half_t, a, half_t, b, float32, RowMajor, PartitionsN=parts
    ).Type


@pytest.mark.spec(
    "warp::MmaTensorOp",
    "MmaTensorOpWmma",
    members="operator() kPartitionsN",
    oracle="numpy",
    deviation="warp-partitions-n",
)
@pytest.mark.parametrize("name", ["mma", "wmma"])
def test_a_call_computes_one_partition_of_n(name):
    kind = partitioned(name, 4)
    assert kind.kPartitionsN == 4
    check_block(kind, 1, 1, calls=[(1,), (3,)], product=lambda a, b: a @ b * (np.arange(64) // 16 % 2))
    with pytest.raises(ValueError, match="partitionN_idx must be from 0 to 3"):
        check_block(kind, 1, 1, calls=[(4,)])

"""The warp's instructions hold their operands where CuTe's traits say."""

import numpy as np
import pytest

from conformance.harness import each_name, load
from conformance.harness.host import Probe
from conformance.support.instructions import LOADS, TENSOR_CORES, near_overflow, whole_numbers
from conformance.support.printed_types import from_printed
from cutlass_py import Array, Pointer, arch, complex128, float32, gemm, half_t, int4b_t, int8_t, uint1b_t
from cutlass_py.core.shared_memory import shared_array, syncthreads
from cutlass_py.core.threads import scatter, watching
from cutlass_py.layout import ColumnMajor, PitchLinear, RowMajor

WRAPPING = [name for name in TENSOR_CORES if name.endswith(("8>", "4>")) and name.count(",") == 2]
WHOLE_WARP = [
    arch.Mma(gemm.GemmShape(16, 16, 4), 32, half_t, a, half_t, b, c, RowMajor, arch.OpMultiplyAdd)
    for a, b, c in [(ColumnMajor, RowMajor, half_t), (RowMajor, RowMajor, float32)]
]
LANES = np.arange(32)


def traits_of(name):
    """CuTe's name for an instruction, from the C++ in the spec."""
    _, m, n, k, _, a, in_a, b, in_b, c, *_ = (
        load().entity(name).arguments.replace("layout::", "").translate(str.maketrans("<>,", "   ")).split()
    )
    short = {"half_t": "F16", "float": "F32", "int": "S32", "int8_t": "S8", "uint8_t": "U8"}
    short |= {"int4b_t": "S4", "uint4b_t": "U4", "uint1b_t": "U1", "double": "F64"}
    types = "".join(short[each] for each in (c, a, b, c))
    order = "".join("T" if each == "RowMajor" else "N" for each in (in_a, in_b))
    generation = 70 if (k, a) == ("4", "half_t") else 75 if types in ("F32F16F16F32", "S32S8S8S32") else 80
    return f"lanes<cute::SM{generation}_{m}x{n}x{k}_{types}_{order}{'_XORPOPC' * (k == '128')}>()"


TRAITS = {name: traits_of(name) for name in TENSOR_CORES if name != "arch::Mma<16x16x4>"}
COPIES = {
    (
        layout,
        count,
    ): f"copied<cute::SM75_{f'U32x{count}_LDSM_N' if layout is RowMajor else f'U16x{2 * count}_LDSM_T'}>()"
    for layout, count in LOADS.values()
}
PROBE = Probe("instruction_lanes", [*TRAITS.values(), *COPIES.values()], header="instructions")


def assert_multiplies_in_the_lanes_of(kind, traits, operator):
    """For two warps, and for each of Volta's four products."""
    (m, n, k), random = traits["Shape"], np.random.default_rng(0)
    lanes = (
        traits["lane"] + np.add.outer([0, 32], np.arange(0, 16, 4)[: 32 // traits["lane"].size])[..., None]
    )

    def dealt(matrices, name):
        fragments = np.empty((64, traits[name].size // lanes.shape[-1]), matrices.dtype)
        fragments[lanes] = matrices.mT.reshape(*lanes.shape[:2], -1)[
            ..., traits[name].reshape(lanes.shape[-1], -1)
        ]
        return fragments

    a, b, c = (
        whole_numbers(from_printed(traits[f"Element{name}"][0]), (*lanes.shape[:2], *extent), random)
        for name, extent in zip("ABC", [(m, k), (n, k), (m, n)], strict=True)
    )
    c = near_overflow(c.shape, random) if c.dtype == np.int32 else c
    x, y = a.astype(np.int64)[..., None, :], b.astype(np.int64)[..., None, :, :]
    exact = (x ^ y if operator == "OpXorPopc" else x * y).sum(-1) + c.astype(np.int64)
    expected = exact.clip(-(2**31), 2**31 - 1) if operator == "OpMultiplyAddSaturate" else exact
    assert c.dtype != np.int32 or (exact != exact.astype(np.int32)).any()

    d = np.zeros_like(dealt(c, "C"))
    kind()(d, dealt(a, "A"), dealt(b, "B"), dealt(c, "C"))
    np.testing.assert_array_equal(d, dealt(expected.astype(c.dtype), "C"))


MISSPELT = dict.fromkeys(["arch::Mma<8x8x16,s8,u8>", "arch::Mma<8x8x32,s4,u4>"], "misspelt-mma")


@each_name(TRAITS, "operator()", oracle="headers", deviation=MISSPELT)
def test_a_tensor_core_multiplies_what_the_lanes_hold(name):
    operator = load().entity(name).arguments.split()[-1]
    assert_multiplies_in_the_lanes_of(TENSOR_CORES[name], PROBE[TRAITS[name]], operator)


@pytest.mark.parametrize(("kind", "part"), [*zip(WHOLE_WARP, ["Column,Row,f16", "Row,Row,f32"], strict=True)])
def test_voltas_whole_warp_is_the_same_instruction(kind, part):
    assert_multiplies_in_the_lanes_of(kind, PROBE[TRAITS[f"arch::Mma<8x8x4,{part}>"]], "OpMultiplyAdd")


@each_name(WRAPPING, "Shape ElementA ElementB ElementC FragmentA FragmentB FragmentC", oracle="headers")
def test_the_wrapping_instructions_have_cutes_types(name):
    kind, traits = TENSOR_CORES[name], PROBE[TRAITS[name]]
    assert kind.Shape == gemm.GemmShape(*traits["Shape"])
    for operand in "ABC":
        element = from_printed(traits[f"Element{operand}"][0])
        assert getattr(kind, f"Element{operand}") is element
        assert getattr(kind, f"Fragment{operand}") == Array(element, traits[operand].size // 32)


@each_name(WRAPPING, "LayoutA LayoutB LayoutC Operator", oracle="spec")
def test_the_wrapping_instructions_take_rows_by_columns(name):
    kind = TENSOR_CORES[name]
    assert (kind.LayoutA, kind.LayoutB, kind.LayoutC) == (RowMajor, ColumnMajor, RowMajor)
    assert kind.Operator is arch.OpMultiplyAdd


@pytest.mark.spec("arch::ldsm", oracle="headers")
@pytest.mark.parametrize("element", [half_t, int8_t, int4b_t, uint1b_t, float32, complex128], ids=str)
@pytest.mark.parametrize(("layout", "count"), COPIES)
def test_ldsm_deals_out_the_bits_of_its_rows(layout, count, element):
    traits, random = PROBE[COPIES[layout, count]], np.random.default_rng(count)
    memory, rows = random.integers(0, 256, (100, 16), np.uint8), random.integers(0, 100, (2, 32))
    bits = np.empty((2, 1024 * count), np.uint8)
    pointed_at = np.unpackbits(memory[rows], axis=-1, bitorder="little").reshape(2, -1)
    # CuTe repeats the first lanes' numbers for the lanes that are not followed.
    numbers, first = np.unique(traits["from"], return_index=True)
    bits[:, numbers] = pointed_at[:, first]
    expected = (
        np.packbits(bits.take(traits["to"], -1), axis=-1, bitorder="little")
        .view(np.uint32)
        .reshape(64, count)
    )

    array = memory if element.bits < 8 else memory.view(element.dtype)
    pointer = Pointer(array, element=element) + rows.reshape(-1) * 128 // element.bits
    for arguments in ((), (count,)):
        registers = np.zeros((64, count), np.uint32)
        arch.ldsm(layout, *arguments, registers, pointer)
        np.testing.assert_array_equal(registers, expected)


def test_ldsm_makes_one_access_of_16_bytes_for_each_row():
    tile, registers = np.arange(128, dtype=np.float16), np.zeros((32, 2), np.uint32)
    with watching() as accesses:
        arch.ldsm(RowMajor, D=registers, ptr=Pointer(tile) + np.where(LANES < 16, 8 * LANES, -1))
    ((_, _, starts, vector, mask),) = (each[:5] for each in accesses)
    assert vector == 8 and starts[mask].tolist() == list(range(0, 128, 8))


def test_ldsm_notices_a_missing_barrier():
    tile, registers = Pointer(shared_array(half_t, 256)), np.zeros((32, 4), np.uint32)
    scatter(tile, 8 * LANES[:, None], np.ones((32, 8), np.float16), vector=8)
    with pytest.raises(RuntimeError, match="hazard"):
        arch.ldsm(RowMajor, registers, tile + 8 * LANES[::-1])
    syncthreads()
    arch.ldsm(RowMajor, registers, tile + 8 * LANES[::-1])
    assert (registers.view(np.float16) == 1).all()


@pytest.mark.parametrize(
    ("layout", "shape", "dtype", "offsets", "error", "message"),
    [
        (PitchLinear, (32, 4), "u4", 8 * LANES, ValueError, "RowMajor or ColumnMajor"),
        (RowMajor, (32, 3), "u4", 8 * LANES, ValueError, "1, 2 or 4"),
        (RowMajor, (16, 4), "u4", 8 * LANES[:16], ValueError, "multiple of 32 lanes"),
        (RowMajor, (64, 4), "u4", 8 * LANES, ValueError, "each of 64 lanes"),
        (RowMajor, (32, 4), "f4", 8 * LANES, TypeError, "must hold uint32_t"),
        (RowMajor, (32, 4), "u4", 4 * LANES, ValueError, "misaligned"),
        (RowMajor, (32, 4), "u4", 8 * LANES + 8, IndexError, "thread 31 would reach"),
        (RowMajor, (32, 4), "u4", None, ValueError, "null"),
    ],
)
def test_a_bad_ldsm_writes_nothing(layout, shape, dtype, offsets, error, message):
    registers, tile = np.zeros(shape, dtype), Pointer(np.ones(256, np.float16))
    with pytest.raises(error, match=message):
        arch.ldsm(layout, registers, None if offsets is None else tile + offsets)
    assert not registers.any()

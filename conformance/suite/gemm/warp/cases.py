"""Instantiations of each warp-level class, spelt in C++, and the data that ``probes/warp.h`` makes."""

import functools
import itertools
import re

import numpy as np

import cutlass_py as cutlass
from conformance.support.warps import Traced

LANES = np.arange(32)

_NAMESPACES = cutlass, cutlass.layout, cutlass.gemm, cutlass.gemm.warp
_NAMES = {name: getattr(module, name) for module in _NAMESPACES for name in module.__all__}
_NAMES |= {
    "float": cutlass.float32,
    "true": True,
    "false": False,
    "Traced": Traced,
}


@functools.cache
def ours(spelling):
    """The package's type for a C++ one."""
    spelling = spelling.replace("complex<double>", "complex128")
    python = re.sub(r"\bdouble\b", "float64", spelling).translate(str.maketrans("<>", "()"))
    return eval(python.replace("::", "."), _NAMES)


def scrambled(seed, count):
    i = (np.arange(count) + seed).astype(np.uint32) * np.uint32(2654435761)
    return ((i ^ i >> 15) * np.uint32(2246822519) >> 12).astype(np.int64)


def operands(element, a, b, sums, c="RowMajor"):
    return f"{element}, {a}, {element}, {b}, {sums}, {c}"


def simt_policy(lanes, layout, block):
    return f"MmaSimtPolicy<MatrixShape<{lanes}>, {layout}, GemmShape<{block}>>"


def policy(instruction, delta="1, 1"):
    return f"MmaTensorOpPolicy<{instruction}, MatrixShape<{delta}>>"


def mma(shape, factor, sums, a="RowMajor", b="ColumnMajor"):
    operator = "OpMultiplyAddSaturate" if sums == "int32_t" else "OpMultiplyAdd"
    return f"arch::Mma<GemmShape<{shape}>, 32, {operands(factor, a, b, sums)}, arch::{operator}>"


def wmma(shape, a, b, sums="float", c="RowMajor"):
    return f"arch::Wmma<GemmShape<{shape}>, {operands('half_t', a, b, sums, c)}>"


FLOAT64_MMA = mma("8, 8, 4", "double", "double")
SIMT, TURING, VOLTA, WMMA = (
    "MmaSimtTileIterator",
    "MmaTensorOpMultiplicandTileIterator",
    "MmaVoltaTensorOpMultiplicandTileIterator",
    "MmaTensorOpWmmaMultiplicandTileIterator",
)
SUMS, VOLTA_SUMS, WMMA_SUMS = (
    "MmaTensorOpAccumulatorTileIterator",
    "MmaVoltaTensorOpAccumulatorTileIterator",
    "MmaTensorOpWmmaAccumulatorTileIterator",
)
USUAL = simt_policy("4, 8", "RowMajorInterleaved<2>", "4, 4, 1")
ODD = simt_policy("16, 2", "ColumnMajor", "2, 3, 2")
DP4A = simt_policy("8, 4", "ColumnMajorInterleaved<2>", "4, 2, 4")


def _simt(shape, operand, element, layout, *rest):
    return f"{SIMT}<MatrixShape<{shape}>, Operand::k{operand}, {element}, {layout}, {', '.join(rest)}>"


def _factor(template, shape, operand, element, layout, instruction, more=""):
    kind = "MatrixShape" if "Major" in layout else "layout::PitchLinearShape"
    tile, part = f"{kind}<{shape}>", f"{kind}<{instruction}>"
    return f"{template}<{tile}, Operand::k{operand}, {element}, {layout}, {part}, 1, 32{more}>"


def _turing(shape, operand, element, form, instruction, partitions=1):
    layout = re.sub("(?=Congruous|Crosswise)", "TensorOpMultiplicand", form)
    return _factor(TURING, shape, operand, element, layout, instruction, f", {partitions}")


def _volta(shape, operand, form, instruction):
    layout = re.sub("(B?Congruous|Crosswise)", r"VoltaTensorOpMultiplicand\1", form)
    return _factor(VOLTA, shape, operand, "half_t", layout, instruction)


def _sums(template, shape, element, layout, instruction, delta="1, 1"):
    steps = f"GemmShape<{instruction}>, MatrixShape<{delta}>"
    return f"{template}<MatrixShape<{shape}>, {element}, {layout}, {steps}>"


def _wmma(shape, operand, layout, instruction):
    chosen = policy(wmma(instruction, layout, layout))
    return f"{WMMA}<MatrixShape<{shape}>, Operand::k{operand}, half_t, {layout}, 1, 32, {chosen}>"


def _wmma_sums(shape, element, layout, instruction):
    chosen = policy(wmma(instruction, "RowMajor", "RowMajor", element, layout))
    return f"{WMMA_SUMS}<MatrixShape<{shape}>, {element}, {layout}, MatrixShape<1, 1>, {chosen}>"


ITERATORS = {
    f"{SIMT}<kA,ColumnMajor>": {
        _simt("32, 1", "A", "float", "ColumnMajor", USUAL): 132,
        _simt("96, 2", "A", "double", "ColumnMajor", ODD): 102,
    },
    f"{SIMT}<kB,RowMajor>": {
        _simt("1, 64", "B", "half_t", "RowMajor", USUAL): 136,
        _simt("2, 18", "B", "float", "RowMajor", ODD): 39,
    },
    f"{SIMT}<kA,ColumnMajorInterleaved>": {
        _simt("64, 4", "A", "int8_t", "ColumnMajorInterleaved<4>", DP4A, "2, 12"): 528,
    },
    f"{SIMT}<kB,RowMajorInterleaved>": {
        _simt("4, 24", "B", "int8_t", "RowMajorInterleaved<4>", DP4A, "3, 8"): 200,
    },
    f"{SIMT}<kC,RowMajor>": {
        _simt("32, 64", "C", "half_t", "RowMajor", USUAL): 131,
        _simt("32, 18", "C", "float", "RowMajor", ODD): 41,
    },
    f"{SIMT}<kC,ColumnMajor>": {_simt("64, 12", "C", "float", "ColumnMajor", ODD): 133},
    f"{TURING}<Congruous>": {
        _turing("64, 32", "A", "half_t", "Congruous<16, 64>", "16, 8"): 128,
        _turing("128, 16", "B", "half_t", "Congruous<16, 64>", "8, 8", 2): 256,
    },
    f"{TURING}<ColumnMajorCongruous>": {
        _turing("32, 24", "A", "half_t", "ColumnMajorCongruous<16, 64>", "16, 8", 2): 192,
    },
    f"{TURING}<RowMajorCongruous>": {
        _turing("32, 64", "B", "half_t", "RowMajorCongruous<16, 64>", "8, 8"): 128
    },
    f"{TURING}<Crosswise>": {
        _turing("32, 32", "A", "half_t", "Crosswise<16, 64>", "8, 16", 2): 128,
        _turing("128, 8", "B", "int8_t", "Crosswise<8, 128>", "16, 8"): 256,
        _turing("32, 16", "A", "uint8_t", "Crosswise<8, 32>", "16, 8"): 64,
    },
    f"{TURING}<RowMajorCrosswise>": {
        _turing("64, 32", "A", "half_t", "RowMajorCrosswise<16, 32>", "16, 8"): 64,
        _turing("32, 64", "A", "int4b_t", "RowMajorCrosswise<4, 128>", "8, 32", 2): 256,
    },
    f"{TURING}<ColumnMajorCrosswise>": {
        _turing("512, 16", "B", "uint1b_t", "ColumnMajorCrosswise<1, 512>", "128, 8"): 1024,
        _turing("32, 96", "B", "int8_t", "ColumnMajorCrosswise<8, 64>", "16, 8", 2): 128,
    },
    f"{VOLTA}<Congruous>": {_volta("64, 32", "A", "Congruous<16>", "16, 4"): 128},
    f"{VOLTA}<BCongruous>": {_volta("96, 12", "B", "BCongruous<16>", "16, 4"): 192},
    f"{VOLTA}<ColumnMajorCongruous>": {_volta("32, 32", "A", "ColumnMajorCongruous<16>", "16, 4"): 128},
    f"{VOLTA}<RowMajorBCongruous>": {_volta("32, 32", "B", "RowMajorBCongruous<16>", "4, 16"): 128},
    f"{VOLTA}<Crosswise>": {_volta("32, 96", "B", "Crosswise<16, 32>", "4, 16"): 192},
    f"{VOLTA}<RowMajorCrosswise>": {_volta("64, 32", "A", "RowMajorCrosswise<16, 32>", "16, 4"): 128},
    f"{VOLTA}<ColumnMajorCrosswise>": {_volta("32, 32", "B", "ColumnMajorCrosswise<16, 32>", "4, 16"): 64},
    f"{SUMS}<RowMajor>": {
        _sums(SUMS, "32, 24", "float", "RowMajor", "16, 8, 8"): 75,
        _sums(SUMS, "16, 16", "int32_t", "RowMajor", "8, 8, 16", "2, 3"): 101,
    },
    f"{SUMS}<ColumnMajor>": {_sums(SUMS, "48, 16", "half_t", "ColumnMajor", "16, 8, 8"): 99},
    f"{SUMS}<ColumnMajorInterleaved>": {
        _sums(SUMS, "16, 64", "int32_t", "ColumnMajorInterleaved<32>", "8, 8, 16"): 1056,
    },
    VOLTA_SUMS: {
        _sums(VOLTA_SUMS, "32, 64", "float", "RowMajor", "16, 16, 4"): 131,
        _sums(VOLTA_SUMS, "64, 32", "half_t", "ColumnMajor", "16, 16, 4"): 129,
    },
    f"{WMMA}<kA>": {
        _wmma("32, 32", "A", "RowMajor", "16, 16, 16"): 72,
        _wmma("24, 32", "A", "ColumnMajor", "8, 32, 16"): 56,
    },
    f"{WMMA}<kB>": {
        _wmma("32, 24", "B", "RowMajor", "32, 8, 16"): 56,
        _wmma("32, 64", "B", "ColumnMajor", "8, 32, 16"): 72,
    },
    WMMA_SUMS: {
        _wmma_sums("32, 48", "float", "RowMajor", "16, 16, 16"): 100,
        _wmma_sums("64, 16", "half_t", "ColumnMajor", "32, 8, 16"): 136,
    },
}
"""For each entity, its instantiations, and the stride of the tensor that each walks over."""


_CROSSWISE = "RowMajorTensorOpMultiplicandCrosswise<{0}>", "ColumnMajorTensorOpMultiplicandCrosswise<{0}>"
_HALVES = operands(
    "half_t", _CROSSWISE[0].format("16, 32"), "RowMajorTensorOpMultiplicandCongruous<16, 64>", "float"
)
_BYTES = operands(
    "int8_t", *(each.format("8, 64") for each in _CROSSWISE), "int32_t", "ColumnMajorInterleaved<32>"
)
_VOLTA_TT = (
    "RowMajorVoltaTensorOpMultiplicandCrosswise<16, 32>",
    "RowMajorVoltaTensorOpMultiplicandBCongruous<16>",
)
_VOLTA_NN = (
    "ColumnMajorVoltaTensorOpMultiplicandCongruous<16>",
    "ColumnMajorVoltaTensorOpMultiplicandCrosswise<16, 32>",
)
_COMPLEX = operands("complex<double>", "RowMajor", "ColumnMajor", "complex<double>")
_INTERLEAVED = "ColumnMajorInterleaved<4>", "RowMajorInterleaved<4>"


def _product(template, shape, *rest):
    return f"{template}<GemmShape<{shape}>, {', '.join(rest)}>"


def _simt_product(shape, element, sums, *rest, layouts=("ColumnMajor", "RowMajor"), c="RowMajor"):
    return _product("MmaSimt", shape, operands(element, *layouts, sums, c), *rest)


def _volta_product(shape, layouts, sums):
    instruction = mma("16, 16, 4", "half_t", sums, *(each.partition("Volta")[0] for each in layouts))
    return _product("MmaVoltaTensorOp", shape, operands("half_t", *layouts, sums), policy(instruction))


def _wmma_product(shape, step, a, b, *rest):
    return _product(
        "MmaTensorOpWmma", shape, operands("half_t", a, b, "float"), policy(wmma(step, a, b)), *rest
    )


COMPLEX = "MmaComplexTensorOp<complex,complex,complex>"
PRODUCTS = {
    "MmaSimt": [
        _simt_product("32, 64, 8", "float", "float", USUAL),
        _simt_product("64, 18, 6", "double", "double", ODD, c="ColumnMajor"),
        _simt_product("64, 24, 8", "int8_t", "int32_t", DP4A, "2", layouts=_INTERLEAVED),
    ],
    "MmaTensorOp": [
        _product("MmaTensorOp", "32, 96, 32", _HALVES, policy(mma("16, 8, 8", "half_t", "float"))),
        _product(
            "MmaTensorOp", "16, 32, 32", _BYTES, policy(mma("8, 8, 16", "int8_t", "int32_t")), "2, true"
        ),
    ],
    "MmaVoltaTensorOp": [
        _volta_product("64, 96, 32", _VOLTA_TT, "float"),
        _volta_product("64, 32, 8", _VOLTA_NN, "half_t"),
    ],
    COMPLEX: [
        _product("MmaComplexTensorOp", "16, 24, 4", _COMPLEX, policy(FLOAT64_MMA), *transforms)
        for transforms in itertools.product(
            ("ComplexTransform::kNone", "ComplexTransform::kConjugate"), repeat=2
        )
    ],
    "MmaTensorOpWmma": [
        _wmma_product("32, 48, 32", "16, 16, 16", "RowMajor", "ColumnMajor"),
        _wmma_product("64, 16, 16", "32, 8, 16", "ColumnMajor", "RowMajor", "2"),
    ],
}
OTHERS = {
    "WarpSize": ["WarpSize<arch::OpClassSimt>", "WarpSize<arch::OpClassTensorOp>"],
    "MmaSimtPolicy": [USUAL, ODD, DP4A],
    "MmaTensorOpPolicy": [policy(mma("16, 8, 8", "half_t", "half_t"), "1, 2")],
    "DefaultMmaTensorOp": [
        _product("DefaultMmaTensorOp", "64, 32, 32", "GemmShape<16, 8, 8>", _HALVES),
        _product(
            "DefaultMmaTensorOp",
            "8, 16, 32",
            "GemmShape<8, 8, 16>",
            _BYTES,
            "arch::OpMultiplyAddSaturate, 2, true",
        ),
    ],
    "DefaultMmaTensorOpWmma": [
        _product(
            "DefaultMmaTensorOpWmma",
            "8, 64, 32",
            "GemmShape<8, 32, 16>",
            operands("half_t", "ColumnMajor", "RowMajor", "half_t"),
            "arch::OpMultiplyAdd, 2",
        )
    ],
}

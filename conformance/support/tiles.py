"""What the tests of the device-side classes share: golden instantiations, plain values and oracles."""

import enum
import itertools
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import golden
from cutlass_py import Shape, arch, gemm
from cutlass_py.core.elements import ElementType
from cutlass_py.core.instantiation import PointerType
from cutlass_py.epilogue.warp import TileIteratorWmmaTensorOp
from cutlass_py.layout import RowMajor

ELEMENTS = {
    "float": cutlass.float32, "double": cutlass.float64, "half": cutlass.half_t, "half_t": cutlass.half_t,
    "int8_t": cutlass.int8_t, "int32_t": cutlass.int32_t, "int64_t": cutlass.int64_t,
}  # fmt: skip
EPILOGUE_CASES = golden("gemm_epilogue")["cases"]
SGEMM = gemm.SgemmConfig(Shape(8, 128, 128), Shape(8, 8, 8))
WMMA_SHAPES = [gemm.GemmShape(16, 16, 16), gemm.GemmShape(32, 8, 16), gemm.GemmShape(8, 32, 16)]
WMMA_ELEMENTS = [cutlass.half_t, cutlass.float32, cutlass.int32_t]
LANES = Shape(1, 4, 8)
WARP = 32


def plain(value):
    """A member as the golden files write it."""
    match value:
        case Shape():
            return [value.kD, value.kH, value.kW, value.kC]
        case cutlass.MatrixShape():
            return [value.kRow, value.kColumn]
        case gemm.GemmShape():
            return [value.kM, value.kN, value.kK]
        case enum.Enum():
            return value.value
        case ElementType():
            return next(name for name, element in ELEMENTS.items() if element is value)
        case PointerType():
            return f"{plain(value.element)}{' const' * value.const}*"
    return value


def instantiate(template, params):
    """`template` with a golden file's arguments, passed by their names."""
    arguments = {name.strip("_"): Shape(*x) if isinstance(x, list) else x for name, x in params.items()}
    scalar, _, const = arguments.pop("Scalar").partition(" ")
    return template(Scalar=ELEMENTS[scalar], **arguments, const=bool(const))


def golden_config(case):
    template = gemm.SgemmConfig if case["Scalar"] == "float" else gemm.DgemmConfig
    return template(*(Shape(*case["config"][name]) for name in ("OutputTile", "AccumulatorsPerThread")))


def epilogue_of(config, functor=None, Index=cutlass.int32_t):
    functor = functor or gemm.LinearScaling(config.ScalarD)
    return gemm.GemmEpilogue(gemm.SimplifiedGemmEpilogueTraits(config, functor, Index))


def make_config(run, slices, warps_n, warps_m, columns, rows):
    """A configuration whose threads each own `columns` by `rows` runs of `run` scalars."""
    per_thread = Shape(8, columns * run, rows * run)
    tile = Shape(8 * slices, 4 * warps_n * per_thread.kH, 8 * warps_m * per_thread.kW)
    return (gemm.SgemmConfig if run == 4 else gemm.DgemmConfig)(tile, per_thread)


def every_config():
    """The configurations that `GemmEpilogue` accepts, up to 3 warps along N and 3 runs each way."""
    sizes = itertools.product([4, 2], [1, 2, 4], [1, 2, 3], [1, 2, 4], [1, 2, 3], [1, 2, 3])
    return [
        (run, slices, warps_n, warps_m, columns, rows)
        for run, slices, warps_n, warps_m, columns, rows in sizes
        if slices * warps_m <= 4 and 8 * warps_m * rows * run % WARP == 0
    ]


def configs():
    return st.sampled_from(every_config()).map(lambda sizes: make_config(*sizes))


def wmma_iterator(warp, shape, element):
    return TileIteratorWmmaTensorOp(warp, shape, arch.WmmaAccumulator(shape, element), RowMajor)


def accumulator_places(config):
    """The row and the column of each accumulator of each thread, from the 4 x 8 pattern of lanes."""
    run, warps, per_thread = config.kAccumulatorsPerLdsA, config.Warps, config.AccumulatorsPerThread
    warp, lane = np.divmod(np.arange(config.kThreads)[:, None], WARP)
    j, i = np.divmod(np.arange(per_thread.kH * per_thread.kW), per_thread.kW)
    along_m = (i // run * warps.kW + warp % warps.kW) * 8 + (lane >> 1 & 7)
    along_n = (j // run * warps.kH + warp // warps.kW % warps.kH) * 4 + (lane >> 3 & 2 | lane & 1)
    return along_m * run + i % run, along_n * run + j % run


def run_epilogue(Epilogue, accumulators, block=(0, 0, 0), storage=None, **desc):
    """One block's call, as a kernel would make it. Returns the object."""
    params = Epilogue.Params()
    assert params.initialize(gemm.GemmDesc(**desc)) == 0
    epilogue = Epilogue(params, storage or Epilogue.SharedStorage(), desc["m"], desc["n"])
    epilogue.epilogue(cutlass.Coord(*block), accumulators)
    return epilogue


def rounded(exact, dtype):
    """The value of `dtype` nearest to a fraction, with ties to even, by comparing the candidates."""
    guess = dtype.type(float(exact))
    candidates = [guess, *(np.nextafter(guess, dtype.type(end)) for end in (-np.inf, np.inf))]
    is_odd = {float(x): int(x.view(f"u{dtype.itemsize}")) % 2 for x in candidates}
    return min(candidates, key=lambda x: (abs(Fraction(float(x)) - exact), is_odd[float(x)]))


def thread_offsets(traits, threads):
    """Row t is the four components of ``ThreadOffset()(t)``."""
    return np.array([list(traits.ThreadOffset()(thread)) for thread in range(threads)])


def golden_offsets(row):
    """The same, from a golden row, which lists only the components that are not always 0."""
    w = np.array(row["ThreadOffset_w"])
    return np.column_stack([0 * w, row.get("ThreadOffset_h", 0 * w), w, 0 * w])


def refusals(*cases):
    """Runs a test for each ``(make, error, message)``. `refuses` is its body."""
    return pytest.mark.parametrize(("make", "error", "message"), cases, ids=[case[2] for case in cases])


def refuses(make, error, message):
    with pytest.raises(error, match=re.escape(message)):
        make()

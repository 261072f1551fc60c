"""The steps that a route adds around a product, and the memory that each reads and writes."""

from dataclasses import replace

import pytest

from conformance.support.problems import packed_problem
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.problem import Encoding, KernelConfig, Mnk

SIMT = KernelConfig("simt", Mnk(32, 32, 8), Mnk(16, 16, 8), Mnk(1, 1, 1), 2)
WGMMA = KernelConfig("wgmma", Mnk(64, 64, 64), Mnk(64, 64, 64), Mnk(64, 64, 16), 4)


def launches(problem, config, workspace=0):
    """Each kernel's entry point, and the buffers of its A, B, D and sources."""
    kernels = Route(problem, config, workspace).kernels(H100)
    return [(kernel.entry, *(step.buffers[name] for name in step.problem.names)) for step, kernel in kernels]


@pytest.mark.parametrize("order", ["bands", "columns", "rows"])
def test_a_conjugated_factor_is_unpacked_in_any_order_of_tiles(order):
    plain, config = packed_problem(1, 64, 64, 64, "c64"), replace(SIMT, tile_order=order)
    conjugated = replace(plain, a=plain.a._replace(encoding=Encoding(conjugate=True)))
    assert launches(plain, config) == [("simt_gemm", "a", "b", "d")]
    assert launches(conjugated, config) == [
        ("recode", "a", "a", "scratch0"),
        ("simt_gemm", "scratch0", "b", "d"),
    ]


def test_an_encoded_output_is_written_by_a_last_pass_which_reads_the_sources():
    problem = packed_problem(1, 64, 64, 64, "c64", epilogue="beta")
    planar = replace(problem, d=problem.d._replace(encoding=Encoding(imaginary=4096)))
    assert launches(planar, SIMT) == [
        ("simt_gemm", "a", "b", "scratch0"),
        ("recode", "scratch0", "scratch0", "d", "source0"),
    ]


def test_transposing_packing_and_splitting_compose():
    problem = packed_problem(1, 67, 64, 1024, "bf16", "TT", "beta")  # Only A's lines are odd.
    assert launches(problem, replace(WGMMA, transposed=True, split_k=4)) == [
        ("pack", "a", "a", "scratch0"),
        ("wgmma_gemm", "b", "scratch0", "scratch1"),
        ("reduce", "scratch1", "scratch1", "d", "source0"),
    ]


@pytest.mark.parametrize(("missing", "buffer"), [(0, "workspace"), (1, "scratch0")])
def test_partial_sums_go_to_a_workspace_that_holds_them(missing, buffer):
    problem, config, size = (
        packed_problem(1, 64, 64, 1024),
        replace(WGMMA, split_k=4),
        4 * 64 * 64 * 4 - missing,
    )
    assert launches(problem, config, size)[0] == ("wgmma_gemm", "a", "b", buffer)
    assert Route(problem, config, size).buffers == ["a", "b", "d", "workspace", *["scratch0"] * missing]

"""Which kernels add in the one order that `cutlass_py.reference` models."""

from __future__ import annotations

from ....core import elements as e
from ...expression import ACTIVATIONS
from ...problem import KernelConfig, Problem, UnsupportedError
from .gpu import Gpu

RECORDED_CAPABILITY = 90

# Products that a tensor core aligns and adds at once.
_BLOCKS = {e.half_t: 16, e.bfloat16_t: 16, e.tfloat32_t: 8, e.float_e4m3_t: 32, e.float_e5m2_t: 32}
_ARITHMETIC = {"accumulator", "add", "multiply", "fma", *ACTIVATIONS}


def check_gpu(gpu: Gpu) -> None:
    if gpu.capability != RECORDED_CAPABILITY:
        raise UnsupportedError(
            f"batch_invariant=True needs a GPU whose arithmetic has been recorded, which is compute "
            f"capability 9.0 (H100, H200), but {gpu.name} has {gpu.capability / 10}"
        )


def adds_in_order(problem: Problem, config: KernelConfig) -> bool:
    """For a family whose kernels add each instruction's products in ascending K."""
    element, depth = problem.a.element, config.instruction.k
    if config.split_k > 1 or config.warp.k != config.tile.k:
        return False
    if element in _BLOCKS:
        return depth == _BLOCKS[element]
    if element.kind == "complex":
        # The two terms of an imaginary part would change places.
        return depth == 1 and not config.transposed
    # Integers are exact, and a float64 tensor core is a chain of fused multiply-adds too.
    return True


def may_transpose(problem: Problem) -> bool:
    return not (problem.batch_invariant and problem.a.element.kind == "complex")


def settles_zeros(problem: Problem) -> bool:
    """Whether to add +0 to each sum. One that underflowed to -0 stays so only in a kernel that pads no K."""
    return problem.batch_invariant and problem.a.element is problem.accumulator


def settles_nans(problem: Problem) -> bool:
    """Whether to replace each NaN. float32 arithmetic makes just one; float64 and selections pass any on."""
    compute, last = problem.epilogue.compute, problem.epilogue.expression.op
    is_settled = compute.is_integer or (compute in (e.float32, e.complex64) and last in _ARITHMETIC)
    return problem.batch_invariant and not is_settled

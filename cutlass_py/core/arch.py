"""What all GPUs have in common, and the tags that stand for a generation or a kind of arithmetic."""

from typing import ClassVar

from .overloads import Named

WARP_SIZE = 32
MAX_THREADS = 1024
"""In one block."""
ACCESS_BITS = 128
"""Of the widest load or store that a thread has."""


class Architecture(metaclass=Named):
    """The oldest GPU that an operator is meant for. Newer ones, and the CPU, run it too."""

    kMinComputeCapability: ClassVar[int]
    """Ten times the major compute capability, plus the minor."""


class Sm50(Architecture):
    """Maxwell."""

    kMinComputeCapability = 50
    """Compute capability 5.0."""


class Sm60(Architecture):
    """Pascal, with packed f16 arithmetic."""

    kMinComputeCapability = 60
    """Compute capability 6.0."""


class Sm61(Architecture):
    """Pascal, with four-way dot products of 8-bit integers."""

    kMinComputeCapability = 61
    """Compute capability 6.1."""


class Sm70(Architecture):
    """Volta, the first with tensor cores (f16)."""

    kMinComputeCapability = 70
    """Compute capability 7.0."""


class Sm72(Architecture):
    """Xavier, whose tensor cores add 8-bit integers."""

    kMinComputeCapability = 72
    """Compute capability 7.2."""


class Sm75(Architecture):
    """Turing, whose tensor cores add 4-bit and 1-bit integers."""

    kMinComputeCapability = 75
    """Compute capability 7.5."""


class Sm80(Architecture):
    """Ampere (A100), with bf16, tf32 and f64 tensor cores and asynchronous copies."""

    kMinComputeCapability = 80
    """Compute capability 8.0."""


class Sm86(Architecture):
    """Ampere for workstations, with less shared memory than the A100."""

    kMinComputeCapability = 86
    """Compute capability 8.6."""


class Sm89(Architecture):
    """Ada, whose tensor cores add fp8."""

    kMinComputeCapability = 89
    """Compute capability 8.9."""


class Sm90(Architecture):
    """Hopper, with warpgroup instructions, the tensor memory accelerator and clusters."""

    kMinComputeCapability = 90
    """Compute capability 9.0."""


class OperatorClass(metaclass=Named):
    """Which of the GPU's units multiplies, and so which kernel family runs."""


class OpClassSimt(OperatorClass):
    """Ordinary multiply-adds, each thread on its own part of the output. Any element type works."""


class OpClassTensorOp(OperatorClass):
    """Tensor cores, through the native instruction: ``mma.sync``, or ``wgmma`` with `Sm90`."""


class OpClassWmmaTensorOp(OperatorClass):
    """Tensor cores, through CUDA's portable WMMA interface, which hides how lanes hold a fragment."""


class MathOperator(metaclass=Named):
    """What the inner product does with one element of A, one of B and the running sum."""


class OpMultiplyAdd(MathOperator):
    """``sum + a * b``. An integer sum wraps when it overflows."""


class OpMultiplyAddSaturate(MathOperator):
    """``sum + a * b`` for integers, where a sum that overflows stays at the accumulator's limit."""


class OpXorPopc(MathOperator):
    """``sum + (a ^ b)`` for single bits, which counts where a row of A and a column of B differ."""


class OpMultiplyAddComplex(MathOperator):
    """``sum + a * b`` for complex numbers, by four real products. Tensor cores take ``complex64`` as tf32."""


class OpMultiplyAddGaussianComplex(MathOperator):
    """`OpMultiplyAddComplex` by three real products, which rounds a small part beside a large one worse."""


class OpMultiplyAddFastF16(MathOperator):
    """``sum + a * b`` on tensor cores, with ``float32`` factors rounded to f16. Large ones overflow."""


class OpMultiplyAddFastBF16(MathOperator):
    """``sum + a * b`` on tensor cores, with ``float32`` factors rounded to bf16."""


class OpMultiplyAddFastF32(MathOperator):
    """Nearly ``float32``'s precision on tensor cores: a factor is two tf32 parts, and a product takes three.

    An infinite factor gives NaN.
    """


class OpMultiplyAddComplexFastF32(MathOperator):
    """`OpMultiplyAddFastF32` for ``complex64``."""

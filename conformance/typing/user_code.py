"""Typical use, which ``nox -s types`` checks strictly. A needless ignore comment is an error too."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import cutlass_py as cutlass
from cutlass_py import arch, gemm, layout


class Tensor:
    """Stands for PyTorch's or JAX's class, which may not be installed."""


def layer(
    x: NDArray[np.float16], weight: NDArray[np.float16], bias: NDArray[np.float32]
) -> NDArray[np.float16]:
    return cutlass.matmul(x, weight.T, bias=bias, alpha=0.5, activation="gelu")


def quantized(a: NDArray[np.int8], b: NDArray[np.uint8]) -> NDArray[np.int32]:
    return cutlass.matmul(a, b, epilogue=lambda x, low: np.maximum(x, low), epilogue_inputs=(0,))


def planned(a: Tensor, b: Tensor, out: Tensor) -> str:
    assert_type(cutlass.matmul(a, b, out_dtype=cutlass.float32), Tensor)
    plan = cutlass.MatmulPlan(a, b, out=out)
    plan.autotune()
    assert_type(plan(a, b, out=out), Tensor)
    return plan.description.name


def ported(a: NDArray[Any], b: NDArray[Any], d: NDArray[Any], size: gemm.GemmCoord) -> bool:
    half, row = cutlass.half_t, layout.RowMajor
    Gemm = gemm.device.GemmBatched(
        half, row, half, row, half, row, cutlass.float32, arch.OpClassTensorOp, arch.Sm90
    )
    m, n, k = size.m(), size.n(), size.k()
    arguments = Gemm.Arguments(size, (a, k), m * k, (b, n), k * n, (d, n), m * n, (d, n), m * n, (1, 0), 4)
    status: cutlass.Status = Gemm()(arguments)
    return status == cutlass.Status.kSuccess


def experts(x: Tensor, gate: Tensor, up: Tensor, down: Tensor, offsets: Tensor) -> Tensor:
    pair = [cutlass.quantize(w, cutlass.int4b_t, (1, 128)).mT for w in (gate, up)]
    hidden = cutlass.grouped_matmul(x, pair, offsets, activation="silu", gated=True)
    y: Tensor = cutlass.grouped_matmul(hidden, down, offsets)
    return y


def swiglu(x: Tensor, codes: Tensor, scale: Tensor) -> None:
    weight = cutlass.Quantized(codes, scale, (1, None))
    assert_type(cutlass.matmul(x, weight.T, activation="silu", gated=True), Tensor)


def shared_tile() -> int:
    shapes = [
        cutlass.Shape(8, 128, 128),
        cutlass.Shape(1, 4, 2),
        cutlass.Shape(1, 4, 8),
        cutlass.Shape(1, 1, 1),
    ]
    traits = gemm.GemmSharedLoadTileATraits(
        cutlass.float32, shapes[0], shapes[1], shapes[2], shapes[3], 2, 4, 4
    )
    return traits.Tile.kW + traits.ThreadOffset()(5)[2]


def mistakes(a: Tensor) -> None:
    cutlass.matmul(a, a, activaton="relu")  # type: ignore[call-overload]
    cutlass.matmul(a, a, alpha="2")  # type: ignore[call-overload]
    cutlass.matmull(a, a)  # type: ignore[attr-defined]

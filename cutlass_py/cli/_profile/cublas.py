"""cuBLAS, to time beside our kernels. CuPy's own binding refuses to be captured in a graph."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from ctypes import c_int, c_longlong, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core import elements
from ...core.status import Status
from ...operators.checks import Refusal
from .._devices import Device
from .._problems import Product
from .kernels import Buffers, Call, Contender

# cudaDataType_t and cublasComputeType_t.
_DATA_TYPES = {"f32": 0, "tf32": 0, "f64": 1, "f16": 2, "s8": 3, "cf32": 4, "cf64": 5, "s32": 10, "bf16": 14}
_COMPUTE_TYPES = {"f16": 64, "f32": 68, "cf32": 68, "f64": 70, "cf64": 70, "s32": 72}
_COMPUTE_TF32 = 77
_AS_IS, _TRANSPOSED, _ADJOINT = range(3)
_DEFAULT_ALGORITHM = -1
_NO_NARROW_REDUCTIONS = 16  # Or it may add slices of K in the output's type, which we never do.
_INVALID_VALUE, _NOT_SUPPORTED = 7, 15
_WORKSPACE_BYTES = 32 << 20  # What NVIDIA advises for Hopper.


class Cublas:
    """A handle on the device's stream. Raises `OSError` if the library is not installed."""

    def __init__(self, device: Device) -> None:
        from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

        try:
            self._library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        except DynamicLibNotFoundError as error:
            raise OSError(str(error)) from None
        self._handle = c_void_p()
        self._workspace = device.arrays.empty(_WORKSPACE_BYTES, np.uint8)
        _check(self._library.cublasCreate_v2(ctypes.byref(self._handle)))
        self.call("cublasSetStream_v2", c_void_p(device.arrays.cuda.get_current_stream().ptr))
        self.call("cublasSetWorkspace_v2", c_void_p(self._workspace.data.ptr), c_size_t(_WORKSPACE_BYTES))
        self.call("cublasSetMathMode", _NO_NARROW_REDUCTIONS)

    def call(self, function: str, *arguments: Any) -> None:
        _check(getattr(self._library, function)(self._handle, *arguments))

    def close(self) -> None:
        self.call("cublasDestroy_v2")

    def kernel(self, product: Product) -> Contender:
        name = "cublasGemmEx" if product.D.batch == 1 else "cublasGemmStridedBatchedEx"
        return CublasKernel(product, name, {"accum": product.accumulator.short_name}, {}, self)


def _check(status: int) -> None:
    if status in (_INVALID_VALUE, _NOT_SUPPORTED):
        raise Refusal(Status.kErrorNotSupported, "cuBLAS has no kernel for these types, layouts and sizes")
    if status:
        raise RuntimeError(f"cuBLAS returned status {status}")


@dataclass
class CublasKernel(Contender):
    """It adds in place, so D must hold C before a call whose result matters."""

    provider: ClassVar[str] = "cuBLAS"

    cublas: Cublas

    def bind(self, copies: Sequence[Buffers], device: Device) -> list[Call]:
        product, d = self.product, self.product.D
        is_known = all(x.element.short_name in _DATA_TYPES and x.planes == 1 for x in product.operands)
        if not is_known or (product.beta and d != product.C) or max(*product.mnk, d.batch) >> 31:
            raise Refusal(Status.kErrorNotSupported, f"{self.name} does not take these types or sizes")
        scales = [self._scale(product.alpha), self._scale(product.beta)]

        # cuBLAS is column-major, so a row-major D is the transposed product.
        order = (0, 1) if d.layout == "column" else (1, 0)
        (m, n), k = (product.mnk[i] for i in order), product.mnk[2]
        is_tf32 = elements.tfloat32_t in (product.A.element, product.B.element)
        compute = _COMPUTE_TF32 if is_tf32 else _COMPUTE_TYPES[product.accumulator.short_name]
        head = [*map(self._operation, order), m, n, k]
        tail = [d.batch] * (d.batch > 1) + [compute, _DEFAULT_ALGORITHM]

        def operand(buffers: Buffers, index: int) -> list[Any]:
            each = product.operands[index]
            place = [c_void_p(device.address(buffers[index])), c_int(_DATA_TYPES[each.element.short_name])]
            return [*place, each.leading] + [c_longlong(each.batch_stride)] * (d.batch > 1)

        def call(x: Buffers) -> Call:
            factors = [*operand(x, order[0]), *operand(x, order[1])]
            arguments = [*head, scales[0], *factors, scales[1], *operand(x, 3), *tail]
            return functools.partial(self.cublas.call, self.name, *arguments)

        return list(map(call, copies))

    def _operation(self, index: int) -> int:
        is_transposed = self.product.operands[index].layout != self.product.D.layout
        if not self.product.conjugated[index]:
            return _TRANSPOSED if is_transposed else _AS_IS
        if not is_transposed:
            raise Refusal(Status.kErrorNotSupported, "cuBLAS conjugates only what it also transposes")
        return _ADJOINT

    def _scale(self, value: complex) -> Any:
        element = self.product.accumulator
        is_whole = isinstance(value, int) and abs(value) < 1 << 31
        if (element.is_integer and not is_whole) or (value.imag and element.kind != "complex"):
            raise Refusal(
                Status.kErrorNotSupported,
                f"cuBLAS's scalars have the accumulator's type, which cannot hold {value}",
            )
        return ctypes.create_string_buffer(element(value).tobytes(), 16)

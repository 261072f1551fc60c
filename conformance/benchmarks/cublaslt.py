"""cuBLASLt, called directly: PyTorch's routes to it are slow for int8, and copy a batch's C."""

import ctypes
import functools
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p

import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

CHOICES = 8
_WORKSPACE_BYTES = 256 << 20

# The enumerations of library_types.h and cublasLt.h.
_DATA_TYPES = {
    torch.float32: 0,
    torch.float64: 1,
    torch.float16: 2,
    torch.int8: 3,
    torch.complex64: 4,
    torch.int32: 10,
    torch.bfloat16: 14,
    torch.float8_e4m3fn: 28,
}
_COMPUTE_32F = 68
_ARITHMETIC = {  # The compute type, and the scalars' type in PyTorch and in ctypes.
    "f64": (70, torch.float64, c_double),
    "s8": (72, torch.int32, c_int),
    "tf32": (77, torch.float32, c_float),
    "c64": (_COMPUTE_32F, torch.complex64, c_float),
}
_EPILOGUES = {"none": 1, "beta": 1, "bias_relu": 6, "bias_gelu_tanh": 36}
_TRANSPOSE_FIRST, _TRANSPOSE_SECOND, _EPILOGUE, _BIAS_POINTER = 3, 4, 7, 8
_BATCH_COUNT, _BATCH_STRIDE = 5, 6
_MAX_WORKSPACE = 1


class _HeuristicResult(ctypes.Structure):
    """Its algorithm comes first, so a pointer to it is also one to that."""

    _fields_ = (("algorithm", c_uint64 * 8), ("rest", c_uint64 * 4))


@functools.cache
def _library():
    return ctypes.CDLL(load_nvidia_dynamic_lib("cublasLt").abs_path)


def _call(name, *arguments):
    if status := getattr(_library(), f"cublasLt{name}")(*arguments):
        raise RuntimeError(f"cublasLt{name} returned {status}")


def _create(kind, *arguments, attributes=()):
    handle = c_void_p()
    _call(f"{kind}Create", byref(handle), *arguments)
    for attribute, value in attributes:
        _set(kind, handle, attribute, value)
    return handle


def _set(kind, handle, attribute, value):
    _call(f"{kind}SetAttribute", handle, attribute, byref(value), c_size_t(ctypes.sizeof(value)))


@functools.cache
def _context():
    return _create(""), torch.empty(_WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")


def _address(tensor):
    return c_void_p(tensor.data_ptr())


def _layout(tensor, order, batch):
    """cuBLASLt is column-major, so it sees a row-major matrix as its transpose."""
    lines, length = tensor.shape[-2:][:: 1 if order == "N" else -1]
    batching = (_BATCH_COUNT, c_int(batch)), (_BATCH_STRIDE, c_int64(lines * length))
    sizes = c_uint64(length), c_uint64(lines), c_int64(length)
    return _create("MatrixLayout", _DATA_TYPES[tensor.dtype], *sizes, attributes=batching)


def choices(row, example):
    """A call for each kernel that the heuristic offers, its favourite first. None if it cannot fuse `row`.

    Each takes an input set like `example`, and computes ``out.T = b.T @ a.T``.
    """
    if row.epilogue not in _EPILOGUES:
        return []
    (handle, workspace), (order_a, order_b) = _context(), row.order
    compute, scalar_type, scalar = _ARITHMETIC.get(row.dtype, (_COMPUTE_32F, torch.float32, c_float))
    alpha, beta = (scalar * 2)(1), (scalar * 2)(int(example.c is not None))
    settings = {
        _TRANSPOSE_FIRST: order_b == "T",
        _TRANSPOSE_SECOND: order_a == "T",
        _EPILOGUE: _EPILOGUES[row.epilogue],
    }
    attributes = [(attribute, c_int(value)) for attribute, value in settings.items()]
    product = _create("MatmulDesc", compute, _DATA_TYPES[scalar_type], attributes=attributes)
    a, b, d = (
        _layout(*pair, row.batch) for pair in ((example.a, order_a), (example.b, order_b), (example.out, "N"))
    )

    def point_to_bias(x):
        if x.bias is not None:
            _set("MatmulDesc", product, _BIAS_POINTER, _address(x.bias))

    def run(algorithm, x):
        point_to_bias(x)
        factors = _address(x.b), b, _address(x.a), a
        outputs = _address(x.out if x.c is None else x.c), d, _address(x.out), d
        scratch = _address(workspace), c_size_t(_WORKSPACE_BYTES)
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        _call("Matmul", handle, product, alpha, *factors, beta, *outputs, byref(algorithm), *scratch, stream)

    point_to_bias(example)
    preference = _create("MatmulPreference", attributes=[(_MAX_WORKSPACE, c_uint64(_WORKSPACE_BYTES))])
    results, count = (_HeuristicResult * CHOICES)(), c_int()
    _call("MatmulAlgoGetHeuristic", handle, product, b, a, d, d, preference, CHOICES, results, byref(count))
    return [functools.partial(run, result) for result in results[: count.value]]

"""A row's inputs, our call and the peer's calls on them, and the check that comes before any timing."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch.nn import functional

import cutlass_py as cutlass

from . import cublaslt
from .timing import medians, rotation, sample_on_gpu

OURS, FAVOURITE, RUNNER_UP = "ours", "cuBLASLt", "cuBLASLt, another choice"

_TYPES = {  # Of the operands and of the output.
    "f16": (torch.float16, torch.float16),
    "bf16": (torch.bfloat16, torch.bfloat16),
    "f32": (torch.float32, torch.float32),
    "tf32": (torch.float32, torch.float32),
    "f64": (torch.float64, torch.float64),
    "c64": (torch.complex64, torch.complex64),
    "s8": (torch.int8, torch.int32),
    "e4m3": (torch.float8_e4m3fn, torch.bfloat16),
}

_ACTIVATIONS = {
    "relu": functional.relu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


class Inputs(NamedTuple):
    a: torch.Tensor
    b: torch.Tensor
    c: torch.Tensor | None
    bias: torch.Tensor | None
    out: torch.Tensor


def normal(shape, dtype, device):
    if dtype == torch.int8:
        return torch.randn(shape, device=device).mul_(32).round_().clamp_(-128, 127).to(dtype)
    if dtype == torch.float8_e4m3fn:
        return torch.randn(shape, device=device).to(dtype)
    return torch.randn(shape, dtype=dtype, device=device)


def make_inputs(row, fill=normal, device="cuda"):
    operand_type, output_type = _TYPES[row.dtype]
    batch = (row.batch,) if row.batch > 1 else ()

    def operand(rows, columns, order):
        if order == "N":
            return fill((*batch, rows, columns), dtype=operand_type, device=device)
        return fill((*batch, columns, rows), dtype=operand_type, device=device).mT

    shape = (*batch, row.m, row.n)
    return Inputs(
        a=operand(row.m, row.k, row.order[0]),
        b=operand(row.k, row.n, row.order[1]),
        c=fill(shape, dtype=output_type, device=device) if row.epilogue == "beta" else None,
        bias=fill((row.n,), dtype=output_type, device=device) if row.activation else None,
        out=torch.empty(shape, dtype=output_type, device=device),
    )


def input_sets(row):
    return rotation(lambda: make_inputs(row), row.bytes)


def ours(row, entry=None):
    """Calls `matmul`, or another `entry` with its arguments, on an input set."""
    options = {"activation": row.activation} | ({"tf32": True} if row.dtype == "tf32" else {})
    entry = entry or cutlass.matmul
    return lambda x: entry(x.a, x.b, x.c, bias=x.bias, out=x.out, **options)


def peers(row):
    """PyTorch's routes to cuBLAS for `row`, by name."""
    product, add_product = (torch.bmm, torch.baddbmm) if row.batch > 1 else (torch.mm, torch.addmm)
    plain, adding = product.__name__, add_product.__name__

    def in_tf32(x):
        torch.set_float32_matmul_precision("high")
        try:
            product(x.a, x.b, out=x.out)
        finally:
            torch.set_float32_matmul_precision("highest")

    if row.dtype == "tf32":
        return {plain: in_tf32}
    if row.dtype == "s8":
        return {"_int_mm": lambda x: torch._int_mm(x.a, x.b, out=x.out)}
    if row.dtype == "e4m3":
        one = torch.ones((), device="cuda")
        return {
            "_scaled_mm": lambda x: torch._scaled_mm(x.a, x.b, one, one, out_dtype=x.out.dtype, out=x.out)
        }
    if row.epilogue == "beta":
        return {
            adding: lambda x: add_product(x.c, x.a, x.b, out=x.out),
            f"{plain}+add": lambda x: product(x.a, x.b, out=x.out).add_(x.c),
        }
    if row.activation == "silu":
        return {
            f"{adding}+silu": lambda x: functional.silu(add_product(x.bias, x.a, x.b, out=x.out), True),
            f"{plain}+add+silu": lambda x: functional.silu(product(x.a, x.b, out=x.out).add_(x.bias), True),
        }
    if row.activation:
        gelu = row.activation == "gelu_tanh"
        return {
            "_addmm_activation": lambda x: torch._addmm_activation(x.bias, x.a, x.b, use_gelu=gelu, out=x.out)
        }
    return {plain: lambda x: product(x.a, x.b, out=x.out)}


def check(row, contenders, inputs):
    """Compare every element of each contender's output with float64."""
    for name, mistake in mistakes(row, contenders, inputs).items():
        raise AssertionError(f"{name} is wrong in {mistake}")


def mistakes(row, contenders, inputs):
    """Where each contender that is wrong is so."""
    wide = torch.complex128 if inputs.a.is_complex() else torch.float64
    expected = inputs.a.to(wide) @ inputs.b.to(wide)
    for addend in (inputs.c, inputs.bias):
        if addend is not None:
            expected += addend
    if row.activation:
        expected = _ACTIVATIONS[row.activation](expected)
    # Sums of normal inputs are about sqrt(k) in size. The worst-case bound of the tests would be
    # as large as that when k is long, and would pass a wrong kernel.
    tolerance = expected.abs().add_(math.sqrt(row.k)).mul_(_relative_tolerance(row))

    found = {}
    for name, call in contenders.items():
        inputs.out.fill_(-(2**31) if row.dtype == "s8" else math.nan)
        call(inputs)
        right = (inputs.out - expected).abs() <= tolerance
        if not right.all():
            first = tuple(map(int, torch.unravel_index(right.flatten().byte().argmin().cpu(), right.shape)))
            found[name] = (
                f"{int((~right).sum())} of {right.numel()} elements of {row}; "
                f"the first, at {first}, is {inputs.out[first].item()} for {expected[first].item()}"
            )
    return found


def _relative_tolerance(row):
    if row.dtype == "s8":
        return 0
    output = torch.finfo(_TYPES[row.dtype][1]).eps
    accumulator = 2.0**-52 if row.dtype == "f64" else 2.0**-23
    operands = 2.0**-10 if row.dtype == "tf32" else 0
    return 2 * output + 16 * math.sqrt(row.k) * accumulator + 8 * operands


def race(row):
    """Check and time ours, PyTorch's routes and cuBLASLt on `row`: microseconds in each round, by name."""
    torch.manual_seed(0)
    sets = input_sets(row)
    contenders, choices = {OURS: ours(row)} | peers(row), cublaslt.choices(row, sets[0])
    if choices:
        contenders[FAVOURITE] = choices[0]
    check(row, contenders, sets[0])

    # A short heat picks one of cuBLASLt's other choices for the race. Some round their partial sums too far.
    others = dict(enumerate(choices[1:]))
    for wrong in mistakes(row, others, sets[0]):
        del others[wrong]
    if others:
        heat = medians(sample_on_gpu(others, sets, rounds=3, graph_microseconds=1000))
        contenders[RUNNER_UP] = others[min(heat, key=heat.get)]
    return sample_on_gpu(contenders, sets)


def plan_all(rows):
    """A future of each row's plan. They are made together, because compiling is most of a cold run."""

    def plan(row):
        return ours(row, cutlass.MatmulPlan)(make_inputs(row, torch.empty))

    torch.cuda.init()
    with ThreadPoolExecutor(8, initializer=torch.cuda.synchronize) as pool:
        return {row: pool.submit(plan, row) for row in rows}

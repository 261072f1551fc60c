"""Problems without arrays, for what can be checked of a kernel where there is no GPU."""

from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.backends.expression import ACCUMULATOR, Epilogue, apply, linear, source
from cutlass_py.backends.problem import Operand, Problem
from cutlass_py.core import elements as e

TYPES = {  # Of the operands, the accumulator and the output.
    "f16": (e.half_t, e.float32, e.half_t),
    "bf16": (e.bfloat16_t, e.float32, e.bfloat16_t),
    "tf32": (e.tfloat32_t, e.float32, e.float32),
    "f32": (e.float32,) * 3,
    "f64": (e.float64,) * 3,
    "c64": (e.complex64,) * 3,
    "c128": (e.complex128,) * 3,
    "s8": (e.int8_t, e.int32_t, e.int32_t),
    "u8": (e.uint8_t, e.int32_t, e.int32_t),
    "e4m3": (e.float_e4m3_t, e.float32, e.bfloat16_t),
    "e5m2": (e.float_e5m2_t, e.float32, e.bfloat16_t),
}


def packed_problem(batch, m, n, k, type="bf16", orders="NT", epilogue="none"):
    """`orders` are those of A, B and perhaps D. `epilogue` is none, beta, or bias_ and an activation."""
    element, accumulator, output = TYPES[type]

    def operand(element, rows, columns, order):
        return Operand(element, (0, rows * columns, *((columns, 1) if order == "N" else (1, rows))))

    a, b = operand(element, m, k, orders[0]), operand(element, k, n, orders[1])
    d = operand(output, m, n, orders[2:] or "N")
    expression, sources = ACCUMULATOR, ()
    if epilogue == "beta":
        expression, sources = linear(source(0)), (d,)
    elif epilogue != "none":
        expression = apply(epilogue.removeprefix("bias_"), linear(bias=source(0)))
        sources = (Operand(output, (0, 0, 0, 1)),)
    problem = Problem(m, n, k, (1, batch), a, b, d, sources, accumulator, Epilogue(expression, accumulator))
    return problem.normalized()


def compile_route(problem, config, gpu=H100):
    """Every kernel that `config` takes to run `problem`, compiled, by entry point."""
    kernels = Route(problem, config).kernels(gpu)
    return {kernel.entry: compiler.compile_source(kernel.source) for _, kernel in kernels}

"""Runs a `Problem` that `matmul` cannot spell, on arrays between guard bands."""

import dataclasses

import numpy as np

from cutlass_py.backends import make_plan
from cutlass_py.backends.expression import ACCUMULATOR, Epilogue, apply, source
from cutlass_py.backends.problem import PLAIN, Operand, Problem, address_alignment
from cutlass_py.core.arrays import CPU
from cutlass_py.core.elements import element_type


def address(placed):
    array = placed.array
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def operand(placed, encoding=PLAIN):
    """A `Placed` vector, matrix or batch of matrices."""
    strides = [0, 0, 0, *(x // placed.dtype.itemsize for x in placed.array.strides)][-4:]
    return Operand(element_type(placed.dtype), tuple(strides), address_alignment(address(placed)), encoding)


def problem_of(sizes, arrays, accumulator, encodings=None, batch=1, **fields):
    """``d = a @ b``, plus "source0" if `arrays` has one."""
    operands = {name: operand(x, (encodings or {}).get(name, PLAIN)) for name, x in arrays.items()}
    sources = (operands["source0"],) if "source0" in operands else ()
    total = element_type(np.dtype(accumulator))
    epilogue = Epilogue(apply("add", ACCUMULATOR, source(0)) if sources else ACCUMULATOR, total)
    problem = Problem(*sizes, (1, batch), *map(operands.get, "abd"), sources, total, epilogue)
    return dataclasses.replace(problem, **fields)


def run(problem, config, arrays):
    """D, once it is known that nothing else was written. `arrays` has a `Placed` for each operand's name."""
    on_gpu = arrays["d"].library.on_gpu
    plan = make_plan(problem, 0 if on_gpu else CPU, config)
    plan.run([address(arrays[name]) for name in problem.names], (1, 1), "cupy" if on_gpu else "numpy")
    assert all(placed.is_untouched() for name, placed in arrays.items() if name != "d")
    return arrays["d"].read()

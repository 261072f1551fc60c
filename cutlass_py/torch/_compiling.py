"""Takes a call with an epilogue function into a graph of ``torch.compile``.

A graph cannot hold a function, and the compiler must guard whatever the function reads. So the compiler runs
it on stand-ins that only write down what is done to them, and the graph holds that tape. The compiler cannot
run everything on them, NumPy's functions least of all, so a function that has nothing to guard is held by a
number instead.
"""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from ..linalg._tracing import UFUNCS
from ..reference._pytorch_functions import FUNCTIONS, call

# A step is a function's kind and name, and the places of its arguments and keywords. A place is an index: of
# the product, an input or an earlier step; or of a constant, from -1 down.
Step = tuple[str, str, tuple[int, ...], tuple[tuple[str, int], ...]]

NUMBERS = (int, float, complex)

_LIBRARIES = (math, np, torch, torch.nn.functional)
_PURE_NAMES = {
    *FUNCTIONS,
    *UFUNCS,
    *dir(math),
    "nn",
    "functional",
    "special",
    "logsigmoid",
    "float",
    "float32",
}
_stateless: list[Callable[..., Any]] = []


def capture(function: Any, inputs: Sequence[Any]) -> Any:
    """`function` as plain data, for `restore`; or None if a graph cannot hold it."""
    if isinstance(function, np.ufunc) or (
        isinstance(function, FunctionType) and not function.__code__.co_freevars
    ):
        number = _number_if_stateless(function)
        if number is not None:
            return number
    # A flag's `~` is its opposite only as the tracer hands it over.
    if any(isinstance(x, bool) for x in inputs):
        return None
    tape = _Tape(1 + len(inputs))
    given = [_StandIn(tape, 1 + i) if isinstance(x, Tensor) else x for i, x in enumerate(inputs)]
    try:
        result = tape.place(function(_StandIn(tape, 0), *given))
    except Exception:  # The eager tracer runs the function again, and says what is wrong if anything is.
        return None
    if not all(x is None or type(x) in (*NUMBERS, bool, str) for x in tape.constants):
        return None
    return tuple(tape.steps), tuple(tape.constants), result


def restore(captured: Any) -> Callable[..., Any]:
    return _stateless[captured] if isinstance(captured, int) else functools.partial(_replay, *captured)


def constant(value: Any) -> Any:
    """A symbolic number's present value, on which the graph is then guarded."""
    if type(value) is tuple:
        return tuple(map(constant, value))
    kinds: dict[Any, Any] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
    return kinds[type(value)](value) if type(value) in kinds else value


@torch.compiler.assume_constant_result
def _number_if_stateless(function: Any) -> int | None:
    if not (isinstance(function, np.ufunc) or _is_stateless(function)):
        return None
    _stateless.append(function)
    return len(_stateless) - 1


def _is_stateless(function: FunctionType) -> bool:
    """Whether it reads nothing but its arguments, and the libraries' functions and constants."""
    names = inspect.getclosurevars(function)
    return (
        not (function.__defaults__ or function.__kwdefaults__)
        and not any(isinstance(x, CodeType) for x in function.__code__.co_consts)
        and all(isinstance(x, ModuleType) and x in _LIBRARIES for x in names.globals.values())
        and {x.removesuffix("_") for x in (*names.unbound, *names.builtins)} <= _PURE_NAMES
    )


def _replay(steps: Sequence[Step], constants: Sequence[Any], result: int, *elements: Any) -> Any:
    values = list(elements)

    def at(place: int) -> Any:
        return values[place] if place >= 0 else constant(constants[~place])

    for kind, name, args, kwargs in steps:
        arguments = [at(x) for x in args]
        if kind == "method":
            function = getattr(arguments.pop(0), name)
        elif kind == "torch":
            function = functools.partial(call, name)
        else:
            function = getattr(operator, name)
        values.append(function(*arguments, **{keyword: at(x) for keyword, x in kwargs}))
    return at(result)


class _Tape:
    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.steps: list[Step] = []
        self.constants: list[Any] = []

    def place(self, value: Any) -> int:
        if isinstance(value, _StandIn) and value._tape is self:
            return value._place
        self.constants.append(value)
        return -len(self.constants)

    def write(self, kind: str, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> _StandIn:
        places = tuple([self.place(x) for x in args])
        self.steps.append((kind, name, places, tuple([(key, self.place(x)) for key, x in kwargs.items()])))
        return _StandIn(self, self.inputs + len(self.steps) - 1)


class _StandIn:
    def __init__(self, tape: _Tape, place: int) -> None:
        self._tape, self._place = tape, place

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> _StandIn:
        tapes = [x._tape for x in (*args, *(kwargs or {}).values()) if isinstance(x, _StandIn)]
        return tapes[0].write("torch", function.__name__, args, kwargs or {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: self._tape.write("method", name, (self, *args), kwargs)

    def __bool__(self) -> NoReturn:
        raise TypeError("an element has no truth value")

    __array_ufunc__ = __array_function__ = None


def _operator(name: str, is_reflected: bool = False) -> Callable[..., _StandIn]:
    def method(self: _StandIn, *other: Any) -> _StandIn:
        return self._tape.write("operator", name, (*other, self) if is_reflected else (self, *other), {})

    return method


for _name in "neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne":
    setattr(_StandIn, f"__{_name}__", _operator(f"__{_name}__"))
for _name in "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor":
    setattr(_StandIn, f"__{_name}__", _operator(f"__{_name}__"))
    setattr(_StandIn, f"__i{_name}__", _operator(f"__i{_name}__"))
    setattr(_StandIn, f"__r{_name}__", _operator(f"__{_name}__", is_reflected=True))

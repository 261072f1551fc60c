"""Gated MLPs, ``down(activation(gate(x)) * up(x))``: how one is known, and its first half as one product."""

from __future__ import annotations

import dis
import functools
from collections.abc import Container
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..backends.arrays.torch_internals import children_of, is_called_plainly
from ..linalg import matmul
from ._classes import extend, joined, parts_of
from ._fusion import activation_of, is_unchanged
from ._linear import cast_input
from ._quantized import needs_gradient
from ._subclasses import ACTIVATIONS, as_class_of, has_own_product

_LIBRARIES = (torch, nn, nn.functional)


class Gate(NamedTuple):
    """What an MLP's ``forward`` was found to do."""

    activation: str
    down: str
    """The name of the last layer."""
    skipped: tuple[str, ...]
    """The names of the gate's layer, the other half's, and any module for the activation."""


class GatedMlp(nn.Module):
    """It runs the original ``forward`` while something could tell the difference, such as a hook or LoRA."""

    _fused_gate: Gate | None = None
    _skipped_classes: tuple[type, ...] = ()

    def __init_subclass__(cls) -> None:
        original = super().forward

        @functools.wraps(original)  # Callers and tracers go on seeing its signature.
        def forward(self: GatedMlp, *args: Any, **kwargs: Any) -> Any:
            y = self._try_fused(args[0]) if len(args) == 1 and not kwargs else None
            return original(self, *args, **kwargs) if y is None else y

        cls.forward = forward

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_skipped_classes": [*map(parts_of, self._skipped_classes)]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._skipped_classes = tuple(joined(*parts) for parts in state["_skipped_classes"])

    def _try_fused(self, x: Any) -> Any:
        if (gate := self._fused_gate) is None:
            return None
        children = children_of(torch, self)
        for name, kind in zip(gate.skipped, self._skipped_classes, strict=True):
            if not is_unchanged(children.get(name), kind, gate.activation):
                return None
        hidden = _try_gated(x, children[gate.skipped[0]], children[gate.skipped[1]], gate.activation)
        return None if hidden is None else children[gate.down](hidden)


def _try_gated(x: Any, first: Any, second: Any, activation: str) -> Tensor | None:
    gate, up, biases = first.weight, second.weight, (first.bias, second.bias)
    if (
        not isinstance(x, Tensor)
        or any(map(has_own_product, (x, gate, up)))
        or (first.activation or second.activation)
        or (type(gate), biases[0] is None) != (type(up), biases[1] is None)
        or (first.tf32, first.batch_invariant) != (second.tf32, second.batch_invariant)
    ):
        return None
    # A backward pass needs both halves. But on a CPU, the bits of PyTorch's activations depend on the batch.
    if needs_gradient(x, gate, up, *biases) and not first.batch_invariant:
        return None
    x, gate, up = cast_input(x), cast_input(gate), cast_input(up)
    hidden = matmul(
        x,
        (gate.T, up.T),
        bias=None if biases[0] is None else biases,
        activation=activation,
        gated=True,
        tf32=first.tf32 and gate.dtype is torch.float32,
        batch_invariant=first.batch_invariant,
    )
    return hidden if type(x) is type(hidden) else as_class_of(x, hidden)


def find(module: nn.Module, layers: Container[nn.Module]) -> Gate | None:
    """What `module` does, if it is a gated MLP whose first two layers are among `layers`."""
    children = children_of(torch, module)
    if len(children) < 3 or "forward" in vars(module):
        return None
    forward = type(module).forward
    match _formula(forward.__wrapped__ if isinstance(module, GatedMlp) else forward, tuple(children)):
        case (down, ("*", (act, (gate, "x")), (up, "x"))) | (down, ("*", (up, "x"), (act, (gate, "x")))):
            activation = activation_of(children[act]) if act in children else act.removeprefix(".")
        case _:
            return None
    halves: Any = children.get(gate), children.get(up)
    if not (activation and activation in ACTIVATIONS and down in children):
        return None
    if not all(x in layers and isinstance(x, nn.Linear) and is_called_plainly(torch, x) for x in halves):
        return None
    if len({(x.weight.shape, x.weight.dtype, x.bias is None) for x in halves}) > 1:
        return None
    return Gate(activation, down, tuple(name for name in (gate, up, act) if name in children))


def install(module: nn.Module, gate: Gate) -> None:
    """Call it once the layers have their last classes."""
    extend(module, GatedMlp)
    module._fused_gate = gate
    module._skipped_classes = tuple(type(getattr(module, x)) for x in gate.skipped)


@functools.lru_cache(maxsize=256)
def _formula(forward: Any, children: tuple[str, ...]) -> Any:
    """The five steps that `forward` always takes, as nested tuples; or None if it may do anything else.

    One trace speaks for every call, because the code has no branch, and names nothing that could hold one.
    """
    if not isinstance(forward, FunctionType) or forward.__closure__ or forward.__code__.co_argcount != 2:
        return None
    members = *children, *ACTIVATIONS, "nn", "functional"
    libraries = [name for name, x in forward.__globals__.items() if any(x is each for each in _LIBRARIES)]
    allowed = {"LOAD_GLOBAL": libraries, "LOAD_ATTR": members, "LOAD_METHOD": members}
    for step in dis.get_instructions(forward):
        is_unknown = step.opcode in dis.hasname and step.argval not in allowed.get(step.opname, ())
        if is_unknown or step.opcode in dis.hasjrel:
            return None
    steps: list[Any] = []
    stand_in = SimpleNamespace(**{name: functools.partial(_Value.apply, name) for name in children})
    try:
        formula = forward(stand_in, _Value("x", steps)).formula
    except (AttributeError, TypeError):
        return None
    return formula if len(steps) == 5 else None


class _Value:
    """A tensor's stand-in, which knows how it was made."""

    def __init__(self, formula: Any, steps: list[Any]) -> None:
        self.formula, self.steps = formula, steps

    @staticmethod
    def apply(name: str, first: _Value, /, *others: _Value) -> _Value:
        first.steps.append(name)
        return _Value((name, *(x.formula for x in (first, *others))), first.steps)

    def __mul__(self, other: _Value) -> _Value:
        return self.apply("*", self, other)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> _Value:
        options = {key: x for key, x in (kwargs or {}).items() if x not in (False, "none")}
        suffix = "_tanh" if options == {"approximate": "tanh"} else "?" * len(options)
        return cls.apply(f".{function.__name__}{suffix}", *args)

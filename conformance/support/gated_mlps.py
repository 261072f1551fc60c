"""A gated MLP, other code that it could have, and what could be done to it after `accelerate`."""

import torch
from torch import nn
from torch.nn import functional as F


class Mlp(nn.Module):
    def __init__(self, bias=True):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(8, 6, bias), nn.Linear(8, 6, bias), nn.Linear(6, 8, bias)
        self.act = nn.SiLU()

    def forward(self, x):
        return self.down(self.act(self.gate(x)) * self.up(x))


# Each `forward`, and the activation that `accelerate` should fuse, or None if it must leave the MLP alone.
FORWARDS = [
    (lambda self, x: self.down(self.up(x) * self.act(self.gate(x))), "silu"),
    (lambda self, x: self.down(F.silu(self.up(x)) * self.gate(x)), "silu"),
    (lambda self, x: self.down(torch.sigmoid(self.gate(x)) * self.up(x)), "sigmoid"),
    (lambda self, x: self.down(nn.functional.gelu(self.gate(x)) * self.up(x)), "gelu"),
    (lambda self, x: self.down(F.gelu(self.gate(x), approximate="tanh") * self.up(x)), "gelu_tanh"),
    (lambda self, x: self.down(self.act(self.gate(x)) * self.up(x)) * x, None),
    (lambda self, x: self.down(self.act(self.gate(x)) + self.up(x)), None),
    (lambda self, x: self.down(self.act(self.gate(x)) * self.up(x) * 2), None),
    (lambda self, x: self.down(self.act(self.gate(x) * self.up(x))), None),
    (lambda self, x: self.down(F.elu(self.gate(x)) * self.up(x)), None),
    (lambda self, x: self.down(self.act(self.gate(x)) * self.up(x)) if self.training else x, None),
    (lambda self, x: self.down(self.act(self.gate(x)) * self.up(x)) if x is not None else x, None),
    (lambda self, x: (self.act(x), self.down(self.act(self.gate(x)) * self.up(x)))[1], None),
]

CHANGES = {
    "a hook on the gate": lambda x: x.gate.register_forward_hook(lambda _, __, y: y - 1),
    "a hook before the up": lambda x: x.up.register_forward_pre_hook(lambda _, y: y[0] - 1),
    "a hook on the activation": lambda x: x.act.register_forward_hook(lambda _, __, y: y - 1),
    "a patched layer": lambda x: setattr(x.up, "forward", lambda y: y[..., :6]),
    "another activation": lambda x: setattr(x, "act", nn.Tanh()),
    "a wrapped layer": lambda x: setattr(x, "gate", nn.Sequential(x.gate, nn.Tanh())),
    "a parametrization": lambda x: nn.utils.parametrize.register_parametrization(x.up, "weight", nn.Tanh()),
    "one bias less": lambda x: setattr(x.up, "bias", None),
}

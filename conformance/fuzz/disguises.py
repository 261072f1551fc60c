"""Calls of `matmul` that only PyTorch's dispatcher can interpret. Each must give the plain call's result."""

import warnings

import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import cutlass_py as cutlass


class _Subclass(torch.Tensor):
    pass


def subclass(a, b, **options):
    cutlass.matmul(a.as_subclass(_Subclass), torch.nn.Parameter(b, False), **options)


def lazy_view(a, b, **options):
    """The memory of `b` holds its conjugates, or its negatives."""
    if b.is_complex():
        b = b.conj().resolve_conj().conj()
    elif b.is_floating_point() and b.itemsize > 1:
        b = (-b)._neg_view()
    cutlass.matmul(a, b, **options)


def under_a_mode(a, b, **options):
    with FlopCounterMode(display=False):
        cutlass.matmul(a, b, **options)


def in_forward_mode(a, b, **options):
    with forward_ad.dual_level():
        cutlass.matmul(a, b, **options)


def traced(tracer):
    def run(a, b, *, out, **options):
        """The graph is recorded on other values, so it must compute and not remember."""

        def function(a, b):
            return cutlass.matmul(a, b, **options)

        with warnings.catch_warnings(action="ignore"):
            graph = tracer(function, torch.zeros_like(a), torch.zeros_like(b))
        out.copy_(graph(a, b))

    return run


def mapped(a, b, *, out, **options):
    result = torch.vmap(lambda a: cutlass.matmul(a, b, **options))(a[None])
    out.copy_(result[0])


DISGUISES = {
    "subclass": subclass,
    "lazy view": lazy_view,
    "dispatch mode": under_a_mode,
    "forward mode": in_forward_mode,
    "make_fx": traced(lambda function, *factors: make_fx(function)(*factors)),
    "jit.trace": traced(lambda function, *factors: torch.jit.trace(function, factors, check_trace=False)),
    "vmap": mapped,
}

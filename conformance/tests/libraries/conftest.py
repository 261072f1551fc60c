"""PyTorch, each of its devices, and random tensors on it."""

import functools

import pytest


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    import cutlass_py.torch  # noqa: F401

    return torch


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def random(torch, device):
    torch.manual_seed(0)

    def random(*shapes, dtype=torch.float64, requires_grad=True):
        return [torch.randn(x, dtype=dtype, device=device, requires_grad=requires_grad) for x in shapes]

    return random


@pytest.fixture
def squares(torch, random):
    """Three 8x8 tensors of float32 that need no gradient."""
    return random(*[(8, 8)] * 3, dtype=torch.float32, requires_grad=False)


@pytest.fixture
def compiled(torch, device):
    # On a CPU, Inductor would take a minute in a C++ compiler, and only calls the operator in the end.
    torch.compiler.reset()
    return functools.partial(torch.compile, backend="inductor" if device == "cuda" else "aot_eager")


@pytest.fixture
def epilogues(torch):
    from conformance.support.torch_epilogues import EPILOGUES

    return EPILOGUES


@pytest.fixture
def halves(torch, device):
    """`a`, `b`, a tensor and a mask. Small multiples of a half often land on a function's corners."""
    torch.manual_seed(0)
    tensors = [torch.randint(-2, 3, x, device=device).double() / 2 for x in [(2, 24, 4), (4, 16), (24, 16)]]
    return [*(x.requires_grad_() for x in tensors), torch.rand(16, device=device) > 0.5]

"""`Linear` beside what other code attaches to an `nn.Linear`, or wraps it in."""

import copy

import pytest

import cutlass_py as cutlass

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:`torch.nn.utils.weight_norm")]

ATTACHMENTS = {
    "hook": lambda _, x: x.register_forward_hook(lambda _, __, y: 2 * y),
    "hook-with-kwargs": lambda _, x: x.register_forward_hook(lambda _, __, ___, y: y + 1, with_kwargs=True),
    "pre-hook": lambda _, x: x.register_forward_pre_hook(lambda _, x: x[0] + 1),
    "backward-hook": lambda _, x: x.register_full_backward_hook(lambda _, grads, __: (3 * grads[0],)),
    "buffer": lambda _, x: (
        x.register_buffer("shift", x.bias.detach() * 5),
        x.register_forward_hook(lambda layer, _, y: y + layer.shift),
    ),
    "parametrization": lambda utils, x: utils.parametrizations.weight_norm(x),
    "weight_norm": lambda utils, x: utils.weight_norm(x),
    "pruning": lambda utils, x: utils.prune.l1_unstructured(x, "weight", 0.5),
}


@pytest.mark.parametrize("attachment", ATTACHMENTS)
def test_from_linear_keeps_what_is_attached(torch, device, random, attachment):
    from torch.nn.utils import prune  # noqa: F401

    theirs, (x,) = torch.nn.Linear(4, 5, device=device, dtype=torch.double), random((3, 4))
    ATTACHMENTS[attachment](torch.nn.utils, theirs)
    layer = cutlass.torch.Linear.from_linear(theirs)
    assert isinstance(layer, cutlass.torch.Linear)
    torch.testing.assert_close(layer.state_dict(), theirs.state_dict())
    results = [(y := f(x), torch.autograd.grad(y.sum(), (x, *theirs.parameters()))) for f in (layer, theirs)]
    torch.testing.assert_close(*results)

    layer.register_forward_hook(lambda _, __, y: 0 * y)
    torch.testing.assert_close(theirs(x), results[1][0])


def test_from_linear_refuses_what_it_would_change(torch):
    from_linear, hooked = cutlass.torch.Linear.from_linear, torch.nn.Linear(4, 5)
    patched = copy.deepcopy(hooked)
    patched.forward = torch.neg
    for layer in patched, type("Negated", (torch.nn.Linear,), {"forward": torch.neg})(4, 5):
        with pytest.raises(TypeError, match="its own forward"):
            from_linear(layer)
    assert from_linear(from_linear(hooked, activation="relu")).activation == "relu"
    hooked.register_forward_hook(lambda _, __, y: -y)
    with pytest.raises(ValueError, match="hook on its output"):
        from_linear(hooked, activation="relu")


def test_an_adapter_may_wrap_only_a_layer_without_an_activation(torch):
    torch.nn.Module().base_layer = cutlass.torch.Linear(4, 5, activation="gelu")  # It merges nothing.
    adapter = type("Adapter", (torch.nn.Module,), {"merge": lambda _: None})()
    adapter.base_layer = cutlass.torch.Linear(4, 5)
    with pytest.raises(ValueError, match="after this Linear's fused gelu"):
        adapter.base_layer = cutlass.torch.Linear(4, 5, activation="gelu")


@pytest.mark.parametrize("cache_enabled", [False, True])
@pytest.mark.parametrize("entry", ["Linear", "matmul"])
def test_autocast_saves_as_many_copies_of_a_weight_as_for_pytorch(torch, device, entry, cache_enabled):
    theirs = torch.nn.Linear(8, 8, device=device)
    functions = {
        "Linear": (theirs, cutlass.torch.Linear.from_linear(theirs)),
        "matmul": (lambda x: x @ theirs.weight, lambda x: cutlass.matmul(x, theirs.weight)),
    }[entry]
    for function in functions:
        x, saved = torch.ones(2, 8, device=device, requires_grad=True), []
        autocast = torch.autocast(device, torch.bfloat16, cache_enabled=cache_enabled)
        with autocast, torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            for _ in range(5):
                x = function(x)
        assert len({x.data_ptr() for x in saved if x.shape == (8, 8)}) == (1 if cache_enabled else 5)


def test_a_cast_weight_is_never_stale(torch, device):
    from torch.utils.checkpoint import checkpoint

    layer, x = cutlass.torch.Linear(8, 8, False, device), torch.ones(1, 8, device=device)
    for value in 3, 4:
        layer.weight.data.fill_(value)  # This leaves the version alone.
        with torch.autocast(device, torch.bfloat16):
            assert (layer(x) == 8 * value).all()
    for value in 1, 2:
        layer.weight.data.fill_(value)
        with torch.autocast(device, torch.bfloat16):
            with torch.inference_mode():
                assert (layer(x) == 8 * value).all()
            with torch.no_grad():
                layer(x)
                layer.weight.mul_(2)
                assert (layer(x) == 16 * value).all()
            y = layer(x)
        with torch.autocast(device, torch.bfloat16):
            y = y + checkpoint(layer, x, use_reentrant=False)
        y.sum().backward()
        assert (layer.weight.grad == 2 * value).all()

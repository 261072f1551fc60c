"""`Linear` beside what other code attaches to an `nn.Linear`, or wraps it in."""

import copy
import pickle
import socket

import pytest

import cutlass_py as cutlass
from conformance.support.linear_uses import ACTIVATIONS, ATTACHMENTS, DISTRIBUTED_USES, USES, check
from conformance.support.processes import output, start

pytestmark = [
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore:`torch.nn.utils.weight_norm"),
    pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors"),
]

# A fused activation is refused for LoRA.
TABLE = [(name, each, "cpu") for name in USES for each in ACTIVATIONS if not (name == "lora" and each)]
# Each activation, and each nesting of transforms, would give a GPU more kernels to compile.
TABLE += [
    pytest.param(name, "tanh", "cuda", marks=pytest.mark.gpu)
    for name in USES
    if name in ("func-grad", "func-vmap", "func-jvp", "func-jacrev") or not name.startswith(("func-", "lora"))
]


@pytest.mark.parametrize(("name", "activation", "device"), TABLE)
def test_linear_goes_where_pytorchs_goes(torch, name, activation, device):
    check(torch, USES[name], activation, device)


RANK = """
    import sys, torch
    import cutlass_py.torch
    from conformance.support.linear_uses import ACTIVATIONS, DISTRIBUTED_USES, check

    store = torch.distributed.FileStore(sys.argv[1], 2)
    torch.distributed.init_process_group("gloo", store=store, rank=int(sys.argv[2]), world_size=2)
    for name, use in DISTRIBUTED_USES.items():
        for activation in ACTIVATIONS[-1:] if "compiled" in name else ACTIVATIONS:
            print(name, activation, file=sys.stderr)
            check(torch, use, activation, "cpu")
        print(name)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
"""


@pytest.mark.usefixtures("torch")
def test_linear_goes_where_pytorchs_goes_on_two_ranks(tmp_path):
    loopback = socket.if_indextoname(1)
    ranks = [start(RANK, tmp_path / "store", rank, GLOO_SOCKET_IFNAME=loopback) for rank in range(2)]
    try:
        for rank in ranks:
            assert [x for x in output(rank).splitlines() if x in DISTRIBUTED_USES] == [*DISTRIBUTED_USES]
    finally:
        ranks[1].kill()


def test_peft_refuses_a_fused_activation(torch):
    with pytest.raises(ValueError, match="after this Linear's fused gelu"):
        USES["lora"](torch, cutlass.torch.Linear(8, 6, activation="gelu"), None)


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
    with pytest.raises(ValueError, match="no sizes yet"):
        from_linear(torch.nn.LazyLinear(5))
    assert from_linear(from_linear(hooked, activation="relu")).activation == "relu"
    hooked.register_forward_hook(lambda _, __, y: -y)
    with pytest.raises(ValueError, match="hook on its output"):
        from_linear(hooked, activation="relu")


@pytest.mark.parametrize("is_training", [False, True])
def test_a_batch_invariant_layer_gives_the_references_bits(torch, is_training):
    torch.manual_seed(0)
    layer, x = cutlass.torch.Linear(200, 8, batch_invariant=True), torch.randn(5, 200)
    weight, bias = (each.detach().numpy() for each in layer.parameters())
    expected = torch.from_numpy(cutlass.reference.matmul(x.numpy(), weight.T, bias=bias))
    with torch.set_grad_enabled(is_training):
        assert layer(x).equal(expected) and layer(x[3]).equal(expected[3])


def test_batch_invariance_is_shown_inherited_and_never_ignored(torch):
    from_linear, theirs = cutlass.torch.Linear.from_linear, torch.nn.Linear(4, 5)
    layer = from_linear(from_linear(theirs, batch_invariant=True), activation="relu")
    assert repr(layer).endswith("activation='relu', batch_invariant=True)")
    assert from_linear(from_linear(theirs), batch_invariant=True).batch_invariant
    with pytest.raises(ValueError, match="needs plain tensors, but NestedTensor"):
        layer(torch.nested.nested_tensor([torch.ones(2, 4)], layout=torch.jagged))


def test_a_layer_pickled_without_batch_invariant_still_runs(torch):
    layer, x = cutlass.torch.Linear(4, 5), torch.ones(2, 4)
    del layer.batch_invariant
    loaded = pickle.loads(pickle.dumps(layer))
    torch.testing.assert_close(loaded(x), x @ layer.weight.T + layer.bias)
    assert repr(loaded).endswith("activation=None)")


def test_an_adapter_may_wrap_only_a_layer_without_an_activation(torch):
    torch.nn.Module().base_layer = cutlass.torch.Linear(4, 5, activation="gelu")  # It merges nothing.
    adapter = type("Adapter", (torch.nn.Module,), {"merge": lambda _: None})()
    adapter.base_layer = cutlass.torch.Linear(4, 5)
    with pytest.raises(ValueError, match="after this Linear's fused gelu"):
        adapter.base_layer = cutlass.torch.Linear(4, 5, activation="gelu")


@pytest.mark.parametrize("cache_enabled", [False, True])
def test_autocast_saves_as_many_copies_of_a_factor_as_for_pytorch(torch, device, cache_enabled):
    weight = torch.randn(8, 8, device=device, requires_grad=True)
    for function in torch.matmul, cutlass.matmul:
        x, saved = torch.ones(2, 8, device=device, requires_grad=True), []
        autocast = torch.autocast(device, torch.bfloat16, cache_enabled=cache_enabled)
        with autocast, torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            for _ in range(5):
                x = function(x, weight)
        assert len({x.data_ptr() for x in saved if x.shape == (8, 8)}) == (1 if cache_enabled else 5)


def test_training_under_autocast_is_as_accurate_as_its_type(torch, device):
    torch.manual_seed(0)
    layer = cutlass.torch.Linear(8, 6, activation="tanh").to(device)
    x = torch.randn(3, 8).to(device).requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        y = layer(x)
    actual = y, torch.autograd.grad(y.sum(), (x, *layer.parameters()))
    y = (x @ layer.weight.T + layer.bias).tanh()
    expected = y, torch.autograd.grad(y.sum(), (x, *layer.parameters()))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0.05, check_dtype=False)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_weights_gradient_is_not_rounded_to_autocasts_type(torch, device, is_compiled):
    layer, x = cutlass.torch.Linear(8, 8, device=device), torch.ones(257, 8, device=device)
    function = torch.compile(layer, fullgraph=True, backend="aot_eager") if is_compiled else layer
    with torch.autocast(device, torch.bfloat16):
        y = function(x) + function(x)
    y.sum().backward()
    assert (layer.weight.grad == 514).all() and (layer.bias.grad == 514).all()  # bfloat16 has 512 and 516.


def test_the_bias_gradient_over_many_rows(torch, device):
    layer, grad = cutlass.torch.Linear(8, 24, device=device), torch.randint(-3, 9, (4104, 24), device=device)
    with torch.autocast(device, torch.bfloat16):
        y = layer(torch.ones(4104, 8, device=device))
    y.backward(grad.bfloat16())
    assert layer.bias.grad.equal(grad.sum(0).float())


@pytest.mark.parametrize("is_compiled", [False, True])
def test_second_derivatives_under_autocast(torch, is_compiled):
    theirs, x, results = torch.nn.Linear(8, 6), torch.randn(3, 8, requires_grad=True), []
    ours = cutlass.torch.Linear.from_linear(theirs)
    for layer in torch.compile(ours, fullgraph=True, backend="eager") if is_compiled else ours, theirs:
        with torch.autocast("cpu", torch.bfloat16):
            loss = layer(x).float().square().sum()
        slopes = torch.autograd.grad(loss, (x, layer.weight), create_graph=True)
        results.append(torch.autograd.grad(sum(each.sum() for each in slopes), (x, layer.weight)))
    torch.testing.assert_close(*results, rtol=0.03, atol=0.2)


@pytest.mark.parametrize("tracer", ["compile", "export"])
def test_a_graph_made_under_autocast_trains(torch, tracer):
    theirs, x = torch.nn.Linear(8, 6), torch.randn(2, 3, 8, requires_grad=True)
    ours = cutlass.torch.Linear.from_linear(theirs, activation="tanh")
    with torch.autocast("cpu", torch.bfloat16):
        if tracer == "compile":
            graph = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
        else:
            graph = torch.export.export(ours, (x,), strict=True).module()
        outputs = graph(x), theirs(x).tanh()
    results = [(y, torch.autograd.grad(y.sum(), (x, *theirs.parameters()))) for y in outputs]
    torch.testing.assert_close(*results, rtol=0, atol=0.05)


def test_a_repeated_training_call_notices_what_is_wrong(torch, device, random):
    layer, (x,) = (
        cutlass.torch.Linear(8, 6, device=device, dtype=torch.double, activation="tanh"),
        random((3, 8)),
    )
    y = layer(x)
    torch.testing.assert_close(layer(x._neg_view()), (-x @ layer.weight.T + layer.bias).tanh())
    with pytest.raises(TypeError, match="float32"):
        layer(x.float())
    with torch.no_grad():
        layer.weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    for position in range(2):
        (x,) = random((3, 8))
        layer(x)
        (x, layer.weight)[position].untyped_storage().resize_(0)
        # PyTorch itself may refuse to transpose the weight.
        with pytest.raises((ValueError, RuntimeError), match=r"no memory|out of bounds for storage"):
            layer(x)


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

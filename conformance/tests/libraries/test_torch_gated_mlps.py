"""`accelerate` on gated MLPs. The oracle is a copy of the model from before the call."""

import copy
import pickle
from unittest import mock

import pytest

import cutlass_py as cutlass
from conformance.support.rounded_weights import round_weight

pytestmark = pytest.mark.torch


@pytest.fixture
def mlps(torch):
    from conformance.support import gated_mlps

    return gated_mlps


@pytest.fixture
def x(torch):
    torch.manual_seed(0)
    return torch.randn(2, 5, 8, dtype=torch.float64)


@pytest.fixture
def pair(mlps, x):
    """An accelerated MLP, and the original."""
    original = mlps.Mlp().double().requires_grad_(False)
    cutlass.torch.accelerate(ours := copy.deepcopy(original))
    return ours, original


def gated_products(function, *arguments):
    """The result, and how many gated products it took."""
    with mock.patch("cutlass_py.torch._gating.matmul", wraps=cutlass.matmul) as spy:
        return function(*arguments), spy.call_count


@pytest.mark.parametrize("bias", [False, True])
def test_one_product_takes_both_halves(torch, mlps, x, bias, device):
    mlp, x = mlps.Mlp(bias).to(device, torch.float64), x.to(device)
    original, parameters = copy.deepcopy(mlp), [*map(id, mlp.parameters())]
    report = cutlass.torch.accelerate(mlp)
    assert report.replaced[""] == "gated MLP with silu fused" and cutlass.torch.accelerate(mlp) == report
    assert isinstance(mlp, mlps.Mlp) and [*map(id, mlp.parameters())] == parameters
    assert [*mlp.state_dict()] == [*original.state_dict()]
    with torch.no_grad():
        torch.testing.assert_close(gated_products(mlp, x), (original(x), 1))
        torch.testing.assert_close(mlp(x=x), original(x))
    ours, theirs = (
        torch.autograd.grad(each(x).square().sum(), each.parameters()) for each in (mlp, original)
    )
    torch.testing.assert_close(ours, theirs)


@pytest.mark.gpu
def test_a_wide_gate_on_a_gpu(torch, mlps):
    mlp = mlps.Mlp()
    mlp.gate, mlp.up = (torch.nn.Linear(512, 1024, False, "cuda", torch.bfloat16) for _ in range(2))
    mlp.down = torch.nn.Identity()
    oracle = copy.deepcopy(mlp.requires_grad_(False)).double()
    cutlass.torch.accelerate(mlp)
    for m in 1, 77, 300, 5000:
        x = torch.randn(1, m, 512, device="cuda", dtype=torch.bfloat16)
        y, count = gated_products(mlp, x)
        torch.testing.assert_close((y.double(), count), (oracle(x.double()), 1), rtol=2**-8, atol=1e-4)


def test_only_code_that_is_always_a_gate_is_fused(torch, mlps, x):
    for forward, activation in mlps.FORWARDS:
        mlp = type("Variant", (mlps.Mlp,), {"forward": forward})().double().requires_grad_(False)
        expected, report = mlp(x), cutlass.torch.accelerate(mlp)
        assert report.replaced.get("") == (activation and f"gated MLP with {activation} fused")
        torch.testing.assert_close(gated_products(mlp, x), (expected, int(bool(activation))))


def test_a_later_change_is_followed(torch, mlps, x, pair):
    for name, change in mlps.CHANGES.items():
        for each in (twins := copy.deepcopy(pair)):
            change(each)
        torch.testing.assert_close(gated_products(twins[0], x), (twins[1](x), 0), msg=name)


def test_the_other_gelu_is_told_from_the_fused_one(torch, mlps, x):
    mlp = mlps.Mlp().double().requires_grad_(False)
    mlp.act = torch.nn.GELU()
    original = copy.deepcopy(mlp)
    cutlass.torch.accelerate(mlp)
    mlp.act = original.act = torch.nn.GELU("tanh")
    torch.testing.assert_close(mlp(x), original(x))


def test_a_layer_may_be_named_like_a_private_gate(torch, mlps, x):
    def forward(self, x):
        return self.down(self.act(self._gate(x)) * self.up(x))

    mlp = type("Variant", (mlps.Mlp,), {"forward": forward})().double().requires_grad_(False)
    mlp._gate = mlp.gate
    expected = mlp(x)
    cutlass.torch.accelerate(mlp)
    torch.testing.assert_close(gated_products(mlp, x), (expected, 1))


def test_a_hook_on_every_module_sees_each_layer(torch, x, pair):
    seen = []
    with torch.nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)):
        pair[0](x)
    assert {*seen} == {*pair[0].modules()}
    assert gated_products(pair[0], x)[1] == 1


def test_lora_may_come_later(torch, x, pair):
    peft, results = pytest.importorskip("peft"), []
    for each in pair:
        torch.manual_seed(0)
        model = peft.get_peft_model(
            each, peft.LoraConfig(r=2, target_modules=["gate"], init_lora_weights=False)
        )
        results.append([model(x), model.merge_and_unload()(x)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_fused_on_its_own(torch, x, pair, clone):
    twin = clone(pair[0])
    pair[0].gate.weight.zero_()
    torch.testing.assert_close(gated_products(twin, x), (pair[1](x), 1))


def test_it_is_pickled_with_quantized_weights(torch, mlps, x):
    mlp = mlps.Mlp().requires_grad_(False)
    original = copy.deepcopy(mlp)
    cutlass.torch.accelerate(mlp, weights="int8")
    for layer in original.gate, original.up, original.down:
        round_weight(layer.weight, "int8")
    twin = pickle.loads(pickle.dumps(mlp))
    torch.testing.assert_close(gated_products(twin, x.float()), (original(x.float()), 1))


def test_it_compiles_traces_and_autocasts(torch, x, pair):
    ours, original = pair
    torch.testing.assert_close(torch.compile(ours, fullgraph=True, backend="aot_eager")(x), original(x))
    torch.testing.assert_close(torch.fx.symbolic_trace(ours)(x), original(x))
    torch.testing.assert_close(torch.export.export(ours, (x,)).module()(x), original(x))
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(*(each.float()(x.float()) for each in pair), rtol=0, atol=0.01)


def test_transforms_and_other_tensors(torch, x, pair):
    uses = [
        lambda f: torch.func.jvp(f, (x,), (x,)),
        lambda f: torch.func.jacrev(f)(x[0, 0]),
        lambda f: torch.vmap(f)(x),
        lambda f: torch.jit.trace(f, x * 0)(x),
        lambda f: f(x[:0]),
        lambda f: f(torch.nested.nested_tensor([x[0], x[1, :2]], layout=torch.jagged)).values(),
        lambda f: f.to("meta")(x.to("meta")).shape,
    ]
    for use in uses:
        torch.testing.assert_close(*map(use, pair))

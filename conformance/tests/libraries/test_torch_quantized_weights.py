"""`accelerate` with `weights`. The oracle is a copy of the model whose weights PyTorch rounded."""

import copy
import gc
import io
import weakref

import pytest

import cutlass_py as cutlass
from conformance.support.rounded_weights import FORMATS, round_weight

pytestmark = pytest.mark.torch


@pytest.fixture
def mlp(torch):
    """Its 160 inputs end in a partial group."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(160, 24), torch.nn.GELU(), torch.nn.Linear(24, 8, bias=False)
    return torch.nn.Sequential(*layers)


@pytest.fixture
def x(torch):
    return torch.randn(2, 3, 160)


def rounded(mlp, weights):
    oracle = copy.deepcopy(mlp)
    for layer in oracle[::2]:
        round_weight(layer.weight, weights)
    return oracle


@pytest.mark.parametrize("weights", FORMATS)
def test_the_values_are_those_of_rounded_weights(torch, mlp, x, weights, device):
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    oracle, original = rounded(mlp.to(dtype).float(), weights), weakref.ref(mlp[0].weight)
    report = cutlass.torch.accelerate(mlp.to(device, dtype), weights=weights)
    assert report.replaced == {"0": f"{weights} Linear with gelu fused", "2": f"{weights} Linear"}
    assert cutlass.torch.accelerate(mlp).replaced == report.replaced
    assert cutlass.torch.accelerate(mlp, weights=weights).replaced == report.replaced
    gc.collect()
    assert original() is None
    torch.testing.assert_close(mlp[0].weight.dequantize().cpu(), oracle[0].weight)
    with torch.no_grad():
        tolerance = 4 * torch.finfo(dtype).eps
        torch.testing.assert_close(mlp(x.to(device, dtype)).cpu().float(), oracle(x), rtol=0, atol=tolerance)


@pytest.mark.parametrize("weights", FORMATS)
def test_it_survives_copies_and_moves(torch, mlp, x, weights, device):
    oracle, other = rounded(mlp, weights), copy.deepcopy(mlp)
    other[0].reset_parameters()
    for each in mlp, other:
        cutlass.torch.accelerate(each.requires_grad_(False), weights=weights)
    other.load_state_dict(mlp.state_dict())
    codes = mlp[0].weight.dequantize()
    torch.save(mlp, file := io.BytesIO())
    for each in other, torch.load(io.BytesIO(file.getvalue()), weights_only=False), copy.deepcopy(mlp), mlp:
        each.to(device, torch.float16)
        assert each[0].weight.dequantize().cpu().equal(codes)
        torch.testing.assert_close(each(x.to(device).half()).cpu().float(), oracle(x), rtol=0, atol=2e-3)


@pytest.mark.parametrize("weights", FORMATS[1:])
def test_it_compiles_and_autocasts(torch, mlp, x, weights):
    expected = rounded(mlp, weights)(x)
    cutlass.torch.accelerate(mlp.requires_grad_(False), weights=weights)
    torch.testing.assert_close(torch.compile(mlp, fullgraph=True, backend="aot_eager")(x), expected)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(mlp(x), expected.bfloat16(), rtol=0, atol=0.02)


def test_gradients_reach_the_input_and_the_bias(torch, mlp, x):
    oracle = rounded(mlp, "int8")
    cutlass.torch.accelerate(mlp, weights="int8")
    x.requires_grad_()
    expected = torch.autograd.grad(oracle(x).sum(), (x, oracle[0].bias))
    for function in mlp, torch.compile(mlp, fullgraph=True, backend="aot_eager"):
        torch.testing.assert_close(torch.autograd.grad(function(x).sum(), (x, mlp[0].bias)), expected)


def test_the_transforms_of_torch_func(torch, mlp, x):
    oracle = rounded(mlp, "int8")
    cutlass.torch.accelerate(mlp, weights="int8")
    for transform in torch.vmap, torch.func.jacrev:
        torch.testing.assert_close(transform(mlp)(x[0]), transform(oracle)(x[0]))


@pytest.mark.parametrize(("activation", "value", "expected"), [("GELU", -32, 0), ("Identity", 16, 64512)])
def test_sums_may_overflow_float16_while_training(torch, activation, value, expected):
    model = torch.nn.Sequential(torch.nn.Linear(256, 1), getattr(torch.nn, activation)()).half()
    model[0].weight.data.fill_(16), model[0].bias.data.fill_(-1024)
    cutlass.torch.accelerate(model, weights="int8")
    y = model(x := torch.full((256,), value, dtype=torch.float16, requires_grad=True))
    y.backward()
    assert y.item() == expected and (x.grad == 16 * bool(expected)).all()


def test_lora_trains_on_quantized_weights(torch, mlp, x):
    peft, results = pytest.importorskip("peft"), []
    config = peft.LoraConfig(r=2, target_modules=["0"], init_lora_weights=False)
    for each in rounded(mlp, "int4"), mlp:
        torch.manual_seed(0)
        model = peft.get_peft_model(each, config)
        cutlass.torch.accelerate(model, weights="int4" if each is mlp else None)
        results.append(
            torch.autograd.grad(model(x).sum(), [w for w in model.parameters() if w.requires_grad])
        )
    torch.testing.assert_close(*results)
    with pytest.raises(ValueError, match="attach it before accelerate"):
        peft.get_peft_model(torch.nn.Sequential(mlp[2], torch.nn.LayerNorm(1)), config)


def test_what_cannot_be_quantized_says_why(torch):
    from torch.nn.utils import prune

    class Parent(torch.nn.ModuleDict):
        def forward(self, x):
            return x @ self.read.weight

    model = Parent({name: torch.nn.Linear(8, 8) for name in ("read", "tied", "pruned", "wide", "meta")})
    model["table"] = torch.nn.Embedding(8, 8)
    model.table.weight = model.tied.weight
    prune.identity(model.pruned, "weight"), model.wide.double(), model.meta.to("meta")
    notes = cutlass.torch.accelerate(model, weights="int8").replaced.values()
    assert [x.removeprefix("Linear, not quantized because ") for x in notes] == [
        "Parent reads its weight",
        "its weight is tied",
        "a hook computes its weight",
        "its weight is torch.float64",
        "its weight is on meta",
    ]


def test_refusals(torch, mlp):
    accelerate, plain, fp8 = cutlass.torch.accelerate, mlp.state_dict(), copy.deepcopy(mlp)
    for weights in "int2", torch.int8, ["int8"], "":
        with pytest.raises(ValueError, match="weights must be None or one of fp8, int8, int4"):
            accelerate(mlp, weights=weights)
    with pytest.raises(ValueError, match="both quantized weights and batch_invariant"):
        accelerate(mlp, weights="int8", batch_invariant=True)
    assert type(mlp[0]) is torch.nn.Linear

    accelerate(mlp, weights="int8"), accelerate(fp8, weights="fp8")
    with pytest.raises(ValueError, match="has int8 weights, and no originals"):
        accelerate(mlp, weights="int4")
    with pytest.raises(ValueError, match="both quantized weights and batch_invariant"):
        accelerate(mlp, batch_invariant=True)
    with pytest.raises(TypeError, match="no weight to share"):
        cutlass.torch.Linear.from_linear(mlp[0])
    for state in plain, fp8.state_dict():
        with pytest.raises(RuntimeError, match=r"0\.weight is int8 in the model but not in the state_dict"):
            mlp.load_state_dict(state, strict=False)

"""`accelerate` on PyTorch's own modules. The oracle is a copy of the model from before the call."""

import copy
import io
import pickle
import sys

import pytest

import cutlass_py as cutlass
from conformance.support.fake_gpu import FakeGpu
from conformance.support.processes import ROOT
from conformance.support.products import ACTIVATIONS
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.runtime import driver
from cutlass_py.core import elements as e
from cutlass_py.core.arrays import View
from cutlass_py.linalg._calls import Calls
from cutlass_py.linalg._options import Options
from cutlass_py.linalg._quantized import take_apart
from cutlass_py.linalg._recipe import bind

pytestmark = pytest.mark.torch


@pytest.fixture
def nn(torch):
    torch.manual_seed(0)
    return torch.nn


@pytest.fixture
def mlp(nn):
    return nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 8, bias=False)).double()


@pytest.fixture
def accelerated(torch):
    """Accelerates a model of 8 features, checks that it still computes the same, and returns the report."""

    def accelerated(model, **options):
        x = torch.randn(2, 5, 8, dtype=torch.float64)
        expected, keys = model(x), list(model.state_dict())
        report = cutlass.torch.accelerate(model, **options)
        torch.testing.assert_close(model(x), expected, rtol=1e-12, atol=1e-12)
        assert list(model.state_dict()) == keys
        return report

    return accelerated


def test_everything_public_is_in_the_manual(torch):
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    assert {"accelerate", "Report"} <= {*cutlass.torch.__all__}
    assert [name for name in cutlass.torch.__all__ if f":: cutlass_py.torch.{name}\n" not in manual] == []


def test_values_and_gradients(torch, mlp, device):
    original = copy.deepcopy(mlp.to(device))
    report = cutlass.torch.accelerate(mlp)
    assert (report.replaced, report.left) == ({"0": "Linear with gelu fused", "2": "Linear"}, {})
    assert (report.kernels > 0) == (device == "cuda")
    x = torch.randn(8, 8, dtype=torch.float64, device=device)
    ours, theirs = (
        [y := m(x), *torch.autograd.grad(y.square().sum(), m.parameters())] for m in (mlp, original)
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=1e-12)


def test_parameters_ties_and_hooks_are_kept(torch, mlp, accelerated):
    mlp[2].weight = mlp[0].weight
    layer, parameters, seen = mlp[2], [*map(id, mlp.parameters())], []
    handle = layer.register_forward_hook(lambda module, *_: seen.append(type(module)))
    accelerated(mlp)
    assert mlp[2] is layer and [*map(id, mlp.parameters())] == parameters
    handle.remove()
    mlp(torch.ones(8).double())
    assert seen == [torch.nn.Linear, cutlass.torch.Linear]


def test_a_bare_layer_is_changed_in_place(nn, accelerated):
    layer = nn.Linear(8, 3).double()
    assert str(accelerated(layer)) == "Replaced 1 of 1 modules\n  (the model): Linear"
    assert type(layer) is cutlass.torch.Linear


def test_a_second_call_undoes_nothing(mlp, accelerated):
    assert accelerated(mlp) == accelerated(mlp)
    invariant = accelerated(mlp, batch_invariant=True)
    assert invariant.replaced["0"] == "batch-invariant Linear with gelu fused"
    assert accelerated(mlp) == invariant


def test_only_a_module_is_taken(mlp):
    with pytest.raises(TypeError, match="Module, but is a list"):
        cutlass.torch.accelerate([mlp])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_is_fused(nn, accelerated, name):
    modules = nn.ReLU(True), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Sigmoid(), nn.Tanh()
    shared = dict(zip(ACTIVATIONS, modules, strict=True))[name]
    model = nn.Sequential(nn.Linear(8, 8), shared, shared, nn.Sequential(nn.Linear(8, 8), shared)).double()
    assert accelerated(model).replaced == dict.fromkeys(["0", "3.0"], f"Linear with {name} fused")


OBSTACLES = {
    "a hook on the layer": lambda x: x[0].register_forward_hook(lambda _, __, y: y - 1),
    "a hook before the activation": lambda x: x[1].register_forward_pre_hook(lambda _, y: y[0] - 1),
    "a hook after the activation": lambda x: x[1].register_forward_hook(lambda _, __, y: y - 1),
    "a patched activation": lambda x: setattr(x[1], "forward", abs),
    "a patched parent": lambda x: setattr(x, "forward", lambda y: x[0](y) + x[1](y)),
    "a second use of the layer": lambda x: x.append(x[0]),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_no_fusion_past(mlp, accelerated, obstacle):
    OBSTACLES[obstacle](mlp)
    assert accelerated(mlp).replaced["0"] == "Linear"


def test_no_fusion_under_unknown_code(nn, mlp, accelerated):
    class Peeking(nn.Sequential):
        def forward(self, x):
            return self[0](x) + self[0][0](x)

    assert accelerated(Peeking(mlp)).replaced["0.0"] == "Linear"


@pytest.mark.parametrize("index", [0, 1])
def test_replacing_half_of_a_fused_pair_parts_it(torch, nn, mlp, index):
    original, x = copy.deepcopy(mlp), torch.randn(3, 8).double()
    cutlass.torch.accelerate(mlp)
    mlp[index] = original[index] = [nn.Linear(8, 8).double(), nn.Tanh()][index]
    torch.testing.assert_close(mlp(x), original(x))


def test_a_copy_takes_a_fused_layers_place(torch, nn, mlp):
    original, x = copy.deepcopy(mlp), torch.randn(3, 8).double()
    cutlass.torch.accelerate(mlp)
    for clone in copy.deepcopy, cutlass.torch.Linear.from_linear:
        model = copy.deepcopy(mlp)
        model[0] = clone(model[0])
        model._replicate_for_data_parallel()[0] = model[0]._replicate_for_data_parallel()
        torch.testing.assert_close(model(x), original(x))
        model[0].activation = None
        torch.testing.assert_close(model(x), original(x))


def test_a_subclass_keeps_its_class_and_its_methods(torch, accelerated):
    from torch.nn.modules.linear import NonDynamicallyQuantizableLinear as Subclass

    layer, x = Subclass(8, 3).double(), torch.randn(3, 8).double()
    assert accelerated(layer).replaced == {"": Subclass.__name__}
    for each in layer, pickle.loads(pickle.dumps(layer)):
        assert isinstance(each, Subclass) and isinstance(each, cutlass.torch.Linear)
        torch.testing.assert_close(each(x), x @ layer.weight.T + layer.bias)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_fused_on_its_own(torch, mlp, accelerated, clone):
    accelerated(mlp)
    twin, x = clone(mlp), torch.randn(3, 8).double()
    twin[0].activation = None
    torch.testing.assert_close(twin(x), mlp(x))


def test_it_compiles_as_one_graph(torch, mlp, accelerated):
    accelerated(mlp)
    x = torch.randn(3, 8).double()
    torch.testing.assert_close(torch.compile(mlp, fullgraph=True, backend="eager")(x), mlp(x))


def test_what_would_change_is_left_with_its_reason(torch, nn):
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    class Quantized(torch.Tensor):
        pass

    def layer(**attributes):
        layer = nn.Linear(8, 8)
        for name, value in attributes.items():
            setattr(layer, name, nn.Parameter(value, False) if name == "weight" else value)
        return layer

    cases = {
        "its class, Doubling, has its own forward": Doubling(8, 8),
        "its class, LazyLinear, would be lost": nn.LazyLinear(8),
        "its class, ParametrizedLinear, would be lost": nn.utils.parametrizations.weight_norm(layer()),
        "its forward has been replaced": layer(forward=abs),
        "its attribute activation would be overwritten": layer(activation="mine"),
        "its weight is a Quantized, not a plain tensor": layer(weight=torch.eye(8).as_subclass(Quantized)),
        "its weight is torch.int8": layer(weight=torch.eye(8, dtype=torch.int8)),
        "its weight is torch.sparse_coo": layer(weight=torch.eye(8).to_sparse()),
        "its weight is not a matrix": layer(weight=torch.empty(0)),
    }
    model = nn.ModuleList(cases.values())
    classes = [*map(type, model)]
    report = cutlass.torch.accelerate(model)
    assert (report.replaced, [*report.left.values()], [*map(type, model)]) == ({}, [*cases], classes)


def test_layers_that_are_never_called_are_left(nn):
    block = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    model = nn.Sequential(block, copy.deepcopy(block), nn.Linear(8, 8))
    assert str(cutlass.torch.accelerate(model)).splitlines() == [
        "Replaced 1 of 7 modules",
        "  2: Linear",
        "Left as they were",
        "  *.self_attn.out_proj (2): MultiheadAttention reads its weight without calling it",
        "  *.linear1 (2): TransformerEncoderLayer reads its weight without calling it",
        "  *.linear2 (2): TransformerEncoderLayer reads its weight without calling it",
    ]
    with pytest.warns(UserWarning, match="may still depend on its batch: 0.self_attn was left"):
        cutlass.torch.accelerate(model, batch_invariant=True)


@pytest.fixture
def fake_gpu(torch, monkeypatch, cache_folder):
    """Every parameter claims to be on it."""
    monkeypatch.setattr(torch.nn.Parameter, "is_cuda", True)
    monkeypatch.setattr(torch.nn.Parameter, "get_device", lambda _: 0)
    return FakeGpu(monkeypatch)


@pytest.mark.parametrize("is_autocast", [False, True])
def test_no_number_of_rows_needs_another_kernel(torch, nn, fake_gpu, is_autocast):
    model = nn.Sequential(nn.Linear(512, 1024), nn.SiLU(), nn.Linear(1024, 512, bias=False))
    with torch.autocast("cpu", enabled=is_autocast):
        report = cutlass.torch.accelerate(model if is_autocast else model.bfloat16())
    loaded = {*driver._modules}

    def array(shape, strides, element=e.bfloat16_t):
        return View(1 << 44, shape, strides, element, 0, True, "cupy", None)

    first = Options(bias=array((1024,), (1,), e.float32 if is_autocast else e.bfloat16_t), activation="silu")
    for m in 1, 2, 77, 300, 5000:
        for k, n, options in (512, 1024, first), (1024, 512, Options()):
            Calls().run(*bind(array((1, m, k), (m * k, k, 1)), array((k, n), (1, k)), options), None, None)
    assert len(fake_gpu.launches) == 10
    assert {*driver._modules} == loaded and len(loaded) == report.kernels


def test_a_gate_needs_no_kernel_later(torch, nn, fake_gpu):
    from conformance.support.gated_mlps import Mlp

    mlp = Mlp()
    mlp.gate, mlp.up, mlp.down = (nn.Linear(1024, 1024, False, dtype=torch.bfloat16) for _ in range(3))
    cutlass.torch.accelerate(mlp)
    loaded = {*driver._modules}
    for m in 1, 2, 77, 300, 5000:
        x, weight = (
            View(1 << 44, *layout, e.bfloat16_t, 0, True, "cupy", None)
            for layout in [((m, 1024), (1024, 1)), ((1024, 1024), (1, 1024))]
        )
        *factors, _, parts = take_apart(x, (weight, weight), None, True)
        Calls().run(*bind(*factors, Options(activation="silu", parts=parts)), None, None)
    assert len(fake_gpu.launches) == 5 and {*driver._modules} == loaded


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_shown_only_on_a_terminal(mlp, fake_gpu, monkeypatch, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: is_terminal
    cutlass.torch.accelerate(mlp)
    assert "Compiling kernels" in screen.getvalue() if is_terminal else not screen.getvalue()


def test_a_gpu_that_cannot_serve_leaves_the_model_unchanged(nn, mlp, fake_gpu, monkeypatch):
    monkeypatch.setattr(driver, "gpu", lambda device: TYPICAL_GPUS[80])
    with pytest.raises(ValueError, match="batch_invariant=True needs a GPU"):
        cutlass.torch.accelerate(mlp, batch_invariant=True)
    assert [*map(type, mlp)] == [nn.Linear, nn.GELU, nn.Linear]


def test_pytorchs_switch_for_tf32_is_followed(torch, nn, fake_gpu, request):
    assert cutlass.torch.accelerate(nn.Linear(8, 8)).replaced == {"": "Linear"}
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", False))
    torch.backends.cuda.matmul.allow_tf32 = True
    assert cutlass.torch.accelerate(nn.Linear(8, 8)).replaced == {"": "Linear in tf32"}


@pytest.mark.gpu
def test_a_model_on_a_gpu_compiles_nothing_later(torch, nn):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("only Hopper has a shortlist")
    layer = nn.Linear(512, 1024, False, "cuda", torch.bfloat16).requires_grad_(False)
    assert cutlass.torch.accelerate(layer).kernels > 1
    loaded = {*driver._modules}
    for m in 1, 2, 77, 300, 5000:
        x = torch.randn(1, m, 512, device="cuda", dtype=torch.bfloat16)
        torch.testing.assert_close(
            layer(x).double(), x.double() @ layer.weight.double().T, rtol=2**-8, atol=1e-4
        )
    assert {*driver._modules} == loaded

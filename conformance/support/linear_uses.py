"""The places where ``nn.Linear`` goes. In each, `Linear` must give what ``nn.Linear`` gives.

A use takes PyTorch, a layer from 8 features to 6, and an input of shape (2, 3, 8). It returns all that it
saw. PyTorch is an argument, so that listing the uses does not import it.
"""

import copy
import functools
import pickle

import pytest

import cutlass_py as cutlass

ACTIVATIONS = [None, "tanh", "gelu"]
"""None, one whose derivative needs its result, and one whose derivative needs its argument."""

USES, DISTRIBUTED_USES = {}, {}


def check(torch, use, activation, device):
    torch.manual_seed(0)
    theirs = torch.nn.Linear(8, 6, device=device, dtype=torch.double)
    ours = cutlass.torch.Linear.from_linear(copy.deepcopy(theirs), activation=activation)
    if activation:
        theirs.register_forward_hook(functools.partial(_activate, getattr(torch.nn.functional, activation)))
    x, seen = torch.randn(2, 3, 8, device=device, dtype=torch.double), []
    for layer in ours, theirs:
        torch.manual_seed(1)
        seen.append(use(torch, layer, x.clone().requires_grad_()))
    torch.testing.assert_close(*seen)


def _activate(function, layer, inputs, y):
    return function(y)


def row(function, table=USES):
    table[function.__name__] = function


def rows(variants, table=USES):
    """A row for each of `variants`, whose value is the function's first argument."""

    def add(function):
        table.update(
            {f"{function.__name__}-{k}": functools.partial(function, v) for k, v in variants.items()}
        )

    return add


def step(torch, layer, x, run=None):
    """The output, and every gradient."""
    y = (layer if run is None else run)(x)
    return y, torch.autograd.grad(y.square().sum(), [t for t in (x, *layer.parameters()) if t.requires_grad])


# Autograd


@row
def training(torch, layer, x):
    # Each second call is a repeat, at other addresses.
    inputs = x, x * 2, x[0], x[1], x[0, 0], x[:0], x.transpose(0, 1)
    return [step(torch, layer, each) for each in inputs]


@rows({"input": (0,), "weight": (1,), "bias": (2,), "parameters": (1, 2), "factors": (0, 1)})
def frozen(positions, torch, layer, x):
    before = step(torch, layer, x)
    for position in positions:
        (x, layer.weight, layer.bias)[position].requires_grad_(False)
    return before, step(torch, layer, x)


@row
def changed_parameters(torch, layer, x):
    seen = [step(torch, layer, x)]
    layer.weight.data = layer.weight.data.T.contiguous().T * 2
    seen.append(step(torch, layer, x))
    layer.bias = None
    return [*seen, step(torch, layer, x)]


@row
def second_gradients(torch, layer, x):
    grads = torch.autograd.grad(layer(x).square().sum(), (x, *layer.parameters()), create_graph=True)
    return torch.autograd.grad(sum(g.square().sum() for g in grads), (x, *layer.parameters()))


@row
def batched_gradients(torch, layer, x):
    grads = torch.randn(4, 2, 3, 6, dtype=x.dtype, device=x.device)
    return torch.autograd.grad(layer(x), (x, *layer.parameters()), grads, is_grads_batched=True)


@rows(
    {
        "zero": lambda torch, y: torch._efficientzerotensor(y.shape, dtype=y.dtype, device=y.device),
        "negated": lambda torch, y: y._neg_view(),
        "expanded": lambda torch, y: y[0, 0].expand(y.shape),
    }
)
def gradient(make, torch, layer, x):
    y = layer(x)
    return [g.clone() for g in torch.autograd.grad(y, (x, *layer.parameters()), make(torch, y.detach()))]


@rows({"reentrant": True, "saved-tensor-hooks": False})
def checkpoint(use_reentrant, torch, layer, x):
    from torch.utils.checkpoint import checkpoint

    checkpoint(layer, x, use_reentrant=use_reentrant).square().sum().backward()
    return x.grad, layer.weight.grad, layer.bias.grad


@row
def dual_tensors(torch, layer, x):
    dual = torch.autograd.forward_ad
    with dual.dual_level():
        y, (grad, *_) = step(torch, layer, dual.make_dual(x, x.detach().cos()))
        return [tuple(dual.unpack_dual(each)) for each in (y, grad)]


# torch.func. Each variant takes `torch` and a function of `x`, `weight` and `bias`, and gives another.

ALL = (0, 1, 2)


def _loss(f):
    return lambda *x: f(*x).square().sum()


def _by_row(torch, f):
    return torch.vmap(f, (0, None, None))


def _ensemble(torch, f):
    return lambda x, *rest: torch.vmap(f, (None, 0, 0))(x, *(torch.stack([p, 2 * p]) for p in rest))


def _jvp(torch, f):
    return lambda *x: torch.func.jvp(f, x, tuple(each.cos() for each in x))[1]


def _compile(torch, f, **options):
    torch.compiler.reset()
    return torch.compile(f, backend="aot_eager", **options)


@rows(
    {
        "grad": lambda t, f: t.func.grad(_loss(f), ALL),
        "vmap": _by_row,
        "vmap-ensemble": _ensemble,
        "jvp": _jvp,
        "jacrev": lambda t, f: t.func.jacrev(f, ALL),
        "jacfwd": lambda t, f: t.func.jacfwd(f, ALL),
        "hessian": lambda t, f: t.func.hessian(_loss(f), ALL),
        "jacrev-jacrev": lambda t, f: t.func.jacrev(t.func.jacrev(_loss(f)), 1),
        "jacrev-jacfwd": lambda t, f: t.func.jacrev(t.func.jacfwd(_loss(f)), 1),
        "jacfwd-jacfwd": lambda t, f: t.func.jacfwd(t.func.jacfwd(f), 1),
        "jvp-jvp": lambda t, f: _jvp(t, _jvp(t, f)),
        "jvp-vmap": lambda t, f: _jvp(t, _ensemble(t, f)),
        "vmap-grad": lambda t, f: _by_row(t, t.func.grad(_loss(f), ALL)),
        "grad-vmap": lambda t, f: t.func.grad(_loss(_by_row(t, f)), ALL),
        "functionalize": lambda t, f: t.func.functionalize(f),
        "vectorized-jacobian": lambda t, f: lambda *x: t.autograd.functional.jacobian(f, x, vectorize=True),
        "vectorized-hessian": lambda t, f: (
            lambda *x: t.autograd.functional.hessian(_loss(f), x, vectorize=True)
        ),
        "backward-vmap": lambda t, f: lambda *x: t.autograd.functional.vjp(_loss(_by_row(t, f)), x),
        "compiled-grad": lambda t, f: _compile(t, t.func.grad(_loss(f), ALL)),
        "compiled-jvp": lambda t, f: _compile(t, _jvp(t, f)),
        "compiled-vmap": lambda t, f: _compile(t, _by_row(t, f), fullgraph=True),
    }
)
def func(transform, torch, layer, x):
    def call(x, weight, bias):
        return torch.func.functional_call(layer, {"weight": weight, "bias": bias}, (x,))

    return transform(torch, call)(x.detach(), layer.weight.detach(), layer.bias.detach())


# Kinds of tensor


@rows({"jagged": "jagged", "strided": "strided"})
def nested(layout, torch, layer, x):
    def run(x):
        batch = torch.nested.as_nested_tensor([x[0], x[1, :2]], layout=getattr(torch, layout))
        return torch.cat(layer(batch).unbind())

    # PyTorch has no gradient for tanh in the strided layout.
    return step(torch, layer, x, run) if layout == "jagged" else run(x)


@row
def sparse_input(torch, layer, x):
    return step(torch, layer, x[0].detach().to_sparse())


@row
def subclass_input(torch, layer, x):
    kind = type("Labelled", (torch.Tensor,), {})
    y, grads = step(torch, layer, x.as_subclass(kind))
    return type(y) is kind, [each.as_subclass(torch.Tensor) for each in (y, *grads)]


@row
def subclass_weight(torch, layer, x):
    from torch.testing._internal.two_tensor import TwoTensor

    layer.weight = torch.nn.Parameter(TwoTensor(layer.weight.data, 2 * layer.weight.data))
    y, (_, grad, _) = step(torch, layer, x)
    return y.a, y.b, grad.a, grad.b


@row
def meta_device(torch, layer, x):
    y, grads = step(torch, layer.to("meta"), x.to("meta"))
    return [(each.is_meta, *each.shape) for each in (y, *grads)]


# What is attached to a layer

ATTACHMENTS = {
    "hook": lambda _, x: x.register_forward_hook(lambda _, __, y: 2 * y),
    "hook-with-kwargs": lambda _, x: x.register_forward_hook(lambda _, __, ___, y: y + 1, with_kwargs=True),
    "pre-hook": lambda _, x: x.register_forward_pre_hook(lambda _, x: x[0] + 1),
    "backward-hook": lambda _, x: x.register_full_backward_hook(lambda _, grads, __: (3 * grads[0],)),
    "gradient-hook": lambda _, x: x.weight.register_hook(lambda grad: 3 * grad),
    "buffer": lambda _, x: (
        x.register_buffer("shift", x.bias.detach() * 5),
        x.register_forward_hook(lambda layer, _, y: y + layer.shift),
    ),
    "parametrization": lambda utils, x: utils.parametrizations.weight_norm(x),
    "spectral_norm": lambda utils, x: utils.parametrizations.spectral_norm(x).eval(),
    "weight_norm": lambda utils, x: utils.weight_norm(x),
    "pruning": lambda utils, x: utils.prune.l1_unstructured(x, "weight", 0.5),
}


@rows(ATTACHMENTS)
def attached(attach, torch, layer, x):
    from torch.nn.utils import prune  # noqa: F401

    attach(torch.nn.utils, layer)
    return step(torch, layer, x), layer.state_dict()


@row
def lora(torch, layer, x):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(r=2, target_modules=["0"], init_lora_weights=False)
    model = peft.get_peft_model(torch.nn.Sequential(layer), config)
    return step(torch, model, x), model.merge_and_unload()(x)


# Tracers and modes


@row
def fx(torch, layer, x):
    graph = pickle.loads(pickle.dumps(torch.fx.symbolic_trace(torch.nn.Sequential(layer))))
    return step(torch, graph, x)


@rows({"strict": True, "non-strict": False})
def export(strict, torch, layer, x):
    shapes = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(
        torch.nn.Sequential(layer), (x.detach(),), dynamic_shapes=shapes, strict=strict
    )
    return step(torch, program.module(), x.repeat(3, 1, 1))


@row
def compiled(torch, layer, x):
    return step(torch, layer, x, _compile(torch, layer, fullgraph=True))


@row
def flop_counter(torch, layer, x):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        y = layer(x)
        forward = counter.get_total_flops()
        y.sum().backward()
    return forward, counter.get_total_flops()


@rows({"cached": True, "uncached": False})
def autocast(cache_enabled, torch, layer, x):
    """The types, and how many copies of the weight are saved. Values differ, as a bias is not rounded."""
    layer, x, saved = layer.float(), x[0].float(), []
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t.detach(), lambda t: t)
    with torch.autocast(x.device.type, torch.bfloat16, cache_enabled=cache_enabled), hooks:
        y = layer(x) + layer(x) + layer(x)
    copies = {t.data_ptr() for t in saved if t.shape in [(6, 8), (8, 6)]}
    grads = torch.autograd.grad(y.sum(), (x, *layer.parameters()))
    return len(copies), [each.itemsize for each in (y, *grads)]


# Several processes. Each rank has the same layer and input.


def _mesh(torch):
    from torch.distributed.tensor import init_device_mesh

    return init_device_mesh("cpu", (torch.distributed.get_world_size(),))


def _train(torch, model, x):
    """Two steps, on another input for each rank."""
    optimizer, seen = torch.optim.SGD(model.parameters(), 0.1), []
    for _ in range(2):
        seen.append(model(x + torch.distributed.get_rank()))
        seen[-1].square().sum().backward()
        optimizer.step()
    return seen, x.grad, [getattr(p, "full_tensor", p.detach)() for p in model.parameters()]


@rows(
    {
        "columns": ("ColwiseParallel", False),
        "rows": ("RowwiseParallel", False),
        "compiled-columns": ("ColwiseParallel", True),
        "compiled-rows": ("RowwiseParallel", True),
    },
    DISTRIBUTED_USES,
)
def tensor_parallel(variant, torch, layer, x):
    from torch.distributed.tensor import Replicate, parallel

    style, is_compiled = variant
    layouts = {"input_layouts": Replicate(), "output_layouts": Replicate()}
    parallel.parallelize_module(layer, _mesh(torch), getattr(parallel, style)(**layouts))
    y, (grad, *grads) = step(
        torch, layer, x, _compile(torch, layer, fullgraph=True) if is_compiled else layer
    )
    return y + 0, grad + 0, [each.full_tensor() for each in grads]


@functools.partial(row, table=DISTRIBUTED_USES)
def fully_shard(torch, layer, x):
    from torch.distributed.fsdp import fully_shard

    # Only a layer inside the root frees its weight between the two passes.
    model = torch.nn.Sequential(fully_shard(layer, mesh=_mesh(torch)))
    return _train(torch, fully_shard(model, mesh=_mesh(torch)), x)


@functools.partial(row, table=DISTRIBUTED_USES)
def flat_fsdp(torch, layer, x):
    from torch.distributed.fsdp import FullyShardedDataParallel

    wrap = functools.partial(FullyShardedDataParallel, device_id=x.device)
    return _train(torch, wrap(torch.nn.Sequential(wrap(layer))), x)


@functools.partial(row, table=DISTRIBUTED_USES)
def data_parallel(torch, layer, x):
    return _train(torch, torch.nn.parallel.DistributedDataParallel(layer), x)

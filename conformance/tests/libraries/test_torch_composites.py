"""Grouped, gated and quantized products under autograd, autocast, graphs and compilers."""

import itertools

import pytest

import cutlass_py as cutlass

pytestmark = pytest.mark.torch

ENDS = [3, 3, 10]


def looped(torch, x, w, ends, bias=None, activation=None, gated=False):
    """`grouped_matmul` in PyTorch's own operators."""
    spans = [slice(*pair) for pair in itertools.pairwise([0, *ends])]
    sums = [x[r] @ w[g] if w.ndim == 3 else x[:, r] @ w[r] for g, r in enumerate(spans)]
    sums = [each if bias is None else each + bias[g] for g, each in enumerate(sums)]
    y = torch.cat(sums) if w.ndim == 3 else torch.stack(sums)
    y, up = y.chunk(2, -1) if gated else (y, 1)
    y = (getattr(torch.nn.functional, activation)(y) if activation else y) * up
    return torch.nn.functional.pad(y, (0, 0, 0, len(x) - ends[-1])) if w.ndim == 3 else y


def assert_same_derivatives(torch, ours, theirs, inputs, **tolerances):
    """Values, gradients, the gradients' own gradients, and tangents."""
    results = []
    for function in ours, theirs:
        y = function(*inputs)
        first = torch.autograd.grad(y.abs().square().sum(), inputs, create_graph=True)
        second = torch.autograd.grad(sum(x.abs().square().sum() for x in first), inputs)
        points = tuple(x.detach() for x in inputs)
        results.append((y, first, second, torch.func.jvp(function, points, tuple(x.flip(0) for x in points))))
    torch.testing.assert_close(*results, **tolerances)


@pytest.fixture
def offsets(torch, device):
    return torch.tensor(ENDS, dtype=torch.int32, device=device)


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(12, 5), (3, 5, 6)], {}),
        ([(12, 5), (3, 5, 6)], {"activation": "sigmoid"}),
        ([(12, 5), (3, 5, 6), (3, 6)], {"activation": "silu", "gated": True}),
        ([(5, 12), (12, 6)], {}),
        ([(5, 12), (12, 6), (3, 6)], {"activation": "gelu"}),
    ],
)
def test_derivatives_of_both_forms(torch, random, offsets, shapes, options):
    def ours(x, w, bias=None):
        return cutlass.grouped_matmul(x, w, offsets, bias=bias, **options)

    def theirs(x, w, bias=None):
        return looped(torch, x, w, ENDS, bias, **options)

    assert_same_derivatives(torch, ours, theirs, random(*shapes))


@pytest.mark.parametrize("device", ["cpu"])
def test_derivatives_of_complex_groups_and_of_a_pair(torch, random, offsets):
    assert_same_derivatives(
        torch,
        lambda x, gate, up: cutlass.grouped_matmul(x, (gate.mH, up.mT), offsets, gated=True),
        lambda x, gate, up: looped(torch, x, torch.cat([gate.mH, up.mT], -1), ENDS, gated=True),
        random((12, 5), (3, 4, 5), (3, 4, 5), dtype=torch.complex128),
    )


@pytest.mark.parametrize("is_pair", [False, True])
def test_derivatives_of_a_gated_product(torch, random, is_pair):
    def ours(a, b, c, bias, y):
        b, bias = (x.chunk(2, -1) if is_pair else x for x in (b, bias))
        options = {"alpha": 2, "beta": -1, "activation": "silu", "epilogue": torch.sub}
        return cutlass.matmul(a, b, c, bias=bias, gated=True, epilogue_inputs=(y,), **options)

    def theirs(a, b, c, bias, y):
        gate, up = (2 * a @ b - c + bias).chunk(2, -1)
        return torch.nn.functional.silu(gate) * up - y

    assert_same_derivatives(torch, ours, theirs, random((2, 4, 5), (5, 6), (4, 1), (6,), (3,)))


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("shapes", [[(12, 2), (3, 2, 4)], [(2, 12), (12, 4)]])
def test_batched_gradients_of_both_forms(torch, random, offsets, shapes):
    def ours(x, w):
        return cutlass.grouped_matmul(x, w, offsets)

    checks = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(ours, random(*shapes), **checks)
    assert torch.autograd.gradgradcheck(ours, random(*shapes), **checks)
    # A pullback runs after its transform has ended, on that transform's wrappers.
    inputs = random(*shapes)
    pairs = (torch.func.vjp(f, *inputs) for f in (ours, lambda x, w: looped(torch, x, w, ENDS)))
    torch.testing.assert_close(*(torch.autograd.grad(pullback(y)[0].sum(), inputs) for y, pullback in pairs))


@pytest.mark.parametrize("has_bias", [False, True])
def test_rows_in_no_group_have_no_part_in_a_gradient(torch, device, has_bias):
    rows = torch.arange(48, device=device)[:, None].expand(48, 16)
    x = torch.where(rows < 32, 1, torch.nan).bfloat16().requires_grad_()
    w, bias = x.new_ones(4, 16, 16).requires_grad_(), x.new_zeros(4, 16).requires_grad_()
    offsets = torch.tensor([16, 16, 32, 32], dtype=torch.int32, device=device)
    y = cutlass.grouped_matmul(x, w.mT, offsets, bias=bias if has_bias else None)
    torch.full_like(w, torch.nan)  # Leaves NaNs in the pool.
    y.backward(x.detach())
    assert y.equal(16 * (rows < 32).bfloat16()) and x.grad.equal(y)
    assert w.grad.equal(w.new_tensor([16, 0, 16, 0])[:, None, None].expand_as(w))
    assert not has_bias or bias.grad.equal(w.grad[:, 0])


def test_a_gate_that_overflows_float16_is_as_without_gradients(torch, device):
    a = torch.full((1, 256), -32, dtype=torch.half, device=device, requires_grad=True)
    y = cutlass.matmul(a, -a.detach().T.repeat(1, 2), activation="gelu", gated=True)
    assert y.item() == 0 and not torch.autograd.grad(y, a)[0].isnan().any()


def test_autocast_casts_factors_but_not_codes(torch, device, random, offsets):
    x, w = random((12, 16), (3, 16, 16), dtype=torch.float32)
    q = cutlass.quantize(w[0].detach(), torch.int8, (None, 1))
    with torch.autocast(device, torch.bfloat16):
        results = [cutlass.grouped_matmul(x, (w, w * 2), offsets, gated=True), cutlass.matmul(x.detach(), q)]
    narrow, weights = x.bfloat16(), w.bfloat16()
    expected = [looped(torch, narrow, torch.cat([weights, weights * 2], -1), ENDS, gated=True)]
    expected.append((narrow.float() @ q.dequantize()).bfloat16())
    torch.testing.assert_close(results, expected, rtol=0.02, atol=0.02)
    gradients = (torch.autograd.grad(y[0].sum(), (x, w)) for y in (results, expected))
    torch.testing.assert_close(*gradients, rtol=0.05, atol=0.5)


def test_no_gradient_is_dropped_in_silence(torch, random, offsets):
    x, w = random((12, 8), (3, 8, 8), dtype=torch.float32)
    q = cutlass.quantize(w.detach(), torch.int8, (None, 1))
    learnt = cutlass.Quantized(q.values, q.scale.clone().requires_grad_(), q.block)
    plan = cutlass.MatmulPlan(x.detach(), q)
    for call, words in [
        (
            lambda: cutlass.matmul(x, q),
            "a requires a gradient, but a product with a Quantized factor has none",
        ),
        (lambda: cutlass.grouped_matmul(x.detach(), learnt, offsets), "w.scale requires a gradient"),
        (lambda: cutlass.grouped_matmul(x, w, offsets, out=torch.empty_like(x)), "x requires a gradient"),
        (lambda: cutlass.quantize(w, torch.int8, (None, 1)), "x requires a gradient"),
        (lambda: plan(x.detach(), learnt), "b.scale requires a gradient"),
    ]:
        with torch.no_grad():
            call(), call()
        with pytest.raises(ValueError, match=words):
            call()
    for function in lambda x: cutlass.matmul(x, q), lambda x: cutlass.quantize(x, "int8", (1, None)).scale:
        with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="has a tangent"):
            function(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()))
        with pytest.raises(ValueError, match="requires a gradient"):
            torch.func.grad(lambda x: function(x).sum())(x.detach())  # noqa: B023


def test_quantize_does_not_drop_an_outer_tangent(torch):
    def inner(x):
        return torch.func.jvp(lambda y: cutlass.quantize(x, torch.int8, (1, None)).scale * y, (x,), (x,))[1]

    with pytest.raises(ValueError, match="may have a tangent"):
        torch.func.jvp(inner, (torch.ones(2, 2),), (torch.ones(2, 2),))


@pytest.mark.parametrize("device", ["cpu"])
def test_vmap_meta_tensors_and_flop_counts(torch, random, offsets):
    from torch.utils.flop_counter import FlopCounterMode

    x, w = random((2, 12, 5), (3, 5, 6))
    mapped = torch.vmap(lambda x: cutlass.grouped_matmul(x, w, offsets, gated=True))(x)
    torch.testing.assert_close(mapped, torch.stack([looped(torch, each, w, ENDS, gated=True) for each in x]))
    q = cutlass.quantize(w.detach().to("meta"), cutlass.int4b_t, (None, 1))
    q = cutlass.Quantized(q.values, q.scale, q.block, dtype=q.dtype)
    y = cutlass.grouped_matmul(torch.empty(12, 5, device="meta").half(), q, offsets.to("meta"), gated=True)
    assert (y.shape, y.dtype, y.device.type) == ((12, 3), torch.half, "meta")
    with FlopCounterMode(display=False) as counter:
        cutlass.grouped_matmul(x[0], w, offsets).sum().backward()
        cutlass.matmul(x[0].detach(), w[0].detach(), gated=True)
    assert counter.get_total_flops() == 4 * (2 * 12 * 5 * 6)


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_vmap_and_tracing_of_quantized_products(torch, random):
    def layer(x, w):
        return cutlass.matmul(x, cutlass.quantize(w, "int4", (16, 1)))

    x, w = random((2, 5, 32), (2, 32, 16), dtype=torch.float32, requires_grad=False)
    expected = x @ cutlass.quantize(w, "int4", (16, 1)).dequantize()
    torch.testing.assert_close(torch.vmap(layer, (0, 2))(x, w.permute(1, 2, 0)), expected)
    with pytest.warns(torch.jit.TracerWarning):  # The trace holds for these sizes alone.
        torch.testing.assert_close(torch.jit.trace(layer, (0 * x, 0 * w))(x, w), expected)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        torch.vmap(layer)(x.requires_grad_(), w).sum().backward()


@pytest.mark.parametrize("device", ["cpu"])
def test_quantized_experts_compile_once_for_any_rows(torch, random, offsets, compiled):
    def experts(x, w):
        x = cutlass.quantize(x, torch.float8_e4m3fn, (1, 16))
        return cutlass.grouped_matmul(x, w, offsets, activation="silu", gated=True)

    first, second, w = random((12, 32), (21, 32), (3, 32, 64), requires_grad=False)
    w = cutlass.quantize(w, torch.float8_e4m3fn, (16, 16))
    function = compiled(experts, fullgraph=True, dynamic=True)
    assert function(first, w).equal(experts(first, w))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert function(second, w).equal(experts(second, w))


def test_a_compiled_layer_of_experts_trains(torch, device, random, compiled):
    def experts(product, x, first, second, ends):
        return product(product(x, first.mT, ends, activation="silu", gated=True), second.mT, ends)

    function = compiled(lambda *x: experts(cutlass.grouped_matmul, *x), fullgraph=True, dynamic=True)
    for rows, ends in (12, ENDS), (20, [0, 19, 20]):
        inputs = random((rows, 5), (3, 8, 5), (3, 5, 4))
        ours = function(*inputs, torch.tensor(ends, device=device))
        theirs = experts(lambda *x, **options: looped(torch, *x, **options), *inputs, ends)
        torch.testing.assert_close(
            *((y, torch.autograd.grad(y.square().sum(), inputs)) for y in (ours, theirs))
        )


@pytest.mark.parametrize("dynamic", [False, True])
def test_quantized_products_compile_whole(torch, random, compiled, dynamic):
    def layer(x, gate, up, codes, scale):
        h = cutlass.matmul(x, (gate.T, up.T), activation="silu", gated=True)
        down = cutlass.Quantized(codes, scale, (128, 128))
        return cutlass.matmul(
            cutlass.quantize(h, torch.float8_e4m3fn, (1, 128)), down.T, epilogue=lambda y: -y
        )

    *rows, gate, up, down = random(
        (3, 128), (7, 128), *[(128, 128)] * 3, dtype=torch.bfloat16, requires_grad=False
    )
    down = cutlass.quantize(down, cutlass.float_e4m3_t, (128, 128))
    weights = [*(cutlass.quantize(w, cutlass.uint4b_t, (1, 64)) for w in (gate, up)), down.values, down.scale]
    function = compiled(layer, fullgraph=True, dynamic=dynamic)
    for x in rows:
        assert function(x, *weights).equal(layer(x, *weights))


@pytest.mark.parametrize("device", ["cpu"])
def test_an_exported_graph_keeps_its_scales(torch, random):
    x, w = (each.round() for each in random((4, 32), (32, 16), dtype=torch.float32, requires_grad=False))
    q = cutlass.Quantized(w.to(torch.int8), w[:2] + 0.5, (16, 1), dtype=cutlass.int4b_t)

    class Layer(torch.nn.Module):
        def forward(self, x):
            return cutlass.matmul(x, q, gated=True)

    gate, up = (2 * x @ q.dequantize()).chunk(2, -1)
    torch.testing.assert_close(torch.export.export(Layer(), (x,)).module()(2 * x), gate * up)


@pytest.mark.gpu
def test_a_cuda_graph_reads_new_offsets_and_quantizes_afresh(torch):
    x, w = (torch.randint(-3, 4, shape, device="cuda").bfloat16() for shape in [(64, 128), (3, 128, 128)])
    offsets, q = (
        torch.tensor([3, 3, 10], dtype=torch.int32, device="cuda"),
        cutlass.quantize(w[0].T, "int8", (None, 1)),
    )

    def step():
        return cutlass.grouped_matmul(x, w, offsets), cutlass.matmul(
            cutlass.quantize(x, "int8", (1, None)), q
        )

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        grouped, scaled = step()
    for ends in [0, 40, 64], [7, 8, 9]:
        offsets.copy_(torch.tensor(ends))
        x.copy_(x.flip(0) * 2)
        graph.replay()
        assert grouped.equal(looped(torch, x.float(), w.float(), ends).bfloat16()) and scaled.equal(step()[1])


@pytest.mark.gpu
def test_experts_train_in_a_cuda_graph(torch):
    shapes = (64, 128), (3, 128, 128), (3, 128)
    inputs = [torch.randint(-1, 2, x, device="cuda").bfloat16().requires_grad_() for x in shapes]
    offsets = torch.tensor(ENDS, dtype=torch.int32, device="cuda")

    def step(product, x, w, bias, ends):
        y = product(x, w, ends, bias=bias, activation="relu", gated=True)
        return y.detach(), *torch.autograd.grad(y.sum(), (x, w, bias))

    step(cutlass.grouped_matmul, *inputs, offsets)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = step(cutlass.grouped_matmul, *inputs, offsets)
    for ends in [0, 40, 64], [7, 8, 9]:
        offsets.copy_(torch.tensor(ends))
        graph.replay()
        wide = [x.detach().double().requires_grad_() for x in inputs]
        expected = step(lambda *x, **options: looped(torch, *x, **options), *wide, ends)
        torch.testing.assert_close(list(results), [x.bfloat16() for x in expected])

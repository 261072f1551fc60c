"""Epilogue functions under ``torch.compile``. The oracle is the function on tensors."""

import functools
import math
import operator

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.epilogues import apart, assert_alike, fused
from conformance.support.processes import output, start

pytestmark = pytest.mark.torch

CAP = 2.0

whole = pytest.mark.usefixtures("recent_compiler")


@pytest.fixture
def recent_compiler(torch):
    if torch.__version__ < "2.11":
        pytest.skip("an older compiler breaks the graph at more functions")


@whole
def test_pytorchs_functions_compile_whole(torch, compiled, epilogues, halves):
    def with_state(epilogue):
        return lambda x, y, mask: epilogue(x, y, mask)

    # The compiler cannot run `~`, `F.sigmoid` or `F.hardswish` on anything but a tensor.
    for name, epilogue in epilogues.items():
        for each in [epilogue] + [with_state(epilogue)] * (
            name not in ("logic", "masks", "sigmoids", "hard")
        ):
            torch.compiler.reset()
            with torch.no_grad():
                d = torch.compile(fused(each), fullgraph=True, backend="eager")(*halves)
            torch.testing.assert_close(d, apart(epilogue)(*halves), msg=name)


@whole
def test_a_compiled_call_is_one_operator(torch, random):
    from torch._dynamo.backends.common import aot_autograd

    def record(graph, inputs):
        calls.extend(str(x.target) for x in graph.graph.nodes if x.op == "call_function")
        return graph

    def function(a, b, gate, alpha):
        return cutlass.matmul(
            a, b, alpha=alpha, epilogue=lambda x, g: x.tanh() * g * CAP, epilogue_inputs=(gate,)
        )

    calls, (a, b, gate, alpha) = [], random((3, 4), (4, 5), (5,), (), requires_grad=False)
    torch.compiler.reset()
    d = torch.compile(
        function, fullgraph=True, backend=aot_autograd(inference_compiler=record, fw_compiler=None)
    )(a, b, gate, alpha)
    torch.testing.assert_close(d, (alpha * a @ b).tanh() * gate * CAP)
    assert calls == ["cutlass_py._recorded.default"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_training(torch, compiled, random, dynamic):
    class Gated(torch.nn.Module):
        cap = 3.0

        def epilogue(self, x, gate, shift):
            return self.cap * torch.tanh(x / self.cap) * torch.nn.functional.silu(gate) + shift

        def forward(self, a, b, gate, alpha):
            return cutlass.matmul(a, b, alpha=alpha, epilogue=self.epilogue, epilogue_inputs=(gate, 0.5))

    layer = Gated()
    ours = compiled(layer, fullgraph=True, dynamic=dynamic)
    for batch, rows in [(2, 3), (6, 7)] if dynamic else [(2, 3)]:
        tensors = random((batch, rows, 4), (4, 5), (rows, 5), ())
        with torch.compiler.set_stance("fail_on_recompile" if rows == 7 else "default"):
            assert_alike(torch, ours, lambda a, b, g, alpha: layer.epilogue(alpha * a @ b, g, 0.5), tensors)


@whole
def test_numpys_functions_compile_whole(torch, compiled, random):
    def function(a, b, mask):
        hidden = cutlass.matmul(a, b, epilogue=np.sin)
        return cutlass.matmul(
            hidden,
            b,
            epilogue=lambda x, mask, cap, flag: np.where(~mask | ~flag, cap * np.tanh(x / cap), -math.pi),
            epilogue_inputs=(mask, 2.0, True),
        )

    def theirs(a, b, mask):
        return torch.where(~mask, 2 * ((a @ b).sin() @ b / 2).tanh(), -math.pi)

    a, b = random((8, 8), (8, 8))
    assert_alike(torch, compiled(function, fullgraph=True), theirs, (a, b, b > 0))


@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_a_compiled_epilogue_is_never_stale(torch, compiled, random, monkeypatch, library):
    """Whatever a function reads may change between calls. With NumPy's functions, that breaks the graph."""
    a, b = random((4, 4), (4, 4), requires_grad=False)
    tanh, settings = torch.tanh if library == "torch" else np.tanh, {}

    def with_default(value):
        return lambda x, scale=value: torch.tanh(x) * scale

    makers = [
        lambda value: (
            monkeypatch.setitem(globals(), "CAP", value)
            or (by_global if library == "torch" else by_global_np)
        ),
        lambda value: settings.update(scale=value) or (lambda x: tanh(x) * settings["scale"]),
        lambda value: lambda x: tanh(x) * value,
        lambda value: functools.partial(lambda x, scale: tanh(x) * scale, scale=value),
        with_default,
        lambda value: {
            1.5: lambda x: np.tanh(x) * 1.5,
            2.5: lambda x: np.tanh(x) * 2.5,
            4: lambda x: np.tanh(x) * 4,
        }[value],
    ]
    for make in makers:
        torch.compiler.reset()
        function = compiled(
            lambda f, alpha: cutlass.matmul(a, b, alpha=alpha, epilogue=f), fullgraph=library == "torch"
        )
        for value in 1.5, 2.5, 4:
            torch.testing.assert_close(function(make(value), 1 / value), (a @ b / value).tanh() * value)


def by_global(x):
    return x.tanh() * CAP


def by_global_np(x):
    return np.tanh(x) * CAP


@whole
def test_changing_numbers_and_ufuncs_reach_a_compiled_epilogue(torch, compiled, random):
    def function(a, b, ufunc, number):
        hidden = cutlass.matmul(a, b, epilogue=ufunc)
        inputs = number, a.shape[0]
        return cutlass.matmul(
            hidden, b, epilogue=lambda x, s, n: x * s / n if s > 2 else x, epilogue_inputs=inputs
        )

    ours = compiled(function, fullgraph=True, dynamic=True)
    for rows, name, number in (
        (3, "sin", 1.5),
        (3, "cos", 1.5),
        (3, "cos", 2.5),
        (3, "cos", 3.5),
        (5, "cos", 3.5),
    ):
        a, b = random((rows, 4), (4, 4), requires_grad=False)
        expected = getattr(torch, name)(a @ b) @ b * (number / rows if number > 2 else 1)
        torch.testing.assert_close(ours(a, b, getattr(np, name), number), expected)


@pytest.mark.filterwarnings("error:Dynamo")
def test_what_a_graph_cannot_hold_runs_between_graphs(torch, compiled, random):
    a, b = random((8, 8), (8, 8))
    scale, narrow = 2.0, np.float32(2)
    for epilogue, inputs in [
        (lambda x, mask: np.where(mask, x * scale, 0), (b > 0,)),
        (lambda x, mask: torch.where(~mask, 0, x * scale), (b > 0,)),
        (lambda x, mask: x * narrow * mask, (b > 0,)),
        (lambda x, mask, s: x * s * mask, (b > 0, narrow)),
        (lambda x, mask, flag: x * scale * (mask | ~flag), (b > 0, True)),
    ]:
        torch.compiler.reset()
        assert_alike(torch, compiled(fused(epilogue)), lambda a, b, *_: 2 * a @ b * (b > 0), (a, b, *inputs))


@whole
def test_vmap_stays_in_the_graph(torch, compiled, random):
    ours, theirs = (torch.vmap(f(torch.mul), (0, None, 0)) for f in (fused, apart))
    assert_alike(torch, compiled(ours, fullgraph=True), theirs, random((2, 3, 4), (4, 5), (2, 5)))


def test_a_number_may_stand_on_the_left(torch, compiled, halves):
    half = 0.5
    for compare in operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt:

        def epilogue(x, y, mask, compare=compare):
            return x * compare(half, x)

        torch.compiler.reset()
        with torch.no_grad():
            torch.testing.assert_close(compiled(fused(epilogue))(*halves), apart(epilogue)(*halves))


def test_a_compiled_epilogue_is_refused_as_an_eager_one(torch, compiled, random):
    a, b = random((8, 8), (8, 8), requires_grad=False)
    zero = 0
    for epilogue, words in [
        (lambda x: x if x > zero else -x, "a branch"),
        (lambda x: max(x, zero), "a branch"),
        (lambda x: x * (not x > zero), "a branch"),
        (lambda x: x * (x > zero and x < 1), "a branch"),
        (lambda x: x * (zero < x < 1), "a branch"),
        (lambda x: x.sum(zero), r"attribute \.sum"),
        (lambda x: x * b, "pass it in epilogue_inputs"),
        (lambda x: x[zero], "indexing"),
        (lambda x: math.exp(x) + zero, "math module"),
    ]:
        torch.compiler.reset()
        # The compiler wraps some errors in its own.
        with pytest.raises((TypeError, RuntimeError), match=words):
            compiled(fused(epilogue))(a, b)


FIRST_CALL = """
    import torch
    import cutlass_py as cutlass

    @torch.compile(fullgraph=True, backend="aot_eager")
    def function(a, out):
        return cutlass.matmul(a, a, epilogue=lambda x: torch.relu(x - 1), out=out)

    print(function(torch.ones(4, 4), torch.empty(4, 4, dtype=torch.double)).mean().item())
"""


@whole
def test_the_first_call_of_a_process_may_be_compiled(torch):
    assert output(start(FIRST_CALL)).strip() == "3.0"

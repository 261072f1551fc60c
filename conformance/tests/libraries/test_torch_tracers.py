"""A tracer records every call, and forward-mode autograd loses no tangent, or else the call is refused."""

import io

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.entries import ENTRIES, warmed
from conformance.support.processes import output, start

pytestmark = [
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore:Converting a tensor"),
    pytest.mark.filterwarnings("ignore:There is a performance drop"),
]


@pytest.fixture(params=["real", "fake", "symbolic", "pre-dispatch", "jit", "export"])
def trace(torch, request):
    from torch.fx.experimental.proxy_tensor import make_fx

    def trace(function, *tensors):
        if request.param == "jit":
            saved = io.BytesIO()
            torch.jit.save(torch.jit.trace(function, tensors), saved)
            return torch.jit.load(io.BytesIO(saved.getvalue()))
        if request.param == "export":
            module = type("Traced", (torch.nn.Module,), {"forward": lambda _, *x: function(*x)})()
            return torch.export.export(module, tensors).module()
        if request.param == "pre-dispatch":
            return make_fx(function, pre_dispatch=True)(*tensors)
        return make_fx(function, tracing_mode=request.param)(*tensors)

    return trace


@pytest.mark.parametrize("entry", ENTRIES[:3])
def test_a_traced_call_gives_the_product(torch, squares, trace, entry):
    a, b, out = squares
    function = warmed(entry, a, b)
    torch.testing.assert_close(trace(lambda a, b: function(a, b), a, b)(b, a), b @ a)
    trace(lambda a, b, out: function(a, b, out), a, b, out.clone())(b, a, out)
    torch.testing.assert_close(out, b @ a)


@pytest.mark.parametrize("is_planned", [False, True])
def test_a_traced_epilogue_keeps_its_inputs_and_numbers(torch, squares, trace, is_planned):
    a, b, gate = squares
    options = {
        "alpha": 0.5,
        "epilogue": lambda x, g, s: np.maximum(x * g, -np.inf) + s,
        "out_dtype": "float64",
    }
    plan = cutlass.MatmulPlan(a, b, bias=b, epilogue_inputs=(gate, 3), **options)
    function, options = (plan, {}) if is_planned else (cutlass.matmul, options)
    traced = trace(lambda a, b, g: function(a, b, bias=b, epilogue_inputs=(g, 3), **options), a, b, gate)
    torch.testing.assert_close(
        traced(b, gate, a), (((b @ gate) / 2 + gate) * a + 3).double(), atol=1e-5, rtol=0
    )


COMPILED_CHECKS = """
    import torch
    from cutlass_py.backends.arrays.memory import Region, clobbers, overlaps_itself

    def checks(x):
        unmapped = Region(64, (8, 8), (8, 1), 4)
        return x + 1, overlaps_itself(unmapped), clobbers(unmapped, unmapped, False)

    print(*torch.compile(checks, backend="eager")(torch.ones(1))[1:])
"""


@pytest.mark.usefixtures("torch")
def test_the_compiler_does_not_read_memory_that_is_checked_for_overlaps():
    assert output(start(COMPILED_CHECKS)) == "False True"


def test_a_traced_plan_checks_its_arrays(squares, trace):
    a, b, _ = squares
    plan = cutlass.MatmulPlan(a, b)
    with pytest.raises(ValueError, match="a has shape"):
        trace(lambda a, b: plan(a[:4], b), a, b)


def test_what_cannot_be_recorded_is_refused(torch, trace):
    a, b, array = torch.ones(8, 8), torch.ones(8, 8), np.ones((8, 8), np.float32)
    plan = cutlass.MatmulPlan(array, array)
    for function in (
        warmed("Gemm", a, b),
        lambda a, b: cutlass.matmul(a, array),
        lambda a, b: cutlass.matmul(array, array, out=b),
        lambda a, b: plan(a, b),
    ):
        function(a, b)
        with pytest.raises(ValueError, match=r"tracing a graph|its own operators"):
            trace(_of_two(function), a, b)


def _of_two(function):
    return lambda a, b: function(a, b)


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("position", range(3))
def test_a_dual_is_refused(torch, squares, entry, position):
    from torch.autograd import forward_ad

    a, b, _ = squares
    function = warmed(entry, a, b)
    with forward_ad.dual_level():
        torch.testing.assert_close(function(a, b), a @ b)
        function(*squares)
        squares[position] = forward_ad.make_dual(squares[position], a.clone())
        with pytest.raises(ValueError, match="has a tangent"):
            function(*squares)


def test_a_traced_graph_refuses_forward_mode(torch, trace):
    a, b = torch.ones(8, 8), torch.ones(8, 8)
    traced = trace(lambda a, b: cutlass.matmul(a, b), a, b)
    with pytest.raises((ValueError, RuntimeError), match="would lose a tangent"):  # TorchScript wraps it.
        torch.func.jvp(traced, (a, b), (a, b))


def test_a_dual_beside_another_librarys_array_is_refused(torch):
    from torch.autograd import forward_ad

    array, b = np.ones((8, 8), np.float32), torch.ones(8, 8)
    for function in cutlass.matmul, cutlass.MatmulPlan(array, b):
        function(array, b)
        with forward_ad.dual_level(), pytest.raises(ValueError, match="b has a tangent"):
            function(array, forward_ad.make_dual(b, b))


def test_an_epilogue_reads_lazy_conjugates(torch, random):
    (z,) = random((4, 4), dtype=torch.cdouble, requires_grad=False)
    torch.testing.assert_close(cutlass.matmul(z, z.mH, epilogue=lambda x: x * 2j), z @ z.mH * 2j)


@pytest.mark.parametrize("trace", ["real", "jit"], indirect=True)
def test_a_plan_may_be_made_while_tracing(torch, squares, trace):
    a, b, _ = squares
    torch.testing.assert_close(trace(lambda a, b: cutlass.MatmulPlan(a, b)(a, b), a, b)(b, a), b @ a)


def test_flops_are_counted_as_pytorchs_are(torch, squares):
    from torch.utils.flop_counter import FlopCounterMode

    def count(function, *arguments):
        with FlopCounterMode(display=False) as counter:
            function(*arguments)
        return counter.get_total_flops()

    for entry in ENTRIES[:3]:
        assert count(warmed(entry, *squares[:2]), *squares) == count(torch.mm, *squares[:2])


FIRST_CALL_IS_COUNTED = """
    import torch
    from torch.utils.flop_counter import FlopCounterMode
    import cutlass_py as cutlass

    with FlopCounterMode(display=False) as counter:
        cutlass.matmul(torch.ones(4, 16), torch.ones(16, 8))
    print(counter.get_total_flops())
"""


@pytest.mark.usefixtures("torch")
def test_the_call_that_registers_the_operator_is_counted():
    assert output(start(FIRST_CALL_IS_COUNTED)) == "1024"


def test_a_traced_epilogue_does_not_drop_a_tangent(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    a, b = torch.ones(2, 3, 3)
    graph = make_fx(lambda x: cutlass.matmul(x, b, epilogue=lambda y: y * y))(a)
    assert (graph(a) == 9).all()
    with pytest.raises(ValueError, match="would lose a tangent"):
        torch.func.jvp(graph, (a,), (a,))

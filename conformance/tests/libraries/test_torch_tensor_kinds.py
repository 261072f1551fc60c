"""Tensors whose values are not simply those in their memory give PyTorch's result, or are refused."""

import pytest

import cutlass_py as cutlass
from conformance.support.entries import ENTRIES, warmed

pytestmark = pytest.mark.torch


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("offset", [0, 8])
def test_a_view_of_freed_storage_is_refused(squares, entry, position, offset):
    function = warmed(entry, *squares[:2])
    squares[position] = squares[0].new_ones(16, 8)[offset : offset + 8]
    squares[position].untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory"):
        function(*squares)


def test_storage_that_is_too_short_is_refused(squares):
    a, b, _ = squares
    a.untyped_storage().resize_(64)
    with pytest.raises(ValueError, match="no memory"):
        cutlass.MatmulPlan(a, b)


@pytest.fixture(params=["dispatch", "function", "mm-only"])
def triple(torch, request):
    """Makes a subclass with storage, whose values are three times those in it."""
    from torch.utils._pytree import tree_map_only

    def call(cls, function, types, arguments=(), options=None):
        if function.__name__ == "__get__":
            with torch._C.DisableTorchFunctionSubclass():
                return function(*arguments)
        scale = 3 if request.param != "mm-only" or "mm" in function.__name__ else 1
        return function(*tree_map_only(cls, lambda x: scale * x.plain, arguments), **options or {})

    hook = "__torch_function__" if request.param == "function" else "__torch_dispatch__"
    kind = type("Tripled", (torch.Tensor,), {hook: classmethod(call)})

    def triple(x):
        tripled = torch.Tensor._make_subclass(kind, x)
        tripled.plain = x
        return tripled

    return triple


@pytest.mark.parametrize("position", range(2))
def test_a_subclass_gives_the_product_that_it_defines(torch, squares, triple, position):
    a, b, bias = squares
    factors = [a, b]
    factors[position] = triple(factors[position])
    cutlass.matmul(a, b)
    torch.testing.assert_close(cutlass.matmul(*factors), 3 * (a @ b))
    d = cutlass.matmul(*factors, a, alpha=0.5, beta=2, bias=bias[0], activation="relu", out=bias.clone())
    torch.testing.assert_close(d, (1.5 * (a @ b) + 2 * a + bias[0]).relu())


@pytest.mark.parametrize("entry", ENTRIES[1:])
@pytest.mark.parametrize("triple", ["function"], indirect=True)
def test_what_reads_memory_warns_of_a_subclass_with_its_own_functions(torch, squares, triple, entry):
    a, b, out = squares
    function = warmed(entry, a, b)
    with pytest.warns(UserWarning, match="Tripled, which defines its own operators"):
        for x in b, 2 * b:  # The second call is a known one.
            torch.testing.assert_close(function(a, triple(x)), a @ x)
        function(a, b, triple(out))
    torch.testing.assert_close(out, a @ b)


@pytest.mark.parametrize("triple", ["function"], indirect=True)
def test_such_a_subclass_is_read_where_pytorch_has_no_product(torch, squares, triple):
    a, b, _ = squares
    i, j = ((x * 20).to(torch.int8) for x in (a, b))
    with pytest.warns(UserWarning, match="Tripled"):
        assert cutlass.matmul(triple(i), j).cpu().equal(i.cpu().int() @ j.cpu().int())
    with pytest.warns(UserWarning, match="Tripled"):
        torch.testing.assert_close(cutlass.matmul(a, triple(b), batch_invariant=True), a @ b)
    with pytest.warns(UserWarning, match="Tripled"):
        torch.testing.assert_close(cutlass.MatmulPlan(triple(a), b)(triple(a), b), a @ b)


@pytest.mark.parametrize("entry", ENTRIES[1:])
@pytest.mark.parametrize("triple", ["dispatch", "mm-only"], indirect=True)
def test_what_reads_memory_refuses_a_subclass(squares, triple, entry):
    a, b, out = squares
    function, before = warmed(entry, a, b), out.clone()
    with pytest.raises(ValueError, match="Tripled, which defines its own operators"):
        function(a, triple(b), out)
    assert out.equal(before)


@pytest.mark.parametrize("triple", ["dispatch", "mm-only"], indirect=True)
def test_a_subclass_is_refused_where_pytorch_has_no_product(torch, squares, triple):
    a, b, _ = squares
    with pytest.raises(ValueError, match="batch_invariant"):
        cutlass.matmul(triple(a), b, batch_invariant=True)
    with pytest.raises(TypeError, match="int8"):
        cutlass.matmul(triple(a), b, out_dtype=torch.int8)


def test_a_subclass_is_checked_like_a_plain_tensor(torch, squares, triple):
    a, b, c = squares
    for error, words, options in [
        (ValueError, "bias has shape", {"bias": c.expand(2, 8, 8)}),
        (ValueError, "no c", {"beta": 2}),
        (TypeError, "complex", {"alpha": 1j}),
    ]:
        with pytest.raises(error, match=words):
            cutlass.matmul(triple(a), b, **options)
    with pytest.raises(TypeError, match="one type"):
        cutlass.matmul(triple(a), b.double())


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_subclass_that_defines_no_operators_is_plain(torch, squares, entry):
    a, b, _ = squares
    function = warmed(entry, a, b)
    for x in a.as_subclass(type("Named", (torch.Tensor,), {})), torch.nn.Parameter(a, requires_grad=False):
        torch.testing.assert_close(function(x, b), a @ b)


def test_slices_of_wrappers_without_storage(torch, squares):
    from torch.distributed._functional_collectives import AsyncCollectiveTensor

    a, b, _ = squares
    cutlass.matmul(a[2:], b)
    torch.testing.assert_close(cutlass.matmul(AsyncCollectiveTensor(a)[2:], b), a[2:] @ b)


def test_a_slice_of_a_distributed_tensor(torch):
    from torch import distributed
    from torch.distributed.tensor import DTensor, Shard, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    whole = torch.randn(6, 8)
    distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    try:
        for axis in range(2):
            x = DTensor.from_local(whole, init_device_mesh("cpu", (1,)), [Shard(axis)])
            torch.testing.assert_close(cutlass.matmul(x[2:], x.T).full_tensor(), whole[2:] @ whole.T)
    finally:
        distributed.destroy_process_group()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_lazy_conjugates_and_zeros(torch, device, random, requires_grad):
    (z,) = random((4, 4), dtype=torch.cdouble, requires_grad=requires_grad)
    zeros = torch._efficientzerotensor((4, 4), dtype=z.dtype, device=device)
    with torch.set_grad_enabled(requires_grad):
        cutlass.matmul(z, z.mT)
        torch.testing.assert_close(cutlass.matmul(z, z.mH), z @ z.mH)
        torch.testing.assert_close(cutlass.matmul(z, zeros, z.conj()), z.conj())
        torch.testing.assert_close(cutlass.matmul(z.real, z.conj().imag), -z.real @ z.imag)
    out = torch.empty_like(z).conj()
    torch.testing.assert_close(cutlass.matmul(z.data, z.data, out=out), z.data @ z.data)

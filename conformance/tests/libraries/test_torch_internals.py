"""PyTorch's private names are used in one module, and a release without them gives the same results."""

import re

import pytest

from conformance.support.libraries import TORCH_CPU, TORCH_CUDA, on
from conformance.support.processes import ROOT, output, start

# The package sees a PyTorch without private names, while PyTorch itself keeps them.
WITHOUT_PRIVATE_NAMES = """
    import inspect, sys, types
    import pytest, torch
    import cutlass_py as cutlass
    import cutlass_py.torch
    from cutlass_py.backends.arrays import torch_internals

    class Public:
        def __init__(self, module):
            self.module = module

        def __getattr__(self, name):
            if name == "_C":
                return object()
            if name.startswith("_"):
                raise AttributeError(name)
            value = getattr(self.module, name)
            return Public(value) if isinstance(value, types.ModuleType) else value

    users = [module for name, module in sys.modules.items() if name.startswith("cutlass_py")]
    for name, function in inspect.getmembers(torch_internals, inspect.isfunction):
        for module in users:
            if vars(module).get(name) is function:
                setattr(module, name, lambda _, *rest, call=function: call(Public(torch), *rest))

    a, b = (torch.arange(12.0, device=sys.argv[1]).reshape(shape) for shape in [(3, 4), (4, 3)])
    plan, out = cutlass.MatmulPlan(a, b), torch.empty_like(a @ b)
    for _ in range(2):
        for d in cutlass.matmul(a, b), cutlass.matmul(a, b, out=out), plan(a, b):
            assert torch.equal(d, a @ b)
    assert torch.equal(torch.vmap(cutlass.matmul, (0, None))(a, b), a @ b)
    with torch.autocast(sys.argv[1], torch.bfloat16):
        assert cutlass.matmul(a, b).dtype is torch.bfloat16
    with pytest.raises(ValueError, match="do not multiply"):
        cutlass.matmul(a.to("meta"), a.to("meta"))

    w = torch.ones_like(out, requires_grad=True)
    loss = (w * out).sum()
    plan(a, b, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    ours, theirs = (torch.autograd.grad(f(w, a).sum(), w)[0] for f in (cutlass.matmul, torch.matmul))
    print(torch.equal(ours, theirs))
"""


@on(TORCH_CPU, TORCH_CUDA)
def test_the_public_ways_give_the_same_results(library):
    pytest.importorskip("torch")
    assert output(start(WITHOUT_PRIVATE_NAMES, library.device)) == "True"


OLD_RELEASE = """
    import pytest, torch
    import cutlass_py as cutlass

    torch.__version__ = "2.7.1+cu126"
    del torch._C._any_requires_grad
    with pytest.raises(ImportError) as raised:
        cutlass.matmul(torch.ones(2, 2), torch.ones(2, 2))
    print(raised.value)
"""


@pytest.mark.torch
@pytest.mark.usefixtures("torch")
def test_an_old_release_is_refused_by_name():
    assert "needs PyTorch 2.8 or later, but this is 2.7.1+cu126" in output(start(OLD_RELEASE))


def test_one_module_names_what_is_private():
    roots = r"""(?<![.\w])(torch(?!\.ops\.cutlass_py\.)|forward_ad|\["torch"\])"""  # Our operators are ours.
    private = re.compile(rf"{roots}(\.[a-z_]+)*\._[A-Za-z]|\._C\b")
    sources = (ROOT / "cutlass_py").rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text("utf-8"))] == [
        "torch_internals.py"
    ]

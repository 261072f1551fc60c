"""A product with an epilogue function, fused and apart, and their comparison in PyTorch."""

import functools

import cutlass_py as cutlass


def fused(epilogue, **options):
    return lambda a, b, *inputs: cutlass.matmul(a, b, epilogue=epilogue, epilogue_inputs=inputs, **options)


def apart(epilogue):
    return lambda a, b, *inputs: epilogue(a @ b, *inputs)


def assert_alike(torch, ours, theirs, tensors, name="", **tolerances):
    """`ours` and `theirs` agree in inference, in training, and in every gradient."""
    check = functools.partial(torch.testing.assert_close, msg=lambda text: f"{name}: {text}", **tolerances)
    with torch.no_grad():
        check(ours(*tensors), theirs(*tensors))
    leaves = [x for x in tensors if torch.is_tensor(x) and x.requires_grad]
    results = ours(*tensors), theirs(*tensors)
    check(*results)
    grad = torch.randn_like(results[1])
    check(*(torch.autograd.grad(x, leaves, grad, materialize_grads=True) for x in results))

"""The host time of a `Linear` that records gradients, against ``nn.Linear``'s."""

import pytest

from .timing import sample_on_host


@pytest.mark.parametrize("passes", ["forward", "forward and backward"])
def test_host_time(gpu, compare, result, passes):
    from cutlass_py.torch import Linear

    # The layer is small, and a round short, so that the GPU keeps up with the host.
    theirs = gpu.nn.Linear(512, 512, device="cuda", dtype=gpu.bfloat16)
    inputs = [gpu.randn(4, 32, 512, device="cuda", dtype=gpu.bfloat16, requires_grad=True) for _ in range(64)]
    grad = gpu.randn_like(inputs[0])

    def step(layer):
        return lambda x: gpu.autograd.grad(layer(x), (x, layer.weight, layer.bias), grad)

    layers = {"ours": Linear.from_linear(theirs), "nn.Linear": theirs}
    contenders = layers if passes == "forward" else {name: step(layer) for name, layer in layers.items()}
    gpu.testing.assert_close(*(call(inputs[0]) for call in contenders.values()), rtol=2**-6, atol=2**-4)
    sample_on_host(contenders, inputs, 1, gpu.cuda.synchronize)
    compare(sample_on_host(contenders, inputs, 21, gpu.cuda.synchronize))
    result.update(name=f"host time of Linear with gradients, {passes}", unit="of nn.Linear's", at_most=1.3)
    result["value"] = 1 / result["ratio"]

"""Records small layers as AutoGPTQ, AutoAWQ and compressed-tensors write them, and the weights they mean.

`python -m conformance.recordings.checkpoints` needs those three, PyTorch, transformers and accelerate.
"""

import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_name("checkpoints.npz")
OUTPUTS, INPUTS = 32, 64

_WRITERS = "auto-gptq", "autoawq", "compressed-tensors"
_SCHEMES = {
    "int4 groups": ("pack", 4, "int", "group", True),
    "int4 groups with zero points": ("pack", 4, "int", "group", False),
    "int8 channels with zero points": ("pack", 8, "int", "channel", False),
    "int4 tensor with a zero point": ("pack", 4, "int", "tensor", False),
    "unpacked int8 with zero points": ("int", 8, "int", "channel", False),
    "fp8 tensor": ("float", 8, "float", "tensor", True),
    "fp8 blocks": ("float", 8, "float", "block", True),
}


def layers():
    """By name, a layer's tensors, its config, and its weight with a row for each input."""
    with np.load(RECORDING) as arrays:
        return {
            name: (
                {key: arrays[f"{name}/{key}"].view(dtype) for key, dtype in types.items()},
                config,
                arrays[name],
            )
            for name, (config, types) in json.loads(arrays["index"].item())["layers"].items()
        }


def _packer(module):
    """Skips the package's ``__init__``, which needs a transformers of its own day."""
    package = module.partition(".")[0]
    sys.modules.setdefault(package, importlib.util.module_from_spec(importlib.util.find_spec(package)))
    return importlib.import_module(module)


def _on_a_grid(torch, bits, group, groups=None):
    """A layer that codes hold exactly, its scales, and its zero points, which AutoGPTQ needs above 0."""
    scales = 2.0 ** torch.randint(-6, -2, (OUTPUTS, INPUTS // group))
    zeros = torch.randint(1, 1 << bits, scales.shape)
    groups = torch.arange(INPUTS) // group if groups is None else groups
    linear = torch.nn.Linear(INPUTS, OUTPUTS, bias=False)
    linear.weight.data = (torch.randint(1 << bits, linear.weight.shape) - zeros[:, groups]) * scales[
        :, groups
    ]
    return linear, scales, zeros


def _gptq(torch, bits, group_size, desc_act=False):
    group = INPUTS if group_size == -1 else group_size
    groups = (torch.randperm if desc_act else torch.arange)(INPUTS) // group
    linear, scales, zeros = _on_a_grid(torch, bits, group, groups)
    packer = _packer("auto_gptq.nn_modules.qlinear.qlinear_cuda")
    packed = packer.QuantLinear(bits, group_size, INPUTS, OUTPUTS, False)
    packed.pack(linear, scales, zeros, groups.int())
    config = {"quant_method": "gptq", "bits": bits, "group_size": group_size, "desc_act": desc_act}
    return packed.state_dict(), config, linear.weight.data


def _awq(torch):
    linear, scales, zeros = _on_a_grid(torch, 4, 32)
    packer = _packer("awq.modules.linear.gemm")
    packed = packer.WQLinear_GEMM.from_linear(linear, 4, 32, scales=scales.T, zeros=zeros.T)
    config = {"quant_method": "awq", "bits": 4, "group_size": 32, "zero_point": True, "version": "gemm"}
    return packed.state_dict(), config, linear.weight.data


def _compressed(torch, storage, bits, type, strategy, symmetric):
    from compressed_tensors import BaseCompressor, QuantizationConfig
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme

    shape, sizes = {
        "tensor": ((1,), {}),
        "channel": ((OUTPUTS, 1), {}),
        "group": ((OUTPUTS, 2), {"group_size": 32}),
        "block": ((2, 3), {"block_structure": [16, 24]}),
    }[strategy]
    weights = QuantizationArgs(num_bits=bits, type=type, strategy=strategy, symmetric=symmetric, **sizes)
    scheme, format = QuantizationScheme(targets=["Linear"], weights=weights), f"{storage}-quantized"
    state = {
        "weight": torch.randn(OUTPUTS, INPUTS),
        "weight_scale": (1 + torch.rand(shape)) / 2 ** (bits - 1),
    }
    if not symmetric:
        state["weight_zero_point"] = torch.randint(-5, 0, shape, dtype=torch.int8)
    compressor = BaseCompressor.get_value_from_registry(format)
    tensors = compressor.compress(state, scheme)
    config = QuantizationConfig(config_groups={"group_0": scheme}, format=format).model_dump(mode="json")
    return tensors, config, compressor.decompress(tensors, scheme)["weight"]


def _bytes(torch, tensor):
    """A file of NumPy's cannot hold fp8."""
    return tensor.flatten().view(torch.uint8).reshape(*tensor.shape[:-1], -1).numpy()


def main():
    import torch

    torch.manual_seed(0)
    written = {
        "gptq": _gptq(torch, 4, 32),
        "gptq of 8 bits and one group": _gptq(torch, 8, -1),
        "gptq with desc_act": _gptq(torch, 4, 16, desc_act=True),
        "awq": _awq(torch),
        **{name: _compressed(torch, *scheme) for name, scheme in _SCHEMES.items()},
    }
    arrays, index = {}, {}
    for name, (tensors, config, weight) in written.items():
        index[name] = config, {key: str(x.dtype).removeprefix("torch.") for key, x in tensors.items()}
        arrays |= {f"{name}/{key}": _bytes(torch, x) for key, x in tensors.items()}
        arrays[name] = weight.T.numpy()
    versions = {name: importlib.metadata.version(name) for name in _WRITERS}
    np.savez_compressed(RECORDING, index=json.dumps({"versions": versions, "layers": index}), **arrays)


if __name__ == "__main__":
    main()

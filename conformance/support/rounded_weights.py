"""What `accelerate` documents that `weights` does to a weight, in PyTorch's own arithmetic."""

FORMATS = ["fp8", "int8", "int4"]


def round_weight(weight, format):
    """In place. Its inputs are along its last axis."""
    import torch

    largest, group = {"fp8": (448, weight.shape[-1]), "int8": (127, weight.shape[-1]), "int4": (7, 128)}[
        format
    ]
    for part in weight.detach().split(group, -1):
        scale = part.abs().amax(-1, keepdim=True) / largest
        codes = (part / scale).to(torch.float8_e4m3fn).float() if format == "fp8" else (part / scale).round()
        part.copy_(codes * scale)

"""Refuses a PyTorch that is too old, before anything is registered with it."""

import torch

if [int(x) for x in torch.__version__.split(".")[:2]] < [2, 8]:
    raise ImportError(f"cutlass_py needs PyTorch 2.8 or later, but this is {torch.__version__}")

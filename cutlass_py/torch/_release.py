"""Refuses a PyTorch that is too old, before anything is registered with it."""

import re

import torch

# Sphinx imports this with a mock of PyTorch, whose version is no number.
if re.match(r"1\.|2\.[0-7]\.", str(torch.__version__)):
    raise ImportError(f"cutlass_py needs PyTorch 2.8 or later, but this is {torch.__version__}")

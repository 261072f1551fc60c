"""Our forms of transformers' modules. Only `accelerate` imports this, and only after transformers."""

from __future__ import annotations

import torch
import transformers
from torch import Tensor, nn
from transformers import pytorch_utils

from ._attention import attention, row_sums
from ._fusion import known_class
from ._linear import linear

_ATTENTION = "cutlass_py"

_NORMS = {
    "transformers.models.llama.modeling_llama.LlamaRMSNorm",
    "transformers.models.mistral.modeling_mistral.MistralRMSNorm",
    "transformers.models.qwen2.modeling_qwen2.Qwen2RMSNorm",
    "transformers.models.qwen3.modeling_qwen3.Qwen3RMSNorm",
}


class Conv1D(pytorch_utils.Conv1D):
    """GPT-2's linear layer, whose weight is ``(in, out)``, with the options of `Linear`."""

    activation: str | None = None
    tf32 = batch_invariant = False

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias, self.activation, self.tf32, self.batch_invariant, True)

    def __repr__(self) -> str:
        return f"Conv1D(nf={self.nf}, nx={self.nx}, activation={self.activation!r})"


class RMSNorm(nn.Module):
    """Llama's, without PyTorch's ``mean``, whose order of adding on a GPU depends on the batch."""

    def forward(self, hidden_states: Tensor) -> Tensor:
        x = hidden_states.float()
        variance = row_sums(x * x) / x.shape[-1]
        return self.weight * (x * torch.rsqrt(variance + self.variance_epsilon)).to(hidden_states.dtype)


LAYERS = {pytorch_utils.Conv1D: Conv1D}

_HAS_INTERFACE = not transformers.__version__.startswith("4.")
if _HAS_INTERFACE:
    from transformers.masking_utils import AttentionMaskInterface, eager_mask

    transformers.AttentionInterface.register(_ATTENTION, attention)
    AttentionMaskInterface.register(_ATTENTION, eager_mask)  # An unknown name would get no mask at all.


def make_invariant(model: nn.Module, attentions: list[nn.Module]) -> dict[nn.Module, str]:
    """Give `model` our attention and norms. Returns what the norms, and those of `attentions`, now are."""
    for whole in _pretrained_models(model) if _HAS_INTERFACE else ():
        # A model that can run on PyTorch's attention asks for nothing that ours lacks.
        if all(part._supports_sdpa for part in _pretrained_models(whole)):
            whole.set_attn_implementation(_ATTENTION)
    for module in model.modules():
        if known_class(module) in _NORMS:
            module.__class__ = RMSNorm

    notes = {x: "batch-invariant RMSNorm" for x in model.modules() if isinstance(x, RMSNorm)}
    for module in attentions:
        if getattr(getattr(module, "config", None), "_attn_implementation", None) == _ATTENTION:
            notes[module] = "batch-invariant attention"
    return notes


def _pretrained_models(model: nn.Module) -> list[transformers.PreTrainedModel]:
    return [x for x in model.modules() if isinstance(x, transformers.PreTrainedModel)]

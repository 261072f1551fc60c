"""A whole Llama-3-8B and a layer of Qwen3-30B-A3B, in bf16 with random weights: accelerated and eager."""

import copy

import torch
import transformers
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

from cutlass_py.torch import accelerate

from .models import LLAMA, assert_near, build, synchronize
from .timing import sample_on_gpu, sample_on_host

WHOLE_LLAMA = LLAMA | {"num_hidden_layers": 32}
QWEN3_MOE = {"hidden_size": 2048, "moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8}


def llama(sizes=WHOLE_LLAMA, device="cuda"):
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = build(transformers.LlamaConfig(**sizes), device, torch.bfloat16).eval().requires_grad_(False)
    for (
        layer
    ) in model.model.layers:  # Full-sized random branches would magnify each rounding, layer by layer.
        layer.self_attn.o_proj.weight /= 64
        layer.mlp.down_proj.weight /= 64
    return model


@torch.no_grad()
def prefill(eager, length):
    """Each side's microseconds for a prompt."""
    models = _beside(eager)
    tokens = torch.randint(eager.config.vocab_size, (1, length), device=eager.device)
    calls = {name: lambda _, x=model: x(tokens, logits_to_keep=1).logits for name, model in models.items()}
    return _race(calls, 0.05, is_graphed=False)


@torch.no_grad()
def decode(eager, weights, context):
    """Each side's microseconds for the token after `context` others: from Python, and from a CUDA graph."""
    models, oracle = _beside(eager, weights), copy.deepcopy(eager)
    for ours, theirs in zip(models["ours"].modules(), oracle.modules(), strict=True):
        if isinstance(theirs, torch.nn.Linear):
            theirs.weight.copy_(ours.weight.dequantize())
    tokens = torch.randint(eager.config.vocab_size, (1, context + 1), device=eager.device)
    past = eager(tokens[:, :-1], logits_to_keep=1).past_key_values

    def logits(model):
        cache = copy.copy(past)  # Every step starts from the same keys and values.
        cache.layers = [*map(copy.copy, past.layers)]
        return model(tokens[:, -1:], past_key_values=cache).logits

    assert_near(logits(models["ours"]), logits(oracle), 0.05)
    calls = {name: lambda _, x=model: logits(x) for name, model in models.items()}
    return {is_graphed: _race(calls, None, is_graphed) for is_graphed in {False, tokens.is_cuda}}


@torch.no_grad()
def experts(tokens, is_graphed, sizes=QWEN3_MOE, device="cuda"):
    """Each side's microseconds for the router and the experts. PyTorch's run on its grouped product."""
    torch.manual_seed(0)
    config = transformers.Qwen3MoeConfig(**sizes, experts_implementation="grouped_mm", norm_topk_prob=True)
    with torch.device(device):
        eager = Qwen3MoeSparseMoeBlock(config).bfloat16()
        x = torch.randn(1, tokens, config.hidden_size, dtype=torch.bfloat16)
    for weight in eager.parameters():
        weight.normal_(0, 0.02)
    return _race(
        {name: lambda _, block=block: block(x) for name, block in _beside(eager).items()}, 0.02, is_graphed
    )


def _beside(eager, weights=None):
    accelerate(ours := copy.deepcopy(eager), weights=weights)
    return {"ours": ours, "eager": eager}


def _race(calls, tolerance, is_graphed):
    results = [call(None) for call in calls.values()]
    if tolerance:
        assert_near(*results, tolerance)
    if is_graphed:
        return sample_on_gpu(calls, [None])
    waiting = {name: lambda x, call=call: (call(x), synchronize()) for name, call in calls.items()}
    return sample_on_host(waiting, [None])

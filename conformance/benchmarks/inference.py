"""A whole Llama-3-8B and a layer of Qwen3-30B-A3B, in bf16 with random weights. Each is run by `turns`."""

import contextlib
import copy

import torch
import transformers
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

from cutlass_py.torch import accelerate

from .models import LLAMA, assert_near, build, difference, synchronize
from .timing import sample_on_gpu, sample_on_host
from .turns import serve

WHOLE_LLAMA = LLAMA | {"num_hidden_layers": 32}
QWEN3_MOE = {"hidden_size": 2048, "moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8}


def llama(sizes=WHOLE_LLAMA, length=2048, context=512, device="cuda"):
    """Each side's microseconds for a prompt, and for the token after `context` others with int4 weights."""
    eager = _build_llama(sizes, device)
    tokens = torch.randint(eager.config.vocab_size, (1, length), device=device)
    past = eager(tokens[:, :context], logits_to_keep=1).past_key_values

    def next_logits(model):
        cache = copy.copy(past)  # Every step starts from the same keys and values.
        cache.layers = [*map(copy.copy, past.layers)]
        return model(tokens[:, -1:], past_key_values=cache).logits

    def checked_calls(run, weights=None):
        ours = _accelerated_twin(eager, weights)
        exact = _in_float32(run, eager)
        assert_near(run(ours), exact, 2 * difference(run(eager), exact))
        torch.cuda.empty_cache()  # Other benchmarks share the GPU.
        return _calls(run, ours, eager)

    prefill = checked_calls(lambda model: model(tokens, logits_to_keep=1).logits)
    decode = checked_calls(next_logits, "int4")
    return lambda: {"prefill": _race(prefill, False), "decode": [_race(decode, x) for x in (False, True)]}


def experts(sizes=QWEN3_MOE, device="cuda"):
    """Each side's microseconds for the router and the experts, by tokens: from Python, and from a CUDA graph.

    PyTorch's experts run on its grouped product.
    """
    torch.manual_seed(0)
    config = transformers.Qwen3MoeConfig(**sizes, experts_implementation="grouped_mm", norm_topk_prob=True)
    with torch.device(device):
        eager = Qwen3MoeSparseMoeBlock(config).bfloat16()
    for weight in eager.parameters():
        weight.normal_(0, 0.02)
    ours, calls = _accelerated_twin(eager), {}
    for tokens in 32, 4096:
        x = torch.randn(1, tokens, config.hidden_size, dtype=torch.bfloat16, device=device)
        assert_near(ours(x), eager(x), 0.02)
        calls[tokens] = _calls(lambda block, x=x: block(x), ours, eager)
    return lambda: {n: [_race(each, is_graphed) for is_graphed in (False, True)] for n, each in calls.items()}


def _build_llama(sizes, device):
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = build(transformers.LlamaConfig(**sizes), device, torch.bfloat16).eval()
    # Full-sized random branches would magnify each rounding, layer by layer.
    for layer in model.model.layers:
        layer.self_attn.o_proj.weight /= 64
        layer.mlp.down_proj.weight /= 64
    return model


def _accelerated_twin(eager, weights=None):
    """It shares `eager`'s parameters. If it quantizes them, `eager` is given the rounded values."""
    ours = copy.deepcopy(eager, {id(x): x for x in eager.parameters()})
    accelerate(ours, weights=weights)
    for layer, original in zip(ours.modules(), eager.modules(), strict=True):
        if weights and isinstance(original, torch.nn.Linear):
            original.weight.copy_(layer.weight.dequantize())
    return ours


def _in_float32(run, model):
    """One module is widened at a time, to save memory."""

    def widen(module, _):
        module.float()

    def narrow(module, *_):
        module.bfloat16()

    with contextlib.ExitStack() as hooks:
        for module in (x for x in model.modules() if hasattr(x, "weight")):
            hooks.enter_context(module.register_forward_pre_hook(widen))
            hooks.enter_context(module.register_forward_hook(narrow))
        return run(model)


def _calls(run, ours, eager):
    return {"ours": lambda _: run(ours), "eager": lambda _: run(eager)}


def _race(calls, is_graphed):
    if is_graphed:
        return sample_on_gpu(calls, [None])
    waiting = {name: lambda x, call=call: (call(x), synchronize()) for name, call in calls.items()}
    return sample_on_host(waiting, [None])


if __name__ == "__main__":
    with torch.no_grad():
        serve(llama, experts)

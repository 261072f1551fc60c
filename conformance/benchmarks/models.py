"""Whole models, accelerated and eager. Each benchmark is run by `turns`."""

import copy
import time

import numpy as np
import torch
import transformers

from cutlass_py.torch import accelerate

from .timing import sample_on_host
from .turns import serve

LLAMA = {  # Four of Llama-3-8B's 32 layers.
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 4,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
# GPT-2's own "gelu_new" is eight of PyTorch's kernels, and so would flatter us.
GPT2 = {"vocab_size": 50304, "activation_function": "gelu_pytorch_tanh", "use_cache": False}
PROMPTS = 40


def build(config, device, dtype):
    torch.manual_seed(0)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)


def synchronize():
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def seconds(function, *arguments):
    synchronize()
    start = time.perf_counter()
    function(*arguments)
    synchronize()
    return time.perf_counter() - start


def difference(actual, expected):
    return ((actual.float() - expected.float()).norm() / expected.float().norm()).item()


def assert_near(ours, eager, tolerance):
    error = difference(ours, eager)
    assert error < tolerance, f"the relative difference from eager PyTorch is {error:.3g}"


def prefill(sizes=LLAMA, longest=4000, device="cuda"):
    """Each side's seconds for the first prompts, for those of new lengths, and for those again."""
    # cuDNN's attention plans each new length, at the cost of whichever model meets it first.
    torch.backends.cuda.enable_cudnn_sdp(False)
    eager = build(transformers.LlamaConfig(**sizes), device, torch.bfloat16).eval()
    models = {"ours": copy.deepcopy(eager), "eager": eager}
    tokens = torch.randint(sizes["vocab_size"], (1, longest), device=device)
    between = np.random.default_rng(0).permutation(np.arange(6, longest))[: 2 * PROMPTS - 2].tolist()
    first, further = [5, longest, *between[PROMPTS:]], between[:PROMPTS]

    @torch.inference_mode()
    def logits(name, length):
        return models[name](tokens[:, :length], logits_to_keep=1, use_cache=False).logits

    def total(lengths):
        sums = dict.fromkeys(models, 0.0)
        for i, length in enumerate(lengths):
            for name in sorted(models, reverse=i % 2 == 1):
                sums[name] += seconds(logits, name, length)
        return sums

    def measure():
        setup = seconds(accelerate, models["ours"])
        figures = {"accelerate": setup, "first": total(first), "further": total(further)}
        figures["warm"] = [total(further) for _ in range(3)]
        for length in 5, further[0], longest:
            assert_near(logits("ours", length), logits("eager", length), 0.1)
        return figures

    for length in 5, longest:  # Neither side is charged for loading PyTorch's kernels, or for its pool.
        logits("eager", length)
    return measure


def training_models(sizes=GPT2, device="cuda", is_compiled=False):
    """If `is_compiled`, each block and the loss are: the whole model would take a minute longer."""
    eager = build(transformers.GPT2Config(**sizes), device, torch.float32).train()
    models = {"ours": copy.deepcopy(eager), "PyTorch": eager}
    with torch.autocast(device, torch.bfloat16):
        accelerate(models["ours"])
    for model in models.values() if is_compiled else ():
        model.loss_function = torch.compile(model.loss_function, dynamic=False)
        for block in model.transformer.h:
            block.compile(fullgraph=True, dynamic=False)
    return models


def backward(model, tokens):
    model.zero_grad()
    with torch.autocast(tokens.device.type, torch.bfloat16):
        loss = model(tokens, labels=tokens).loss
    loss.backward()


def stepper(model):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step(tokens):
        backward(model, tokens)
        optimizer.step()
        synchronize()

    return step


def training(is_compiled=False, sizes=GPT2, batch=(8, 1024), device="cuda"):
    """Microseconds of each side's steps, under autocast and with AdamW."""
    models = training_models(sizes, device, is_compiled)
    tokens = torch.randint(sizes["vocab_size"], batch, device=device)

    def gradients(model):
        torch.manual_seed(0)  # Both sides drop the same values.
        backward(model, tokens)
        return torch.cat([x.grad.flatten() for x in model.parameters()])

    def measure():
        sample_on_host(steps, [tokens], 2)
        return sample_on_host(steps, [tokens], 41)

    assert_near(*map(gradients, models.values()), 0.1)
    torch.cuda.empty_cache()
    steps = {name: stepper(model) for name, model in models.items()}
    return measure


def compiled_training():
    return training(is_compiled=True)


if __name__ == "__main__":
    serve(prefill, training, compiled_training)

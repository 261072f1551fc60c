"""All of all-MiniLM-L6-v2 in f16, after `cutlass_py.torch.accelerate`.

    pip install torch transformers
    python docs/examples/minilm_torch.py [--gpu] [--model NAME_OR_FOLDER]

It compares the sentences' embeddings with those of the original in f32. On a GPU it also times both in f16.
"""

import argparse
import copy
import statistics
import sys
import time

import torch
from transformers import AutoModel, AutoTokenizer

from cutlass_py.torch import accelerate

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "The river rose all night, and by morning the lower road was under water.",
    "Heavy rain flooded the valley and closed the highway.",
    "Whisk the eggs with the sugar until the mixture is pale.",
    "A fast answer is worth nothing if one number in it is wrong.",
    "Short one.",
]
LEAST_COSINE = 0.999


def embed(model, tokens):
    """The mean of each sentence's tokens, of length 1."""
    states = model(**tokens).last_hidden_state.float()
    return torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1))


def milliseconds(models, tokens, rounds=9):
    """The median time of each model, which take turns."""
    samples = [[] for _ in models]
    for _ in range(rounds):
        for model, times in zip(models, samples, strict=True):
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(5):
                embed(model, tokens)
            torch.cuda.synchronize()
            times.append((time.perf_counter() - start) * 1e3 / 5)
    return map(statistics.median, samples)


@torch.inference_mode()
def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default=MODEL, help="a name on huggingface.co, or a folder")
    parser.add_argument("--gpu", action="store_true", help="run on a GPU, and time it")
    options = parser.parse_args(arguments)
    device = "cuda" if options.gpu else "cpu"

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    original = AutoModel.from_pretrained(options.model, add_pooling_layer=False).to(device, torch.float32)
    eager = copy.deepcopy(original).half()
    ours = copy.deepcopy(eager)
    print(accelerate(ours))

    tokens = tokenizer(SENTENCES, padding=True, return_tensors="pt").to(device)
    cosine = (embed(ours, tokens) * embed(original, tokens)).sum(1).min().item()
    print(f"Least cosine with the original's embeddings: {cosine:.6f} (allowed: {LEAST_COSINE})")

    for copies in (1, 200) if options.gpu else ():
        tokens = tokenizer(SENTENCES * copies, padding="max_length", max_length=128, return_tensors="pt")
        theirs, mine = milliseconds((eager, ours), tokens.to(device))
        print(f"{len(SENTENCES) * copies:4} x 128 tokens: {mine:.2f} ms, against PyTorch's {theirs:.2f} ms")
    return 0 if cosine > LEAST_COSINE else 1


if __name__ == "__main__":
    sys.exit(main())

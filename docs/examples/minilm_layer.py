"""The first encoder layer of all-MiniLM-L6-v2, with its real weights and every product through `matmul`.

    pip install huggingface_hub safetensors tokenizers
    python docs/examples/minilm_layer.py [--gpu] [--model NAME_OR_FOLDER]

It runs in f16, lists the kernel of each product, and checks the output against float64.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import cutlass_py as cutlass

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYER = "encoder.layer.0."
SENTENCES = [
    "A fast answer is worth nothing if one number in it is wrong.",
    "Each head reads its own part of every row, in place.",
    "The river rose all night, and by morning the lower road was under water.",
    "Short one.",
]
# Of an output's size, or of 1. f16 rounds by 2**-11, a dozen times in a row, and softmax magnifies that.
TOLERANCE = 0.01


def encoder_layer(x, mask, weights, config, matmul):
    """BERT's layer. `x` is (batch, tokens, width), and `mask` is added to the attention scores."""
    xp = np if isinstance(x, np.ndarray) else sys.modules["cupy"]
    batch, tokens, width = x.shape
    heads = config["num_attention_heads"]

    def linear(name, x, residual=None, activation=None):
        weight, bias = weights[f"{LAYER}{name}.weight"], weights[f"{LAYER}{name}.bias"]
        return matmul(x, weight.T, residual, bias=bias, activation=activation)

    def by_head(x):
        """A (batch, head, token, feature) view. Its batch axes do not merge, and nothing is copied."""
        return x.reshape(batch, tokens, heads, -1).transpose(0, 2, 1, 3)

    q, k, v = (by_head(linear(f"attention.self.{name}", x)) for name in ("query", "key", "value"))
    scores = matmul(q, k.swapaxes(-1, -2), bias=mask, alpha=1 / math.sqrt(width // heads))
    context = xp.empty_like(x)
    matmul(softmax(xp, scores), v, out=by_head(context))

    x = linear("attention.output.dense", context, residual=x)
    x = layer_norm(x, weights, f"{LAYER}attention.output.LayerNorm", config)
    hidden = linear("intermediate.dense", x, activation="gelu")
    return layer_norm(linear("output.dense", hidden, residual=x), weights, f"{LAYER}output.LayerNorm", config)


def softmax(xp, x):
    powers = xp.exp(widened(x) - x.max(-1, keepdims=True))
    return (powers / powers.sum(-1, keepdims=True)).astype(x.dtype)


def layer_norm(x, weights, name, config):
    centred = widened(x) - widened(x).mean(-1, keepdims=True)
    deviation = ((centred * centred).mean(-1, keepdims=True) + config["layer_norm_eps"]) ** 0.5
    return (centred / deviation * weights[f"{name}.weight"] + weights[f"{name}.bias"]).astype(x.dtype)


def widened(x):
    return x.astype(np.promote_types(x.dtype, np.float32))


def load(model):
    """The embedded sentences, their mask, the layer's weights (all in float64) and the configuration."""
    folder = Path(model)
    if not folder.is_dir():
        from huggingface_hub import snapshot_download

        files = ["config.json", "model.safetensors", "tokenizer.json"]
        folder = Path(snapshot_download(model, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    stored = load_file(folder / "model.safetensors")
    weights = {name: each.astype(float) for name, each in stored.items() if name.startswith(("embed", LAYER))}

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
        tokenizer = tokenizer.compile()
    encodings = tokenizer.encode_batch(SENTENCES)  # Its own settings pad them to 128 tokens.
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.where([encoding.attention_mask for encoding in encodings], 0.0, -1e4)[:, None, None, :]
    words, positions, types = (
        weights.pop(f"embeddings.{kind}_embeddings.weight") for kind in ("word", "position", "token_type")
    )
    x = layer_norm(words[ids] + positions[: ids.shape[1]] + types[0], weights, "embeddings.LayerNorm", config)
    return x, mask, {name: each for name, each in weights.items() if name.startswith(LAYER)}, config


def float64_matmul(a, b, c=None, *, alpha=1, bias=None, activation=None, out=None):
    d = alpha * (a @ b) + sum(addend for addend in (c, bias) if addend is not None)
    if activation == "gelu":
        d = d / 2 * np.vectorize(math.erfc)(-d / math.sqrt(2))
    return np.positive(d, out=out)


def listed_matmul(a, b, c=None, **options):
    kernel = cutlass.MatmulPlan(a, b, c, **options).description.name
    print(f"{a.shape!s:>18} @ {b.shape!s:<18} {kernel}")
    return cutlass.matmul(a, b, c, **options)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default=MODEL, help="a name on huggingface.co, or a folder")
    parser.add_argument("--gpu", action="store_true", help="run on CuPy arrays")
    options = parser.parse_args(arguments)
    xp = __import__("cupy") if options.gpu else np

    def half(array):
        return xp.asarray(array.astype(np.float16))

    x, mask, weights, config = load(options.model)
    halves = {name: half(each) for name, each in weights.items()}
    output = encoder_layer(half(x), half(mask), halves, config, listed_matmul)

    expected = encoder_layer(x, mask, weights, config, float64_matmul)
    error = np.max(abs((output.get() if options.gpu else output) - expected) / np.maximum(abs(expected), 1))
    print(f"Largest error against float64, of {expected.size:,} outputs: {error:.4f} (allowed: {TOLERANCE})")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())

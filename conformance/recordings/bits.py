"""Records hashes of what a GPU returns for seeded batch-invariant products.

`python -m conformance.recordings.bits [FILE]` needs a Hopper GPU, and PyTorch for fp8.
"""

import hashlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance.support.hard_values import KINDS, Values, arguments, compute
from conformance.support.libraries import TORCH_CUDA
from conformance.support.products import OPERAND_TYPES, Product

RECORDING = Path(__file__).with_name("bits.json")
VERSION = 1

_WIDEST = {"s8": "s32", "u8": "s32", "f64": "f64", "c64": "c64", "c128": "c128"}
_OTHER = {"s8": "s8", "u8": "f16", "f64": "f32", "c64": "c128", "c128": "c64", "f32": "bf16", "tf32": "e4m3"}
_PARTNERS = {"s8": "u8", "u8": "s8", "e4m3": "e5m2", "e5m2": "e4m3"}


def problems():
    """By name, a product and its kind of values: each type and kind, with each of three epilogues."""
    found = {}
    for type in OPERAND_TYPES:
        is_complex = type.startswith("c")
        for kind in KINDS[:2] if type in ("s8", "u8") else KINDS:
            for form in ("sums", "linear", "function"):
                name = f"{type}-{kind}-{form}"
                seed = int(digest(name.encode()), 16)
                m, n, k = (
                    int(Values([seed, i]).integers(1, most, 1)[0]) for i, most in enumerate((40, 6, 24))
                )
                # Sizes of one alignment share kernels.
                m, n, k = m + 1, 8 * n, 16 * (k if kind != "bits" and not is_complex else k // 4 + 1) + 8
                options, fields = {"batch_invariant": True}, {"out_type": _WIDEST.get(type, "f32")}
                if form == "linear":
                    options |= {"alpha": 0.3 - 0.7j if is_complex else 0.3, "beta": -1.7}
                    options |= {} if is_complex else {"activation": "relu"}
                    fields = {"c": (2, m, n), "bias": (n,), "b_type": _PARTNERS.get(type)}
                elif form == "function":
                    options |= {"alpha": -3, "epilogue": "gate" if is_complex else "leaky"}
                    fields = {"out_type": _OTHER.get(type, "f32" if type == "bf16" else "e5m2")}
                found[name] = Product((2, m, k), (2, k, n), type, **fields, options=options, seed=seed), kind
    return found


def digest(*buffers):
    return hashlib.sha256(b"".join(buffers)).hexdigest()[:16]


def entry(arrays, result):
    """The inputs' hash shows whether a mismatch is the model's fault."""
    return f"{digest(*(array.tobytes() for array in arrays.values()))} {digest(result.tobytes())}"


def main(file=RECORDING):
    def run(problem):
        arrays, options = arguments(*problem)
        return entry(arrays, compute(TORCH_CUDA, problem[0], arrays, options))

    card, named = TORCH_CUDA.module.cuda.get_device_name(), problems()
    with ThreadPoolExecutor() as pool:  # For the compiles.
        hashes = dict(zip(named, pool.map(run, named.values()), strict=True))
    Path(file).write_text(json.dumps({"version": VERSION, "card": card, "hashes": hashes}, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

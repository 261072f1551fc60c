"""What each choice of `weights` costs GPT-2, with its real weights, in float32 on a CPU.

`alice.txt` is the opening of Lewis Carroll's "Alice's Adventures in Wonderland" (1865), in the public domain.
"""

from pathlib import Path

import pytest

MODEL = "openai-community/gpt2"


@pytest.mark.parametrize("weights", ["PyTorch", None, "fp8", "int8", "int4"])
def test_perplexity(result, weights):
    transformers = pytest.importorskip("transformers", "5")
    from cutlass_py.torch import accelerate

    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    except OSError as reason:
        pytest.skip(f"the model cannot be loaded: {reason}")
    text = Path(__file__).with_name("alice.txt").read_text(encoding="utf-8").strip()
    ids = tokenizer(text, return_tensors="pt").input_ids
    name = "GPT-2 as it comes" if weights == "PyTorch" else f"GPT-2 accelerated, weights={weights!r}"
    result.update(name=name, unit=f"perplexity on {ids.numel()} tokens")
    if weights != "PyTorch":
        assert len(accelerate(model, weights=weights).replaced) == 49
    result["value"] = model(ids, labels=ids).loss.exp().item()
    result["megabytes"] = sum(x.nbytes for x in (*model.parameters(), *model.buffers())) / 1e6

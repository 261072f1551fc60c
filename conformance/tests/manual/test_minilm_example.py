"""The example on a real model. MINILM_FOLDER may name a copy of it, for a machine without a network."""

import os
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from conformance.support.processes import ROOT


@pytest.fixture(scope="module")
def example():
    for package in ("safetensors", "tokenizers"):
        pytest.importorskip(package)
    example = SimpleNamespace(**runpy.run_path(str(ROOT / "docs/examples/minilm_layer.py")))
    example.model = os.environ.get("MINILM_FOLDER", example.MODEL)
    try:
        example.inputs = example.load(example.model)
    except (ImportError, OSError) as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the model cannot be loaded: {error}")
    return example


def test_on_the_cpu(example, capsys):
    assert example.main(["--model", example.model]) == 0
    assert capsys.readouterr().out.count(" @ ") == 8


@pytest.mark.gpu
def test_on_the_gpu(example, capsys):
    import cupy

    assert example.main(["--model", example.model, "--gpu"]) == 0
    if cupy.cuda.Device().compute_capability == "90":
        assert "wgmma" in capsys.readouterr().out


@pytest.mark.torch
def test_float64_layer_is_pytorchs(example):
    torch = pytest.importorskip("torch")
    x, mask, weights, config = example.inputs
    sizes = (config[name] for name in ("hidden_size", "num_attention_heads", "intermediate_size"))
    layer = torch.nn.TransformerEncoderLayer(
        *sizes, 0, "gelu", config["layer_norm_eps"], True, dtype=torch.float64
    )
    sources = {
        "self_attn.in_proj_": ["attention.self.query", "attention.self.key", "attention.self.value"],
        "self_attn.out_proj.": ["attention.output.dense"],
        "norm1.": ["attention.output.LayerNorm"],
        "linear1.": ["intermediate.dense"],
        "linear2.": ["output.dense"],
        "norm2.": ["output.LayerNorm"],
    }
    layer.load_state_dict(
        {
            theirs + kind: torch.tensor(
                np.concatenate([weights[f"{example.LAYER}{name}.{kind}"] for name in ours])
            )
            for theirs, ours in sources.items()
            for kind in ("weight", "bias")
        }
    )
    expected = layer(torch.tensor(x), src_key_padding_mask=torch.tensor(mask[:, 0, 0] < 0)).detach()
    actual = example.encoder_layer(*example.inputs, example.float64_matmul)
    np.testing.assert_allclose(actual, expected.numpy(), rtol=0, atol=1e-10)


@pytest.mark.torch
@pytest.mark.parametrize("flags", [[], pytest.param(["--gpu"], marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
def test_whole_model_accelerated(example, flags, capsys):
    for package in ("torch", "transformers"):
        pytest.importorskip(package)
    main = runpy.run_path(str(ROOT / "docs/examples/minilm_torch.py"))["main"]
    assert main(["--model", example.model, *flags]) == 0
    printed = capsys.readouterr().out
    assert "Replaced 36 of 36 modules" in printed
    assert "encoder.layer.*.intermediate.dense (6): Linear with gelu fused" in printed

"""`accelerate` on whole models, against eager PyTorch."""

import json
import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def models(gpu):
    pytest.importorskip("transformers", "5")
    from . import models

    return models


@pytest.fixture(scope="module")
def llama(request, models, tmp_path_factory):
    """The figures of `models.prefill`, from a new process with an empty cache."""
    process = subprocess.run(
        [sys.executable, "-m", models.__name__],
        cwd=request.config.rootpath,
        # NVRTC also has a cache, in the driver.
        env=os.environ
        | {"CUTLASS_PY_CACHE_DIR": str(tmp_path_factory.mktemp("cache")), "CUDA_CACHE_DISABLE": "1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(process.stdout)


def microseconds(rounds):
    return {name: [1e6 * each[name] for each in rounds] for name in rounds[0]}


def test_first_prompts(llama, result):
    result.update(name="Llama: accelerate and 40 prompts, empty cache", unit="s more than eager", at_most=4)
    result["accelerate_s"] = llama["accelerate"]
    result["value"] = llama["accelerate"] + llama["first"]["ours"] - llama["first"]["eager"]


def test_new_lengths(llama, compare, result):
    result.update(name="Llama: 40 prompts of new lengths", unit="of eager's speed", at_least=0.97)
    compare(microseconds([llama["further"]]))
    result["value"] = result["ratio"]


def test_warm_prefill(llama, compare, result):
    result.update(name="Llama: the same prompts again", unit="of eager's speed", at_least=1.01)
    compare(microseconds(llama["warm"]))
    result["value"] = result["ratio"]


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_training_step(models, compare, result, mode):
    result.update(name=f"GPT-2: a training step, {mode}", unit="of PyTorch's speed", at_least=1.0)
    compare(models.training_steps(models.training_models(is_compiled=mode == "compiled")))
    result["value"] = result["ratio"]


@pytest.fixture(scope="module")
def inference(models):
    from . import inference

    return inference


@pytest.fixture(scope="module")
def whole_llama(inference):
    return inference.llama()


@pytest.fixture(scope="module")
def decoded(inference, whole_llama):
    return inference.decode(whole_llama, "int4", 512)


@pytest.fixture
def report(compare, result):
    """Records a figure that has no target."""

    def report(name, samples, is_graphed=False):
        result.update(name=name + ", in a CUDA graph" * is_graphed, unit="of eager's speed")
        compare(samples)
        result["value"] = result["ratio"]

    return report


def test_whole_prefill(inference, whole_llama, report):
    report("Llama-3-8B: a prompt of 2,048 tokens", inference.prefill(whole_llama, 2048))


@pytest.mark.parametrize("is_graphed", [False, True])
def test_int4_decode(decoded, report, is_graphed):
    report("Llama-3-8B: one token after 512, int4 against bf16", decoded[is_graphed], is_graphed)


@pytest.mark.parametrize(("tokens", "is_graphed"), [(4096, False), (32, False), (32, True)])
def test_experts(inference, report, tokens, is_graphed):
    report(f"Qwen3-MoE: one layer, {tokens:,} tokens", inference.experts(tokens, is_graphed), is_graphed)

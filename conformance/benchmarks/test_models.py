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


def test_training_step(models, compare, result):
    result.update(name="GPT-2: a training step", unit="of eager's speed", at_least=1.0)
    compare(models.training_steps())
    result["value"] = result["ratio"]

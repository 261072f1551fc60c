"""`accelerate` on whole models, against eager PyTorch."""

import contextlib
import functools
from importlib.util import find_spec

import pytest

from .turns import Process

_MODULES = {
    "prefill": "models",
    "training": "models",
    "compiled_training": "models",
    "llama": "inference",
    "experts": "inference",
}


@pytest.fixture(scope="module")
def figures(request, gpu, tmp_path_factory):
    """A function from a benchmark's name to what it measures. Only `prefill` has an empty cache."""
    if not find_spec("transformers"):
        pytest.skip("needs transformers")
    gpu.cuda.empty_cache()
    # NVRTC also has a cache, in the driver.
    cold = {"CUTLASS_PY_CACHE_DIR": str(tmp_path_factory.mktemp("cache")), "CUDA_CACHE_DISABLE": "1"}
    with contextlib.ExitStack() as stack:
        processes = {}
        for name, module in _MODULES.items():
            environment = cold if name == "prefill" else {}
            processes[name] = Process(f"{__package__}.{module}", name, request.config.rootpath, **environment)
            stack.callback(processes[name].close)
        for process in processes.values():
            process.wait_until_ready()
        yield functools.cache(lambda name: processes[name].measure())


@pytest.fixture
def llama(figures):
    return figures("prefill")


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


@pytest.mark.parametrize(("mode", "name"), [("eager", "training"), ("compiled", "compiled_training")])
def test_training_step(figures, compare, result, mode, name):
    result.update(name=f"GPT-2: a training step, {mode}", unit="of PyTorch's speed", at_least=1.0)
    compare(figures(name))
    result["value"] = result["ratio"]


@pytest.fixture
def report(compare, result):
    """Records a figure that has no target."""

    def report(name, samples, is_graphed=False):
        result.update(name=name + ", in a CUDA graph" * is_graphed, unit="of eager's speed")
        compare(samples)
        result["value"] = result["ratio"]

    return report


def test_whole_prefill(figures, report):
    report("Llama-3-8B: a prompt of 2,048 tokens", figures("llama")["prefill"])


@pytest.mark.parametrize("is_graphed", [False, True])
def test_int4_decode(figures, report, is_graphed):
    samples = figures("llama")["decode"][is_graphed]
    report("Llama-3-8B: one token after 512, int4 against bf16", samples, is_graphed)


@pytest.mark.parametrize("is_graphed", [False, True])
@pytest.mark.parametrize("tokens", [4096, 32])
def test_experts(figures, report, tokens, is_graphed):
    samples = figures("experts")[str(tokens)][is_graphed]
    report(f"Qwen3-MoE: one layer, {tokens:,} tokens", samples, is_graphed)

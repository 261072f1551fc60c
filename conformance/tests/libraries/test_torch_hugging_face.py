"""`accelerate` on transformers' models. The oracle is the unmodified model, in float64."""

import copy
import os

import pytest

import cutlass_py as cutlass

pytestmark = pytest.mark.torch

_SIZES = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
_ENCODER = _SIZES | {"num_attention_heads": 4}
_DECODER = _ENCODER | {"num_key_value_heads": 2, "head_dim": 8}
# Each one's configuration, and the activation that is fused.
TINY = {
    "bert": (_ENCODER, "gelu"),
    "gpt2": ({"vocab_size": 64, "n_embd": 32, "n_layer": 1, "n_head": 4}, "gelu_tanh"),
    "llama": (_DECODER, "silu"),
    "mistral": (_DECODER | {"sliding_window": 4, "hidden_act": "gelu_pytorch_tanh"}, "gelu_tanh"),
    "qwen2": (_DECODER, "silu"),
    "qwen3": (_DECODER, "silu"),
    "roberta": (_ENCODER, "gelu"),
}


@pytest.fixture(scope="module")
def transformers(torch):
    return pytest.importorskip("transformers", "5")


@pytest.fixture
def build(torch, transformers):
    def build(kind, options=None, auto="AutoModel"):
        torch.manual_seed(0)
        # With the usual small weights, attention would be nearly uniform and activations nearly linear.
        config = transformers.AutoConfig.for_model(kind, initializer_range=0.2, **(options or TINY[kind][0]))
        return getattr(transformers, auto).from_config(config, attn_implementation="eager").eval()

    return build


@pytest.fixture
def hopper(torch, device):
    if device == "cuda" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("batch_invariant needs Hopper")


def padded(torch, prompts, side, device="cpu"):
    """The arguments for one batch of `prompts`."""
    pad = torch.nn.utils.rnn.pad_sequence
    ids, mask = (pad(x, True, padding_side=side).to(device) for x in (prompts, [x * 0 + 1 for x in prompts]))
    return {"input_ids": ids, "attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clamp(min=0)}


def random_prompts(torch, *lengths):
    return [torch.randint(3, 64, (length,)) for length in lengths]


def error(actual, expected):
    return ((actual.double() - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("batch_invariant", [False, True])
@pytest.mark.parametrize("kind", TINY)
def test_each_known_block_keeps_its_values_and_gradients(torch, build, kind, batch_invariant):
    model = build(kind)
    oracle = copy.deepcopy(model).double()
    report = cutlass.torch.accelerate(model, batch_invariant=batch_invariant)
    assert not report.left and sum(f"with {TINY[kind][1]} fused" in x for x in report.replaced.values()) == 1
    assert ("batch-invariant attention" in report.replaced.values()) == batch_invariant
    assert cutlass.torch.accelerate(model, batch_invariant=batch_invariant) == report
    assert list(model.state_dict()) == list(oracle.state_dict())

    batch, direction = padded(torch, random_prompts(torch, 7, 3), "right"), torch.randn(10, 32)
    results = []
    for each in model, oracle:
        states = each(**batch).last_hidden_state[batch["attention_mask"].bool()]
        (states * direction).sum().backward()
        results.append(
            [states, torch.cat([x.grad.flatten() for x in each.parameters() if x.grad is not None])]
        )
    assert max(map(error, *results)) < 1e-5


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("gemma2", _DECODER | {"attn_logit_softcapping": 0.5}),
        ("t5", {"vocab_size": 64, "d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 4}),
    ],
)
@pytest.mark.filterwarnings("ignore:the model may still depend")  # An early T5 takes no other attention.
def test_capped_and_biased_scores(torch, build, kind, options):
    model = build(kind, options)
    oracle = copy.deepcopy(model).double()
    cutlass.torch.accelerate(model, batch_invariant=True)
    ids = torch.randint(64, (2, 6))
    batch = {"input_ids": ids} | ({"decoder_input_ids": ids[:, :4]} if kind == "t5" else {})
    assert error(model(**batch).last_hidden_state, oracle(**batch).last_hidden_state) < 1e-5


def test_a_mask_of_truth_values_is_not_added(torch, build):
    model, ids = build("llama"), torch.randint(64, (1, 5))
    expected = model(ids).last_hidden_state
    cutlass.torch.accelerate(model, batch_invariant=True)
    mask = torch.ones(1, 1, 5, 5, dtype=torch.bool).tril()
    assert error(model(ids, attention_mask=mask).last_hidden_state, expected) < 1e-5


def test_an_attention_that_cannot_be_replaced_is_reported(build):
    model = build("bloom", {"vocab_size": 64, "hidden_size": 32, "n_layer": 1, "n_head": 4})
    with pytest.warns(UserWarning, match="may still depend on its batch"):
        report = cutlass.torch.accelerate(model, batch_invariant=True)
    assert report.left == {"h.0.self_attention": "it cannot be given our attention"}


@pytest.mark.parametrize(
    ("options", "message"), [({"s_aux": 1}, "needs s_aux"), ({"is_causal": True}, "no mask")]
)
def test_the_attention_refuses_what_it_would_get_wrong(torch, transformers, build, options, message):
    cutlass.torch.accelerate(model := build("llama"), batch_invariant=True)
    attention = transformers.AttentionInterface()[model.config._attn_implementation]
    with pytest.raises(ValueError, match=message):
        attention(model, *torch.ones(3, 1, 2, 4, 8), None, **options)


def test_an_adapter_on_a_fused_conv1d_is_refused(torch, build):
    cutlass.torch.accelerate(model := build("gpt2"))
    mlp = model.h[0].mlp
    mlp.c_proj = torch.nn.ModuleDict({"base_layer": mlp.c_proj})
    with pytest.raises(ValueError, match="c_fc cannot be replaced"):
        mlp.c_fc = torch.nn.ModuleDict({"base_layer": mlp.c_fc})


def assert_independent_of_batch(torch, model, prompts, device):
    """The first prompt's results have the same bits alone, and padded on either side among the others."""
    length = len(prompts[0])
    alone = model(prompts[0][None].to(device))[0][0]
    assert torch.equal(model(**padded(torch, prompts, "right", device))[0][0, :length], alone)
    assert torch.equal(model(**padded(torch, prompts[::-1], "left", device))[0][-1, -length:], alone)
    return alone


@pytest.mark.usefixtures("hopper")
@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")  # Early releases know no other name.
def test_a_llamas_logits_depend_on_neither_batch_nor_cache(torch, build, device):
    # At 256 features, PyTorch's mean on a GPU adds one row in another order than it does many.
    model = build(
        "llama", _DECODER | {"hidden_size": 256 if device == "cuda" else 32}, "AutoModelForCausalLM"
    )
    model, prompts = model.bfloat16(), random_prompts(torch, 20, 1, 27)
    with torch.no_grad():
        ids = prompts[0][None]
        expected = copy.deepcopy(model).double()(ids).logits[0]
        eager_error = error(model(ids).logits[0], expected)
        cutlass.torch.accelerate(model.to(device), batch_invariant=True)
        alone = assert_independent_of_batch(torch, model, prompts, device)
        assert error(alone.cpu(), expected) < 2 * eager_error

        ids = ids.to(device)
        cache = model(ids[:, :-1], use_cache=True).past_key_values
        assert torch.equal(model(ids[:, -1:], past_key_values=cache).logits[0, 0], alone[-1])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("kind", ["bert", "gpt2", "llama"])
def test_other_models_and_types_do_not_depend_on_the_batch(torch, build, kind, dtype):
    model = build(kind).to(getattr(torch, dtype)).requires_grad_(False)
    cutlass.torch.accelerate(model, batch_invariant=True)
    assert_independent_of_batch(torch, model, random_prompts(torch, 20, 1, 27), "cpu")


def test_autocast_does_not_bring_back_a_dependence(torch, build):
    cutlass.torch.accelerate(model := build("llama"), batch_invariant=True)
    with torch.autocast("cpu", torch.bfloat16):
        assert_independent_of_batch(torch, model, random_prompts(torch, 20, 1, 27), "cpu")


def test_generate_gives_a_padded_prompt_the_same_logits(torch, build):
    cutlass.torch.accelerate(model := build("llama", auto="AutoModelForCausalLM"), batch_invariant=True)
    options = {
        "max_new_tokens": 3,
        "eos_token_id": None,
        "output_logits": True,
        "return_dict_in_generate": True,
    }

    def logits(prompts):
        ids, mask, _ = padded(torch, prompts, "left").values()
        return torch.stack(model.generate(ids, attention_mask=mask, **options).logits)[:, 0]

    prompts = random_prompts(torch, 5, 12)
    assert torch.equal(logits(prompts), logits(prompts[:1]))


def test_pytorchs_layer_norm_is_invariant_as_the_manual_says(torch, device):
    x, norm = torch.randn(300, 768, device=device), torch.nn.LayerNorm(768, device=device)
    assert torch.equal(norm(x[7:8].clone())[0], norm(x)[7])


def test_a_gpt2_trains(torch, build, device):
    model = build("gpt2", auto="AutoModelForCausalLM").to(device, torch.float64)
    oracle, ids = copy.deepcopy(model), torch.randint(64, (2, 16), device=device)
    cutlass.torch.accelerate(model)
    for each in model, oracle:
        each(ids, labels=ids).loss.backward()
    for ours, theirs in zip(model.parameters(), oracle.parameters(), strict=True):
        assert error(ours.grad, theirs.grad) < 1e-5  # The loss is taken in float32.


def pretrained(auto, name):
    try:
        return auto.from_pretrained(name)
    except OSError as reason:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the model cannot be loaded: {reason}")


def test_real_gpt2(torch, transformers):
    model = pretrained(transformers.AutoModelForCausalLM, "openai-community/gpt2").requires_grad_(False)
    tokenizer = pretrained(transformers.AutoTokenizer, "openai-community/gpt2")
    ids = tokenizer("The river rose all night, and by morning the road was", return_tensors="pt").input_ids
    expected = model.double()(ids).logits
    eager_error = error(model.float()(ids).logits, expected)
    words = model.generate(ids, max_new_tokens=4, do_sample=False)

    report = cutlass.torch.accelerate(model)
    assert len(report.replaced) == 49 and not report.left
    assert "transformer.h.*.mlp.c_fc (12): Conv1D with gelu_tanh fused" in str(report)
    assert model.lm_head.weight is model.transformer.wte.weight
    assert error(model(ids).logits, expected) < 4 * eager_error
    assert torch.equal(model.generate(ids, max_new_tokens=4, do_sample=False), words)


def test_real_minilm_does_not_depend_on_its_batch(torch, transformers):
    name = os.environ.get("MINILM_FOLDER", "sentence-transformers/all-MiniLM-L6-v2")
    model = pretrained(transformers.AutoModel, name).requires_grad_(False)
    del model.encoder.layer[1:]  # A batch-invariant product is slow on a CPU.
    tokenizer = pretrained(transformers.AutoTokenizer, name)
    prompts = [torch.tensor(x) for x in tokenizer(["Rain.", "The river rose."]).input_ids]
    expected = copy.deepcopy(model).double()(prompts[0][None])[0][0]
    cutlass.torch.accelerate(model, batch_invariant=True)
    assert error(assert_independent_of_batch(torch, model, prompts, "cpu"), expected) < 1e-5

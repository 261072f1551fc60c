"""`accelerate` on transformers' models. The oracle is the unmodified model, in float64."""

import copy
import os

import pytest

import cutlass_py as cutlass
from conformance.support.rounded_weights import round_weight

pytestmark = pytest.mark.torch

_SIZES = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
_ENCODER = _SIZES | {"num_attention_heads": 4}
_DECODER = _ENCODER | {"num_key_value_heads": 2, "head_dim": 8}
# Each one's configuration, and the activation that is fused.
TINY = {
    "bert": (_ENCODER, "gelu"),
    "gemma": (_DECODER, "gelu_tanh"),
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


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize(("kind", "layer"), [("gpt2", "c_fc"), ("bert", "intermediate.dense")])
def test_lora_on_a_fused_layer(torch, build, kind, layer):
    peft, ids, results = pytest.importorskip("peft"), torch.randint(64, (1, 5)), []
    cutlass.torch.accelerate(ours := build(kind))
    for each in ours, build(kind):
        torch.manual_seed(0)
        model = peft.get_peft_model(
            each, peft.LoraConfig(r=2, target_modules=[layer], init_lora_weights=False)
        )
        results.append([model(ids)[0], model.merge_and_unload()(ids)[0]])
    assert max(map(error, *results)) < 1e-5


_ROUTED = _DECODER | {"num_experts_per_tok": 2, "experts_implementation": "eager"}
# Each one's configuration, and what is fused. gpt_oss has biases, transposed weights and its own gate.
MIXTURES = {
    "qwen3_moe": (_ROUTED | {"num_experts": 6, "moe_intermediate_size": 16}, " with silu fused"),
    "mixtral": (_ROUTED | {"num_local_experts": 3}, " with silu fused"),
    "gpt_oss": (_ROUTED | {"num_local_experts": 4}, ""),
}


@pytest.mark.parametrize("kind", MIXTURES)
def test_experts_keep_their_values_and_gradients(torch, build, kind, device):
    if device == "cuda" and kind == "mixtral":
        pytest.skip("it would only give the GPU more to compile")
    model, ids = build(kind, MIXTURES[kind][0]), torch.randint(64, (2, 5))
    oracle, direction = copy.deepcopy(model).double(), torch.randn(2, 5, 32)
    report = cutlass.torch.accelerate(model.to(device))
    assert (
        not report.left and report.replaced["layers.0.mlp.experts"] == f"grouped experts{MIXTURES[kind][1]}"
    )
    assert cutlass.torch.accelerate(model) == report and [*model.state_dict()] == [*oracle.state_dict()]
    results = []
    for each in model, oracle:
        (each(ids.to(each.device))[0].cpu() * direction).sum().backward()
        with torch.no_grad():
            results.append([each(ids.to(each.device))[0].cpu(), *(x.grad.cpu() for x in each.parameters())])
    assert max(map(error, *results)) < 2e-5


def test_experts_compile_and_skip_those_of_other_ranks(torch, build):
    experts = build("qwen3_moe", MIXTURES["qwen3_moe"][0]).layers[0].mlp.experts.requires_grad_(False)
    x, chosen, shares = torch.randn(3, 32), torch.tensor([[5, 0], [6, 0], [6, 6]]), torch.rand(3, 2)
    expected = experts(x, chosen.clamp(max=5), shares * (chosen < 6))
    cutlass.torch.accelerate(experts)
    for function in (
        experts,
        copy.deepcopy(experts),
        torch.compile(experts, fullgraph=True, backend="aot_eager"),
    ):
        torch.testing.assert_close(function(x, chosen, shares), expected)
    assert experts(x[:0], chosen[:0], shares[:0]).shape == (0, 32)


def test_quantized_experts_give_no_bias_to_another_ranks_token(torch, build):
    experts = build("gpt_oss", MIXTURES["gpt_oss"][0]).layers[0].mlp.experts
    experts.down_proj_bias.data.fill_(1)
    cutlass.torch.accelerate(experts, weights="int8")
    y = experts(torch.randn(2, 32), torch.tensor([[4], [3]]), torch.ones(2, 1))
    y.sum().backward()
    assert not y[0].any() and experts.down_proj_bias.grad.sum(1).tolist() == [0, 0, 0, 32]


def test_experts_that_would_go_wrong_are_left(build):
    model = build("qwen3_moe", MIXTURES["qwen3_moe"][0])
    with pytest.warns(UserWarning, match="experts was left because its routing depends on the batch"):
        cutlass.torch.accelerate(model, batch_invariant=True)
    model.layers[0].mlp.experts.has_something_new = True
    assert [*cutlass.torch.accelerate(model).left.values()] == [
        "it needs has_something_new, which our experts lack"
    ]


@pytest.mark.parametrize(
    ("kind", "weights"), [("gpt2", "int8"), ("llama", "int4"), ("qwen3_moe", "fp8"), ("gpt_oss", "int4")]
)
def test_quantized_models(torch, build, kind, weights, device):
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    model = build(kind, (TINY | MIXTURES)[kind][0]).to(dtype)
    oracle, ids = copy.deepcopy(model).float(), torch.randint(64, (2, 5))
    report = cutlass.torch.accelerate(model.to(device), weights=weights)
    quantized = {name for name, note in report.replaced.items() if note.startswith(weights)}
    assert len(quantized) == {"gpt2": 4, "llama": 7}.get(kind, 5)
    for name, weight in oracle.named_parameters():
        if name.rpartition(".")[0] in quantized and "bias" not in name:
            is_transposed = kind == "gpt2" or (kind == "gpt_oss" and weight.ndim == 3)
            round_weight(weight.mT if is_transposed else weight, weights)
    with torch.no_grad():
        assert error(model(ids.to(device))[0].cpu(), oracle(ids)[0]) < (0.1 if device == "cuda" else 1e-5)
    if device == "cpu":
        direction = torch.randn(32)
        slopes = (
            torch.autograd.grad((f(ids)[0] @ direction).sum(), f.get_input_embeddings().weight)[0]
            for f in (model, oracle)
        )
        assert error(*slopes) < 1e-4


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

"""The Llama family against `transformers`, and what generation does with batches and kept caches."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import frit
from frit.models import KeyValueCache, LanguageModel, Llama, PromptCache
from model_support import run_program, write_byte_tokenizer, write_tiny_gpt2

SIZES = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "eos_token_id": None,
}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256}
VARIANTS = {
    "llama": ("llama", {}),
    "tied": ("llama", {"tie_word_embeddings": True, "rms_norm_eps": 0.01}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "gelu": ("llama", {"hidden_act": "gelu_pytorch_tanh"}),
    "linear": ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 500.0}}),
    "llama3": ("llama", {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 64}}),
    "yarn": ("llama", {"rope_parameters": YARN}),
    "yarn_options": (
        "llama",
        {"rope_parameters": YARN | {"beta_fast": 8, "beta_slow": 2, "mscale": 2.0, "mscale_all_dim": 0.5}},
    ),
    "mistral": ("mistral", {"sliding_window": 5}),
    "qwen2": ("qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 24, "num_key_value_heads": 1}),
}
TOKENS = np.random.default_rng(0).integers(0, 256, 700).tolist()


def save_random(folder, variant="llama", dtype=torch.float32, **options):
    """Saves a small model, and gives it in f64."""
    kind, changes = VARIANTS[variant]
    torch.manual_seed(0)
    peer = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **SIZES | changes)
    )
    for name, weight in peer.named_parameters():
        weight.data = (torch.randn_like(weight) * 0.15 + ("norm" in name)).to(dtype)
    peer.save_pretrained(folder, **options)
    write_byte_tokenizer(folder)
    return peer.double().eval()


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_logits(actual, peer, tokens, tolerance=1e-4):
    with torch.no_grad():
        expected = peer(torch.tensor([tokens])).logits[0].numpy()
    np.testing.assert_allclose(
        np.asarray(frit.astype(actual, frit.float32)), expected, rtol=0, atol=tolerance
    )


def assert_greedy(result, peer):
    """One pass checks every token, since each must be the likeliest after those before it."""
    with torch.no_grad():
        logits = peer(torch.tensor([result.prompt_tokens + result.tokens[:-1]])).logits[0]
    assert result.tokens == logits[len(result.prompt_tokens) - 1 :].argmax(-1).tolist()


@pytest.fixture(scope="module")
def windowed(tmp_path_factory):
    """A model with a full layer and a sliding one."""
    folder = tmp_path_factory.mktemp("qwen2")
    peer = save_random(folder, "qwen2")
    return folder, LanguageModel.load(folder), peer


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_architecture_and_option_agrees_with_transformers(tmp_path, variant):
    peer = save_random(tmp_path, variant)
    model, tokens = LanguageModel.load(tmp_path), TOKENS[:24]
    assert_logits(model.logits(tokens), peer, tokens)
    assert_logits(Llama.load(tmp_path)(frit.asarray([tokens]))[0], peer, tokens)
    assert_greedy(model.generate(tokens, max_tokens=8), peer)


def test_a_device_generates_what_transformers_does(windowed, device):
    folder, _, peer = windowed
    for result in LanguageModel.load(folder, device=device).generate_batch(
        [TOKENS[:9], TOKENS[:2]], max_tokens=4
    ):
        assert_greedy(result, peer)


def test_older_checkpoints_load(tmp_path):
    peer = save_random(tmp_path, "linear")
    change_config(
        tmp_path, rope_parameters=None, rope_theta=500, rope_scaling={"type": "linear", "factor": 3}
    )
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    weights = {name: weight.clone() for name, weight in weights.items()}
    weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.zeros(8)
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    assert_logits(LanguageModel.load(tmp_path).logits(TOKENS[:24]), peer, TOKENS[:24])


def test_a_sharded_checkpoint_loads(tmp_path):
    peer = save_random(tmp_path, max_shard_size="100KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    assert_logits(LanguageModel.load(tmp_path).logits(TOKENS[:24]), peer, TOKENS[:24])


def test_interleaved_pairs_and_frequency_divisors_are_those_of_gguf(tmp_path):
    peer = save_random(tmp_path, "linear")
    change_config(tmp_path, rope_parameters={"rope_theta": 500}, rope_factors=[3] * 8, rope_interleaved=True)
    weights = {name: weight.float() for name, weight in peer.state_dict().items()}
    for name, weight in weights.items():
        if "q_proj" in name or "k_proj" in name:
            weights[name] = weight.reshape(-1, 2, 8, 64).transpose(1, 2).reshape(weight.shape)
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    assert_greedy(LanguageModel.load(tmp_path).generate(TOKENS[:24], max_tokens=8), peer)
    assert_logits(Llama.load(tmp_path)(frit.asarray([TOKENS[:24]]))[0], peer, TOKENS[:24])


def test_narrow_weights_are_read_in_place_beside_f32_activations(tmp_path):
    peer = save_random(tmp_path, dtype=torch.bfloat16)
    model = LanguageModel.load(tmp_path, device="cpu")
    assert model.dtype == frit.bfloat16
    assert_logits(model.logits(TOKENS[:24]), peer, TOKENS[:24])
    assert LanguageModel.load(tmp_path, dtype="bf16").logits([1]).dtype == frit.bfloat16


def test_generating_makes_no_wide_copy_of_a_weight(tmp_path):
    save_random(tmp_path, dtype=torch.bfloat16)
    network = Llama.load(tmp_path, device="cpu")
    table = frit.asarray(np.random.default_rng(0).standard_normal((1 << 15, 64), np.float32), device="cpu")
    network.embed_tokens.weight = network.lm_head.weight = frit.astype(table, frit.bfloat16)
    frit.eval(network)
    model = LanguageModel(network, frit.Tokenizer.load(tmp_path))
    frit.reset_peak_memory()
    before = frit.stats()["bytes_live"]
    model.generate(TOKENS[:24], max_tokens=3)
    assert frit.stats()["bytes_peak"] - before < table.size * 2


def test_a_quantized_model_generates_what_its_dequantized_weights_do(tmp_path):
    peer = save_random(tmp_path)
    model = LanguageModel.load(tmp_path, dtype="q8_0")
    assert model.dtype == frit.dtype("q8_0")
    for weight in peer.parameters():
        if weight.ndim == 2:
            rounded = frit.dequantize(frit.quantize(frit.asarray(weight.detach().float().numpy()), "q8_0"))
            weight.data = torch.tensor(np.asarray(rounded)).double()
    result = model.generate(TOKENS[:24], max_tokens=16)
    with torch.no_grad():
        logits = peer(torch.tensor([TOKENS[:24] + result.tokens[:-1]])).logits[0, 23:]
    # Activations are rounded to 8 bits too, which may decide between close tokens.
    shortfall = logits.max(-1).values - logits[range(16), result.tokens]
    assert shortfall.max() < 0.1 * logits.std()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gemma"}, "model_type is 'gemma'"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "rope_type is 'longrope'"),
        ({"rope_parameters": {"mrope_section": [1]}}, "mrope_section"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ({"rope_factors": [1]}, "has 1 numbers, but a head has 8 pairs"),
        ({"layer_types": ["full_attention", "chunked_attention"]}, "chunked_attention"),
        ({"sliding_window": 4}, "a llama has no sliding window"),
        ({"hidden_act": "mish"}, "mish"),
        ({"num_key_value_heads": 3}, "does not divide the 4 heads"),
        ({"num_hidden_layers": 1}, "has the tensor layers.1"),
        ({"mlp_bias": True}, "lacks the tensor layers.0.mlp.gate_proj.bias"),
    ],
)
def test_what_is_not_supported_is_named(tmp_path, changes, message):
    save_random(tmp_path)
    change_config(tmp_path, **changes)
    with pytest.raises(ValueError, match=message):
        LanguageModel.load(tmp_path)


def test_gradients_are_those_of_transformers_and_a_trained_network_generates(windowed):
    folder, model, peer = windowed
    tokens = frit.asarray([TOKENS[:24]])
    network = Llama.load(folder)
    gradients = frit.grad(lambda net: frit.nn.cross_entropy(net(tokens)[0, :-1], tokens[0, 1:]))(network)
    batch = torch.tensor([TOKENS[:24]])
    peer(batch, labels=batch).loss.backward()
    named = frit.named_leaves(gradients)
    for name, weight in peer.named_parameters():
        np.testing.assert_allclose(np.asarray(named[name.removeprefix("model.")]), weight.grad, atol=1e-5)

    assert_greedy(LanguageModel(network, model.tokenizer).generate(TOKENS[:24], max_tokens=8), peer)
    network.layers[0].mlp.up_proj = frit.nn.LoRA(network.layers[0].mlp.up_proj, 2)
    cache = KeyValueCache(32)
    assert_logits(network(tokens, cache)[0], peer, TOKENS[:24])
    assert cache.length == 24
    with pytest.raises(TypeError, match="merge any LoRA"):
        LanguageModel(network, model.tokenizer)


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0, "top_k": 20, "seed": 3}])
def test_each_prompt_of_a_batch_gives_what_it_gives_alone(windowed, sampling):
    _, model, _ = windowed
    prompts = [TOKENS[:24], TOKENS[30:31], TOKENS[:200]]
    options = sampling | {"max_tokens": 8}
    options["end_tokens"] = [model.generate(prompts[1], **options).tokens[2]]
    streamed = [[], [], []]
    results = model.generate_batch(
        prompts, on_batch_token=lambda i, token, _: streamed[i].append(token), **options
    )
    assert [result[:4] for result in results] == [model.generate(prompt, **options)[:4] for prompt in prompts]
    assert streamed == [result.tokens for result in results]
    assert {result.stop_reason for result in results} == {"end_token", "max_tokens"}


def test_a_batch_goes_on_after_one_sequence_fills_the_context(tmp_path):
    write_tiny_gpt2(tmp_path)
    model, prompts = LanguageModel.load(tmp_path), ["a" * 62, "bc"]
    results = model.generate_batch(prompts, max_tokens=9)
    assert [result[:4] for result in results] == [model.generate(p, max_tokens=9)[:4] for p in prompts]
    assert results[0].stop_reason == "context_full"
    printed = run_program(
        "generate", "-p", prompts[0], "-p", prompts[1], tmp_path, "-n", "9", "--json"
    ).stdout
    assert [json.loads(line)["tokens"] for line in printed.split("\n")[:-1]] == [r.tokens for r in results]


def test_a_long_prompt_goes_in_chunks_and_a_long_answer_grows_the_cache(windowed):
    _, model, peer = windowed
    assert_greedy(model.generate(TOKENS, max_tokens=4), peer)
    assert_greedy(model.generate(TOKENS[:24], max_tokens=600), peer)


def test_a_kept_cache_skips_what_it_holds(windowed):
    folder, model, peer = windowed
    cache = PromptCache()
    first = model.generate(TOKENS[:24], max_tokens=5, cache=cache)
    assert cache.tokens == TOKENS[:24] + first.tokens[:-1]
    longer = TOKENS[:24] + first.tokens + TOKENS[100:160]
    for prompt, cached in (longer, 28), (longer, len(longer) - 1), ([*TOKENS[:9], 0, 1], 9), ([7], 0):
        result = model.generate(prompt, max_tokens=5, cache=cache)
        assert result.cached_tokens == cached
        assert_greedy(result, peer)
    assert LanguageModel.load(folder).generate([7, 8], max_tokens=1, cache=cache).cached_tokens == 0
    with pytest.raises(ValueError, match="a cache serves one prompt"):
        model.generate_batch([[1], [2]], cache=cache)
    for use in cache.clear, lambda: model.generate([1], cache=cache):
        with pytest.raises(ValueError, match="PromptCache: it is busy"):
            model.generate([7, 8], cache=cache, on_token=lambda *_, use=use: use())
    assert cache.tokens == [7, 8]


def test_smollm2_agrees_with_transformers():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = LanguageModel.load(name, device="cpu")
    peer = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    result = model.generate(
        "In 1969, the first people to walk on the Moon were", max_tokens=24, end_tokens=[]
    )
    assert_greedy(result, peer)
    tokens = result.prompt_tokens + result.tokens
    assert_logits(model.logits(tokens), peer, tokens, tolerance=1e-3)

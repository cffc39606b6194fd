"""Language models against `transformers`, and what running them compiles and holds in memory."""

import copy
import math
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import frit
from build_folder import not_under_asan
from frit.models import KeyValueCache, LanguageModel
from model_support import PROGRAM, generate_json, write_byte_tokenizer, write_tiny_gpt2

DISTILGPT2 = "distilbert/distilgpt2"
PRETRAINED = [DISTILGPT2, "openai-community/gpt2"]
PROMPT = "In a shocking finding, scientists discovered a herd of unicorns living in a remote valley. The"
PASSAGE = (
    "It was the best of times, it was the worst of times, it was the age of wisdom, it was the age of "
    "foolishness, it was the epoch of belief, it was the epoch of incredulity, it was the season of Light, "
    "it was the season of Darkness, it was the spring of hope, it was the winter of despair."
)


@pytest.fixture(scope="module", params=PRETRAINED)
def pretrained(request):
    """A model's name, and the model as frit and as `transformers` load it."""
    name = request.param
    peer = transformers.AutoModelForCausalLM.from_pretrained(name).requires_grad_(False)
    return name, LanguageModel.load(name), peer


@pytest.mark.parametrize("text", [PROMPT, PASSAGE], ids=["prompt", "passage"])
def test_logits_agree_with_transformers_in_one_pass_and_through_a_cache(pretrained, text):
    _, model, peer = pretrained
    tokens = model.tokenizer.encode(text)
    # In f32 the peer's own error is above the bound on some processors.
    expected = copy.deepcopy(peer).double()(torch.tensor([tokens])).logits[0].numpy()
    np.testing.assert_allclose(np.asarray(model.logits(tokens)), expected, rtol=0, atol=1e-3)

    cache = KeyValueCache(len(tokens))
    pieces = [tokens[:-10], *([token] for token in tokens[-10:])]
    stepped = np.concatenate([np.asarray(model.logits(piece, cache)) for piece in pieces])
    np.testing.assert_allclose(stepped, expected, rtol=0, atol=1e-3)


def test_50_greedy_tokens_and_their_distributions_agree_with_transformers(pretrained):
    name, model, peer = pretrained
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = peer.generate(**tokenizer(PROMPT, return_tensors="pt"), max_new_tokens=50, do_sample=False)

    printed = generate_json(name, "-p", PROMPT, "-n", "50")
    assert len(printed["tokens"]) == 50
    assert printed["prompt_tokens"] + printed["tokens"] == tokens[0].tolist()
    assert PROMPT + printed["text"] == tokenizer.decode(tokens[0])

    # On GPT-2's own greedy text, rounding in f32 moves whole rows of logits by several times 1e-3, in
    # `transformers` too. Log-probabilities do not depend on such a shift.
    ours = torch.tensor(np.asarray(model.logits(tokens[0].tolist()))).double().log_softmax(-1)
    np.testing.assert_allclose(ours, peer(tokens).logits[0].double().log_softmax(-1), rtol=0, atol=1e-3)


def save_random_peer(folder, **options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 256, "n_positions": 40, "n_embd": 24, "n_layer": 2, "n_head": 3}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, **options)
    peer = transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)
    for parameter in peer.parameters():
        parameter.normal_(std=0.3)
    peer.save_pretrained(folder)
    write_byte_tokenizer(folder)
    return peer


def assert_same_logits(model, peer, tolerance=1e-4):
    tokens = torch.randint(256, (2, 17), generator=torch.Generator().manual_seed(0))
    logits = frit.astype(model.logits(frit.asarray(tokens.numpy())), frit.float64)
    np.testing.assert_allclose(np.asarray(logits), peer(tokens).logits.numpy(), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tie_word_embeddings": False, "n_inner": 10, "layer_norm_epsilon": 0.1},
        {"scale_attn_by_inverse_layer_idx": True, "activation_function": "gelu"},
        {"scale_attn_weights": False, "activation_function": "relu"},
        {"reorder_and_upcast_attn": True, "activation_function": "silu"},
    ],
    ids=str,
)
def test_each_option_of_the_config_agrees_with_transformers(tmp_path, device, options):
    peer = save_random_peer(tmp_path, **options)
    assert_same_logits(LanguageModel.load(tmp_path), peer)


def test_a_file_may_keep_the_head_of_two_tied_tensors(tmp_path):
    peer = save_random_peer(tmp_path)
    weights = {name: x for name, x in peer.state_dict().items() if "wte" not in name}
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    assert_same_logits(LanguageModel.load(tmp_path), peer)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64"])
def test_a_model_computes_in_the_dtype_asked_for_or_else_in_the_stored_one(tmp_path, name):
    dtype = getattr(torch, name)
    peer = save_random_peer(tmp_path / "f32")
    peer.to(dtype).save_pretrained(tmp_path / name)
    write_byte_tokenizer(tmp_path / name)
    for model in LanguageModel.load(tmp_path / "f32", dtype=name), LanguageModel.load(tmp_path / name):
        assert model.dtype == model.logits([1]).dtype == frit.dtype(name)
        # The logits are of size 1, and about 30 roundings lead to each.
        assert_same_logits(model, peer.double(), tolerance=30 * torch.finfo(dtype).eps)
        assert len(model.generate("a", max_tokens=3, end_tokens=[]).tokens) == 3


def test_a_tokenizer_that_transformers_saves_again_gives_the_same_ids(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILGPT2)
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    tokenizer(["a", "b c d e"], padding=True, truncation=True, max_length=3)
    tokenizer.save_pretrained(tmp_path)
    assert frit.Tokenizer.load(tmp_path).encode(PROMPT + "[PAD]") == tokenizer.encode(PROMPT + "[PAD]")


def test_a_second_process_compiles_nothing(tmp_path):
    first = generate_json(DISTILGPT2, "-p", PROMPT, "-n", "4", FRIT_CACHE_DIR=str(tmp_path))
    second = generate_json(DISTILGPT2, "-p", PROMPT + " end", "-n", "9", FRIT_CACHE_DIR=str(tmp_path))
    assert first["kernels_compiled"] > 0
    assert second["kernels_compiled"] == 0


def test_300_prompt_lengths_compile_at_most_8_variants_of_a_kernel(tmp_path):
    folder = write_tiny_gpt2(tmp_path / "model", width=128, context=320)
    code = f"""
import frit
model = frit.models.LanguageModel.load({str(folder)!r})
for length in range(1, 301):
    model.generate([7] * length, max_tokens=2)
    print(frit.stats()["kernels_compiled"])
"""
    environment = os.environ | {"FRIT_CACHE_DIR": str(tmp_path / "kernels")}
    counts = list(map(int, subprocess.check_output([sys.executable, "-c", code], env=environment).split()))
    # A new variant of any kernel shows as a length that compiles something.
    assert counts[0] > 0
    assert len(set(counts)) <= 8


@pytest.mark.parametrize("name", PRETRAINED)
@not_under_asan("ASan's own memory would count")
def test_peak_memory_is_under_1_3_times_the_weights(name, tmp_path):
    weights = frit.load(frit.hub.download(name, "model.safetensors"))
    size = sum(4 * math.prod(x.shape) for key, x in weights.items() if not key.endswith(".attn.bias"))
    # A child's peak counts its parent's memory at the fork, so the parent has to be a small process.
    code = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
    command = [sys.executable, "-c", code, PROGRAM, "generate", name, "-p", PROMPT, "-n", "20"]
    peak = int(subprocess.check_output(command, env=os.environ | {"FRIT_CACHE_DIR": str(tmp_path)}))
    assert peak < 1.3 * size


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return LanguageModel.load(write_tiny_gpt2(tmp_path_factory.mktemp("tiny")))


def test_the_callback_streams_the_text_and_an_event_stops_it(tiny):
    stop, seen = threading.Event(), []

    def on_token(token, text):
        seen.append((token, text))
        if len(seen) == 5:
            stop.set()

    result = tiny.generate("Hello", on_token=on_token, stop=stop)
    assert result.stop_reason == "stopped"
    assert result.tokens == [token for token, _ in seen] == tiny.generate("Hello", max_tokens=5).tokens
    assert result.text == "".join(text for _, text in seen)


def test_an_error_in_the_callback_passes_through_and_harms_nothing(tiny):
    expected = tiny.generate("Hello", max_tokens=5).tokens
    with pytest.raises(ZeroDivisionError):
        tiny.generate("Hello", on_token=lambda *_: 1 / 0)
    assert tiny.generate("Hello", max_tokens=5).tokens == expected


def test_eight_threads_share_a_model_from_its_first_use(tmp_path):
    model = LanguageModel.load(write_tiny_gpt2(tmp_path))

    def request(seed):
        return model.generate("a" * (seed + 1), max_tokens=30, temperature=2, seed=seed).tokens

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(request, range(24))) == list(map(request, range(24)))


def test_arguments_of_the_wrong_type_are_named(tiny):
    with pytest.raises(TypeError, match="prompt"):
        tiny.generate(b"bytes")
    with pytest.raises(TypeError, match="on_token"):
        tiny.generate("a", on_token=1)
    with pytest.raises(ValueError, match="seed"):
        tiny.generate("a", seed=-1)
    with pytest.raises(ValueError, match=r"should be \[batch, length\]"):
        tiny.logits(frit.asarray([1, 2]))

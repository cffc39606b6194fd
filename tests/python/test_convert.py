"""Models in GGUF files and `convert`, against `transformers` and llama.cpp."""

import ctypes
import json
from pydoc_data.topics import topics

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import frit
from frit.models import LanguageModel
from model_support import run_program, write_byte_tokenizer, write_tiny_gpt2

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = [5, 80, 200, 17, 3, 99, 41, 250]
LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
VARIANTS = {
    "llama": {"attention_bias": True},
    "llama 3": {"rope_parameters": LLAMA_3 | {"original_max_position_embeddings": 8192, "rope_theta": 5e5}},
    "llama yarn": {
        "rope_parameters": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}
    },
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 32},
    "gpt2": {},
}


def write_model(folder, variant="llama", width=64, **saving):
    """A small random model, and its logits for TOKENS."""
    if variant == "gpt2":
        model = transformers.AutoModelForCausalLM.from_pretrained(write_tiny_gpt2(folder))
    else:
        torch.manual_seed(0)
        sizes = {"hidden_size": width, "intermediate_size": 256, "num_hidden_layers": 1, "vocab_size": 288}
        sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 16384}
        config = transformers.AutoConfig.for_model(variant.split()[0], **sizes, **VARIANTS[variant])
        model = transformers.AutoModelForCausalLM.from_config(config)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
        model.save_pretrained(folder, **saving)
        write_byte_tokenizer(folder)
    return logits_of(model)


def logits_of(model):
    return model.eval()(torch.tensor([TOKENS])).logits[0].detach().numpy()


def frit_logits(path, **options):
    return np.asarray(LanguageModel.load(path, device="reference", **options).logits(TOKENS))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_model_keeps_its_logits_as_gguf_and_back(tmp_path, variant):
    expected = write_model(tmp_path / "in", variant)
    frit.convert(tmp_path / "in", tmp_path / "x.gguf")
    np.testing.assert_allclose(frit_logits(tmp_path / "x.gguf"), expected, atol=1e-4)
    frit.convert(tmp_path / "x.gguf", tmp_path / "out")
    back = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    np.testing.assert_allclose(logits_of(back), expected, atol=1e-4)
    before, after = (
        tokenizers.Tokenizer.from_file(f"{tmp_path}/{name}/tokenizer.json") for name in ("in", "out")
    )
    assert after.encode("Où? 12").ids == before.encode("Où? 12").ids


@pytest.mark.parametrize("variant", ["llama", "gpt2"])
def test_quantizing_on_loading_and_in_either_format_gives_one_model(tmp_path, variant):
    exact = write_model(tmp_path / "in", variant)
    expected = frit_logits(tmp_path / "in", dtype="q6_k")
    assert 0 < np.linalg.norm(expected - exact) < 0.1 * np.linalg.norm(exact)
    for name in "x.gguf", "folder":
        assert run_program("convert", tmp_path / "in", tmp_path / name, "--dtype", "q6_k").returncode == 0
        np.testing.assert_allclose(frit_logits(tmp_path / name), expected, atol=1e-4)
    dtypes = {name: str(x.dtype) for name, x in frit.load(tmp_path / "x.gguf").items()}
    assert (dtypes["blk.0.ffn_up.weight"], dtypes["output_norm.weight"]) == ("q8_0", "f32")
    assert dtypes["blk.0.ffn_down.weight"] == ("q6_k" if variant == "llama" else "q8_0")


@pytest.mark.parametrize(("width", "finer"), [(64, "q8_0"), (256, "q6_k")])
def test_the_embedding_and_the_head_keep_six_bits(tmp_path, width, finer):
    write_model(tmp_path, width=width)
    for name in "x.gguf", "out":
        frit.convert(tmp_path, tmp_path / name, dtype="q4_0")
    for model, dtype in [(tmp_path, "q4_0"), (tmp_path / "x.gguf", None), (tmp_path / "out", None)]:
        network = frit.models.Llama.load(model, dtype=dtype)
        layers = network.embed_tokens, network.lm_head, network.layers[0].mlp.up_proj
        assert [str(layer.weight.dtype) for layer in layers] == [finer, finer, "q4_0"]


def test_unknown_options_and_tensors_are_named(tmp_path):
    write_model(tmp_path)
    frit.convert(tmp_path, tmp_path / "x.gguf")
    tensors, metadata = (
        frit.load(tmp_path / "x.gguf"),
        frit.gguf.load_metadata(tmp_path / "x.gguf", typed=True),
    )
    for extra, change, message in [
        ({}, {"general.architecture": "mamba"}, "mamba"),
        ({}, {"llama.expert_count": 8}, "llama.expert_count"),
        ({}, {"llama.rope.dimension_count": 8}, "rope.dimension_count is 8"),
        ({}, {"tokenizer.ggml.pre": "bloom"}, "bloom"),
        ({"blk.0.ssm_a.weight": frit.ones(2)}, {}, "ssm_a"),
    ]:
        frit.gguf.save(tmp_path / "y.gguf", tensors | extra, metadata | change)
        with pytest.raises(ValueError, match=message):
            LanguageModel.load(tmp_path / "y.gguf")


def test_a_folder_is_written_in_shards_in_place_of_its_one_file(tmp_path):
    expected = write_model(tmp_path / "in")
    frit.convert(tmp_path / "in", tmp_path / "out", dtype="f16")
    frit.convert(tmp_path / "in", tmp_path / "out", max_shard_bytes=100_000)
    assert len(list((tmp_path / "out").glob("model-*.safetensors"))) > 1
    peer = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    np.testing.assert_allclose(logits_of(peer), expected, atol=1e-4)
    np.testing.assert_allclose(frit_logits(tmp_path / "out"), expected, atol=1e-4)


def test_an_index_cannot_leave_its_folder(tmp_path):
    expected = write_model(tmp_path, max_shard_size="100KB")
    np.testing.assert_allclose(frit_logits(tmp_path), expected, atol=1e-4)
    for place in "../other.safetensors", str(tmp_path / "other.safetensors"):
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"x": place}}))
        with pytest.raises(ValueError, match="not a path inside"):
            LanguageModel.load(tmp_path)


def test_a_tensor_file_changes_format_and_dtype(tmp_path):
    tensors = {"matrix": frit.ones((2, 32)), "bias": frit.ones(2), "steps": frit.arange(3)}
    frit.save(tmp_path / "x.safetensors", tensors, metadata={"a": "b"})
    frit.convert(tmp_path / "x.safetensors", tmp_path / "x.gguf", dtype="q4_0")
    assert frit.gguf.load_metadata(tmp_path / "x.gguf") == {"a": "b"}
    assert str(frit.load(tmp_path / "x.gguf")["matrix"].dtype) == "q4_0"
    frit.convert(tmp_path / "x.gguf", tmp_path / "y.safetensors", dtype="f16")
    loaded = frit.load(tmp_path / "y.safetensors")
    assert [str(loaded[name].dtype) for name in tensors] == ["f16", "f16", "i64"]
    assert all(loaded[name].tolist() == x.tolist() for name, x in tensors.items())


def test_a_tokenizer_with_byte_fallback_keeps_its_ids(tmp_path):
    write_model(tmp_path)
    merges = [("▁", "t"), ("h", "e"), ("▁t", "he"), ("a", "t")]
    spellings = [
        "<unk>",
        "<s>",
        "</s>",
        *(f"<0x{b:02X}>" for b in range(256)),
        *"▁thea",
        *map("".join, merges),
    ]
    vocabulary = {spelling: index for index, spelling in enumerate(spellings)}
    peer = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True)
    )
    steps = tokenizers.normalizers
    peer.normalizer = steps.Sequence([steps.Prepend("▁"), steps.Replace(" ", "▁")])
    peer.decoder = tokenizers.decoders.ByteFallback()
    peer.add_special_tokens(spellings[:3])
    peer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    peer.save(str(tmp_path / "tokenizer.json"))
    frit.convert(tmp_path, tmp_path / "x.gguf")
    frit.convert(tmp_path / "x.gguf", tmp_path / "out")
    text = "the hat</s>théa  that"
    assert LanguageModel.load(tmp_path / "x.gguf").tokenizer.encode(text) == peer.encode(text).ids
    assert (
        tokenizers.Tokenizer.from_file(f"{tmp_path}/out/tokenizer.json").encode(text).ids
        == peer.encode(text).ids
    )


@pytest.fixture
def llama_cpp(pytestconfig):
    if not pytestconfig.getoption("--conformance-full"):
        pytest.skip("needs --conformance-full")
    return pytest.importorskip("llama_cpp")


def peer_logits(llama_cpp, path, tokens):
    peer = llama_cpp.Llama(
        str(path), n_ctx=1024, logits_all=True, n_threads=1, n_threads_batch=1, verbose=False
    )
    peer.eval(tokens)
    return peer, peer.scores[: len(tokens)].copy()


@pytest.mark.parametrize("variant", VARIANTS)
def test_llama_cpp_runs_each_architecture(tmp_path, llama_cpp, variant):
    expected = write_model(tmp_path, variant)
    path = tmp_path / "x.gguf"
    frit.convert(tmp_path, path)
    # Its keys and values are f16.
    assert np.linalg.norm(peer_logits(llama_cpp, path, TOKENS)[1] - expected) < 0.005 * np.linalg.norm(
        expected
    )


def test_smollm2_has_the_tokens_and_the_perplexity_that_llama_cpp_gives(tmp_path, llama_cpp):
    def perplexity(logits):
        scores = torch.tensor(np.asarray(logits, np.float32)[:-1])
        return torch.nn.functional.cross_entropy(scores, torch.tensor(tokens[1:])).exp().item()

    def frit_perplexity(model, **options):
        return perplexity(LanguageModel.load(model, **options).logits(tokens))

    frit.convert(SMOL, tmp_path / "f16.gguf", dtype="f16")
    model = LanguageModel.load(tmp_path / "f16.gguf")
    text = " ".join(topics["execmodel"].split())  # Prose from Python's reference.
    tokens = model.tokenizer.encode(text)[:1000]
    peer, _ = peer_logits(llama_cpp, tmp_path / "f16.gguf", tokens[:1])
    assert peer.tokenize(text.encode(), special=True)[:1000] == tokens
    answer = peer("The capital of France is", max_tokens=24, temperature=0, repeat_penalty=1)["choices"][0][
        "text"
    ]
    assert model.generate("The capital of France is", max_tokens=24).text == answer

    exact, narrow = frit_perplexity(SMOL, dtype="f32"), frit_perplexity(SMOL, dtype="q8_0")
    print(f"{len(tokens)} tokens: f32 {exact:.3f}, q8_0 {narrow:.3f}")
    assert narrow == pytest.approx(exact, rel=0.01)
    frit.convert(SMOL, tmp_path / "frit-Q4_0.gguf", dtype="q4_0")
    for name in "Q8_0", "Q4_0", "Q4_K_M":
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}")
        paths = bytes(tmp_path / "f16.gguf"), bytes(tmp_path / f"peer-{name}.gguf")
        assert llama_cpp.llama_model_quantize(*paths, ctypes.byref(options)) == 0
    for path in sorted(tmp_path.glob("*-*.gguf")):
        ours, theirs = frit_perplexity(path), perplexity(peer_logits(llama_cpp, path, tokens)[1])
        print(f"{path.name}: frit {ours:.3f}, llama.cpp {theirs:.3f}")
        assert ours == pytest.approx(theirs, rel=0.02)

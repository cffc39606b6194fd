"""BERT and sentence embeddings, held to `transformers`."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tokenizers
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

import frit
from frit.models import Bert, SentenceEncoder
from model_support import assert_parts_are_as_declared, run_program

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"abcdefghijklmnopqrstuvwxyz"]
TEXTS = ["a b c", "", "z " * 40, "A b", "q r s t u v w", "c b a", "k"]
TOKENS = np.random.default_rng(0).integers(1, len(WORDS), (3, 7))
MASK = np.array([[1] * 7, [1] * 3 + [0] * 4, [0] * 2 + [1] * 5])
TYPES = np.array([[0] * 2 + [1] * 5] * 3)
CLOSE = {"atol": 2e-5, "rtol": 0}  # Two layers of f32 sums, on states of about 1.


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A small random BERT with the heads of pretraining, in a folder."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), max_position_embeddings=24, layer_norm_eps=1e-3, **sizes
    )
    model = transformers.BertForPreTraining(config).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.normal_(1.0 if "LayerNorm.weight" in name else 0.0, 0.2)
    folder = tmp_path_factory.mktemp("bert")
    model.save_pretrained(folder)
    vocabulary = {word: token for token, word in enumerate(WORDS)}
    tokenizers.BertWordPieceTokenizer(vocabulary, lowercase=False).save(str(folder / "tokenizer.json"))
    return folder, model.bert


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved[0], tmp_path / "model")


@pytest.fixture
def peer(saved):
    return saved[1]


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def change_config(folder, **changes):
    write_json(folder / "config.json", json.loads((folder / "config.json").read_text()) | changes)


def change_weights(folder, change):
    path = folder / "model.safetensors"
    safetensors.numpy.save_file(change(safetensors.numpy.load_file(path)), path)


def write_modules(folder, pooling, *more):
    kinds = ["Transformer", "Pooling", *more]
    modules = [
        {"path": f"{place}_{kind}" if place else "", "type": f"sentence_transformers.models.{kind}"}
        for place, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": 32} | pooling)


def states_alone(peer, texts, tokenizer_file, max_length):
    """The states of each text, computed with no other beside it."""
    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    with torch.no_grad():
        return [peer(torch.tensor([tokenizer.encode(text).ids]))[0][0].numpy() for text in texts]


def means(peer, folder, texts=TEXTS, max_length=24):
    return np.array(
        [each.mean(0) for each in states_alone(peer, texts, folder / "tokenizer.json", max_length)]
    )


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def run_peer(peer, *arrays):
    with torch.no_grad():
        output = peer(*map(torch.tensor, arrays))
    return output.last_hidden_state.numpy(), output.pooler_output.numpy()


def test_states_and_pooler_agree_with_masks_and_token_types(folder, peer, device):
    model = Bert.load(folder)
    assert_parts_are_as_declared(model)
    hidden = model(*map(frit.asarray, (TOKENS, MASK, TYPES)))
    states, pooled = run_peer(peer, TOKENS, MASK, TYPES)
    assert_allclose(hidden, states, **CLOSE)
    assert_allclose(model.pool(hidden), pooled, **CLOSE)


def test_skipped_padding_gives_the_same_states_and_zeros(folder, peer):
    hidden = Bert.load(folder)(*map(frit.asarray, (TOKENS, MASK, TYPES)), skip_padding=True)
    assert_allclose(hidden, run_peer(peer, TOKENS, MASK, TYPES)[0] * MASK[..., None], **CLOSE)


@pytest.mark.parametrize("skip_padding", [False, True])
def test_gradients_agree(folder, peer, skip_padding):
    weights = (np.random.default_rng(1).standard_normal((3, 7, 32)) * MASK[..., None]).astype(np.float32)
    inputs = list(map(frit.asarray, (TOKENS, MASK, TYPES)))
    gradient = frit.grad(
        lambda model: frit.sum(model(*inputs, skip_padding=skip_padding) * frit.asarray(weights))
    )
    gradients = frit.named_leaves(gradient(Bert.load(folder)))
    peer.zero_grad()
    (peer(*map(torch.tensor, (TOKENS, MASK, TYPES)))[0] * torch.tensor(weights)).sum().backward()
    assert gradients.keys() == dict(peer.named_parameters()).keys()
    for name, parameter in peer.named_parameters():
        expected = 0 if parameter.grad is None else parameter.grad.numpy()
        assert_allclose(gradients[name], expected, atol=1e-4, rtol=1e-4, err_msg=name)


def test_old_names_buffers_and_no_pooler_load(folder, peer):
    def older(weights):
        def rename(name):
            name = name.removeprefix("bert.")
            return name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

        kept = {rename(name): tensor for name, tensor in weights.items() if "pooler" not in name}
        return kept | {"embeddings.position_ids": np.arange(24)[None]}

    change_weights(folder, older)
    model = Bert.load(folder)
    hidden = model(frit.asarray(TOKENS))
    assert_allclose(hidden, run_peer(peer, TOKENS)[0], **CLOSE)
    with pytest.raises(ValueError, match="no pooler"):
        model.pool(hidden)


@pytest.mark.parametrize(("dtype", "step"), [(None, 2**-10), ("bf16", 2**-7), ("q8_0", 2**-7)])
def test_narrow_weights_are_as_near_as_their_rounding(folder, peer, dtype, step):
    change_weights(folder, lambda weights: {name: each.astype(np.float16) for name, each in weights.items()})
    encoder = SentenceEncoder.load(folder, dtype=dtype)
    assert str(encoder.network.encoder.layer[0].output.dense.weight.dtype) == (dtype or "f16")
    embeddings = encoder.embed(TEXTS)
    assert embeddings.dtype == frit.float32
    # A text passes through about twenty roundings.
    errors = np.linalg.norm(unit(np.asarray(embeddings)) - unit(means(peer, folder)), axis=-1)
    assert errors.max() < step * 20**0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mpnet"}, "model_type is 'mpnet'"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type is 'relative_key'"),
        ({"is_decoder": True}, "is_decoder is set"),
        ({"hidden_act": "mish"}, "mish"),
        ({"num_attention_heads": 5}, "does not divide"),
        ({"num_hidden_layers": 1}, "encoder.layer.1"),
        ({"num_hidden_layers": 3}, "lacks the tensor encoder.layer.2"),
    ],
)
def test_what_cannot_run_is_named(folder, change, message):
    change_config(folder, **change)
    for load in Bert.load, SentenceEncoder.load:
        with pytest.raises(ValueError, match=message):
            load(folder)


def test_bad_inputs_are_named(folder):
    encoder = SentenceEncoder.load(folder)
    with pytest.raises(ValueError, match="25 tokens are more than its context of 24"):
        encoder.network(frit.zeros((1, 25), dtype="i64"))
    with pytest.raises(ValueError, match=r"mask is \(1, 7\)"):
        encoder.network(frit.asarray(TOKENS), frit.asarray(MASK[:1]))
    with pytest.raises(ValueError, match="text 1 has 0 tokens"):
        encoder.embed([[1], []])
    with pytest.raises(IndexError, match="token 30 is outside"):
        encoder.embed([[30]])
    with pytest.raises(ValueError, match="batch_size must be positive"):
        encoder.embed(TEXTS, batch_size=0)
    with pytest.raises(TypeError, match="texts"):
        encoder.embed(["a", 1])


def test_a_plain_bert_is_averaged_and_cut_to_its_context(folder, peer, device):
    assert_allclose(SentenceEncoder.load(folder).embed(TEXTS), means(peer, folder), **CLOSE)


def test_an_embedding_does_not_depend_on_its_batch(folder):
    encoder = SentenceEncoder.load(folder)
    texts = TEXTS * 13
    alone = [encoder.embed(text) for text in texts]
    for batch_size in 1, 5, 1000:
        assert_allclose(encoder.embed(texts, batch_size=batch_size), alone, atol=5e-6, rtol=0)
    assert encoder.embed([]).shape == (0, 32)


POOLINGS = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, 0, 1 + np.arange(len(states))),
    "lasttoken": lambda states: states[-1],
}
FLAGS = ["lasttoken", "weightedmean_tokens", "mean_sqrt_len_tokens", "mean_tokens", "max_tokens", "cls_token"]


@pytest.mark.parametrize(
    ("config", "modes"),
    [
        ({f"pooling_mode_{flag}": True for flag in FLAGS}, list(POOLINGS)),
        ({"pooling_mode": "cls"}, ["cls"]),
        ({"pooling_mode": ["mean", "cls"]}, ["mean", "cls"]),
    ],
)
def test_poolings_are_joined_and_normalised(folder, peer, config, modes):
    write_modules(folder, config, "Normalize")
    states = states_alone(peer, TEXTS, folder / "tokenizer.json", 24)
    expected = np.array([np.concatenate([POOLINGS[mode](each) for mode in modes]) for each in states])
    assert_allclose(SentenceEncoder.load(folder).embed(TEXTS), unit(expected), atol=5e-6, rtol=0)


def test_length_case_and_prompt_come_from_the_files(folder, peer):
    write_json(folder / "tokenizer_config.json", {"model_max_length": 9})
    assert SentenceEncoder.load(folder).pipeline.max_length == 9
    write_modules(folder, {})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 6, "do_lower_case": True})
    prompts = {"prompts": {"query": "Q "}, "default_prompt_name": "query"}
    write_json(folder / "config_sentence_transformers.json", prompts)
    expected = means(peer, folder, [f"q {text.lower()}" for text in TEXTS], 6)
    frit.convert(folder, folder / "converted")
    for model in folder, folder / "converted":
        assert_allclose(SentenceEncoder.load(model).embed(TEXTS), expected, **CLOSE)


@pytest.mark.parametrize(
    ("pooling", "more", "message"),
    [
        ({}, ["Dense", "Normalize"], "sentence_transformers.models.Dense"),
        ({"pooling_mode": "median"}, [], "'median'"),
        ({"pooling_mode_median_tokens": True}, [], "pooling_mode_median_tokens"),
    ],
)
def test_unknown_steps_are_named(folder, pooling, more, message):
    write_modules(folder, pooling, *more)
    with pytest.raises(ValueError, match=message):
        SentenceEncoder.load(folder)


def test_a_changed_network_becomes_an_encoder(folder, peer):
    network = Bert.load(folder)
    network.encoder.layer[-1].output.LayerNorm.bias += 1
    encoder = SentenceEncoder(network, frit.Tokenizer.load(folder), max_length=5)
    assert_allclose(encoder.embed(TEXTS), means(peer, folder, max_length=5) + 1, **CLOSE)


def embed_json(*arguments, **options):
    result = run_program("embed", *arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return np.array(json.loads(result.stdout)["embeddings"], np.float32)


def test_the_command_reads_arguments_files_and_standard_input(folder, peer):
    embeddings = embed_json(folder, *TEXTS)
    assert_allclose(embeddings, means(peer, folder), **CLOSE)
    # This tokenizer would show a stray mark or carriage return.
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    split = {"type": "Split", "pattern": {"String": " "}, "behavior": "Removed", "invert": False}
    write_json(folder / "tokenizer.json", tokenizer | {"normalizer": None, "pre_tokenizer": split})
    (folder / "lines").write_bytes("\r\n".join(TEXTS).encode("utf-8-sig"))
    assert_array_equal(embed_json(folder, "--file", folder / "lines"), embeddings)
    printed = run_program("embed", folder, "-f", "-", stdin="\n".join([*TEXTS, ""]).encode()).stdout
    assert_array_equal(np.loadtxt(printed.splitlines(), np.float32), embeddings)
    assert embed_json(folder, "-f", "-").size == 0
    wide = embed_json(folder, *TEXTS, "--dtype", "f64", "--device", "reference")
    assert_allclose(wide, embeddings, **CLOSE)


def test_the_command_names_its_faults(folder):
    assert run_program("embed", folder).returncode == 2
    result = run_program("embed", folder, "-f", "-", stdin=b"a\n\xff\n")
    assert (result.returncode, result.stdout) == (1, "")
    assert "text 1" in result.stderr
    assert "UTF-8" in result.stderr


def test_minilm_agrees():
    texts = ["The cat sits outside.", "", "Naïve café in 東京 🙂", "A long, long text. " * 60]
    embeddings = SentenceEncoder.load(MINILM).embed(texts)
    peer = transformers.AutoModel.from_pretrained(MINILM)
    states = states_alone(peer, texts, frit.hub.download(MINILM, "tokenizer.json"), 256)
    assert_allclose(embeddings, unit(np.array([each.mean(0) for each in states])), atol=2e-6, rtol=0)


def test_bert_base_agrees(pytestconfig):
    if not pytestconfig.getoption("--conformance-full"):
        pytest.skip("needs --conformance-full")
    name = "google-bert/bert-base-uncased"
    batch = transformers.AutoTokenizer.from_pretrained(name)(
        ["Where is Paris?", "Hi"], ["It is the capital of France.", "there"], padding=True
    )
    arrays = [np.array(batch[key]) for key in ("input_ids", "attention_mask", "token_type_ids")]
    peer = transformers.AutoModel.from_pretrained(name)
    states, pooled = run_peer(peer, *arrays)
    model = Bert.load(name)
    hidden = model(*map(frit.asarray, arrays))
    assert_allclose(hidden, states, atol=1e-4, rtol=0)
    assert_allclose(model.pool(hidden), pooled, atol=1e-4, rtol=0)

    texts = ["Where is Paris?", "Hi"]
    alone = states_alone(peer, texts, frit.hub.download(name, "tokenizer.json"), 512)
    assert_allclose(SentenceEncoder.load(name).embed(texts), [each.mean(0) for each in alone], atol=1e-4)

"""`frit.models.Gpt2`, the trainable tree of modules, against `transformers`."""

import numpy as np
import pytest
import torch
import transformers

import frit
from frit.models import Gpt2, KeyValueCache, LanguageModel
from model_support import write_tiny_gpt2

TOKENS = [[3, 200, 41, 7, 7, 90]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tiny_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def network(folder):
    return Gpt2.load(folder, device="reference")


def tokens(rows=TOKENS):
    return frit.asarray(rows, device="reference")


def loss(network):
    return frit.nn.cross_entropy(network(tokens())[0, :-1], tokens()[0, 1:])


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=1e-4, atol=1e-4)


def test_logits_and_gradients_are_those_of_transformers(folder, network):
    peer = transformers.GPT2LMHeadModel.from_pretrained(folder).double().eval()
    expected = peer(torch.tensor(TOKENS), labels=torch.tensor(TOKENS))
    expected.loss.backward()
    assert_close(network(tokens()), expected.logits.detach())
    gradients, parameters = (
        frit.named_leaves(frit.grad(loss)(network)),
        dict(peer.transformer.named_parameters()),
    )
    assert gradients.keys() == parameters.keys()
    for name, parameter in parameters.items():
        assert_close(gradients[name], parameter.grad)


def test_a_cache_and_a_language_model_continue_as_the_whole_sequence_does(folder, network):
    network.config.scale_by_width = False
    whole, cache = network(tokens()), KeyValueCache(8)
    network(tokens()[:, :4], cache)
    assert_close(network(tokens()[:, 4:], cache), whole[:, 4:])
    assert_close(LanguageModel(network, frit.Tokenizer.load(folder)).logits(tokens()), whole)
    with pytest.raises(ValueError, match="Gpt2: 65 tokens are more than its context of 64"):
        network(tokens([[0] * 65]))


def test_a_lora_trains_alone_merges_and_is_saved(tmp_path, network):
    before = loss(network).item()
    attention = network.freeze().h[0].attn
    attention.c_attn = frit.nn.LoRA(attention.c_attn, 2)
    assert network.count_trainable() == 2 * (32 + 96)
    frit.optim.SGD(0.01).step(network, frit.grad(loss)(network))
    assert loss(network).item() < before
    adapted = network(tokens())
    attention.c_attn = attention.c_attn.merged()
    frit.save(write_tiny_gpt2(tmp_path) / "model.safetensors", network)
    assert_close(Gpt2.load(tmp_path, device="reference")(tokens()), adapted)

"""ResNet, ViT and `frit classify`, against `transformers`."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from transformers.image_utils import load_image

import frit
from frit.models import ImageClassifier, ImageProcessor, ResNet, Vit
from image_support import draw
from model_support import assert_parts_are_as_declared, run_program

LABELS = {"id2label": dict(enumerate(["ant", "bee", "cat", "dog", "émeu", "fox"]))}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 2]}
VIT = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "image_size": 32,
    "patch_size": 8,
}
CONFIGS = {
    "bottleneck": transformers.ResNetConfig(**RESNET, **LABELS),
    "basic": transformers.ResNetConfig(**RESNET, **LABELS, layer_type="basic", hidden_act="silu"),
    "early strides": transformers.ResNetConfig(
        **RESNET, downsample_in_first_stage=True, downsample_in_bottleneck=True
    ),
    "vit": transformers.ViTConfig(**VIT, **LABELS),
    "odd vit": transformers.ViTConfig(
        **VIT | {"image_size": [32, 35], "patch_size": [8, 5]},
        qkv_bias=False,
        hidden_act="relu",
        layer_norm_eps=0.1,
        hidden_dropout_prob=0.5,
        attention_probs_dropout_prob=0.5,
    ),
}


def save_random(folder, name, auto=transformers.AutoModelForImageClassification):
    """Gives the peer, frit's class for it, and a batch of pixels."""
    torch.manual_seed(0)
    config = CONFIGS[name]
    peer = auto.from_config(config).eval()
    for tensor in peer.state_dict().values():
        if tensor.is_floating_point():
            tensor += torch.rand_like(tensor) * 0.4 - 0.2
    peer.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": 32}))
    pixels = torch.randn(3, 3, 32, 35 if name == "odd vit" else 32)
    return peer, Vit if config.model_type == "vit" else ResNet, pixels


def assert_close(actual, expected, tolerance=1e-4):
    """The tolerance is that of Winograd's method, as a share of the largest value."""
    expected = expected.detach().numpy()
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=tolerance * abs(expected).max())


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", CONFIGS)
def test_random_networks_agree_with_transformers_in_both_languages(tmp_path, name):
    peer, network, pixels = save_random(tmp_path, name)
    expected, x = peer(pixels).logits, frit.asarray(pixels.numpy(), device="reference")
    assert_close(network.load(tmp_path, device="reference")(x), expected)
    assert_close(ImageClassifier.load(tmp_path, device="reference").logits(x), expected)
    assert_parts_are_as_declared(network.load(tmp_path))


@pytest.mark.parametrize("name", ["bottleneck", "vit"])
def test_a_step_of_training_agrees_and_transformers_loads_its_result(tmp_path, name):
    peer, network, pixels = save_random(tmp_path, name)
    peer.train()(pixels, labels=torch.tensor([0, 3, 5])).loss.backward()
    torch.optim.SGD(peer.parameters(), lr=0.5).step()

    model = network.load(tmp_path, device="reference").train()
    x, labels = (frit.asarray(data, device="reference") for data in (pixels.numpy(), [0, 3, 5]))
    frit.optim.SGD(lr=0.5).step(model, frit.grad(lambda m: frit.nn.cross_entropy(m(x), labels))(model))
    frit.save(tmp_path / "model.safetensors", frit.named_leaves(model), metadata={"format": "pt"})
    trained = type(peer).from_pretrained(tmp_path).state_dict()
    for key, expected in peer.state_dict().items():
        assert_close(trained[key], expected)


def test_vit_drops_out_in_training_alone(tmp_path):
    _, _, pixels = save_random(tmp_path, "odd vit")
    model, x = Vit.load(tmp_path, device="reference"), frit.asarray(pixels.numpy(), device="reference")
    expected = np.asarray(model(x))
    for dropout in model.hidden_dropout, model.attention_dropout:
        dropout.train()
        assert not np.allclose(np.asarray(model(x)), expected, atol=1e-3)
        dropout.p = 1e-12
        np.testing.assert_allclose(np.asarray(model(x)), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["basic", "vit"])
def test_a_backbone_gives_hidden_states_and_no_logits(tmp_path, name):
    peer, network, pixels = save_random(tmp_path, name, transformers.AutoModel)
    model, x = network.load(tmp_path, device="reference"), frit.asarray(pixels.numpy(), device="reference")
    assert_close(model.hidden_states(x), peer(pixels).last_hidden_state)
    with pytest.raises(ValueError, match="has no classifier"):
        model(x)
    with pytest.raises(ValueError, match="has no classifier"):
        ImageClassifier.load(tmp_path)
    with pytest.raises(ValueError, match=r"pixels should be .*, but are \[3, 32, 32\]"):
        model(x[0])


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("vit", {"model_type": "swin"}, "model_type is 'swin', but .* resnet vit"),
        ("vit", {"hidden_act": "mish"}, "'mish'"),
        ("vit", {"num_attention_heads": 3}, "num_attention_heads is 3"),
        ("vit", {"num_hidden_layers": 1}, "has the tensor encoder.layer.1"),
        ("vit", {"problem_type": "regression"}, "problem_type is 'regression'"),
        ("vit", {"id2label": {"0": "ant", "7": "bee"}}, "id2label.7 should have a number below 2"),
        ("basic", {"layer_type": "preactivation"}, "layer_type is 'preactivation'"),
        ("basic", {"depths": [1]}, "depths has 1 stages"),
        ("basic", {"depths": [1, 1]}, "has the tensor encoder.stages.1.layers.1"),
    ],
)
def test_what_cannot_be_loaded_is_named(tmp_path, name, changes, message):
    save_random(tmp_path, name)
    edit_config(tmp_path, **changes)
    with pytest.raises(ValueError, match=message):
        ImageClassifier.load(tmp_path)


def test_a_checkpoint_in_bf16_computes_in_it(tmp_path):
    peer, _, pixels = save_random(tmp_path, "basic")
    safetensors.torch.save_file(peer.bfloat16().state_dict(), tmp_path / "model.safetensors")
    logits = ImageClassifier.load(tmp_path, device="reference").logits(frit.asarray(pixels.numpy()))
    assert logits.dtype == frit.bfloat16
    assert_close(frit.astype(logits, frit.float32), peer.float()(pixels).logits, 8 * 2**-8)


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_classifier_of_ones_own_takes_many_images_of_any_sizes(multi_label):
    images = [np.asarray(draw(6, 7 if seed == 9 else 5, seed)) for seed in range(11)]
    classifier = ImageClassifier(
        lambda x: frit.mean(x, axis=(2, 3)),
        ImageProcessor(),
        ["r", "g", "b"],
        multi_label=multi_label,
        device="reference",
    )
    results = classifier.classify([frit.asarray(image) for image in images], top=9)
    for image, predictions in zip(images, results, strict=True):
        logits = torch.tensor(image.mean((0, 1)) / 255)
        scores, order = (logits.sigmoid() if multi_label else logits.softmax(0)).sort(descending=True)
        assert [(each.index, each.label) for each in predictions] == [(i, "rgb"[i]) for i in order.tolist()]
        assert_close([each.score for each in predictions], scores)
    with pytest.raises(ValueError, match="top must be at least 1"):
        classifier.classify([], top=0)


def test_the_program_prints_what_the_pipeline_gives(tmp_path):
    peer, _, _ = save_random(tmp_path, "vit")
    paths = [str(tmp_path / name) for name in ("a.jpg", "b.png")]
    for seed, path in enumerate(paths):
        draw(50, 70, seed).save(path)
    processor = transformers.ViTImageProcessorPil.from_pretrained(tmp_path)
    pixels = processor([load_image(path) for path in paths], return_tensors="pt").pixel_values
    scores, order = peer(pixels).logits.softmax(1).topk(2)
    labels = [[peer.config.id2label[index] for index in row] for row in order.tolist()]

    command = ["classify", tmp_path, *paths, "--top", "2", "--dtype", "f64", "--device", "reference"]
    printed = json.loads(run_program(*command, "--json").stdout)
    assert [entry["image"] for entry in printed] == paths
    assert [[each["label"] for each in entry["predictions"]] for entry in printed] == labels
    assert_close([[each["score"] for each in entry["predictions"]] for entry in printed], scores)
    assert run_program(*command).stdout.splitlines()[:2] == [
        paths[0],
        f"  {scores[0, 0]:.4f}  {labels[0][0]}",
    ]

    missing = run_program("classify", tmp_path, tmp_path / "c.png")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert "c.png" in missing.stderr


@pytest.mark.parametrize(
    ("name", "processor"),
    [
        ("microsoft/resnet-50", transformers.ConvNextImageProcessorPil),
        ("google/vit-base-patch16-224", transformers.ViTImageProcessorPil),
    ],
)
def test_published_models_agree_with_transformers(pytestconfig, tmp_path, name, processor):
    if "vit" in name and not pytestconfig.getoption("--conformance-full"):
        pytest.skip("needs --conformance-full")
    path = str(tmp_path / "drawing.jpg")
    draw(300, 400).save(path)
    peer = transformers.AutoModelForImageClassification.from_pretrained(name).requires_grad_(False)
    expected = peer(**processor.from_pretrained(name)(load_image(path), return_tensors="pt")).logits

    classifier, image = ImageClassifier.load(name), frit.load_image(path)
    assert_close(classifier.logits(classifier.processor(image)[None]), expected)
    labels = [peer.config.id2label[index] for index in expected[0].topk(5).indices.tolist()]
    assert [each.label for each in classifier.classify(image)] == labels

"""A user's program, for `mypy --strict`, which also fails on a `type: ignore` that hides no error."""

from pathlib import Path
from typing import assert_type

import frit
from frit import Tensor, nn


class Mlp(nn.Module):
    def __init__(self) -> None:
        self.hidden, self.out = nn.Linear(784, 256), nn.Linear(256, 10, bias=False)

    def __call__(self, x: Tensor) -> Tensor:
        return self.out(nn.gelu(self.hidden(x)))


def loss(model: Mlp, images: Tensor, labels: Tensor) -> Tensor:
    return nn.cross_entropy(model(images), labels, label_smoothing=0.1)


def train(folder: Path) -> float:
    model = assert_type(Mlp().to(frit.bfloat16, "cpu"), Mlp)
    optimizer = frit.optim.AdamW(1e-3, weight_decay=0.1, max_grad_norm=1)
    images, labels = frit.random.normal((64, 784)), frit.random.integers(64, 0, 10)
    step = frit.compile(frit.value_and_grad(loss))
    value, grads = step(model, images[:32, ...] / 255, labels[:32])
    assert_type(value, Tensor)
    optimizer.set_lr(frit.optim.warmup(10, frit.optim.cosine_decay(1e-3, 100))(optimizer.steps()))
    optimizer.step(model, grads)
    frit.save(folder / "model.safetensors", model, metadata={"format": "pt"})
    assert_type(frit.topk(model(images), 3).indices.shape, tuple[int, ...])
    assert_type(frit.sum(1 - images @ images.T > 0, axis=(0, 1), dtype="i32").dtype, frit.DType)
    assert_type(frit.astype(images == 0, frit.bool).device.supports(frit.float16), bool)
    assert_type(nn.init.orthogonal((3, 3))[frit.newaxis], Tensor)
    return float(value)


def generate(name: str) -> str:
    network = frit.models.Gpt2.load(name, dtype="bf16", offline=True)
    model = frit.models.LanguageModel(nn.quantize_weights(network), frit.Tokenizer.load(name))
    return model.generate("Once", max_tokens=8, on_token=lambda token, text: print(text.upper())).text


def inner_layers(bert: frit.models.Bert, resnet: frit.models.ResNet, vit: frit.models.Vit) -> None:
    assert_type(bert.encoder.layer[0].attention.self.query, nn.Linear)
    assert_type(resnet.resnet.encoder.stages[0].layers[0].layer[0].convolution, nn.Conv2d)
    assert_type(vit.vit.embeddings.cls_token, Tensor)
    resnet.classifier[1] = nn.Linear(512, 10)


def mistakes(x: Tensor, model: Mlp) -> None:
    frit.sum([1, 2])  # type: ignore[arg-type]
    frit.sum(x, 0)  # type: ignore[call-arg]
    frit.sum(x, axis=0.5)  # type: ignore[arg-type]
    frit.zeros(3, dtype=32)  # type: ignore[arg-type]
    x.reshape(3)  # type: ignore[attr-defined]
    frit.randn(3)  # type: ignore[attr-defined]
    x + "1"  # type: ignore[operator]
    x.shape = (1,)  # type: ignore[misc]
    frit.compile(loss)(model, x)  # type: ignore[call-arg]
    frit.grad(loss)(x, x, x)  # type: ignore[arg-type]
    frit.optim.SGD(0.1, max_norm=1)  # type: ignore[call-arg]
    frit.optim.Settings()  # type: ignore[attr-defined, call-arg]
    frit.models.Llama.load("name", revison="main")  # type: ignore[call-arg]

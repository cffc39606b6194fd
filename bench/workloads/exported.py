"""ONNX files that frit imports, beside ONNX Runtime on the same files."""

import functools
import importlib
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from bench.workload import Dimensions, Workload, cache_folder

OPSET = 17


@functools.lru_cache(maxsize=1)
def load(frit, path: str):
    return frit.onnx.load(path)


class Exported(Workload):
    """A PyTorch network, whose first output is taken."""

    peers = ("onnx",)
    sizes: tuple[Dimensions, ...]  # Small, large and odd.
    input_names: tuple[str, ...]
    dynamic_axes: tuple[int, ...] = (0, 1)
    model: Any = None

    def network(self) -> Any:
        raise NotImplementedError

    def export(self, path: str) -> None:
        import torch

        torch.manual_seed(0)
        names = self.input_names

        class FirstOutput(torch.nn.Module):  # type: ignore[misc]
            def __init__(self, network):
                super().__init__()
                self.network = network

            def forward(self, *inputs):
                return self.network(**dict(zip(names, inputs, strict=True)))[0]

        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                FirstOutput(self.network()).eval(),
                tuple(map(torch.from_numpy, self.inputs())),
                path,
                input_names=list(names),
                dynamic_axes={name: {axis: f"axis{axis}" for axis in self.dynamic_axes} for name in names},
                opset_version=OPSET,
                dynamo=False,
            )

    def onnx_model(self) -> str:
        path = cache_folder() / f"{type(self).__name__.lower()}-opset{OPSET}.onnx"
        if not path.exists():
            partial = path.with_suffix(".partial")
            # PyTorch's threads and memory stay out of the process that is timed.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(self.export, str(partial)).result()
            partial.rename(path)
        return str(path)

    def frit(self, frit, *inputs):
        if self.model is None:
            self.model = load(frit, self.onnx_model())
        return self.model(dict(zip(self.input_names, inputs, strict=True)))

    def onnx_call(self, session, *inputs):
        return functools.partial(session.run, None, dict(zip(self.input_names, inputs, strict=True)))


class Gpt2(Exported):
    name = "GPT-2"
    sizes = ((1, 16), (1, 128), (3, 23))  # Sequences and tokens.
    input_names = ("input_ids", "attention_mask")

    def network(self):
        from transformers import GPT2Model

        return GPT2Model.from_pretrained("openai-community/gpt2", use_cache=False)

    def inputs(self):
        return [self.random.integers(1000, 30000, self.dimensions), np.ones(self.dimensions, np.int64)]


class MiniLm(Exported):
    name = "MiniLM"
    sizes = ((1, 12), (8, 128), (3, 37))
    input_names = ("input_ids", "attention_mask", "token_type_ids")

    def onnx_model(self):
        frit: Any = importlib.import_module("frit")
        return frit.hub.download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def inputs(self):
        tokens = self.random.integers(1000, 30000, self.dimensions)
        return [tokens, np.ones_like(tokens), np.zeros_like(tokens)]


class ResNet(Exported):
    name = "ResNet-50"
    sizes = ((1, 224, 224), (4, 224, 224), (1, 161, 203))  # Images, height and width.
    input_names = ("pixel_values",)
    dynamic_axes = (0, 2, 3)

    def network(self):
        from transformers import ResNetForImageClassification

        return ResNetForImageClassification.from_pretrained("microsoft/resnet-50")

    def inputs(self):
        return [self.normal(self.dimensions[0], 3, *self.dimensions[1:])]


class Vit(Exported):
    name = "ViT-B/16"
    sizes = ((1,), (3,))  # Images. Its position embeddings fix their size.
    input_names = ("pixel_values",)
    dynamic_axes = (0,)

    def network(self):
        from transformers import ViTConfig, ViTModel

        return ViTModel(ViTConfig())

    def inputs(self):
        return [self.normal(*self.dimensions, 3, 224, 224)]


class Lstm(Exported):
    name = "LSTM"
    sizes = ((1, 100), (16, 100), (5, 37))  # Sequences and steps.
    input_names = ("input",)
    width = 256

    def network(self):
        import torch

        return torch.nn.LSTM(self.width, self.width, num_layers=2, batch_first=True)

    def inputs(self):
        return [self.normal(*self.dimensions, self.width)]


WORKLOADS: list[type[Exported]] = [MiniLm, ResNet, Gpt2, Vit, Lstm]

"""Image networks, as modules whose tensors have the names and layouts of the published checkpoints."""

from __future__ import annotations

from frit._frit import Tensor, _models, _nn, astype, broadcast_to, concat, mean, permute_dims, reshape
from frit._module import Module

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from typing import Self, Unpack

    from frit._layers import Dropout, Linear
    from frit._parts import ResNetBackbone, ResNetClassifier, ResNetUnit, VitAttention, VitBackbone, VitConfig
    from frit._types import DeviceLike, DTypeLike, HubOptions, Path


def apply_unit(unit: ResNetUnit, x: Tensor) -> Tensor:
    return unit.normalization(unit.convolution(x))


class ResNet(Module):
    """A residual network with basic or bottleneck layers."""

    activation: str
    resnet: ResNetBackbone
    classifier: ResNetClassifier

    @classmethod
    def load(
        cls,
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> Self:
        """Loads a folder or a Hugging Face name, with `training` off."""
        network: Self = _models._load_resnet(cls, model, dtype, device, **hub_options)
        return network.eval()

    def hidden_states(self, pixels: Tensor) -> Tensor:
        """The last stage's output for `pixels` of [batch, channels, height, width], of any size."""
        stem = self.resnet.embedder.embedder
        filters = stem.convolution.weight
        if pixels.ndim != 4 or pixels.shape[1] != filters.shape[1]:
            raise ValueError(
                f"ResNet: pixels should be [batch, {filters.shape[1]}, height, width], "
                f"but are {list(pixels.shape)}"
            )
        x = _nn.activate(apply_unit(stem, astype(pixels, filters.dtype, copy=False)), self.activation)
        x = _nn.max_pool2d(x, 3, stride=2, padding=1)
        for stage in self.resnet.encoder.stages:
            for block in stage.layers:
                y = x
                for unit in block.layer[:-1]:
                    y = _nn.relu(apply_unit(unit, y))
                y = apply_unit(block.layer[-1], y) + (apply_unit(block.shortcut, x) if block.shortcut else x)
                x = _nn.activate(y, self.activation)
        return x

    def head(self, hidden: Tensor) -> Tensor:
        """The logits, [batch, labels], of hidden states."""
        if getattr(self.classifier[1], "weight", True) is None:
            raise ValueError("ResNet: has no classifier")
        return self.classifier[1](mean(hidden, axis=(2, 3)))

    def __call__(self, pixels: Tensor) -> Tensor:
        """The logits, [batch, labels]."""
        return self.head(self.hidden_states(pixels))


class Vit(Module):
    """The vision transformer."""

    config: VitConfig
    hidden_dropout: Dropout
    attention_dropout: Dropout
    vit: VitBackbone
    classifier: Linear

    @classmethod
    def load(
        cls,
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> Self:
        """Loads a folder or a Hugging Face name, with `training` off."""
        network: Self = _models._load_vit(cls, model, dtype, device, **hub_options)
        return network.eval()

    def hidden_states(self, pixels: Tensor) -> Tensor:
        """The last layer's normalised output, [batch, 1 + patches, width], for a batch of its image size."""
        x = self.hidden_dropout(self._embed(pixels))
        for block in self.vit.encoder.layer:
            x = x + self.hidden_dropout(self._attend(block.attention, block.layernorm_before(x)))
            inner = block.intermediate.dense(block.layernorm_after(x))
            x = x + self.hidden_dropout(block.output.dense(_nn.activate(inner, self.config.activation)))
        return self.vit.layernorm(x)

    def head(self, hidden: Tensor) -> Tensor:
        """The logits, [batch, labels], of hidden states."""
        if getattr(self.classifier, "weight", True) is None:
            raise ValueError("Vit: has no classifier")
        return self.classifier(hidden[:, 0])

    def __call__(self, pixels: Tensor) -> Tensor:
        """The logits, [batch, labels]."""
        return self.head(self.hidden_states(pixels))

    def _embed(self, pixels: Tensor) -> Tensor:
        weights = self.vit.embeddings
        projection = weights.patch_embeddings.projection
        image = [projection.weight.shape[1], self.config.image_height, self.config.image_width]
        if list(pixels.shape[1:]) != image:
            raise ValueError(f"Vit: pixels should be a batch of {image}, but are {list(pixels.shape)}")
        grid = projection(astype(pixels, projection.weight.dtype, copy=False))
        batch, width, rows, columns = grid.shape
        patches = reshape(grid, (batch, width, rows * columns)).mT
        first = broadcast_to(weights.cls_token, (batch, 1, width))
        return concat([first, patches], axis=1) + weights.position_embeddings

    def _attend(self, weights: VitAttention, x: Tensor) -> Tensor:
        split = (*x.shape[:2], self.config.heads, x.shape[2] // self.config.heads)
        layers = weights.attention.query, weights.attention.key, weights.attention.value
        q, k, v = (permute_dims(reshape(layer(x), split), (0, 2, 1, 3)) for layer in layers)
        if self.attention_dropout.training and self.attention_dropout.p:
            mixed = self.attention_dropout(_nn.softmax(q @ k.mT * split[3] ** -0.5)) @ v
        else:
            mixed = _nn.attention(q, k, v)
        return weights.output.dense(reshape(permute_dims(mixed, (0, 2, 1, 3)), x.shape))

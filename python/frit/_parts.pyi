"""For type checkers, the inner modules of networks that only hold layers. Each is a plain `Module`."""

from typing import Literal, Protocol

from frit._bert import Output
from frit._frit import Tensor
from frit._layers import Conv2d, Linear
from frit._module import Module
from frit._normalization import BatchNorm, LayerNorm

class Dense(Module):
    dense: Linear

class Projections(Module):
    query: Linear
    key: Linear
    value: Linear

class BertAttention(Module):
    self: Projections
    output: Output

class BertLayer(Module):
    attention: BertAttention
    intermediate: Dense
    output: Output

class BertEncoder(Module):
    layer: list[BertLayer]

class ResNetUnit(Module):
    convolution: Conv2d
    normalization: BatchNorm

class ResNetBlock(Module):
    shortcut: ResNetUnit | None
    layer: list[ResNetUnit]

class ResNetStage(Module):
    layers: list[ResNetBlock]

class ResNetStem(Module):
    embedder: ResNetUnit

class ResNetEncoder(Module):
    stages: list[ResNetStage]

class ResNetBackbone(Module):
    embedder: ResNetStem
    encoder: ResNetEncoder

class ResNetClassifier(Protocol):
    """A list whose first item, the pooling, holds nothing."""

    def __getitem__(self, position: Literal[1, -1], /) -> Linear: ...
    def __setitem__(self, position: Literal[1, -1], layer: Linear, /) -> None: ...

class VitConfig(Module):
    heads: int
    image_height: int
    image_width: int
    activation: str

class VitPatches(Module):
    projection: Conv2d

class VitEmbeddings(Module):
    cls_token: Tensor
    position_embeddings: Tensor
    patch_embeddings: VitPatches

class VitAttention(Module):
    attention: Projections
    output: Dense

class VitBlock(Module):
    layernorm_before: LayerNorm
    attention: VitAttention
    layernorm_after: LayerNorm
    intermediate: Dense
    output: Dense

class VitEncoder(Module):
    layer: list[VitBlock]

class VitBackbone(Module):
    embeddings: VitEmbeddings
    encoder: VitEncoder
    layernorm: LayerNorm

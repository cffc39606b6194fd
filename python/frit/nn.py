"""The layers and functions of neural networks, with PyTorch's names and layouts."""

import sys as _sys

from frit._attention import GroupedQueryAttention, MultiheadAttention, TransformerBlock
from frit._frit._nn import *
from frit._frit._nn import init
from frit._layers import (
    Conv1d,
    Conv2d,
    Conv3d,
    ConvTranspose1d,
    ConvTranspose2d,
    ConvTranspose3d,
    Dropout,
    Embedding,
    Linear,
    LoRA,
    Sequential,
)
from frit._module import Module
from frit._normalization import BatchNorm, GroupNorm, LayerNorm, RMSNorm
from frit._public import publish
from frit._quantization import quantize_weights
from frit._recurrent import GRU, LSTM

init.__name__ = "frit.nn.init"
_sys.modules[init.__name__] = init  # So that `import` and pickle find it.
publish(vars(init))
publish(globals(), with_hints=True)

"""Tensors whose operations are recorded, fused and compiled. This module is an Array API namespace."""

from math import e, inf, nan, pi

from frit import _frit, data, distributed, nn, optim, random, train
from frit._frit import *
from frit._frit import __version__, _unpickle, _unpickle_quantized
from frit._inspection import NamespaceInfo as __array_namespace_info__
from frit._public import publish

if hasattr(_frit, "_models"):  # A build may leave them out.
    from frit import gguf, hub, models, onnx
    from frit._conversion import convert
from frit._gradients import custom_gradient, grad, jvp, value_and_grad, vjp
from frit._transforms import compile, recompute, scan, vmap
from frit._trees import named_leaves, tree_leaves, tree_map, tree_map_with_path
from frit.train import load_checkpoint, save_checkpoint

__array_api_version__ = "2024.12"
newaxis = None

publish(globals(), with_hints=True)

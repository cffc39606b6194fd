"""Quantizes the weights of a model."""

from __future__ import annotations

from frit._frit import Tensor, _quantize_slots
from frit._layers import LoRA
from frit._module import Module
from frit._trees import children, with_leaves

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    from frit._types import DTypeLike

    Model = TypeVar("Model")


def slots(node: Any, path: str = "", axis: int | None = -1) -> Iterator[tuple[str, Any, int | None]]:
    """Each tensor with its path, and the axis along which its layer sums: None if it must stay as it is."""
    if isinstance(node, Tensor):
        yield path, node, axis
    kept = set(node._state if isinstance(node, Module) else ())
    if isinstance(node, LoRA):
        kept |= {"lora_A", "lora_B"}
    for key, child in children(node) or ():
        own = getattr(node, "weight_axis", -1) if key == "weight" else -1
        yield from slots(
            child, f"{path}.{key}" if path else str(key), None if axis is None or key in kept else own
        )


def quantize_weights(
    model: Model, scheme: DTypeLike | None = None, include: Callable[[str], bool] | None = None
) -> Model:
    """A copy of `model` with the weights of its linear layers and embeddings quantized.

    Those are the matrices of floats that are named `weight` or `..._weight`, and whose path `include`
    accepts. Those that do not fill the scheme's blocks stay as they are, and so does a LoRA's update. A
    module whose weight is [in, out] says so with `weight_axis = 0`.
    """
    found: list[Any] = list(slots(model))
    paths, tensors, axes = ([slot[part] for slot in found] for part in range(3))
    quantized: Model = with_leaves(model, _quantize_slots(paths, tensors, axes, scheme, include))
    return quantized

"""Networks that the extension loads, as trees of modules."""

from __future__ import annotations

from frit._frit import Tensor
from frit._frit._nn import KeyValueCache

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def build(value: Any, class_of: Callable[[str], type], name: str = "") -> Any:
    """Turns each dict of fields into the module that its name calls for. The root's name is empty."""
    if isinstance(value, list):
        return [build(item, class_of, name) for item in value]
    if not isinstance(value, dict):
        return value
    module: Any = object.__new__(class_of(name))
    vars(module).update((key, build(field, class_of, key)) for key, field in value.items())
    return module


def positions_of(name: str, tokens: Tensor, cache: KeyValueCache | None, context_length: int) -> Tensor:
    """The places of `tokens` in their sequences, after those in `cache`. Errors start with `name`."""
    if tokens.ndim != 2 or tokens.size == 0:
        raise ValueError(f"{name}: tokens should be [batch, length] and not empty, but are {tokens.shape}")
    length = tokens.shape[1]
    if (end := length + (0 if cache is None else cache.length)) > context_length:
        raise ValueError(f"{name}: {end} tokens are more than its context of {context_length}")
    return (KeyValueCache(length) if cache is None else cache).positions(length, tokens.device)

"""Converting models and files of tensors."""

from typing import Any

from frit._frit import _convert


def convert(
    input: Any, output: Any, dtype: Any = None, *, max_shard_bytes: int | None = None, **hub_options: Any
) -> None:
    """Rewrites a model or a file of tensors. It also takes the options of `frit.hub.download`."""
    _convert(input, output, dtype, max_shard_bytes, **hub_options)

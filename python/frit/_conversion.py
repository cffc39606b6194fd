"""Converting models and files of tensors."""

from __future__ import annotations

from frit._frit import _convert

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from typing import Unpack

    from frit._types import DTypeLike, HubOptions, Path


def convert(
    input: Path,
    output: Path,
    *,
    dtype: DTypeLike | None = None,
    max_shard_bytes: int | None = None,
    **hub_options: Unpack[HubOptions],
) -> None:
    """Rewrites a model or a file of tensors. It also takes the options of `frit.hub.download`."""
    _convert(input, output, dtype, max_shard_bytes, **hub_options)

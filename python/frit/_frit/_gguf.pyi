# Written by ./dev reference. Do not edit.

from typing import Any
from frit._types import Path, Tree

def load_metadata(path: Path, *, typed: bool = False) -> dict[str, Any]:
    """The metadata of a GGUF file. With `typed`, numbers come as tensors that keep their types."""

def save(path: Path, tree: Tree, metadata: dict[str, Any]) -> None:
    """Writes the tensors of a tree, and metadata of any type, as GGUF."""

# Written by ./dev reference. Do not edit.
"""The typed metadata of GGUF files. `frit.load` reads their tensors."""

from frit._frit._gguf import load_metadata, save

__all__ = [
    "load_metadata",
    "save",
]

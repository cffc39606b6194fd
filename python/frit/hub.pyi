# Written by ./dev reference. Do not edit.
"""Files from the Hugging Face Hub, in the cache that `huggingface_hub` also reads and writes."""

from frit._frit._hub import *

__all__ = [
    "Progress",
    "download",
    "find_cached",
]

# Written by ./dev reference. Do not edit.

from typing import NamedTuple, Unpack
from frit._types import HubOptions

class Progress(NamedTuple):
    """How far a download has come."""
    file: str
    bytes_done: int
    bytes_total: int

def download(repository: str, file: str, **options: Unpack[HubOptions]) -> str:
    """The path of a model's file, which is fetched unless it is cached. The options are revision,
    refresh, offline, home, cache_dir, endpoint, token, certificates, timeout_seconds and on_progress."""

def find_cached(repository: str, file: str, **options: Unpack[HubOptions]) -> str | None:
    """The path of a model's file if it is cached, else None. It takes the options of `download`."""

"""The build under test. `./dev sanitize` names another than `build/`."""

import os
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("FRIT_TEST_BUILD") or Path(__file__).resolve().parents[2] / "build")


def not_under_asan(reason):
    return pytest.mark.skipif("FRIT_TEST_BUILD" in os.environ, reason=reason)

"""The build under test. `./dev sanitize` names another than `build/`."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("FRIT_TEST_BUILD") or Path(__file__).resolve().parents[2] / "build")

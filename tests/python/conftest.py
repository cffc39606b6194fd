"""What every Python test shares: a kernel cache of the build's own, and the devices to run on."""

import os
from pathlib import Path

import pytest

# Through the environment, so that the programs which tests start use it too.
os.environ["FRIT_CACHE_DIR"] = str(Path(__file__).resolve().parents[2] / "build/test-cache")

import frit


def pytest_addoption(parser):
    parser.addoption(
        "--conformance-full", action="store_true", help="run every conformance case, not a sample"
    )
    parser.addoption("--conformance-seed", type=int, default=0, help="choose another sample and other values")


@pytest.fixture(params=frit.devices(), ids=str)
def device(request):
    """Each device of this machine in turn, as the default device for the length of the test."""
    previous = frit.Device()
    frit.set_default_device(request.param)
    yield request.param
    frit.set_default_device(previous)


@pytest.fixture
def host_memory(device):
    """The same, but only those that compute in the host's memory."""
    if str(device).startswith("cuda"):
        pytest.skip("a GPU has memory of its own")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"devices tested: {', '.join(map(str, frit.devices()))}")
    for name, reason in frit.missing_backends().items():
        terminalreporter.write_line(f"back end skipped: {name} ({reason})")

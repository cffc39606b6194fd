"""What every Python test shares: a kernel cache of the build's own, and the devices to run on."""

import os
import re
import zlib

import pytest

from build_folder import BUILD

# Through the environment, so that the programs which tests start use it too.
os.environ["FRIT_CACHE_DIR"] = str(BUILD / "test-cache")

import frit
from nvrtc import compile_source

# These drivers compile slowly, so an ordinary run takes one in so many of their tests.
SAMPLED = {"vulkan": 12, "webgpu": 16, "opencl": 32, "mlx": 4}


def pytest_configure(config):
    config.addinivalue_line("markers", "unsampled: runs on every device, even one whose tests are sampled")


def device_of(item):
    parameters = getattr(item, "callspec", None)
    return str(parameters.params.get("device", "")).partition(":")[0] if parameters else ""


def pytest_collection_modifyitems(config, items):
    chosen, seed = config.getoption("--devices"), config.getoption("--conformance-seed")
    takes_all = config.getoption("--conformance-full") or config.getoption("keyword")

    def is_kept(item):
        device, draw = device_of(item), zlib.crc32(f"{seed} {item.nodeid}".encode())
        if chosen:
            return device in chosen.split(",") and draw % config.getoption("--one-in") == 0
        if takes_all or device not in SAMPLED or item.get_closest_marker("unsampled"):
            return True
        return draw % SAMPLED[device] == 0

    config.hook.pytest_deselected(items=[item for item in items if not is_kept(item)])
    items[:] = filter(is_kept, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skips a test that asks its device for a dtype which the device says it lacks."""
    try:
        return (yield)
    except TypeError as error:
        refusal = re.search(r"(\S+) cannot (?:store|compute on) (\w+)$", str(error), re.MULTILINE)
        if refusal and device_of(item) and not frit.Device(refusal[1]).supports(refusal[2]):
            pytest.skip(refusal[0] + f" ({str(error).partition(':')[0]})")
        raise


@pytest.fixture(params=frit.devices(), ids=str)
def device(request):
    """Each device of this machine in turn, as the default device for the length of the test."""
    previous = frit.Device()
    frit.set_default_device(request.param)
    yield request.param
    frit.set_default_device(previous)


@pytest.fixture(autouse=True)
def compile_as_cuda(pytestconfig, monkeypatch):
    evaluate = frit.eval

    def compile_and_evaluate(*trees):
        if source := frit.explain(*trees, target="cuda"):
            # `explain` writes for Hopper, whose matrix instructions no earlier GPU has.
            for architecture in ["sm_90a"] if "wgmma" in source else ["sm_80", "sm_90"]:
                compile_source(source, architecture)
        evaluate(*trees)

    if pytestconfig.getoption("--nvrtc"):
        monkeypatch.setattr(frit, "eval", compile_and_evaluate)


@pytest.fixture
def host_memory(device):
    """The same, but only those that compute in the host's memory."""
    if str(device) not in ("cpu", "reference"):
        pytest.skip("a GPU has memory of its own")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"devices tested: {', '.join(map(str, frit.devices()))}")
    for name, reason in frit.missing_backends().items():
        terminalreporter.write_line(f"back end skipped: {name} ({reason})")

"""Runs programs on the stand-in for Vulkan's loader, which serves the vulkan and webgpu back ends."""

import os
import subprocess
import sys
from pathlib import Path

from build_folder import BUILD

ROOT = Path(__file__).resolve().parents[2]
STAND_IN = BUILD / "vulkan-stand-in"
GPUS = {
    "own": {},
    "discrete": {"LD_LIBRARY_PATH": str(STAND_IN)},
    "modest": {"LD_LIBRARY_PATH": str(STAND_IN), "STAND_IN_MODEST": "1"},
}


def run_python(*arguments, **settings):
    """Gives all that it printed."""
    result = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | settings,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


LOSING = """
import ctypes, frit
x = frit.asarray([1.0, 2.0], device="{device}")
frit.eval(x + 1)
ctypes.CDLL("libvulkan.so.1").stand_in_fail(b"{function}", -4)
for read in lambda: (x + 1).tolist(), x.tolist:
    try:
        read()
    except RuntimeError as error:
        print(error)
print((frit.asarray([1.0], device="cpu") + 1).item())
"""


def lose_device(device, function):
    """Has Vulkan's `function` report a lost device. Gives the errors of two reads, then a sum on the CPU."""
    printed = run_python("-c", LOSING.format(device=device, function=function), **GPUS["discrete"])
    return printed.splitlines()[-3:]

"""Users' kernels are written in C++, and tests/custom tests them. This runs their example."""

import subprocess
from pathlib import Path

import frit

BIN = Path(frit.__file__).parent / "bin"


def test_the_kernels_example_agrees_with_tensor_operations():
    lines = subprocess.check_output([BIN / "example_kernels"], text=True).splitlines()
    distances = {name: float(distance) for name, distance in (line.split(": ") for line in lines)}
    assert list(distances) == ["rms_norm", "its gradient", "histogram", "matmul"]
    assert max(distances.values()) < 300 * 300 * 2**-23  # Sums of 300 terms that come to about 300.

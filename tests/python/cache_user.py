"""Processes that share a kernel cache: `cache_user.py PROCESSES KERNELS [full | stranger]`.

Each checks its answers against Python's own arithmetic, and prints how many kernels it compiled.
"""

import os
import resource
import sys

import frit

ROWS = [[float((row * 7 + column * 3) % 11) for column in range(20)] for row in range(20)]
COLUMNS = list(zip(*ROWS, strict=True))
CASES = [
    (lambda x: x * 3 + 1, [[value * 3 + 1 for value in row] for row in ROWS]),
    (lambda x: x @ x, [[sum(map(float.__mul__, row, column)) for column in COLUMNS] for row in ROWS]),
    (lambda x: frit.sum(x, axis=1), list(map(sum, ROWS))),
    (lambda x: frit.max(x, axis=0), list(map(max, COLUMNS))),
]


def compute(kernels, condition):
    if condition == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    if condition == "stranger" and os.getuid() == 0:
        os.setuid(65534)  # Permissions do not bind root.
    for function, expected in CASES[:kernels]:
        assert function(frit.asarray(ROWS)).tolist() == expected
    os.write(1, b"%d\n" % frit.stats()["kernels_compiled"])


def main(processes, kernels, condition=""):
    frit.Device()  # The back end is loaded once, and while its file may still be read.
    for _ in range(int(processes) - 1):
        if os.fork() == 0:
            return compute(int(kernels), condition)
    compute(int(kernels), condition)
    assert all(os.wait()[1] == 0 for _ in range(int(processes) - 1))


if __name__ == "__main__":
    main(*sys.argv[1:])

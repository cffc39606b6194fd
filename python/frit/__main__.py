"""Starts the `frit` program, which lies inside the package beside its libraries."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "frit")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(program, ["frit", *sys.argv[1:]])


if __name__ == "__main__":
    main()

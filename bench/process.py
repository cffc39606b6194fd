"""An object in a process of its own, which is suspended whenever it is not being called."""

import ctypes
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Self

PR_SET_PDEATHSIG = 1


class RemoteError(Exception):
    """The other process raised an exception, or died."""


def serve(connection: Connection, make: Callable, arguments: tuple) -> None:
    # A suspended process cannot notice by itself that the harness has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(2, 1)  # Standard output is the report's alone.
    target = None
    while True:
        try:
            method, method_arguments = connection.recv()
        except EOFError:
            return
        try:
            target = target or make(*arguments)
            connection.send((getattr(target, method)(*method_arguments), None))
        except Exception:
            connection.send((None, traceback.format_exc()))


class Remote:
    """Makes `make(*arguments)` in a new process. Suspending it keeps its idle threads from spinning."""

    def __init__(self, make: Callable, *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, make, arguments))
        self.process.start()
        theirs.close()
        self.signal(signal.SIGSTOP)

    def signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)

    def call(self, method: str, *arguments: Any) -> Any:
        self.signal(signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            result, error = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            raise RemoteError(f"the process ended with status {self.process.exitcode}") from None
        self.signal(signal.SIGSTOP)
        if error:
            raise RemoteError(error)
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self.signal(signal.SIGCONT)
        self.process.join(timeout=5)
        self.process.kill()
        self.process.join()

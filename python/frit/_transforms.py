"""Functions of functions."""

from __future__ import annotations

from functools import wraps

from frit._frit import _Traces

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def compile(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, traced once for each set of shapes, dtypes and other arguments, and then replayed.

    Arguments and result are trees. Tensors and floats among the arguments are inputs, which may change freely
    and cannot be read inside. Any other argument must be hashable, and a new value traces again. Tensors that
    `function` captures are constants. A call's results are evaluated together.
    """
    call = _Traces().call
    known: dict[object, int] = {}

    @wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return call(known, function, (args, kwargs))

    return compiled

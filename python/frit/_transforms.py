"""The transforms that trace a function: it runs once on tensors that have no data, and so cannot be read."""

from __future__ import annotations

from functools import wraps

from frit._frit import Tensor, _call_mapped, _call_recomputed, _scan, _Traces, moveaxis
from frit._trees import children, leaves_like, numbers_as_tensors, tree_leaves, with_leaves

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, TypeVar

    from frit._types import Tree

    P = ParamSpec("P")
    Result = TypeVar("Result")
    Carry = TypeVar("Carry")


def compile(function: Callable[P, Result]) -> Callable[P, Result]:
    """`function`, traced once for each set of shapes, dtypes and other arguments, and then replayed.

    Arguments and result are trees. Tensors, and floats outside modules, are inputs, which may change freely.
    Any other argument must be hashable, and a new value traces again. What `function` changes in its
    arguments changes at each call. Tensors that it captures are constants. A call's results are evaluated
    together.
    """
    call = _Traces().call
    known: dict[object, int] = {}

    @wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return call(known, function, (args, kwargs))

    return compiled


def recompute(function: Callable[P, Result]) -> Callable[P, Result]:
    """`function`, whose intermediate values are computed again in the backward pass and need not be kept."""

    @wraps(function, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        return _call_recomputed(function, (args, kwargs))

    return recomputed


def axes_of_leaves(axes: Any, tree: Any) -> list[int | None]:
    """An axis for each tensor of `tree`, from one for all, or from a tree of them that matches its top."""
    if axes is None or isinstance(axes, int):
        return [axes] * len(tree_leaves(tree))
    given, parts = dict(children(axes) or ()), dict(children(tree) or ())
    if not given or given.keys() != parts.keys():
        raise ValueError(f"vmap: the axes {axes!r} do not match a tree with the entries {list(parts)}")
    return [axis for key, part in parts.items() for axis in axes_of_leaves(given[key], part)]


def vmap(function: Callable[P, Result], in_axes: Tree = 0, out_axes: Tree = 0) -> Callable[P, Result]:
    """`function` applied to each position along an axis of its arguments, as one batched computation.

    `in_axes` is an axis, None to pass an argument whole, or a tree of those that matches the positional
    arguments. Keyword arguments are mapped along their first axis. Each position draws its own random
    numbers.
    """

    def place(leaf: Any, axis: int | None) -> Any:
        if axis is None:
            raise ValueError("vmap: each of out_axes must be an integer")
        return moveaxis(leaf, 0, axis)

    @wraps(function, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        axes = axes_of_leaves(in_axes, args) + axes_of_leaves(0, kwargs)
        result = _call_mapped(function, (args, kwargs), axes)
        return with_leaves(result, map(place, tree_leaves(result), axes_of_leaves(out_axes, result)))

    return mapped


def scan(
    body: Callable[[Carry, Tree], tuple[Carry, Result]],
    carry: Tree,
    xs: Tree = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Carry, Result]:
    """A loop: `carry, y = body(carry, x)` for each position x along the first axis of the tree `xs`.

    It gives the last carry and the stacked ys. `body` is traced once however many steps there are, and so is
    its gradient. The carry keeps its shapes and dtypes. What `body` captures is differentiated too.
    """
    carry = numbers_as_tensors(carry, (int, float))
    carries = tree_leaves(carry)
    step: list[Any] = []

    def flat_body(inputs: list[Tensor]) -> list[Tensor]:
        step[:] = body(*with_leaves((carry, xs), inputs))
        if len(step) != 2:
            raise TypeError(f"scan: the body must give a carry and a y, got {len(step)} values")
        if (count := len(tree_leaves(step[0]))) != len(carries):
            raise ValueError(f"scan: the body turns a carry of {len(carries)} tensors into {count}")
        # Dicts are paired by their keys, in whatever order the body gives them.
        step[0] = with_leaves(carry, leaves_like("scan", carry, step[0]))
        return tree_leaves(step)

    outputs = _scan(flat_body, carries, tree_leaves(xs), length, reverse)
    last, ys = with_leaves(step, outputs)
    return last, ys

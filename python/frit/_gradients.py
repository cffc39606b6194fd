"""Derivatives, as in JAX. The gradient of a tree is a tree like it, with None where nothing is trained."""

from __future__ import annotations

from functools import wraps

from frit._frit import Tensor, _custom_gradient, _jvp, _value_and_grad, _vjp, stop_gradient
from frit._trees import is_inexact, leaves_like, modules, numbers_as_tensors, tree_leaves, walk, with_leaves

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, ParamSpec, TypeVar

    from frit._types import Tree

    P = ParamSpec("P")
    Result = TypeVar("Result")


class Differentiable:
    """`function(primal)` as a function of the trainable leaves, with the modules' state after its result."""

    def __init__(self, function: Callable[[Any], Any], primal: Any, others: Any = None) -> None:
        self.function = function
        self.originals = list(modules((primal, others)))
        self.primal = numbers_as_tensors(primal, float)
        self.others = others
        places = [(leaf, trained) for _, leaf, trained in walk(self.primal) if isinstance(leaf, Tensor)]
        self.trainable = [trained and is_inexact(leaf) for leaf, trained in places]
        self.leaves = self.only_trainable([leaf for leaf, _ in places])
        self.produced: Any = None

    def only_trainable(self, values: Sequence[Any]) -> list[Any]:
        return [value for value, wanted in zip(values, self.trainable, strict=True) if wanted]

    def with_trainable(self, tensors: Sequence[Any], keep_others: bool = False) -> Any:
        source = iter(tensors)
        pairs = zip(tree_leaves(self.primal), self.trainable, strict=True)
        return with_leaves(
            self.primal, (next(source) if wanted else leaf if keep_others else None for leaf, wanted in pairs)
        )

    def __call__(self, watched: Sequence[Any]) -> list[Any]:
        copy = self.with_trainable(watched, keep_others=True)
        used = list(modules((copy, self.others)))
        before = [{name: vars(one).get(name) for name in sorted(one._state)} for one in used]
        result = self.function(copy)
        changes = [
            {name: vars(one)[name] for name, old in state.items() if vars(one).get(name) is not old}
            for one, state in zip(used, before, strict=True)
        ]
        self.produced = result, changes
        return tree_leaves(self.produced)

    def finish(self, outputs: Sequence[Any]) -> Any:
        result, states = with_leaves(self.produced, outputs)
        for module, state in zip(self.originals, states, strict=True):
            vars(module).update(with_leaves(state, map(stop_gradient, tree_leaves(state))))
        return result


def value_and_grad(
    function: Callable[P, Result], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[P, tuple[Result, Tree]]:
    """A function that gives `function`'s result, one real number, and its gradient in `argnums`.

    With `has_aux` the result is a pair of that number and anything else. All are evaluated together.
    """

    untyped: Callable[..., Any] = function

    @wraps(function, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        numbers = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise TypeError(f"grad: argnums is {argnums}, but there are {len(args)} positional arguments")
        places = [number % len(args) for number in numbers]

        def call(primals: Sequence[Any]) -> Any:
            replaced = dict(zip(places, primals, strict=True))
            result = untyped(*(replaced.get(place, arg) for place, arg in enumerate(args)), **kwargs)
            is_pair = isinstance(result, (tuple, list)) and len(result) == 2
            if is_pair != has_aux or not isinstance(result[0] if has_aux else result, Tensor):
                wanted = (
                    "a pair of a tensor and anything else" if has_aux else "one tensor, unless has_aux is set"
                )
                raise TypeError(f"grad: the function must give {wanted}, got {type(result).__name__}")
            return result

        others = [arg for place, arg in enumerate(args) if place not in places], kwargs
        flat = Differentiable(call, tuple(args[place] for place in places), others)
        outputs, gradients = _value_and_grad(flat, flat.leaves)
        trees = flat.with_trainable(gradients)
        return flat.finish(outputs), trees[0] if isinstance(argnums, int) else trees

    return both


def grad(
    function: Callable[P, Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[P, Tree]:
    """A function that gives the gradient alone, or with `has_aux` that and the auxiliary output."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @wraps(function, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        result, trees = both(*args, **kwargs)
        return (trees, result[1]) if has_aux else trees

    return gradient


def vjp(function: Callable[..., Result], *primals: Tree) -> tuple[Result, Callable[[Tree], tuple[Tree, ...]]]:
    """`function(*primals)`, and a function from a cotangent of that to a tuple of the primals' cotangents."""
    flat = Differentiable(lambda arguments: function(*arguments), primals)
    outputs, pull = _vjp(flat, flat.leaves)
    result = flat.finish(outputs)

    def pullback(cotangent: Any) -> Any:
        given = leaves_like("vjp", result, numbers_as_tensors(cotangent, float))
        return flat.with_trainable(pull(given + [None] * (len(outputs) - len(given))))

    return result, pullback


def jvp(
    function: Callable[..., Result], primals: Sequence[Tree], tangents: Sequence[Tree]
) -> tuple[Result, Result]:
    """`function(*primals)`, and its derivative in the direction of `tangents`."""
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError(
            "jvp: primals and tangents must each be a tuple or list, with an entry for each argument"
        )
    flat = Differentiable(lambda arguments: function(*arguments), primals)
    directions = flat.only_trainable(leaves_like("jvp", flat.primal, numbers_as_tensors(tangents, float)))
    outputs, pushed = _jvp(flat, flat.leaves, directions)
    result = flat.finish(outputs)
    return result, with_leaves(result, pushed)


def custom_gradient(forward: Callable[..., Result], backward: Callable[..., Tree]) -> Callable[..., Result]:
    """`forward`, with a gradient of your own.

    `backward(cotangent, result, *arguments)` gives a tuple of the arguments' cotangents, or the only one's;
    None stands for zeros. What is differentiated must be passed as an argument, and not captured.
    """

    @wraps(forward, updated=())
    def function(*args: Any) -> Any:
        result: list[Any] = []

        def flat_forward(inputs: list[Any]) -> list[Any]:
            result.append(forward(*with_leaves(args, inputs)))
            return tree_leaves(result)

        def flat_backward(inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
            pulled = backward(
                with_leaves(result[0], cotangents),
                with_leaves(result[0], outputs),
                *with_leaves(args, inputs),
            )
            is_whole = len(args) > 1 or (isinstance(pulled, tuple) and not isinstance(args[0], tuple))
            return leaves_like("custom_gradient", args, pulled if is_whole else (pulled,))

        outputs = _custom_gradient(flat_forward, flat_backward, tree_leaves(args))
        return with_leaves(result[0], outputs)

    return function

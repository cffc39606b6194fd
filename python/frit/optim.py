"""Optimizers with PyTorch's formulas and defaults, and schedules. A step works in place."""

from __future__ import annotations

from frit._frit import _training, submit
from frit._frit._training import Settings, global_norm, learning_rate
from frit._module import Module
from frit._public import publish
from frit._trees import named_leaves, state_paths, tree_map
from frit.distributed import Group

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, Self, Unpack

    from frit._frit import Tensor
    from frit._types import OptimizerOptions, Schedule, Tree

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Muon",
    "Optimizer",
    "RMSprop",
    "cosine_decay",
    "global_norm",
    "linear_schedule",
    "step_decay",
    "warmup",
]

_KINDS = ["sgd", "adam", "adamw", "rmsprop", "muon"]


class Optimizer(Module):
    """What the optimizers share. It is a tree, so it can be saved, and passed to a compiled step.

    Each takes these keywords too. `groups`: dicts with a `pattern` as for `nn.path_matches`, and an
    `lr_scale` or `weight_decay` for those paths. `max_grad_norm`: a bound on the gradients' joint norm.
    `accumulate`: how many calls of `step` make one update. `master_weights`: whether half parameters are
    updated through f32 copies. `loss_scale` and `growth_interval`: dynamic loss scaling, for f16; see
    `scaled`.
    """

    _frozen = frozenset({"state"})

    def __init__(
        self,
        kind: str,
        lr: float,
        rule: dict[str, Any],
        *,
        groups: Sequence[Mapping[str, str | float]] = (),
        max_grad_norm: float | None = None,
        accumulate: int = 1,
        master_weights: bool = True,
        loss_scale: float | None = None,
        growth_interval: int = 2000,
    ) -> None:
        """For frit's own use."""
        if not hasattr(lr, "__float__"):
            raise TypeError(
                f"{type(self).__name__}: lr must be a number, got {type(lr).__name__}. "
                "The model goes to `step`, and a schedule to `train.fit` or through `set_lr`"
            )
        for group in groups:
            if "pattern" not in group or set(group) - {"pattern", "lr_scale", "weight_decay"}:
                raise ValueError(
                    f"a group has a pattern, and may have lr_scale and weight_decay; got {list(group)}"
                )
        options = {"groups": groups, "max_grad_norm": max_grad_norm, "accumulate": accumulate}
        scaling = {
            "master_weights": master_weights,
            "loss_scale": loss_scale,
            "growth_interval": growth_interval,
        }
        self._settings = Settings(_KINDS.index(kind), {**rule, **options, **scaling})
        self.state: dict[str, Tensor] = self._settings.first_state(lr)

    def __deepcopy__(self, memo: object) -> Self:
        """One that goes its own way from the same state."""
        copy: Self = tree_map(lambda tensor: tensor.__copy__(), self)
        return copy

    def step(self, model: Tree, grads: Tree) -> None:
        """Rebinds each tensor of `model` that has a gradient in `grads`, and starts that work."""
        parameters, gradients = named_leaves(model), named_leaves(grads)
        paths: dict[int, str] = {}
        for path, tensor in parameters.items():
            if path in gradients and (first := paths.setdefault(id(tensor), path)) != path:
                raise ValueError(
                    f"step: {first} and {path} are one tensor; tie weights by using one attribute twice"
                )
        shared_state = list(state_paths(model)) if self._settings.group().size() > 1 else []
        self.state = self._settings.step(parameters, shared_state, gradients, self.state)
        submit(model, self.state)

    def set_lr(self, lr: float) -> None:
        """Changes the learning rate. Nothing is compiled or traced again."""
        self.state["lr"] = learning_rate(lr)

    def lr(self) -> float:
        """The learning rate."""
        return float(self.state["lr"])

    def steps(self) -> int:
        """The updates made so far."""
        return int(self.state["steps"])

    def group(self) -> Group:
        """The ranks whose gradients it averages; see `distributed.data_parallel`."""
        return Group._of(self._settings.group())

    def scaled(self, loss: Tensor) -> Tensor:
        """`loss` times the loss scale, which `step` divides out again."""
        return loss * self.state["loss_scale"].to_device(loss.device) if "loss_scale" in self.state else loss


class SGD(Optimizer):
    """Gradient descent, with momentum if asked."""

    def __init__(
        self,
        lr: float = 1e-3,
        *,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        **options: Unpack[OptimizerOptions],
    ) -> None:
        rule = {
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
        }
        super().__init__("sgd", lr, rule, **options)


def _adam(beta1: float, beta2: float, eps: float, weight_decay: float, amsgrad: bool) -> dict[str, Any]:
    return {
        "momentum": beta1,
        "square_decay": beta2,
        "eps": eps,
        "weight_decay": weight_decay,
        "amsgrad": amsgrad,
    }


class Adam(Optimizer):
    """Adam, whose weight decay is added to the gradient."""

    def __init__(
        self,
        lr: float = 1e-3,
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        **options: Unpack[OptimizerOptions],
    ) -> None:
        super().__init__("adam", lr, _adam(beta1, beta2, eps, weight_decay, amsgrad), **options)


class AdamW(Optimizer):
    """Adam, with weight decay that shrinks the parameters directly."""

    def __init__(
        self,
        lr: float = 1e-3,
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        amsgrad: bool = False,
        **options: Unpack[OptimizerOptions],
    ) -> None:
        super().__init__("adamw", lr, _adam(beta1, beta2, eps, weight_decay, amsgrad), **options)


class RMSprop(Optimizer):
    """Steps that are divided by the running root mean square of the gradient."""

    def __init__(
        self,
        lr: float = 1e-2,
        *,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        **options: Unpack[OptimizerOptions],
    ) -> None:
        rule = {"square_decay": alpha, "eps": eps, "weight_decay": weight_decay, "momentum": momentum}
        super().__init__("rmsprop", lr, {**rule, "centered": centered}, **options)


class Muon(Optimizer):
    """Momentum that is orthogonalised, for parameters with two axes or more. Others take AdamW's steps."""

    def __init__(
        self,
        lr: float = 1e-3,
        *,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_steps: int = 5,
        **options: Unpack[OptimizerOptions],
    ) -> None:
        rule = {
            "weight_decay": weight_decay,
            "momentum": momentum,
            "nesterov": nesterov,
            "ns_steps": ns_steps,
        }
        super().__init__("muon", lr, rule, **options)


class _Schedule:
    """The extension's schedule of the same name as `maker`. It is pickled as the call that made it."""

    def __init__(self, maker: Callable[..., Schedule], *arguments: object) -> None:
        self._recipe = maker, arguments
        self._rate: Schedule = getattr(_training, maker.__name__)(*arguments)

    def __call__(self, step: int) -> float:
        return self._rate(step)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe


def cosine_decay(first: float, steps: int, last: float = 0.0) -> Schedule:
    """Half a cosine wave from `first` down to `last` over `steps`."""
    return _Schedule(cosine_decay, first, steps, last)


def linear_schedule(first: float, steps: int, last: float = 0.0) -> Schedule:
    """A straight line from `first` to `last` over `steps`."""
    return _Schedule(linear_schedule, first, steps, last)


def step_decay(first: float, interval: int, factor: float = 0.1) -> Schedule:
    """`first`, times `factor` after every `interval` steps."""
    return _Schedule(step_decay, first, interval, factor)


def warmup(steps: int, then: Schedule) -> Schedule:
    """A straight rise over `steps` to where `then` starts, and then `then`."""
    return _Schedule(warmup, steps, then)


publish(globals())

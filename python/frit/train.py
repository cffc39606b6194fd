"""A small training loop, its log, and checkpoints."""

from __future__ import annotations

from frit._frit import _training
from frit._frit._training import EventLog
from frit._gradients import value_and_grad
from frit._public import publish
from frit._transforms import compile
from frit._trees import named_leaves

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from frit._frit import Tensor
    from frit._types import Path, Schedule, Tree
    from frit.data import Loader
    from frit.optim import Optimizer

__all__ = ["EventLog", "fit", "load_checkpoint", "save_checkpoint"]


def save_checkpoint(
    path: Path, model: Tree, optimizer: Optimizer | None = None, loader: Loader | None = None
) -> None:
    """Writes the model, the thread's random generator and the others to a safetensors file, in one step.

    Ranks that train together must all call it; rank 0 writes a file that suits any number of them.
    """
    _training.write_checkpoint(path, named_leaves(model), optimizer, loader)


def load_checkpoint(
    path: Path, model: Tree, optimizer: Optimizer | None = None, loader: Loader | None = None
) -> None:
    """Restores what is given, and with the optimizer the generator. A misfit file changes nothing.

    The optimizer must be of the kind that was saved.
    """
    state, epoch, batch = _training.read_checkpoint(path, named_leaves(model), optimizer, loader)
    if optimizer is not None:
        optimizer.state = state
    if loader is not None:
        loader.seek(epoch, batch)


def fit(
    model: Tree,
    optimizer: Optimizer,
    loader: Loader,
    loss: Callable[[Tree, Tree], Tensor | tuple[Tensor, dict[str, Tensor]]],
    *,
    epochs: int = 1,
    schedule: Schedule | None = None,
    evaluate: Callable[[], dict[str, float]] | None = None,
    checkpoint: Path | None = None,
    log_folder: Path | None = None,
    progress: bool = True,
) -> list[dict[str, float]]:
    """Trains `model` until `loader` has finished `epochs`, and gives each epoch's metrics.

    `loss(model, batch)` gives the loss, or a pair of it and a dict of further 0-d metrics; it is compiled,
    and so cannot read values. After each epoch `evaluate` gives more metrics, and `checkpoint` is saved.
    After `distributed.data_parallel`, metrics are means over the ranks.
    """
    group = optimizer.group()

    def scaled_loss(same: Any, updater: Optimizer, batch: Any) -> tuple[Any, Any]:
        result = loss(same, batch)
        value, metrics = result if isinstance(result, tuple) else (result, {})
        return updater.scaled(value), {**metrics, "loss": value}

    def step(trained: Any, updater: Optimizer, batch: Any) -> Any:
        (_, metrics), grads = value_and_grad(scaled_loss, has_aux=True)(trained, updater, batch)
        updater.step(trained, grads)
        return group.all_mean(metrics) if group.size > 1 else metrics

    compiled = compile(step)
    monitor = _training.Monitor(epochs, len(loader), progress, log_folder or "", group._native)
    history = []
    while (position := loader.position())[0] < epochs:
        if schedule is not None:
            optimizer.set_lr(schedule(position[0] * len(loader) + position[1]))
        monitor.add(*position, compiled(model, optimizer, loader.next()))
        if loader.position()[1] == 0:
            history.append(monitor.finish_epoch(evaluate() if evaluate else {}))
            if checkpoint is not None:
                save_checkpoint(checkpoint, model, optimizer, loader)
    return history


publish(globals())

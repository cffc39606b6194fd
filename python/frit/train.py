"""A small training loop, its log, and checkpoints."""

from __future__ import annotations

from frit._frit import _training
from frit._gradients import value_and_grad
from frit._transforms import compile
from frit._trees import named_leaves
from frit.distributed import Group

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from os import PathLike
    from typing import Any

    from frit.data import Loader
    from frit.optim import Optimizer

EventLog = _training.EventLog


def save_checkpoint(
    path: str | PathLike[str], model: Any, optimizer: Optimizer | None = None, loader: Loader | None = None
) -> None:
    """Writes the model, the thread's random generator and the others to a safetensors file, in one step.

    Ranks that train together must all call it; rank 0 writes a file that suits any number of them.
    """
    _training.write_checkpoint(path, named_leaves(model), optimizer, loader)


def load_checkpoint(
    path: str | PathLike[str], model: Any, optimizer: Optimizer | None = None, loader: Loader | None = None
) -> None:
    """Restores what is given, and with the optimizer the generator. A misfit file changes nothing."""
    state, epoch, batch = _training.read_checkpoint(path, named_leaves(model), optimizer, loader)
    if optimizer is not None:
        optimizer.state = state
    if loader is not None:
        loader.seek(epoch, batch)


def fit(
    model: Any,
    optimizer: Optimizer,
    loader: Loader,
    loss: Callable[[Any, Any], Any],
    *,
    epochs: int = 1,
    schedule: Callable[[int], float] | None = None,
    evaluate: Callable[[], dict[str, float]] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    log_folder: str | PathLike[str] = "",
    progress: bool = True,
) -> list[dict[str, float]]:
    """Trains `model` until `loader` has finished `epochs`, and gives each epoch's metrics.

    `loss(model, batch)` gives the loss, or a pair of it and a dict of further 0-d metrics; it is compiled,
    and so cannot read values. After each epoch `evaluate` gives more metrics, and `checkpoint` is saved.
    After `distributed.data_parallel`, metrics are means over the ranks.
    """
    group = Group._of(optimizer._settings.group())

    def scaled_loss(same: Any, updater: Optimizer, batch: Any) -> tuple[Any, Any]:
        result = loss(same, batch)
        value, metrics = result if isinstance(result, tuple) else (result, {})
        return updater.scaled(value), {**metrics, "loss": value}

    def step(trained: Any, updater: Optimizer, batch: Any) -> Any:
        (_, metrics), grads = value_and_grad(scaled_loss, has_aux=True)(trained, updater, batch)
        updater.step(trained, grads)
        return group.all_mean(metrics) if group.size > 1 else metrics

    compiled = compile(step)
    monitor = _training.Monitor(epochs, len(loader), progress, log_folder, group._native)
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

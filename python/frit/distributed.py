"""Processes that compute together, as `mpirun` starts them. Without a launcher there is one."""

from __future__ import annotations

from frit._frit import Tensor, _distributed, _flatten, _rebuild, asarray
from frit._public import publish
from frit._trees import named_leaves, numbers_as_tensors, tree_leaves, with_leaves

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from typing import Any

    from frit._types import Tree
    from frit.data import Loader
    from frit.optim import Optimizer

__all__ = ["Group", "data_parallel", "init"]

_KINDS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "send", "receive"]
_REDUCTIONS = ["sum", "mean", "max", "min", "prod"]


def _as_tensors(tree: Any) -> Any:
    """A number or a NumPy array that was passed over would look like a result."""
    leaves, outline = _flatten(numbers_as_tensors(tree, (int, float, complex)))
    foreign = [hasattr(leaf, "__array__") and not isinstance(leaf, Tensor) for leaf in leaves]
    return _rebuild(
        outline, [asarray(x) if convert else x for x, convert in zip(leaves, foreign, strict=True)]
    )


class Group:
    """Processes that compute together; each is a rank. `Group()` is this process alone.

    All ranks must make the same calls in the same order, on trees of the same paths, dtypes and shapes.
    A call runs when it is made, and has a gradient: that of the sum of all ranks' losses.
    """

    def __init__(self) -> None:
        self._native = _distributed.Group()

    @classmethod
    def _of(cls, native: _distributed.Group) -> Group:
        group = cls()
        group._native = native
        return group

    @property
    def rank(self) -> int:
        """The place of this process, from 0."""
        return self._native.rank()

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._native.size()

    @property
    def local_rank(self) -> int:
        """Its place among the job's processes on this machine, by which to choose a GPU."""
        return self._native.local_rank()

    def _run(self, kind: str, tree: Tree, peer: int = 0, reduction: str = "sum") -> Tree:
        if reduction not in _REDUCTIONS:
            raise ValueError(
                f"{kind}: the reduction must be one of {', '.join(_REDUCTIONS)}, got {reduction!r}"
            )
        tree = _as_tensors(tree)
        named = named_leaves(tree)
        if len(named) != len(tree_leaves(tree)):
            raise ValueError(f"{kind}: two tensors of the tree have one path")
        return with_leaves(
            tree, self._native.run(_KINDS.index(kind), kind, peer, _REDUCTIONS.index(reduction), named)
        )

    def all_reduce(self, tree: Tree, reduction: str = "sum") -> Tree:
        """Each tensor's `sum`, `mean`, `max`, `min` or `prod` over the ranks, in its own dtype.

        The mean of integers is a float.
        """
        return self._run("all_reduce", tree, reduction=reduction)

    def all_sum(self, tree: Tree) -> Tree:
        """Each tensor summed over the ranks."""
        return self.all_reduce(tree, "sum")

    def all_mean(self, tree: Tree) -> Tree:
        """Each tensor averaged over the ranks."""
        return self.all_reduce(tree, "mean")

    def all_gather(self, tree: Tree) -> Tree:
        """The ranks' tensors end to end along the first axis. A 0-d tensor gains that axis."""
        return self._run("all_gather", tree)

    def reduce_scatter(self, tree: Tree, reduction: str = "sum") -> Tree:
        """This rank's part of what `all_reduce` gives, which is cut evenly along the first axis."""
        return self._run("reduce_scatter", tree, reduction=reduction)

    def broadcast(self, tree: Tree, root: int = 0) -> Tree:
        """The tensors of the rank `root`."""
        return self._run("broadcast", tree, root)

    def send(self, tree: Tree, destination: int) -> None:
        """Sends a copy of `tree` to the rank `destination`, and does not wait for it to be received."""
        self._run("send", tree, destination)

    def receive(self, like: Tree, source: int) -> Tree:
        """The next tree that the rank `source` has sent here. `like` gives its dtypes, shapes and device."""
        return self._run("receive", like, source)

    def barrier(self) -> None:
        """Waits until every rank has called it."""
        self._native.barrier()

    def split(self, color: int, key: int = 0) -> Group:
        """The group of the ranks that give the same `color`, ordered by `key` and then as they are here."""
        return Group._of(self._native.split(color, key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and hash(self) == hash(other)

    def __hash__(self) -> int:
        return self._native.identity()

    def __repr__(self) -> str:
        return f"Group(rank={self.rank}, size={self.size})"


def init(*, timeout_seconds: float | None = None) -> Group:
    """The group of all the processes that a launcher has started, or without one of this process alone.

    A rank waits `timeout_seconds` for the others before it gives up; that is 600 until a call changes it.
    Ranks that share cores divide them, unless `FRIT_THREADS` is set.
    """
    return Group._of(_distributed.init(timeout_seconds))


def data_parallel(
    model: Tree,
    optimizer: Optimizer,
    loader: Loader | None = None,
    *,
    group: Group | None = None,
    shard_optimizer: bool = False,
    bucket_bytes: int = _distributed.usual_bucket_bytes,
) -> Group:
    """Makes the ranks of `group`, by default that of `init`, train one model together, and gives the group.

    All start from the model and the optimizer of rank 0, and draw different random numbers. From then on the
    optimizer averages the ranks' gradients, in buckets of `bucket_bytes`, and `loader` gives each rank its
    part of every batch. With `shard_optimizer`, each keeps and updates only a part of the optimizer's state.
    """
    group = init() if group is None else group
    optimizer._settings, optimizer.state = optimizer._settings.share(
        group._native,
        shard_optimizer,
        bucket_bytes,
        optimizer.state,
        None if loader is None else loader._batches,
    )
    named = named_leaves(model)
    _distributed.rebind(named, group.broadcast(named))
    return group


publish(globals())

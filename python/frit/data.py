"""Batches of a data set."""

from __future__ import annotations

from frit._frit import Tensor
from frit._frit._training import Batches
from frit._public import publish
from frit._trees import walk, with_leaves
from frit.distributed import Group

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from frit._types import Tree

__all__ = ["Loader"]


class Loader:
    """Batches, fetched one ahead on another thread. Iterating runs to the end of the current epoch.

    `data` is a tree of tensors whose first axis runs through the examples; or, with their number as
    `examples`, a function from a list of indices to a batch. `seed` fixes the order, and any random numbers
    that it draws.
    """

    def __init__(
        self,
        data: Tree | Callable[[list[int]], Tree],
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int = 0,
        examples: int | None = None,
    ) -> None:
        import weakref

        if examples is not None and (examples < 0 or not callable(data)):
            raise ValueError("Loader: `examples` is the size of a data set that a function fetches from")
        self._tree = data if examples is None else None
        for path, leaf, _ in walk(self._tree):
            if leaf is not None and not isinstance(leaf, Tensor):  # It would be in every batch, whole.
                raise TypeError(
                    f"Loader: the data must be tensors that each hold all the examples, "
                    f"got {type(leaf).__name__} at {path!r}; frit.asarray makes a tensor"
                )
        self._batches = Batches(
            data, -1 if examples is None else examples, batch_size, shuffle, drop_last, seed
        )
        # A fetch must not still be running when the interpreter ends.
        weakref.finalize(self, self._batches.seek, 0, 0)

    def __len__(self) -> int:
        """The batches in an epoch."""
        return self._batches.size()

    def position(self) -> tuple[int, int]:
        """The epoch and the batch that come next."""
        epoch, batch = self._batches.position()
        return epoch, batch

    def seek(self, epoch: int, batch: int = 0) -> None:
        """Goes to another position."""
        self._batches.seek(epoch, batch)

    def shard(self, group: Group) -> None:
        """From now on it gives only this rank's equal part of each batch; `batch_size` stays the total.

        A batch that does not divide is filled up with its own first examples.
        """
        self._batches.shard(group._native)

    def group(self) -> Group:
        """The ranks that share its batches."""
        return Group._of(self._batches.group())

    def next(self) -> Tree:
        """The next batch, going on into the next epoch if need be."""
        batch = self._batches.next()
        return batch if self._tree is None else with_leaves(self._tree, batch)

    def __iter__(self) -> Iterator[Tree]:
        """The batches that are left of this epoch."""
        epoch = self.position()[0]
        while self.position()[0] == epoch:
            yield self.next()


publish(globals())

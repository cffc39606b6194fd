"""The base of models."""

from __future__ import annotations

from frit._frit import Tensor, _as_state, _set_module_type, asarray, isdtype
from frit._frit import dtype as parse_dtype

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from typing import Any, Self

    from frit._types import DeviceLike, DTypeLike


def explain_forward(cls: type) -> None:
    """Makes the call of a class with a `forward` an error, unless a `__call__` of the user's may use it."""

    def users_call(bases: tuple[type, ...]) -> Any:
        calls = (vars(base)["__call__"] for base in bases if "__call__" in vars(base))
        return next((call for call in calls if not getattr(call, "__module__", "").startswith("frit.")), None)

    def reject(module: Module, *args: object, **kwargs: object) -> Any:
        bases = type(module).__mro__
        if call := users_call(bases[bases.index(cls) :]):  # A subclass may bring one from a later base.
            return call(module, *args, **kwargs)
        raise TypeError(f"{cls.__name__}.forward is never called: name its method __call__")

    if users_call(cls.__mro__) is None:
        cls.__call__ = reject  # type: ignore[method-assign]


class Module:
    """A tree of its attributes. Its floating-point tensors are trained, but for those named below.

    Its methods change it in place and give it back. They import what they need, since trees know of modules.
    """

    # Attributes that are not trained, with everything in them.
    _frozen: frozenset[str] = frozenset()
    # Attributes that are not trained, and that the module assigns to as it runs, such as a running mean.
    _state: frozenset[str] = frozenset()
    training: bool = True

    def __init_subclass__(cls, **options: Any) -> None:
        """For frit's own use."""
        super().__init_subclass__(**options)
        if "forward" in vars(cls):
            explain_forward(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        if (
            name in self._state
            and isinstance(value, Tensor)
            and isinstance(old := vars(self).get(name), Tensor)
        ):
            value = _as_state(old, value)  # It refuses a traced value that could never be read.
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        """Its class, and the path, dtype and shape of each tensor. Nothing is computed."""
        from frit._trees import is_inexact, walk

        lines = "".join(
            f"  {path}: {leaf.dtype}{list(leaf.shape)}"
            + ("\n" if trained and is_inexact(leaf) else ", not trained\n")
            for path, leaf, trained in walk(self)
            if isinstance(leaf, Tensor)
        )
        return f"{type(self).__name__}(\n{lines})" if lines else f"{type(self).__name__}()"

    def train(self, training: bool = True) -> Self:
        """Sets `training` here and in every module within."""
        from frit._trees import modules

        for module in list(modules(self)):
            # One mode has one outline, so that a compiled function is not traced again on the way back.
            vars(module).pop("training", None)
            if module.training != training:
                module.training = training
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def freeze(self, pattern: str = "*") -> Self:
        """Stops training the parameters for which `path_matches`. It is an error if there are none."""
        from frit._freezing import set_frozen

        set_frozen(self, pattern, True)
        return self

    def unfreeze(self, pattern: str = "*") -> Self:
        """Trains the parameters that match again."""
        from frit._freezing import set_frozen

        set_frozen(self, pattern, False)
        return self

    def count_trainable(self) -> int:
        """How many of its numbers are trained."""
        from frit._trees import is_inexact, walk

        return sum(leaf.size for _, leaf, trained in walk(self) if trained and is_inexact(leaf))

    def to(self, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Self:
        """Converts its real floating-point tensors to `dtype`, and moves all its tensors to `device`."""
        from frit._trees import tree_map, write_back

        try:
            dtype = None if dtype is None else parse_dtype(dtype)
        except (TypeError, ValueError) as error:
            raise type(error)(f"to: {dtype!r} is no dtype. A device is given as to(device=...)") from error

        def converted(leaf: Tensor) -> Tensor:
            return asarray(leaf, dtype=dtype if isdtype(leaf.dtype, "real floating") else None, device=device)

        write_back(self, tree_map(converted, self))
        return self


_set_module_type(Module)

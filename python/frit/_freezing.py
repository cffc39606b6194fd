"""Turns a pattern of paths into the `_frozen` names of each module."""

from __future__ import annotations

from frit._frit import Tensor, _nn
from frit._module import Module
from frit._trees import children, walk

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def holds_tensor(node: Any) -> bool:
    """Whether it is a tensor, or has one that is in no module."""
    parts = () if isinstance(node, Module) else children(node) or ()
    return isinstance(node, Tensor) or any(holds_tensor(part) for _, part in parts)


def attributes(node: Any, prefix: str = "") -> Iterator[tuple[Module, str, str]]:
    """Each attribute in `node` that is not state: its module, its name and its path."""
    for key, child in children(node) or ():
        if isinstance(node, Module):
            if key in node._state:
                continue
            yield node, key, f"{prefix}{key}"
        yield from attributes(child, f"{prefix}{key}.")


def set_frozen(model: Module, pattern: str, frozen: bool) -> None:
    name = "freeze" if frozen else "unfreeze"
    trained = {path: flag for path, _, flag in walk(model)}
    names: dict[int, tuple[Module, set[str]]] = {}
    found = False
    for module, key, path in attributes(model):
        _, own = names.setdefault(id(module), (module, set()))
        if not holds_tensor(child := vars(module)[key]):
            continue
        matches = {
            place: _nn.path_matches(pattern, place)
            for place, leaf, _ in walk(child, path)
            if isinstance(leaf, Tensor)
        }
        found = found or any(matches.values())
        wanted = {frozen if match else not trained[place] for place, match in matches.items()}
        if len(wanted) > 1:
            raise ValueError(
                f"{name}: the tensors in {path} are frozen together, but {pattern!r} matches only some"
            )
        if True in wanted:
            own.add(key)
    if not found:
        raise ValueError(f"{name}: no parameter matches {pattern!r}")
    for module, own in names.values():
        vars(module).pop("_frozen", None)
        if module._frozen != own:
            module._frozen = frozenset(own)

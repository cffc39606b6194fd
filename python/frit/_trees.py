"""Trees: lists, tuples, dicts and modules, nested in any way, with tensors among their leaves."""

from __future__ import annotations

from frit._frit import Tensor, _flatten, _rebuild, asarray, isdtype
from frit._module import Module

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from frit._types import Tree


def children(node: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(node, Module):
        return vars(node).items()
    if isinstance(node, dict):
        return node.items()
    return enumerate(node) if isinstance(node, (list, tuple)) else None


def walk(node: Any, path: str = "", trained: bool = True) -> Iterator[tuple[str, Any, bool]]:
    """Each leaf, tensor or not, with its path and whether its place is one that is trained."""
    entries = children(node)
    if entries is None:
        yield path, node, trained
        return
    fixed = node._frozen | node._state if isinstance(node, Module) else ()
    for key, child in entries:
        yield from walk(child, f"{path}.{key}" if path else str(key), trained and key not in fixed)


def state_paths(node: Any, path: str = "", is_state: bool = False) -> Iterator[str]:
    """The paths of the tensors that modules assign to as they run."""
    if is_state and isinstance(node, Tensor):
        yield path
    state = node._state if isinstance(node, Module) else ()
    for key, child in children(node) or ():
        yield from state_paths(child, f"{path}.{key}" if path else str(key), is_state or key in state)


def modules(node: Any) -> Iterator[Module]:
    if isinstance(node, Module):
        yield node
    for _, child in children(node) or ():
        yield from modules(child)


def is_inexact(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and isdtype(leaf.dtype, ("real floating", "complex floating"))


def tree_leaves(tree: Tree) -> list[Tensor]:
    """The tensors in `tree`, in order."""
    return [leaf for leaf in _flatten(tree)[0] if isinstance(leaf, Tensor)]


def named_leaves(tree: Tree) -> dict[str, Tensor]:
    """The tensors in `tree` by their paths, such as `blocks.0.weight`."""
    return {path: leaf for path, leaf, _ in walk(tree) if isinstance(leaf, Tensor)}


def with_leaves(tree: Any, tensors: Iterable[Any]) -> Any:
    """A copy of `tree` whose `tree_leaves` are the next of `tensors`."""
    leaves, outline = _flatten(tree)
    source = iter(tensors)
    return _rebuild(outline, [next(source) if isinstance(leaf, Tensor) else leaf for leaf in leaves])


def numbers_as_tensors(tree: Any, kinds: type | tuple[type, ...]) -> Any:
    """A copy of `tree` with a tensor for each such number, but for those in modules, which are settings."""
    leaves, outline = _flatten(tree)
    in_module = [marker for marker in outline if marker is None or marker is True]
    pairs = zip(leaves, in_module, strict=True)
    return _rebuild(
        outline, [asarray(leaf) if not inside and isinstance(leaf, kinds) else leaf for leaf, inside in pairs]
    )


def leaves_like(name: str, like: Any, tree: Any) -> list[Any]:
    """What `tree` has in the place of each tensor of `like`."""
    others = {path: leaf for path, leaf, _ in walk(tree)}
    paths = list(named_leaves(like))
    if missing := [path or "the root" for path in paths if path not in others]:
        raise ValueError(f"{name}: the trees differ: one has no leaf at {', '.join(missing)}")
    return [others[path] for path in paths]


def tree_map_with_path(function: Callable[..., Any], tree: Tree, *rest: Tree) -> Tree:
    """`tree` with each tensor replaced by `function(path, tensor, *what the rest have there)`."""
    others = [leaves_like("tree_map", tree, other) for other in rest]
    named = named_leaves(tree)
    return with_leaves(tree, map(function, named, named.values(), *others))


def tree_map(function: Callable[..., Any], tree: Tree, *rest: Tree) -> Tree:
    """`tree` with each tensor replaced by `function(tensor, *what the rest have there)`."""
    return tree_map_with_path(lambda _, *leaves: function(*leaves), tree, *rest)


def write_back(original: Any, changed: Any) -> Any:
    """Makes `original` equal to `changed`, in place wherever it can be, and gives it or its replacement."""
    entries = children(changed)
    if entries is None or type(original) is not type(changed):
        return changed
    before = dict(children(original) or ())
    merged = {key: write_back(before.get(key), child) for key, child in entries}
    if isinstance(original, tuple):
        return getattr(original, "_make", tuple)(merged.values())
    if isinstance(original, list):
        original[:] = merged.values()
    else:
        fields = vars(original) if isinstance(original, Module) else original
        fields.clear()
        fields.update(merged)
    return original

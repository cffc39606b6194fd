"""The base of models."""

from frit._frit import _set_module_type


class Module:
    """A tree of its attributes. Its floating-point tensors are trained, but for those named below."""

    # Attributes that are not trained, with everything in them.
    _frozen: frozenset[str] = frozenset()
    # Attributes that are not trained, and that the module assigns to as it runs, such as a running mean.
    _state: frozenset[str] = frozenset()


_set_module_type(Module)

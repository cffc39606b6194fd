"""What a public module shows of itself."""


def publish(namespace: dict[str, object]) -> None:
    """Makes `dir()` of the module with these globals give only its `__all__` and its special names.

    A module that only passes names on needs no `__all__`: it gets all that do not start with an underscore.
    """
    namespace.pop("publish", None)
    public = namespace.setdefault("__all__", sorted(name for name in namespace if not name.startswith("_")))
    assert isinstance(public, list)
    namespace["__dir__"] = lambda: [*public, *(name for name in namespace if name.startswith("__"))]

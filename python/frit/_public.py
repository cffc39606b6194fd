"""What a public module shows of itself."""

import sys


def publish(namespace: dict[str, object], *, with_hints: bool = False) -> None:
    """Makes the module with these globals show only its `__all__` and its special names.

    A module that only passes names on needs no `__all__`: it gets all that do not start with an underscore.
    `with_hints`, a name of PyTorch's gets an error that says what to write.
    """
    namespace.pop("publish", None)
    title = namespace["__name__"]
    plain = sorted(name for name in namespace if not name.startswith("_"))
    public = namespace.setdefault("__all__", plain)
    assert isinstance(public, list) and isinstance(title, str)

    def explain(name: str) -> None:
        if name.startswith("_"):
            raise AttributeError(f"module {title!r} has no attribute {name!r}")
        from frit._hints import reject

        reject(f"module {title!r}", name)

    namespace["__dir__"] = lambda: [*public, *(name for name in namespace if name.startswith("__"))]
    if with_hints:
        namespace["__getattr__"] = explain
    if hidden := set(plain).difference(public):
        # Its functions need what it imports, so they keep these globals, and importers get another module.
        sys.modules[title] = shown = type(sys)(title)
        vars(shown).update((name, value) for name, value in namespace.items() if name not in hidden)

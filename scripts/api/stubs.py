"""The stubs of the extension, and of the modules that only pass its names on."""

import ast
import builtins
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill, indent
from types import ModuleType, WrapperDescriptorType
from typing import Any

import frit
from frit import _frit

from . import loose_types
from .signatures import LINE_LENGTH, as_bound, complete, expression, heading

NOTICE = "# Written by ./dev reference. Do not edit."
# What `object` already declares, and what only raises.
LEFT_OUT = {
    f"__{name}__" for name in ("new", "getattribute", "str", "repr", "hash", "reduce", "format", "delitem")
}
HOMES = {
    "collections.abc": "Callable Iterator Mapping Sequence",
    "threading": "Event",
    "typing": "Any NamedTuple Unpack final overload",
    "frit._bert": "Bert",
    "frit._gpt2": "Gpt2",
    "frit._llama": "Llama",
}


def with_submodules(name: str, module: ModuleType) -> Iterator[tuple[str, ModuleType]]:
    yield name, module
    for member in getattr(module, "__all__", list(vars(module))):
        if isinstance(inner := getattr(module, member), ModuleType):
            yield from with_submodules(f"{name}.{member}", inner)


PUBLIC = dict(with_submodules("frit", frit))
PUBLIC_OBJECTS = {id(getattr(module, name)) for module in PUBLIC.values() for name in module.__all__}
EXTENSION = dict(with_submodules(_frit.__name__, _frit))


def stub_path(module: str) -> str:
    is_package = any(other.startswith(f"{module}.") for other in EXTENSION)
    return module.replace(".", "/") + ("/__init__.pyi" if is_package else ".pyi")


def docstring(text: str) -> str:
    return indent(fill(f'"""{text}"""', LINE_LENGTH - 8, break_on_hyphens=False), "    ")


def function_stub(name: str, value: Any, is_public: bool, problems: list[str], decorator: str = "") -> str:
    node, doc = as_bound(name.rpartition(".")[2], getattr(value, "__func__", value))
    node.decorator_list = [expression(decorator)] if decorator else []
    body = f"\n{docstring(doc)}" if doc else " ..."
    overloads = complete(node, name, is_public, problems)
    return "\n".join(heading(one, 4 * name.count(".")) + body for one in overloads)


def record_members(record: Any) -> Iterator[str]:
    defaults = dict(zip(record._fields[::-1], (record.__new__.__defaults__ or ())[::-1], strict=False))
    for name, annotation in record.__annotations__.items():
        default = f" = {defaults[name]!r}" if name in defaults else ""
        remark = "  # type: ignore[assignment]" if hasattr(tuple, name) else ""  # Such as `count`.
        yield f"{name}: {annotation}{default}{remark}"


def class_members(type_: type, problems: list[str]) -> Iterator[str]:
    is_public = id(type_) in PUBLIC_OBJECTS
    for member, value in vars(type_).items():
        name = f"{type_.__name__}.{member}"
        if isinstance(value, property):
            yield function_stub(name, value.fget, is_public, problems, "property")
            if value.fset:
                given = loose_types.BY_NAME[member]
                yield f"@{member}.setter\ndef {member}(self, value: {given}) -> None: ..."
        elif member in LEFT_OUT or not callable(value):
            continue
        elif isinstance(value, WrapperDescriptorType):
            if member != "__init__":
                yield f"def {member}{loose_types.OPERATORS.get(member, loose_types.BINARY_OPERATOR)}"
        elif member != "__eq__":
            is_static = type(value).__name__ == "nb_func"
            yield function_stub(name, value, is_public, problems, "staticmethod" if is_static else "")


def class_stub(type_: type, problems: list[str]) -> str:
    if issubclass(type_, tuple):
        start, members = f"class {type_.__name__}(NamedTuple):", record_members(type_)
    else:
        start, members = f"@final\nclass {type_.__name__}:", class_members(type_, problems)
    doc = [docstring(type_.__doc__)] if type_.__doc__ else []
    return "\n".join([start, *doc, *(indent(member, "    ") for member in members)])


def extension_stub(module: ModuleType, homes: dict[str, list[str]], problems: list[str]) -> str:
    parts = []
    for name, value in vars(module).items():
        if isinstance(value, ModuleType):
            parts.append(f"from . import {name} as {name}")
        elif name.startswith("__"):
            continue
        elif isinstance(value, type):
            parts.append(class_stub(value, problems))
        elif callable(value):
            parts.append(function_stub(name, value, id(value) in PUBLIC_OBJECTS, problems))
        else:
            parts.append(f"{name}: {type(value).__name__}")
    # A function such as `slice` hides the builtin type. Every second piece is a docstring.
    pieces = "\n\n".join(parts).split('"""')
    if hidden := "|".join(name for name in vars(module) if name[0] != "_" and name in vars(builtins)):
        in_type = re.compile(rf"(: |-> |\| |\[)({hidden})\b")
        pieces[::2] = [in_type.sub(r"\1builtins.\2", piece) for piece in pieces[::2]]
    used = set(re.findall(r"\w+", " ".join(pieces[::2])))
    imports = ["import builtins"] if "builtins" in used else []
    for home, names in homes.items():
        if wanted := sorted(used.intersection(names) - vars(module).keys()):
            imports.append(f"from {home} import {', '.join(wanted)}")
    return "\n\n".join([NOTICE, "\n".join(imports), '"""'.join(pieces)]) + "\n"


def passing_stub(module: ModuleType, source: ast.Module) -> str:
    """For a module whose `__all__` is computed, which a type checker cannot follow."""
    lines = [NOTICE, f'"""{module.__doc__}"""', ""]
    for node in ast.walk(source):
        if isinstance(node, ast.ImportFrom):
            if names := [one.name for one in node.names if one.name != "publish" and one.name[0] != "_"]:
                lines.append(f"from {node.module} import {', '.join(names)}")
            lines += [f"{one.asname} = {one.name}" for one in node.names if one.asname]
            lines += ["__version__: str" for one in node.names if one.name == "__version__"]
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            kind = "None" if node.value.value is None else type(node.value.value).__name__
            lines += [f"{one.id}: {kind}" for one in node.targets if isinstance(one, ast.Name)]
    return "\n".join([*lines, "", "__all__ = [", *(f'    "{name}",' for name in module.__all__), "]\n"])


def generate(folder: Path, problems: list[str]) -> dict[str, str]:
    """The stubs, by their paths from `folder`."""
    homes = {home: names.split() for home, names in HOMES.items()}
    homes["frit._types"] = re.findall(
        r"^(?:class )?([A-Z]\w+)", (folder / "frit/_types.pyi").read_text(), re.M
    )
    for name, module in EXTENSION.items():
        homes[name] = [member for member, value in vars(module).items() if isinstance(value, type)]
    files = {stub_path(name): extension_stub(module, homes, problems) for name, module in EXTENSION.items()}
    for name, module in PUBLIC.items():
        if module not in EXTENSION.values():
            source = (folder / stub_path(name)).with_suffix(".py").read_text("utf-8")
            if "__all__" not in source:
                files[stub_path(name)] = passing_stub(module, ast.parse(source))
    return files

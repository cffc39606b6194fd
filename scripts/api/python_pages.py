"""A page for each public module of the package, from its source and its stubs."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from .headers import INTERNAL
from .signatures import heading
from .stubs import EXTENSION, PUBLIC, stub_path

Definition = ast.FunctionDef | ast.ClassDef | ast.AnnAssign


class Sources:
    """Finds where a name is defined, as a type checker would."""

    def __init__(self, folder: Path, stubs: dict[str, str]) -> None:
        self.folder, self.stubs = folder, stubs
        self.trees: dict[str, ast.Module] = {}

    def tree(self, module: str) -> ast.Module:
        if module not in self.trees:
            text = self.stubs.get(stub_path(module))
            if text is None:
                text = next(self.folder.glob(module.replace(".", "/") + ".py*")).read_text("utf-8")
            self.trees[module] = ast.parse(text)
        return self.trees[module]

    def find(self, module: str, name: str) -> list[tuple[str, Definition]]:
        """Its definitions, several for an overloaded one, each with its module."""
        body = self.tree(module).body
        if found := [
            (module, node) for node in body if isinstance(node, Definition) and name_of(node) == name
        ]:
            return found
        for node in body:
            if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("frit."):
                is_imported = any(alias.name in (name, "*") for alias in node.names)
                if is_imported and (found := self.find(node.module, name)):
                    return found
        return []

    def lineage(self, module: str, node: ast.ClassDef) -> Iterator[ast.ClassDef]:
        """A class, and those of its bases that have no entry of their own."""
        yield node
        for base in map(ast.unparse, node.bases):
            for home, parent in [] if is_public(base) else self.find(module, base):
                assert isinstance(parent, ast.ClassDef)
                yield from self.lineage(home, parent)


def is_public(name: str) -> bool:
    return any(name in module.__all__ for module in PUBLIC.values())


def name_of(node: Definition) -> str:
    return ast.unparse(node.target) if isinstance(node, ast.AnnAssign) else node.name


def attributes(node: ast.ClassDef) -> Iterator[str]:
    yield from (ast.unparse(one) for one in node.body if isinstance(one, ast.AnnAssign))
    for one in ast.walk(node):
        if (
            isinstance(one, ast.Attribute)
            and isinstance(one.ctx, ast.Store)
            and ast.unparse(one.value) == "self"
        ):
            yield f"{one.attr} = ..."


def class_code(classes: list[ast.ClassDef], undocumented: list[str]) -> str:
    data = "\n".join(dict.fromkeys(one for node in classes for one in attributes(node) if one[0] != "_"))
    lines = [data] if data else []
    seen: set[str] = set()
    for node in classes:
        methods = [one for one in node.body if isinstance(one, ast.FunctionDef) and one.name not in seen]
        seen |= {method.name for method in methods}
        for method in methods:
            doc = ast.get_docstring(method)
            if re.match(r"_[^_]|__setattr__", method.name) or INTERNAL in (doc or "").lower():
                continue
            is_setter = any(ast.unparse(one).endswith(".setter") for one in method.decorator_list)
            if not doc and not is_setter and (method.name == "__call__" or method.name[0] != "_"):
                undocumented.append(f"{classes[0].name}.{method.name}")
            lines.append(heading(method, 4) + (indent(f'\n"""{doc}"""', "    ") if doc else " ..."))
    bases = [base for base in map(ast.unparse, classes[-1].bases) if is_public(base) or "." not in base]
    start = f"class {classes[0].name}" + (f"({', '.join(bases)})" if bases else "")
    return f"{start}:\n" + indent("\n".join(lines or ["..."]), "    ")


def entry(sources: Sources, found: list[tuple[str, Definition]], undocumented: list[str]) -> str:
    home, node = found[0]
    assert not isinstance(node, ast.AnnAssign)
    if isinstance(node, ast.ClassDef):
        code = class_code(list(sources.lineage(home, node)), undocumented)
    else:
        code = "\n".join(heading(one) + " ..." for _, one in found if isinstance(one, ast.FunctionDef))
    if not (doc := ast.get_docstring(node)):
        undocumented.append(node.name)
    return f"### {node.name}\n\n```python\n{code.replace('builtins.', '')}\n```\n\n{doc}"


def module_page(sources: Sources, name: str, undocumented: list[str]) -> str:
    module = PUBLIC[name]
    home = next((inner for inner, one in EXTENSION.items() if one is module), name)
    constants, entries = [], []
    for member in sorted(module.__all__, key=str.lower):
        found = sources.find(home, member)
        if found and not isinstance(found[0][1], ast.AnnAssign):
            entries.append(entry(sources, found, undocumented))
        elif f"{name}.{member}" not in PUBLIC:
            constants.append(member)
    listed = ["Constants: " + ", ".join(f"`{constant}`" for constant in constants) + "."] if constants else []
    return "\n\n".join([f"# `{name}`", str(module.__doc__).strip(), *listed, *entries]) + "\n"


def types_page(sources: Sources) -> str:
    tree = sources.tree("frit._types")
    parts = ["# Types in signatures", f"{ast.get_docstring(tree)} They are not part of what is kept."]
    for node, after in zip(tree.body, [*tree.body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and node.value and isinstance(after, ast.Expr):
            doc = ast.literal_eval(after.value)
            parts.append(f"### {name_of(node)}\n\n`{ast.unparse(node.value)}`\n\n{doc}")
        elif isinstance(node, ast.ClassDef):
            parts.append(entry(sources, [("frit._types", node)], []))
    return "\n\n".join(parts) + "\n"


def generate(folder: Path, stubs: dict[str, str], problems: list[str]) -> tuple[dict[str, str], list[str]]:
    """The pages by their paths, and a row of the index for each."""
    sources = Sources(folder, stubs)
    pages, rows = {"python/types.md": types_page(sources)}, []
    for name, module in PUBLIC.items():
        undocumented: list[str] = []
        pages[f"python/{name}.md"] = module_page(sources, name, undocumented)
        problems += [f"{name}.{member} has no docstring" for member in undocumented]
        rows.append(f"| [{name}](python/{name}.md) | {str(module.__doc__).splitlines()[0]} |")
    rows.append("| [types](python/types.md) | What `DTypeLike`, `Tree` and the like stand for. |")
    return pages, rows

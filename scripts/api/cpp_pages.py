"""A page for each public header."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from .headers import Declaration, Group, read_scope


def needs_comment(declaration: Declaration, owner: str) -> bool:
    """The comment of a class also serves its data, its constructors, and its assignment and equality."""
    if declaration.code.startswith("namespace") or re.fullmatch(r"using \w+::\w+;", declaration.code):
        return False
    if not owner or declaration.members is not None:
        return True
    is_function = re.search(rf"{re.escape(declaration.name)}\(", declaration.plain)
    served = (owner, f"~{owner}", "operator=", "operator==", "FRIT_FIELDS")
    return bool(is_function) and declaration.name not in served


def uncommented(groups: list[Group], owner: str = "") -> Iterator[Declaration]:
    for group in groups:
        for declaration in group.declarations:
            if not group.comment and not declaration.remark and needs_comment(declaration, owner):
                yield declaration
            is_namespace = declaration.code.startswith("namespace")
            yield from uncommented(declaration.members or [], "" if is_namespace else declaration.name)


def code_of(declaration: Declaration, depth: int = 0) -> str:
    code = re.sub(r"\n *// clang-format \w+", "", declaration.code).replace("\n" + "  " * depth, "\n")
    if declaration.members is None:
        return code + (f"  // {declaration.remark}" if declaration.remark else "")
    parts = [
        "\n".join(
            [f"// {line}".rstrip() for line in group.comment]
            + [code_of(member, depth + 1) for member in group.declarations]
        )
        for group in declaration.members
    ]
    access = " public:\n" if declaration.plain.startswith("class") else ""
    body = f"\n{access}" + indent("\n\n".join(parts), "  ") + "\n" if parts else ""
    return f"{code} {{{body}}} {declaration.tail}".rstrip() + ";"


def sections(groups: list[Group], names: list[str]) -> Iterator[str]:
    """The paragraphs for `groups`. It adds what they declare to `names`."""
    for group in groups:
        comment = "\n".join(group.comment)
        if not group.declarations:
            yield comment
        elif (first := group.declarations[0]).code.startswith("namespace"):
            if inner := list(sections(first.members or [], names)):
                yield from (f"## Namespace `{first.name}`", comment, *inner)
        else:
            own = [
                re.sub(r"^operator\b.*", "operators", one.name).split("::")[-1] for one in group.declarations
            ]
            names += own
            yield "### " + ", ".join(dict.fromkeys(own))
            yield "```cpp\n" + "\n".join(map(code_of, group.declarations)) + "\n```"
            yield comment


def generate(include: Path, problems: list[str]) -> tuple[dict[str, str], list[str]]:
    """The pages by their paths, and a row of the index for each."""
    pages, rows = {}, []
    for path in sorted(include.glob("frit/**/*.hpp"), key=str):
        header = path.relative_to(include)
        if "detail" in header.parts:
            continue
        groups, _ = read_scope(path.read_text("utf-8"))
        problems += [f"include/{header}:{one.line}: {one.name} has no comment" for one in uncommented(groups)]
        names: list[str] = []
        paragraphs = [f"# `<{header}>`", *filter(None, sections(groups, names))]
        if names:
            page = f"cpp/{header.relative_to('frit').with_suffix('.md')}"
            pages[page] = "\n\n".join(paragraphs) + "\n"
            rows.append(f"| [{header}]({page}) | {', '.join(dict.fromkeys(names))} |")
    return pages, rows

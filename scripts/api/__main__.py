"""Brings the stubs and docs/reference up to date with the built package and the headers: `./dev reference`.

With `--check` it writes nothing. Either way it prints what is wrong, and then fails.
"""

import sys
from pathlib import Path

from . import cpp_pages, python_pages, stubs

ROOT = Path(__file__).resolve().parents[2]
GENERATED = ("python/frit/_frit/**/*.pyi", "docs/reference/**/*.md")

INDEX = """# API reference

Later releases keep exactly what these pages list. That is a promise about source code: a C++ program is
compiled again for each release. Whatever they leave out may change: the namespace `detail`, private members,
what is marked as for frit's own use, and Python names that start with one underscore.

Where C++ takes a struct of options, Python takes its fields as keywords. `./dev reference` writes these pages
from the comments of the headers and from the docstrings.

## C++

`<frit/frit.hpp>` includes all but `frit/mlx.hpp`, which needs MLX.

| header | declares |
|---|---|
{cpp}

## Python

| module | holds |
|---|---|
{python}
"""


def generate(problems: list[str]) -> dict[str, str]:
    """The text of each generated file, by its path from the root."""
    stub_files = stubs.generate(ROOT / "python", problems)
    cpp, cpp_rows = cpp_pages.generate(ROOT / "include", problems)
    python, python_rows = python_pages.generate(ROOT / "python", stub_files, problems)
    pages = cpp | python | {"README.md": INDEX.format(cpp="\n".join(cpp_rows), python="\n".join(python_rows))}
    return {f"python/{path}": text for path, text in stub_files.items()} | {
        f"docs/reference/{path}": text for path, text in pages.items()
    }


def main() -> int:
    if sys.argv[1:] not in ([], ["--check"]):
        sys.exit(__doc__)
    problems: list[str] = []
    files = {ROOT / path: text for path, text in generate(problems).items()}
    present = {path for pattern in GENERATED for path in ROOT.glob(pattern)}
    for path in sorted(present | files.keys()):
        if files.get(path) == (path.read_text("utf-8") if path.exists() else None):
            continue
        if sys.argv[1:]:
            problems.append(f"{path.relative_to(ROOT)} is out of date: run ./dev reference")
        elif path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(files[path], "utf-8")
        else:
            path.unlink()
    for problem in dict.fromkeys(problems):
        print(problem)
    return 1 if problems else 0


sys.exit(main())

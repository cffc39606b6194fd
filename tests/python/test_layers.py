"""Holds the includes under src/ to the "may use" column of the table in docs/architecture.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "src"
BACKENDS = "backends/NAME"


def quoted_names(cell):
    return re.findall(r"`([^`]+)`", cell)


def read_layers(page):
    """For each folder of the table, the other folders whose internal headers it may include."""
    table = re.search(r"^\|.*\| *may use *\|\n\|[-|: ]+\|\n((?:\|.*\n)+)", page, re.MULTILINE | re.IGNORECASE)
    assert table, 'no table has a "may use" column'
    layers = {}
    for row in table[1].splitlines():
        cells = [cell.strip() for cell in row.strip("| ").split("|")]
        rule = cells[-1]
        assert re.search(r"the above|nothing|public API|`", rule), f"cannot read the rule {rule!r}"
        allowed = set(layers) if "the above" in rule else set(quoted_names(rule))
        if re.search(r"what (it|they) may use", rule):
            allowed = allowed.union(*(layers[name] for name in allowed))
        layers.update(dict.fromkeys(quoted_names(cells[0]), allowed))
    return layers


def folder_of(path):
    return "/".join(path.parts[:2]) if path.parts[0] == "backends" else path.parts[0]


def internal_includes(file):
    """The headers under src/ that `file` includes, relative to src/."""
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', file.read_text(), re.MULTILINE):
        for header in (file.parent / name).resolve(), (SOURCES / name).resolve():
            if header.is_file() and header.is_relative_to(SOURCES):
                yield header.relative_to(SOURCES)
                break


def cpp_files(folder):
    return sorted(folder.rglob("*.[ch]pp"))


def test_the_table_is_read_as_written():
    page = """| folder | job | may use |
|---|---|---|
| `a` | | nothing |
| `b` | | the above |
| `c` | | the above |
| `d`, `e` | | the public API alone |
| `f` | | `b` and what it may use |
"""
    assert read_layers(page) == {
        "a": set(),
        "b": {"a"},
        "c": {"a", "b"},
        "d": set(),
        "e": set(),
        "f": {"a", "b"},
    }


def test_each_folder_includes_only_what_it_may_use():
    layers = read_layers((ROOT / "docs/architecture.md").read_text())
    faults = []
    for file in cpp_files(SOURCES):
        folder = folder_of(file.relative_to(SOURCES))
        row = BACKENDS if folder.startswith("backends/") and folder not in layers else folder
        assert row in layers, f"the table has no row for src/{folder}"
        faults += [
            f"{file.relative_to(ROOT)} includes {header}"
            for header in internal_includes(file)
            if folder_of(header) not in {folder, *layers[row]}
        ]
    assert faults == []


@pytest.mark.parametrize("folder", ["include", "cli", "python"])
def test_code_outside_src_includes_no_internal_header(folder):
    files = cpp_files(ROOT / folder)
    assert files
    assert [(file.name, header) for file in files for header in internal_includes(file)] == []

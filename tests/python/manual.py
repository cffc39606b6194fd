"""Reads the manual's snippets. As a program, it writes the C++ ones as one source file.

The blocks of one language on a page run in order, as one program, in a scratch folder. HTML comments, which
a reader does not see, add to them:

    <!-- python        set-up that runs like a block; `cpp` likewise
    x = frit.ones(3)
    -->
    <!-- needs the device: cuda -->   the page's programs are skipped without it
    <!-- not run: REASON -->          the next block is only compiled
    <!-- quoted from: PATH -->        the next block is part of that file, which is built and tested itself
"""

import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^[ >]*(?:```|~~~)", re.MULTILINE)
BLOCK = re.compile(
    r"(?:^ *<!-- (?P<note>not run|quoted from): (?P<detail>[^\n]+) -->\n+)?"
    r"^ *(?:```(?P<shown>\w*)|<!-- (?P<hidden>python|cpp))\n(?P<code>.*?)^ *(?(hidden)-->|```)$",
    re.MULTILINE | re.DOTALL,
)
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)
# What cannot stand in a function. It starts in the first column, and ends there or on the same line.
DECLARATION = re.compile(
    r"^(?:using .*;|(?:struct |class |template |[\w:<>]+ \w+\(.*\) \{$)(?s:.*?)^\};?)$\n", re.MULTILINE
)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int
    is_hidden: bool
    why_not_run: str | None
    quoted_from: str | None


class Page:
    def __init__(self, path):
        self.path, self.name, self.text = path, str(path.relative_to(ROOT)), path.read_text()
        needed = re.search(r"<!-- needs the device: (\w+) -->", self.text)
        self.device = needed and needed[1]
        self.blocks = [
            Block(
                language=found["hidden"] or found["shown"],
                code=textwrap.dedent(found["code"]),
                line=self.text.count("\n", 0, found.start("code")) + 1,
                is_hidden=bool(found["hidden"]),
                why_not_run=found["detail"] if found["note"] == "not run" else None,
                quoted_from=found["detail"] if found["note"] == "quoted from" else None,
            )
            for found in BLOCK.finditer(self.text)
        ]

    def __str__(self):
        return self.name

    def snippets(self, language):
        return [block for block in self.blocks if block.language == language and not block.quoted_from]


PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]


def python_program(page):
    """Its lines have the numbers that they have on the page."""
    program = "import frit, numpy as np\n"
    for block in page.snippets("python"):
        if not block.why_not_run:
            program += "\n" * (block.line - 1 - program.count("\n")) + block.code
    return program


def cpp_namespace(page, name):
    """Each block opens a scope within the last one's, so it may declare a name again."""
    declarations, statements = "", ""
    blocks = page.snippets("cpp")
    for block in blocks:
        code = INCLUDE.sub("", block.code).replace("int main() {", "{")
        declarations += "".join(DECLARATION.findall(code))
        code = DECLARATION.sub("", code)
        statements += f"{{ if (false) {{\n{code}}}\n" if block.why_not_run else f"{{\n{code}"
    return f"namespace {name} {{\n{declarations}void run() {{\n{statements}{'}' * len(blocks)}\n}}\n}}\n"


def cpp_program(pages):
    """It runs the page that its argument names. No line number enters it, so ccache outlasts new prose."""
    named = {"page_" + re.sub(r"\W", "_", page.name): page for page in pages if page.snippets("cpp")}
    includes = {
        line for page in pages for block in page.snippets("cpp") for line in INCLUDE.findall(block.code)
    }
    return "".join(
        [
            *sorted(includes | {"#include <frit/frit.hpp>\n", "#include <iostream>\n"}),
            *(cpp_namespace(page, name) for name, page in named.items()),
            "int main(int, char** arguments) {\nconst std::string page = arguments[1];\n",
            *(f'if (page == "{page}") return {name}::run(), 0;\n' for name, page in named.items()),
            'std::cerr << "this program was built without " << page << "\\n";\nreturn 1;\n}\n',
        ]
    )


if __name__ == "__main__":
    output, *devices_left_out = sys.argv[1:]
    source = cpp_program([page for page in PAGES if page.device not in devices_left_out])
    if not Path(output).exists() or Path(output).read_text() != source:
        Path(output).write_text(source)

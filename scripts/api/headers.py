"""Reads the public declarations of a header. It relies on the layout that clang-format gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|[(){};]""", re.S)
TEMPLATE = re.compile(r"template <.*?>\n\s*(?:requires.*\n\s*)?")
CLASS = re.compile(r"(?:inline constexpr )?(struct|class) (\w+)")
# A comment that says this hides the next declaration; one that starts with "These" hides its whole group.
INTERNAL = "for frit's own use"
HIDDEN = re.compile(
    r"""\#(?!define) | static_assert | friend\ (class|struct)\  | (class|struct)\ \w+;
    | namespace\ (\w+::)*(detail|recorder)\b | struct\ std:: | .*\bfrit_field(s|_names)\(
    | [^(=]*\w::\w+\(  # A member that is defined outside its class.""",
    re.X,
)


@dataclass
class Declaration:
    code: str  # Without any body.
    line: int
    remark: str = ""  # The comment after it.
    members: "list[Group] | None" = None  # Of a namespace or a class.
    tail: str = ""  # What follows the members.

    @property
    def plain(self) -> str:
        """Its code without the template's parameters."""
        return self.code[match.end() :] if (match := TEMPLATE.match(self.code)) else self.code

    @property
    def name(self) -> str:
        named = r"(?:#define|namespace|enum(?: class)?|concept|using|struct|class) ([\w:]+)(?:[ (;\n]|$)"
        if match := re.match(named, self.plain) or re.search(r"\b(operator\b(?:\(\)|[^(]+))\(", self.plain):
            return match[1]
        untemplated, count = self.plain, 1
        while count:
            untemplated, count = re.subn(r"<[^<>]*>", "", untemplated)
        match = re.search(r"(~?\w+)(?: =|[({,;])", untemplated)
        return self.tail or (match[1] if match else self.plain)


@dataclass
class Group:
    """A comment, and the declarations from there to the next comment or blank line."""

    comment: list[str] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)


def marks(text: str, start: int) -> Iterator[tuple[int, str]]:
    """Each semicolon and bracket from `start` on that lies in no bracket, with its place."""
    depth = 0
    for token in TOKEN.finditer(text, start):
        depth -= token[0] in ")}"
        if depth == 0 and len(token[0]) == 1:
            yield token.start(), token[0]
        depth += token[0] in "({"


def after_closing(text: str, start: int) -> int:
    return next(place for place, mark in marks(text, start) if mark in ")}") + 1


def read_declaration(text: str, start: int) -> tuple[Declaration, int]:
    """The declaration at `start`, and where it ends."""
    line = text.count("\n", 0, start) + 1
    if directive := re.compile(r"(#[^\n\\]*)(?:\\\n[^\n\\]*)*").match(text, start):
        return Declaration(directive[1].strip(), line), directive.end()
    if text.startswith("FRIT_FIELDS(", start):
        return Declaration("FRIT_FIELDS(...)", line), after_closing(text, start)
    for place, mark in marks(text, start):
        found = Declaration(text[start:place].rstrip(), line)
        if mark == ";":
            found.code = re.sub(r" = \[\].*", "", found.code, flags=re.S) + ";"
            return found, place + 1
        if mark != "{":
            continue
        if (kind := CLASS.match(found.plain)) or found.code.startswith("namespace"):
            found.members, end = read_scope(text, place + 1, is_public=not kind or kind[1] == "struct")
            if not kind:
                return found, end
            found.tail = text[end : text.index(";", end)].strip()
            return found, text.index(";", end) + 1
        is_value = re.match(r"[^(]* =\s|.* =$|enum ", found.plain, re.S)
        if text[place - 1].isspace() and not is_value:
            # The body of a function, after any initialisers of members.
            found.code = re.sub(r"\s+: .*", "", found.code, flags=re.S) + ";"
            return found, after_closing(text, place)
    raise ValueError(f"cannot read the declaration on line {line}")


def without_internals(group: Group) -> Group:
    said = " ".join(group.comment).lower()
    if INTERNAL not in said:
        return group
    return Group(declarations=[] if said.startswith("these") else group.declarations[1:])


def read_scope(text: str, place: int = 0, is_public: bool = True) -> tuple[list[Group], int]:
    """The public groups from `place` to the end of the scope, and the place after that."""
    groups = [Group()]
    while (space := re.compile(r"\s*").match(text, place)) and (place := space.end()) < len(text):
        if text[place] == "}":
            break
        if space[0].count("\n") > 1:
            groups.append(Group())
        if access := re.compile(r"(public|protected|private):").match(text, place):
            is_public, place = access[1] == "public", access.end()
        elif comment := re.compile(r"//(/?<?) ?(.*)").match(text, place):
            place = comment.end()
            if comment[1] == "/<" and groups[-1].declarations:
                groups[-1].declarations[-1].remark += comment[2]
            elif comment[1] == "/" and is_public:
                if groups[-1].declarations:
                    groups.append(Group())
                groups[-1].comment.append(comment[2])
            elif not comment[1] and space[0].count("\n") > 1 and text.startswith("\n\n", place) and is_public:
                groups[-1].comment.append(comment[2])  # A line alone tells of all that follows.
        else:
            declaration, place = read_declaration(text, place)
            if is_public and not HIDDEN.match(declaration.plain):
                groups[-1].declarations.append(declaration)
            elif not groups[-1].declarations:
                groups[-1] = Group()
    groups = list(map(without_internals, groups))
    return [group for group in groups if group.comment or group.declarations], place + 1

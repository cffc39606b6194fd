"""The typed signatures of the extension's functions."""

import ast
import copy
import re
from typing import Any

from frit import _frit

from . import loose_types

LINE_LENGTH = 110
LOOSE = re.compile(r"\bobject\b|^(dict|list|tuple|Callable)$")


def heading(function: ast.FunctionDef, margin: int = 0) -> str:
    """Its decorators and its signature, with a line for each parameter if it is long."""
    parameters = [""]
    for piece in ast.unparse(function.args).split(", "):
        is_open = sum(map(parameters[-1].count, "([")) > sum(map(parameters[-1].count, ")]"))
        parameters.append(f"{parameters.pop()}, {piece}" if is_open else piece)
    parameters = [parameter.replace("=", " = ", 1) for parameter in parameters if parameter]
    end = f") -> {ast.unparse(function.returns or ast.Constant(None))}:"
    line = f"def {function.name}({', '.join(parameters)}{end}"
    if margin + len(line) > LINE_LENGTH - len(" ..."):
        line = "\n".join([f"def {function.name}(", *(f"    {parameter}," for parameter in parameters), end])
    return "".join(f"@{ast.unparse(decorator)}\n" for decorator in function.decorator_list) + line


def parameters_of(function: ast.FunctionDef) -> list[ast.arg]:
    all_ = function.args
    return [one for one in (*all_.posonlyargs, *all_.args, all_.vararg, *all_.kwonlyargs, all_.kwarg) if one]


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def parse(signature: str) -> ast.FunctionDef:
    node = ast.parse(f"{signature}: ...").body[0]
    assert isinstance(node, ast.FunctionDef)
    return node


def as_bound(name: str, function: Any) -> tuple[ast.FunctionDef, str]:
    """A function's signature with the types that its C++ parameters tell, and its docstring."""
    if hasattr(function, "__nb_signature__"):
        ((signature, doc, defaults),) = function.__nb_signature__
        signature = re.sub(r"\b(?:frit|collections)\.(?:\w+\.)*", "", signature)
        signature = re.sub(r"\\=?(\d+)", lambda place: repr(defaults[int(place[1])]), signature)
        return parse(f"def {name}{signature[signature.index('(') :]}"), doc or ""
    node = parse(f"def {name}{function.__text_signature__}")
    *types, result = _frit._annotations(function)
    for parameter, text in zip(parameters_of(node), types, strict=True):
        is_rest = parameter is node.args.vararg
        parameter.annotation = expression(re.sub(r"Sequence\[(.*)\]", r"\1", text) if is_rest else text)
    node.returns = expression(result)
    return node, function.__doc__ or ""


def complete(node: ast.FunctionDef, name: str, is_public: bool, problems: list[str]) -> list[ast.FunctionDef]:
    """Its overloads, with `loose_types` wherever C++ takes or gives any object. `name` has its class."""
    all_ = node.args
    defaults = dict(zip((all_.posonlyargs + all_.args)[::-1], all_.defaults[::-1], strict=False))
    defaults |= {one: value for one, value in zip(all_.kwonlyargs, all_.kw_defaults, strict=True) if value}
    optional = {one.arg for one, value in defaults.items() if ast.unparse(value) == "None"}

    def resolve(part: str, bound: ast.expr | None, own: dict[str, str]) -> ast.expr:
        text = ast.unparse(bound) if bound else "object"
        if not LOOSE.search(text):
            return expression(text)
        found = own.get(part, loose_types.BY_NAME.get(part)) if is_public else "Any"
        if found is None:
            problems.append(f"{name}: '{part}' has no type; add it to scripts/api/loose_types.py")
        is_optional = part in optional and found not in ("None", "Any", "object")
        return expression((found or "Any") + (" | None" if is_optional else ""))

    given = loose_types.BY_FUNCTION.get(name, {})
    overloads = []
    for own in given if isinstance(given, list) else [given]:
        overloads.append(overload := copy.deepcopy(node))
        for parameter in parameters_of(overload):
            is_self = parameter.arg == "self"
            parameter.annotation = None if is_self else resolve(parameter.arg, parameter.annotation, own)
        overload.returns = resolve("return", overload.returns, own)
        if isinstance(given, list):
            overload.decorator_list.append(expression("overload"))
    return overloads

"""What the package shows of itself: its names, its stubs, and the generated reference."""

import importlib
import inspect
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import frit
from manual import Page, python_program

ROOT = Path(__file__).resolve().parents[2]
NAMES = "data distributed gguf hub models nn onnx optim random train"
MODULES = [frit, frit.nn.init, *(getattr(frit, name) for name in NAMES.split())]


def run_module(*arguments, folder):
    environment = os.environ | {"PYTHONPATH": str(Path(frit.__file__).parents[1])}
    command = [sys.executable, "-m", *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert result.stderr == ""
    return result.stdout.splitlines()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_shows_only_its_own_public_names(module):
    assert [name for name in dir(module) if not name.startswith("__")] == sorted(module.__all__)
    assert {name for name in vars(module) if not name.startswith("_")} == set(module.__all__)
    assert importlib.import_module(module.__name__) is module
    for name in module.__all__:
        value = getattr(module, name)
        assert not name.startswith("_")
        if isinstance(value, ModuleType):
            assert value in MODULES
        elif callable(value):
            assert value.__module__.startswith("frit")
            assert value.__doc__
            if inspect.isbuiltin(value) or inspect.isclass(value):
                assert pickle.loads(pickle.dumps(value)) is value


@pytest.mark.parametrize("module", [frit.nn, frit.optim], ids=lambda module: module.__name__)
def test_flags_of_layers_and_optimizers_are_keyword_only(module):
    for name in module.__all__:
        if inspect.isclass(value := getattr(module, name)) and issubclass(value, frit.nn.Module):
            for parameter in inspect.signature(value).parameters.values():
                assert parameter.kind is parameter.KEYWORD_ONLY or not isinstance(parameter.default, bool)


def test_the_generator_returns_to_a_saved_state():
    frit.random.seed(2**64 - 1)
    assert frit.random.generator_state() == (2**64 - 1, 0)
    first = frit.random.bits(3).tolist()
    saved = frit.random.generator_state()
    second = frit.random.bits(3).tolist()
    frit.random.seed(1)
    frit.random.set_generator_state(saved)
    assert frit.random.bits(3).tolist() == second != first
    with pytest.raises(TypeError, match="set_generator_state: state must be a GeneratorState, got int"):
        frit.random.set_generator_state(1)


@pytest.fixture(scope="module")
def problems():
    return run_module("scripts.api", "--check", folder=ROOT)


def test_the_stubs_and_the_reference_are_current(problems):
    assert [line for line in problems if "out of date" in line] == []


def test_every_public_declaration_has_its_types_and_a_comment(problems):
    gaps = [line for line in problems if "out of date" not in line]
    assert not gaps, "\n".join(gaps)


def test_the_reference_lists_what_is_public_and_nothing_else():
    pages = ROOT / "docs/reference"
    for module in MODULES:
        text = (pages / f"python/{module.__name__}.md").read_text("utf-8")
        listed = re.findall(r"^### (\w+)", text, re.M) + re.findall(
            r"`(\w+)`", "".join(re.findall("Constants: .*", text))
        )
        assert set(listed) == {name for name in module.__all__ if getattr(module, name) not in MODULES}
    tensor = (pages / "cpp/tensor.md").read_text("utf-8")
    assert "Tensor to(Device device) const;" in tensor
    assert not re.search("graph::Value|fail_empty|expect_dtype", tensor)


def test_mypy_accepts_the_tutorial_and_a_typical_program_and_rejects_each_mistake(tmp_path):
    # From another folder, mypy finds the package as it finds an installed one.
    program = ROOT / "tests/python/typed_program.py"
    (tmp_path / "tutorial.py").write_text(python_program(Page(ROOT / "docs/tutorial-python.md")))
    # NumPy's stubs would take longer to read than all the rest.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\n[mypy-numpy.*]\nfollow_imports = skip\nfollow_imports_for_stubs = true\n"
    )
    output = run_module(
        "mypy", "--strict", "--cache-dir", os.devnull, program, "tutorial.py", folder=tmp_path
    )
    assert output == ["Success: no issues found in 2 source files"]

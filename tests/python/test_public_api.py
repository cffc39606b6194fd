"""What the package shows of itself: its names, its stubs, and the generated reference."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import frit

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
    for name in module.__all__:
        value = getattr(module, name)
        assert not name.startswith("_")
        if isinstance(value, ModuleType):
            assert value in MODULES
        elif callable(value):
            assert value.__module__.startswith("frit")
            assert value.__doc__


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
        name = module.__name__.replace("._frit._", ".")
        text = (pages / f"python/{name}.md").read_text("utf-8")
        listed = re.findall(r"^### (\w+)", text, re.M) + re.findall(
            r"`(\w+)`", "".join(re.findall("Constants: .*", text))
        )
        assert set(listed) == {name for name in module.__all__ if getattr(module, name) not in MODULES}
    tensor = (pages / "cpp/tensor.md").read_text("utf-8")
    assert "Tensor to(Device device) const;" in tensor
    assert not re.search("graph::Value|fail_empty|expect_dtype", tensor)


def test_mypy_accepts_a_typical_program_and_rejects_each_mistake(tmp_path):
    # From another folder, mypy finds the package as it finds an installed one.
    program = ROOT / "tests/python/typed_program.py"
    output = run_module("mypy", "--strict", "--cache-dir", os.devnull, program, folder=tmp_path)
    assert output == ["Success: no issues found in 1 source file"]

"""The manual's snippets run, its commands parse and its links resolve. `manual.py` gives the markup."""

import functools
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

import frit
from build_folder import BUILD, not_under_asan
from manual import BLOCK, FENCE, PAGES, ROOT, python_program

BIN = BUILD / "bin"
PROGRAM_LANGUAGES = {"python", "cpp", "cmake"}
OTHER_LANGUAGES = {"text", "mermaid"}


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if page.snippets(language)], ids=str)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The files that snippets take the reader to have."""
    folder = tmp_path_factory.mktemp("readers_files")
    torch.save({"weight": torch.ones(2, 3)}, folder / "pytorch_model.bin")
    np.save(folder / "x.npy", np.arange(3))
    frit.gguf.save(folder / "model.gguf", {"weight": frit.ones((2, 32))}, {"general.architecture": "llama"})
    Image.new("RGB", (64, 48), "orange").save(folder / "cat.jpg")
    (folder / "my-model").mkdir()
    shutil.copy(frit.hub.download("distilbert/distilgpt2", "tokenizer.json"), folder / "my-model")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]>'
        "net (float[N, 784] x) => (float[N, 10] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((784, 10), np.float32), "w"))
    onnx.save(model, folder / "model.onnx")
    return folder


@pytest.fixture
def run(page, readers_files, tmp_path):
    """Runs a command among the reader's files, with the device that the page needs or its stand-in."""
    environment = os.environ | {"PYTHONPATH": str(Path(frit.__file__).parents[1])}
    if page.device and page.device not in map(str, frit.devices()):
        if page.device != "cuda" or not (BUILD / "stand-in").exists():
            pytest.skip(f"{page} needs the device {page.device}")
        environment["LD_LIBRARY_PATH"] = str(BUILD / "stand-in")
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr

    return run


@pages_with("python")
def test_python_snippets_run(page, run, tmp_path, monkeypatch):
    for block in page.snippets("python"):
        compile(block.code, f"{page}:{block.line}", "exec")
    program = tmp_path / f"page_{page.path.stem}.py"
    program.write_text(python_program(page))
    if "import torch" in program.read_text():  # That takes a new process many seconds.
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(program))
    else:
        run(sys.executable, program)


@pages_with("cpp")
def test_cpp_snippets_run(page, run):
    run(BIN / "manual_snippets", page.name)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    yield folder
    shutil.rmtree(folder)


CMAKE_SNIPPETS = {block.code: f"{page}:{block.line}" for page in PAGES for block in page.snippets("cmake")}


@not_under_asan("a plain program cannot link a sanitized frit")
@pytest.mark.parametrize("snippet", CMAKE_SNIPPETS, ids=CMAKE_SNIPPETS.values())
def test_cmake_snippets_build_the_readmes_program(snippet, prefix, tmp_path):
    (tmp_path / "app.cpp").write_text(PAGES[0].snippets("cpp")[0].code)
    start = "cmake_minimum_required(VERSION 3.24)\nproject(app CXX)\nadd_executable(app app.cpp)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + snippet)
    places = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DFETCHCONTENT_SOURCE_DIR_FRIT={ROOT}"]
    subprocess.run(["cmake", "-B", "build", "-G", "Ninja", *places], cwd=tmp_path, check=True)
    if "FetchContent" in snippet:
        return  # Building it would build frit again, which `./dev check-install all` does.
    subprocess.run(["cmake", "--build", "build"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "build/app"], check=True)


def test_every_fenced_block_is_checked():
    for page in PAGES:
        shown = [block for block in page.blocks if not block.is_hidden]
        assert len(FENCE.findall(page.text)) == 2 * len(shown), f"{page} has a fence that was not understood"
        for block in shown:
            is_checked = block.quoted_from or block.language in PROGRAM_LANGUAGES | OTHER_LANGUAGES
            assert is_checked, f"{page}:{block.line}: no test runs a block of '{block.language}'"


def test_only_these_blocks_are_not_run():
    not_run = [(page.name, block.why_not_run) for page in PAGES for block in page.blocks if block.why_not_run]
    assert not_run == [("docs/cuda.md", "it needs PyTorch on a real GPU")]


def test_quotations_are_in_their_files():
    for page in PAGES:
        for block in (block for block in page.blocks if block.quoted_from):
            source = " ".join((ROOT / block.quoted_from).read_text().split())
            assert " ".join(block.code.split()) in source, f"{page}:{block.line}"


@functools.cache
def flags_of(*command):
    usage = subprocess.check_output([BIN / "frit", *command, "--help"], text=True)
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", usage)) - {"--help"}, usage


def test_commands_and_flags_are_the_programs():
    commands = re.findall(r"^  ([a-z]+) ", flags_of()[1], re.MULTILINE)
    lines = [
        line
        for page in PAGES
        for line in re.findall(r"^    (?:\w+=\S+ )*frit (.*)", BLOCK.sub("", page.text), re.MULTILINE)
    ]
    assert len(lines) > len(commands) > 0
    for line in lines:
        words = [word.strip("[]") for word in shlex.split(line, comments=True)]
        command = [] if words[0].startswith("-") else words[:1]
        assert set(command) <= set(commands), line
        assert {word for word in words if word.startswith("-")} <= flags_of(*command)[0], line
    for section in (ROOT / "docs/cli.md").read_text().split("\n## `frit ")[1:]:
        command = section.partition("`")[0]
        assert set(re.findall(r"`(--?[a-z][\w-]*)", section)) <= flags_of(command)[0], command


def test_the_table_of_settings_has_each_variable_that_frit_reads():
    read = {
        name
        for source in ROOT.glob("src/**/*.cpp")
        for name in re.findall(r'\("(FRIT_[A-Z_]+)"[,)]', source.read_text())
    }
    assert set(re.findall(r"^\| `(FRIT_\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)) == read


def links(path):
    """The file and the anchor of each link that stays in the repository."""
    prose = re.sub(r"`[^`\n]*`|^    .*", "", BLOCK.sub("", path.read_text()), flags=re.MULTILINE)
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = target.partition("#")
        yield (path.parent / name).resolve() if name else path, anchor


@functools.cache
def anchors(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = [
        f"{path.relative_to(ROOT)}: {target.name}#{anchor}"
        for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_index_has_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/*.md")) - {target for target, _ in links(index)} == {index}

"""What the tests of every way to install frit share."""

import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# How distilgpt2 goes on in `transformers`, taking the likeliest token each time.
PROMPT, TOKENS, TEXT = "Once upon a time", "8", " of war, the United States was the\n"
GENERATE_IN_PYTHON = """
import sys, frit
print(frit.models.LanguageModel.load(sys.argv[1]).generate(sys.argv[2], max_tokens=int(sys.argv[3])).text)
"""
# The libraries of the C and C++ runtimes.
RUNTIME = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so.*")


def run(*command, user=None, **environment):
    """The output of a command that runs outside the checkout, with no variable that leads back to it."""
    kept = {name: value for name, value in os.environ.items() if not re.match("PYTHON|LD_|FRIT_DEVICE", name)}
    result = subprocess.run(
        command, env=kept | environment, cwd="/", user=user, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def generate(program, model, *options, **keywords):
    """What the `frit` program prints. `program` is a list, which may start with a wrapper."""
    return run(*program, "generate", model, "-p", PROMPT, "-n", TOKENS, *options, **keywords)


def inside(root):
    """The start of a command that runs in that system. The loader needs /proc to find a program's folder."""
    return ["unshare", "--pid", "--fork", "--mount-proc", f"--root={root}"]


def binaries(folder):
    for file in folder.rglob("*"):
        if file.is_file():
            with file.open("rb") as stream:
                if stream.read(4) == b"\x7fELF":
                    yield file


def dynamic_entries(file, tags):
    return re.findall(rf"\((?:{tags})\).*\[(.*)\]", run("readelf", "--dynamic", file))


def fixed_run_paths(folder):
    """The folders that binaries search, apart from those that move with them."""
    paths = (path for file in binaries(folder) for path in dynamic_entries(file, "RPATH|RUNPATH"))
    return {entry for path in paths for entry in path.split(":") if not entry.startswith("$ORIGIN")}


def build_programs(prefix, build):
    run("cmake", "-S", HERE / "programs", "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    return build


def head_commit():
    return run("git", "-C", ROOT, "rev-parse", "HEAD").strip()

"""What the tests of models share: the `frit` program, and a tiny model on the disk."""

import ast
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers

import frit
from frit._trees import modules

PROGRAM = Path(frit.__file__).parent / "bin/frit"


def run_program(*arguments, stdin=b"", **environment):
    result = subprocess.run(
        [PROGRAM, *arguments], input=stdin, env=os.environ | environment, capture_output=True, check=False
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def generate_json(*arguments, **environment):
    result = run_program("generate", *arguments, "--json", **environment)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def write_byte_tokenizer(folder):
    """One token for each byte."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))


def write_tiny_gpt2(folder, width=32, context=64, depth=1):
    """A random GPT-2 over bytes. With one layer, a long prompt needs no attention but for its last tokens."""
    block = {
        "ln_1": [width],
        "ln_2": [width],
        "attn.c_attn": [width, 3 * width],
        "attn.c_proj": [width, width],
        "mlp.c_fc": [width, 4 * width],
        "mlp.c_proj": [4 * width, width],
    }
    layers = {"ln_f": [width]} | {
        f"h.{n}.{name}": shape for n in range(depth) for name, shape in block.items()
    }
    shapes = {"wte.weight": [256, width], "wpe.weight": [context, width]}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    random = np.random.default_rng(0)
    weights = {name: random.standard_normal(shape, np.float32) / 2 for name, shape in shapes.items()}
    config = {"model_type": "gpt2", "n_layer": depth, "n_head": 2, "n_embd": width, "vocab_size": 256}

    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config | {"n_positions": context}))
    write_byte_tokenizer(folder)
    return folder


def assert_parts_are_as_declared(network):
    """The network and each plain module in it have the attributes of a class that type checkers see."""
    parts = ast.parse((Path(frit.__file__).parent / "_parts.pyi").read_text()).body
    declared = [
        {field.target.id for field in part.body if isinstance(field, ast.AnnAssign)}
        for part in parts
        if isinstance(part, ast.ClassDef)
    ]
    assert set(vars(network)) - {"training"} == set(type(network).__annotations__)
    for module in modules(network):
        assert type(module) is not frit.nn.Module or set(vars(module)) - {"training"} in declared

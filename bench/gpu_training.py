"""A training step of GPT-2's shape in bf16 on a CUDA GPU, beside PyTorch and torch.compile.

Each keeps f32 weights for AdamW: frit beside a bf16 model, PyTorch under autocast. A first step starts from
empty caches.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

import frit
from bench.gpu import call_seconds, kernel_seconds, print_kernels

LEARNING_RATE = 1e-4
COMPARED_STEPS = 5
TOLERANCE = 0.02  # On the difference of two losses, which start near 11.
library: Any = frit


def frit_step(folder: str, tokens: np.ndarray) -> Callable[[], float]:
    model = library.models.Gpt2.load(folder, dtype="bfloat16", device="cuda")
    optimizer = library.optim.AdamW(lr=LEARNING_RATE)
    inputs, targets = (library.asarray(part, device="cuda") for part in (tokens[:, :-1], tokens[:, 1:]))
    library.eval(model, inputs, targets)

    def loss_of(model):
        logits = library.reshape(library.astype(model(inputs), "float32"), (targets.size, -1))
        return library.nn.cross_entropy(logits, library.reshape(targets, (-1,)))

    @library.compile
    def step(model, optimizer):
        loss, gradients = library.value_and_grad(loss_of)(model)
        optimizer.step(model, gradients)
        return loss

    return lambda: float(step(model, optimizer))


def torch_step(folder: str, tokens: np.ndarray, compiled: bool) -> Callable[[], float]:
    model = transformers.GPT2LMHeadModel.from_pretrained(folder).cuda().eval()
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
    inputs, targets = (torch.tensor(part, device="cuda") for part in (tokens[:, :-1], tokens[:, 1:]))

    def loss_of(inputs, targets):
        with torch.autocast("cuda", torch.bfloat16):
            logits = model(inputs, use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), targets.flatten())

    function = torch.compile(loss_of) if compiled else loss_of

    def step():
        optimizer.zero_grad()
        loss = function(inputs, targets)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def measure(name: str, step: Callable[[], float], kernels: bool) -> list[float]:
    """Prints a row, and gives the first losses."""
    start = time.perf_counter()
    losses = [step()]
    first = time.perf_counter() - start
    losses += [step() for _ in range(COMPARED_STEPS - 1)]
    seconds, profile = call_seconds(step), kernel_seconds(step)
    print(
        f"{name:<14} first step {first:6.2f} s, later {seconds * 1e3:6.2f} ms, of the GPU"
        f" {sum(profile.values()) * 1e3:6.2f}; loss {losses[0]:.3f} to {losses[-1]:.3f}"
    )
    if kernels:
        print_kernels(profile)
    return losses


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_training", description=__doc__)
    parser.add_argument("--batch", type=int, default=8, help="how many sequences of 1,024 tokens")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--kernels", action="store_true", help="list the time of each kernel")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.GPT2Config()
    tokens = np.random.default_rng(0).integers(
        config.vocab_size, size=(options.batch, config.n_positions + 1)
    )
    with tempfile.TemporaryDirectory() as folder:
        library.set_cache_dir(f"{folder}/frit")
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=f"{folder}/inductor", TRITON_CACHE_DIR=f"{folder}/triton")
        torch.manual_seed(0)
        with torch.device("cuda"):
            transformers.GPT2LMHeadModel(config).save_pretrained(folder)
        ours = measure("frit", frit_step(folder, tokens), options.kernels)
        peers = {"torch": False} if options.eager else {"torch": False, "torch.compile": True}
        theirs = [
            measure(name, torch_step(folder, tokens, compiled), options.kernels)
            for name, compiled in peers.items()
        ]
    return 0 if np.allclose(theirs, ours, rtol=0, atol=TOLERANCE) else 1


if __name__ == "__main__":
    sys.exit(main())

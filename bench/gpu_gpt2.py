"""GPT-2's shape with random weights on a CUDA GPU, beside transformers: logits, start-up and speed."""

import argparse
import sys
import tempfile
import time
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers

import frit
from bench.gpu import call_seconds, kernel_seconds, print_kernels

PROMPT = list(range(100, 108))
NEW_TOKENS = 50
LONG_PROMPT = list(range(1000))
# On the logits' error against f32, as a multiple of that of transformers in the same dtype, and at the least.
ERROR_FACTOR, LEAST_TOLERANCE = 2, 1e-4
library: Any = frit


def save_random_model(folder: str) -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        peer = transformers.GPT2LMHeadModel(transformers.GPT2Config()).eval()
    peer.save_pretrained(folder)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.save(f"{folder}/tokenizer.json")
    return peer


def peer_logits(peer: Any) -> Any:
    logits = peer(torch.tensor([LONG_PROMPT], device="cuda"), use_cache=False).logits[0]
    torch.cuda.synchronize()
    return logits


def peer_generate(peer: Any, count: int) -> list[int]:
    prompt = torch.tensor([PROMPT], device="cuda")
    return peer.generate(prompt, max_new_tokens=count, do_sample=False, eos_token_id=None)[
        0, -count:
    ].tolist()


def compare(folder: str, peer: Any, dtype: str, exact: np.ndarray, kernels: bool) -> bool:
    model = library.models.LanguageModel.load(folder, dtype=dtype, device="cuda")
    before = library.stats()

    def generate() -> Any:
        return model.generate(PROMPT, max_tokens=NEW_TOKENS, end_tokens=[])

    def forward() -> None:
        library.eval(model.logits(LONG_PROMPT))

    tokens = list(generate().tokens)
    compiled, seconds = (
        library.stats()[key] - before[key] for key in ("kernels_compiled", "compile_seconds")
    )
    same_tokens = tokens == peer_generate(peer, NEW_TOKENS)
    start = time.perf_counter()
    peer_generate(peer, NEW_TOKENS + 1)
    peer_seconds = time.perf_counter() - start - call_seconds(lambda: peer_generate(peer, 1))
    error = np.abs(np.asarray(library.astype(model.logits(LONG_PROMPT), "float32")) - exact).max()
    peer_error = np.abs(peer_logits(peer).float().cpu().numpy() - exact).max()

    print(f"GPT-2 in {dtype}: {compiled} kernels compiled in {seconds:.2f} s; same tokens: {same_tokens}")
    print(f"  largest error of the logits: {error:.1e}, transformers {peer_error:.1e}")
    speed = generate().decode_tokens_per_s
    print(f"  decoding: {speed:.0f} tokens/s, transformers {NEW_TOKENS / peer_seconds:.0f}")
    own, theirs = call_seconds(forward), call_seconds(lambda: peer_logits(peer))
    print(f"  {len(LONG_PROMPT)} tokens at once: {own * 1e3:.2f} ms, transformers {theirs * 1e3:.2f}")
    if kernels:
        print_kernels({name: total / NEW_TOKENS for name, total in kernel_seconds(generate, 1).items()})
        print()
        print_kernels(kernel_seconds(forward))
    return error <= max(ERROR_FACTOR * peer_error, LEAST_TOLERANCE) and (same_tokens or dtype != "float32")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_gpt2", description=__doc__)
    parser.add_argument("--kernels", action="store_true", help="list the time of each of frit's kernels")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as folder:
        library.set_cache_dir(f"{folder}/cache")
        peer = save_random_model(folder)
        exact = peer_logits(peer).cpu().numpy()
        agree = [
            compare(folder, peer.to(getattr(torch, dtype)), dtype, exact, options.kernels)
            for dtype in ("float32", "bfloat16")
        ]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())

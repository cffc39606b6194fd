"""Llama-shaped models beside a native build of llama.cpp, both reading the same GGUF files."""

import contextlib
import importlib
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bench.process import Remote
from bench.workload import cache_folder

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Llama 3.2 1B's. Its weights are random here, which changes no time.
LARGE_SHAPE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 64,
    "vocab_size": 128256,
}
SIZES = ("135M", "1B")
DTYPES = ("f16", "q8_0", "q4_0")
PROMPT_TOKENS = 256
SHORT_PROMPT_TOKENS = 8
NEW_TOKENS = 33
# Each figure's heading and goal.
COLUMNS = {
    "decode": ("decode/s", ""),
    "peer_decode": ("llama.cpp", ""),
    "decode_ratio": ("ratio", "1.0"),
    "prompt": ("prompt/s", ""),
    "peer_prompt": ("llama.cpp", ""),
    "prompt_ratio": ("ratio", "1.1"),
    "peak_over_file": ("peak/file", "< 1.2"),
    "first_token_seconds": ("first, s", "135M: 0.5"),
}


def library() -> Any:
    return importlib.import_module("frit")


def program() -> Path:
    return Path(library().__file__).parent / "bin" / "frit"


def write_large_model(folder: Path) -> None:
    frit = library()
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(frit.hub.download(SMALL_MODEL, name), folder / name)
    config = json.loads(Path(frit.hub.download(SMALL_MODEL, "config.json")).read_text()) | LARGE_SHAPE
    (folder / "config.json").write_text(json.dumps(config))
    width, inner = config["hidden_size"], config["intermediate_size"]
    shared = config["num_key_value_heads"] * config["head_dim"]
    shapes = {"self_attn.q": (width, width), "self_attn.k": (shared, width), "self_attn.v": (shared, width)}
    shapes |= {
        "self_attn.o": (width, width),
        "mlp.gate": (inner, width),
        "mlp.up": (inner, width),
        "mlp.down": (width, inner),
    }
    generator = np.random.default_rng(0)

    def matrix(shape: tuple[int, int]) -> Any:
        return frit.astype(frit.asarray(generator.standard_normal(shape, np.float32)) * 0.01, frit.float16)

    ones = frit.ones(width, dtype=frit.float16)
    layer = {f"{name}_proj": matrix(shape) for name, shape in shapes.items()}
    layer |= {"input_layernorm": ones, "post_attention_layernorm": ones}
    weights = {"embed_tokens": matrix((config["vocab_size"], width)), "norm": ones}
    for number in range(config["num_hidden_layers"]):
        weights |= {f"layers.{number}.{name}": tensor for name, tensor in layer.items()}
    frit.save(
        folder / "model.safetensors", {f"model.{name}.weight": tensor for name, tensor in weights.items()}
    )


def model_file(size: str, dtype: str) -> Path:
    folder = cache_folder()
    path = folder / f"llama-{size}-{dtype}.gguf"
    if not path.exists():
        source: str | Path = SMALL_MODEL if size == "135M" else folder / "llama-1B"
        if isinstance(source, Path) and not (source / "model.safetensors").exists():
            # A program starts with its parent's peak memory, so this process must stay small.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(write_large_model, source).result()
        subprocess.run(
            [program(), "convert", source, path, "--dtype", dtype], check=True, stdout=subprocess.DEVNULL
        )
    return path


def prompt_of(length: int) -> list[int]:
    return [int(token) for token in np.random.default_rng(0).integers(100, 20000, length)]


class Frit:
    def __init__(self, path: Path, threads: int) -> None:
        library().set_thread_count(threads)
        self.model = library().models.LanguageModel.load(str(path))

    def logits(self) -> np.ndarray:
        return np.asarray(self.model.logits(prompt_of(SHORT_PROMPT_TOKENS)))[-1].astype(np.float32)

    def speeds(self, length: int) -> dict[str, float]:
        long = self.model.generate(prompt_of(length), max_tokens=1)
        short = self.model.generate(prompt_of(SHORT_PROMPT_TOKENS), max_tokens=NEW_TOKENS, end_tokens=[])
        return {"prompt": long.prefill_tokens_per_s, "decode": short.decode_tokens_per_s}


class LlamaCpp:
    def __init__(self, path: Path, threads: int, flash_attention: bool) -> None:
        self.api: Any = importlib.import_module("llama_cpp")
        options = {"n_threads": threads, "n_threads_batch": threads, "flash_attn": flash_attention}
        self.model = self.api.Llama(str(path), n_ctx=1024, verbose=False, **options)
        features = self.api.llama_print_system_info().decode()
        if "AVX2 = 1" not in features and "NEON = 1" not in features:
            raise RuntimeError(f"llama.cpp was not built for this processor: {features}")

    def feed(self, tokens: list[int]) -> np.ndarray:
        self.model.eval(tokens)
        return np.ctypeslib.as_array(
            self.api.llama_get_logits_ith(self.model.ctx, -1), (self.model.n_vocab(),)
        )

    def logits(self) -> np.ndarray:
        self.model.reset()
        return self.feed(prompt_of(SHORT_PROMPT_TOKENS)).copy()

    def speeds(self, length: int) -> dict[str, float]:
        prompt = prompt_of(length)
        self.model.reset()
        start = time.perf_counter()
        self.feed(prompt)
        prompt_seconds = time.perf_counter() - start
        token = int(self.logits().argmax())
        start = time.perf_counter()
        for _ in range(NEW_TOKENS - 1):
            token = int(self.feed([token]).argmax())
        return {"prompt": length / prompt_seconds, "decode": (NEW_TOKENS - 1) / (time.perf_counter() - start)}


def run_program(path: Path, threads: int, prompt: str, new_tokens: int) -> tuple[float, int, int]:
    """The seconds of one run of `frit generate`, its peak resident bytes, and its tokens in all."""
    command = [str(program()), "generate", str(path), "-p", prompt, "-n", str(new_tokens), "--json"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=environment | {"FRIT_THREADS": str(threads)}
    ) as child:
        assert child.stdout is not None
        result = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return (
        time.perf_counter() - start,
        usage.ru_maxrss * 1024,
        len(result["prompt_tokens"]) + len(result["tokens"]),
    )


def measure_program(path: Path, size: str, dtype: str, threads: int, rounds: int) -> dict[str, float]:
    config = json.loads(Path(library().hub.download(SMALL_MODEL, "config.json")).read_text())
    config |= (
        LARGE_SHAPE if size == "1B" else {"head_dim": config["hidden_size"] // config["num_attention_heads"]}
    )
    element_bytes = 4 if dtype == "f16" else 2  # A quantized model keeps its cache in f16.
    position_bytes = (
        2 * element_bytes * config["num_hidden_layers"] * config["num_key_value_heads"] * config["head_dim"]
    )
    # The first run of each kind fills the kernel cache.
    _, peak, positions = [run_program(path, threads, " one" * PROMPT_TOKENS, 8) for _ in range(2)][-1]
    starts = [run_program(path, threads, "The history of computing is", 1)[0] for _ in range(rounds + 1)]
    return {
        "peak_over_file": (peak - positions * position_bytes) / path.stat().st_size,
        "first_token_seconds": statistics.median(starts[1:]),
    }


def measure_file(path: Path, threads: int, rounds: int, length: int, with_peer: bool) -> dict[str, Any]:
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(Remote(Frit, path, threads))]
        if with_peer:
            runners += [
                stack.enter_context(Remote(LlamaCpp, path, threads, flash)) for flash in (False, True)
            ]
        logits = [runner.call("logits") for runner in runners]
        runners[0].call("speeds", length)  # Compiles.
        turns = [[runner.call("speeds", length) for runner in runners] for _ in range(rounds)]
    figures: dict[str, Any] = {}
    for kind in ("decode", "prompt"):
        own, *peers = (
            statistics.median(turn[place][kind] for turn in turns) for place in range(len(runners))
        )
        figures[kind] = own
        if peers:
            figures |= {f"peer_{kind}": max(peers), f"{kind}_ratio": own / max(peers)}
    # Each library rounds the activations in its own way.
    figures["logits_agree"] = all(np.corrcoef(logits[0], other)[0, 1] > 0.99 for other in logits[1:])
    return figures


def measure(
    filters: list[str], threads: int, rounds: int, length: int, with_peer: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    for size in [size for size in SIZES if size in filters] or SIZES:
        for dtype in [dtype for dtype in DTYPES if dtype in filters] or DTYPES:
            path = model_file(size, dtype)
            figures = measure_file(path, threads, rounds, length, with_peer)
            yield f"{size} {dtype}", figures | measure_program(path, size, dtype, threads, rounds)


def line(name: str, cells: list[str]) -> str:
    return f"{name:<12}" + "".join(f"{cell:>11}" for cell in cells)


def heading() -> str:
    return "\n".join(
        line(name, [column[part] for column in COLUMNS.values()])
        for part, name in enumerate(("llama", "goal"))
    )


def describe(name: str, figures: dict[str, Any]) -> str:
    cells = [
        f"{figures[key]:.{1 if figures[key] >= 10 else 2}f}" if key in figures else "-" for key in COLUMNS
    ]
    return line(name, cells) + ("" if figures["logits_agree"] else "  the logits differ")

"""How each library takes arrays, runs a workload to its end, and gives arrays back."""

import functools
import importlib
import os
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.workload import Workload


def map_tree(function: Callable, tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: map_tree(function, value) for key, value in tree.items()}
    return [map_tree(function, item) for item in tree] if isinstance(tree, list) else function(tree)


class Library:
    """A library whose functions take and give its own tensors."""

    def prepare(self, workload: Workload, inputs: list) -> Callable[[], Any]:
        """A function that runs the workload once, waits, and gives its outputs."""
        arguments = map_tree(lambda array: self.convert(array, workload.dtype), inputs + workload.weights())
        function, wait, state = self.function(workload), self.wait, workload.state

        def run() -> Any:
            outputs = function(*arguments)
            if state:
                arguments[:state] = outputs
            wait(outputs)
            return outputs

        return run

    def convert(self, array: np.ndarray, dtype: str) -> Any:
        raise NotImplementedError

    def function(self, workload: Any) -> Callable:
        raise NotImplementedError

    def wait(self, outputs: Any) -> None:
        pass

    def to_numpy(self, output: Any) -> np.ndarray:
        return np.array(output, dtype=np.float32)


class Frit(Library):
    def __init__(self, threads: int) -> None:
        self.frit: Any = importlib.import_module("frit")
        self.frit.set_thread_count(threads)
        self.wait = self.frit.eval  # type: ignore[method-assign]

    def convert(self, array, dtype):
        tensor = self.frit.asarray(array, dtype=dtype if array.dtype.kind == "f" else None)
        self.wait(tensor)
        return tensor

    def function(self, workload):
        function = functools.partial(workload.frit, self.frit)
        return self.frit.compile(function) if workload.compiled else function

    def to_numpy(self, output):
        return np.array(self.frit.astype(output, self.frit.float32))


class Torch(Library):
    def __init__(self, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        self.torch = torch

    def convert(self, array, dtype):
        return self.torch.tensor(array, dtype=getattr(self.torch, dtype) if array.dtype.kind == "f" else None)

    def function(self, workload):
        return functools.partial(workload.torch, self.torch)

    def to_numpy(self, output):
        return output.float().numpy().copy()


class TorchCompile(Torch):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if not pick_vec_isa():
            raise RuntimeError(
                "torch.compile would emit scalar code; with conda's build, preload libsleef.so"
            )

    def function(self, workload):
        torch = self.torch
        torch.compiler.reset()
        return torch.compile(
            lambda *arguments: workload.torch(torch, *arguments), fullgraph=True, dynamic=False
        )


class Jax(Library):
    def __init__(self, threads: int) -> None:
        import jax  # It uses the cores that the process may run on, which the harness sets.

        self.jax = jax

    def convert(self, array, dtype):
        return self.jax.numpy.array(array, dtype=dtype if array.dtype.kind == "f" else None)

    def function(self, workload):
        return self.jax.jit(functools.partial(workload.jax, self.jax), donate_argnums=range(workload.state))

    def wait(self, outputs):
        (outputs[0] if isinstance(outputs, tuple) else outputs).block_until_ready()


class OnnxRuntime(Library):
    def __init__(self, threads: int) -> None:
        import onnxruntime

        self.runtime = onnxruntime
        self.options = onnxruntime.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.options.log_severity_level = 3

    def session(self, model):
        return self.runtime.InferenceSession(model, self.options, providers=["CPUExecutionProvider"])

    def prepare(self, workload, inputs):
        from bench.onnx_graph import Graph

        if hasattr(workload, "onnx_model"):
            return workload.onnx_call(self.session(workload.onnx_model()), *inputs)

        graph = Graph()
        variables = [graph.input(array) for array in inputs]
        model = graph.model(workload.onnx(graph, *variables, *map_tree(graph.constant, workload.weights())))
        session = self.session(model)
        feed = {variable.name: array for variable, array in zip(variables, inputs, strict=True)}
        state = list(feed)[: workload.state]

        def run():
            outputs = session.run(None, feed)
            if state:
                feed.update(zip(state, outputs, strict=True))
            return outputs

        return run


class Tinygrad(Library):
    """On the driver of `FRIT_DEVICE`. It reaches a Vulkan driver only through Dawn's WebGPU."""

    def __init__(self, threads: int) -> None:
        os.environ["DEV"] = "CL" if os.environ["FRIT_DEVICE"] == "opencl" else "WEBGPU"
        dawn: Any = importlib.import_module("pydawn")
        libraries = Path(next(iter(dawn.__path__))) / "lib"
        os.environ["WEBGPU_PATH"] = str(next(libraries.glob(f"*{platform.machine()}.so")))
        self.tinygrad: Any = importlib.import_module("tinygrad")

    def convert(self, array, dtype):
        return self.tinygrad.Tensor(array).cast(dtype).contiguous().realize()

    def function(self, workload):
        def run(*arguments):
            outputs = workload.tinygrad(self.tinygrad, *arguments)
            outputs = outputs if isinstance(outputs, tuple) else (outputs,)
            if workload.state:
                outputs = tuple(old.assign(new) for old, new in zip(arguments, outputs, strict=False))
            self.tinygrad.Tensor.realize(*outputs)
            return outputs

        return self.tinygrad.TinyJit(run)

    def wait(self, outputs):
        self.tinygrad.Device.default.synchronize()

    def to_numpy(self, output):
        return output.float().numpy()


LIBRARIES: dict[str, Callable[[int], Library]] = {
    "frit": Frit,
    "torch": Torch,
    "torch.compile": TorchCompile,
    "jax": Jax,
    "onnx": OnnxRuntime,
    "tinygrad": Tinygrad,
}

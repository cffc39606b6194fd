"""One rank's side of the `distributed` group. Each rank has one thread."""

import functools
import importlib
import os
import socket
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bench.libraries import map_tree
from bench.process import serve
from bench.workload import Sizes
from bench.workloads.convolution import Convnet, convnet_loss
from bench.workloads.programs import Decoder, leaves

MODELS = {"convnet": Convnet, "GPT-2": Decoder}
LEARNING_RATE = 1e-4


def median_seconds(run: Callable[[], Any], count: int) -> float:
    """The first call is not timed: in it the ranks wait for each other to wake."""
    run()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Rank:
    """A subclass makes the two things that are timed: a training step, and a sum over the ranks."""

    def __init__(self) -> None:
        self.rank, self.size = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
        self.steps: dict[str, Callable[[], float]] = {}

    def make_step(self, workload: Any, way: str, model: Any, batch: list[np.ndarray]) -> Callable[[], float]:
        raise NotImplementedError

    def make_sum(self, values: np.ndarray) -> Callable[[], Any]:
        raise NotImplementedError

    def prepare(self, way: str, name: str, dimensions: tuple[int, ...], steps: int) -> list[float]:
        """Starts to train the model `name`, and gives this rank's first losses."""
        workload = MODELS[name](Sizes(dimensions=dimensions))
        model, *batch = workload.inputs()
        own = [np.split(array, self.size)[self.rank] for array in batch]
        self.steps[way] = self.make_step(workload, way, model, own)
        return [self.steps[way]() for _ in range(steps)]

    def time_steps(self, way: str, count: int) -> float:
        return median_seconds(self.steps[way], count)

    def time_sums(self, elements: int, count: int) -> float:
        return median_seconds(self.make_sum(np.zeros(elements, np.float32)), count)


class FritRank(Rank):
    def __init__(self) -> None:
        super().__init__()
        self.frit: Any = importlib.import_module("frit")
        self.frit.set_thread_count(1)
        self.group = self.frit.distributed.init()

    def make_step(self, workload, way, model, batch):
        frit = self.frit
        model, batch = map_tree(functools.partial(frit.asarray, copy=True), [model, batch])
        optimizer = frit.optim.AdamW(lr=LEARNING_RATE)
        if way != "all_sum":
            frit.distributed.data_parallel(model, optimizer, shard_optimizer=way == "sharded")

        def loss_of(model):
            if isinstance(workload, Convnet):
                return convnet_loss(frit.nn, frit.reshape, model, *batch)
            return workload.frit_loss(frit, model, *batch)

        def step():
            loss, gradients = frit.value_and_grad(loss_of)(model)
            if way == "all_sum":
                gradients = frit.tree_map(lambda total: total / self.size, self.group.all_sum(gradients))
            optimizer.step(model, gradients)
            frit.eval(model)
            return float(loss)

        return step

    def make_sum(self, values):
        x = self.frit.asarray(values, copy=True)
        return lambda: self.frit.eval(self.group.all_sum(x))


class TorchRank(Rank):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        self.torch: Any = importlib.import_module("torch")
        self.torch.set_num_threads(1)
        self.torch.distributed.init_process_group(
            "gloo", f"file://{folder}/store", rank=self.rank, world_size=self.size
        )

    def make_step(self, workload, way, model, batch):
        torch = self.torch
        model = map_tree(lambda array: torch.nn.Parameter(torch.tensor(array)), model)
        batch = map_tree(torch.tensor, batch)

        def loss_of(*batch):
            if isinstance(workload, Convnet):
                return convnet_loss(torch.nn.functional, torch.reshape, model, *batch)
            return workload.torch_loss(torch, model, *batch)

        module = torch.nn.Module()
        module.weights, module.forward = torch.nn.ParameterList(leaves(model)), loss_of
        module = torch.nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)
        optimizer = torch.optim.AdamW(module.parameters(), LEARNING_RATE, fused=True)

        def step():
            optimizer.zero_grad()
            loss = module(*batch)
            loss.backward()
            optimizer.step()
            return loss.item()

        return step

    def make_sum(self, values):
        x = self.torch.tensor(values)
        return lambda: self.torch.distributed.all_reduce(x)


def main(library: str, address: Path) -> None:
    with socket.socket(socket.AF_UNIX) as harness:
        harness.connect(str(address))
        make = FritRank if library == "frit" else functools.partial(TorchRank, address.parent)
        serve(Connection(harness.detach()), make, ())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

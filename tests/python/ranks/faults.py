"""Jobs that go wrong: `faults NAME FOLDER` runs the function of that name. Rank 1 is the odd one."""

import ctypes
import fcntl
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import frit


class Run:
    """A linear model that the ranks train. Each step adds exactly 1 to every parameter, which starts at 0."""

    def __init__(self, folder, width=3):
        self.path = folder / "saved" / "run.safetensors"
        self.model = {"bias": frit.zeros((width,)), "table": frit.zeros((4, width))}
        self.optimizer = frit.optim.SGD(lr=1.0)

    def step(self):
        gradients = frit.grad(lambda model: -(frit.sum(model["bias"]) + frit.sum(model["table"])))(self.model)
        self.optimizer.step(self.model, gradients)

    def save(self):
        frit.train.save_checkpoint(self.path, self.model, self.optimizer)


def saved_run(folder):
    """A run that has saved its first step, and made a second."""
    run = Run(folder)
    frit.distributed.data_parallel(run.model, run.optimizer, shard_optimizer=True)
    run.step()
    run.save()
    run.step()
    return run


def report_on_each_rank(group, call):
    """The first rank to exit would have the other killed before it has spoken."""
    try:
        call()
        print("went on", flush=True)
    except (OSError, IndexError, ValueError) as error:
        print(error, file=sys.stderr, flush=True)
    group.barrier()
    sys.exit(1)


def killed_in_training(group, folder):
    run = saved_run(folder)
    if group.rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    run.step()
    run.save()


def killed_while_saving(group, folder):
    run = saved_run(folder)
    if group.rank == 0:
        # The kernel sends the signal at the first write to a file of the folder.
        watched = os.open(run.path.parent, os.O_RDONLY)
        fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(watched, fcntl.F_NOTIFY, fcntl.DN_MODIFY)
    run.save()


def raises(group, folder):
    run = saved_run(folder)
    if group.rank == 1:
        raise KeyError("a mistake of its own")
    run.save()


def stops(group, folder):
    run = saved_run(folder)
    if group.rank == 1:
        os.kill(os.getpid(), signal.SIGSTOP)
    frit.distributed.init(timeout_seconds=0.3)
    run.step()
    run.save()


def stops_at_the_end(group, _):
    """Rank 2 ends at once, and rank 0 has work of its own that outlasts the time-out."""
    group.barrier()
    if group.rank == 1:
        os.kill(os.getpid(), signal.SIGSTOP)
    frit.distributed.init(timeout_seconds=0.5)
    if group.rank == 0:
        time.sleep(1.5)
        print("rank 0 has done its work")


def finalizes_before_a_collective(group, _):
    if group.rank == 1:
        ctypes.CDLL("libmpi.so").MPI_Finalize()
    else:
        group.barrier()


def saves_alone(group, folder):
    run = saved_run(folder)
    if group.rank == 0:
        run.save()
    run.step()


def cannot_write(group, folder):
    run = saved_run(folder)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
    report_on_each_rank(group, run.save)


def saves_after_a_failure(group, folder):
    run = saved_run(folder)
    for call in (lambda: group.all_sum(frit.zeros((group.rank,))), run.step, run.save):
        try:
            call()
        except RuntimeError:
            continue
        print("went on", flush=True)


def saves_after_a_bad_index(group, folder):
    run = saved_run(folder)
    rows = frit.asarray([9 if group.rank == 1 else 0])
    loss = frit.compile(lambda model, rows: frit.sum(model["table"][rows]) + frit.sum(model["bias"]))
    run.optimizer.step(run.model, frit.grad(loss)(run.model, rows))
    report_on_each_rank(group, run.save)


def ends_before_a_collective(group, _):
    if group.rank != 1:
        group.barrier()


def ends_before_a_collective_of_a_part(group, _):
    part = group.split(min(group.rank, 1))
    if group.rank != 1:
        part.barrier()


def ends_before_sending(group, _):
    if group.rank == 1:
        group.send(frit.ones((2,)), 0)
        return
    assert group.receive(frit.zeros((2,)), 1).tolist() == [1, 1]
    group.receive(frit.zeros((2,)), 1)


def other_shape(group, _):
    group.all_sum({"bias": frit.zeros((3 + group.rank,))})


def other_shape_in_a_bucket(group, _):
    shape = (3, 2) if group.rank == 1 else (2, 3)
    group.all_sum({"a": frit.zeros((5,)), "b": frit.zeros(shape), "c": frit.zeros((1,))})


def other_width(group, folder):
    run = Run(folder, 3 + group.rank)
    frit.distributed.data_parallel(run.model, run.optimizer)


def other_dtype(group, _):
    # Both travel as f32.
    group.all_sum(frit.zeros((3,), dtype=frit.bfloat16 if group.rank == 1 else frit.float16))


def other_operation(group, _):
    group.all_reduce(frit.zeros((3,)), "mean" if group.rank == 1 else "sum")


def other_root(group, _):
    group.broadcast(frit.zeros((3,)), group.rank)


def other_message(group, _):
    if group.rank == 1:
        group.send(frit.zeros((3, 2)), 0)
    else:
        group.receive(frit.zeros((2, 3)), 1)


def has_children(group, _):
    if (child := os.fork()) == 0:
        group.barrier()
        return
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert subprocess.run([sys.executable, "-c", "import frit; frit.distributed.init()"]).returncode == 1
    assert int(group.all_sum(1)) == group.size


if __name__ == "__main__":
    place = Path(sys.argv[2])
    (place / f"{os.getpid()}.process").touch()
    (place / "saved").mkdir(exist_ok=True)
    globals()[sys.argv[1]](frit.distributed.init(), place)

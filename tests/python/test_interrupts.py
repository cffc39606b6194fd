"""Long work lets Python's other threads run, stops for Ctrl-C, and leaves every tensor right."""

import contextlib
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from model_support import write_tiny_gpt2

SIZE = 640


@pytest.fixture(autouse=True)
def two_threads():
    """So that work which is long here is long on any machine."""
    previous = frit.thread_count()
    frit.set_thread_count(2)
    yield
    frit.set_thread_count(previous)


@contextlib.contextmanager
def once_the_gil_is_released(action):
    """Another thread calls `action`. It gets a turn only if this one gives it up."""
    go, interval = threading.Event(), sys.getswitchinterval()
    other = threading.Thread(target=lambda: go.wait() and action())
    other.start()
    sys.setswitchinterval(1000)
    try:
        go.set()
        yield
    finally:
        sys.setswitchinterval(interval)
        other.join()


def ctrl_c():
    time.sleep(0.03)
    os.kill(os.getpid(), signal.SIGINT)


def interrupt(work):
    with pytest.raises(KeyboardInterrupt), once_the_gil_is_released(ctrl_c):
        work()


def shifts(steps):
    """A pending chain of products that overwrites its input, and its value."""
    start = np.arange(SIZE * SIZE, dtype=np.float32).reshape(SIZE, SIZE) % 1000
    x, shift = frit.asarray(start), frit.asarray(np.roll(np.eye(SIZE, dtype=np.float32), 1, axis=1))
    for _ in range(steps):
        x = x @ shift + 1
    return x, np.roll(start, steps, axis=1) + steps


def interrupted_shifts():
    """The same, stopped after it has begun to run. Launches are counted when their plan ends."""
    frit.eval(shifts(4)[0])
    x, expected = shifts(150)
    launched = frit.stats()["kernels_launched"]
    while frit.explain(x):
        interrupt(lambda: frit.eval(x))
    assert frit.stats()["kernels_launched"] == launched
    return x, expected


def test_a_chain_goes_on_from_where_it_stopped_for_all_who_need_it():
    x, expected = interrupted_shifts()
    row = x[3]
    interrupt(lambda: frit.eval(row + 1))
    readers = [lambda: np.asarray(x), lambda: np.asarray(x + 0), lambda: np.asarray(x.T).T]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda read: read(), readers):
            np.testing.assert_array_equal(found, expected)
    assert row.tolist() == expected[3].tolist()


def test_work_that_nobody_needs_any_more_frees_its_memory():
    before = frit.stats()["bytes_live"]
    x, _ = interrupted_shifts()
    assert frit.stats()["bytes_live"] > before
    del x
    assert frit.stats()["bytes_live"] <= before


def test_one_product_stops_between_its_tasks_and_does_each_once():
    def accumulated(rows):
        total, left, right = frit.ones((rows, 1024)), frit.ones((rows, 2048)), frit.ones((2048, 1024))
        frit.eval(total, left, right)
        return total + left @ right

    frit.set_thread_count(1)
    frit.eval(accumulated(1536))
    total = accumulated(16 * 1536)
    launched = frit.stats()["kernels_launched"]
    while frit.explain(total):
        interrupt(lambda: frit.eval(total))
    assert frit.stats()["kernels_launched"] == launched
    assert (frit.min(total).item(), frit.max(total).item()) == (2049, 2049)


def test_an_index_out_of_range_is_still_reported_and_only_where_it_matters():
    x, expected = shifts(150)
    wrong = frit.take(frit.arange(4), frit.asarray([2]) + 7)
    while frit.explain(x):
        interrupt(lambda: frit.eval(wrong, x))
    with pytest.raises(IndexError, match="index 9 is out of range"):
        (wrong + 1).item()
    np.testing.assert_array_equal(np.asarray(x), expected)


def endless_scan(start):
    return frit.scan(lambda total, _: (total + 1, None), start, None, length=10**12)[0]


@pytest.mark.parametrize("read", [frit.eval, float, repr, np.asarray, np.from_dlpack, frit.Tensor.tolist])
def test_an_endless_scan_stops_however_it_is_read(read):
    start = frit.asarray(1.0)
    total = endless_scan(start)
    interrupt(lambda: read(total))
    assert start.item() == 1


def add_until_the_backstop(x):
    for _ in range(10_000):
        x = x * 2 + 1


@pytest.mark.parametrize(
    "use",
    [
        add_until_the_backstop,
        lambda x: frit.compile(lambda y: y + x)(frit.asarray(1.0)),
        lambda x: frit.grad(lambda y: y * float(x))(frit.asarray(1.0)),
        lambda x: frit.vjp(frit.sin, x)[1](frit.asarray(1.0)).item(),
        lambda x: frit.arange(3)[frit.arange(3) > x],
        lambda x: bool(x > 0),
        lambda x: [1][frit.astype(x, frit.int32)],
        lambda x: x.to_device("reference"),
    ],
    ids=["backstop", "captured", "grad", "pullback", "mask", "bool", "index", "move"],
)
def test_so_does_whatever_else_evaluates_it(use):
    total = endless_scan(frit.asarray(1.0))
    interrupt(lambda: use(total))


def test_interrupted_training_leaves_the_model_at_a_whole_step():
    model = frit.nn.Linear(256, 256)
    model.weight, model.bias = frit.zeros((256, 256)), frit.zeros(256)
    optimizer, loader = frit.optim.SGD(1.0), frit.data.Loader(frit.ones((512, 256)), batch_size=512)

    def train(epochs):
        frit.train.fit(
            model, optimizer, loader, lambda net, x: -frit.sum(net(x)), epochs=epochs, progress=False
        )

    train(2)
    interrupt(lambda: train(10**9))
    # Each step adds 512 to every parameter.
    [value] = set(np.asarray(model.weight).ravel()) | set(np.asarray(model.bias))
    assert value % 512 == 0 < value


def test_a_reply_that_is_interrupted_before_its_first_token_leaves_the_conversation(tmp_path):
    model = frit.models.LanguageModel.load(write_tiny_gpt2(tmp_path, context=100_000, depth=4))
    template = frit.models.ChatTemplate("{% for m in messages %}{{ m.content }}{% endfor %}")
    conversation, tokens = frit.models.Conversation(model, chat_template=template), []
    first = conversation.reply("Hi", max_tokens=3).text
    interrupt(lambda: conversation.reply("a" * 99_000, on_token=lambda token, _: tokens.append(token)))
    assert (tokens, len(conversation.messages)) == ([], 2)
    expected = model.generate(f"Hi{first}b", max_tokens=3).tokens
    assert conversation.reply("b", max_tokens=3).tokens == expected


def test_tuning_stops_in_the_midst_of_a_search():
    x, results = frit.ones((SIZE, SIZE), device="cpu"), []
    frit.eval(x)

    def work():
        frit.eval(x @ x)
        threading.Thread(target=ctrl_c).start()

    with pytest.raises(KeyboardInterrupt):
        frit.tune(work, seconds=4, file="", on_result=results.append)
    assert results == []
    assert frit.all(x @ x == SIZE)


def test_an_interrupted_save_leaves_no_file(tmp_path):
    total = endless_scan(frit.asarray(1.0))
    interrupt(lambda: frit.save(tmp_path / "total.safetensors", {"total": total}))
    assert list(tmp_path.iterdir()) == []


def test_a_long_compilation_stops(tmp_path):
    functions = [frit.sinh, frit.tan, frit.asinh, frit.log1p, frit.expm1, frit.atan, frit.cos]
    # Inputs of different sizes keep the results from sharing one kernel.
    results = [
        f(g(h(frit.asarray([0.5] * size))))
        for size, (f, g, h) in enumerate(itertools.product(functions, repeat=3), start=20)
    ]
    previous, compiled = frit.cache_dir(), frit.stats()["kernels_compiled"]

    def at_the_first_kernel():
        while frit.stats()["kernels_compiled"] == compiled:
            time.sleep(0.01)
        ctrl_c()

    frit.set_cache_dir(tmp_path)
    try:
        with pytest.raises(KeyboardInterrupt), once_the_gil_is_released(at_the_first_kernel):
            frit.eval(results)
    finally:
        frit.set_cache_dir(previous)
    assert frit.explain(results[0]) != ""
    assert results[0][0].item() == pytest.approx(np.sinh(np.sinh(np.sinh(0.5))), rel=1e-5)


def test_a_handler_may_read_the_tensor_and_if_it_returns_the_work_goes_on():
    (x, expected), seen = shifts(150), []
    previous = signal.signal(signal.SIGINT, lambda *_: seen.append(x[0, 0].item()))
    try:
        with once_the_gil_is_released(ctrl_c):
            found = np.asarray(x)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert seen == [expected[0, 0]]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_amid_work_in_place_gets_the_answer_or_an_error():
    x, expected = shifts(150)

    def verdict():
        try:
            return 0 if np.array_equal(np.asarray(x), expected) else 1
        except RuntimeError as error:
            return 0 if "was forked" in str(error) else 2

    live = frit.stats()["bytes_live"]
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(frit.eval, x)
        while frit.stats()["bytes_live"] == live and not busy.done():
            time.sleep(0.01)
        time.sleep(0.05)
        if (child := os.fork()) == 0:
            try:
                os._exit(verdict() if frit.sum(frit.arange(5)).item() == 10 else 3)
            finally:
                os._exit(4)
    assert os.waitpid(child, 0)[1] == 0
    assert verdict() == 0

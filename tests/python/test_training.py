"""Optimizers against PyTorch, the loader, the training loop and checkpoints."""

import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import frit
from frit import optim

BIN = Path(frit.__file__).parent / "bin"


def ours(tree):
    return {name: frit.asarray(np.array(value)) for name, value in tree.items()}


def problem(steps=6, dtype=np.float64):
    rng = np.random.default_rng(0)
    shapes = {"tall": (7, 3), "wide": (4, 9)}
    draws = [
        {name: rng.standard_normal(shape).astype(dtype) for name, shape in shapes.items()}
        for _ in range(steps + 1)
    ]
    return draws[0], draws[1:]


def pytorch_result(make, first, gradients, before_step=lambda weights: None):
    weights = {name: torch.tensor(value, requires_grad=True) for name, value in first.items()}
    optimizer = make(weights)
    for gradient in gradients:
        for name, weight in weights.items():
            weight.grad = torch.tensor(gradient[name])
        before_step(weights.values())
        optimizer.step()
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def frit_result(optimizer, first, gradients, wrap=lambda step: step):
    weights, step = ours(first), wrap(lambda updater, model, grads: updater.step(model, grads))
    for gradient in gradients:
        step(optimizer, weights, ours(gradient))
    return weights


def assert_trees_close(got, expected, tolerance=1e-12):
    for name, value in expected.items():
        np.testing.assert_allclose(got[name], value, rtol=0, atol=tolerance)


@pytest.mark.parametrize("wrap", [lambda step: step, frit.compile], ids=["plain", "compiled"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.9, "nesterov": True}),
        ("Adam", {"weight_decay": 0.1}),
        ("Adam", {"amsgrad": True}),
        ("AdamW", {}),
        ("RMSprop", {}),
        ("RMSprop", {"momentum": 0.5, "centered": True, "weight_decay": 0.1}),
        ("Muon", {}),
    ],
)
def test_each_optimizer_follows_pytorch(name, settings, wrap):
    first, gradients = problem()
    expected = pytorch_result(
        lambda w: getattr(torch.optim, name)(w.values(), lr=0.1, **settings), first, gradients
    )
    got = frit_result(getattr(optim, name)(lr=0.1, **settings), first, gradients, wrap)
    # PyTorch's Muon iterates in bf16: 5 iterations in each of 6 steps of size 0.1, at 2^-8 each.
    assert_trees_close(got, expected, 30 * 0.1 * 2**-8 if name == "Muon" else 1e-12)


def test_groups_and_clipping_follow_pytorch():
    first, gradients = problem()
    groups = lambda w: [{"params": [w["tall"]], "lr": 0.01, "weight_decay": 0}, {"params": [w["wide"]]}]  # noqa: E731
    clip = lambda weights: torch.nn.utils.clip_grad_norm_(weights, 2.0)  # noqa: E731
    expected = pytorch_result(
        lambda w: torch.optim.SGD(groups(w), lr=0.1, weight_decay=0.5), first, gradients, clip
    )
    optimizer = optim.SGD(
        0.1, weight_decay=0.5, max_grad_norm=2, groups=[{"pattern": "t*", "lr_scale": 0.1, "weight_decay": 0}]
    )
    assert_trees_close(frit_result(optimizer, first, gradients), expected)


def test_a_group_that_names_no_parameter_is_an_error():
    model = {"bias": frit.zeros(1)}
    with pytest.raises(ValueError, match="the group 'bais' matches no parameter"):
        optim.SGD(0.1, groups=[{"pattern": "bais", "lr_scale": 0}]).step(model, {"bias": frit.ones(1)})
    assert model["bias"].item() == 0


def test_schedules_can_be_pickled():
    schedule = pickle.loads(pickle.dumps(optim.warmup(2, optim.step_decay(1, 3, 0.5))))
    assert [schedule(step) for step in (2, 4, 5, 8)] == [1, 1, 0.5, 0.25]


def test_accumulation_steps_once_with_the_mean():
    first, gradients = problem()
    means = [{name: sum(one[name] for one in gradients[i : i + 3]) / 3 for name in first} for i in (0, 3)]
    optimizer = optim.Adam(0.1, accumulate=3)
    got = frit_result(optimizer, first, gradients, frit.compile)
    assert_trees_close(got, pytorch_result(lambda w: torch.optim.Adam(w.values(), lr=0.1), first, means))
    assert optimizer.steps() == 2


def test_master_weights_keep_steps_that_a_half_type_would_round_away():
    def after(master_weights):
        weights, optimizer = (
            [frit.ones(1, dtype=frit.bfloat16)],
            optim.SGD(2**-10, master_weights=master_weights),
        )
        for _ in range(256):
            optimizer.step(weights, [frit.ones(1, dtype=frit.bfloat16)])
        return weights[0].dtype, weights[0].item()

    assert (after(True), after(False)) == ((frit.bfloat16, 0.75), (frit.bfloat16, 1))


def test_loss_scaling_skips_overflows_and_rescues_tiny_gradients():
    weights = [frit.zeros(1, dtype=frit.float16)]
    optimizer = optim.SGD(2.0**28, loss_scale=2.0**45, growth_interval=2)
    scales = []
    for _ in range(4):
        loss = lambda w: optimizer.scaled(frit.sum(frit.astype(w[0], frit.float32)) * 2.0**-28)  # noqa: E731
        optimizer.step(weights, frit.grad(loss)(weights))
        scales.append(np.log2(optimizer.state["loss_scale"].item()))
    assert (scales, optimizer.steps(), weights[0].item()) == ([44, 43, 43, 44], 2, -2)


def test_schedules():
    assert [optim.warmup(2, optim.linear_schedule(1, 2))(i) for i in range(6)] == [0.5, 1, 1, 0.5, 0, 0]
    assert [optim.cosine_decay(4, 2, 2)(i) for i in range(4)] == pytest.approx([4, 3, 2, 2])
    assert [optim.step_decay(8, 2, 0.5)(i) for i in range(5)] == [8, 8, 4, 4, 2]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: optim.Adam(beta1=1), "beta1.*below 1"),
        (lambda: optim.SGD(lr=-1), "lr"),
        (lambda: optim.SGD().step([frit.ones(2)], [frit.ones(3)]), r"\[3\].*\[2\]"),
        (lambda: frit.data.Loader([frit.ones(2), frit.ones(3)]), "first axis"),
        (lambda: frit.data.Loader(frit.ones(2), 3, drop_last=True), "no batch"),
    ],
)
def test_bad_settings_are_named(call, text):
    with pytest.raises(ValueError, match=text):
        call()


def test_the_loader_shuffles_each_epoch_and_goes_on_where_it_stopped():
    loader = frit.data.Loader({"x": frit.arange(10), "y": frit.arange(10) * 2}, 4, shuffle=True, seed=5)
    epochs = [[batch["x"].tolist() for batch in loader] for _ in range(2)]
    assert [len(batch) for batch in epochs[0]] == [4, 4, 2]
    assert np.sort(np.concatenate(epochs[0])).tolist() == list(range(10))
    assert epochs[0] != epochs[1]
    loader.seek(1, 1)
    assert [(batch["y"] // 2).tolist() for batch in loader] == epochs[1][1:]


def test_a_fetching_function_draws_reproducibly_and_its_errors_reach_the_caller():
    def noisy(indices):
        return frit.asarray(indices) + frit.random.uniform((len(indices),))

    runs = [[batch.tolist() for batch in frit.data.Loader(noisy, 2, examples=4)] for _ in range(2)]
    assert runs[0] == runs[1]
    assert np.floor(runs[0]).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(ZeroDivisionError):
        frit.data.Loader(lambda indices: 1 / 0, examples=1).next()


def make_run(seed):
    frit.random.seed(seed)
    model = {"w": frit.random.normal((3, 3)), "b": frit.zeros(3)}
    data = frit.reshape(frit.sin(frit.arange(60.0)), (20, 3))
    return model, optim.AdamW(0.05, accumulate=2), frit.data.Loader(data, 4, shuffle=True)


def noisy_loss(model, x):
    return frit.mean(frit.square((x + frit.random.normal(x.shape, std=0.1)) @ model["w"] + model["b"] - x))


def test_a_run_resumed_in_the_middle_of_an_epoch_gives_the_same_bits(tmp_path):
    def advance(run, steps):
        for _ in range(steps):
            run[1].step(run[0], frit.grad(noisy_loss)(run[0], run[2].next()))
        return [leaf.tolist() for leaf in frit.tree_leaves(run[0])]

    run = make_run(1)
    advance(run, 7)
    frit.save_checkpoint(tmp_path / "run.safetensors", *run)
    unbroken = advance(run, 9)
    resumed = make_run(2)
    frit.load_checkpoint(tmp_path / "run.safetensors", *resumed)
    assert advance(resumed, 9) == unbroken


def test_loading_into_the_wrong_model_lists_every_fault_and_changes_nothing(tmp_path):
    path = tmp_path / "model.safetensors"
    frit.save_checkpoint(path, {name: frit.ones(2) for name in "abcde"})
    model = {
        "a": frit.zeros(2),
        "b": frit.zeros(3),
        "c": frit.zeros(2, dtype=frit.int8),
        "x": frit.zeros(1),
        "y": frit.zeros(1),
    }
    with pytest.raises(
        ValueError,
        match=r"(?s)missing: model.x, model.y.*extra: model.d, model.e.*misshapen: model.b.*model.c",
    ):
        frit.load_checkpoint(path, model)
    assert model["a"].tolist() == [0, 0]
    frit.save(path, {"frit_checkpoint_version": frit.asarray(99)})
    with pytest.raises(ValueError, match="version 99"):
        frit.load_checkpoint(path, model)


@pytest.mark.parametrize(("saved", "other"), [("SGD", "Adam"), ("Adam", "AdamW"), ("RMSprop", "Muon")])
def test_an_optimizer_refuses_the_state_of_another_kind(tmp_path, saved, other):
    path, trained, model = tmp_path / "run.safetensors", [frit.ones(2)], [frit.zeros(2)]
    writer, reader = getattr(frit.optim, saved)(), getattr(frit.optim, other)()
    writer.step(trained, [frit.ones(2)])
    frit.save_checkpoint(path, trained, writer)
    with pytest.raises(ValueError, match=f"holds the state of {saved}, which {other} cannot take"):
        frit.load_checkpoint(path, model, reader)
    assert (model[0].tolist(), reader.steps()) == ([0, 0], 0)
    frit.load_checkpoint(path, model)
    assert model[0].tolist() == trained[0].tolist()


def test_a_group_names_parameters_as_freeze_does():
    def blocks():
        return {"blocks": {name: {"weight": frit.ones(1)} for name in ("1", "10")}}

    model = blocks()
    frit.optim.SGD(0.25, groups=[{"pattern": "blocks.1", "lr_scale": 2}]).step(model, blocks())
    assert [block["weight"].item() for block in model["blocks"].values()] == [0.5, 0.75]


def test_a_kill_during_a_save_leaves_the_last_checkpoint_whole(tmp_path):
    path = tmp_path / "run.safetensors"
    script = """import frit, sys
for i in range(10**6):
    frit.save_checkpoint(sys.argv[1], [frit.full(1 << 21, i)] * 2)
    print(flush=True)"""
    for delay in 0.001, 0.007, 0.02:
        with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            time.sleep(delay)
            child.send_signal(signal.SIGKILL)
        model = [frit.zeros(1 << 21, dtype=frit.int64) for _ in range(2)]
        frit.load_checkpoint(path, model)
        assert frit.min(model[0]).item() == frit.max(model[1]).item()


def test_fit_learns_reports_and_logs(tmp_path, capfd):
    def loss(model, x):
        return noisy_loss(model, x), {"rows": frit.asarray(x.shape[0])}

    history = frit.train.fit(
        *make_run(1), loss, epochs=20, evaluate=lambda: {"held_out": 0.5}, log_folder=tmp_path
    )
    assert history[-1]["loss"] < history[0]["loss"] / 10
    assert (history[-1]["rows"], history[-1]["held_out"]) == (4, 0.5)
    assert "epoch 20/20 [====================] 5/5" in capfd.readouterr().err

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    log = EventAccumulator(str(tmp_path)).Reload()
    assert [(event.step, event.value) for event in log.Scalars("held_out")] == [
        (5 * i, 0.5) for i in range(1, 21)
    ]
    assert log.Scalars("loss")[-1].step == 100


def test_the_differential_equation_example_finds_the_sine():
    assert float(subprocess.check_output([BIN / "example_differential_equation"])) < 0.01


def test_fine_tuning_gpt2_follows_pytorch(tmp_path):
    import transformers

    name, steps, length = "distilbert/distilgpt2", 20, 16
    text = (Path(__file__).parents[2] / "LICENSE").read_text()
    (tmp_path / "text.txt").write_text(text)
    command = [BIN / "example_fine_tune_gpt2", tmp_path / "text.txt", str(steps), str(length), name]
    losses = list(map(float, subprocess.check_output(command).split()))

    tokens = torch.tensor(transformers.AutoTokenizer.from_pretrained(name)(text).input_ids)
    batches = tokens[: len(tokens) // (2 * length + 2) * (2 * length + 2)].reshape(-1, 2, length + 1)
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)
    expected = []
    for step in range(steps):
        batch = batches[step % len(batches)]
        loss = torch.nn.functional.cross_entropy(
            model(batch[:, :-1]).logits.flatten(0, 1), batch[:, 1:].flatten()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    np.testing.assert_allclose(losses, expected, rtol=0, atol=1e-3)


def test_one_tensor_in_two_places_is_refused_and_left_as_it_was():
    model = dict.fromkeys("ab", frit.ones(1))
    for wrap in (lambda step: step), frit.compile:
        with pytest.raises(ValueError, match="tie weights"):
            wrap(lambda m: optim.SGD().step(m, {"a": frit.ones(1), "b": frit.ones(1)}))(model)
    assert model["a"].tolist() == [1]


def test_a_weight_that_is_set_from_outside_replaces_its_master():
    weights, optimizer = [frit.ones(1, dtype=frit.bfloat16)], optim.SGD(0.5)
    optimizer.step(weights, [frit.ones(1)])
    weights[0] = frit.full(1, 5, dtype=frit.bfloat16)
    optimizer.step(weights, [frit.ones(1)])
    assert weights[0].item() == 4.5


def test_a_parameter_that_joins_late_takes_adams_first_step(tmp_path):
    weights, optimizer = [frit.zeros(1), frit.zeros(1)], optim.Adam(0.1)
    for _ in range(50):
        optimizer.step(weights, [frit.ones(1), None])
    optimizer.step(weights, [frit.ones(1), frit.ones(1)])
    frit.save_checkpoint(tmp_path / "late.safetensors", weights, optimizer)
    frit.load_checkpoint(tmp_path / "late.safetensors", weights, optimizer)
    optimizer.step(weights, [frit.ones(1), frit.ones(1)])
    assert weights[1].item() == pytest.approx(-0.2, rel=1e-5)


@pytest.mark.parametrize("lr", [optim.cosine_decay(0.1, 10), frit.nn.Linear(2, 2)], ids=["schedule", "model"])
def test_an_optimizer_says_where_a_schedule_or_a_model_goes(lr):
    with pytest.raises(TypeError, match=r"AdamW: lr must be a number.*`step`.*`set_lr`"):
        optim.AdamW(lr)

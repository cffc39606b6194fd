"""Data-parallel training, held to what rank 0 computes alone on the whole batches."""

import itertools

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import frit
from frit import nn, optim
from frit.distributed import data_parallel
from ranks import checks_in, run_checks


class Mlp(nn.Module):
    """No count of ranks divides all of its sizes, and the last bias is too small to cut."""

    def __init__(self, inputs=5, width=7):
        self.hidden, self.out = nn.Linear(inputs, width), nn.Linear(width, 1)

    def __call__(self, x):
        return self.out(frit.tanh(self.hidden(frit.astype(x, self.out.bias.dtype))))


class Convnet(nn.Module):
    """That of examples/fashion_mnist.cpp, narrower, and without the dropout that would differ by rank."""

    def __init__(self):
        self.first, self.second = nn.Conv2d(1, 4, 3, padding=1), nn.Conv2d(4, 8, 3, padding=1)
        self.hidden, self.out = nn.Linear(8 * 7 * 7, 16), nn.Linear(16, 10)

    def __call__(self, x):
        x = nn.max_pool2d(nn.relu(self.first(x)), 2)
        x = nn.max_pool2d(nn.relu(self.second(x)), 2)
        return self.out(nn.relu(self.hidden(frit.reshape(x, (x.shape[0], -1)))))


def normal(*shape):
    return frit.asarray(np.random.default_rng(shape).standard_normal(shape).astype(np.float32))


def points(examples=48, inputs=5):
    return frit.data.Loader((normal(examples, inputs), normal(examples, 1)), 12, shuffle=True)


def squared_error(model, batch):
    return frit.mean(frit.square(frit.astype(model(batch[0]), frit.float32) - batch[1]))


def stepper(loss=squared_error):
    def step(model, optimizer, batch):
        value, grads = frit.value_and_grad(lambda same: optimizer.scaled(loss(same, batch)))(model)
        optimizer.step(model, grads)
        return value

    return step


def train(run, steps, step=None):
    """Takes `steps` steps, and gives the ranks' mean losses."""
    model, optimizer, loader = run
    step = step or stepper()
    return [float(loader.group().all_mean(step(model, optimizer, loader.next()))) for _ in range(steps)]


def arrays(tree):
    return {path: np.array(frit.astype(x, frit.float32)) for path, x in frit.named_leaves(tree).items()}


def assert_close(got, expected, tolerance, label=""):
    assert got.keys() == expected.keys(), label
    for path in expected:
        assert_allclose(got[path], expected[path], rtol=tolerance, atol=tolerance, err_msg=f"{label} {path}")


def assert_same_bits(group, model):
    for path, rows in group.all_gather({path: x[None] for path, x in arrays(model).items()}).items():
        assert len({row.tobytes() for row in np.array(rows)}) == 1, path


def follow_one_process(group, make, *drivers, tolerance=1e-4, label=""):
    """`make()` gives a model, an optimizer and a loader; each driver trains those and gives the losses."""
    if group.rank == 0:
        frit.random.seed(0)
        alone = make()
        expected = drivers[0](alone)
    for driver, is_sharded in itertools.product(drivers, (False, True)):
        frit.random.seed(group.rank)  # All must start from rank 0's model.
        run = make()
        data_parallel(*run, group=group, shard_optimizer=is_sharded, bucket_bytes=128)
        losses = driver(run)
        assert_same_bits(group, run[0])
        if group.rank == 0:
            where = f"{label} sharded={is_sharded}"
            assert_allclose(losses, expected, rtol=0, atol=tolerance, err_msg=where)
            assert_close(arrays(run[0]), arrays(alone[0]), tolerance, where)


def check_the_convnet_follows_one_process_eager_compiled_and_in_fit(group):
    def make():
        examples = normal(24, 1, 28, 28), frit.arange(24) % 10
        return Convnet(), optim.AdamW(), frit.data.Loader(examples, 8, shuffle=True)

    def loss(model, batch):
        return nn.cross_entropy(model(batch[0]), batch[1])

    def epochs_of(step):
        return lambda run: [np.mean(train(run, 3, step)) for _ in range(3)]

    def fit(run):
        return [metrics["loss"] for metrics in frit.train.fit(*run, loss, epochs=3, progress=False)]

    follow_one_process(group, make, epochs_of(stepper(loss)), epochs_of(frit.compile(stepper(loss))), fit)


OPTIMIZERS = {
    "sgd": lambda: optim.SGD(0.1, momentum=0.9, dampening=0.1, weight_decay=0.01),
    "adam": lambda: optim.Adam(0.01, weight_decay=0.01, amsgrad=True),
    "rmsprop": lambda: optim.RMSprop(0.003, momentum=0.5, centered=True),
    "muon": lambda: optim.Muon(0.02),
    "clipping": lambda: optim.SGD(0.5, max_grad_norm=0.1),
    "groups": lambda: optim.AdamW(0.01, groups=[{"pattern": "out.*", "lr_scale": 3, "weight_decay": 0.5}]),
    "accumulate": lambda: optim.SGD(0.1, momentum=0.9, nesterov=True, accumulate=2),
}


def check_each_optimizer_and_option(group):
    for name, optimizer in OPTIMIZERS.items():

        def make(optimizer=optimizer):
            return Mlp(), optimizer(), points()

        drivers = (lambda run: train(run, 6)), (lambda run: train(run, 6, frit.compile(stepper())))
        follow_one_process(group, make, *drivers, tolerance=1e-5, label=name)


def check_an_overflow_on_one_rank_skips_the_step_on_all(group):
    def drive(run):
        model, optimizer, loader = run
        train(run, 1)
        before = arrays(model)
        grads = frit.grad(squared_error)(model, loader.next())
        if loader.group().rank == loader.group().size - 1:
            grads.out.bias = grads.out.bias * float("inf")  # Under sharding, rank 0 owns this element.
        optimizer.step(model, grads)
        assert_close(arrays(model), before, 0)
        assert (optimizer.steps(), float(optimizer.state["loss_scale"])) == (1, 2)
        return train(run, 3)

    follow_one_process(group, lambda: (Mlp(), optim.Adam(0.01, loss_scale=4), points()), drive)


def check_master_weights_gather_steps_that_a_half_would_lose(group):
    for is_sharded in (False, True):
        model, optimizer = {"weight": frit.ones(7, dtype=frit.bfloat16)}, optim.SGD(2**-12)
        data_parallel(model, optimizer, group=group, shard_optimizer=is_sharded)
        mean = np.arange(7, dtype=np.float32) / 2
        mine = frit.asarray(mean + group.rank - (group.size - 1) / 2, dtype=frit.bfloat16)
        for _ in range(32):
            optimizer.step(model, {"weight": mine})
        assert model["weight"].dtype == frit.bfloat16
        assert_array_equal(arrays(model)["weight"], 1 - mean / 128)


def check_a_parameter_may_join_late(group):
    def without_the_first_layer(model, optimizer, batch):
        value, grads = frit.value_and_grad(squared_error)(model, batch)
        optimizer.step(model, {"out": grads.out})
        return value

    def drive(run):
        return train(run, 2, without_the_first_layer) + train(run, 3)

    follow_one_process(group, lambda: (Mlp(), optim.Adam(0.01), points()), drive)


def check_a_short_last_batch_is_divided_or_filled_up(group):
    follow_one_process(group, lambda: (Mlp(), optim.SGD(0.1), points(16)), lambda run: train(run, 4))
    loader = frit.data.Loader(frit.arange(13), 12)
    loader.shard(group)
    assert [group.all_gather(batch).tolist() for batch in loader] == [list(range(12)), [12] * group.size]


def check_batch_norm_keeps_the_statistics_of_rank_0(group):
    for is_sharded, step in itertools.product((False, True), (stepper(), frit.compile(stepper()))):
        run = nn.BatchNorm(5), optim.SGD(0.1), points()
        data_parallel(*run, group=group, shard_optimizer=is_sharded)
        train(run, 2, step)
        whole = points()
        first, second = (np.array(whole.next()[0])[: 12 // group.size].mean(0) for _ in range(2))
        assert_allclose(run[0].running_mean, 0.09 * first + 0.1 * second, atol=1e-6)
        assert int(run[0].num_batches_tracked) == 2
        assert_same_bits(group, run[0])


def check_dropout_differs_by_rank_and_rank_0_draws_as_one_process(group):
    frit.random.seed(5)
    alone = np.array(nn.Dropout()(frit.ones((1, 64))))
    frit.random.seed(5)
    data_parallel({}, optim.SGD(), group=group)
    masks = np.array(group.all_gather(nn.Dropout()(frit.ones((1, 64)))))
    assert len({mask.tobytes() for mask in masks}) == group.size
    assert_array_equal(masks[:1], alone)


def check_fit_gives_the_mean_of_the_ranks_metrics(group):
    run = Mlp(), optim.SGD(0.1), points()
    data_parallel(*run, group=group)

    def loss(model, batch):
        return squared_error(model, batch), {"target": frit.mean(batch[1])}

    (metrics,) = frit.train.fit(*run, loss, evaluate=lambda: {"rank": group.rank}, progress=False)
    assert_allclose(metrics["target"], np.array(normal(48, 1)).mean(), atol=1e-6)
    assert metrics["rank"] == (group.size - 1) / 2


CHECKS = checks_in(globals())

if __name__ == "__main__":
    run_checks(CHECKS)

"""What PyTorch's habits meet: an error that says what to write."""

import copy
import re

import numpy as np
import pytest

import frit
from frit import nn
from frit._hints import INSTEAD

X = frit.ones((2, 3))


@pytest.mark.parametrize(
    ("owner", "name", "hint"),
    [
        (X, "reshape", "frit.reshape(x, /, shape"),
        (X, "sum", "frit.sum(x, /, *, axis=None"),
        (X, "add_", "x = frit.add("),
        (X, "copy_", "x[...] = source"),
        (X, "split", "frit.split(x, parts, axis), which takes the number"),
        (X, "softmax", "frit.nn.softmax("),
        (X, "view", "frit.reshape("),
        (X, "backward", "frit.grad("),
        (X, "numpy", "np.asarray("),
        (X, "repeat", "frit.tile("),
        (frit, "tensor", "frit.asarray("),
        (frit, "randn", "frit.random.normal("),
        (frit, "cat", "frit.concat("),
        (nn, "sigmoid", "frit.sigmoid("),
        (nn, "ReLU", "frit.nn.relu("),
        (nn, "BatchNorm2d", "frit.nn.BatchNorm("),
    ],
)
def test_a_missing_name_says_what_to_write(owner, name, hint):
    assert name not in dir(owner)
    with pytest.raises(AttributeError, match=re.escape(f"has no attribute '{name}'; write {hint}")):
        getattr(owner, name)


@pytest.mark.parametrize("owner", [X, frit, nn], ids=["tensor", "frit", "nn"])
@pytest.mark.parametrize("name", ["abacus", "_sum", "__sum__", ""])
def test_any_other_name_gets_the_usual_error(owner, name):
    with pytest.raises(AttributeError, match=f"has no attribute '{name}'$"):
        getattr(owner, name)


def test_hints_name_only_what_exists():
    for path in re.findall(r"\b(?:frit|np|x)(?:\.\w+)+", " ".join(INSTEAD.values())):
        eval(path, {"frit": frit, "np": np, "x": X})


class Forward(nn.Module):
    def forward(self, x):
        return x


class Scaled(nn.Linear):
    def forward(self, x):
        return x * 2


class CallsItsBase(Forward):
    def __call__(self, x):
        return super().__call__(x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: frit.sum(X, dim=1), TypeError, "'dim'; it is sum(x, /, *, axis=None"),
        (lambda: frit.zeros(2, 3), TypeError, "it is zeros(shape, *"),
        (lambda: Forward()(X), TypeError, "name its method __call__"),
        (lambda: Scaled(3, 3)(X), TypeError, "Scaled.forward is never called"),
        (lambda: CallsItsBase()(X), TypeError, "Forward.forward is never called"),
        (lambda: frit.data.Loader(np.ones(2)), TypeError, "frit.asarray"),
        (lambda: nn.Linear(1, 1).to("cpu"), ValueError, "to(device=...)"),
        (lambda: nn.Linear(1, 1).to(X.device), TypeError, "to(device=...)"),
        (lambda: nn.LayerNorm((3,)), TypeError, "LayerNorm: width must be an integer, got tuple"),
        (lambda: frit.data.Loader([(X, 0), (X, 1)]), TypeError, "got int at '0.1'"),
        (lambda: frit.data.Loader({"x": X, "y": np.ones(2)}), TypeError, "got ndarray at 'y'"),
    ],
)
def test_a_call_in_pytorchs_style_is_explained(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()


def test_a_module_may_have_a_forward_that_its_call_uses():
    class Calls(nn.Module):
        def __call__(self, x):
            return self.forward(x)

    class Doubles(Calls):
        def forward(self, x):
            return x * 2

    class Mixed(Forward, Calls):
        pass

    assert (Doubles()(1), Mixed()(1)) == (2, 1)


def test_a_copy_of_an_optimizer_goes_its_own_way():
    model, optimizer = [frit.zeros(())], frit.optim.SGD(1, momentum=0.5)
    optimizer.step(model, [frit.ones(())])
    for weights, updater in copy.deepcopy((model, optimizer)), (model, optimizer):
        updater.step(weights, [frit.ones(())])
        assert (weights[0].item(), updater.steps()) == (-2.5, 2)

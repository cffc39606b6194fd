"""Compares frit's layers and losses with PyTorch's."""

import numpy as np
import torch

import frit

GENERATOR = torch.Generator()


def normal(*shape):
    return torch.randn(shape, generator=GENERATOR)


def from_torch(x):
    return frit.asarray(x.detach().numpy().copy())


def assert_close(actual, expected, name=""):
    """Both are f32 results of a few layers' sums, of at most a few hundred terms."""
    actual, expected = (
        np.asarray(actual),
        np.asarray(expected.detach() if torch.is_tensor(expected) else expected),
    )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), name
    bound = 256 * np.finfo(np.float32).eps * max(1, np.abs(expected).max())
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, equal_nan=False, err_msg=name)


def with_weights_of(theirs, ours):
    weights = theirs.state_dict()
    shapes = {name: leaf.shape for name, leaf in frit.named_leaves(ours).items()}
    assert shapes == {name: tuple(weight.shape) for name, weight in weights.items()}
    return frit.tree_map_with_path(lambda name, _: from_torch(weights[name]), ours)


def flat(result):
    return [leaf for part in result for leaf in flat(part)] if isinstance(result, tuple) else [result]


def assert_agree(ours, theirs, *inputs, call=lambda layer, *inputs: layer(*inputs), torch_call=None):
    """From the same random weights, two layers give the same results, gradients and state."""
    for parameter in theirs.parameters():
        parameter.data, parameter.grad = normal(*parameter.shape) / 2, None
    ours = with_weights_of(theirs, ours)
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    expected = flat((torch_call or call)(theirs, *inputs))
    cotangents = [normal(*y.shape) for y in expected]
    sum((y * cotangent).sum() for y, cotangent in zip(expected, cotangents, strict=True)).backward()

    results, pull = frit.vjp(lambda *given: flat(call(*given)), ours, *map(from_torch, inputs))
    gradients, *input_gradients = pull([from_torch(cotangent) for cotangent in cotangents])
    frit.eval(results, gradients, input_gradients, ours)
    for result, y in zip(results, expected, strict=True):
        assert_close(result, y, "result")
    for gradient, x in zip(input_gradients, inputs, strict=True):
        if x.requires_grad:
            assert_close(gradient, x.grad, "input")
    trained = {
        name: parameter.grad for name, parameter in theirs.named_parameters() if parameter.requires_grad
    }
    assert frit.named_leaves(gradients).keys() == trained.keys()
    for name, gradient in frit.named_leaves(gradients).items():
        assert_close(gradient, trained[name], name)
    for name, buffer in theirs.named_buffers():
        assert_close(frit.named_leaves(ours)[name], buffer, name)

"""Losses agree with PyTorch's in value and gradient."""

import pytest
import torch

import frit
from frit import nn
from nn_support import assert_agree, assert_close, from_torch, normal

X, Y, SCORES = normal(4, 5), normal(4, 5), normal(4, 5, 3)
LABELS = torch.tensor([[0, 4, -100], [2, 2, 1], [3, -100, 0], [1, 4, 4]])
WEIGHT = torch.tensor([0.5, 2, 1, 0.1, 3])
EXTREME = torch.tensor([-200.0, -20, 0, 0, 20, 200])

# The function's name, its arguments and its options.
LOSSES = [
    ("mse_loss", (X, Y), {}),
    ("l1_loss", (X, torch.where(X > 0, X, Y)), {}),
    ("huber_loss", (X, Y), {"delta": 0.7}),
    ("binary_cross_entropy_with_logits", (X, Y.sigmoid()), {"weight": WEIGHT, "pos_weight": WEIGHT.flip(0)}),
    ("binary_cross_entropy_with_logits", (EXTREME, torch.tensor([1.0, 0, 0, 1, 1, 0])), {}),
    ("nll_loss", (SCORES, LABELS), {"weight": WEIGHT}),
    ("nll_loss", (X, torch.tensor([1, 2, 0, 2])), {"ignore_index": 2}),
    ("cross_entropy", (SCORES, LABELS), {}),
    ("cross_entropy", (SCORES, LABELS), {"weight": WEIGHT, "label_smoothing": 0.2}),
    ("cross_entropy", (X[0], torch.tensor(3)), {"label_smoothing": 0.2}),
    ("cross_entropy", (X, Y.softmax(1)), {"weight": WEIGHT, "label_smoothing": 0.2}),
    ("kl_div", (X.log_softmax(1), Y.softmax(1)), {}),
    ("kl_div", (X.log_softmax(1), Y.log_softmax(1)), {"log_target": True}),
    ("cosine_embedding_loss", (X, Y, torch.tensor([1, -1, -1, 1])), {"margin": -0.2}),
]


def assert_function_agrees(name, inputs, options):
    converted = {
        key: from_torch(value) if torch.is_tensor(value) else value for key, value in options.items()
    }
    assert_agree(
        nn.Module(),
        torch.nn.Module(),
        *inputs,
        call=lambda _, *given: getattr(nn, name)(*given, **converted),
        torch_call=lambda _, *given: getattr(torch.nn.functional, name)(*given, **options),
    )


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(("name", "inputs", "options"), LOSSES, ids=[row[0] for row in LOSSES])
def test_a_loss_agrees_with_pytorch(name, inputs, options, reduction):
    assert_function_agrees(name, inputs, options | {"reduction": reduction})


def test_cosine_similarity_broadcasts_and_is_zero_for_a_zero_vector():
    assert_function_agrees("cosine_similarity", (X, Y[:1]), {})
    assert nn.cosine_similarity(frit.zeros((1, 3)), frit.ones((1, 3))).tolist() == [0]


def test_the_divergence_leaves_out_impossible_classes():
    scores, target = X.log_softmax(1), torch.eye(4, 5)
    expected = torch.nn.functional.kl_div(scores, target, reduction="batchmean")
    assert_close(nn.kl_div(from_torch(scores), from_torch(target), reduction="batchmean"), expected)


def test_binary_cross_entropy_has_the_right_curvature_at_zero():
    slope = frit.grad(lambda x: nn.binary_cross_entropy_with_logits(x, frit.ones(())))
    assert frit.grad(slope)(frit.zeros(())).item() == pytest.approx(0.25)


def test_half_losses_are_computed_in_f32():
    x = frit.asarray([300, 0, 0, 0], dtype=frit.float16)  # Its square overflows.
    loss = nn.mse_loss(x, frit.zeros_like(x))
    assert (loss.dtype, loss.item()) == (frit.float16, 22496)  # The nearest to 22,500.


def test_bad_input_is_named():
    x = from_torch(X)
    with pytest.raises(ValueError, match=r"mse_loss: the shapes \[4, 1\] and \[4\] differ"):
        nn.mse_loss(frit.ones((4, 1)), frit.ones(4))
    with pytest.raises(ValueError, match="l1_loss: reduction is"):
        nn.l1_loss(x, x, reduction="average")
    with pytest.raises(ValueError, match=r"nll_loss: the weight \[4\] does not match 5 classes"):
        nn.nll_loss(x, frit.arange(4), frit.ones(4))
    for loss, label in (nn.nll_loss, -1), (nn.nll_loss, 5), (nn.cross_entropy, -1):
        with pytest.raises(IndexError):
            loss(x, frit.asarray([0, 1, 2, label])).item()

"""The error for a name that PyTorch has and frit lacks. It is imported only when a lookup has failed."""

from functools import cache
from typing import NoReturn

import frit

# What to write, for names that frit has under no spelling, or with another meaning.
INSTEAD = {
    "tensor as_tensor": "frit.asarray(data)",
    "from_numpy": "frit.asarray(array)",
    "numpy": "np.asarray(x)",
    "randn randn_like": "frit.random.normal(shape)",
    "rand rand_like": "frit.random.uniform(shape)",
    "randint": "frit.random.integers(shape, low, high)",
    "randperm": "frit.random.permutation(count)",
    "manual_seed": "frit.random.seed(number)",
    "cat concatenate": "frit.concat(tensors, axis=0)",
    "chunk": "frit.split(x, parts, axis)",
    "split": "frit.split(x, parts, axis), which takes the number of pieces and not their size",
    "view flatten": "frit.reshape(x, shape)",
    "permute": "frit.permute_dims(x, axes)",
    "transpose": "frit.swapaxes(x, first, second)",
    "t": "x.T",
    "unsqueeze": "frit.expand_dims(x, axis)",
    "expand": "frit.broadcast_to(x, shape)",
    "repeat": "frit.tile(x, repetitions) for PyTorch's, or frit.repeat(x, repeats) for NumPy's",
    "numel": "x.size",
    "dim": "x.ndim",
    "clone copy": "frit.asarray(x)",
    "cpu cuda": "x.to(device)",
    "float double half long int bool bfloat16": "frit.astype(x, dtype), with a dtype such as frit.float32",
    "mm bmm": "a @ b",
    "clamp": "frit.clip(x, min, max)",
    "cumsum": "frit.cumulative_sum(x, axis=axis)",
    "masked_fill": "frit.where(mask, value, x)",
    "var": "frit.var(x, correction=1) for PyTorch's default",
    "std": "frit.std(x, correction=1) for PyTorch's default",
    "backward grad requires_grad autograd": "frit.grad(function)(model), which gives the gradients",
    "no_grad inference_mode": "nothing: only what runs inside frit.grad is differentiated",
    "detach": "frit.stop_gradient(x)",
    "functional": "frit.nn itself, which holds the functions",
    "Parameter": "the tensor itself: a module's floating tensors are its parameters",
    "ModuleList ModuleDict": "a plain list or dict",
    "BatchNorm1d BatchNorm2d BatchNorm3d": "frit.nn.BatchNorm(channels)",
    "CrossEntropyLoss": "frit.nn.cross_entropy(logits, labels)",
    "scaled_dot_product_attention": "frit.nn.attention(q, k, v)",
}


def spelling(name: str) -> str:
    """`MaxPool2d` is then `max_pool2d`, and `add_` is `add`."""
    return name.replace("_", "").lower()


@cache
def hints() -> dict[str, str]:
    found = {}
    for module in frit.random, frit.nn, frit:
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                signature = getattr(value, "__text_signature__", None) or ""
                found[spelling(name)] = f"{module.__name__}.{name}{signature}"
    return found | {spelling(name): hint for names, hint in INSTEAD.items() for name in names.split()}


def reject(owner: str, name: str) -> NoReturn:
    message = f"{owner} has no attribute {name!r}"
    if hint := hints().get(spelling(name)):
        if name.endswith("_") and not name.startswith("requires_grad"):  # PyTorch's work in place.
            hint = "x[...] = source" if name == "copy_" else f"x = {hint}"
        # With `name` alone, Python adds no guess of its own.
        raise AttributeError(f"{message}; write {hint}", name=name)
    raise AttributeError(message)

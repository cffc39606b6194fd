# Written by ./dev reference. Do not edit.

from collections.abc import Sequence
from typing import Any, final
from frit._types import DeviceLike, ShapeLike
from frit._frit import Tensor

def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike | str = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of `x` with `weight`, which is [filters, channels / groups, taps...], plus
    `bias`. `padding` may be 'same' or 'valid'."""

def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike | str = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of `x` with `weight`, which is [filters, channels / groups, taps...], plus
    `bias`. `padding` may be 'same' or 'valid'."""

def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike | str = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of `x` with `weight`, which is [filters, channels / groups, taps...], plus
    `bias`. `padding` may be 'same' or 'valid'."""

def conv_transpose1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike = 0,
    output_padding: ShapeLike = 0,
    groups: int = 1,
    dilation: ShapeLike = 1,
) -> Tensor:
    """The transpose of a convolution. `weight` is [channels, filters / groups, taps...]."""

def conv_transpose2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike = 0,
    output_padding: ShapeLike = 0,
    groups: int = 1,
    dilation: ShapeLike = 1,
) -> Tensor:
    """The transpose of a convolution. `weight` is [channels, filters / groups, taps...]."""

def conv_transpose3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike = 0,
    output_padding: ShapeLike = 0,
    groups: int = 1,
    dilation: ShapeLike = 1,
) -> Tensor:
    """The transpose of a convolution. `weight` is [channels, filters / groups, taps...]."""

def max_pool1d(
    x: Tensor,
    size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest element of each window, or NaN if it has one."""

def max_pool2d(
    x: Tensor,
    size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest element of each window, or NaN if it has one."""

def max_pool3d(
    x: Tensor,
    size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest element of each window, or NaN if it has one."""

def avg_pool1d(
    x: Tensor,
    size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""

def avg_pool2d(
    x: Tensor,
    size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""

def avg_pool3d(
    x: Tensor,
    size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""

def adaptive_avg_pool1d(x: Tensor, size: ShapeLike) -> Tensor:
    """The means of evenly spread windows, as many as make the spatial axes `size`."""

def adaptive_avg_pool2d(x: Tensor, size: ShapeLike) -> Tensor:
    """The means of evenly spread windows, as many as make the spatial axes `size`."""

def adaptive_avg_pool3d(x: Tensor, size: ShapeLike) -> Tensor:
    """The means of evenly spread windows, as many as make the spatial axes `size`."""

def interpolate(
    x: Tensor,
    size: ShapeLike | None = None,
    *,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = 'nearest',
    align_corners: bool | None = None,
) -> Tensor:
    """`x` resized along its spatial axes. `mode` is nearest, nearest-exact, linear, bilinear, trilinear,
    bicubic or area."""

def relu(x: Tensor) -> Tensor:
    """`maximum(x, 0)`."""

def gelu(x: Tensor, approximate: str = 'none') -> Tensor:
    """`x` times its normal distribution function. `approximate` is none or tanh."""

def silu(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""

def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """`exp(x)` scaled to sum to 1 along an axis."""

def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`."""

def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`."""

def embedding(indices: Tensor, weight: Tensor) -> Tensor:
    """The rows of `weight` at `indices`."""

def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """`x` brought to mean 0 and variance 1 over the axes of `weight`, times `weight`, plus `bias`."""

def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-05) -> Tensor:
    """`x` over its root mean square, times `weight`."""

def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    causal: bool = False,
    scale: float | None = None,
    *,
    length: int | Tensor | None = None,
) -> Tensor:
    """Scaled dot-product attention on [batch, heads, length, width]. True in `mask` attends, and `length`
    is how many keys of a cache are in use."""

def dropout(x: Tensor, p: float = 0.5, *, key: Tensor | None = None) -> Tensor:
    """`x` with each element zeroed with probability `p`, and the others divided by `1 - p`."""

def batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-05,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Normalises each channel. It gives the result, and the running mean and variance after this
    batch."""

def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """Normalises each example's groups of neighbouring channels."""

def rotary(
    x: Tensor,
    positions: Tensor | None = None,
    *,
    base: float = 10000.0,
    interleaved: bool = False,
) -> Tensor:
    """`x`, which is [..., length, width], with pairs of features turned by their positions."""

def multi_head_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    heads: int,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
    cache: KeyValueCache | None = None,
    layer: int = 0,
    rotary_base: float | None = None,
    rotary_interleaved: bool = False,
) -> Tensor:
    """`attention` on [batch, length, features], with the heads side by side in the features."""

def activate(x: Tensor, name: str) -> Tensor:
    """Applies relu, gelu, gelu_tanh or silu."""

def path_matches(pattern: str, path: str) -> bool:
    """Whether `pattern` names `path` or one of its parents. `*` stands for any run of characters."""

@final
class KeyValueCache:
    """What one request has seen so far."""
    def __init__(self, capacity: int, padding: Tensor | None = None) -> None: ...
    @property
    def is_padded(self) -> bool:
        """Whether some sequences start with padding."""
    @property
    def capacity(self) -> int:
        """How many positions it has room for."""
    @property
    def length(self) -> int:
        """How many positions it holds."""
    def advance(self, count: int) -> None:
        """Counts new positions as held, once every layer has stored them."""
    def truncate(self, length: int) -> None:
        """Forgets all but its first positions."""
    def reserve(self, capacity: int) -> None:
        """Grows to a capacity, if it has less."""
    def positions(self, /, count: int, device: DeviceLike | None = None) -> Tensor:
        """The place in its sequence of each of the next positions."""
    def attend(
        self,
        /,
        layer: int,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        scale: float | None = None,
        window: int | None = None,
    ) -> Tensor:
        """Stores a layer's next keys and values, and gives the causal attention of the queries over all that
        it holds."""
    def __copy__(self) -> KeyValueCache: ...

def _lstm_parameters(
    input_size: int,
    hidden_size: int,
    num_layers: int,
    bias: bool,
    dropout: float,
    bidirectional: bool,
) -> Any: ...

def _gru_parameters(
    input_size: int,
    hidden_size: int,
    num_layers: int,
    bias: bool,
    dropout: float,
    bidirectional: bool,
) -> Any: ...

def _lstm(layer: Any, x: Tensor, hidden: Tensor | None, cell: Tensor | None) -> list[Tensor]: ...

def _gru(layer: Any, x: Tensor, hidden: Tensor | None) -> list[Tensor]: ...

from . import init as init

def mse_loss(input: Tensor, target: Tensor, *, reduction: str = 'mean') -> Tensor:
    """`(input - target) ** 2`."""

def l1_loss(input: Tensor, target: Tensor, *, reduction: str = 'mean') -> Tensor:
    """`abs(input - target)`."""

def huber_loss(input: Tensor, target: Tensor, *, reduction: str = 'mean', delta: float = 1.0) -> Tensor:
    """Half the squared difference up to `delta`, and growing linearly from there."""

def binary_cross_entropy_with_logits(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    pos_weight: Tensor | None = None,
    reduction: str = 'mean',
) -> Tensor:
    """The cross entropy between `sigmoid(logits)` and the probabilities `target`."""

def nll_loss(
    log_probabilities: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = 'mean',
    label_smoothing: float = 0.0,
) -> Tensor:
    """Minus `log_probabilities` at the labels, which are integers or probabilities. Classes are along
    axis 1."""

def cross_entropy(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = 'mean',
    label_smoothing: float = 0.0,
) -> Tensor:
    """`-log_softmax(logits)` at the labels, which are integers or probabilities. Classes are along axis
    1."""

def kl_div(
    log_probabilities: Tensor,
    target: Tensor,
    *,
    reduction: str = 'mean',
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - log_probabilities)`. The reduction 'batchmean' gives the divergence
    proper."""

def cosine_similarity(a: Tensor, b: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle between vectors along an axis."""

def cosine_embedding_loss(
    a: Tensor,
    b: Tensor,
    target: Tensor,
    *,
    margin: float = 0.0,
    reduction: str = 'mean',
) -> Tensor:
    """`1 - cosine` of rows where `target` is 1, and `max(cosine - margin, 0)` where it is -1."""

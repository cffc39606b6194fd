"""Recurrent layers, with PyTorch's arguments, parameters and results."""

from __future__ import annotations

from frit._frit import Tensor, _nn
from frit._module import Module

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable


class Recurrent(Module):
    _make_parameters: Callable[..., dict[str, Tensor]]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        vars(self).update(
            self._make_parameters(input_size, hidden_size, num_layers, bias, dropout, bidirectional)
        )
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional = dropout, bidirectional


class LSTM(Recurrent):
    """Long short-term memory. A call gives `output, (hidden, cell)`."""

    _make_parameters = staticmethod(_nn._lstm_parameters)

    def __call__(
        self, x: Tensor, initial: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The output at each step, and the last state. The first state is `initial`, or zeros."""
        output, hidden, cell = _nn._lstm(self, x, *((None, None) if initial is None else initial))
        return output, (hidden, cell)


class GRU(Recurrent):
    """Gated recurrent units. A call gives `output, hidden`."""

    _make_parameters = staticmethod(_nn._gru_parameters)

    def __call__(self, x: Tensor, initial: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The output at each step, and the last state. The first state is `initial`, or zeros."""
        output, hidden = _nn._gru(self, x, initial)
        return output, hidden
